package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.stream.Stream;
import sandboxgc.internal.cgroup.Membership;

/** No line of {@code /proc/PID/cgroup} is skipped, and each path is kept byte for byte. */
public final class MembershipTarget {
  private MembershipTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String text = new String(input, ISO_8859_1);
    Refusal.unless(() -> Membership.parse(text)).ifPresent(all -> check(all, text));
  }

  private static void check(List<Membership> all, String text) {
    List<String> lines = Stream.of(text.split("\n", 0)).filter(l -> !l.isEmpty()).toList();
    assertThat(all).hasSameSizeAs(lines);
    for (int i = 0; i < lines.size(); i++) {
      String path = new String(all.get(i).path().bytes(), ISO_8859_1);
      assertThat(path).startsWith("/").isEqualTo(lines.get(i).replaceFirst("[^:]*:[^:]*:", ""));
    }
  }
}
