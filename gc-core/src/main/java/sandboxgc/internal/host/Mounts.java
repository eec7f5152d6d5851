package sandboxgc.internal.host;

import sandboxgc.internal.mount.Mount;

/**
 * Changes to the mount table. Each call reaches the mount without following a link, and first
 * checks that the path still leads to that very mount. If it does not, the call changes nothing and
 * returns false.
 */
public interface Mounts {
  /** Makes the mount, and all that sit on it, slaves. */
  boolean isolate(Mount mount, Heartbeat heartbeat) throws SystemException;

  boolean unmount(Mount mount, boolean detach, Heartbeat heartbeat) throws SystemException;
}
