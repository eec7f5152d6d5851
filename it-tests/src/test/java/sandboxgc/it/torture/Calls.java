package sandboxgc.it.torture;

import com.sun.jna.Library;
import com.sun.jna.Native;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/**
 * The system calls that the rig lacks. Those that race with a collector answer false on failure.
 */
final class Calls {
  private static final int AT_FDCWD = -100;
  private static final int AT_SYMLINK_NOFOLLOW = 0x100;
  private static final int STATX_TYPE = 1;
  private static final int STATX_ATTR_MOUNT_ROOT = 0x2000;
  private static final int RENAME_EXCHANGE = 2;
  private static final int UMOUNT_NOFOLLOW = 8;
  private static final int O_CLOEXEC = 0x80000;
  private static final int LOCK_EX = 2;

  interface C extends Library {
    int statx(int directory, byte[] path, int flags, int mask, byte[] result);

    int renameat2(int directory, byte[] from, int otherDirectory, byte[] to, int flags);

    int flock(int descriptor, int operation);
  }

  private static final C LIBC = Native.load("c", C.class);

  private Calls() {}

  /** Returns the bytes of an absolute path. A trailing slash would make calls follow a link. */
  static BytePath bytes(Path path) {
    return BytePath.of(path).components().stream().reduce(BytePath.ROOT, BytePath::resolve);
  }

  private static byte[] cString(Path path) {
    return Kernel.cString(bytes(path));
  }

  /** Returns whether this is a directory with nothing mounted on it. */
  static boolean isBareDirectory(Path path) {
    ByteBuffer status = ByteBuffer.allocate(256).order(ByteOrder.nativeOrder());
    return LIBC.statx(AT_FDCWD, cString(path), AT_SYMLINK_NOFOLLOW, STATX_TYPE, status.array()) == 0
        && (status.getShort(28) & 0xf000) == 0x4000
        && (status.getLong(8) & STATX_ATTR_MOUNT_ROOT) == 0;
  }

  static boolean bind(Path source, Path target) {
    return Kernel.LIBC.mount(cString(source), cString(target), null, Kernel.BIND | Kernel.REC, null)
        == 0;
  }

  static boolean unmount(Path target) {
    return Kernel.LIBC.umount2(cString(target), UMOUNT_NOFOLLOW) == 0;
  }

  static boolean exchange(Path one, Path other) {
    return LIBC.renameat2(AT_FDCWD, cString(one), AT_FDCWD, cString(other), RENAME_EXCHANGE) == 0;
  }

  /** Takes flock(2) on a directory, until the result is closed. */
  static AutoCloseable lock(Path directory) {
    int descriptor = Kernel.check(Kernel.LIBC.open(cString(directory), O_CLOEXEC, 0), "open");
    Kernel.check(LIBC.flock(descriptor, LOCK_EX), "flock");
    return () -> Kernel.LIBC.close(descriptor);
  }
}
