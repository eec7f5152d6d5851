package sandboxgc.internal.host;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * Files by path. Unlike a {@link Directory}, these calls follow links and cross mounts, unless they
 * say otherwise.
 */
public interface HostFiles {
  BytePath workingDirectory() throws SystemException;

  /** Opens a directory by its resolved path. A symbolic link in any component is an error. */
  Directory open(BytePath path) throws SystemException;

  /** Returns the target of a link, or null if the path is something else. */
  @Nullable BytePath readLink(BytePath path) throws SystemException;

  FileStatus status(BytePath path) throws SystemException;

  /** Like {@link #status}, from what the kernel has cached: it asks no server. */
  FileStatus cachedStatus(BytePath path) throws SystemException;

  /** Reads a whole file. One of more than {@code limit} bytes is {@link Errno#EFBIG}. */
  byte[] read(BytePath path, int limit) throws SystemException;
}
