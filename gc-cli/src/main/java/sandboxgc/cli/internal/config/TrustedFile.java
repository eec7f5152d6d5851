package sandboxgc.cli.internal.config;

import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Reads a file that tells root what to delete. */
public final class TrustedFile {

  private static final int WRITABLE_BY_OTHERS = 022;
  private static final int TYPE_BITS = 0170000;
  private static final int FIFO = 0010000;

  private TrustedFile() {}

  /**
   * Returns the content.
   *
   * @throws RefusedException if it is unreadable, hangs or is over 1 MiB, or if we are root and
   *     others can write it
   */
  public static byte[] read(BytePath path, Watchdog watchdog, Options options) {
    return read(path, 1, watchdog, options);
  }

  static byte[] read(BytePath path, int mostMebibytes, Watchdog watchdog, Options options) {
    return watchdog
        .workers(options)
        .call(
            heartbeat -> {
              // Not "inside": a FIFO that nobody writes says nothing of its filesystem.
              heartbeat.at("read", path);
              return read(path, mostMebibytes, watchdog.host().userId());
            })
        .orRefuse();
  }

  /**
   * Another user's link could lead to what root owns and that user fills, such as a process's
   * command line.
   */
  private static Descriptor openAsRoot(BytePath path) throws SystemException {
    try {
      return Descriptor.open(path, Flags.O_RDONLY | Flags.O_NOFOLLOW);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.ELOOP) {
        throw failure;
      }
    }
    try (Descriptor link = Descriptor.open(path, Flags.O_PATH | Flags.O_NOFOLLOW)) {
      if (link.status().owner() != 0) {
        throw new RefusedException(
            path
                + ": it is another user's link, who could so have root delete anything; name the file itself");
      }
    }
    return Descriptor.open(path, Flags.O_RDONLY);
  }

  private static byte[] read(BytePath path, int mostMebibytes, int user) {
    try (Descriptor file = user == 0 ? openAsRoot(path) : Descriptor.open(path, Flags.O_RDONLY)) {
      FileStatus status = file.status();
      if (user == 0
          && (status.isRegularFile() || (status.mode() & TYPE_BITS) == FIFO)
          && (status.owner() != 0 || (status.mode() & WRITABLE_BY_OTHERS) != 0)) {
        throw new RefusedException(
            path
                + ": other users can write it, and so could have root delete anything; run chown root and chmod go-w on it");
      }
      return file.readAll(mostMebibytes << 20);
    } catch (SystemException failure) {
      throw new RefusedException(
          failure.errno() == Errno.EFBIG
              ? path + ": it is larger than " + mostMebibytes + " MiB, the limit"
              : failure.getMessage(),
          failure);
    }
  }
}
