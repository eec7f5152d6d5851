package sandboxgc.it.bench;

import static sandboxgc.it.rig.Kernel.check;

import com.sun.jna.Native;
import java.nio.file.Path;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Makes directories and files quickly, on every core. A file has one byte, and so a block to free.
 */
final class Trees {
  private static final int AT_FDCWD = -100;
  private static final int O_CLOEXEC = 0x80000;
  private static final int RWXR_XR_X = 0x1ed;
  private static final int RW_R__R__ = 0x1a4;
  private static final int O_WRONLY_CREAT = 0x41;
  private static final byte[] CONTENT = {'x'};

  static {
    Native.register("c");
  }

  private Trees() {}

  private static native int openat(int directory, String name, int flags, int mode);

  private static native int mkdirat(int directory, String name, int mode);

  private static native long write(int descriptor, byte[] content, long length);

  private static native int close(int descriptor);

  static void inParallel(int count, IntConsumer make) {
    IntStream.range(0, count).parallel().forEach(make);
  }

  /** Makes a directory with so many files in it. */
  static Path directory(Path path, int files) {
    int directory = enterNew(AT_FDCWD, path.toString());
    for (int i = 0; i < files; i++) {
      file(directory, "f" + i);
    }
    close(directory);
    return path;
  }

  /** Makes directories one inside the other, with a file in each. */
  static void chain(Path top, int levels) {
    int directory = enterNew(AT_FDCWD, top.toString());
    for (int level = 1; level < levels; level++) {
      file(directory, "f");
      int parent = directory;
      directory = enterNew(parent, "d");
      close(parent);
    }
    close(directory);
  }

  private static int enterNew(int parent, String name) {
    check(mkdirat(parent, name, RWXR_XR_X), name);
    return check(openat(parent, name, O_CLOEXEC, 0), name);
  }

  private static void file(int directory, String name) {
    int file = check(openat(directory, name, O_WRONLY_CREAT | O_CLOEXEC, RW_R__R__), name);
    check((int) write(file, CONTENT, CONTENT.length), name);
    close(file);
  }
}
