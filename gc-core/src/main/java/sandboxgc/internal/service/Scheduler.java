package sandboxgc.internal.service;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.GcScheduler;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Pending;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Gate;

/**
 * The {@link GcScheduler}: a timer that starts batches, several at once so that a slow one holds no
 * other up.
 */
final class Scheduler implements GcScheduler {
  private static final Logger LOG = LoggerFactory.getLogger(Scheduler.class);
  private static final int MOST_BATCHES = 4;
  private static final long CLOSING_SECONDS = 3;

  private final Node node;
  private final Options options;
  private final Schedule schedule;
  private final DueCollector collector;
  private final FutureReconciler orphans;
  private final Consumer<Result> listener;
  private final List<DiskWatch> watches;
  private final DeadlineFutures promises = new DeadlineFutures();
  private final ThreadPoolExecutor batches =
      new ThreadPoolExecutor(
          MOST_BATCHES,
          MOST_BATCHES,
          1,
          TimeUnit.MINUTES,
          new LinkedBlockingQueue<>(),
          daemons("batch"));
  private final BackgroundTasks errands = new BackgroundTasks(daemons("errand"));
  private final Thread timer = daemons("timer").newThread(this::keepTime);
  private final Semaphore alarm = new Semaphore(0);
  private final AtomicBoolean batchQueued = new AtomicBoolean();
  private final ReentrantLock watching = new ReentrantLock();
  private final Set<Thread> reporting = ConcurrentHashMap.newKeySet();

  private volatile boolean closed;

  Scheduler(
      Node node, Options options, Gate veto, Consumer<Result> listener, List<DiskWatch> watches) {
    this.node = node;
    this.options = options;
    this.listener = listener;
    this.watches = List.copyOf(watches);
    schedule = new Schedule(node, veto);
    collector = new DueCollector(node, veto, this::attempted);
    orphans = new FutureReconciler(node, options, promises, collector);
    batches.allowCoreThreadTimeOut(true);
  }

  private static ThreadFactory daemons(String job) {
    return work -> {
      Thread thread = new Thread(work, "sandbox-gc-" + job);
      thread.setDaemon(true);
      return thread;
    };
  }

  void start() {
    timer.start();
  }

  @Override
  public CompletableFuture<Result> schedule(BytePath path, Duration delay) {
    requireOpen();
    return schedule(path, delay, null);
  }

  @Override
  public CompletableFuture<Result> schedule(
      BytePath path, Duration delay, BytePath cgroup, boolean kill) {
    requireOpen();
    return schedule(path, delay, node.cgroups().bindForLater(cgroup, kill));
  }

  private CompletableFuture<Result> schedule(
      BytePath path, Duration delay, @Nullable CgroupBinding cgroup) {
    List<Schedule.Target> target = schedule.identify(List.of(path), options);
    if (cgroup == null && target.get(0).isAbsent()) {
      return CompletableFuture.completedFuture(Verdict.ABSENT.on(target.get(0).path()));
    }
    CompletableFuture<Result> future =
        promises.make(() -> schedule.add(target, delay, cgroup).get(0));
    if (delay.compareTo(node.backoff().interval()) < 0) {
      alarm.release();
    }
    return future;
  }

  @Override
  public CompletableFuture<Boolean> unschedule(BytePath path) {
    requireOpen();
    BytePath resolved = node.engine().resolveAll(List.of(path), options).get(0);
    // Read now, so that the caller's next call cannot overtake this one.
    List<Entry> deadlines = schedule.bearingOn(resolved);
    Entry promised = promises.entryOf(resolved);
    return errands.answer(
        () -> {
          boolean cancelled = schedule.cancel(deadlines, options);
          if (cancelled) {
            deadlines.forEach(entry -> promises.end(entry, null));
          }
          if (promised != null) {
            orphans.endIfLost(promised);
          }
          return cancelled;
        });
  }

  @Override
  public CompletableFuture<Report> prune(Duration window) {
    requireOpen();
    Selection selection =
        Selection.within(node, window, "prune").upTo(node.ledgers().create().entries().lastId());
    boolean patient = mayWait();
    return errands.answer(() -> collector.collect(selection, options, patient));
  }

  @Override
  public CompletableFuture<Report> collectDue() {
    requireOpen();
    boolean patient = mayWait();
    return errands.answer(
        () ->
            Reports.join(
                List.of(collector.collect(Selection.due(node), options, patient), watch(patient)),
                false));
  }

  /**
   * A listener, or code that is chained to a future, holds up the batch or watch that called it.
   * Work that it asks for must not wait for those in turn.
   */
  private boolean mayWait() {
    return !reporting.contains(Thread.currentThread()) && !watching.isHeldByCurrentThread();
  }

  @Override
  public List<Pending> pending() {
    requireOpen();
    return schedule.pending();
  }

  private void attempted(Entry entry, Result result) {
    reporting.add(Thread.currentThread());
    try {
      listener.accept(result);
    } catch (RuntimeException | Error failure) {
      LOG.warn("the listener failed on {}", result.path(), failure);
    }
    if (!result.outcome().stays()) {
      promises.end(entry, result);
    }
    reporting.remove(Thread.currentThread());
  }

  /**
   * Waits by the monotonic clock, and never longer than the interval, so that a jump of the wall
   * clock loses nothing.
   */
  private void keepTime() {
    long interval = TimeUnit.NANOSECONDS.convert(node.backoff().interval());
    long nextWatch = System.nanoTime();
    try {
      while (!closed) {
        Instant now = node.clock().instant();
        if (batchQueued.compareAndSet(false, true)) {
          batches.execute(() -> inBackground(this::batch));
        }
        if (System.nanoTime() - nextWatch >= 0) {
          nextWatch = System.nanoTime() + interval;
          errands.start(() -> inBackground(() -> watch(false)));
        }
        alarm.tryAcquire(
            Math.min(nextWatch - System.nanoTime(), nanosToNextDeadline(now)),
            TimeUnit.NANOSECONDS);
        alarm.drainPermits();
      }
    } catch (InterruptedException | RejectedExecutionException closing) {
      LOG.debug("the timer stops");
    }
  }

  private long nanosToNextDeadline(Instant now) {
    try {
      Instant next = node.ledgers().create().entries().nextDue(now);
      return next == null
          ? Long.MAX_VALUE
          : TimeUnit.NANOSECONDS.convert(Duration.between(node.clock().instant(), next));
    } catch (UncheckedIOException | RefusedException reportedByTheBatch) {
      return Long.MAX_VALUE;
    }
  }

  private void batch() {
    batchQueued.set(false);
    Report report = collector.collect(Selection.due(node), options, false);
    // Another batch may have left out an entry because it overlapped this one.
    if (report.count(Outcome.REMOVED) > 0) {
      alarm.release();
    }
  }

  private void inBackground(Runnable work) {
    try {
      work.run();
    } catch (RuntimeException failure) {
      warn("scheduler", "cannot collect: " + failure.getMessage());
    }
  }

  /** What fails while closing was only interrupted. */
  private void warn(String topic, String message) {
    if (!closed) {
      node.engine().warnings().warn(topic, message);
    }
  }

  /**
   * Looks at what has changed outside: other processes' doings, quarantined cgroups and the disks.
   */
  private Report watch(boolean patient) {
    if (patient) {
      watching.lock();
    } else if (!watching.tryLock()) {
      return new Report(false, List.of());
    }
    try {
      orphans.endAll();
      if (!node.isPaused(options)) {
        node.cgroups().retryQuarantined(options);
      }
      return Reports.join(watches.stream().map(watch -> watchDisk(watch, patient)).toList(), false);
    } finally {
      watching.unlock();
    }
  }

  private Report watchDisk(DiskWatch watch, boolean patient) {
    return node.engine()
        .workers(options)
        .call(heartbeat -> watch.look(node, heartbeat))
        .orElse(
            obstacle -> {
              warn("disk " + watch.directory(), "cannot watch the disk: " + obstacle.detail());
              return Optional.empty();
            })
        .map(selection -> collector.collect(selection, options, patient))
        .orElse(new Report(false, List.of()));
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("the scheduler is closed");
    }
  }

  @Override
  public void close() {
    closed = true;
    timer.interrupt();
    batches.shutdownNow();
    errands.interrupt();
    try {
      long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(CLOSING_SECONDS);
      batches.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
      errands.await(deadline - System.nanoTime());
      timer.join(TimeUnit.SECONDS.toMillis(1));
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
    promises.close();
    errands.cancelAnswers();
    node.ledgers().close();
  }
}
