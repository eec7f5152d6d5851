package sandboxgc.cli;

import java.time.InstantSource;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Progress;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.config.Settings;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.DeferredLogback;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.internal.engine.Engine;
import sandboxgc.internal.engine.Reports;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.path.Resolver;
import sandboxgc.internal.schedule.Node;
import sandboxgc.internal.sweep.Sweeper;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.StateDirectory;
import sandboxgc.linux.internal.sys.Self;

/** The flags that every command takes, and what every command works with. */
@Command(
    name = "sandbox-gc",
    versionProvider = Version.class,
    header = "Collects job sandboxes without harming what is mounted in them.",
    synopsisSubcommandLabel = "COMMAND",
    abbreviateSynopsis = true,
    sortOptions = false,
    scope = ScopeType.INHERIT,
    footer = {"", "Example:", "  sandbox-gc rm --dry-run /var/lib/agent/run-42"})
final class Session implements AutoCloseable {
  private static final int AFTER_THE_COMMANDS_OWN = 1000;

  // A switch without a default would be off again if given both before and after the command.
  @Option(
      names = "--json",
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN,
      description = "Print one JSON object.")
  private boolean json;

  @Option(
      names = {"-q", "--quiet"},
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 1,
      description = "Print nothing on success.")
  private boolean quiet;

  @Option(
      names = {"-v", "--verbose"},
      defaultValue = "false",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 2,
      description = "Log each step, and list every row.")
  private boolean verbose;

  @Option(
      names = "--config",
      paramLabel = "FILE",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 3,
      description = "The configuration (/etc/sandbox-gc/config.toml).")
  private @Nullable BytePath configFile;

  @Option(
      names = "--state-dir",
      paramLabel = "DIR",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 4,
      description = "Where the ledger is (/var/lib/sandbox-gc).")
  private @Nullable BytePath stateDirectory;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 5,
      description = "Show this help.")
  boolean help;

  @Option(
      names = {"-V", "--version"},
      versionHelp = true,
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 6,
      description = "Show the version.")
  boolean version;

  private final LinuxHost host;
  private final Engine engine;
  private final Console console;
  private final Map<BytePath, LedgerStore> stores = new ConcurrentHashMap<>();
  private Settings flags = new Settings();

  Session(LinuxHost host, Console console) {
    this.host = host;
    this.console = console;
    engine = new Engine(host);
  }

  /** Follows the parsing of the flags. */
  void begin(Settings given) {
    flags = given;
    if (verbose) {
      Logging.toConsole(console, true);
    } else {
      DeferredLogback.whenStarted(() -> Logging.toConsole(console, false));
    }
    // From here on they are absolute, so that they survive a change of directory.
    BytePath variable = host.variable("SANDBOX_GC_CONFIG");
    if (configFile != null) {
      configFile = absolute(configFile);
    } else if (variable != null && variable.length() > 0) {
      configFile = absolute(variable);
    }
    if (stateDirectory != null) {
      if (stateDirectory.length() == 0) {
        throw new RefusedException("--state-dir is empty");
      }
      flags.put(Keys.STATE_DIR, absolute(stateDirectory), "--state-dir");
    }
  }

  /** Reads the configuration as a command needs it, with the flags and variables over it. */
  Config config(ConfigLoader.Purpose purpose, @Nullable BytePath root) {
    return new ConfigLoader(engine, host.environment(), flags, purpose)
        .load(configFile, root == null ? null : absolute(root));
  }

  /** Returns all that a configuration sets up, and applies what concerns the whole process. */
  Workbench open(Config config) {
    new ProcessSettings(engine, config).apply();
    return assemble(config, quiet ? null : console.progress());
  }

  /** Like {@link #open(Config)}, with no effect on the process. */
  Workbench assemble(Config config, @Nullable Progress progress) {
    LedgerStore store =
        stores.computeIfAbsent(
            config.stateDirectory(),
            directory -> new StateDirectory(engine, directory, config.options().timeout()));
    return new Workbench(
        config, Node.of(engine, store, InstantSource.system(), config.interval()), progress);
  }

  /** For a command that takes no root. */
  Workbench open() {
    return open(config(ConfigLoader.Purpose.OTHER, null));
  }

  @Override
  public void close() {
    stores.values().forEach(LedgerStore::close);
  }

  LinuxHost host() {
    return host;
  }

  Engine engine() {
    return engine;
  }

  Console console() {
    return console;
  }

  boolean json() {
    return json;
  }

  boolean quiet() {
    return quiet;
  }

  boolean verbose() {
    return verbose;
  }

  /**
   * Anchors a path at the working directory, as written. The empty path stays empty, to be refused.
   */
  BytePath absolute(BytePath path) {
    if (path.isAbsolute() || path.length() == 0) {
      return path;
    }
    if (Boolean.getBoolean("sandboxgc.cwd.deleted")) {
      throw new RefusedException(path + " is relative, and the working directory has been deleted");
    }
    return new Resolver(host.files()).absolute(BytePath.of("")).resolve(path);
  }

  /** Prints the JSON if it was asked for, and otherwise the text, unless quiet. */
  void show(Json.Fields fields, Consumer<Console> text) {
    if (json) {
      Json.write(console, fields);
    } else if (!quiet) {
      text.accept(console);
    }
  }

  /** When quiet, only a run that went wrong prints its table, with just the rows that say why. */
  void show(Report report, boolean success, Json.Fields fields) {
    show(fields, out -> new ReportTable(out, verbose).print(report, row -> true));
    if (quiet && !json && !success) {
      new ReportTable(console, verbose)
          .print(report, row -> Reports.isOverdue(row) || row.reason() == Reason.LIVE);
    }
  }

  void show(Report report, boolean success) {
    show(report, success, out -> ReportJson.write(out, report));
  }

  /** Reads a file that the user named, where "-" is standard input. */
  byte[] read(BytePath file, int limit) {
    try {
      return file.text().equals("-")
          ? Self.standardInput(limit)
          : host.files().read(absolute(file), limit);
    } catch (SystemException unreadable) {
      throw new RefusedException(unreadable.getMessage(), unreadable);
    }
  }

  /** Resolves the parents of a path that is only looked up. */
  BytePath resolve(BytePath path, Options options) {
    Resolver resolver = new Resolver(host.files());
    if (path.length() == 0) {
      throw new RefusedException("the path is empty");
    }
    BytePath given = resolver.absolute(absolute(path));
    return engine
        .crew(options)
        .call(
            pulse ->
                Resolver.endsInDots(given)
                    ? resolver.resolve(given, pulse)
                    : resolver.resolve(given.parent(), pulse).resolve(given.name()))
        .orRefuse();
  }

  /**
   * A ROOT on the command line that is missing or unlike its layout is bad input. One that hangs is
   * a failure.
   */
  static void requireUsable(Sweeper.Checked root) {
    Obstacle fault = root.fault();
    if (fault != null && fault.reason() != Reason.TIMEOUT) {
      throw new RefusedException(fault.detail());
    }
  }
}
