package sandboxgc.linux.internal.tree;

import java.nio.ByteBuffer;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;

/** Reads statfs(2). A figure that cannot be true is unknown. */
final class StatFs {
  private static final int XFS = 0x58465342;
  private static final int BTRFS = 0x9123683e;
  private static final int ZFS = 0x2fc12fc1;
  private static final int CEPH = 0x00c36400;
  private static final int CIFS = 0xff534d42;
  private static final int FUSE = 0x65735546;
  private static final int NFS = 0x6969;
  private static final int SMB2 = 0xfe534d42;
  private static final int V9FS = 0x01021997;

  /** XFS and ZFS make inodes on demand, by default of this size. */
  private static final int BYTES_OF_AN_INODE = 512;

  private static final long SETTLING_NANOS = 20_000_000;
  private static final int MOST_READINGS = 100;

  private StatFs() {}

  static DiskUsage read(Descriptor directory) throws SystemException {
    ByteBuffer fields = statfs(directory);
    int type = (int) fields.getLong(0);
    long unit = fields.getLong(72) != 0 ? fields.getLong(72) : fields.getLong(8);
    long blocks = fields.getLong(16);
    long free = fields.getLong(24);
    long available = fields.getLong(32);
    long inodes = fields.getLong(40);
    long freeInodes = fields.getLong(48);
    boolean knowsBlocks = blocksCanBeTrue(type, unit, blocks, free, available);
    boolean knowsInodes = inodesCanBeTrue(type, inodes, freeInodes);
    long used = blocks - Math.max(free, available);
    return new DiskUsage(
        knowsBlocks ? used * unit : 0,
        knowsBlocks ? (used + available) * unit : 0,
        knowsInodes ? inodes - freeInodes : 0,
        knowsInodes ? inodes : 0,
        (type == XFS || type == ZFS) && freeInodes >= free * unit / BYTES_OF_AN_INODE);
  }

  /** A filesystem says "unknown" with -1 or with 0, and a FUSE server may say anything. */
  private static boolean blocksCanBeTrue(
      int type, long unit, long blocks, long free, long available) {
    if (unit <= 0 || blocks <= 0 || blocks > Long.MAX_VALUE / unit) {
      return false;
    }
    if (Math.min(free, available) < 0 || Math.max(free, available) > blocks) {
      return false;
    }
    if (type == BTRFS) {
      // It estimates the two apart, and has nothing available once its metadata is full.
      return true;
    }
    // A server may count the two at different moments, but one far above the other was not filled
    // in. No filesystem keeps more than half of itself for root.
    return available - free <= blocks / 100 && (available > 0 || free <= blocks / 2);
  }

  /** btrfs gives 0 for both figures, and CephFS -1 for the free ones. */
  private static boolean inodesCanBeTrue(int type, long inodes, long free) {
    // The directory that was asked takes an inode itself.
    return 0 <= free && free < inodes && (free > 0 || !passesOnAServersFigures(type));
  }

  /**
   * A server that makes inodes on demand, such as ceph-fuse, may give the number in use as the
   * total and none as free. That cannot be told from having run out.
   */
  private static boolean passesOnAServersFigures(int type) {
    return switch (type) {
      case CEPH, CIFS, FUSE, NFS, SMB2, V9FS -> true;
      default -> false;
    };
  }

  /** Without this, pressure would take more sandboxes than it needs to. */
  static DiskUsage readSettled(Descriptor directory, Heartbeat heartbeat) throws SystemException {
    int type = (int) statfs(directory).getLong(0);
    if (type == BTRFS || type == ZFS) {
      // Space comes free when the transaction is committed.
      Call.SYNCFS.invoke(directory.number());
    }
    DiskUsage usage = read(directory);
    // XFS frees deleted inodes on a work queue, which statfs(2) starts and does not wait for.
    for (int readings = 0; (type == XFS || type == ZFS) && readings < MOST_READINGS; readings++) {
      heartbeat.sleep(SETTLING_NANOS);
      DiskUsage earlier = usage;
      usage = read(directory);
      if (usage.usedBytes() >= earlier.usedBytes() && usage.usedInodes() >= earlier.usedInodes()) {
        break;
      }
    }
    return usage;
  }

  static boolean isBtrfs(Descriptor directory) {
    Buffer structure = CallBuffers.get().structure();
    return Call.FSTATFS.invoke(directory.number(), structure.address()) == 0
        && (int) structure.bytes().getLong(0) == BTRFS;
  }

  private static ByteBuffer statfs(Descriptor directory) throws SystemException {
    Buffer structure = CallBuffers.get().structure();
    Call.check(Call.FSTATFS.invoke(directory.number(), structure.address()), "measure", directory);
    return structure.bytes();
  }
}
