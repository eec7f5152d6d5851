package sandboxgc.cli;

import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.ReportTable;
import sandboxgc.internal.engine.Engine;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.path.Resolver;
import sandboxgc.linux.internal.LinuxHost;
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
final class Session {
  private static final int AFTER_THE_COMMANDS_OWN = 1000;

  @Option(
      names = "--json",
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN,
      description = "Print one JSON object.")
  private boolean json;

  @Option(
      names = {"-q", "--quiet"},
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 1,
      description = "Print nothing on success.")
  private boolean quiet;

  @Option(
      names = {"-v", "--verbose"},
      scope = ScopeType.INHERIT,
      order = AFTER_THE_COMMANDS_OWN + 2,
      description = "Log each step, and list every row.")
  private boolean verbose;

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

  Session(LinuxHost host, Console console) {
    this.host = host;
    this.console = console;
    engine = new Engine(host);
  }

  /** Follows the parsing of the flags. */
  void begin() {
    Logging.toConsole(console, verbose);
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

  /** Returns options that show progress where a person is watching. */
  Options.Builder options() {
    Options.Builder options = Options.builder();
    return quiet ? options : options.progress(console.progress());
  }

  void show(Report report, boolean success) {
    if (json) {
      Json.write(console, out -> ReportJson.write(out, report));
    } else if (!quiet || !success) {
      new ReportTable(console, verbose).print(report, result -> !quiet || result.outcome().stays());
    }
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
}
