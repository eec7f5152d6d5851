package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNullElse;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SweepReport;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Words;

/** What a sweep would treat differently under another configuration. */
public final class PlanChanges {
  /**
   * The plan of a whole node.
   *
   * @param isDry whether dry-run is set for the node, and so for its deadlines and cgroups
   */
  public record Forecast(SweepReport plan, boolean isDry) {
    /** Returns why the plan is incomplete. */
    public List<String> problems() {
      return Stream.concat(
              plan.roots().stream()
                  .filter(root -> root.disk() == null)
                  .map(root -> String.valueOf(root.problem())),
              failuresIn(plan.report()).stream())
          .toList();
    }
  }

  /**
   * What becomes of a path.
   *
   * @param action null if it stays
   * @param why a sentence for people
   * @param part how much of it is deleted, where single files are purged; otherwise null
   */
  public record Fate(@Nullable Action action, String why, @Nullable Part part) {}

  /** The files and directories that a purge deletes in one match. */
  public record Part(long entries, long bytes) {}

  /** A path whose two fates differ in their action, or in how much they delete. */
  public record Change(BytePath path, Fate from, Fate to) {
    /** Returns a sentence for people. */
    public String why() {
      return from.action() == to.action() ? amount(to) + " instead of " + amount(from) : to.why();
    }

    private static String amount(Fate fate) {
      Part part = fate.part();
      return part == null
          ? "all of it"
          : Words.count(part.entries(), "entry", "entries")
              + " ("
              + Sizes.format(part.bytes())
              + ")";
    }
  }

  private static final Fate UNMANAGED =
      new Fate(null, "it is no longer a sandbox of any root", null);
  private static final Fate ONLY_REPORTED = new Fate(null, "dry-run is set", null);

  private PlanChanges() {}

  /** Returns the changes in the order of their paths. */
  public static List<Change> between(Forecast before, Forecast after) {
    Map<BytePath, Fate> from = fatesOf(before);
    Map<BytePath, Fate> to = fatesOf(after);
    return Stream.concat(from.keySet().stream(), to.keySet().stream())
        .distinct()
        .sorted()
        .map(path -> new Change(path, fateOf(path, from), fateOf(path, to)))
        .filter(
            change ->
                change.from().action() != change.to().action()
                    || !Objects.equals(change.from().part(), change.to().part()))
        .toList();
  }

  /** Returns why a dry run could not decide on some sandboxes, as when a live-command fails. */
  public static List<String> failuresIn(Report plan) {
    return plan.results().stream()
        .filter(row -> row.outcome() == Outcome.FAILED)
        .map(Result::detail)
        .distinct()
        .toList();
  }

  /** The two may draw their sandboxes at different depths. */
  private static Fate fateOf(BytePath path, Map<BytePath, Fate> fates) {
    return Ancestors.andSelf(path)
        .map(fates::get)
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(UNMANAGED);
  }

  private static Map<BytePath, Fate> fatesOf(Forecast forecast) {
    SweepReport plan = forecast.plan();
    Map<BytePath, Fate> fates = new HashMap<>();
    for (Report report : List.of(plan.report(), plan.cgroups())) {
      report.results().forEach(row -> fates.put(row.path(), fateOf(row, forecast.isDry(), false)));
    }
    for (RootReport root : plan.roots()) {
      Options own = root.root().options();
      boolean isDry = own == null ? forecast.isDry() : own.dryRun();
      boolean purgesFiles = root.root().unit() == Root.Unit.FILE;
      root.report()
          .results()
          .forEach(row -> fates.put(row.path(), fateOf(row, isDry, purgesFiles)));
    }
    return fates;
  }

  private static Fate fateOf(Result row, boolean isDry, boolean purgesFiles) {
    if (row.outcome() != Outcome.WOULD_REMOVE) {
      return new Fate(null, row.detail(), null);
    }
    Part part =
        purgesFiles
            ? new Part(requireNonNullElse(row.entries(), 0L), requireNonNullElse(row.bytes(), 0L))
            : null;
    return isDry
        ? ONLY_REPORTED
        : new Fate(requireNonNullElse(row.action(), Action.DELETE), row.detail(), part);
  }
}
