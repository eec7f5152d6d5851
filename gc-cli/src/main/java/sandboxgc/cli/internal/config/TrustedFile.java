package sandboxgc.cli.internal.config;

import java.util.List;
import java.util.function.Consumer;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Reads a file that tells root what to delete. */
public final class TrustedFile {

  private static final int WRITABLE_BY_OTHERS = 022;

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

  /** Like {@link #read}, for a file that nothing acts on. What root would refuse is a warning. */
  static byte[] readToCheck(BytePath path, Watchdog watchdog, Options options) {
    return read(path, 1, objections(true, watchdog), watchdog, options);
  }

  static byte[] read(BytePath path, int mostMebibytes, Watchdog watchdog, Options options) {
    return read(path, mostMebibytes, objections(false, watchdog), watchdog, options);
  }

  /** Returns what hears why another user could decide what is read. That matters only to root. */
  private static Consumer<String> objections(boolean onlyWarns, Watchdog watchdog) {
    return objection -> {
      if (watchdog.host().userId() == 0) {
        if (!onlyWarns) {
          throw new RefusedException(objection);
        }
        watchdog.warnings().warn(objection);
      }
    };
  }

  /** Returns the names in a directory of such files; none if it does not exist. */
  static List<BytePath> list(
      BytePath directory, boolean onlyChecks, Watchdog watchdog, Options options) {
    Consumer<String> objections = objections(onlyChecks, watchdog);
    return watchdog
        .workers(options)
        .call(
            heartbeat -> {
              heartbeat.at("read", directory);
              try (Descriptor open = open(directory, objections);
                  Directory listed = watchdog.host().files().openThroughLinks(directory)) {
                if (open.status().owner() != 0) {
                  objections.accept(
                      directory
                          + ": it belongs to another user, who could so have root delete anything; run chown root on it");
                }
                return listed.list(false, any -> true, heartbeat);
              } catch (SystemException failure) {
                if (failure.errno() == Errno.ENOENT) {
                  return List.<BytePath>of();
                }
                throw new RefusedException(failure.getMessage(), failure);
              }
            })
        .orRefuse();
  }

  private static byte[] read(
      BytePath path,
      int mostMebibytes,
      Consumer<String> objections,
      Watchdog watchdog,
      Options options) {
    return watchdog
        .workers(options)
        .call(
            heartbeat -> {
              // Not "inside": a FIFO that nobody writes says nothing of its filesystem.
              heartbeat.at("read", path);
              return read(path, mostMebibytes, objections);
            })
        .orRefuse();
  }

  /**
   * Another user's link could lead to what root owns and that user fills, such as a process's
   * command line.
   */
  private static Descriptor open(BytePath path, Consumer<String> objections)
      throws SystemException {
    try {
      return Descriptor.open(path, Flags.O_RDONLY | Flags.O_NOFOLLOW);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.ELOOP) {
        throw failure;
      }
    }
    try (Descriptor link = Descriptor.open(path, Flags.O_PATH | Flags.O_NOFOLLOW)) {
      if (link.status().owner() != 0) {
        objections.accept(
            path
                + ": it is another user's link, who could so have root delete anything; name the file itself");
      }
    }
    return Descriptor.open(path, Flags.O_RDONLY);
  }

  private static byte[] read(BytePath path, int mostMebibytes, Consumer<String> objections) {
    try (Descriptor file = open(path, objections)) {
      FileStatus status = file.status();
      if ((status.isRegularFile() || status.isPipe())
          && (status.owner() != 0 || (status.mode() & WRITABLE_BY_OTHERS) != 0)) {
        objections.accept(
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
