package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Progress;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.metrics.Metrics;
import sandboxgc.internal.cgroup.CgroupRoot;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entries;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Gate;
import sandboxgc.internal.select.Roots;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.select.Sweeper;
import sandboxgc.internal.service.DueCollector;
import sandboxgc.internal.service.LedgerDeadlines;
import sandboxgc.internal.service.Node;
import sandboxgc.internal.service.Schedule;
import sandboxgc.internal.service.Selection;

/**
 * All that one configuration sets up, and the jobs that several commands share. Each job records
 * what it did.
 */
final class Workbench {
  private final Config config;
  private final Node node;
  private final Options options;
  private final Roots estate;
  private final Sweeper sweeper;
  private final DueCollector collector;
  private final Metrics metrics;

  Workbench(Config config, Node node, @Nullable Progress progress) {
    this.config = config;
    this.node = node;
    options =
        progress == null
            ? config.options()
            : config.options().toBuilder().progress(progress).build();
    estate = new Roots(node.engine().host(), config.roots());
    sweeper =
        new Sweeper(
            node.engine(),
            node.clock(),
            node.markers(),
            estate,
            new LedgerDeadlines(node, options));
    collector = new DueCollector(node, estate.unattended(options.dryRun()), (entry, result) -> {});
    metrics =
        new Metrics(
            node.engine().watchdog(),
            options.dryRun() ? null : config.settings().get(Keys.METRICS_FILE),
            options);
  }

  Config config() {
    return config;
  }

  Node node() {
    return node;
  }

  Options options() {
    return options;
  }

  Roots estate() {
    return estate;
  }

  Sweeper sweeper() {
    return sweeper;
  }

  Metrics metrics() {
    return metrics;
  }

  Schedule schedule() {
    return new Schedule(node, estate);
  }

  LastSweeps lastSweeps() {
    return new LastSweeps(node.engine().watchdog(), config.stateDirectory(), options);
  }

  Report remove(List<BytePath> paths, Options how, @Nullable CgroupBinding cgroup) {
    long mark = how.dryRun() ? 0 : node.recorder().mark();
    Gate gate = cgroup == null ? estate : estate.with(node.cgroups().companion(cgroup, how));
    Report report = node.engine().collect(paths, how, gate);
    node.recorder().record("rm", report, mark);
    if (hasMetrics()) {
      metrics.count(report);
    }
    publish();
    return report;
  }

  /**
   * Looks at the chosen roots.
   *
   * @throws RefusedException if one of them must not be swept
   */
  List<Sweeper.Checked> check() {
    return check(how -> how.progress(options.progress()));
  }

  /** Like {@link #check}, without waiting long for a root that hangs. Each sweep checks again. */
  void refuseUnfitRootsQuickly() {
    check(how -> how.timeout(Duration.ofSeconds(1)));
  }

  private List<Sweeper.Checked> check(UnaryOperator<Options.Builder> adjust) {
    List<Sweeper.Checked> roots =
        sweeper.check(config.chosen().stream().map(root -> root.with(adjust)).toList());
    String refusals =
        roots.stream()
            .map(Sweeper.Checked::refusal)
            .filter(Objects::nonNull)
            .collect(Collectors.joining("\n"));
    if (!refusals.isEmpty()) {
      throw new RefusedException(refusals);
    }
    return roots;
  }

  /**
   * A ROOT on the command line that is missing or unlike its layout is bad input. One that hangs is
   * a failure.
   */
  static void requireUsable(Sweeper.Checked root) {
    Verdict fault = root.fault();
    if (fault != null && fault.reason() != Reason.TIMEOUT) {
      throw new RefusedException(fault.detail());
    }
  }

  /**
   * Throws {@link RefusedException} if removing would be unsafe because jobs may be out of sight.
   */
  void requireWholeView() {
    if (!config.acceptsPartialView() && node.engine().host().hasPartialView()) {
      throw new RefusedException(
          "refusing to sweep from inside a pid namespace or without CAP_SYS_PTRACE, where live jobs may be out of sight; run it on the host, or give --partial-view");
    }
  }

  /** Sweeps a root without removing or recording anything. */
  SweepReport plan(Sweeper.Checked root, Sweeper.Scope scope) {
    return sweeper.sweep(
        new Sweeper.Checked(
            root.root().with(how -> how.dryRun(true)),
            root.fault(),
            root.refusal(),
            root.warnings()),
        scope);
  }

  SweepReport sweep(Sweeper.Checked root, Sweeper.Scope scope) {
    // A ledger that cannot be read stops the sweep here: its deadlines are unknown.
    long mark = node.ledgers().existing() == null ? 0 : node.recorder().mark();
    SweepReport sweep = sweeper.sweep(root, scope);
    node.recorder().record("sweep", sweep.report(), mark);
    if (hasMetrics()) {
      metrics.count(sweep);
    }
    sweep.warnings().forEach(warning -> node.engine().warnings().warn(warning, warning));
    if (!sweep.report().dryRun()) {
      lastSweeps().write(sweep, node.clock().instant());
    }
    return sweep;
  }

  Report collect(Selection selection, boolean patient) {
    Report report = collector.collect(selection, options, patient);
    metrics.count(report);
    return report;
  }

  /**
   * Retries the quarantine, and with {@code leaks} sweeps each cgroup root too. What goes wrong
   * with one is added to the problems.
   */
  Report sweepCgroups(boolean leaks, Consumer<String> problems) {
    if (node.isPaused(options)) {
      return new Report(options.dryRun(), List.of());
    }
    List<Report> reports = new ArrayList<>(List.of(node.cgroups().retryQuarantined(options)));
    for (CgroupRoot root : leaks ? config.cgroupRoots() : List.<CgroupRoot>of()) {
      try {
        reports.add(node.cgroups().sweep(root, options));
      } catch (RefusedException unusable) {
        problems.accept(unusable.getMessage());
      }
    }
    return Reports.join(reports, options.dryRun());
  }

  private boolean hasMetrics() {
    return config.settings().get(Keys.METRICS_FILE) != null
        || config.settings().get(Keys.LISTEN) != null;
  }

  /** Brings the ledger's figures up to date, and writes the metrics file if there is one. */
  void publish() {
    if (!hasMetrics()) {
      return;
    }
    try {
      Ledger ledger = node.ledgers().existing();
      metrics.ledger(
          ledger == null
              ? new Entries.Counts(0, 0)
              : ledger.entries().count(node.clock().instant()),
          node.cgroups().quarantined().size());
    } catch (RefusedException | UncheckedIOException reportedElsewhere) {
      // The figures stay as they were.
    }
    metrics.flush();
  }
}
