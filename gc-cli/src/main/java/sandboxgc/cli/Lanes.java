package sandboxgc.cli;

import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import sandboxgc.RefusedException;
import sandboxgc.internal.engine.Engine;

/** Named jobs, each on its own thread, of which at most one per name runs at a time. */
final class Lanes implements AutoCloseable {
  private static final long CLOSING_MILLIS = 2500;

  private final Engine engine;
  private final Map<String, Thread> running = new ConcurrentHashMap<>();
  private final Set<String> unsuccessful = ConcurrentHashMap.newKeySet();
  private final Map<String, String> errors = new ConcurrentHashMap<>();

  Lanes(Engine engine) {
    this.engine = engine;
  }

  /** Returns false if the lane is busy. The work returns whether it succeeded. */
  boolean start(String lane, BooleanSupplier work, Runnable afterwards) {
    Thread thread =
        new Thread(
            () -> {
              try {
                perform(lane, work);
                if (!Thread.currentThread().isInterrupted()) {
                  afterwards.run();
                }
              } finally {
                running.remove(lane);
              }
            },
            "sandbox-gc-lane");
    thread.setDaemon(true);
    if (running.putIfAbsent(lane, thread) != null) {
      return false;
    }
    thread.start();
    return true;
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
    engine.warnOfState("lane " + lane, String.valueOf(error), error);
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
    running.values().forEach(Thread::interrupt);
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(CLOSING_MILLIS);
    try {
      for (Thread thread : running.values()) {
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
