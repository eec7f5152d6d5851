package sandboxgc.cli.internal.output;

import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.Pending;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.select.Finding;
import sandboxgc.internal.select.SweepReport;

/** What {@code status} has found. */
public record Status(
    Instant now, List<OfRoot> roots, List<Pending> pending, List<CgroupNotes.Note> quarantined) {
  private static final List<Duration> AGE_STEPS =
      List.of(
          Duration.ofHours(1),
          Duration.ofHours(6),
          Duration.ofDays(1),
          Duration.ofDays(3),
          Duration.ofDays(7),
          Duration.ofDays(30));

  /**
   * One root.
   *
   * @param sweep a dry run
   * @param lastSweep null if none is on record
   */
  public record OfRoot(
      SweepReport sweep, List<Unmount> dangling, @Nullable Instant lastSweep, String lastSummary) {
    List<Result> sandboxes() {
      return sweep.report().results().stream()
          .filter(row -> !Trash.isTrash(row.path().name()))
          .toList();
    }

    /** Returns what the policy dooms and something holds. */
    List<Result> overdue() {
      return sweep.report().results().stream().filter(Reports::isOverdue).toList();
    }

    Map<String, Integer> verdicts() {
      Map<String, Integer> counts = new LinkedHashMap<>();
      sandboxes().stream()
          .sorted(Comparator.comparing(Result::outcome))
          .forEach(row -> counts.merge(ReportTable.kind(row), 1, Integer::sum));
      return counts;
    }

    Map<String, Integer> ages(Instant now) {
      List<String> labels = new ArrayList<>();
      String from = "";
      for (Duration step : AGE_STEPS) {
        String to = Durations.format(step);
        labels.add(from.isEmpty() ? "under " + to : from + " to " + to);
        from = to;
      }
      labels.add("over " + from);
      Map<String, Integer> counts = new LinkedHashMap<>();
      labels.forEach(label -> counts.put(label, 0));
      for (Finding finding : sweep.findings().values()) {
        Facts facts = finding.facts();
        if (facts != null && !finding.isTrash()) {
          Duration age = Duration.between(facts.changed(), now);
          counts.merge(
              labels.get((int) AGE_STEPS.stream().filter(step -> step.compareTo(age) <= 0).count()),
              1,
              Integer::sum);
        }
      }
      return counts;
    }
  }

  List<Pending> overdue() {
    return pending.stream().filter(entry -> !entry.due().isAfter(now)).toList();
  }

  public void write(Json json) throws IOException {
    json.rows(
        "roots",
        roots,
        root -> {
          ReportJson.root(json, root.sweep());
          json.rows("sandboxes", root.sandboxes(), row -> ReportJson.result(json, row));
          json.rows(
              "ages",
              root.ages(now).entrySet(),
              bar -> {
                json.text("age", bar.getKey());
                json.number("count", bar.getValue());
              });
          json.rows(
              "dangling_mounts",
              root.dangling(),
              mount -> {
                json.number("mount_id", mount.mountId());
                json.path("target", mount.target());
              });
          json.rows("trash", root.sweep().trashLeft(), row -> ReportJson.result(json, row));
          json.time("last_sweep", root.lastSweep());
        });
    json.number("pending", pending.size());
    json.rows("overdue", overdue(), entry -> ReportJson.pending(json, entry));
    json.rows(
        "quarantined",
        quarantined,
        note -> {
          json.path("path", note.path());
          json.time("since", note.since());
          json.number("attempts", note.attempts());
          json.text("detail", note.detail());
        });
  }
}
