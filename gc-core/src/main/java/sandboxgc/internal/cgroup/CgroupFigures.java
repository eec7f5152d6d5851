package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Parses the files of a cgroup. A figure that is missing or malformed is null, and so is every
 * figure of a null file.
 */
public final class CgroupFigures {
  private CgroupFigures() {}

  /** Reads a file of one number. */
  public static @Nullable Long number(@Nullable String text) {
    try {
      long number = text == null ? -1 : Long.parseLong(text.strip());
      return number < 0 ? null : number;
    } catch (NumberFormatException malformed) {
      return null;
    }
  }

  /** Reads a file of "key number" lines. */
  public static @Nullable Long keyed(@Nullable String text, String key) {
    for (String line : lines(text)) {
      if (line.startsWith(key) && line.startsWith(" ", key.length())) {
        return number(line.substring(key.length()));
      }
    }
    return null;
  }

  /** Adds up over the devices: the marker is " rbytes=" in io.stat, or " Read " in a blkio file. */
  public static @Nullable Long sum(@Nullable String text, String marker) {
    long sum = 0;
    for (String line : lines(text)) {
      int from = line.indexOf(marker);
      if (from >= 0) {
        int to = line.indexOf(' ', from + marker.length());
        Long part = number(line.substring(from + marker.length(), to < 0 ? line.length() : to));
        if (part == null || sum + part < 0) {
          return null;
        }
        sum += part;
      }
    }
    return text == null ? null : sum;
  }

  /** Reads a list of process or thread ids. */
  public static List<Integer> ids(@Nullable String text) {
    List<Integer> ids = new ArrayList<>();
    for (String line : lines(text)) {
      Long id = number(line);
      if (id != null && id <= Integer.MAX_VALUE) {
        ids.add(id.intValue());
      }
    }
    return ids;
  }

  private static List<String> lines(@Nullable String text) {
    return text == null ? List.of() : Arrays.asList(text.split("\n", 0));
  }
}
