package sandboxgc.linux.internal.proc;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import sandboxgc.BytePath;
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

  /** By namespace, and then by the end of a line: device, inode and path. */
  private final Map<String, Map<String, Reference>> known = new HashMap<>();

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
    Map<String, Reference> files = known.computeIfAbsent(namespace, any -> new HashMap<>());
    String previous = "";
    int end;
    for (int start = 0; (end = maps.indexOf('\n', start)) >= 0; start = end + 1) {
      int device = start;
      for (int field = 0; field < FIELDS_BEFORE_DEVICE; field++) {
        device = maps.indexOf(' ', device) + 1;
      }
      if (device <= start
          || device > end
          || maps.startsWith("00:00 ", device)
          || (end - device == previous.length() && maps.startsWith(previous, device))) {
        continue;
      }
      previous = maps.substring(device, end);
      int slash = previous.indexOf(" /");
      if (slash >= 0) {
        Reference file = files.get(previous);
        if (file == null) {
          file =
              lookUp(
                  pid,
                  task,
                  namespace,
                  maps.substring(start, maps.indexOf(' ', start)),
                  previous.substring(slash + 1));
          files.put(previous, file);
        }
        found.accept(
            new Reference(pid, Use.MAPPING, file.path(), file.mountId(), namespace, file.link()));
      }
    }
  }

  private static Reference lookUp(
      int pid, BytePath task, String namespace, String range, String printed)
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
    return new Reference(
        pid, Use.MAPPING, path, mountId == null ? MountTable.UNLISTED : mountId, namespace, link);
  }

  private static String withoutPadding(String hex) {
    return Long.toHexString(Long.parseUnsignedLong(hex, 16));
  }
}
