package sandboxgc.cli;

import java.time.InstantSource;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import sandboxgc.BytePath;
import sandboxgc.Progress;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.config.Settings;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.service.Node;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.StateDirectory;

/** What one run of a command works with. It opens configurations, and closes their ledgers. */
final class Session implements AutoCloseable {
  private final LinuxHost host;
  private final Engine engine;
  private final Display display;
  private final GivenPaths paths;
  private final Settings flags;
  private final @Nullable BytePath configFile;
  private final Map<BytePath, LedgerStore> stores = new ConcurrentHashMap<>();

  Session(LinuxHost host, Console console, CommonFlags common, CommandLine command) {
    this.host = host;
    engine = new Engine(host);
    display = new Display(console, common.json, common.quiet, common.verbose);
    paths = new GivenPaths(engine.watchdog());
    flags = Flags.given(command, paths);
    // These two are made absolute now, so that they survive a change of directory.
    BytePath named = common.configFile != null ? common.configFile : configVariable(host);
    configFile = named == null ? null : paths.absolute(named);
    BytePath state = common.stateDirectory;
    if (state != null) {
      if (state.length() == 0) {
        throw new RefusedException("--state-dir is empty");
      }
      flags.put(Keys.STATE_DIR, paths.absolute(state), "--state-dir");
    }
  }

  private static @Nullable BytePath configVariable(LinuxHost host) {
    BytePath file = host.variable("SANDBOX_GC_CONFIG");
    return file == null || file.length() == 0 ? null : file;
  }

  /** Reads the configuration as a command needs it, with the flags and variables over it. */
  Config config(ConfigLoader.Purpose purpose, @Nullable BytePath root) {
    return new ConfigLoader(engine.watchdog(), host.environment(), flags, purpose)
        .load(configFile, root == null ? null : paths.absolute(root));
  }

  /** Returns all that a configuration sets up, and applies what concerns the whole process. */
  Workbench open(Config config) {
    new ProcessSettings(engine.watchdog(), config).apply();
    return assemble(config, display.quiet() ? null : console().progress());
  }

  /** Like {@link #open(Config)}, with no effect on the process. */
  Workbench assemble(Config config, @Nullable Progress progress) {
    LedgerStore store =
        stores.computeIfAbsent(
            config.stateDirectory(),
            directory ->
                new StateDirectory(engine.watchdog(), directory, config.options().timeout()));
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
    return display.console();
  }

  Display display() {
    return display;
  }

  GivenPaths paths() {
    return paths;
  }
}
