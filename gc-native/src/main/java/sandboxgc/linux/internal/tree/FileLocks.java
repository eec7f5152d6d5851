package sandboxgc.linux.internal.tree;

import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Tests for the locks on a file, and holds none afterwards. */
final class FileLocks {
  static final int LOCK_EXCLUSIVE_NOW = 2 | 4;

  private static final int F_OFD_GETLK = 36;
  private static final short F_WRLCK = 1;
  private static final short F_UNLCK = 2;
  private static final int FLOCK_WORDS = 4;

  private FileLocks() {}

  /**
   * Returns whether a pinned file has a lock of any kind.
   *
   * @param forWriting has an NFS server recall its delegations, under which locks stay on a client
   */
  static boolean isLocked(Descriptor pinned, boolean forWriting) throws SystemException {
    long opened =
        forWriting ? Descriptor.reopen(pinned.number(), Flags.O_RDWR | Flags.O_NONBLOCK) : -1;
    if (opened < 0) {
      opened = Descriptor.reopen(pinned.number(), Flags.O_RDONLY | Flags.O_NONBLOCK);
    }
    // Somebody has a lease on it.
    if (Call.is(opened, Errno.EAGAIN)) {
      return true;
    }
    try (Descriptor file = new Descriptor(opened, pinned.path())) {
      Buffer range = CallBuffers.get().structure();
      range.zeroed(FLOCK_WORDS).putShort(0, F_WRLCK);
      check(Call.FCNTL.invoke(file.number(), F_OFD_GETLK, range.address()), file);
      if (range.bytes().getShort(0) != F_UNLCK) {
        return true;
      }
      long result = Call.FLOCK.invoke(file.number(), LOCK_EXCLUSIVE_NOW);
      if (Call.is(result, Errno.EAGAIN)) {
        return true;
      }
      // NFS refuses this on a file that is open for reading. There the first test sees both kinds.
      check(Call.is(result, Errno.EBADF) ? 0 : result, file);
      return false;
    }
  }

  private static void check(long result, Descriptor file) throws SystemException {
    Call.check(result, "test the lock on", file);
  }
}
