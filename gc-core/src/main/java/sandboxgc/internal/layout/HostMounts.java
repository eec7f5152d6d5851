package sandboxgc.internal.layout;

import sandboxgc.BytePath;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/** Tells whether this process shares a directory's mounts with the host, as a container may not. */
public final class HostMounts {
  private static final BytePath OF_PID_1 = BytePath.of("/proc/1/mountinfo");
  private static final int MOST_BYTES = 256 << 20;

  private HostMounts() {}

  /**
   * Returns whether the directory's mount is pid 1's own, or a peer of one of those. A user from
   * whom pid 1 is hidden cannot unmount anyway, and gets true.
   */
  public static boolean areShared(HostFiles files, MountTable own, BytePath directory)
      throws SystemException {
    MountRow mine = own.visibleAt(directory).row();
    byte[] table;
    try {
      table = files.read(OF_PID_1, MOST_BYTES);
    } catch (SystemException failure) {
      if (failure.errno().isDenied() || failure.errno().isMissing()) {
        return true;
      }
      throw failure;
    }
    // Mount ids and peer groups are numbered across all namespaces.
    return MountInfo.parse(table, OF_PID_1.text()).rows().stream()
        .anyMatch(
            row ->
                row.id() == mine.id()
                    || (mine.peerGroup() != 0 && row.peerGroup() == mine.peerGroup()));
  }
}
