package sandboxgc.internal.model;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;

/** Questions about whole reports. */
public final class Reports {
  private Reports() {}

  /** Returns whether nothing failed and the run was not cut short. */
  public static boolean succeeded(Report report) {
    for (Result result : report.results()) {
      if (result.outcome() == Outcome.FAILED || result.reason() == Reason.INTERRUPTED) {
        return false;
      }
    }
    return true;
  }

  /** Returns whether the tree was doomed, and then something held it or its removal failed. */
  public static boolean isOverdue(Result result) {
    Reason reason = result.reason();
    return reason != null
        && switch (reason) {
          case PAUSED, EXCLUDED, PINNED, SCHEDULED, LIVE, YOUNG -> false;
          default -> true;
        };
  }

  /**
   * Joins reports. Of two rows for one path, the one that changed something stands, and otherwise
   * the first.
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
                second.outcome() == Outcome.REMOVED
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
}
