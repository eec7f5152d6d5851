package sandboxgc.it.torture;

import com.sun.jna.Library;
import com.sun.jna.Native;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.jspecify.annotations.Nullable;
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
  private static final int CLONE_FS = 0x200;
  private static final int SYS_OPEN_TREE = 428;
  private static final int OPEN_TREE_CLONE = 1;

  interface C extends Library {
    int statx(int directory, byte[] path, int flags, int mask, byte[] result);

    int renameat2(int directory, byte[] from, int otherDirectory, byte[] to, int flags);

    int flock(int descriptor, int operation);

    int ioctl(int descriptor, long request, byte @Nullable [] argument);

    int unshare(int flags);

    int chdir(byte[] path);

    int syscall(long number, long directory, byte[] path, long flags);
  }

  static final C LIBC = Native.load("c", C.class);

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

  /** Opens for reading, or returns -1. */
  static int tryToOpen(Path path) {
    return Kernel.LIBC.open(cString(path), O_CLOEXEC, 0);
  }

  static int open(Path path) {
    return Kernel.check(tryToOpen(path), "open " + path);
  }

  /** Opens a directory in a copy of its mount that has nothing mounted in it. */
  static int openWithoutMounts(Path directory) {
    return Kernel.check(
        LIBC.syscall(SYS_OPEN_TREE, AT_FDCWD, cString(directory), OPEN_TREE_CLONE | O_CLOEXEC),
        "open_tree");
  }

  /** Mounts an overlay from a thread that has its own working directory, for relative layers. */
  static void overlay(Path workingDirectory, String layers, Path point)
      throws InterruptedException, ExecutionException {
    FutureTask<Void> mount =
        new FutureTask<>(
            () -> {
              Kernel.check(LIBC.unshare(CLONE_FS), "unshare");
              Kernel.check(LIBC.chdir(cString(workingDirectory)), "chdir");
              try {
                Kernel.mount(BytePath.of("overlay"), point, "overlay", 0, layers);
              } finally {
                // Or the thread could still be in the sandbox when a collector looks.
                LIBC.chdir(Kernel.cString(BytePath.ROOT));
              }
            },
            null);
    new Thread(mount).start();
    mount.get();
  }

  /** Takes flock(2) on a directory, until the result is closed. */
  static AutoCloseable lock(Path directory) {
    int descriptor = open(directory);
    Kernel.check(LIBC.flock(descriptor, LOCK_EX), "flock");
    return () -> Kernel.LIBC.close(descriptor);
  }
}
