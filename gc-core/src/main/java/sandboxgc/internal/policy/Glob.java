package sandboxgc.internal.policy;

import java.text.Normalizer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** A shell pattern for directories, relative to a root. */
public final class Glob {
  private static final int MOST_CHARACTERS = 4096;
  private static final int MOST_ALTERNATIVES = 256;
  private static final int MOST_BRACES = 32;
  private static final int MOST_ANY_DEPTHS = 8;

  private final String text;
  private final boolean matchesHidden;
  private final List<List<NamePattern>> alternatives = new ArrayList<>();

  private Glob(String text, boolean matchesHidden) {
    this.text = text;
    this.matchesHidden = matchesHidden;
    try {
      if (text.length() > MOST_CHARACTERS
          || text.chars().filter(c -> c == '{').count() > MOST_BRACES) {
        throw new IllegalArgumentException("is too long");
      }
      Set<String> readings = new LinkedHashSet<>(List.of(text));
      if (matchesHidden) {
        readings.addAll(listed(text));
        // In brackets, a decomposed accent would be two members of the set.
        for (String reading : readings.stream().filter(one -> !one.contains("[")).toList()) {
          readings.add(Normalizer.normalize(reading, Normalizer.Form.NFC));
          readings.add(Normalizer.normalize(reading, Normalizer.Form.NFD));
        }
      }
      for (String reading : readings) {
        for (String alternative : expandBraces(reading)) {
          alternatives.add(components(alternative));
        }
      }
    } catch (IllegalArgumentException bad) {
      throw new IllegalArgumentException(
          "the pattern '"
              + BytePath.of(text.substring(0, Math.min(80, text.length())))
              + "' "
              + bad.getMessage(),
          bad);
    }
  }

  /**
   * Parses a pattern that chooses sandboxes. As in a shell, a wildcard does not match a leading
   * dot.
   */
  public static Glob choosing(String text) {
    return new Glob(text, false);
  }

  /**
   * Parses a pattern that spares. It matches leading dots too, and {@code **} stands for any number
   * of directories. {@code a,b} may mean one name or two, so it spares all three. An accent may be
   * a character of its own, as on macOS, or not.
   */
  public static Glob sparing(String text) {
    return new Glob(text, true);
  }

  /** Splits a list of patterns at its commas, except those that are escaped or in brackets. */
  public static List<String> listed(String text) {
    List<String> patterns = new ArrayList<>();
    int from = 0;
    int depth = 0;
    for (int at = 0; at < text.length(); at++) {
      switch (text.charAt(at)) {
        case '\\' -> at++;
        case '{', '[' -> depth++;
        case '}', ']' -> depth = Math.max(0, depth - 1);
        case ',' -> {
          if (depth == 0) {
            patterns.add(text.substring(from, at).strip());
            from = at + 1;
          }
        }
        default -> {}
      }
    }
    patterns.add(from == 0 ? text : text.substring(from).strip());
    patterns.removeIf(String::isEmpty);
    return patterns;
  }

  private List<NamePattern> components(String pattern) {
    if (pattern.startsWith("/")) {
      throw new IllegalArgumentException("is absolute; write it relative to the root");
    }
    List<NamePattern> components = new ArrayList<>();
    for (String name : pattern.split("/", -1)) {
      if (name.equals("..")) {
        throw new IllegalArgumentException("leads out of the root");
      }
      if (name.equals("**") && !matchesHidden) {
        throw new IllegalArgumentException("has '**'; write one '*' for each level");
      }
      if (!name.isEmpty() && !name.equals(".")) {
        components.add(new NamePattern(name));
      }
    }
    if (components.stream().filter(NamePattern::isAnyDepth).count() > MOST_ANY_DEPTHS) {
      throw new IllegalArgumentException("has '**' more than " + MOST_ANY_DEPTHS + " times");
    }
    if (components.isEmpty()) {
      throw new IllegalArgumentException("names no directory below the root");
    }
    return components;
  }

  private static List<String> expandBraces(String pattern) {
    List<String> done = new ArrayList<>();
    Deque<String> waiting = new ArrayDeque<>(List.of(pattern));
    while (!waiting.isEmpty()) {
      String next = waiting.pop();
      int close = unescaped(next, '}', 0);
      int open = -1;
      for (int at = unescaped(next, '{', 0);
          at >= 0 && at < close;
          at = unescaped(next, '{', at + 1)) {
        open = at;
      }
      if (open >= 0) {
        for (String choice : choices(next.substring(open + 1, close))) {
          waiting.add(next.substring(0, open) + choice + next.substring(close + 1));
        }
      } else if (close >= 0 || unescaped(next, '{', 0) >= 0) {
        throw new IllegalArgumentException("has a brace without its partner");
      } else {
        done.add(next);
      }
      if (done.size() + waiting.size() > MOST_ALTERNATIVES) {
        throw new IllegalArgumentException("has more than " + MOST_ALTERNATIVES + " alternatives");
      }
    }
    return done;
  }

  /** As in a shell, braces without a comma stand for themselves. */
  private static List<String> choices(String braced) {
    List<String> choices = new ArrayList<>();
    int from = 0;
    for (int comma = unescaped(braced, ',', 0); comma >= 0; comma = unescaped(braced, ',', from)) {
      choices.add(braced.substring(from, comma));
      from = comma + 1;
    }
    if (choices.isEmpty() && braced.contains("..")) {
      throw new IllegalArgumentException("has a range in braces; write [1-3] or {1,2,3}");
    }
    choices.add(choices.isEmpty() ? "\\{" + braced + "\\}" : braced.substring(from));
    return choices;
  }

  private static int unescaped(String pattern, char wanted, int from) {
    for (int at = from; at < pattern.length(); at += pattern.charAt(at) == '\\' ? 2 : 1) {
      if (pattern.charAt(at) == wanted) {
        return at;
      }
    }
    return -1;
  }

  /** Returns the position at the root, from which a walk goes down name by name. */
  public static Cursor start(List<Glob> globs) {
    Cursor start = new Cursor();
    for (Glob glob : globs) {
      for (List<NamePattern> alternative : glob.alternatives) {
        start.add(glob, alternative, 0);
      }
    }
    return start;
  }

  /** How far some patterns have matched a path. */
  public static final class Cursor {
    private record Partial(Glob glob, List<NamePattern> components, int next) {}

    private final List<Partial> partials = new ArrayList<>(0);
    private @Nullable Glob matched;

    private Cursor() {}

    @SuppressWarnings("ReferenceEquality") // Each alternative is one list.
    private void add(Glob glob, List<NamePattern> components, int from) {
      for (int next = from; next < components.size(); next++) {
        // The partials of one alternative lie together, at the end.
        for (int i = partials.size() - 1;
            i >= 0 && partials.get(i).components() == components;
            i--) {
          if (partials.get(i).next() == next) {
            return;
          }
        }
        partials.add(new Partial(glob, components, next));
        if (!components.get(next).isAnyDepth()) {
          return;
        }
      }
      matched = glob;
    }

    /** Returns the position one directory further down. */
    public Cursor down(BytePath name) {
      Cursor below = new Cursor();
      String text = partials.isEmpty() ? "" : name.text();
      for (Partial partial : partials) {
        NamePattern pattern = partial.components().get(partial.next());
        boolean hidden =
            text.startsWith(".") && !partial.glob().matchesHidden && !pattern.startsWithDot();
        if (!hidden && pattern.matches(text)) {
          below.add(
              partial.glob(),
              partial.components(),
              partial.next() + (pattern.isAnyDepth() ? 0 : 1));
        }
      }
      return below;
    }

    /** Returns a pattern that matches the path so far, or null. */
    public @Nullable Glob matched() {
      return matched;
    }

    /** Returns what is left of the patterns, relative to this directory. */
    public List<String> rest() {
      return partials.stream()
          .map(
              partial ->
                  partial.components().stream()
                      .skip(partial.next())
                      .map(NamePattern::text)
                      .collect(Collectors.joining("/")))
          .distinct()
          .toList();
    }

    /** Returns whether something further down could match. */
    public boolean goesOn() {
      return !partials.isEmpty();
    }
  }

  /** Returns the pattern as it was written. */
  public String text() {
    return text;
  }

  @Override
  public String toString() {
    return BytePath.of(text).toString();
  }
}
