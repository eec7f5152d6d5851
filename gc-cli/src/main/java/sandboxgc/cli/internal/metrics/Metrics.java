package sandboxgc.cli.internal.metrics;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.output.LogLines;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.inspect.RootSweep;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.service.ServiceListener;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.internal.watchdog.Workers;

/** Counts what runs did, and adds it to what the textfile already has. Thread-safe. */
public final class Metrics implements ServiceListener {
  private static final int MOST_BYTES = 16 << 20;
  private static final int LOCK_POLLS = 400;
  private static final long POLL_NANOS = 5_000_000;

  private final Watchdog watchdog;
  private final @Nullable BytePath file;
  private final Config config;
  private final Object flushing = new Object();

  /** The textfile, as it was last written. */
  private Map<Series, Double> written = new HashMap<>();

  /** What the counters have gained since. */
  private final Map<Series, Double> gains = new HashMap<>();

  /** The gauges of the whole node. */
  private final Map<Series, Double> gauges = new HashMap<>();

  /** The gauges of each root that this process has swept. They replace all those in the file. */
  private final Map<String, Map<Series, Double>> gaugesByRoot = new HashMap<>();

  private @Nullable Set<String> configured;

  /** The series of the info metric, once this process speaks for the whole node. */
  private @Nullable Series info;

  /** Without a metrics file, the counts live in memory alone. */
  public Metrics(Watchdog watchdog, Config config) {
    this.watchdog = watchdog;
    this.config = config;
    file = config.metricsFile();
  }

  /** Notes whether the daemon has taken the configuration that it last read. */
  public synchronized void loaded(boolean isTaken) {
    describeConfiguration();
    set(isTaken ? 1.0 : 0.0, Metric.RELOAD_SUCCEEDED);
  }

  private void describeConfiguration() {
    if (info == null) {
      String version = Metrics.class.getPackage().getImplementationVersion();
      info = Series.of(Metric.INFO, Objects.requireNonNullElse(version, "unknown"), config.hash());
      gauges.put(info, 1.0);
    }
  }

  /** Carries on from the metrics of an earlier configuration. */
  public synchronized void takeOver(Metrics earlier) {
    synchronized (earlier) {
      written = earlier.written;
      gains.putAll(earlier.gains);
      earlier.gains.clear();
      Series lastSuccess = Series.of(Metric.LAST_SUCCESS_TIMESTAMP_SECONDS);
      set(earlier.gauges.get(lastSuccess), lastSuccess.metric());
    }
  }

  /** What a policy keeps was never chosen for removal, and shows in a gauge instead. */
  @Override
  public synchronized void collected(Report report) {
    if (report.dryRun()) {
      return;
    }
    for (Result row : report.results()) {
      Reason reason = row.reason();
      // What a reload or a signal has cut short is counted by the run that finishes it.
      boolean stayed = Reports.isOverdue(row) && reason != Reason.INTERRUPTED;
      if (reason == null || stayed) {
        gain(1, Metric.REMOVALS_TOTAL, row.outcome());
      }
      if (reason != null && stayed) {
        gain(1, Metric.REMOVAL_REASONS_TOTAL, row.outcome(), reason);
      }
      row.unmounts().forEach(unmount -> gain(1, Metric.UNMOUNTS_TOTAL, unmount.status()));
    }
    gain(Objects.requireNonNullElse(report.entries(), 0L), Metric.ENTRIES_REMOVED_TOTAL);
    gain(Objects.requireNonNullElse(report.bytes(), 0L), Metric.FREED_BYTES_TOTAL);
  }

  @Override
  public synchronized void swept(RootSweep sweep) {
    collected(sweep.report());
    if (sweep.report().results().stream().anyMatch(row -> row.reason() == Reason.INTERRUPTED)) {
      return;
    }
    String root = sweep.path().toString();
    gaugesByRoot.put(root, new HashMap<>());
    set(sweep.succeeded() ? 1.0 : 0.0, Metric.SWEEP_SUCCEEDED, root);
    DiskUsage disk = sweep.usage();
    if (disk != null) {
      set(disk.blocks(), Metric.DISK_USED_RATIO, root);
      set(disk.inodes(), Metric.INODES_USED_RATIO, root);
      set((double) Trash.leftIn(sweep.report()).size(), Metric.TRASH_LEFT, root);
      set(
          (double) sweep.report().results().stream().filter(Metrics::isSetAside).count(),
          Metric.SET_ASIDE,
          root);
      set(sweep.isUnrelieved() ? 1.0 : 0.0, Metric.PRESSURE_UNRELIEVED, root);
      set(sweep.took().toMillis() / 1000.0, Metric.SWEEP_DURATION_SECONDS, root);
      if (sweep.report().dryRun()) {
        setWouldRemove(sweep, root);
      }
    }
    Map<Reason, Double> left = new EnumMap<>(Reason.class);
    sweep.report().results().stream()
        .filter(row -> !isSetAside(row) || Reports.isOverdue(row))
        .forEach(
            row ->
                Optional.ofNullable(row.reason())
                    .ifPresent(reason -> left.merge(reason, 1.0, Double::sum)));
    left.forEach((reason, count) -> set(count, Metric.SANDBOXES, root, reason));
  }

  private void setWouldRemove(RootSweep sweep, String root) {
    set((double) sweep.report().count(Outcome.WOULD_REMOVE), Metric.WOULD_REMOVE_TREES, root);
    if (sweep.managed().options().countBytes()) {
      long bytes = Objects.requireNonNullElse(sweep.report().bytes(), 0L);
      set((double) bytes, Metric.WOULD_REMOVE_BYTES, root);
    }
  }

  private static boolean isSetAside(Result row) {
    return row.outcome() == Outcome.SET_ASIDE
        || (row.outcome() != Outcome.REMOVED && AsideDirectory.isLocation(row.path()));
  }

  /**
   * Notes the end of a sweep or a round. If it covered all the {@code roots} that there are, the
   * gauges of others are dropped.
   */
  @Override
  public synchronized void roundEnded(@Nullable Instant success, @Nullable List<BytePath> roots) {
    // A sweep of some other directory says nothing of the configured roots.
    if (success != null
        && (roots != null
            || config.roots().isEmpty()
            || config.roots().stream()
                .anyMatch(root -> gaugesByRoot.containsKey(root.path().toString())))) {
      set((double) success.getEpochSecond(), Metric.LAST_SUCCESS_TIMESTAMP_SECONDS);
    }
    if (roots != null) {
      describeConfiguration();
    }
    configured =
        roots == null ? null : roots.stream().map(BytePath::toString).collect(Collectors.toSet());
  }

  /** Brings the ledger's figures up to date, and writes the textfile. */
  @Override
  public void finished(Node node) {
    synchronized (this) {
      gain(LogLines.takeDropped(), Metric.LOG_LINES_DROPPED_TOTAL);
    }
    try {
      Ledger ledger = node.ledgers().existing();
      setLedger(
          ledger == null
              ? new DeadlineTable.Counts(0, 0)
              : ledger.entries().count(node.clock().instant()),
          node.cgroups().quarantined().size());
    } catch (RefusedException | UncheckedIOException reportedElsewhere) {
      // The figures stay as they were.
    }
    flush();
  }

  private synchronized void setLedger(DeadlineTable.Counts counts, int quarantined) {
    set((double) counts.pending(), Metric.PENDING);
    set((double) counts.overdue(), Metric.OVERDUE);
    set((double) quarantined, Metric.QUARANTINED_CGROUPS);
  }

  private void gain(long amount, Metric metric, Object... labels) {
    gains.merge(Series.of(metric, labels), (double) amount, Double::sum);
  }

  private void set(@Nullable Double value, Metric metric, Object... labels) {
    if (value != null) {
      Series series = Series.of(metric, labels);
      Map<Series, Double> owner =
          metric.isOfRoot()
              ? gaugesByRoot.computeIfAbsent(series.labels().get(0), root -> new HashMap<>())
              : gauges;
      owner.put(series, value);
    }
  }

  public synchronized byte[] render() {
    return Exposition.write(onTopOf(written));
  }

  private Map<Series, Double> onTopOf(Map<Series, Double> base) {
    Map<Series, Double> all = new HashMap<>(base);
    Set<String> current = configured;
    all.keySet()
        .removeIf(
            series ->
                series.metric().isOfRoot()
                    && (gaugesByRoot.containsKey(series.labels().get(0))
                        || (current != null && !current.contains(series.labels().get(0)))));
    all.keySet().removeIf(series -> info != null && series.metric().isOfConfiguration());
    // An alert on an increase misses the first one unless the series starts at zero.
    Stream.of(Outcome.REMOVED, Outcome.ABSENT, Outcome.KEPT, Outcome.FAILED)
        .forEach(outcome -> all.putIfAbsent(Series.of(Metric.REMOVALS_TOTAL, outcome), 0.0));
    all.putIfAbsent(Series.of(Metric.UNMOUNTS_TOTAL, Unmount.Status.UNMOUNTED), 0.0);
    all.putIfAbsent(Series.of(Metric.ENTRIES_REMOVED_TOTAL), 0.0);
    all.putIfAbsent(Series.of(Metric.FREED_BYTES_TOTAL), 0.0);
    gains.forEach((series, gain) -> all.merge(series, gain, Double::sum));
    all.putAll(gauges);
    gaugesByRoot.values().forEach(all::putAll);
    return all;
  }

  /**
   * Replaces the textfile, if there is one. A failure is a warning, and the counts wait for the
   * next try.
   */
  private void flush() {
    BytePath target = file;
    if (target != null) {
      watchdog
          .workers(config.options())
          .evenIfInterrupted(
              workers -> {
                flush(target, workers);
                return true;
              });
    }
  }

  private void flush(BytePath target, Workers workers) {
    synchronized (flushing) {
      String failure =
          workers
              .call(heartbeat -> write(target, heartbeat))
              .orElse(obstacle -> obstacle.reason() == Reason.INTERRUPTED ? "" : obstacle.detail());
      watchdog
          .warnings()
          .warnOfState(
              "metrics",
              failure,
              failure.isEmpty() ? null : failure + "; the metrics are not up to date");
    }
  }

  private String write(BytePath target, Heartbeat heartbeat) throws SystemException {
    HostFiles files = watchdog.host().files();
    try (Directory directory =
        files.open(new Resolver(files).resolve(target.parent(), heartbeat))) {
      heartbeat.inside("write to", directory.path());
      // Keeps overlapping runs from losing each other's counts. Anybody could hold it, so the wait
      // is bounded.
      for (int polls = 0; polls < LOCK_POLLS && !directory.tryLock(); polls++) {
        heartbeat.sleep(POLL_NANOS);
      }
      FileStatus present = files.statusIfPresent(target);
      if (present != null && !present.isRegularFile()) {
        // The rename would put a file in the place of /dev/null.
        return target + " is not a regular file";
      }
      Map<Series, Double> base =
          present == null ? Map.of() : Exposition.read(files.read(target, MOST_BYTES));
      Map<Series, Double> all;
      Map<Series, Double> included;
      synchronized (this) {
        all = onTopOf(base.isEmpty() ? written : base);
        included = Map.copyOf(gains);
      }
      files.replace(target, Exposition.write(all));
      synchronized (this) {
        written = all;
        included.forEach((series, gain) -> gains.merge(series, -gain, Double::sum));
      }
      return "";
    }
  }
}
