package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.inspect.RootSweep;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * The daemon's sweeps of its roots. Each root has a job of its own, so that a slow root delays no
 * other. But each job costs threads and a scan of all processes. So where there are many roots, one
 * job surveys them together, only those with work to do get their own, and these take turns.
 */
final class RootJobs {
  /** So many roots need neither a survey nor turns. */
  private static final int FEW = 16;

  private static final Duration HEAD_START = Duration.ofSeconds(5);

  /** If no job has ended for this long, those that run are slow, and others start beside them. */
  private static final Duration LONGEST_TURN = Duration.ofSeconds(1);

  /**
   * What the jobs of one round share.
   *
   * @param collected opens once the round's deadlines have been collected
   * @param latestStart the {@link System#nanoTime} after which no job waits for that
   */
  private record Round(
      SweepCalls sweeps, SharedDisks disks, CountDownLatch collected, long latestStart) {
    /**
     * A sweep takes what is due too. If it started with the batch of deadlines, each would find
     * trees locked by the other. Returns false if the thread was interrupted.
     */
    boolean awaitDeadlines() {
      try {
        collected.await(latestStart - System.nanoTime(), TimeUnit.NANOSECONDS);
        return true;
      } catch (InterruptedException stop) {
        Thread.currentThread().interrupt();
        return false;
      }
    }
  }

  private final Node node;
  private final SweepCalls sweeps;
  private final JobRunner jobs;
  private final Map<BytePath, List<ManagedRoot>> tables;
  private final Map<ManagedRoot, BytePath> resolved =
      Collections.synchronizedMap(new IdentityHashMap<>());
  private final Set<String> disksBeingRelieved = ConcurrentHashMap.newKeySet();

  /** The roots whose own job is running, or did not succeed the last time. */
  private final Set<BytePath> unsettled = ConcurrentHashMap.newKeySet();

  private final AtomicInteger queues = new AtomicInteger();
  private volatile boolean isSurveying;

  RootJobs(SweepCalls sweeps, JobRunner jobs) {
    this.sweeps = sweeps;
    this.jobs = jobs;
    node = sweeps.node();
    tables = node.keep().roots().stream().collect(Collectors.groupingBy(ManagedRoot::path));
  }

  /** Returns the jobs of one round. They wait briefly for the round's deadlines to be collected. */
  List<JobRunner.Job> round(CountDownLatch collected) {
    Duration headStart = Collections.min(List.of(HEAD_START, node.backoff().interval()));
    Round round =
        new Round(
            new SweepCalls(
                node.sharingLookUps(sweeps.settings().options()),
                sweeps.settings(),
                sweeps.listener()),
            new SharedDisks(node, this::pathOf),
            collected,
            System.nanoTime() + headStart.toNanos());
    List<ManagedRoot> roots = node.keep().roots();
    // A survey that outlasts its round, as in a root that hangs, must not delay the others again.
    boolean surveys = roots.size() > FEW && !isSurveying;
    List<ManagedRoot> alone = new ArrayList<>();
    List<ManagedRoot> together = new ArrayList<>();
    for (ManagedRoot root : roots) {
      if (surveys && mayBeSurveyed(root)) {
        together.add(root);
      } else if (root.earlierTables().findAny().isEmpty()) {
        alone.add(root);
      }
    }
    List<JobRunner.Job> all = new ArrayList<>();
    if (alone.size() <= FEW) {
      alone.forEach(root -> all.add(ownJob(root, round, () -> {})));
    } else {
      all.add(
          new JobRunner.Job(
              "single roots", 1, () -> round.awaitDeadlines() && startInTurn(alone, round)));
    }
    if (surveys) {
      all.add(
          new JobRunner.Job(
              "roots",
              1,
              () -> round.awaitDeadlines() && startInTurn(findBusy(together, round), round)));
    }
    return all;
  }

  /** A survey runs no command, asks no agent, and does not judge single files. */
  private boolean mayBeSurveyed(ManagedRoot root) {
    return !unsettled.contains(root.path())
        && root.options().dryRun() == sweeps.settings().options().dryRun()
        && root.tables().isEmpty()
        && root.given().liveCommand() == null
        && root.layout().landmark() == null
        && !root.purgesFiles();
  }

  /** Surveys roots, reports those that are idle, and returns the others. */
  private List<ManagedRoot> findBusy(List<ManagedRoot> roots, Round round) {
    isSurveying = true;
    try {
      Map<Root, RootSweep> idle = round.sweeps().reportIdle(roots);
      List<ManagedRoot> busy = new ArrayList<>();
      for (ManagedRoot root : roots) {
        RootSweep sweep = idle.get(root.given());
        if (sweep == null) {
          busy.add(root);
          unsettled.add(root.path());
        } else {
          note(root, sweep);
        }
      }
      return busy;
    } finally {
      isSurveying = false;
    }
  }

  /** Starts the roots' jobs, a few at a time. Returns false if the thread was interrupted. */
  private boolean startInTurn(List<ManagedRoot> roots, Round round) {
    int width = FEW;
    Semaphore turns = new Semaphore(width);
    queues.incrementAndGet();
    try {
      for (ManagedRoot root : roots) {
        while (!turns.tryAcquire(LONGEST_TURN.toNanos(), TimeUnit.NANOSECONDS)) {
          turns.release(width);
          width *= 2;
        }
        jobs.start(List.of(ownJob(root, round, turns::release)));
      }
      return true;
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
      return false;
    } finally {
      queues.decrementAndGet();
    }
  }

  /** Returns whether some root waits for its turn. */
  boolean hasQueue() {
    return queues.get() > 0;
  }

  /** The job of a path's first table sweeps all its tables, by one plan. */
  private JobRunner.Job ownJob(ManagedRoot root, Round round, Runnable ended) {
    unsettled.add(root.path());
    return new JobRunner.Job(
        "root " + root.path(),
        1,
        () -> {
          unsettled.add(root.path());
          try {
            boolean succeeded = round.awaitDeadlines() && sweepWithItsDisk(root, round);
            if (succeeded) {
              unsettled.remove(root.path());
            }
            return succeeded;
          } finally {
            ended.run();
          }
        });
  }

  private boolean sweepWithItsDisk(ManagedRoot root, Round round) {
    SharedDisks.Disk full = round.disks().fullDiskOf(root);
    if (full == null) {
      return sweep(requireNonNull(tables.get(root.path())), round);
    }
    if (!round.disks().claim(full) || !disksBeingRelieved.add(full.device())) {
      return true;
    }
    try {
      return sweep(full.roots(), round);
    } finally {
      disksBeingRelieved.remove(full.device());
    }
  }

  private boolean sweep(List<ManagedRoot> roots, Round round) {
    List<RootSweep> done = round.sweeps().sweepBackingOff(roots);
    Map<BytePath, RootSweep> byPath = new HashMap<>();
    for (int i = 0; i < roots.size(); i++) {
      byPath.merge(roots.get(i).path(), done.get(i), RootSweep::and);
    }
    roots.forEach(each -> note(each, requireNonNull(byPath.get(each.path()))));
    return done.stream().allMatch(RootSweep::succeeded);
  }

  private void note(ManagedRoot root, RootSweep sweep) {
    resolved.put(root, sweep.path());
    if (!Thread.currentThread().isInterrupted()) {
      // The figures in a message about pressure change with every round.
      node.watchdog()
          .warnings()
          .warnOfState(
              "root " + root.path(),
              sweep.isUnrelieved() ? "unrelieved" : String.valueOf(sweep.problem()),
              sweep.problem());
    }
  }

  private BytePath pathOf(ManagedRoot root) {
    return resolved.getOrDefault(root, root.path());
  }

  /** Returns the roots' paths, with their links as the last sweeps resolved them. */
  List<BytePath> paths() {
    return node.keep().roots().stream().map(this::pathOf).toList();
  }

  /** Returns what gives the innermost root above a path, or "/" if there is none. */
  UnaryOperator<BytePath> rootFinder() {
    Set<BytePath> roots = Set.copyOf(paths());
    return path ->
        Ancestors.andSelf(path).filter(roots::contains).findFirst().orElse(BytePath.ROOT);
  }
}
