package sandboxgc.cli.internal.output;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;

/**
 * The directory that a table's paths share, which is printed once so that the rows fit a terminal.
 */
final class Prefix {
  static final String SET_ASIDE = " (set aside)";

  private static final int WORTHWHILE_LENGTH = 16;

  private final @Nullable BytePath shared;

  Prefix(List<BytePath> paths) {
    this(
        paths.size() < 2 ? List.of() : paths.stream().map(Prefix::original).toList(),
        WORTHWHILE_LENGTH);
  }

  /**
   * For a table with little room for its paths: on a terminal, even a short prefix is taken out.
   */
  static Prefix forLastColumn(Console console, Stream<BytePath> paths) {
    return new Prefix(console.isTerminal() ? paths.map(Prefix::original).toList() : List.of(), 2);
  }

  private Prefix(List<BytePath> paths, int worthwhile) {
    BytePath common = paths.isEmpty() ? BytePath.ROOT : paths.get(0).parent();
    for (BytePath path : paths) {
      while (!common.equals(BytePath.ROOT) && (!path.startsWith(common) || path.equals(common))) {
        common = common.parent();
      }
    }
    shared = common.length() < worthwhile ? null : common;
  }

  void announce(Console console) {
    announce(console, "in ");
  }

  /** Like {@link #announce(Console)}, and fits the line to the terminal unless it must be whole. */
  void announce(Console console, boolean whole) {
    if (shared != null) {
      console.println(
          "in " + (whole ? shared : fit(shared.toString(), console, "in :".length())) + ":");
    }
  }

  /**
   * Shortens a path to the columns that a terminal has left: first its UUIDs, from the left, and
   * then the directories between its first and its last name.
   */
  static String fit(String path, Console console, int taken) {
    int room = console.columns() - taken;
    String shown = path;
    while (console.isTerminal() && Console.width(shown) > room) {
      String shorter =
          shown.replaceFirst("(\\p{XDigit}{8})(-\\p{XDigit}{4}){3}-\\p{XDigit}{8}", "$1...");
      if (shorter.equals(shown)) {
        shorter = shown.replaceFirst("^(/?[^/]+)(/\\.\\.\\.)?+/[^/]+/", "$1/.../");
      }
      if (shorter.equals(shown)) {
        break;
      }
      shown = shorter;
    }
    return shown;
  }

  /** Like {@link #fit}, for each path in a sentence that will be wrapped at its blanks. */
  static String fitWords(String sentence, Console console, int taken) {
    return Stream.of(sentence.split(" ", -1))
        .map(word -> fit(word, console, taken))
        .collect(Collectors.joining(" "));
  }

  void announce(Console console, String lead) {
    if (shared != null) {
      console.println(lead + shared + ":");
    }
  }

  String shorten(BytePath path) {
    return (shared == null || !path.startsWith(shared) ? path : path.relativeTo(shared)).toString();
  }

  /** Like {@link #shorten(BytePath)}, but gives a tree that is set aside the name that it had. */
  String familiar(BytePath path) {
    return AsideDirectory.isLocation(path) ? shorten(original(path)) + SET_ASIDE : shorten(path);
  }

  /** Returns where a tree was, if it is set aside, and otherwise where it is. */
  static BytePath original(BytePath path) {
    return AsideDirectory.isLocation(path) ? AsideDirectory.describe(path, null).path() : path;
  }

  String shorten(String sentence) {
    return shared == null ? sentence : sentence.replace(" " + shared + "/", " ");
  }
}
