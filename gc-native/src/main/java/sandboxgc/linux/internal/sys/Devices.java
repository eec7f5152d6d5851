package sandboxgc.linux.internal.sys;

import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;

/** Device numbers. */
public final class Devices {
  private static final int STATX_TYPE = 1;
  private static final int MODE = 28;
  private static final int MAJOR = 128;
  private static final int MINOR = 132;

  private Devices() {}

  /** Turns a {@code dev_t} of user space into the form that {@link FileStatus} has. */
  public static long decode(long device) {
    return (((device >> 8) & 0xfff) << 32) | (device & 0xff) | ((device >> 12) & 0xfff00);
  }

  /** Returns MAJOR:MINOR if the path leads to a block device, or null. It asks no server. */
  public static @Nullable String blockDeviceAt(BytePath path) {
    CallBuffers buffers = CallBuffers.get();
    Buffer status = buffers.structure();
    long result =
        Call.STATX.invoke(
            Flags.AT_FDCWD,
            buffers.path(path),
            Flags.AT_STATX_DONT_SYNC | Flags.AT_NO_AUTOMOUNT,
            STATX_TYPE,
            status.address());
    ByteBuffer fields = status.bytes();
    return result == 0 && (fields.getShort(MODE) & 0xf000) == 0x6000
        ? fields.getInt(MAJOR) + ":" + fields.getInt(MINOR)
        : null;
  }
}
