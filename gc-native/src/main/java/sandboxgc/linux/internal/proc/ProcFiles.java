package sandboxgc.linux.internal.proc;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/**
 * Reads from the directory of a process that may exit at any moment, or be none of our business.
 */
public final class ProcFiles {
  static final BytePath PROC = BytePath.of("/proc");
  static final BytePath TOO_LONG = BytePath.of("(too long)");

  @FunctionalInterface
  interface Read<T> {
    T get() throws SystemException;
  }

  private ProcFiles() {}

  /**
   * Returns null if the process is gone or out of sight. Any other error could hide a holder, and
   * is thrown.
   */
  static <T> @Nullable T unlessGone(Read<T> read) throws SystemException {
    try {
      return read.get();
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno.isMissing()
          || errno.isDenied()
          || errno == Errno.ESRCH
          || errno == Errno.EINVAL
          || errno == Errno.ESTALE) {
        return null;
      }
      throw failure;
    }
  }

  /** Returns whether an error is our own lack of memory or descriptors, and so tells nothing. */
  static boolean isShortage(SystemException failure) {
    Errno errno = failure.errno();
    return errno == Errno.EMFILE || errno == Errno.ENFILE || errno == Errno.ENOMEM;
  }

  /** Returns what a link says, {@link #TOO_LONG}, or null if it is gone or out of sight. */
  static @Nullable BytePath target(BytePath link) throws SystemException {
    return target(() -> Descriptor.readLink(link));
  }

  static @Nullable BytePath target(Read<BytePath> link) throws SystemException {
    try {
      return unlessGone(link);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENAMETOOLONG) {
        return TOO_LONG;
      }
      throw failure;
    }
  }

  static @Nullable Descriptor openUnlessGone(BytePath directory) throws SystemException {
    return unlessGone(() -> Descriptor.open(directory, Flags.O_PATH));
  }

  /** Returns the entries whose names are numbers. */
  public static List<BytePath> numbered(BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    try (Descriptor open = Descriptor.open(directory, Flags.O_RDONLY | Flags.O_DIRECTORY)) {
      return CallBuffers.get()
          .dirents()
          .list(open, false, name -> Character.isDigit(name.bytes()[0]), heartbeat::beat);
    }
  }

  static List<BytePath> numberedUnlessGone(BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> names = unlessGone(() -> numbered(directory, heartbeat));
    return names == null ? List.of() : names;
  }

  /** Returns the mount that a link leads into. O_PATH asks nothing of the filesystem there. */
  static @Nullable Integer mountIdBehind(BytePath link) throws SystemException {
    return unlessGone(
        () -> {
          try (Descriptor pinned = Descriptor.open(link, Flags.O_PATH)) {
            return pinned.mountId();
          }
        });
  }
}
