package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import sandboxgc.RefusedException;
import sandboxgc.internal.watchdog.Watchdog;

/** Named jobs, each on its own thread, of which only so many per name run at a time. */
final class JobRunner implements AutoCloseable {
  private static final long CLOSING_MILLIS = 2500;

  /** Work for a lane that holds {@code width} jobs. It returns whether it succeeded. */
  record Job(String lane, int width, BooleanSupplier work) {}

  private final Watchdog watchdog;
  private final Map<Thread, String> running = new ConcurrentHashMap<>();
  private final Map<String, Boolean> succeeded = new ConcurrentHashMap<>();
  private final Map<String, String> errors = new ConcurrentHashMap<>();

  JobRunner(Watchdog watchdog) {
    this.watchdog = watchdog;
  }

  /** Starts each job whose lane has room. {@code afterwards} follows each one. */
  void start(List<Job> jobs, Runnable afterwards) {
    jobs.forEach(job -> succeeded.putIfAbsent(job.lane(), false));
    for (Job job : jobs) {
      if (Collections.frequency(running.values(), job.lane()) < job.width()) {
        start(job, afterwards);
      }
    }
  }

  private void start(Job job, Runnable afterwards) {
    Thread thread =
        new Thread(
            () -> {
              try {
                perform(job.lane(), job.work());
                if (!Thread.currentThread().isInterrupted()) {
                  afterwards.run();
                }
              } finally {
                running.remove(Thread.currentThread());
              }
            },
            "sandbox-gc-lane");
    thread.setDaemon(true);
    running.put(thread, job.lane());
    thread.start();
  }

  private void perform(String lane, BooleanSupplier work) {
    boolean success = false;
    String error = null;
    try {
      success = work.getAsBoolean();
    } catch (RuntimeException | Error failure) {
      error =
          failure instanceof RefusedException || failure instanceof UncheckedIOException
              ? failure.getMessage()
              : "internal error: " + failure;
    }
    if (Thread.currentThread().isInterrupted()) {
      return;
    }
    watchdog.warnings().warnOfState("lane " + lane, String.valueOf(error), error);
    String last = error;
    errors.compute(lane, (same, before) -> last);
    succeeded.put(lane, success);
  }

  /** A lane in which no job has ended yet has not succeeded. */
  boolean allSucceeded() {
    return !succeeded.containsValue(false);
  }

  /** Returns why a lane could not do its work at all, if one could not. */
  Optional<String> firstError() {
    return errors.values().stream().findAny();
  }

  /** Stops what is running, waits briefly for it, and forgets how the lanes have fared. */
  void interruptAll() {
    running.keySet().forEach(Thread::interrupt);
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(CLOSING_MILLIS);
    try {
      for (Thread thread : running.keySet()) {
        TimeUnit.NANOSECONDS.timedJoin(thread, deadline - System.nanoTime());
      }
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
    succeeded.clear();
    errors.clear();
  }

  @Override
  public void close() {
    interruptAll();
  }
}
