package sandboxgc.linux.internal.tree;

import java.nio.ByteBuffer;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;

/** Reads statfs(2). */
final class StatFs {
  private static final int XFS = 0x58465342;
  private static final int BTRFS = 0x9123683e;
  private static final int ZFS = 0x2fc12fc1;
  private static final long SETTLING_NANOS = 20_000_000;
  private static final int MOST_READINGS = 100;

  private StatFs() {}

  static DiskUsage read(Descriptor directory) throws SystemException {
    ByteBuffer fields = statfs(directory);
    long unit = fields.getLong(72) != 0 ? fields.getLong(72) : fields.getLong(8);
    long used = fields.getLong(16) - fields.getLong(24);
    long inodes = fields.getLong(40);
    return new DiskUsage(
        used * unit, (used + fields.getLong(32)) * unit, inodes - fields.getLong(48), inodes);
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

  private static ByteBuffer statfs(Descriptor directory) throws SystemException {
    Buffer structure = CallBuffers.get().structure();
    Call.check(Call.FSTATFS.invoke(directory.number(), structure.address()), "measure", directory);
    return structure.bytes();
  }
}
