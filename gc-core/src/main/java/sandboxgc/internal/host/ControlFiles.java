package sandboxgc.internal.host;

import java.util.Collection;
import java.util.Set;
import sandboxgc.BytePath;

/**
 * The small files of cgroupfs and procfs, relative to an open directory, which pins whose files
 * they are.
 */
public interface ControlFiles {
  /** Returns the content, one char per byte. */
  String read(Directory directory, String name) throws SystemException;

  void write(Directory directory, String name, String value) throws SystemException;

  void makeDirectory(Directory parent, BytePath name) throws SystemException;

  /** Removes a directory that is empty, as a cgroup counts that. */
  void removeDirectory(Directory parent, BytePath name) throws SystemException;

  /**
   * Leaves the collector's mark on a directory, as an extended attribute. Returns false if that
   * cannot be done.
   */
  boolean mark(Directory directory);

  boolean isMarked(Directory directory);

  /** Returns whether systemd has marked a cgroup as that of a unit which it started. */
  boolean belongsToUnit(Directory directory);

  /** Reads which processes may be killed. */
  @FunctionalInterface
  interface Members {
    Set<Integer> read() throws SystemException;
  }

  /**
   * Sends SIGKILL to each process that is still a member once it has been pinned, so that a reused
   * pid is spared.
   */
  void kill(Collection<Integer> pids, Members members) throws SystemException;
}
