package sandboxgc.cli.internal.output;

import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SweepReport;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;

/** Prints a command's result in the form that the flags ask for. */
public record Display(Console console, boolean json, boolean quiet, boolean verbose) {
  private static final int MOST_PROBLEMS_SHOWN = 10;

  /** Returns whether the result is text, and wanted in full. */
  public boolean narrates() {
    return !json && !quiet;
  }

  /** Returns whether the result is text, and only what went wrong is wanted. */
  public boolean onlyFaults() {
    return quiet && !json;
  }

  public ReportTable table() {
    return new ReportTable(console, verbose, List.of());
  }

  public static List<Root> rootsOf(SweepReport sweep) {
    return sweep.roots().stream().map(RootReport::root).toList();
  }

  /** Prints the JSON if it was asked for, and otherwise the text, unless quiet. */
  public void show(Json.Fields fields, Consumer<Console> text) {
    if (json) {
      Json.write(console, fields);
    } else if (!quiet) {
      text.accept(console);
    }
  }

  /** Prints what could not be measured on standard error. */
  public void showProblems(List<String> problems) {
    int shown = verbose ? problems.size() : Math.min(problems.size(), MOST_PROBLEMS_SHOWN);
    problems.subList(0, shown).forEach(console::error);
    if (shown < problems.size()) {
      console.error(Console.andMore(problems.size() - shown));
    }
  }

  /** When quiet, only a run that went wrong prints its table, with just the rows that say why. */
  private void show(Report report, boolean success, Predicate<Result> why, Json.Fields fields) {
    show(fields, out -> table().print(report, row -> true));
    if (onlyFaults() && !success) {
      table().print(report, why);
    }
  }

  /** Shows a report on named paths, each of which should have gone. */
  public void show(Report report, boolean success) {
    show(report, success, row -> row.outcome().stays(), out -> ReportJson.write(out, report));
  }

  /** Shows a report in which what is kept is no failure. Returns whether it succeeded. */
  public boolean show(Report report) {
    show(report, Reports.succeeded(report), Display::isHeld, out -> ReportJson.write(out, report));
    return Reports.succeeded(report);
  }

  private static boolean isHeld(Result row) {
    return Reports.isOverdue(row) || row.reason() == Reason.LIVE;
  }

  /**
   * Shows a sweep, and its problems on standard error.
   *
   * @param onScreen a plan that the terminal still shows, whose kept rows are not repeated
   */
  public void show(SweepReport sweep, @Nullable SweepReport onScreen) {
    Report report = sweep.report();
    if (!json
        && !sweep.cgroups().results().isEmpty()
        && (!quiet || !Reports.succeeded(sweep.cgroups()))) {
      table().printCgroups(sweep.cgroups());
    }
    Json.Fields fields = out -> ReportJson.sweep(out, sweep);
    if (!narrates()) {
      show(report, Reports.succeeded(report), Display::isHeld, fields);
    } else {
      Map<BytePath, @Nullable Reason> planned = new HashMap<>();
      if (onScreen != null) {
        onScreen.report().results().forEach(row -> planned.put(row.path(), row.reason()));
      }
      new ReportTable(console, verbose, rootsOf(sweep))
          .print(
              report,
              row -> row.outcome() != Outcome.KEPT || row.reason() != planned.get(row.path()));
      // Several tables may have one path.
      Map<BytePath, RootReport> byPath = new LinkedHashMap<>();
      sweep.roots().stream()
          .filter(root -> !root.report().dryRun())
          .forEach(root -> byPath.put(root.path(), root));
      byPath.values().forEach(this::printDisk);
    }
    sweep.problems().forEach(console::error);
  }

  private void printDisk(RootReport root) {
    RootReport.Disk disk = root.disk();
    Double blocks = disk == null ? null : disk.blocks();
    if (disk != null && blocks != null) {
      Double inodes = disk.inodes();
      console.hanging(
          "",
          0,
          "The disk of "
              + root.path()
              + " is now "
              + Shares.format(blocks)
              + " full, with "
              + Sizes.format(disk.totalBytes() - disk.usedBytes())
              + " free"
              + (inodes != null && inodes > blocks
                  ? "; its inodes are at " + Shares.format(inodes)
                  : "")
              + ".");
    }
  }
}
