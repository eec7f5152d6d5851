package sandboxgc.linux.internal.sys;

/** Flags of open(2) and of the calls that work relative to a descriptor. */
public final class Flags {
  public static final int AT_FDCWD = -100;
  public static final int AT_SYMLINK_NOFOLLOW = 0x100;
  public static final int AT_REMOVEDIR = 0x200;
  public static final int AT_NO_AUTOMOUNT = 0x800;
  public static final int AT_EMPTY_PATH = 0x1000;
  public static final int AT_STATX_DONT_SYNC = 0x4000;

  public static final int O_RDONLY = 0;
  public static final int O_WRONLY = 1;
  public static final int O_RDWR = 2;
  public static final int O_CREAT = 0x40;
  public static final int O_EXCL = 0x80;
  public static final int O_NOCTTY = 0x100;
  public static final int O_NONBLOCK = 0x800;
  public static final int O_NOATIME = 0x40000;
  public static final int O_CLOEXEC = 0x80000;
  public static final int O_PATH = 0x200000;
  public static final int O_DIRECTORY = Abi.current().directoryFlag;
  public static final int O_NOFOLLOW = Abi.current().noFollowFlag;

  // The commands of fcntl(2) and ioctl(2) that open a file.
  static final int F_DUPFD_CLOEXEC = 1030;
  public static final int SIOCUNIXFILE = 0x89e0;

  private Flags() {}
}
