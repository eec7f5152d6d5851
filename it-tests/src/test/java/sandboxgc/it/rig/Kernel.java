package sandboxgc.it.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.sun.jna.Library;
import com.sun.jna.Native;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import sandboxgc.BytePath;

/**
 * The system calls that build a scene. They do not share the product's bindings, so they can catch
 * its mistakes.
 */
public final class Kernel {
  public static final long RDONLY = 1;
  public static final long REMOUNT = 1 << 5;
  public static final long BIND = 1 << 12;
  public static final long REC = 1 << 14;
  public static final long PRIVATE = 1 << 18;
  public static final long SLAVE = 1 << 19;
  public static final long SHARED = 1 << 20;
  public static final int DETACH = 2;

  /** The C library. Each function returns -1 on failure. */
  public interface C extends Library {
    int mount(byte[] source, byte[] target, byte[] type, long flags, byte[] data);

    int umount2(byte[] target, int flags);

    int open(byte[] path, int flags, int mode);

    int close(int descriptor);
  }

  public static final C LIBC = Native.load("c", C.class);

  private Kernel() {}

  /** Fails unless this JVM was started by {@code it-tests/cage/bin/java}. */
  public static void requireCage() {
    if (!"inside".equals(System.getenv("SANDBOX_GC_CAGE"))) {
      throw new IllegalStateException(
          "this mounts and deletes: start it with it-tests/cage/bin/java");
    }
  }

  public static byte[] cString(BytePath path) {
    return Arrays.copyOf(path.bytes(), path.length() + 1);
  }

  private static byte[] cString(String text) {
    return cString(BytePath.of(text));
  }

  public static void mount(BytePath source, Path target, String type, long flags, String data) {
    requireCage();
    check(
        LIBC.mount(
            cString(source), cString(BytePath.of(target)), cString(type), flags, cString(data)),
        "mount " + target);
  }

  /** Changes the propagation or the flags of a mount. */
  public static void change(Path target, long flags) {
    mount(BytePath.of(""), target, "", flags, "");
  }

  public static void unmount(Path target, int flags) {
    requireCage();
    check(LIBC.umount2(cString(BytePath.of(target)), flags), "umount " + target);
  }

  public static int check(int result, String what) {
    if (result < 0) {
      throw new IllegalStateException(what + ": errno " + Native.getLastError());
    }
    return result;
  }

  /** Returns the target of each row of this namespace's mount table. */
  public static List<BytePath> mountPoints() throws IOException {
    Pattern escape = Pattern.compile("\\\\([0-7]{3})");
    List<BytePath> points = new ArrayList<>();
    for (String row :
        Files.readString(Path.of("/proc/self/mountinfo"), ISO_8859_1).split("\n", 0)) {
      String target =
          escape
              .matcher(row.split(" ", 6)[4])
              .replaceAll(
                  octal ->
                      Matcher.quoteReplacement(
                          Character.toString(Integer.parseInt(octal.group(1), 8))));
      points.add(BytePath.of(target.getBytes(ISO_8859_1)));
    }
    return points;
  }
}
