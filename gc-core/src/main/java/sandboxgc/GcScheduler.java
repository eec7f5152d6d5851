package sandboxgc;

import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * Removes sandboxes when their deadlines come: through restarts, failures and a filling disk.
 *
 * <p>Thread-safe, and no call waits for a removal. Entries that are due together go as one batch. A
 * deadline belongs to the directory that was scheduled, so a new directory under its name is left
 * alone. A tree that is kept or fails is tried again, with a back-off that starts at the interval
 * and doubles up to an hour.
 *
 * <p>A ledger that cannot be written is an {@link UncheckedIOException}. A protected path, or a
 * ledger that is damaged or from a newer release, is a {@link RefusedException}. After {@link
 * #close}, every call throws {@link IllegalStateException}.
 */
public interface GcScheduler extends AutoCloseable {
  /**
   * Has a tree removed after a delay, in place of any deadline that it has. A negative delay is due
   * now. Returns once the entry is durable. It keeps the earlier deadline's cgroup, but not the
   * right to kill.
   *
   * <p>The future completes when the tree is {@link Outcome#REMOVED} or {@link Outcome#ABSENT}, or
   * another collector has {@link Outcome#SET_ASIDE set it aside}; at once, if it is absent now.
   * Rescheduling, unscheduling and closing cancel it. Cancelling it yourself does not unschedule.
   */
  CompletableFuture<Result> schedule(BytePath path, Duration delay);

  /** Like {@link #schedule(BytePath, Duration)}. */
  default CompletableFuture<Result> schedule(Path path, Duration delay) {
    return schedule(BytePath.of(path), delay);
  }

  /**
   * Like {@link #schedule(BytePath, Duration)} for each path, in one write: if one is refused, none
   * is scheduled. Returns their futures, in the same order.
   */
  List<CompletableFuture<Result>> schedule(List<BytePath> paths, Duration delay);

  /**
   * Like {@link #schedule(BytePath, Duration)}, and reaps the sandbox's cgroup first. While that
   * stays, so does the tree.
   *
   * @param kill whether to kill what is in the cgroup; allowed only for one that {@link
   *     Cgroups#create} made. A filling disk never brings the kill forward.
   */
  CompletableFuture<Result> schedule(BytePath path, Duration delay, BytePath cgroup, boolean kill);

  /**
   * Cancels a path's deadline, and those of the directories above it. Once the answer is true, the
   * tree is there and no deadline of these will touch it, in any process. The answer is false if
   * the path has no deadline, is gone, is leased or has a process in its deadline's cgroup; during
   * its removal, it comes when that has ended, or after the {@link Options#timeout}. If the tree is
   * still there then, the deadline stands and the future fails with {@link UncheckedIOException}.
   * Deadlines of paths inside the tree stand.
   */
  CompletableFuture<Boolean> unschedule(BytePath path);

  /** Like {@link #unschedule(BytePath)}. */
  default CompletableFuture<Boolean> unschedule(Path path) {
    return unschedule(BytePath.of(path));
  }

  /**
   * Removes now all that is due within the window, its end included, whatever its back-off. What is
   * scheduled after this call is not taken.
   */
  CompletableFuture<Report> prune(Duration window);

  /** Does now what is done at every interval. With a fake clock, call it after moving the clock. */
  CompletableFuture<Report> collectDue();

  /** Returns what waits, also from other processes, soonest first. */
  List<Deadline> pending();

  /** Another name for {@link #pending}. */
  default List<Deadline> deadlines() {
    return pending();
  }

  /** Stops promptly, and cancels every future. Durable entries stay for the next scheduler. */
  @Override
  void close();

  /** Builds a scheduler. A bad value is rejected at once with {@link IllegalArgumentException}. */
  interface Builder {
    /**
     * Keeps the schedule in this directory's ledger, which the command shares. Unless set, it is in
     * memory alone.
     */
    Builder stateDirectory(Path directory);

    /** Sets how trees are removed. A scheduler neither forces nor runs dry. */
    Builder options(Options options);

    /** Sets how often the disk and other processes' entries are checked: a minute unless set. */
    Builder interval(Duration interval);

    /** Sets the wall clock. */
    Builder clock(InstantSource clock);

    /**
     * Sets who hears the result of every attempt, on a thread of the scheduler. The batch waits for
     * the listener, as for anything chained to a future. So a {@link GcScheduler#prune} or {@link
     * GcScheduler#collectDue} that it calls leaves out what a batch is working on.
     */
    Builder listener(Consumer<Result> listener);

    /**
     * Sets a test that is asked just before each removal. A tree that it accepts, or throws for, is
     * {@link Reason#LIVE}. It gets paths with their parents resolved. Until this is closed, other
     * collectors on its state directory leave its deadlines to it.
     */
    Builder veto(Predicate<BytePath> isLive);

    /**
     * Lets it remove from inside a pid namespace, where live jobs may be out of sight. Without this
     * it only schedules there, and the deadlines wait for a collector on the host.
     */
    Builder partialView(boolean accepted);

    /**
     * Brings the deadlines below a directory forward as its disk fills, as Mesos does: by {@code
     * delay * min(1, headroom + usage)}, where {@code delay} is the usual delay and usage is the
     * fuller of blocks and inodes.
     */
    Builder headroom(Path directory, Duration delay, double headroom);

    /**
     * Like {@link #headroom(Path, Duration, double)}, and spares what was scheduled less than
     * {@code minAge} ago.
     */
    Builder headroom(Path directory, Duration delay, double headroom, Duration minAge);

    /**
     * Once the directory's blocks or inodes pass {@code high}, removes what is scheduled below it,
     * soonest first, until both are at or under {@code low}. It spares what was scheduled less than
     * {@code minAge} ago.
     */
    Builder watermarks(Path directory, double high, double low, Duration minAge);

    /** Opens the ledger, loads native code, and starts collecting. */
    GcScheduler build();
  }
}
