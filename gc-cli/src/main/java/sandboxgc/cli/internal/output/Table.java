package sandboxgc.cli.internal.output;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Rows of text in aligned columns. On a terminal, the widest columns are wrapped until the rows
 * fit. Elsewhere a row is one line, and a very long cell pushes its own row aside, not every row.
 */
public final class Table {
  private static final int WIDEST_COLUMN = 40;
  private static final int NARROWEST_WRAPPED = 12;
  private static final String GAP = "  ";

  private final List<List<String>> rows = new ArrayList<>();
  private boolean abbreviatesPaths;

  public Table(String... headings) {
    add(headings);
  }

  public void add(String... cells) {
    rows.add(List.of(cells));
  }

  /** Lets a path in the last column lose part of a UUID, if its row then fits on one line. */
  void abbreviatePaths(boolean allowed) {
    abbreviatesPaths = allowed;
  }

  /** Prints the rows, or if there are none, these words. */
  public void print(Console console, String ifEmpty) {
    print(console, ifEmpty, false);
  }

  /**
   * Like {@link #print}, but a last cell that does not fit gets a line of its own, and stays whole.
   */
  void printEndingInPaths(Console console, String ifEmpty) {
    print(console, ifEmpty, console.isTerminal());
  }

  private void print(Console console, String ifEmpty, boolean lastWhole) {
    if (rows.size() == 1) {
      console.println(ifEmpty);
      return;
    }
    int last = rows.get(0).size() - 1;
    int lastHeading = GAP.length() + rows.get(0).get(last).length();
    int[] widths =
        lastWhole
            ? widths(console.columns() - lastHeading, last)
            : widths(console.columns(), last + 1);
    for (int row = 0; row < rows.size(); row++) {
      List<List<String>> cells = new ArrayList<>();
      for (int column = 0; column < widths.length; column++) {
        String cell = rows.get(row).get(column);
        cells.add(console.isTerminal() ? wrap(cell, widths[column]) : List.of(cell));
      }
      int height = cells.stream().mapToInt(List::size).max().orElse(0);
      for (int part = 0; part < height; part++) {
        StringBuilder line = new StringBuilder();
        for (int column = 0; column < widths.length; column++) {
          List<String> cell = cells.get(column);
          line.append(Console.pad(part < cell.size() ? cell.get(part) : "", widths[column]))
              .append(GAP);
        }
        if (lastWhole && part == height - 1) {
          append(line, rows.get(row).get(last), console);
        }
        String text = line.toString().stripTrailing();
        console.println(row == 0 ? console.paint(Console.Color.FAINT, text) : text);
      }
    }
  }

  private void append(StringBuilder line, String path, Console console) {
    int taken = Console.width(line.toString());
    String shown = abbreviatesPaths ? Prefix.fit(path, console, taken) : path;
    if (taken + Console.width(shown) <= console.columns()) {
      line.append(shown);
    } else {
      line.setLength(line.toString().stripTrailing().length());
      line.append('\n')
          .append(Console.padLeft("", console.columns() - Console.width(path)))
          .append(path);
    }
  }

  /**
   * Returns the widths of the first columns, up to the last that is not empty. The room is 0 off a
   * terminal.
   */
  private int[] widths(int room, int most) {
    int[] widths = new int[most];
    int columns = 0;
    for (int row = 0; row < rows.size(); row++) {
      for (int column = 0; column < widths.length; column++) {
        int length = Console.width(rows.get(row).get(column));
        widths[column] =
            Math.max(
                widths[column],
                room > 0 ? Math.min(length, room) : length > WIDEST_COLUMN ? 0 : length);
        columns = row > 0 && length > 0 ? Math.max(columns, column + 1) : columns;
      }
    }
    int[] shown = Arrays.copyOf(widths, columns);
    for (int excess = Arrays.stream(shown).sum() + GAP.length() * (columns - 1) - room;
        room > 0 && excess > 0;
        excess--) {
      int widest = 0;
      for (int column = 1; column < columns; column++) {
        widest = shown[column] >= shown[widest] ? column : widest;
      }
      shown[widest] -= shown[widest] > NARROWEST_WRAPPED ? 1 : 0;
    }
    return shown;
  }

  /**
   * Breaks after a slash, comma or blank where one is near. Later lines keep the first one's
   * indent.
   */
  private static List<String> wrap(String cell, int width) {
    List<String> lines = new ArrayList<>();
    int indent = Math.min(cell.length() - cell.stripLeading().length(), width / 2);
    String rest = Console.width(cell) <= width ? cell : " ".repeat(indent) + cell.stripLeading();
    while (Console.width(rest) > width) {
      int end = 0;
      int gentle = 0;
      for (int used = 0; (used += Console.width(rest.codePointAt(end))) <= width; ) {
        gentle =
            end > indent + 1 && used > width / 3 && "/, ".indexOf(rest.charAt(end)) >= 0
                ? end + 1
                : gentle;
        end = rest.offsetByCodePoints(end, 1);
      }
      end = gentle > 0 ? gentle : end;
      lines.add(rest.substring(0, end));
      rest = " ".repeat(indent + 1) + rest.substring(end);
    }
    lines.add(rest);
    return lines;
  }
}
