package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Report;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.observe.Node;

/**
 * The timer of the daemon and of a scheduler. It collects deadlines as they come, and at each
 * interval starts the {@link RootJobs} and the upkeep. Each is a job of its own, so a slow job
 * delays no other.
 */
final class DaemonTimer {
  private static final String DEADLINES = "deadlines";

  /** A job that makes progress is overdue only after this long. */
  private static final Duration LONGEST_JOB = Duration.ofDays(1);

  private final Service service;
  private final Node node;
  private final ServiceListener listener;
  private final Duration interval;
  private final JobRunner jobs;
  private final Thread timer = new Thread(this::runTimer, "sandbox-gc-timer");
  private final AtomicInteger unreported = new AtomicInteger();
  private final Semaphore alarm = new Semaphore(0);
  private final RootJobs roots;
  private volatile long lastRoundNanos = System.nanoTime();

  DaemonTimer(Service service, SweepCalls sweeps, ServiceListener listener) {
    this.service = service;
    this.listener = listener;
    node = service.node();
    interval = node.backoff().interval();
    jobs = new JobRunner(node.watchdog().warnings(), this::jobEnded);
    roots = new RootJobs(sweeps, jobs);
    timer.setDaemon(true);
  }

  void start() {
    timer.start();
  }

  /** Makes the timer collect what is due now. */
  void wake() {
    alarm.release();
  }

  /**
   * Waits by the monotonic clock, and never longer than the interval, so that a jump of the wall
   * clock delays no deadline for long.
   */
  private void runTimer() {
    long nextRound = System.nanoTime();
    try {
      while (!jobs.isStopped()) {
        Instant now = node.clock().instant();
        CountDownLatch collected = new CountDownLatch(1);
        List<JobRunner.Job> round = new ArrayList<>();
        DueSelection due = DueSelection.due(node);
        // Each root has its share, and so have the paths outside all roots. One more batch finds
        // out which deadlines must wait.
        int width = PathReservations.MOST_BATCHES_IN_A_ROOT * (node.keep().roots().size() + 1) + 1;
        round.add(new JobRunner.Job(DEADLINES, width, () -> collect(due, collected)));
        if (System.nanoTime() - nextRound >= 0) {
          lastRoundNanos = System.nanoTime();
          nextRound = lastRoundNanos + TimeUnit.NANOSECONDS.convert(interval);
          round.addAll(roots.round(collected));
          round.add(new JobRunner.Job("upkeep", 1, () -> service.upkeep().run(false).succeeded()));
        }
        jobs.start(round);
        alarm.tryAcquire(
            Math.min(nextRound - System.nanoTime(), nanosToNextDeadline(now)),
            TimeUnit.NANOSECONDS);
        alarm.drainPermits();
      }
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
    }
  }

  private long nanosToNextDeadline(Instant after) {
    try {
      Ledger ledger = node.ledgers().existing();
      Instant next = ledger == null ? null : ledger.entries().nextDue(after);
      return next == null
          ? Long.MAX_VALUE
          : TimeUnit.NANOSECONDS.convert(Duration.between(node.clock().instant(), next));
    } catch (RuntimeException | OutOfMemoryError reportedByTheBatch) {
      return Long.MAX_VALUE;
    }
  }

  private boolean collect(DueSelection due, CountDownLatch collected) {
    try {
      UnaryOperator<BytePath> rootOf = roots.rootFinder();
      Report report = service.due().collect(due.withoutBusyRoots(rootOf), service.options(), false);
      Set<BytePath> crowded = service.due().collector().waitingByRoot().keySet();
      // Another batch may have left out an entry because it overlapped this one, or shared its
      // root.
      if (report.results().stream()
          .anyMatch(row -> Reports.hasLeft(row) || crowded.contains(rootOf.apply(row.path())))) {
        wake();
      }
      return Reports.succeeded(report);
    } finally {
      collected.countDown();
    }
  }

  private void jobEnded(String name) {
    if (name.equals(DEADLINES) && jobs.wasPassedOver(DEADLINES)) {
      wake();
    }
    // A report covers all the roots, so it is left to the last of those that take turns.
    if (!name.equals(DEADLINES) && roots.hasQueue()) {
      return;
    }
    // One thread reports for all that end meanwhile. Waiting for a slow listener, they would pile
    // up.
    if (unreported.getAndIncrement() > 0) {
      return;
    }
    try {
      int covered;
      do {
        covered = unreported.get();
        report();
      } while (unreported.addAndGet(-covered) > 0 && !jobs.isStopped());
    } catch (RuntimeException | Error failure) {
      unreported.set(0);
      throw failure;
    }
  }

  private void report() {
    // A sweep that is under way may yet fail.
    Instant known = Instant.now().minus(jobs.longestRunning(name -> !name.equals(DEADLINES)));
    listener.roundEnded(jobs.allSucceeded() ? known : null, roots.paths());
    listener.finished(node);
  }

  /**
   * Returns why the work cannot be done or is overdue, or null. A tree that fails is no such fault:
   * a restart would not cure it.
   */
  @Nullable String fault() {
    Duration patience = interval.multipliedBy(2).plus(service.options().timeout());
    if (Duration.ofNanos(System.nanoTime() - lastRoundNanos).compareTo(patience) > 0) {
      return "no round has started lately";
    }
    String error = jobs.firstError();
    error = error != null ? error : overdueCommand(patience);
    error = error != null ? error : overdueDeadline(patience);
    return error != null ? error : jobs.overdue(LONGEST_JOB.plus(patience));
  }

  /** The watchdog ends any other step that stalls, but before-delete has a timeout of its own. */
  private @Nullable String overdueCommand(Duration patience) {
    BytePath directory = node.watchdog().host().shell().runningLongerThan(patience);
    return directory == null
        ? null
        : "overdue: before-delete has run in "
            + directory
            + " for more than "
            + Durations.format(patience);
  }

  /** Names a root in which a deadline has waited for earlier ones for longer than this. */
  private @Nullable String overdueDeadline(Duration patience) {
    Instant now = node.clock().instant();
    for (Map.Entry<BytePath, Instant> root : service.due().collector().waitingByRoot().entrySet()) {
      Duration waited = Duration.between(root.getValue(), now);
      if (waited.compareTo(patience) > 0) {
        return "overdue: a deadline in "
            + root.getKey()
            + " has waited for earlier ones for "
            + Durations.format(waited);
      }
    }
    return null;
  }

  /** Interrupts what is running, and waits briefly for it. */
  void stop() {
    jobs.stop(timer);
  }
}
