package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.StringJoiner;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/** The mounts at or below a path, as an indented tree or as JSON. */
public final class MountListing {
  private static final int DEEPEST_INDENT = 16;

  private record Line(Mount mount, int depth) {}

  private final MountTable table;
  private final BytePath top;

  public MountListing(MountTable table, BytePath top) {
    this.table = table;
    this.top = top;
  }

  /** Writes the rows in table order. */
  public void write(Json json) throws IOException {
    json.rows(
        "mounts",
        table.rows().stream()
            .filter(row -> row.target().startsWith(top) || top.equals(BytePath.ROOT))
            .toList(),
        row -> {
          json.number("mount_id", row.id());
          json.number("parent_id", row.parentId());
          json.path("root", row.source().path());
          json.path("target", row.target());
          json.text("fstype", row.type());
          json.path("source", row.sourceName());
          json.text("propagation", propagation(row));
        });
  }

  public void print(Console console) {
    List<Line> lines = lines();
    Prefix prefix = new Prefix(lines.stream().map(line -> line.mount().target()).toList());
    prefix.announce(console);
    Table out = new Table("ID", "TARGET", "TYPE", "SOURCE", "NOTE");
    for (Line line : lines) {
      MountRow row = line.mount().row();
      BytePath root = row.source().path();
      StringJoiner note = new StringJoiner(", ");
      if (!propagation(row).equals("private")) {
        note.add(propagation(row));
      }
      if (!table.visibleAt(row.target()).equals(line.mount())) {
        note.add("hidden");
      }
      out.add(
          "" + row.id(),
          "  ".repeat(Math.min(line.depth(), DEEPEST_INDENT)) + prefix.shorten(row.target()),
          BytePath.of(row.type()).toString(),
          row.sourceName() + (root.equals(BytePath.ROOT) ? "" : "[" + root + "]"),
          note.toString());
    }
    out.print(console, "nothing is mounted at or below " + top);
  }

  private List<Line> lines() {
    List<Line> lines = new ArrayList<>();
    Deque<Line> waiting = new ArrayDeque<>(List.of(new Line(table.root(), 0)));
    while (!waiting.isEmpty()) {
      Line line = waiting.pop();
      boolean shown =
          line.mount().id() != MountTable.UNLISTED && line.mount().target().startsWith(top);
      if (shown) {
        lines.add(line);
      }
      List<Mount> children = line.mount().children();
      for (int i = children.size() - 1; i >= 0; i--) {
        waiting.push(new Line(children.get(i), line.depth() + (shown ? 1 : 0)));
      }
    }
    return lines;
  }

  private static String propagation(MountRow row) {
    if (row.master() != 0) {
      return row.peerGroup() != 0 ? "shared,slave" : "slave";
    }
    return row.peerGroup() != 0 ? "shared" : "private";
  }
}
