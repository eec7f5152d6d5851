package sandboxgc.cli.internal.output;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import sandboxgc.CgroupUsage;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.Unmount;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Words;

/** A {@link Report} for people: what is deleted, what is kept and why, and a line of totals. */
public final class ReportTable {
  private static final int ROWS_PER_KIND = 10;
  private static final int KEPT_BEFORE_A_QUESTION = 1;
  private static final int MOUNTS_PER_ROW = 5;

  private final Console console;
  private final boolean complete;

  private final List<Root> roots;

  /**
   * Unless {@code complete}, long runs of like rows are cut short, and so are UUIDs that do not
   * fit.
   *
   * @param roots those that the rows lie in, if they are known
   */
  public ReportTable(Console console, boolean complete, List<Root> roots) {
    this.console = console;
    this.complete = complete;
    this.roots = roots;
  }

  public void print(Report report, Predicate<Result> shown) {
    printRows(report.results().stream().filter(shown).toList());
    console.hanging("", 0, Reports.totals(report));
  }

  /** Prints all that would be deleted, with the largest last, where it is still on the screen. */
  void printPlan(Report plan) {
    Map<Boolean, List<Result>> rows =
        plan.results().stream()
            .sorted(Comparator.comparingLong(row -> requireNonNullElse(row.bytes(), 0L)))
            .collect(Collectors.partitioningBy(row -> row.outcome() == Outcome.WOULD_REMOVE));
    List<Result> staying = requireNonNull(rows.get(false));
    printInOrder(
        Stream.concat(staying.stream(), requireNonNull(rows.get(true)).stream()).toList(),
        plan.results().size(),
        KEPT_BEFORE_A_QUESTION);
    console.hanging("", 0, Reports.totals(plan));
  }

  public void printRows(List<Result> rows) {
    printInOrder(
        rows.stream()
            .sorted(
                Comparator.comparing((Result row) -> row.outcome().stays())
                    .thenComparing(Result::outcome))
            .toList(),
        ROWS_PER_KIND,
        ROWS_PER_KIND);
  }

  private void printInOrder(List<Result> rows, int mostOfAKind, int mostKept) {
    Prefix prefix = new Prefix(rows.stream().map(Result::path).toList());
    Map<String, List<Result>> kinds = new LinkedHashMap<>();
    for (Result row : rows) {
      kinds.computeIfAbsent(PolicyNotes.kind(row, roots), any -> new ArrayList<>()).add(row);
    }
    int width = kinds.keySet().stream().mapToInt(String::length).max().orElse(0) + 2;
    prefix.announce(console, complete);
    kinds.forEach(
        (kind, like) -> {
          Outcome outcome = like.get(0).outcome();
          int most = outcome == Outcome.KEPT ? mostKept : mostOfAKind;
          // Off a terminal, the output is a record of what was done, and only what was left alone
          // is cut.
          boolean all =
              complete
                  || (!console.isTerminal() && outcome != Outcome.KEPT)
                  || like.size() <= most + 1;
          String lead = console.paint(colorOf(outcome), Console.pad(kind, width));
          for (Result row : all ? like : like.subList(0, most)) {
            printRow(row, lead, width, prefix);
          }
          if (!all) {
            console.println(lead + Console.andMore(like.size() - most));
          }
        });
  }

  /** Returns "removed" or "kept (young)", say. */
  public static String kind(Result row) {
    return Reports.outcomeWord(row) + (row.reason() == null ? "" : " (" + row.reason() + ")");
  }

  private void printRow(Result row, String lead, int width, Prefix prefix) {
    Long bytes = row.bytes();
    String size =
        bytes == null
                || row.outcome() == Outcome.KEPT
                || row.outcome() == Outcome.SET_ASIDE
                || Reports.wouldSetAside(row)
            ? ""
            : "  " + Sizes.format(bytes);
    boolean byOldName = console.isTerminal() && !complete && AsideDirectory.isLocation(row.path());
    String note = (byOldName ? Prefix.SET_ASIDE : "") + size;
    String name =
        fit(
            prefix.shorten(byOldName ? Prefix.original(row.path()) : row.path()),
            width + note.length());
    String indent = " ".repeat(width + 2);
    boolean fits =
        !console.isTerminal()
            || note.isEmpty()
            || width + Console.width(name + note) <= console.columns();
    console.println(lead + name + (fits ? note : "\n" + indent + note.strip()));
    if (!row.detail().isEmpty()) {
      String detail = prefix.shorten(" " + row.detail()).substring(1);
      console.hanging(
          indent,
          indent.length(),
          complete ? detail : Prefix.fitWords(detail, console, indent.length()));
    }
    CgroupUsage usage = row.usage();
    String figures = usage == null ? "" : UsageText.summary(usage);
    if (!figures.isEmpty()) {
      console.hanging(indent, indent.length(), figures);
    }
    List<Unmount> unmounts = row.unmounts();
    int listed = complete ? unmounts.size() : Math.min(unmounts.size(), MOUNTS_PER_ROW);
    for (Unmount unmount : unmounts.subList(0, listed)) {
      String verb = indent + verb(unmount.status()) + " ";
      console.println(verb + fit(prefix.shorten(unmount.target()), verb.length()));
    }
    if (listed < unmounts.size()) {
      console.println(
          indent + "... and " + Words.count(unmounts.size() - listed, "more mount", "more mounts"));
    }
  }

  private String fit(String path, int taken) {
    return complete ? path : Prefix.fit(path, console, taken);
  }

  private static String verb(Unmount.Status status) {
    return switch (status) {
      case PLANNED -> "would unmount";
      case FAILED -> "could not unmount";
      case ALREADY_GONE -> "already unmounted:";
      case UNMOUNTED, DETACHED -> status.toString();
    };
  }

  private static Console.Color colorOf(Outcome outcome) {
    return switch (outcome) {
      case REMOVED, WOULD_REMOVE, UNMOUNTED, WOULD_UNMOUNT, SET_ASIDE, RESTORED ->
          Console.Color.GREEN;
      case ABSENT -> Console.Color.FAINT;
      case KEPT -> Console.Color.YELLOW;
      case FAILED -> Console.Color.RED;
    };
  }

  /** Prints a report on cgroups, which have no mounts or entries to count. */
  public void printCgroups(Report report) {
    printRows(report.results());
    console.println("cgroups: " + Reports.cgroupTotals(report));
  }
}
