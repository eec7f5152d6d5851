package sandboxgc.internal.cgroup;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import sandboxgc.BytePath;

/**
 * One line of {@code /proc/PID/cgroup}.
 *
 * @param controllers empty for the v2 hierarchy
 */
public record Membership(Set<String> controllers, BytePath path) {
  /**
   * Parses the file, given as one char per byte.
   *
   * @throws IllegalArgumentException if a line is not {@code id:controllers:/path}
   */
  public static List<Membership> parse(String text) {
    List<Membership> all = new ArrayList<>();
    for (String line : text.isEmpty() ? new String[0] : text.split("\n", 0)) {
      // The path may hold colons.
      String[] fields = line.split(":", 3);
      if (fields.length < 3
          || CgroupFigures.number(fields[0]) == null
          || !fields[2].startsWith("/")) {
        throw new IllegalArgumentException(
            "malformed line in /proc/PID/cgroup: " + BytePath.of(line.getBytes(ISO_8859_1)));
      }
      all.add(
          new Membership(
              fields[1].isEmpty() ? Set.of() : Set.copyOf(Arrays.asList(fields[1].split(",", -1))),
              BytePath.of(fields[2].getBytes(ISO_8859_1))));
    }
    return all;
  }

  public boolean isUnified() {
    return controllers.isEmpty();
  }
}
