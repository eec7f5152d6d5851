package sandboxgc.internal.watchdog;

import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;

/**
 * Runs steps on worker threads while the calling thread watches. A system call cannot be cancelled,
 * so a worker that makes no progress within the timeout is left behind, and a new one takes its
 * place.
 */
public final class Workers {
  /** A process that was told to stop has a few seconds left, and its report still to write. */
  private static final Duration PATIENCE_WHEN_STOPPING = Duration.ofSeconds(1);

  /** Work on one item. */
  @FunctionalInterface
  public interface Step<T, R> {
    R run(T item, Heartbeat heartbeat) throws SystemException;
  }

  /** Work that needs no item. */
  @FunctionalInterface
  public interface Call<R> {
    R run(Heartbeat heartbeat) throws SystemException;
  }

  private final HungMounts hungMounts;
  private final int usual;
  private final int most;
  private final Duration timeout;

  /**
   * A run starts with the usual number of threads, and takes up to the most while its steps are
   * slow.
   */
  public Workers(HungMounts hungMounts, int usual, int most, Duration timeout) {
    this.hungMounts = hungMounts;
    this.usual = usual;
    this.most = most;
    this.timeout = timeout;
  }

  /** Returns workers that start with the most threads, for steps that may each hang. */
  public Workers allAtOnce() {
    return new Workers(hungMounts, most, most, timeout);
  }

  /** Passes on a mount table and the {@link System#nanoTime} of its reading, for the watch. */
  public void share(MountTable table, long readAt) {
    hungMounts.share(table, readAt);
  }

  public <R> StepResult<R> call(Call<R> call) {
    return map(List.of(call), Call::run).get(0);
  }

  /**
   * Does work that a run must still do after it was told to stop. The work gets these workers, or
   * in that case one with a brief timeout; the interruption is put back afterwards.
   */
  public <R> R evenIfInterrupted(Function<Workers, R> work) {
    if (!Thread.interrupted()) {
      return work.apply(this);
    }
    try {
      return work.apply(new Workers(hungMounts, usual, most, PATIENCE_WHEN_STOPPING));
    } finally {
      Thread.currentThread().interrupt();
    }
  }

  /** Runs the step for each item, and returns the results in the items' order. */
  public <T, R> List<StepResult<R>> map(List<T> items, Step<T, R> step) {
    return map(items, step, most, () -> {});
  }

  /**
   * Like {@link #map(List, Step)}, for a step that only reads. If a file vanishes under it, as when
   * another collector takes the tree, the step runs once more, and so sees that the tree is gone.
   */
  public <T, R> List<StepResult<R>> inspect(List<T> items, Step<T, R> look) {
    return inspect(items, look, () -> {});
  }

  public <T, R> List<StepResult<R>> inspect(List<T> items, Step<T, R> look, Runnable onTick) {
    return map(
        items,
        (item, heartbeat) -> {
          try {
            return look.run(item, heartbeat);
          } catch (SystemException failure) {
            if (!failure.errno().isMissing()) {
              throw failure;
            }
            return look.run(item, heartbeat);
          }
        },
        most,
        onTick);
  }

  /**
   * Like {@link #map(List, Step)}, with at most {@code width} items under way, started in order.
   * The other workers can be recruited. The calling thread runs {@code onTick} several times a
   * second.
   */
  public <T, R> List<StepResult<R>> map(
      List<T> items, Step<T, R> step, int width, Runnable onTick) {
    return items.isEmpty()
        ? List.of()
        : new WorkerRun<>(
                items,
                step,
                hungMounts,
                new WorkerCount(usual, most, Runtime.getRuntime().availableProcessors()),
                width,
                timeout)
            .run(onTick);
  }
}
