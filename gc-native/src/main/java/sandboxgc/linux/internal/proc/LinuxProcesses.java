package sandboxgc.linux.internal.proc;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.Processes;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Descriptor;

/** {@link Processes} through {@code /proc}. */
public final class LinuxProcesses implements Processes {
  private static final int MOST_NAME_BYTES = 4096;

  @Override
  public ProcessSnapshot snapshot(MountTable own, Heartbeat heartbeat) throws SystemException {
    return new ProcessScan(heartbeat).run(own);
  }

  @Override
  public @Nullable BytePath name(int pid) throws SystemException {
    try {
      byte[] line = Descriptor.read(BytePath.of("/proc/" + pid + "/comm"), MOST_NAME_BYTES);
      return BytePath.of(line, 0, Math.max(0, line.length - 1));
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENOENT || failure.errno() == Errno.ESRCH) {
        return null;
      }
      throw failure;
    }
  }
}
