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

  /** Opens a directory through links, such as {@code /proc/PID/root}, only to read it. */
  Directory openThroughLinks(BytePath path) throws SystemException;

  /** Returns the target of a link, or null if the path is something else. */
  @Nullable BytePath readLink(BytePath path) throws SystemException;

  /** Returns whether the last name of a path is known not to exist, even as a link. */
  boolean isSurelyMissing(BytePath path);

  FileStatus status(BytePath path) throws SystemException;

  /** Like {@link #status}, from what the kernel has cached: it asks no server. */
  FileStatus cachedStatus(BytePath path) throws SystemException;

  /** Reads a whole file. One of more than {@code limit} bytes is {@link Errno#EFBIG}. */
  byte[] read(BytePath path, int limit) throws SystemException;

  /** Opens a regular file, to read parts of it. Anything else is {@link Errno#EINVAL}. */
  ReadableFile openFile(BytePath path) throws SystemException;

  /** Returns whether the last name of a path is a symbolic link that leads nowhere. */
  default boolean isBrokenLink(BytePath path) throws SystemException {
    try {
      return readLink(path) != null && statusIfPresent(path) == null;
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return false;
      }
      throw failure;
    }
  }

  /** Returns the path or the nearest one above it that exists, if only as a broken link. */
  default BytePath nearestExisting(BytePath path) throws SystemException {
    return statusIfPresent(path) != null || isBrokenLink(path)
        ? path
        : nearestExisting(path.parent());
  }

  /** Like {@link #status}, or null if there is no such file. */
  default @Nullable FileStatus statusIfPresent(BytePath path) throws SystemException {
    try {
      return status(path);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }

  /** Makes a directory that only its owner can enter, and its missing parents. */
  void makePrivateDirectory(BytePath path) throws SystemException;

  /** Reads a file that collectors share, and replaces it. */
  @FunctionalInterface
  interface Update {
    void run() throws SystemException;
  }

  /**
   * Makes a private directory, and runs an update of a file in it while no other thread or process
   * does. Fails with {@link Errno#EAGAIN} if it does not get its turn within seconds.
   */
  void inTurn(BytePath directory, Update update) throws SystemException;

  /** Deletes a file, if it is there and may be deleted. */
  void discard(BytePath path);

  /**
   * Replaces a file that anybody may read. A reader sees the old content or the new, never a part.
   */
  default void replace(BytePath path, byte[] content) throws SystemException {
    replace(path, content, 0644);
  }

  /** Like the other, with this mode. */
  void replace(BytePath path, byte[] content, int mode) throws SystemException;
}
