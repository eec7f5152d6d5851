package sandboxgc;

import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * All that the commands and the daemon do, for a program that embeds the collector. Thread-safe.
 * Each call returns when its work is done; for futures, see {@link GcScheduler}.
 *
 * <p>Bad input, a protected path or a damaged ledger is a {@link RefusedException}, and nothing is
 * touched. A ledger that cannot be written is an {@link UncheckedIOException}. Later releases add
 * methods to this interface and to those that it returns, so do not implement them.
 */
public interface GcService extends Collector, AutoCloseable {
  /**
   * Like {@link #collect(Collection, Options)}, and reaps a cgroup first. If the cgroup stays, so
   * do the trees.
   */
  Report collect(Collection<BytePath> paths, Options options, BytePath cgroup, boolean kill);

  /**
   * Unmounts all at or below these paths, with the guards of {@link #collect(Collection, Options)}.
   * Deletes nothing.
   */
  Report unmount(Collection<BytePath> paths, Options options);

  /**
   * Returns what a sweep of this root would do now, and the bytes that each removal would free.
   * Changes nothing.
   */
  SweepReport plan(Root root);

  /** Like {@link #plan(Root)}, for several roots. */
  SweepReport plan(List<Root> roots);

  /** Returns what a result of {@link #plan} would remove, in a form that can be stored. */
  Plan toPlan(SweepReport plan);

  /** Sweeps the plan's roots, and removes only what the plan names and nothing keeps now. */
  SweepReport apply(SweepReport plan);

  /**
   * Sweeps these roots, and removes only what is in the plan, has not changed since, and is still
   * expired. A plan from another machine is refused.
   */
  SweepReport apply(Plan plan, List<Root> roots);

  /**
   * Lists what was set aside from a path or below it and is still there, oldest first. It looks in
   * the service's roots, in and beside that path, and where the history points.
   */
  List<SetAside> setAside(BytePath path);

  /**
   * Brings back the latest tree that was set aside from each path, with its companions, and sets
   * its top's mtime to now. A row is {@link Outcome#RESTORED}, {@link Outcome#ABSENT} if there is
   * no such tree, or says why it stays.
   */
  Report restore(List<BytePath> paths);

  /** Sweeps one root, which need not be one of the service's own. Their keep rules still apply. */
  SweepReport sweep(Root root);

  /**
   * Collects what is due, sweeps each of the service's roots, and tries quarantined cgroups again.
   */
  SweepReport sweep();

  /**
   * Has trees removed after a delay, in place of any deadlines that they have. Returns the
   * deadlines once they are durable. A path that does not exist gets none. An earlier deadline's
   * cgroup is kept, but not the right to kill.
   */
  List<Deadline> schedule(List<BytePath> paths, Duration delay);

  /**
   * Like {@link #schedule(List, Duration)}, with a cgroup as in {@link GcScheduler}. With null,
   * each path keeps the cgroup of its earlier deadline, and must have one if {@code kill} is set.
   */
  List<Deadline> schedule(
      List<BytePath> paths, Duration delay, @Nullable BytePath cgroup, boolean kill);

  /**
   * Does what {@link GcScheduler#unschedule(BytePath)} does. A removal that does not end within the
   * timeout is no exception here: the answer is then not {@link Unscheduled#reusable}.
   */
  Unscheduled unschedule(BytePath path);

  /**
   * Keeps a file or directory, and every tree that contains it or lies in it, from all removals and
   * unmounts by this ledger. The pin replaces one that was set by the same name, and follows the
   * file if it is renamed.
   *
   * @param length null for a pin without an end
   */
  Pin pin(BytePath path, @Nullable Duration length, String reason);

  /**
   * Ends the pins that were set by this path or on the file that is there, and returns them. A pin
   * that was set through a link ends by that link.
   */
  List<Pin> unpin(BytePath path);

  /** Returns the pins that have not ended, in the order of their paths. */
  List<Pin> pins();

  /**
   * Records a new sandbox and its cgroup, and then makes both. Start the job in them, and {@link
   * #release} them when it has ended.
   *
   * @throws Lease.NameTakenException if the name is in use under another key
   */
  Lease lease(Lease.Terms terms);

  /** Extends a lease until {@code ttl} from now. */
  Lease renew(Lease lease, Duration ttl);

  /**
   * Kills what is left in a lease's cgroup and unmounts its sandbox. Then it deletes the sandbox,
   * or gives it a deadline if it is to be kept or has to stay. The result has the job's final
   * usage.
   */
  Result release(Lease lease, Duration keep);

  /** Returns the leases that stand, also those of other processes. */
  List<Lease> leases();

  /** Removes now all that is due within the window, its end included. */
  Report prune(Duration window);

  /** Returns the deadlines, soonest first. */
  List<Deadline> pending();

  /**
   * Returns the newest events at or below a path, and those that removed a directory above it,
   * oldest first.
   */
  default List<Event> history(BytePath path, int limit) {
    return history(path, Instant.EPOCH, limit);
  }

  /** Like {@link #history(BytePath, int)}, without the events before a time. */
  List<Event> history(BytePath path, Instant since, int limit);

  /**
   * Returns the first events at or below a path whose {@link Event#id} is above {@code after}, also
   * those of other processes. If there is none yet, it waits for one, at most for {@code wait} and
   * until the thread is interrupted or the service closed.
   */
  EventPage events(BytePath path, long after, int limit, Duration wait);

  /** Reads the service's roots and the ledger. Changes nothing. */
  Status status();

  /** Like {@link #status()}, for this root alone. */
  Status status(Root root);

  /**
   * Says who holds the disks of the service's roots. It walks each sandbox once, and changes
   * nothing.
   */
  SpaceReport du();

  /** Like {@link #du()}, for this root alone, which may be protected. */
  SpaceReport du(Root root);

  /** Says why a path stays or goes, under the service's root that holds it, if one does. */
  Explanation explain(BytePath path);

  /** Like {@link #explain(BytePath)}, under this root. */
  Explanation explain(BytePath path, Root root);

  /** Returns access to cgroups, with this service's ledger. It needs no closing. */
  Cgroups cgroups();

  /**
   * Starts the daemon's work in the background: deadlines as they come, and a sweep at each
   * interval.
   */
  void start();

  /** Stops promptly, and closes the ledger. */
  @Override
  void close();

  /** Builds a service. A bad value is rejected at once with {@link IllegalArgumentException}. */
  interface Builder {
    /**
     * Keeps deadlines and history in this directory, which the commands share. Unless set, they are
     * in memory.
     */
    Builder stateDirectory(Path directory);

    /**
     * Adds a root. What it protects, pins, pauses or excludes holds for every call, by whatever
     * path.
     */
    Builder root(Root root);

    /** Sets how trees are removed, where a call or a root does not say. They must not force. */
    Builder options(Options options);

    /** Sets the time between sweeps, and before the first retry: a minute unless set. */
    Builder interval(Duration interval);

    /** Sets the wall clock. */
    Builder clock(InstantSource clock);

    /**
     * Sets a test that is asked before each removal. A tree that it accepts, or throws for, is
     * {@link Reason#LIVE}.
     */
    Builder veto(Predicate<BytePath> isLive);

    /** Sets who hears the report of each removal, batch of deadlines and sweep of a root. */
    Builder listener(Consumer<Report> listener);

    /**
     * Lets it remove from inside a pid namespace, and sweep as another user than root, although
     * live jobs may be out of sight.
     */
    Builder partialView(boolean accepted);

    /** Returns the service. It does nothing by itself until it is started. */
    GcService build();
  }
}
