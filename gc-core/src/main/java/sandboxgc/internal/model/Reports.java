package sandboxgc.internal.model;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Unmount;

/** Questions about whole reports. */
public final class Reports {

  private Reports() {}

  /** Returns whether a dry run says of a tree that it would be set aside, and not deleted. */
  public static boolean wouldSetAside(Result row) {
    return row.outcome() == Outcome.WOULD_REMOVE && row.action() == Action.SET_ASIDE;
  }

  public static long countWouldSetAside(Report report) {
    return report.results().stream().filter(Reports::wouldSetAside).count();
  }

  /** Returns whether nothing failed and the run was not cut short. */
  public static boolean succeeded(Report report) {
    for (Result result : report.results()) {
      if (result.outcome() == Outcome.FAILED || result.reason() == Reason.INTERRUPTED) {
        return false;
      }
    }
    return true;
  }

  /** Returns whether this run has taken the tree from its path: it was removed or set aside. */
  public static boolean hasLeft(Result row) {
    return row.outcome() == Outcome.REMOVED || row.outcome() == Outcome.SET_ASIDE;
  }

  /**
   * Returns whether the tree was chosen for removal, and then something kept it or the removal
   * failed.
   */
  public static boolean isOverdue(Result result) {
    return isOverdue(result.reason());
  }

  public static boolean isOverdue(Verdict verdict) {
    return isOverdue(verdict.reason());
  }

  private static boolean isOverdue(@Nullable Reason reason) {
    return reason != null
        && switch (reason) {
          case PAUSED, EXCLUDED, PINNED, SCHEDULED, LIVE, YOUNG, NEWEST -> false;
          default -> true;
        };
  }

  /**
   * Joins reports. Of two rows for one path, the one that changed something wins, and otherwise the
   * first.
   */
  public static Report join(List<Report> reports, boolean dryRun) {
    if (reports.size() == 1) {
      return reports.get(0);
    }
    Map<BytePath, Result> rows = new LinkedHashMap<>();
    for (Report report : reports) {
      for (Result row : report.results()) {
        rows.merge(
            row.path(),
            row,
            (first, second) ->
                hasLeft(second)
                        || first.outcome() == Outcome.ABSENT
                        || (first.outcome() == Outcome.KEPT && second.outcome() == Outcome.FAILED)
                    ? second
                    : first);
      }
    }
    return new Report(
        reports.isEmpty() ? dryRun : reports.stream().allMatch(Report::dryRun),
        List.copyOf(rows.values()));
  }

  private static String outcomes(Report report) {
    StringJoiner line = new StringJoiner(", ");
    long aside = countWouldSetAside(report);
    int unmounted = report.count(Outcome.UNMOUNTED) + report.count(Outcome.WOULD_UNMOUNT);
    line.add(
        unmounted > 0
            ? unmounted
                + (report.unmounts().isEmpty()
                    ? " had no mounts"
                    : report.dryRun() ? " to unmount" : " unmounted")
            : report.dryRun()
                ? (report.count(Outcome.WOULD_REMOVE) - aside) + " to remove"
                : report.count(Outcome.REMOVED) + " removed");
    if (aside > 0) {
      line.add(aside + " to set aside");
    }
    for (Outcome outcome :
        List.of(Outcome.SET_ASIDE, Outcome.ABSENT, Outcome.KEPT, Outcome.FAILED)) {
      if (report.count(outcome) > 0) {
        line.add(report.count(outcome) + " " + outcome);
      }
    }
    return line.toString();
  }

  /** Returns the closing line of a report on trees. */
  public static String totals(Report report) {
    long unmounts =
        report.unmounts().stream()
            .filter(unmount -> unmount.status() != Unmount.Status.FAILED)
            .count();
    boolean onlyUnmounts =
        report.count(Outcome.UNMOUNTED) + report.count(Outcome.WOULD_UNMOUNT) > 0;
    Long entries = onlyUnmounts ? null : report.entries();
    Long bytes = report.bytes();
    String some = hasUncounted(report) ? ", at least " : ", ";
    return outcomes(report)
        + (onlyUnmounts && report.unmounts().isEmpty()
            ? ""
            : "; " + Words.count(unmounts, "unmount", "unmounts"))
        + (entries == null
            ? ""
            : (report.dryRun() ? some : ", ") + Words.count(entries, "entry", "entries"))
        + (bytes == null ? "" : some + Sizes.format(bytes))
        + dryRunNote(report);
  }

  /** Like {@link #totals}, for cgroups, which have no mounts or entries to count. */
  public static String cgroupTotals(Report report) {
    return outcomes(report) + dryRunNote(report);
  }

  private static String dryRunNote(Report report) {
    return report.dryRun() ? " (dry run)" : "";
  }

  /** Returns the outcome for people, to whom setting aside is no removal. */
  public static String outcomeWord(Result row) {
    return wouldSetAside(row) ? "would-set-aside" : row.outcome().toString();
  }

  /** A purge always counts, but a directory's bytes, or its dry run, only if asked to. */
  private static boolean hasUncounted(Report report) {
    return report.results().stream()
        .anyMatch(row -> row.action() == Action.DELETE && row.bytes() == null);
  }
}
