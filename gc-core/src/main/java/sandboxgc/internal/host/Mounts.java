package sandboxgc.internal.host;

import org.jspecify.annotations.Nullable;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;

/**
 * Changes to the mount table, and what waits in mounts. A change reaches the mount without
 * following a link, and first checks that the path still leads to that very mount. If it does not,
 * the call changes nothing and returns false.
 */
public interface Mounts {
  /** Makes the mount, and all that sit on it, slaves. */
  boolean isolate(Mount mount, Heartbeat heartbeat) throws SystemException;

  boolean unmount(Mount mount, boolean detach, Heartbeat heartbeat) throws SystemException;

  /**
   * Unmounts only while one of these other mounts of its filesystem is still there. Collectors take
   * turns, so that two do not each rely on the mount that the other is removing.
   */
  boolean unmountUnlessLast(
      Mount mount, Iterable<Mount> others, boolean detach, Heartbeat heartbeat)
      throws SystemException;

  /** Work that starts no thread and no process, since those would inherit its namespace. */
  @FunctionalInterface
  interface LoneWork<R> {
    R run(Heartbeat heartbeat) throws SystemException;
  }

  /**
   * Does the work on a thread with a private mount namespace, in which nothing is mounted at or
   * below a place. There a mount point can be deleted, which detaches its mounts in all other
   * namespaces, without propagation. The work does not start unless that namespace has been made
   * and proved.
   */
  <R> R whereNothingIsMountedOn(Location place, LoneWork<R> work, Heartbeat heartbeat)
      throws SystemException;

  /**
   * Does the work in such a namespace, in which a hidden mount shows at its path, with no mounts on
   * it.
   */
  <R> R whereUncovered(Mount mount, LoneWork<R> work) throws SystemException;

  /**
   * Returns the probe that waits for this mount's filesystem, whichever collector started it; or
   * else starts one. Returns null if none can be started.
   */
  @Nullable Probe probe(Mount mount, Heartbeat heartbeat);

  /**
   * Returns the pid of a collector that has ended but for a stuck worker with this {@link
   * WorkerName}, or 0. It knows those that were there at the last {@link #probe}.
   */
  int endedCollectorWith(String workerName);

  /**
   * Returns whether a worker or probe of any collector is stuck in this mount's filesystem, which
   * may be all that keeps the mount busy. It can take a second to tell.
   */
  boolean holdsStuckCollector(Mount mount, Heartbeat heartbeat) throws SystemException;
}
