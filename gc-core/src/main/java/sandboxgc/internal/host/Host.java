package sandboxgc.internal.host;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.mount.MountTable;

/** The machine. */
public interface Host {
  /**
   * Reads the mount table of the collector's namespace.
   *
   * @throws RefusedException if it is unreadable or malformed
   */
  MountTable mountTable();

  /** Returns whether the collector has the capability that unmounting takes. */
  boolean mayUnmount();

  /**
   * Returns whether jobs may be out of sight: in a pid namespace, or for a root that lacks
   * CAP_SYS_PTRACE.
   */
  boolean hasPartialView();

  /** Returns the effective user id. */
  int userId();

  /** Returns how many descriptors the process may have open. */
  long descriptorLimit();

  /** Returns the value of an environment variable, or null. */
  @Nullable BytePath variable(String name);

  HostFiles files();

  Mounts mounts();

  Processes processes();

  ControlFiles controls();
}
