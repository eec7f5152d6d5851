package sandboxgc.internal.host;

/**
 * The error numbers that decisions depend on, or that messages name. They are the same on x86-64
 * and arm64.
 */
public enum Errno {
  EPERM(1, "operation not permitted"),
  ENOENT(2, "no such file or directory"),
  ESRCH(3, "no such process"),
  EINTR(4, "interrupted system call"),
  EIO(5, "input/output error"),
  ENXIO(6, "no such device or address"),
  EBADF(9, "bad file descriptor"),
  EAGAIN(11, "resource temporarily unavailable"),
  ENOMEM(12, "out of memory"),
  EACCES(13, "permission denied"),
  EBUSY(16, "device or resource busy"),
  EEXIST(17, "file exists"),
  EXDEV(18, "a mount is in the way"),
  ENODEV(19, "no such device"),
  ENOTDIR(20, "not a directory"),
  EISDIR(21, "is a directory"),
  EINVAL(22, "invalid argument"),
  ENFILE(23, "too many open files in the system"),
  EMFILE(24, "too many open files"),
  ENOTTY(25, "not supported by this filesystem"),
  EFBIG(27, "file too large"),
  ENOSPC(28, "no space left on device"),
  EROFS(30, "read-only file system"),
  ENAMETOOLONG(36, "file name too long"),
  ENOLCK(37, "no locks available"),
  ENOSYS(38, "function not implemented"),
  ENOTEMPTY(39, "directory not empty"),
  ELOOP(40, "a symbolic link is in the way, or links form a loop"),
  EOPNOTSUPP(95, "operation not supported"),
  ENOTCONN(107, "the filesystem's server is gone"),
  ESTALE(116, "stale file handle"),
  EUCLEAN(117, "the filesystem is damaged"),
  EDQUOT(122, "disk quota exceeded"),
  OTHER(0, "unexpected error");

  private static final Errno[] ALL = values();

  private final int number;
  private final String text;

  Errno(int number, String text) {
    this.number = number;
    this.text = text;
  }

  public static Errno of(int number) {
    for (Errno errno : ALL) {
      if (errno.number == number) {
        return errno;
      }
    }
    return OTHER;
  }

  public int number() {
    return number;
  }

  public String text() {
    return text;
  }

  /** Returns whether a lookup found nothing under the name. */
  public boolean isMissing() {
    return this == ENOENT || this == ENOTDIR;
  }

  public boolean isDenied() {
    return this == EPERM || this == EACCES;
  }
}
