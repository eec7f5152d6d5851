package sandboxgc.internal.policy;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One component of a {@link Glob}: text with {@code *}, {@code ?}, {@code [a-z]}, {@code [!a-z]}
 * and backslash.
 */
final class NamePattern {
  /** Accepts one character in one of the ranges, or if negated in none. */
  private record Token(List<Integer> ranges, boolean negated) {
    boolean accepts(int character) {
      for (int i = 0; i < ranges.size(); i += 2) {
        if (character >= ranges.get(i) && character <= ranges.get(i + 1)) {
          return !negated;
        }
      }
      return negated;
    }
  }

  /** A null token is a star. */
  private final List<@Nullable Token> tokens = new ArrayList<>();

  private final String text;

  NamePattern(String text) {
    this.text = text;
    int[] characters = text.codePoints().toArray();
    int at = 0;
    while (at < characters.length) {
      int next = characters[at++];
      if (next == '[') {
        at = readSet(characters, at);
      } else if (next == '*' || next == '?') {
        tokens.add(next == '*' ? null : new Token(List.of(), true));
      } else {
        int literal = next == '\\' && at < characters.length ? characters[at++] : next;
        tokens.add(new Token(List.of(literal, literal), false));
      }
    }
  }

  private int readSet(int[] characters, int from) {
    boolean negated =
        from < characters.length && (characters[from] == '!' || characters[from] == '^');
    int first = negated ? from + 1 : from;
    List<Integer> ranges = new ArrayList<>();
    int at = first;
    while (at < characters.length && (at == first || characters[at] != ']')) {
      if (characters[at] == '[' && at + 1 < characters.length && characters[at + 1] == ':') {
        throw new IllegalArgumentException(
            "has a class such as [:digit:]; write a range such as [0-9]");
      }
      int low = pastEscape(characters, at);
      boolean range =
          low + 2 < characters.length && characters[low + 1] == '-' && characters[low + 2] != ']';
      int high = range ? pastEscape(characters, low + 2) : low;
      if (characters[low] > characters[high]) {
        throw new IllegalArgumentException("has a range that runs backwards");
      }
      ranges.addAll(List.of(characters[low], characters[high]));
      at = high + 1;
    }
    if (at == characters.length) {
      throw new IllegalArgumentException("has a '[' without its ']'");
    }
    tokens.add(new Token(ranges, negated));
    return at + 1;
  }

  private static int pastEscape(int[] characters, int at) {
    return characters[at] == '\\' && at + 1 < characters.length ? at + 1 : at;
  }

  String text() {
    return text;
  }

  boolean isAnyDepth() {
    return text.equals("**");
  }

  boolean startsWithDot() {
    return text.startsWith(".");
  }

  /** Only the last star is ever retried, so no pattern takes more than quadratic time. */
  boolean matches(String name) {
    int token = 0;
    int at = 0;
    int afterStar = -1;
    int starEnd = 0;
    while (at < name.length()) {
      Token next = token < tokens.size() ? tokens.get(token) : null;
      if (next == null && token < tokens.size()) {
        afterStar = ++token;
        starEnd = at;
        if (token == tokens.size()) {
          return true;
        }
      } else if (next != null && next.accepts(name.codePointAt(at))) {
        token++;
        at = name.offsetByCodePoints(at, 1);
      } else if (afterStar >= 0) {
        token = afterStar;
        starEnd = name.offsetByCodePoints(starEnd, 1);
        at = starEnd;
      } else {
        return false;
      }
    }
    return tokens.subList(token, tokens.size()).stream().allMatch(Objects::isNull);
  }
}
