package sandboxgc.internal.service;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.RefusedException;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Warnings;

/** Runs named jobs, each on its own thread, and only so many of one name at a time. */
final class JobRunner {
  private static final Duration STOPPING = Duration.ofMillis(2500);

  /** Work of which {@code width} may run at once. It returns whether it succeeded. */
  record Job(String name, int width, BooleanSupplier work) {}

  private final Warnings warnings;
  private final Consumer<String> ended;
  private final Map<Thread, String> running = new ConcurrentHashMap<>();
  private final Map<Thread, Long> startNanos = new ConcurrentHashMap<>();
  private final Set<String> passedOver = new HashSet<>();
  private final Map<String, Boolean> succeeded = new ConcurrentHashMap<>();
  private final Map<String, String> errors = new ConcurrentHashMap<>();
  private volatile boolean stopped;

  /** {@code ended} hears the name of each job that has ended, unless it was stopped. */
  JobRunner(Warnings warnings, Consumer<String> ended) {
    this.warnings = warnings;
    this.ended = ended;
  }

  /** Starts each job that there is room for. */
  synchronized void start(List<Job> jobs) {
    jobs.forEach(job -> succeeded.putIfAbsent(job.name(), false));
    for (Job job : stopped ? List.<Job>of() : jobs) {
      if (Collections.frequency(running.values(), job.name()) < job.width()) {
        start(job);
      } else {
        passedOver.add(job.name());
      }
    }
  }

  /** Returns whether there was no room for a job of this name, since the last such question. */
  synchronized boolean wasPassedOver(String name) {
    return passedOver.remove(name);
  }

  private void start(Job job) {
    Thread thread = new Thread(() -> run(job), "sandbox-gc-job");
    thread.setDaemon(true);
    running.put(thread, job.name());
    try {
      thread.start();
    } catch (OutOfMemoryError noThread) {
      running.remove(thread);
      note(
          job,
          false,
          "cannot start a thread; the limit on processes or on memory has been reached");
    }
  }

  private void run(Job job) {
    try {
      startNanos.put(Thread.currentThread(), System.nanoTime());
      perform(job);
      // It no longer takes up room, and stop() still finds it.
      running.put(Thread.currentThread(), "");
      if (!stopped) {
        ended.accept(job.name());
      }
    } finally {
      running.remove(Thread.currentThread());
      startNanos.remove(Thread.currentThread());
    }
  }

  private void perform(Job job) {
    try {
      note(job, job.work().getAsBoolean(), null);
    } catch (RefusedException | UncheckedIOException failure) {
      note(job, false, failure.getMessage());
    } catch (RuntimeException | Error bug) {
      note(job, false, "internal error: " + bug);
    }
  }

  private void note(Job job, boolean success, @Nullable String error) {
    // A failure while stopping is taken for the interrupt.
    if (!stopped) {
      warnings.warnOfState("job " + job.name(), String.valueOf(error), error);
      errors.compute(job.name(), (same, before) -> error);
      succeeded.put(job.name(), success);
    }
  }

  /** Returns false, too, while there is a name of which no job has ended yet. */
  boolean allSucceeded() {
    return !succeeded.containsValue(false);
  }

  /** Returns why a job could not do its work at all, or null. */
  @Nullable String firstError() {
    return errors.values().stream().findAny().orElse(null);
  }

  /** Names a job that has been running for longer than this, or returns null. */
  @Nullable String overdue(Duration patience) {
    for (Map.Entry<Thread, Long> job : startNanos.entrySet()) {
      Duration took = Duration.ofNanos(System.nanoTime() - job.getValue());
      String name = running.getOrDefault(job.getKey(), "");
      if (took.compareTo(patience) > 0 && !name.isEmpty()) {
        return "overdue: the work on " + name + " began " + Durations.format(took) + " ago";
      }
    }
    return null;
  }

  /** Returns for how long the oldest job with such a name has been running. */
  Duration longestRunning(Predicate<String> names) {
    long longest = 0;
    for (Map.Entry<Thread, Long> job : startNanos.entrySet()) {
      String name = running.getOrDefault(job.getKey(), "");
      if (!name.isEmpty() && names.test(name)) {
        longest = Math.max(longest, System.nanoTime() - job.getValue());
      }
    }
    return Duration.ofNanos(longest);
  }

  boolean isStopped() {
    return stopped;
  }

  /** Interrupts the jobs and the thread that starts them, and waits briefly for all. */
  void stop(Thread starter) {
    synchronized (this) {
      stopped = true;
    }
    List<Thread> threads = new ArrayList<>(running.keySet());
    threads.add(starter);
    threads.forEach(Thread::interrupt);
    long deadline = System.nanoTime() + STOPPING.toNanos();
    try {
      for (Thread thread : threads) {
        TimeUnit.NANOSECONDS.timedJoin(thread, deadline - System.nanoTime());
      }
    } catch (InterruptedException impatient) {
      Thread.currentThread().interrupt();
    }
  }
}
