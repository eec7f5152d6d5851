package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.util.Collections;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import sandboxgc.RefusedException;
import sandboxgc.internal.engine.Engine;

/** Named jobs, each on its own thread, of which only so many per name run at a time. */
final class Lanes implements AutoCloseable {
  private static final long CLOSING_MILLIS = 2500;

  private final Engine engine;
  private final Map<Thread, String> running = new ConcurrentHashMap<>();
  private final Set<String> unsuccessful = ConcurrentHashMap.newKeySet();
  private final Map<String, String> errors = new ConcurrentHashMap<>();

  Lanes(Engine engine) {
    this.engine = engine;
  }

  /** Does nothing if {@code width} jobs are in the lane. The work returns whether it succeeded. */
  void start(String lane, int width, BooleanSupplier work, Runnable afterwards) {
    if (Collections.frequency(running.values(), lane) >= width) {
      return;
    }
    Thread thread =
        new Thread(
            () -> {
              try {
                perform(lane, work);
                if (!Thread.currentThread().isInterrupted()) {
                  afterwards.run();
                }
              } finally {
                running.remove(Thread.currentThread());
              }
            },
            "sandbox-gc-lane");
    thread.setDaemon(true);
    running.put(thread, lane);
    thread.start();
  }

  private void perform(String lane, BooleanSupplier work) {
    boolean succeeded = false;
    String error = null;
    try {
      succeeded = work.getAsBoolean();
    } catch (RuntimeException failure) {
      error =
          failure instanceof RefusedException || failure instanceof UncheckedIOException
              ? failure.getMessage()
              : "internal error: " + failure;
    }
    if (Thread.currentThread().isInterrupted()) {
      return;
    }
    engine.warnings().warnOfState("lane " + lane, String.valueOf(error), error);
    String last = error;
    errors.compute(lane, (same, before) -> last);
    if (succeeded) {
      unsuccessful.remove(lane);
    } else {
      unsuccessful.add(lane);
    }
  }

  boolean allSucceeded() {
    return unsuccessful.isEmpty();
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
    unsuccessful.clear();
    errors.clear();
  }

  @Override
  public void close() {
    interruptAll();
  }
}
