package sandboxgc.cli.internal.output;

import java.util.ArrayList;
import java.util.List;

/** Rows of text in aligned columns. A very long cell pushes its own row aside, not every row. */
public final class Table {
  private static final int WIDEST_COLUMN = 40;

  private final List<List<String>> rows = new ArrayList<>();

  public Table(String... headings) {
    add(headings);
  }

  public void add(String... cells) {
    rows.add(List.of(cells));
  }

  /** Prints the rows, or if there are none, these words. */
  public void print(Console console, String ifEmpty) {
    if (rows.size() == 1) {
      console.out().println(ifEmpty);
      return;
    }
    int[] widths = new int[rows.get(0).size()];
    int columns = 0;
    for (int row = 0; row < rows.size(); row++) {
      for (int column = 0; column < widths.length; column++) {
        int length = rows.get(row).get(column).length();
        widths[column] = Math.max(widths[column], length > WIDEST_COLUMN ? 0 : length);
        columns = row > 0 && length > 0 ? Math.max(columns, column + 1) : columns;
      }
    }
    for (int row = 0; row < rows.size(); row++) {
      StringBuilder line = new StringBuilder();
      for (int column = 0; column < columns; column++) {
        line.append(Console.pad(rows.get(row).get(column), widths[column])).append("  ");
      }
      String text = line.toString().stripTrailing();
      console.out().println(row == 0 ? console.paint(Console.Color.FAINT, text) : text);
    }
  }
}
