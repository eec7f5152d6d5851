package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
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
      List<String> problems = new ArrayList<>(plan.problems());
      // A disk that stays too full has been planned.
      plan.roots().stream()
          .filter(root -> root.disk() != null)
          .forEach(root -> problems.remove(root.problem()));
      problems.addAll(failuresIn(plan.report()));
      problems.addAll(failuresIn(plan.cgroups()));
      return problems;
    }
  }

  /**
   * What becomes of a path.
   *
   * @param action null if it stays
   * @param why a sentence for people
   * @param part how much of it goes, or null if all of it does
   */
  public record Fate(@Nullable Action action, String why, @Nullable Part part) {}

  /** What goes from a directory that stays: whole sandboxes, and what a purge deletes. */
  public record Part(long sandboxes, long entries, long bytes) {
    private Part plus(Part other) {
      return new Part(sandboxes + other.sandboxes, entries + other.entries, bytes + other.bytes);
    }

    @Override
    public String toString() {
      String whole = Words.count(sandboxes, "sandbox", "sandboxes") + " in it";
      String purged = Words.count(entries, "entry", "entries") + " (" + Sizes.format(bytes) + ")";
      return sandboxes == 0 ? purged : entries == 0 ? whole : whole + " and " + purged;
    }
  }

  /** A path whose two fates differ in their action, or in how much they delete. */
  public record Change(BytePath path, Fate from, Fate to) {
    /** Returns a sentence for people. */
    public String why() {
      return from.action() == to.action() ? amount(to) + " instead of " + amount(from) : to.why();
    }

    private static String amount(Fate fate) {
      return Objects.toString(fate.part(), "all of it");
    }
  }

  private static final Fate UNMANAGED =
      new Fate(null, "it is no longer a sandbox of any root", null);
  private static final Fate ONLY_REPORTED = new Fate(null, "dry-run is set", null);

  private PlanChanges() {}

  /** Returns the changes in the order of their paths. */
  public static List<Change> between(Forecast before, Forecast after) {
    NavigableMap<BytePath, Fate> from = fatesOf(before);
    NavigableMap<BytePath, Fate> to = fatesOf(after);
    return Stream.concat(from.keySet().stream(), to.keySet().stream())
        .distinct()
        .sorted()
        .map(path -> new Change(path, fateOf(path, from, to), fateOf(path, to, from)))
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

  /**
   * The two may draw their sandboxes at different depths. A path shares the fate of a whole sandbox
   * around it. A part is compared only as a whole, with the sum of what the other has below it.
   */
  private static Fate fateOf(
      BytePath path, NavigableMap<BytePath, Fate> fates, Map<BytePath, Fate> others) {
    BytePath around = Ancestors.andSelf(path).filter(fates::containsKey).findFirst().orElse(null);
    if (around == null) {
      Fate other = requireNonNull(others.get(path));
      // A purge's total leaves out the trees that have rows of their own.
      return other.action() == null
          ? UNMANAGED
          : sumBelow(path, fates, below -> other.part() == null || !others.containsKey(below));
    }
    Fate fate = requireNonNull(fates.get(around));
    return fate.part() == null || around.equals(path) ? fate : requireNonNull(others.get(path));
  }

  private static Fate sumBelow(
      BytePath path, NavigableMap<BytePath, Fate> fates, Predicate<BytePath> counts) {
    List<Fate> going =
        fates.tailMap(path.resolve("\0")).entrySet().stream()
            .takeWhile(below -> below.getKey().startsWith(path))
            .filter(below -> counts.test(below.getKey()) && !goesWithAnother(below.getKey(), fates))
            .map(Map.Entry::getValue)
            .filter(fate -> fate.action() != null)
            .toList();
    Part sum =
        going.stream()
            .map(fate -> requireNonNullElse(fate.part(), new Part(1, 0, 0)))
            .reduce(Part::plus)
            .orElse(null);
    return sum == null ? UNMANAGED : new Fate(going.get(0).action(), "only " + sum, sum);
  }

  private static boolean goesWithAnother(BytePath path, Map<BytePath, Fate> fates) {
    return Ancestors.andSelf(path.parent())
        .map(fates::get)
        .anyMatch(fate -> fate != null && fate.action() != null && fate.part() == null);
  }

  private static NavigableMap<BytePath, Fate> fatesOf(Forecast forecast) {
    SweepReport plan = forecast.plan();
    NavigableMap<BytePath, Fate> fates = new TreeMap<>();
    for (Report report : List.of(plan.report(), plan.cgroups())) {
      report.results().forEach(row -> fates.put(row.path(), fateOf(row, forecast.isDry(), false)));
    }
    for (RootReport root : plan.roots()) {
      Options own = root.root().options();
      boolean isDry = own == null ? forecast.isDry() : own.dryRun();
      boolean purgesFiles = root.root().unit() == Root.Unit.FILE;
      Set<BytePath> whole = root instanceof RootSweep sweep ? sweep.sandboxes().keySet() : Set.of();
      for (Result row : root.report().results()) {
        fates.put(row.path(), fateOf(row, isDry, purgesFiles && !whole.contains(row.path())));
      }
    }
    return fates;
  }

  private static Fate fateOf(Result row, boolean isDry, boolean isTotalOfFiles) {
    if (row.outcome() != Outcome.WOULD_REMOVE) {
      return new Fate(null, row.detail(), null);
    }
    Part part =
        isTotalOfFiles
            ? new Part(
                0, requireNonNullElse(row.entries(), 0L), requireNonNullElse(row.bytes(), 0L))
            : null;
    return isDry
        ? ONLY_REPORTED
        : new Fate(requireNonNullElse(row.action(), Action.DELETE), row.detail(), part);
  }
}
