package sandboxgc.linux.internal.sys;

import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/**
 * The system calls, by their numbers on x86-64 and on arm64. Each returns its result, or the error
 * number negated.
 */
public enum Call {
  CAPGET(125, 90),
  CHDIR(80, 49),
  CLOCK_GETTIME(228, 113),
  CLOSE(3, 57),
  CONNECT(42, 203),
  FACCESSAT(269, 48),
  FACCESSAT2(439, 439),
  FCHMODAT(268, 53),
  FCHOWNAT(260, 54),
  FCNTL(72, 25),
  FLOCK(73, 32),
  FGETXATTR(193, 10),
  FSETXATTR(190, 7),
  FSTATFS(138, 44),
  FSYNC(74, 82),
  GETCWD(79, 17),
  GETDENTS64(217, 61),
  GETEUID(107, 175),
  GETSOCKOPT(55, 209),
  GETXATTR(191, 8),
  IOCTL(16, 29),
  IOPRIO_SET(251, 30),
  KCMP(312, 272),
  KILL(62, 129),
  LSEEK(8, 62),
  MEMFD_CREATE(319, 279),
  MKDIRAT(258, 34),
  MOUNT(165, 40),
  NAME_TO_HANDLE_AT(303, 264),
  NEWFSTATAT(262, 79),
  OPENAT(257, 56),
  OPENAT2(437, 437),
  OPEN_TREE(428, 428),
  PIDFD_GETFD(438, 438),
  PIDFD_OPEN(434, 434),
  PIDFD_SEND_SIGNAL(424, 424),
  PPOLL(271, 73),
  PRLIMIT64(302, 261),
  READ(0, 63),
  READLINKAT(267, 78),
  RENAMEAT(264, 38),
  RENAMEAT2(316, 276),
  RT_SIGACTION(13, 134),
  SETFSGID(123, 152),
  SETFSUID(122, 151),
  SETGROUPS(116, 159),
  SETNS(308, 268),
  SOCKET(41, 198),
  STATX(332, 291),
  SYNCFS(306, 267),
  UMOUNT2(166, 39),
  UNLINKAT(263, 35),
  UNSHARE(272, 97),
  UTIMENSAT(280, 88),
  WRITE(1, 64);

  private static final int INTERRUPTED = -4;
  private static final int MOST_RESTARTS = 100;

  final int onX86;
  final int onArm;
  private final int number;

  Call(int onX86, int onArm) {
    this.onX86 = onX86;
    this.onArm = onArm;
    number = Abi.current() == Abi.X86_64 ? onX86 : onArm;
  }

  public long invoke(long a) {
    return invoke(a, 0, 0, 0, 0);
  }

  public long invoke(long a, long b) {
    return invoke(a, b, 0, 0, 0);
  }

  public long invoke(long a, long b, long c) {
    if (this != UNLINKAT && this != GETDENTS64) {
      return invoke(a, b, c, 0, 0);
    }
    long result = Libc.call(number, a, b, c);
    return result == INTERRUPTED ? invoke(a, b, c, 0, 0) : result;
  }

  public long invoke(long a, long b, long c, long d) {
    return invoke(a, b, c, d, 0);
  }

  public long invoke(long a, long b, long c, long d, long e) {
    if (this == CLOSE) {
      // An interrupted close(2) has closed, and the number may already be another thread's.
      return OwnDescriptors.close(number, a);
    }
    long result = INTERRUPTED;
    for (int restarts = 0; result == INTERRUPTED && restarts <= MOST_RESTARTS; restarts++) {
      result =
          opensFile(b) ? OwnDescriptors.open(number, a, b, c, d) : Libc.call(number, a, b, c, d, e);
    }
    return result;
  }

  /** Returns whether the result is a descriptor that may lead into a sandbox. */
  private boolean opensFile(long command) {
    return this == OPENAT
        || this == OPENAT2
        || this == OPEN_TREE
        || this == PIDFD_GETFD
        || (this == FCNTL && command == Flags.F_DUPFD_CLOEXEC)
        || (this == IOCTL && command == Flags.SIOCUNIXFILE);
  }

  /** Returns whether a result is this error. */
  public static boolean is(long result, Errno errno) {
    return result < 0 && result == -errno.number();
  }

  /** Returns a result that is not an error, and throws one that is. */
  public static int check(long result, String verb, Object subject) throws SystemException {
    if (result < 0) {
      throw new SystemException(verb, subject, (int) -result);
    }
    return (int) result;
  }
}
