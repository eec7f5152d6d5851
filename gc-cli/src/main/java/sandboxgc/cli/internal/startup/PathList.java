package sandboxgc.cli.internal.startup;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.TextFiles;
import sandboxgc.internal.observe.NamedPaths;

/**
 * The paths of one {@code rm}, from its arguments and from lists, with the line that each came
 * from.
 */
public final class PathList {
  public static final int MOST_BYTES = 512 << 20;

  private static final String JSON_OBJECT = "\\s*+\\{\\s*+\"[a-z_]++\"\\s*+:";
  private static final String LINE_OF_TOTALS =
      "\\d++ (to remove|removed|to unmount|unmounted)[ ,a-z\\d-]*+; \\d++ unmount";

  /** Joining two lists leaves one inside. */
  private static final String BYTE_ORDER_MARK = "\u00ef\u00bb\u00bf";

  private record Source(String file, int first, List<Integer> lines) {}

  /** Refuses what is plainly no list, such as /dev/zero, while it is being read. */
  public static final class EarlyCheck implements Consumer<byte[]> {
    private static final int LONGEST_ENTRY = 4 << 20;

    /** Leaves room for CRLF and a blank line after each path. */
    private static final int MOST_SEPARATORS = 5 * NamedPaths.MOST_PATHS;

    private final String file;
    private final boolean nulSeparated;
    private int separators;
    private int length;

    public EarlyCheck(String file, boolean nulSeparated) {
      this.file = file;
      this.nulSeparated = nulSeparated;
    }

    @Override
    public void accept(byte[] piece) {
      for (byte next : piece) {
        boolean ends = nulSeparated ? next == 0 : next == '\n' || next == '\r';
        separators += ends ? 1 : 0;
        length = ends ? 0 : length + 1;
      }
      if (length > LONGEST_ENTRY) {
        throw new RefusedException(
            file
                + ": an entry of more than 4 MiB is no path; give -0 if, and only if, NULs end the paths");
      }
      if (separators > MOST_SEPARATORS) {
        throw new RefusedException(
            file + ": more than " + NamedPaths.MOST_PATHS + " paths; split the list");
      }
    }
  }

  private final UnaryOperator<BytePath> absolute;
  private final Predicate<BytePath> exists;
  private final List<BytePath> paths = new ArrayList<>();
  private final List<Source> sources = new ArrayList<>();

  public PathList(UnaryOperator<BytePath> absolute, Predicate<BytePath> exists) {
    this.absolute = absolute;
    this.exists = exists;
  }

  public List<BytePath> paths() {
    return paths;
  }

  public void add(BytePath path) {
    paths.add(absolute.apply(path));
  }

  /**
   * With NULs, every byte counts. Lines may have a byte order mark and CRLF, and blank ones are
   * skipped.
   */
  public void read(String file, byte[] content, boolean nulSeparated) {
    String text =
        new String(nulSeparated ? content : TextFiles.withoutByteOrderMark(content), ISO_8859_1);
    refusePlanOrReport(file, text);
    if (nulSeparated && text.indexOf('\0') < 0 && text.endsWith("\n")) {
      throw new RefusedException(file + ": -0 was given, but the list has lines and no NUL");
    }
    char separator = nulSeparated ? '\0' : text.indexOf('\n') < 0 ? '\r' : '\n';
    boolean mixedEndings = !nulSeparated && text.replace("\r\n", "").indexOf('\n') >= 0;
    List<Integer> lines = new ArrayList<>();
    int first = paths.size();
    int line = 0;
    int from = 0;
    while (from < text.length()) {
      int end = text.indexOf(separator, from);
      int to = end < 0 ? text.length() : end;
      line++;
      String entry =
          nulSeparated
              ? text.substring(from, to)
              : entryOf(text.substring(from, to), mixedEndings, file, line);
      if (!entry.isEmpty()) {
        if (paths.size() == NamedPaths.MOST_PATHS) {
          throw new RefusedException(
              file
                  + ":"
                  + line
                  + ": more than "
                  + NamedPaths.MOST_PATHS
                  + " paths; split the list");
        }
        if (end < 0
            && paths.size() > first
            && looksCutOff(pathOf(entry), paths.get(paths.size() - 1))) {
          throw new RefusedException(
              file
                  + ":"
                  + line
                  + ": the list ends in the middle of a path, it seems; if this ancestor of the path before is meant, end it like the others");
        }
        paths.add(pathOf(entry));
        lines.add(line);
      }
      from = to + 1;
    }
    sources.add(new Source(file, first, lines));
  }

  /** Their lines would be taken for paths, which are absent, and the run would seem a success. */
  private static void refusePlanOrReport(String file, String text) {
    int lastLine = text.lastIndexOf('\n', text.length() - 2) + 1;
    if (Pattern.compile(JSON_OBJECT).matcher(text).lookingAt()
        || Pattern.compile(LINE_OF_TOTALS)
            .matcher(text)
            .region(lastLine, text.length())
            .lookingAt()) {
      throw new RefusedException(
          file
              + " is a plan or a report, not a list of paths; give apply what sweep --save-plan writes");
    }
  }

  /** When the program that writes a list dies, /jobs/2 after /jobs/1 can arrive as /jobs. */
  private static boolean looksCutOff(BytePath unterminated, BytePath before) {
    List<BytePath> names = unterminated.components();
    List<BytePath> earlier = before.components();
    return names.size() < earlier.size() && earlier.subList(0, names.size()).equals(names);
  }

  private String entryOf(String written, boolean mixedEndings, String file, int line) {
    boolean crlf = written.endsWith("\r") && !(mixedEndings && exists.test(pathOf(written)));
    String entry = crlf ? written.substring(0, written.length() - 1) : written;
    if (entry.indexOf('\0') >= 0) {
      throw new RefusedException(
          file + ":" + line + ": a NUL byte; for a NUL-separated list, add -0");
    }
    String bare = entry.replace(BYTE_ORDER_MARK, "").trim();
    if (bare.isEmpty()) {
      return bare;
    }
    char mark = bare.charAt(0);
    boolean quoted =
        bare.length() > 2
            && (mark == '"' || mark == '\'')
            && bare.charAt(bare.length() - 1) == mark;
    bare = quoted ? bare.substring(1, bare.length() - 1) : bare;
    // Blanks and quotes may be part of a name, so a tool that deletes does not guess them away.
    if (!bare.equals(entry) && !exists.test(pathOf(entry)) && exists.test(pathOf(bare))) {
      throw new RefusedException(
          file
              + ":"
              + line
              + ": the path exists only without the blanks, quotes or byte order mark around it; take them out");
    }
    return entry;
  }

  private BytePath pathOf(String entry) {
    return absolute.apply(BytePath.of(entry.getBytes(ISO_8859_1)));
  }

  /** Puts the file and line before each objection to a path from a list. */
  public RefusedException withLines(RefusedException refusal) {
    Map<BytePath, String> objections = new LinkedHashMap<>(refusal.objections());
    objections.replaceAll((path, objection) -> origin(paths.indexOf(path)) + objection);
    return objections.isEmpty() ? refusal : new RefusedException(objections);
  }

  private String origin(int index) {
    for (Source source : sources) {
      if (index >= source.first() && index < source.first() + source.lines().size()) {
        return source.file() + ":" + source.lines().get(index - source.first()) + ": ";
      }
    }
    return "";
  }
}
