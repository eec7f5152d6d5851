package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.stream.Stream;
import sandboxgc.internal.cgroup.CgroupFigures;

/** A cgroup's files give figures that are unknown or not negative, and never an exception. */
public final class FiguresTarget {
  private FiguresTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, ISO_8859_1);
    Long read = CgroupFigures.sum(text, " rbytes=");
    assertThat(
            Stream.of(
                CgroupFigures.number(text),
                CgroupFigures.keyed(text, "usage_usec"),
                CgroupFigures.sum(text, " Read "),
                read))
        .allMatch(figure -> figure == null || figure >= 0);
    // kill(2) takes a negative id for a whole process group.
    assertThat(CgroupFigures.ids(text)).allMatch(id -> id >= 0);
    Long twice = read == null || read > Long.MAX_VALUE / 2 ? null : 2 * read;
    assertThat(CgroupFigures.sum(text + "\n" + text, " rbytes=")).isEqualTo(twice);
  }
}
