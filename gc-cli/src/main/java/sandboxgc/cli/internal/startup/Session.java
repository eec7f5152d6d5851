package sandboxgc.cli.internal.startup;

import static java.util.Objects.requireNonNull;

import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Plan;
import sandboxgc.RefusedException;
import sandboxgc.SweepReport;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.config.PlanFile;
import sandboxgc.cli.internal.config.Settings;
import sandboxgc.cli.internal.config.TextFiles;
import sandboxgc.cli.internal.metrics.Metrics;
import sandboxgc.cli.internal.output.ChangesView;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.MountListing;
import sandboxgc.cli.internal.output.ScanView;
import sandboxgc.cli.internal.output.ShellWords;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.inspect.NodeScan;
import sandboxgc.internal.inspect.PlanChanges;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.RootRecords;
import sandboxgc.internal.service.Service;
import sandboxgc.internal.service.ServiceListener;
import sandboxgc.internal.service.ServiceSettings;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.StateDirectory;

/**
 * What one run of a command works with. It turns configurations into services, and closes their
 * ledgers.
 */
public final class Session implements AutoCloseable {
  private final LinuxHost host;
  private final Watchdog watchdog;
  private final Display display;
  private final GivenPaths paths;

  /** Outlasts a reload of the daemon, which must not forget a jump. */
  private final InstantSource clock;

  private final Map<BytePath, LedgerStore> stores = new ConcurrentHashMap<>();
  private Settings flags = new Settings();
  private @Nullable BytePath configFile;
  private @Nullable Runnable publish;

  public Session(LinuxHost host, Display display) {
    this.host = host;
    this.display = display;
    watchdog = new Watchdog(host);
    paths = new GivenPaths(watchdog);
    clock = watchdog.newClock();
  }

  /**
   * Takes the flags. The two paths are made absolute now, so that they survive a change of
   * directory.
   */
  public void takeFlags(Settings settings, @Nullable BytePath config, @Nullable BytePath state) {
    flags = settings;
    BytePath variable = host.variable("SANDBOX_GC_CONFIG");
    BytePath named =
        config != null || variable == null || variable.length() == 0 ? config : variable;
    configFile = named == null ? null : paths.absolute(named);
    if (state != null) {
      if (state.length() == 0) {
        throw new RefusedException("--state-dir is empty");
      }
      flags.put(Keys.STATE_DIR, paths.absolute(state), "--state-dir");
    }
  }

  /** Reads the configuration as a command needs it, with the flags and variables over it. */
  public Config config(ConfigLoader.Purpose purpose, @Nullable BytePath root) {
    return new ConfigLoader(watchdog, host.environment(), flags, purpose)
        .load(configFile, root == null ? null : paths.absolute(root));
  }

  /** Plans a sweep under each configuration, and changes nothing. */
  public ChangesView compare(Config inForce, Config proposed) {
    PlanChanges.Forecast before = forecast(inForce, inForce);
    PlanChanges.Forecast after = forecast(proposed, inForce);
    List<String> problems =
        Stream.of(before, after).flatMap(one -> one.problems().stream()).distinct().toList();
    return new ChangesView(PlanChanges.between(before, after), problems);
  }

  /** Reads another configuration than the one in force. */
  public Config configIn(BytePath file, ConfigLoader.Purpose purpose) {
    return new ConfigLoader(watchdog, host.environment(), flags, purpose)
        .load(paths.absolute(file), null);
  }

  /** Returns what a sweep by a configuration would do if it took the place of the one in force. */
  private PlanChanges.Forecast forecast(Config config, Config inForce) {
    Service service =
        assemble(
            config,
            optionsOf(config),
            ServiceListener.NONE,
            (inForce.file() == null ? config : inForce).file());
    return new PlanChanges.Forecast(service.plan(), config.options().dryRun());
  }

  /** Reads the configuration for a command that takes no root. */
  public Config config() {
    return config(ConfigLoader.Purpose.OTHER, null);
  }

  public GcService open() {
    return open(config());
  }

  /** Returns the service of a configuration, and applies what concerns the whole process. */
  public GcService open(Config config) {
    new ProcessSettings(watchdog, config).apply();
    ServiceListener listener = config.hasMetrics() ? metricsOf(config) : ServiceListener.NONE;
    Service service = assemble(config, optionsOf(config), listener);
    publish = () -> listener.finished(service.node());
    return service;
  }

  /** Returns how a configuration removes, with a progress line unless the command is quiet. */
  public Options optionsOf(Config config) {
    return display.quiet()
        ? config.options()
        : config.options().toBuilder().progress(console().progress()).build();
  }

  public Metrics metricsOf(Config config) {
    return new Metrics(watchdog, config);
  }

  /** Like {@link #open(Config)}, with no effect on the process. */
  public Service assemble(Config config, Options options, ServiceListener listener) {
    return assemble(config, options, listener, config.file());
  }

  private Service assemble(
      Config config, Options options, ServiceListener listener, @Nullable BytePath recordedAs) {
    ServiceSettings settings =
        new ServiceSettings(
            config.roots(),
            config.overriddenRoots(),
            options,
            config.interval(),
            clock,
            null,
            config.acceptsPartialView(),
            config.cgroupRoots(),
            List.of(),
            new RootRecords.OfConfig(recordedAs, config.recordedRoots(), config.givenRule()));
    return new Service(watchdog, storeOf(config), settings, listener);
  }

  private LedgerStore storeOf(Config config) {
    return stores.computeIfAbsent(
        config.stateDirectory(),
        directory -> new StateDirectory(watchdog, directory, config.options().timeout()));
  }

  public void savePlan(BytePath file, Plan plan, SweepReport sweep, Config config) {
    PlanFile.write(file, plan, sweep, config, watchdog);
  }

  public PlanFile readPlan(BytePath file, Config config) {
    return PlanFile.read(file, config, watchdog);
  }

  public boolean hasLedger(Config config) {
    return storeOf(config).existing() != null;
  }

  /**
   * Returns whether a sweep by this configuration would be refused, since jobs may be out of sight.
   */
  public boolean refusesPartialView(Config config) {
    return !config.acceptsPartialView() && host.processView() != ProcessView.WHOLE;
  }

  /** Brings the metrics file up to date, after a change that the service did not see. */
  public void publishMetrics() {
    requireNonNull(publish).run();
  }

  @Override
  public void close() {
    stores.values().forEach(LedgerStore::close);
  }

  public LinuxHost host() {
    return host;
  }

  public Watchdog watchdog() {
    return watchdog;
  }

  public Console console() {
    return display.console();
  }

  public Display display() {
    return display;
  }

  public GivenPaths paths() {
    return paths;
  }

  /** Scans these absolute paths. */
  public ScanView scan(List<BytePath> tops) {
    Config config = config().withoutLog();
    new ProcessSettings(watchdog, config).apply();
    paths.leaveWorkingDirectory();
    console().progressCounts("measured");
    Options options = optionsOf(config);
    NodeScan scan =
        new NodeScan(
            assemble(config, options, ServiceListener.NONE).node(), options, config::withDefaults);
    return new ScanView(scan.scan(tops), display.verbose(), sourceFlags(config));
  }

  /** Returns the flags with which a later command has this one's rules and pins, after a space. */
  public String sourceFlags(Config config) {
    boolean namesState =
        config.settings().has(Keys.STATE_DIR) && !config.settings().isFromFile(Keys.STATE_DIR);
    return (configFile == null ? "" : " --config " + ShellWords.of(configFile))
        + (namesState ? " --state-dir " + ShellWords.of(config.stateDirectory()) : "");
  }

  /** Lists the mounts at or below a path: this machine's, or those of a saved table. */
  public MountListing mounts(BytePath path, @Nullable BytePath saved) {
    BytePath given = paths.fromRoot(path);
    if (saved != null) {
      return new MountListing(
          MountInfo.parseSaved(
              TextFiles.withoutByteOrderMark(paths.read(saved, MountInfo.MOST_BYTES)),
              saved.toString()),
          given);
    }
    MountTable table = host.mountTable();
    Resolver resolver = new Resolver(host.files());
    return new MountListing(
        table,
        watchdog
            .workers(Options.builder().build())
            .call(heartbeat -> resolver.resolveLocally(given, table, heartbeat))
            .orRefuse());
  }
}
