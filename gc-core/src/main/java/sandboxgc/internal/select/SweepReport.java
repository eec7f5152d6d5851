package sandboxgc.internal.select;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.policy.Rules;

/**
 * What a sweep of one root did.
 *
 * @param findings what the policy made of each directory, by path
 * @param rules null if the root could not be swept
 * @param disk as the sweep left it; in a dry run, as it found it
 * @param problem why the root could not be swept, or its pressure not relieved
 * @param unrelieved whether the problem is pressure
 */
public record SweepReport(
    Root root,
    Report report,
    Map<BytePath, Finding> findings,
    @Nullable Rules rules,
    @Nullable DiskUsage disk,
    List<String> warnings,
    @Nullable String problem,
    boolean unrelieved,
    Duration took) {
  static SweepReport failed(Root root, String problem) {
    return new SweepReport(
        root,
        new Report(root.options().dryRun(), List.of()),
        Map.of(),
        null,
        null,
        List.of(),
        problem,
        false,
        Duration.ZERO);
  }

  /** What a sweep keeps is no failure. */
  public boolean succeeded() {
    return problem == null && Reports.succeeded(report);
  }

  /** Returns the rows of trash that is still there. */
  public List<Result> trashLeft() {
    return report.results().stream()
        .filter(row -> row.outcome() != Outcome.REMOVED && Trash.isTrash(row.path().name()))
        .toList();
  }
}
