package sandboxgc.internal.mount;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.List;
import java.util.stream.Stream;
import sandboxgc.BytePath;

/** Mount tables in shorthand. */
public final class Tables {
  private Tables() {}

  /** Each row is "ID PARENT DISK ROOT TARGET [TAGS] [- TYPE]". Mount 1 is the root, on disk 1. */
  public static MountTable of(String... rows) {
    StringBuilder text = new StringBuilder("1 0 0:1 / / rw - ext4 disk rw\n");
    for (String row : rows) {
      text.append(row.replaceFirst("(\\S+ \\S+) (\\S+ \\S+ \\S+)", "$1 0:$2 rw"))
          .append(row.contains(" - ") ? "" : " - tmpfs")
          .append(" none rw\n");
    }

    return parse(text.toString());
  }

  static MountTable parse(String text) {
    return MountInfo.parse(text.getBytes(ISO_8859_1), "table");
  }

  public static List<BytePath> paths(String... paths) {
    return Stream.of(paths).map(BytePath::of).toList();
  }
}
