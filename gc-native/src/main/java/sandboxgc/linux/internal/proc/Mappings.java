package sandboxgc.linux.internal.proc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import sandboxgc.BytePath;
import sandboxgc.internal.host.ProcessSnapshot.Access;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.sys.Descriptor;

/**
 * Reads {@code /proc/PID/maps}. Most processes map the same few libraries, and each of those is
 * looked up once.
 */
final class Mappings {
  private static final int MOST_BYTES = 1 << 30;
  private static final int FIELDS_BEFORE_DEVICE = 3;

  private record MappedFile(BytePath path, int mountId, BytePath link) {}

  /** By namespace, and then by the end of a line: device, inode and path. */
  private final Map<String, Map<String, MappedFile>> known = new HashMap<>();

  /** Finds nothing in a process whose mappings are among the {@link StuckReads}. */
  void scan(int pid, BytePath task, String namespace, Consumer<Reference> found)
      throws SystemException {
    String subject = subject(pid);
    if (StuckReads.begin(subject)) {
      try {
        parse(read(task), pid, task, namespace, found);
      } finally {
        StuckReads.end(subject);
      }
    }
  }

  static String subject(int pid) {
    return "the mappings of pid " + pid;
  }

  static String read(BytePath task) throws SystemException {
    byte[] bytes = ProcFiles.unlessGone(() -> Descriptor.read(task.resolve("maps"), MOST_BYTES));
    return bytes == null ? "" : new String(bytes, ISO_8859_1);
  }

  private void parse(
      String maps, int pid, BytePath task, String namespace, Consumer<Reference> found)
      throws SystemException {
    Map<String, MappedFile> files = known.computeIfAbsent(namespace, any -> new HashMap<>());
    String previous = "";
    Access noted = Access.READ;
    int end;
    for (int start = 0; (end = maps.indexOf('\n', start)) >= 0; start = end + 1) {
      int device = start;
      for (int field = 0; field < FIELDS_BEFORE_DEVICE; field++) {
        device = maps.indexOf(' ', device) + 1;
      }
      if (device <= start || device > end || maps.startsWith("00:00 ", device)) {
        continue;
      }
      int mode = maps.indexOf(' ', start) + 1;
      Access access = accessAt(maps, mode);
      boolean sameFile = end - device == previous.length() && maps.startsWith(previous, device);
      if (sameFile && access.compareTo(noted) <= 0) {
        continue;
      }
      previous = sameFile ? previous : maps.substring(device, end);
      noted = access;
      int slash = previous.indexOf(" /");
      if (slash >= 0) {
        MappedFile file = files.get(previous);
        if (file == null) {
          file = lookUp(task, maps.substring(start, mode - 1), previous.substring(slash + 1));
          files.put(previous, file);
        }
        found.accept(
            new Reference(
                pid,
                Use.MAPPING,
                access,
                file.path(),
                file.mountId(),
                namespace,
                file.link(),
                null));
      }
    }
  }

  /** Reads a mode such as "r-xp". Writes reach the file only through a shared mapping. */
  private static Access accessAt(String maps, int mode) {
    if (maps.charAt(mode + 1) == 'w' && maps.charAt(mode + 3) == 's') {
      return Access.WRITE;
    }
    return maps.charAt(mode + 2) == 'x' ? Access.EXECUTE : Access.READ;
  }

  private static MappedFile lookUp(BytePath task, String range, String printed)
      throws SystemException {
    int dash = range.indexOf('-');
    BytePath link =
        task.resolve(
            "map_files/"
                + withoutPadding(range.substring(0, dash))
                + "-"
                + withoutPadding(range.substring(dash + 1)));
    BytePath path = BytePath.of(printed.replace("\\012", "\n").getBytes(ISO_8859_1));
    if (printed.contains("\\012") && printed.length() < 4096) {
      // That is a newline or those four characters. Only the link tells which.
      path =
          Objects.requireNonNullElse(ProcFiles.unlessGone(() -> Descriptor.readLink(link)), path);
    }
    // Following the link takes CAP_SYS_ADMIN.
    Integer mountId = ProcFiles.mountIdBehind(link);
    return new MappedFile(path, mountId == null ? MountTable.UNLISTED : mountId, link);
  }

  private static String withoutPadding(String hex) {
    return Long.toHexString(Long.parseUnsignedLong(hex, 16));
  }
}
