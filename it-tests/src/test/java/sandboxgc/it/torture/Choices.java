package sandboxgc.it.torture;

import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.SplittableRandom;

/** The seeded choices of a round. */
final class Choices {
  /** As in a URI, the one form in which the JDK takes any bytes for a name. */
  private static final List<String> ODD_NAMES =
      List.of(
          "a%20b",
          "line%0Abreak",
          "tab%09%0D",
          "back%5Cslash",
          "%5C040",
          "%FF%FE",
          "caf%C3%A9",
          "-rf",
          "%2A%3F%23",
          "%20(deleted)",
          "%1B%5B2J",
          "...",
          "n".repeat(240));

  private final SplittableRandom random;
  private int names;

  Choices(long seed) {
    random = new SplittableRandom(seed);
  }

  /** Returns choices whose use has no effect on these. */
  synchronized Choices fork() {
    return new Choices(random.nextLong());
  }

  synchronized int between(int least, int most) {
    return random.nextInt(least, most + 1);
  }

  boolean oneIn(int odds) {
    return between(1, odds) == 1;
  }

  <T> T pick(List<T> choices) {
    return choices.get(between(0, choices.size() - 1));
  }

  /** Returns a name that it has not given before, and that any text can hold. */
  synchronized String plainName(String prefix) {
    return prefix + ++names;
  }

  /** Returns a name that it has not given before. One in three is odd. */
  synchronized Path name() {
    String odd = oneIn(3) ? pick(ODD_NAMES) : "n";
    names++;
    return Path.of(URI.create("file:///" + (oneIn(2) ? odd + names : names + odd))).getFileName();
  }
}
