package sandboxgc.linux.internal.sys;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/**
 * Facts about this process, as the kernel has them: the JVM's own copies have been through a
 * charset.
 */
public final class Self {
  private static final int CAPABILITY_VERSION_3 = 0x20080522;
  private static final int IOPRIO_WHO_PROCESS = 1;
  private static final int IOPRIO_IDLE = 3 << 13;
  private static final int RLIMIT_NOFILE = 7;
  private static final int W_OK = 2;
  private static final int TIOCGWINSZ = 0x5413;
  private static final int USUAL_COLUMNS = 80;
  private static final int USUAL_DESCRIPTOR_LIMIT = 1024;
  private static final int MOST_ARGUMENT_BYTES = 64 << 20;

  private Self() {}

  public static int userId() {
    return (int) Call.GETEUID.invoke(0);
  }

  /**
   * Takes one of the first 32 capabilities. Where the kernel will not say, the real call has to.
   */
  public static boolean hasCapability(int capability) {
    Buffer sets = Scratch.get().structure();
    sets.zeroed(4).putInt(0, CAPABILITY_VERSION_3);
    return Call.CAPGET.invoke(sets.address(), sets.address() + 8) < 0
        || (sets.bytes().getInt(8) & (1 << capability)) != 0;
  }

  public static long descriptorLimit() {
    Buffer limits = Scratch.get().structure();
    return Call.PRLIMIT64.invoke(0, RLIMIT_NOFILE, 0, limits.address()) < 0
        ? USUAL_DESCRIPTOR_LIMIT
        : limits.bytes().getLong(0);
  }

  public static BytePath workingDirectory() throws SystemException {
    Buffer data = Scratch.get().data();
    int length =
        Call.check(
            Call.GETCWD.invoke(data.address(), data.size()), "find", "the working directory");
    BytePath path = BytePath.of(data.copy(0, length - 1));
    if (!path.isAbsolute()) {
      throw new SystemException("find", "the working directory", Errno.ENOENT);
    }
    return path;
  }

  /** Moves to the root, so that this process keeps no sandbox in use and no mount busy. */
  public static void leaveWorkingDirectory() {
    Call.CHDIR.invoke(Scratch.get().path("/"));
  }

  /** Returns the whole command line, or nothing if {@code /proc} is missing. */
  public static List<BytePath> arguments() {
    return strings("/proc/self/cmdline");
  }

  public static Map<String, BytePath> environment() {
    Map<String, BytePath> variables = new HashMap<>();
    for (BytePath assignment : strings("/proc/self/environ")) {
      byte[] bytes = assignment.bytes();
      String raw = new String(bytes, ISO_8859_1);
      int equals = raw.indexOf('=');
      if (equals > 0) {
        variables.putIfAbsent(
            raw.substring(0, equals), BytePath.of(bytes, equals + 1, bytes.length));
      }
    }
    // A process that has changed its user may not read its own environ.
    System.getenv().forEach((name, value) -> variables.putIfAbsent(name, BytePath.of(value)));
    return variables;
  }

  private static List<BytePath> strings(String file) {
    List<BytePath> strings = new ArrayList<>();
    try {
      byte[] all = Descriptor.read(BytePath.of(file), MOST_ARGUMENT_BYTES);
      int from = 0;
      for (int at = 0; at < all.length; at++) {
        if (all[at] == 0) {
          strings.add(BytePath.of(all, from, at));
          from = at + 1;
        }
      }
    } catch (SystemException unreadable) {
      return List.of();
    }
    return strings;
  }

  /** Returns the width of the terminal on this descriptor, or 0 if it is not a terminal. */
  public static int terminalColumns(int descriptor) {
    Buffer size = Scratch.get().structure();
    if (Call.IOCTL.invoke(descriptor, TIOCGWINSZ, size.address()) != 0) {
      return 0;
    }
    int columns = size.bytes().getShort(2) & 0xffff;
    return columns == 0 ? USUAL_COLUMNS : columns;
  }

  public static byte[] standardInput(int limit) throws SystemException {
    try (Descriptor input = new Descriptor(Descriptor.duplicate(0), BytePath.of("stdin"))) {
      return input.readAll(limit);
    }
  }

  /**
   * Gives the calling thread, and those that it starts, the disk only when nobody else wants it.
   */
  public static void useIdleIoPriority() throws SystemException {
    Call.check(
        Call.IOPRIO_SET.invoke(IOPRIO_WHO_PROCESS, 0, IOPRIO_IDLE), "lower", "the I/O priority");
  }

  public static boolean mayWrite(BytePath path) {
    return Call.FACCESSAT.invoke(Flags.AT_FDCWD, Scratch.get().path(path), W_OK) == 0;
  }
}
