package sandboxgc.linux.internal.tree;

import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** Clears what a job can set to prevent a deletion: modes, inode flags and read-only subvolumes. */
final class Barriers {
  private static final long FS_IOC_GETFLAGS = 0x80086601L;
  private static final long FS_IOC_SETFLAGS = 0x40086602L;
  private static final int IMMUTABLE_OR_APPEND = 0x10 | 0x20;
  private static final long BTRFS_IOC_SUBVOL_GETFLAGS = 0x80089419L;
  private static final long BTRFS_IOC_SUBVOL_SETFLAGS = 0x4008941aL;
  private static final long BTRFS_SUBVOL_RDONLY = 2;
  private static final int OWNER_ALL = 0700;
  private static final int PERMISSION_BITS = 07777;

  /** What the inode flags of a file allow. */
  enum Flagged {
    NO,
    YES,
    /** Flags belong to the inode, and another of its names may be outside the tree. */
    YES_AND_LINKED
  }

  private Barriers() {}

  /** Gives the owner every permission on a directory. Returns 0 only if that changed something. */
  static long grantOwnerAccess(long directory) {
    CallBuffers buffers = CallBuffers.get();
    long result = buffers.stat().load((int) directory, 0);
    int mode = buffers.stat().mode() & PERMISSION_BITS;
    if (result < 0 || (mode & OWNER_ALL) == OWNER_ALL) {
      return result < 0 ? result : -Errno.EACCES.number();
    }
    return Call.FCHMODAT.invoke(
        Flags.AT_FDCWD, buffers.path(Descriptor.magicLink(directory)), mode | OWNER_ALL);
  }

  /** Returns whether a pinned file is immutable or append-only. */
  static Flagged flagged(long pinned) {
    return inspectFlags(pinned, false);
  }

  /** Clears those flags, where that changes nothing outside the tree. Returns whether it did. */
  static boolean clearFlags(long pinned, HardLinks links) {
    Flagged flagged = flagged(pinned);
    boolean ours =
        flagged == Flagged.YES || (flagged == Flagged.YES_AND_LINKED && links.areAllInTree(pinned));
    return ours && inspectFlags(pinned, true) == Flagged.NO;
  }

  private static Flagged inspectFlags(long pinned, boolean clear) {
    CallBuffers buffers = CallBuffers.get();
    FileStatus file = buffers.stat().load((int) pinned, 0) == 0 ? buffers.stat().toStatus() : null;
    // Opening a device or a FIFO has effects of its own.
    if (file == null || !(file.isDirectory() || file.isRegularFile())) {
      return Flagged.NO;
    }
    long opened = Descriptor.reopen(pinned, Flags.O_RDONLY | Flags.O_NONBLOCK);
    if (opened < 0) {
      return Flagged.NO;
    }
    Buffer flags = buffers.structure();
    flags.zeroed(1);
    boolean set =
        Call.IOCTL.invoke(opened, FS_IOC_GETFLAGS, flags.address()) == 0
            && (flags.bytes().getInt(0) & IMMUTABLE_OR_APPEND) != 0;
    if (set && clear) {
      flags.bytes().putInt(0, flags.bytes().getInt(0) & ~IMMUTABLE_OR_APPEND);
      set = Call.IOCTL.invoke(opened, FS_IOC_SETFLAGS, flags.address()) != 0;
    }
    Call.CLOSE.invoke(opened);
    if (!set) {
      return Flagged.NO;
    }
    return file.isRegularFile() && file.links() > 1 ? Flagged.YES_AND_LINKED : Flagged.YES;
  }

  /**
   * Makes an open directory writable if it is the top of a read-only btrfs snapshot. Returns
   * whether it was.
   */
  static boolean makeSubvolumeWritable(long directory) {
    Buffer flags = CallBuffers.get().structure();
    flags.zeroed(1);
    if (Call.IOCTL.invoke(directory, BTRFS_IOC_SUBVOL_GETFLAGS, flags.address()) != 0
        || (flags.bytes().getLong(0) & BTRFS_SUBVOL_RDONLY) == 0) {
      return false;
    }
    flags.bytes().putLong(0, flags.bytes().getLong(0) & ~BTRFS_SUBVOL_RDONLY);
    return Call.IOCTL.invoke(directory, BTRFS_IOC_SUBVOL_SETFLAGS, flags.address()) == 0;
  }
}
