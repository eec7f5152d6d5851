package sandboxgc.internal.service;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.locks.ReentrantLock;
import sandboxgc.Report;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.schedule.LeaseWriter;

/** The work of each interval that belongs to no root: cgroups, trash and the watched disks. */
final class PeriodicCleanup {
  /** What one run did. */
  record Done(Report trees, boolean succeeded) {}

  private final Node node;
  private final ServiceSettings settings;
  private final ConfigRecorder config;
  private final SweepCalls sweeps;
  private final DueRuns due;
  private final LeaseWriter leases;
  private final ReentrantLock running = new ReentrantLock();
  private boolean hasSearchedForTrash;

  PeriodicCleanup(ConfigRecorder config, SweepCalls sweeps, DueRuns due, LeaseWriter leases) {
    this.leases = leases;
    this.config = config;
    this.sweeps = sweeps;
    this.due = due;
    node = sweeps.node();
    settings = sweeps.settings();
  }

  /** Unless {@code mayWait}, it does nothing while another call runs. */
  Done run(boolean mayWait) {
    if (mayWait) {
      running.lock();
    } else if (!running.tryLock()) {
      return new Done(new Report(false, List.of()), true);
    }
    try {
      return runAlone(mayWait);
    } finally {
      running.unlock();
    }
  }

  private Done runAlone(boolean mayWait) {
    config.recordAgainUnlessDry();
    leases.scheduleAbandoned();
    sweeps.listener().upkeep();
    List<String> problems = new ArrayList<>();
    Report cgroups = sweeps.ofCgroups(settings.cgroupRoots(), problems);
    List<Report> trees = new ArrayList<>();
    // On a full disk, an earlier process could not mark what it had brought forward.
    trees.add(due.finishCutShort(!hasSearchedForTrash && !settings.disks().isEmpty()));
    hasSearchedForTrash = true;
    for (WatchedDisk disk : settings.disks()) {
      node.watchdog()
          .workers(settings.options())
          .call(heartbeat -> disk.select(node, settings.options(), heartbeat))
          .orElse(
              failure -> {
                problems.add("cannot watch the disk: " + failure.detail());
                return Optional.empty();
              })
          .ifPresent(selection -> trees.add(due.collect(selection, mayWait)));
    }
    if (!Thread.currentThread().isInterrupted()) {
      problems.forEach(node.watchdog().warnings()::warn);
    }
    return new Done(Reports.join(trees, false), problems.isEmpty() && Reports.succeeded(cgroups));
  }

  boolean isRunningOnThisThread() {
    return running.isHeldByCurrentThread();
  }
}
