package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static sandboxgc.internal.decide.ModelNode.NOW;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Watermarks;

/**
 * What must be true of a sweep of any scene. It is worked out from the scene as the manual reads,
 * and with none of the planner's code.
 */
final class Invariants {
  private final Scene scene;
  private final ModelNode before;
  private final ModelNode after;
  private final Map<String, Decision> result;

  Invariants(Scene scene) {
    this.scene = scene;
    before = new ModelNode(scene);
    after = new ModelNode(scene);
    result = new ModelRun(after, null).sweep();
  }

  Map<String, Decision> result() {
    return result;
  }

  void check() {
    if (!scene.has(Trait.COMES_ALIVE)) {
      thePlanIsTheResult();
    }
    aSecondSweepDoesNothing();
    for (Dir dir : before.dirs) {
      if (goes(dir)) {
        nothingHeldOrNeededGoes(dir);
        itGoesForAReason(dir);
      } else if (!isLimited() && couldGo(dir) && !isMountedBy(dir, other -> !goes(other))) {
        garbageDoesNotStay(dir);
      }
      require(
          partOf(dir).stream().allMatch(other -> action(other) == action(dir)),
          "a sandbox has one fate");
    }
    for (Dir job : before.jobs) {
      Long most = policy(job).maxRemovals();
      require(
          most == null
              || count(dir -> dir.root.equals(job.root) && goes(dir) && !isCarried(dir)) <= most,
          "max-removals holds");
      nothingGoesOnceThereIsRoom(Demand.COUNT, dir -> areRivals(dir, job));
      nothingGoesOnceThereIsRoom(Demand.SIZE, dir -> areRivals(dir, job));
    }
    nothingGoesOnceThereIsRoom(Demand.PRESSURE, dir -> true);
  }

  private void thePlanIsTheResult() {
    Map<String, String> shown = shown(BytePath.ROOT);
    Map<String, String> done = words(result);
    // On a full disk, setting aside comes last. By then the deletions may have met max-count too.
    done.replaceAll(
        (name, fate) ->
            fate.equals("young")
                    && before.policy.watermarks() != null
                    && "set-aside for budget".equals(shown.get(name))
                ? shown.get(name)
                : fate);
    // A deadline on the directory around the newest takes it along, and another takes its place.
    if (scene.has(Trait.IN_A_DUE_SANDBOX)) {
      done.replaceAll(
          (name, fate) ->
              fate.equals("newest") && shown.get(name).equals("limit") ? "limit" : fate);
    }
    require(shown.equals(done), "the plan is the result", shown);
    for (Dir dir : before.jobs) {
      String explained = shown(dir.path()).get(dir.name);
      require(requireNonNull(shown.get(dir.name)).equals(explained), "explain is the plan", dir);
    }
  }

  private Map<String, String> shown(BytePath subject) {
    ModelRun dryRun = new ModelRun(before, subject);
    return words(dryRun.fates(dryRun.plan()));
  }

  private void aSecondSweepDoesNothing() {
    ModelRun second = new ModelRun(after, BytePath.ROOT);
    Plan plan = second.plan();
    require(
        isLimited()
            || hasNewRival()
            || mayHaveSetAsideTooSoon()
            || hasFreedDueCompanion()
            || mayHaveMeasuredTooLate()
            || plan.units().isEmpty(),
        "a second sweep does nothing",
        words(second.fates(plan)));
  }

  /** A sandbox is set aside beside the deletion that was to make room, which may then fail. */
  private boolean mayHaveSetAsideTooSoon() {
    return scene.has(Trait.COMES_ALIVE)
        && before.root.grace() != null
        && (before.policy.maxSize() != null
            || scene.has(Trait.MOUNTS_NEXT)
            || scene.has(Trait.MOUNTS_PREVIOUS));
  }

  /** What is first measured after a part of it was deleted seems to free less than it does. */
  private boolean mayHaveMeasuredTooLate() {
    return scene.has(Trait.COMES_ALIVE)
        && scene.has(Trait.CONTAINS_DUE)
        && before.policy.watermarks() != null;
  }

  /**
   * A companion that is due has waited for a later deadline, which a need for space has now ended.
   */
  private boolean hasFreedDueCompanion() {
    return before.dirs.stream()
        .anyMatch(
            dir ->
                !dir.main.equals(dir)
                    && isDue(dir)
                    && result.get(dir.name) instanceof Decision.Keep keep
                    && keep.verdict().reason() == Reason.SCHEDULED
                    && before.where(dir.main::contains).stream()
                        .anyMatch(one -> demandOn(one).needsSpace()));
  }

  /** A directory that has lost another table's sandbox begins to count in its own table. */
  private boolean hasNewRival() {
    return after.where(dir -> !dir.isGone && !after.holdsOtherTable(dir)).stream()
        .map(dir -> before.dirs.get(after.dirs.indexOf(dir)))
        .filter(before::holdsOtherTable)
        .anyMatch(dir -> policy(dir).hasBudget() || policy(dir).keepNewest() > 0);
  }

  private void nothingHeldOrNeededGoes(Dir dir) {
    require(dir.approved != null, "nothing goes that a confirmed plan leaves out", dir);
    if (dir.isMatched && isCarried(dir)) {
      require(
          isDue(requireNonNull(dir.outer)), "only a deadline takes another table's sandbox", dir);
      return;
    }
    require(!isHeld(dir), "nothing held goes", dir);
    require(!isMountedBy(dir, other -> !goes(other)), "nothing needed goes", dir);
    require(
        dir.state != Tree.State.PRESENT
            || dir.approved == Action.DELETE
            || action(dir) == dir.approved,
        "no action is worse than the approved one",
        dir);
  }

  private void itGoesForAReason(Dir dir) {
    if (isCarried(dir)) {
      return;
    }
    require(isExpired(dir) || isDue(dir) || isOldEnough(dir), "min-age holds", dir);
    require(isExpired(dir) || isWanted(dir, any -> true, any -> true), "nothing goes unasked", dir);
    boolean losesGrace =
        action(dir) == Action.DELETE
            && (dir.state == Tree.State.PRESENT ? !before.graceOf(dir).isZero() : !isExpired(dir));
    require(!losesGrace || needsSpace(dir, any -> true), "only a need for space cuts a grace", dir);
    require(demandOn(dir) != Demand.PRESSURE || freesSomething(dir), "pressure frees space", dir);
    if (isLimited() && dir.outer == null && before.membersOf(dir).size() == 1) {
      theLimitSparesTheYoungest(dir);
    }
    if (isExpired(dir) || isDue(dir) || dir.state != Tree.State.PRESENT || isLimited()) {
      return;
    }
    for (Dir part : before.where(one -> one.isSetAsidePart() && areRivals(one, dir))) {
      require(
          demandOn(dir) == Demand.COUNT
              || isHeld(top(part))
              || isMountedBy(top(part), any -> true)
              || action(part) == Action.DELETE,
          "nothing young goes while a part that is set aside would do",
          part);
    }
    for (Dir other : before.where(one -> areRivals(one, dir) && isPlain(one))) {
      require(
          goes(other) || other.setAsideAt != null || !changed(other).isBefore(changed(dir)),
          "nothing young goes while an older one would do",
          other);
      require(
          !(losesGrace || before.graceOf(dir).isZero())
              || other.setAsideAt == null
              || action(other) == Action.DELETE
              || isOverCount(dir, any -> true),
          "nothing young goes while what is set aside would do",
          other);
    }
  }

  private void theLimitSparesTheYoungest(Dir dir) {
    for (Dir other : before.where(one -> one.root.equals(dir.root) && one.outer == null)) {
      require(
          dir.state != Tree.State.PRESENT
              || goes(other)
              || !isPlain(other)
              || !isExpired(other)
              || !changed(other).isBefore(changed(dir)),
          "max-removals takes the oldest",
          other);
    }
  }

  /** A surprise or a limit may stop the deletions before the last link of a file. */
  private boolean freesSomething(Dir dir) {
    return isLimited()
        || scene.has(Trait.COMES_ALIVE)
        || requireNonNull(policy(dir).watermarks()).needsInodes(before.usage())
        || (before.where(one -> one.isHardLinked).size() > 1
            && before.where(one -> one.isHardLinked).stream()
                .allMatch(one -> action(one) == Action.DELETE))
        || before.where(one -> one.equals(dir) || one.sandbox().main.equals(dir.main)).stream()
            .anyMatch(one -> (one.fileBytes > 0 && !one.isHardLinked) || !one.mounted.isEmpty());
  }

  private void garbageDoesNotStay(Dir dir) {
    require(!isExpired(dir), "what has expired goes", dir);
    require(
        !isPlain(dir)
            || !isWanted(dir, other -> !goes(other), other -> action(other) != Action.DELETE),
        "a budget or a watermark is met if it can be",
        dir);
  }

  /** The last that a demand took could not have stayed, with what went after it. */
  private void nothingGoesOnceThereIsRoom(Demand demand, Predicate<Dir> among) {
    Dir youngest =
        before.where(among).stream()
            .filter(
                dir -> dir.isSandbox() && demandOn(dir) == demand && !isExpired(dir) && !isDue(dir))
            .max(
                Comparator.comparing((Dir dir) -> dir.state == Tree.State.PRESENT)
                    .thenComparing(this::changed)
                    .thenComparing(Dir::path))
            .orElse(null);
    if (youngest == null) {
      return;
    }
    Set<Dir> back = new HashSet<>(partOf(youngest));
    back.addAll(before.where(dir -> demandOn(dir).compareTo(demand) > 0));
    for (int i = 0; i < before.dirs.size(); i++) {
      for (Dir dir : List.copyOf(back)) {
        dir.mounted.forEach(other -> back.addAll(before.membersOf(other)));
        back.addAll(before.where(dir::contains));
      }
    }
    if (youngest.state != Tree.State.PRESENT && before.root.grace() != null) {
      // What is set aside goes before anything else loses its grace.
      back.addAll(before.where(dir -> dir.state == Tree.State.PRESENT));
    }
    Predicate<Dir> stands = dir -> back.contains(dir) || !goes(dir);
    Predicate<Dir> isOnDisk = dir -> back.contains(dir) || action(dir) != Action.DELETE;
    require(
        back.stream().anyMatch(dir -> isWanted(dir, stands, isOnDisk)),
        "nothing goes once the budget or watermark is met",
        youngest);
  }

  /** Returns whether a budget or the disk would ask for a directory, if these were left. */
  private boolean isWanted(Dir dir, Predicate<Dir> stands, Predicate<Dir> isOnDisk) {
    return (dir.state == Tree.State.PRESENT && isOverCount(dir, stands))
        || needsSpace(dir, isOnDisk);
  }

  private boolean isOverCount(Dir dir, Predicate<Dir> stands) {
    Long most = policy(dir).maxCount();
    return most != null && count(other -> counts(other, dir) && stands.test(other)) > most;
  }

  private boolean needsSpace(Dir dir, Predicate<Dir> isOnDisk) {
    Long most = policy(dir).maxSize();
    long bytes = 0;
    boolean hasLinkedFile = false;
    for (Dir other : most == null ? List.<Dir>of() : before.where(isOnDisk)) {
      // A sandbox inside another table's counts for each of them that is not excluded.
      for (Dir top : other.outer == null ? List.of(other) : List.of(other, other.outer)) {
        boolean counts = counts(top, dir) && !top.main.isUnreadable && !isCarriedAtOnce(top);
        boolean isCounted = other.isHardLinked && hasLinkedFile;
        bytes += counts ? Dir.OWN_BYTES + (isCounted ? 0 : other.fileBytes) : 0;
        hasLinkedFile |= counts && other.isHardLinked;
      }
    }
    Watermarks marks = policy(dir).watermarks();
    if (marks == null || (most != null && bytes > most)) {
      return most != null && bytes > most;
    }
    DiskUsage usage =
        before
            .usageWith(isOnDisk.and(other -> !isUnderWay(other)))
            .less(before.elsewhere.bytes(), before.elsewhere.inodes());
    // The young sandboxes of a scene cannot make up a hundredth of so much.
    boolean isYoung = dir.state == Tree.State.PRESENT && !isExpired(dir) && !isOldest(dir);
    return (marks.needsBlocks(usage) && !(isYoung && marks.missingBytes(usage) > 1000 * Dir.BYTES))
        || (marks.needsInodes(usage) && !(isYoung && marks.missingInodes(usage) > 1000));
  }

  /** What {@code max-count} takes anyway may lose its grace. */
  private boolean isOldest(Dir dir) {
    return demandOn(dir) == Demand.COUNT;
  }

  private boolean areRivals(Dir one, Dir other) {
    return one.root.equals(other.root)
        && switch (policy(one).groupBy()) {
          case ROOT -> true;
          case PARENT -> one.group == other.group;
          case OWNER ->
              (one.main.isUnreadable || other.main.isUnreadable)
                  ? one.main.isUnreadable == other.main.isUnreadable
                  : one.group == other.group;
        };
  }

  /** A sandbox that is due is leaving, and one that cannot be read displaces no other. */
  private boolean isNewest(Dir dir) {
    Predicate<Dir> competes =
        one -> counts(one, dir) && one.state == Tree.State.PRESENT && !isDue(one);
    return isNewest(dir, competes) || isNewest(dir, competes.and(one -> !isDue(top(one))));
  }

  private boolean isNewest(Dir dir, Predicate<Dir> competes) {
    Comparator<Dir> byChange =
        Comparator.comparing(this::changed).thenComparing(one -> partOf(one).get(0).path());
    Comparator<Dir> byFiles = Comparator.comparing(this::fileUsed).thenComparing(byChange);
    return policy(dir).keepNewest() > 0
        && competes.test(dir)
        && Stream.of(byChange, byFiles)
            .anyMatch(
                order ->
                    count(
                            competes.and(
                                one -> !one.main.isUnreadable && order.compare(one, dir) > 0))
                        < policy(dir).keepNewest());
  }

  private Instant fileUsed(Dir dir) {
    return partOf(dir).stream().map(Dir::fileUsed).reduce(Instant.MIN, Times::latest);
  }

  private boolean counts(Dir dir, Dir rival) {
    return areRivals(dir, rival)
        && dir.isSandbox()
        && !before.holdsOtherTable(dir)
        && dir.state != Tree.State.TRASH
        && !dir.main.holds.containsKey(Question.EXCLUDE);
  }

  /** Counts sandboxes at their paths. */
  private long count(Predicate<Dir> which) {
    return before.where(which).stream()
        .filter(dir -> dir.state == Tree.State.PRESENT && (dir.isMatched || !isCarried(dir)))
        .map(dir -> dir.main)
        .distinct()
        .count();
  }

  private boolean isUnderWay(Dir dir) {
    return dir.state == Tree.State.TRASH
        && dir.holds.size() == 1
        && dir.approved != null
        && !dir.isUnreadable
        && dir.holds.values().iterator().next().reason() == Reason.LOCKED;
  }

  /** Returns the directories that share its fate: a deadline takes only the one that it names. */
  private List<Dir> partOf(Dir dir) {
    return before.membersOf(dir).stream().filter(other -> isDue(other) == isDue(dir)).toList();
  }

  private static boolean isDue(Dir dir) {
    return dir.due != null && !dir.due.isAfter(NOW);
  }

  /** Whoever sets a deadline in a live sandbox may have that directory, unless a rule keeps it. */
  private boolean isHeld(Dir dir) {
    for (Dir other : before.membersOf(dir)) {
      if (isLive(other) || other.isUnreadable) {
        return true;
      }
    }
    return isNewest(dir)
        || before.holdsOtherTable(dir)
        || (dir.isMatched && !isDue(dir) && isLive(top(dir), Question.LIFE))
        || before.where(one -> one.approved == null).stream()
            .anyMatch(one -> partOf(dir).stream().anyMatch(other -> other.contains(one)));
  }

  private boolean isLive(Dir dir) {
    return !dir.holds.isEmpty() || isLive(dir, Question.LIFE);
  }

  private boolean isLive(Dir dir, Question sign) {
    return dir.holds.containsKey(sign)
        || !before.where(one -> dir.contains(one) && one.comesAlive).isEmpty();
  }

  private static Dir top(Dir dir) {
    return dir.outer == null ? dir : dir.outer;
  }

  private boolean isCarried(Dir dir) {
    return dir.outer != null && goes(dir.outer);
  }

  /** A mount of the tree around it holds it until the importer has gone. */
  private boolean isCarriedAtOnce(Dir dir) {
    return isCarried(dir) && !isMountedBy(top(dir), other -> demandOn(other) != Demand.EXPIRY);
  }

  private Policy policy(Dir dir) {
    return before.policyOf(dir);
  }

  private boolean couldGo(Dir dir) {
    return !isHeld(dir)
        && (dir.isMatched || (isDue(dir) && !isHeld(top(dir))))
        && (!isDue(top(dir)) || dir.outer == null || !isHeld(top(dir)))
        && before.membersOf(dir).stream().allMatch(other -> other.approved == Action.DELETE);
  }

  private boolean isMountedBy(Dir dir, Predicate<Dir> importer) {
    List<Dir> needed = new ArrayList<>(before.membersOf(dir));
    if (dir.isSandbox() && !isDue(dir)) {
      needed.addAll(before.membersOf(top(dir)));
    }
    return before.where(importer).stream()
        .anyMatch(other -> other.mounted.stream().anyMatch(needed::contains));
  }

  /** Returns whether any demand could take it, and would gain by that. */
  private boolean isPlain(Dir dir) {
    return dir.isSandbox()
        && couldGo(dir)
        && isOldEnough(dir)
        && !isMountedBy(dir, any -> true)
        && before.membersOf(dir).stream().allMatch(one -> one.fileBytes > 0 && !one.isHardLinked)
        && latestDeadline(dir) == null;
  }

  private @Nullable Instant latestDeadline(Dir dir) {
    Instant latest = null;
    for (Dir other : before.dirs) {
      if (other.due != null
          && (other.sandbox().main.equals(dir.main)
              || dir.contains(other)
              || (other.contains(dir) && !isDue(dir)))) {
        latest = Times.latest(latest, other.due);
      }
    }
    return latest;
  }

  private boolean isExpired(Dir dir) {
    if (dir.state != Tree.State.PRESENT) {
      return dir.state == Tree.State.TRASH || !changed(dir).plus(before.graceOf(dir)).isAfter(NOW);
    }
    AgeLimit age = policy(dir).age();
    Instant due = latestDeadline(dir.sandbox());
    if (due != null && due.isAfter(NOW)) {
      if (age == null
          || due.isAfter(NOW.plus(age.advance(before.usage())))
          || holdsSetAsidePart(dir)) {
        return false;
      } else if (!isOldEnough(dir) && (dir.main.equals(dir) || !isDue(dir))) {
        return false;
      }
    }
    return partOf(dir).stream().allMatch(other -> other.due != null)
        || (age != null && isOlderThan(dir, maxAge(age, policy(dir).minAge())));
  }

  /** Headroom cuts no grace short. */
  private boolean holdsSetAsidePart(Dir dir) {
    return before.dirs.stream()
        .anyMatch(one -> one.isSetAsidePart() && one.sandbox().main.equals(dir.main));
  }

  private Duration maxAge(AgeLimit age, Duration minAge) {
    Duration shrunk = age.at(before.usage());
    return shrunk.compareTo(minAge) < 0 ? minAge : shrunk;
  }

  private boolean isOldEnough(Dir dir) {
    return isOlderThan(dir, policy(dir).minAge());
  }

  private boolean isOlderThan(Dir dir, Duration age) {
    Instant limit = Times.latest(dir.setAsideAt, NOW.minus(age));
    return partOf(dir).stream().noneMatch(other -> other.touched().isAfter(limit));
  }

  private Instant changed(Dir dir) {
    Instant latest = Times.latest(dir.setAsideAt, dir.written);
    for (Dir other : partOf(dir)) {
      latest = Times.latest(latest, other.written);
    }
    return latest;
  }

  private boolean isLimited() {
    return before.policy.maxRemovals() != null && words(result).containsValue("limit");
  }

  private Demand demandOn(Dir dir) {
    return result.get(dir.name) instanceof Decision.Go go ? go.demand() : Demand.EXPIRY;
  }

  private boolean goes(Dir dir) {
    return action(dir) != null;
  }

  private @Nullable Action action(Dir dir) {
    return result.get(dir.name) instanceof Decision.Go go ? go.action() : null;
  }

  /** Returns each fate as a report words it, such as "delete for age" or "pinned". */
  static Map<String, String> words(Map<String, Decision> fates) {
    Map<String, String> words = new TreeMap<>();
    fates.forEach(
        (name, fate) ->
            words.put(
                name,
                fate instanceof Decision.Go go
                    ? go.action() + " for " + go.motive()
                    : String.valueOf(((Decision.Keep) fate).verdict().reason())));
    return words;
  }

  private void require(boolean holds, String invariant, Object... about) {
    if (!holds) {
      throw new AssertionError(invariant + ": " + List.of(about) + " after " + words(result));
    }
  }
}
