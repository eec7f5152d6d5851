package sandboxgc.cli.internal.output;

import java.time.Instant;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SetAside;
import sandboxgc.Status;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Words;

/** A {@link Status} for people, within 80 columns. */
public final class StatusView {
  private static final int LABEL = 14;
  private static final int BAR = 24;
  private static final int LISTED = 5;

  private final Console console;
  private final boolean complete;

  public StatusView(Console console, boolean complete) {
    this.console = console;
    this.complete = complete;
  }

  public void print(Status status) {
    List<Root> all = status.roots().stream().map(root -> root.plan().root()).toList();
    for (Status.OfRoot root : status.roots()) {
      print(root, all, status.at());
      console.out().println();
    }
    if (status.roots().isEmpty()) {
      console.println("No root is configured, and none was given.\n");
    }
    console.heading("This node");
    List<Deadline> overdue = StatusFigures.overdue(status);
    line(
        "scheduled",
        status.pending().size()
            + (overdue.isEmpty() ? "" : ", of which " + overdue.size() + " overdue"));
    list(
        "overdue",
        overdue,
        entry ->
            entry.path()
                + (entry.reason() == null ? "" : " (" + entry.reason() + "): " + entry.detail()));
    line("quarantined", Words.count(status.quarantined().size(), "cgroup", "cgroups"));
    list("", status.quarantined(), note -> note.path() + ": " + note.detail());
  }

  private void print(Status.OfRoot root, List<Root> all, Instant now) {
    RootReport sweep = root.plan();
    BytePath path = sweep.path();
    console.heading(path + " (" + sweep.root().layout() + ")");
    String note = PolicyNotes.of(sweep.root(), all);
    if (!note.isEmpty()) {
      line("note", note);
    }
    RootReport.Disk disk = sweep.disk();
    if (disk != null) {
      line(
          "disk",
          gauge(
              disk.blocks(),
              Sizes.format(disk.usedBytes()) + " of " + Sizes.format(disk.totalBytes())));
      line("inodes", gauge(disk.inodes(), disk.usedInodes() + " of " + disk.totalInodes()));
      line("sandboxes", String.valueOf(StatusFigures.sandboxes(root).size()));
      if (!StatusFigures.sandboxes(root).isEmpty()) {
        if (!sweep.lastChanges().isEmpty()) {
          histogram("by age", StatusFigures.ages(root, now));
        }
        histogram("by verdict", verdicts(root));
      }
      if (!root.danglingMounts().isEmpty()) {
        line(
            "dangling",
            Words.count(root.danglingMounts().size(), "mount", "mounts")
                + ", left by finished jobs");
      }
      list(
          "",
          root.danglingMounts(),
          mount ->
              (mount.target().startsWith(path) ? mount.target().relativeTo(path) : mount.target())
                  .toString());
      list("unused", root.unusedVolumes(), volume -> volume + " is staged for no pod");
      List<SetAside> aside = root.setAside();
      if (!aside.isEmpty()) {
        line("set aside", Words.count(aside.size(), "tree", "trees"));
        list(
            "",
            aside,
            tree -> tree.path().relativeTo(path) + ", due " + Times.relative(tree.until(), now));
      }
      line("trash", Words.count(StatusFigures.trash(root).size(), "directory", "directories"));
      list(
          "overdue",
          StatusFigures.overdue(root),
          row ->
              row.path().relativeTo(path)
                  + " ("
                  + row.reason()
                  + "): "
                  + row.detail().replace(" " + path + "/", " "));
    }
    // It may have ended after the status began.
    Instant last = root.lastSweep();
    line(
        "last sweep",
        last == null
            ? "none on record"
            : Times.relative(last, Instant.now()) + ": " + root.lastSummary());
    list("warning", sweep.warnings(), warning -> warning);
    list("problem", Stream.ofNullable(sweep.problem()).toList(), problem -> problem);
  }

  private static Map<String, Integer> verdicts(Status.OfRoot root) {
    Root given = root.plan().root();
    String young = PolicyNotes.young(List.of(given), given.path());
    Map<String, Integer> counts = new LinkedHashMap<>();
    StatusFigures.verdicts(root)
        .forEach((kind, count) -> counts.put(kind.replace(Reason.YOUNG.toString(), young), count));
    return counts;
  }

  private static String gauge(@Nullable Double share, String amounts) {
    if (share == null) {
      return "not reported by this filesystem";
    }
    int filled = (int) Math.round(Math.min(1, share) * BAR);
    return "["
        + "#".repeat(filled)
        + ".".repeat(BAR - filled)
        + "] "
        + Console.pad(Shares.format(share), 6)
        + " "
        + amounts;
  }

  private void histogram(String label, Map<String, Integer> counts) {
    int most = Math.max(1, Collections.max(counts.values()));
    int width =
        Math.max(LABEL, counts.keySet().stream().mapToInt(String::length).max().orElseThrow());
    String lead = label;
    for (Map.Entry<String, Integer> row : counts.entrySet()) {
      String number = row.getValue().toString();
      String bar =
          "#".repeat((int) Math.ceil((double) row.getValue() * Math.min(BAR, most) / most));
      line(
          lead,
          Console.pad(row.getKey(), width)
              + " ".repeat(Math.max(1, 7 - number.length()))
              + number
              + " "
              + bar);
      lead = "";
    }
  }

  private <T> void list(String label, List<T> items, Function<T, String> text) {
    int shown = complete ? items.size() : Math.min(LISTED, items.size());
    for (int i = 0; i < shown; i++) {
      line(i == 0 ? label : "", text.apply(items.get(i)));
    }
    if (shown < items.size()) {
      line("", Console.andMore(items.size() - shown));
    }
  }

  private void line(String label, String text) {
    console.hanging(Console.pad("  " + label, LABEL + 1), LABEL + 1, text);
  }
}
