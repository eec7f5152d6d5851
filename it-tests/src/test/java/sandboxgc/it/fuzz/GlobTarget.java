package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Optional;
import sandboxgc.BytePath;
import sandboxgc.internal.policy.Glob;

/**
 * No pattern chooses the root, and one that chooses a path also spares it. The input is a pattern,
 * a line break and a path.
 */
public final class GlobTarget {
  private GlobTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    String[] lines = new String(input, UTF_8).split("\n", 2);
    BytePath path = BytePath.of(lines[lines.length - 1]);
    Optional<Glob> choosing = Refusal.unless(() -> Glob.choosing(lines[0]));
    boolean chosen = matches(choosing, path);
    Optional<Glob> sparing = Refusal.unless(() -> Glob.sparing(lines[0]));
    // An exclude is also read as a list. If an item of that is refused, nothing is swept at all.
    boolean spared = matches(sparing, path) || (sparing.isEmpty() && listsABadItem(lines[0]));
    assertThat(chosen && !spared).as("chosen, but not spared by the same pattern").isFalse();
    assertThat(matches(choosing, BytePath.ROOT)).as("the root is chosen").isFalse();
  }

  private static boolean listsABadItem(String text) {
    return Glob.listed(text).stream()
        .anyMatch(item -> !item.equals(text) && Refusal.unless(() -> Glob.sparing(item)).isEmpty());
  }

  private static boolean matches(Optional<Glob> glob, BytePath path) {
    Glob.Cursor cursor = Glob.start(glob.stream().toList());
    for (BytePath name : path.components()) {
      cursor = cursor.down(name);
    }
    return cursor.matched() != null;
  }
}
