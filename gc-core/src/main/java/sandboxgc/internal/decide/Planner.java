package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Decision.Go;
import sandboxgc.internal.decide.Decision.Keep;
import sandboxgc.internal.decide.KeepRules.Depth;
import sandboxgc.internal.decide.Plan.Lack;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * Decides about all the sandboxes of a run together: first what has expired, and then the oldest of
 * the rest while a budget or a disk asks for more. It takes the least, and asks for no fact that
 * cannot change the plan.
 *
 * <p>Where a plan is not shown, a sandbox that bears on no other is planned to go once its top says
 * so. The run asks the rest of the {@link KeepRules} anyway, just before it acts.
 */
public final class Planner {
  private static final List<Demand> OF_THE_YOUNG =
      List.of(Demand.COUNT, Demand.SIZE, Demand.PRESSURE);

  /** The oldest are read in batches, each four times what is known, so few passes are needed. */
  private static final int LEAST_BATCH = 16;

  private static final int BATCH_GROWTH = 4;

  private static final List<Shortage> OF_A_DISK = List.of(Shortage.INODES, Shortage.BLOCKS);

  /** The first two find out which deletions would be in vain. */
  private enum Pass {
    TRIAL,
    WITHOUT_LIMITS,
    /** Counts every freed block at once, as the run will when it measures the disk. */
    LAST
  }

  private final Goal goal;
  private final KeepRules rules;
  private final List<Sandbox> sandboxes;
  private final Map<String, Disk> disks;
  private final Pass pass;
  private final Set<Lack> hopeless;

  /** The sandboxes that would free space only together with others, which are not needed. */
  private final Set<Integer> futile;

  private final List<Decision> decisions = new ArrayList<>();
  private final List<Plan.Need> needs = new ArrayList<>();
  private final List<Integer> counted = new ArrayList<>();
  private final List<Integer> candidates = new ArrayList<>();
  private final Tally tally;
  private final Units units;
  private final Map<String, DiskUsage> beforeTheYoung = new HashMap<>();
  private final Set<Units.Unit> missedTheirTurn = new HashSet<>();
  private final List<Units.Unit> takenToHelp = new ArrayList<>(0);
  private boolean metLimit;

  private Planner(
      Goal goal,
      List<Sandbox> sandboxes,
      Map<String, Disk> disks,
      Pass pass,
      Set<Lack> hopeless,
      Set<Integer> futile) {
    this.futile = futile;
    this.goal = goal;
    this.sandboxes = sandboxes;
    this.disks = disks;
    this.pass = pass;
    this.hopeless = hopeless;
    // Mounts between sandboxes are edges between units here.
    rules = new KeepRules(goal, importer -> true);
    tally = new Tally(disks);
    units = new Units(sandboxes, decisions);
  }

  /**
   * Returns the plan, or what must be read first.
   *
   * @param foundHopeless by this run's last plan; the sandboxes that showed it may be gone by now
   */
  public static Plan plan(
      Goal goal, List<Sandbox> sandboxes, Map<String, Disk> disks, Set<Lack> foundHopeless) {
    // What one root spares no longer helps another, which may be hopeless in turn.
    Set<Lack> hopeless = new HashSet<>(foundHopeless);
    Set<Integer> futile = new HashSet<>();
    while (true) {
      Planner planner = new Planner(goal, sandboxes, disks, Pass.TRIAL, hopeless, futile);
      Plan plan = planner.plan();
      if (!plan.needs().isEmpty()
          || (planner.beforeTheYoung.isEmpty() && planner.takenToHelp.isEmpty())) {
        return plan;
      }
      Set<String> disksOfTheYoung = planner.beforeTheYoung.keySet();
      if (planner.metLimit) {
        planner = new Planner(goal, sandboxes, disks, Pass.WITHOUT_LIMITS, hopeless, futile);
        Plan unlimited = planner.plan();
        if (!unlimited.needs().isEmpty()) {
          return unlimited;
        }
      }
      if (!hopeless.addAll(planner.findHopeless(disksOfTheYoung))
          && !futile.addAll(planner.findFutile())) {
        return planner.takenToHelp.isEmpty()
            ? plan
            : new Planner(goal, sandboxes, disks, Pass.LAST, hopeless, futile).plan();
      }
    }
  }

  private Plan plan() {
    List<Runnable> stages =
        List.of(
            this::judgeTops,
            this::count,
            this::spareTheNewest,
            this::spareWhatWasLeftOut,
            this::findCandidates,
            this::judgeWhatBearsOnOthers,
            this::takeExpired,
            () -> takeOldest(Demand.COUNT, units.all()),
            () -> takeOldest(Demand.SIZE, units.all()),
            () -> takeOldest(Demand.PRESSURE, units.all()),
            this::blameImporters);
    for (Runnable stage : stages) {
      stage.run();
      if (!needs.isEmpty()) {
        return new Plan(needs, List.of(), List.of(), Map.of(), Map.of(), Map.of(), Set.of());
      }
    }
    return units.toPlan(tally.usages(), Set.copyOf(hopeless));
  }

  private void judgeTops() {
    for (int i = 0; i < sandboxes.size(); i++) {
      Sandbox sandbox = sandboxes.get(i);
      Sandbox.Ended ended = sandbox.ended();
      decisions.add(
          ended != null
              ? ended.result()
              : goal.isByHand()
                  ? new AgeRules(goal, sandbox, Demand.EXPIRY).judge(Depth.QUICK)
                  : judge(i, Demand.EXPIRY, Depth.QUICK, null));
    }
  }

  /**
   * Every sandbox that is there counts, live and pinned ones too, unless it is excluded or leaving.
   */
  private void count() {
    for (int i = 0; i < sandboxes.size(); i++) {
      Sandbox sandbox = sandboxes.get(i);
      if (decisions.get(i) instanceof Keep keep
          && (keep.verdict().outcome() == Outcome.ABSENT
              || keep.verdict().reason() == Reason.EXCLUDED)) {
        continue;
      }
      if (isUnderWay(sandbox)) {
        continue;
      }
      Sandbox.Ended ended = sandbox.ended();
      if (ended == null && Group.needsOwner(sandbox) && sandbox.lacks(Question.OWNER)) {
        judge(i, Demand.EXPIRY, Depth.QUICK, Question.OWNER);
      } else if (ended == null && Tally.hasSizeBudget(sandbox)) {
        judge(i, Demand.EXPIRY, Depth.QUICK, Question.SIZE);
      }
      // A pin or a pause is asked first, and must not hide that a sandbox is due.
      if (ended == null && Newest.howMany(sandbox) > 0 && sandbox.lacks(Question.DEADLINES)) {
        judge(i, Demand.EXPIRY, Depth.QUICK, Question.DEADLINES);
      }
      counted.add(i);
      tally.add(sandbox);
    }
    // Only now, since a sandbox that has gone also shrinks the one around it.
    for (int index : counted) {
      Sandbox sandbox = sandboxes.get(index);
      Sandbox.Ended ended = sandbox.ended();
      if (ended != null && ended.isSpent()) {
        leave(sandbox, ended.result().verdict().outcome() != Outcome.SET_ASIDE, true);
        // What went as a part of another tree was no removal of its own.
        if (sandbox.members().stream()
            .anyMatch(tree -> tree.path().equals(ended.result().cause()))) {
          tally.spend(sandbox);
        } else {
          tally.drop(sandbox);
        }
      }
    }
  }

  /** A group is walked to find its newest only if one of it could go. */
  private void spareTheNewest() {
    for (List<Integer> rivals : Newest.rivals(sandboxes, counted, goal.now())) {
      long places = Newest.howMany(sandboxes.get(rivals.get(0)));
      if (rivals.stream().noneMatch(this::isCandidate)) {
        continue;
      }
      for (int index : rivals.size() > places ? rivals : List.<Integer>of()) {
        if (sandboxes.get(index).ended() == null) {
          judge(index, Demand.EXPIRY, Depth.QUICK, Question.AGE);
        }
      }
      Verdict newest = Verdict.kept(Reason.NEWEST, "keep-newest is " + places);
      Newest.among(sandboxes, rivals, goal.now()).stream()
          .filter(this::isCandidate)
          .forEach(index -> keep(index, newest));
    }
  }

  /** A deadline takes the sandboxes in its tree along, so a confirmed plan must have each. */
  private void spareWhatWasLeftOut() {
    if (goal.approved() == null) {
      return;
    }
    Map<BytePath, BytePath> leftOutBelow = new HashMap<>();
    for (Sandbox sandbox : sandboxes) {
      for (Tree tree : sandbox.members()) {
        if (tree.state() != Tree.State.TRASH && rules.isLeftOut(tree)) {
          Ancestors.andSelf(tree.path().parent())
              .forEach(above -> leftOutBelow.putIfAbsent(above, tree.path()));
        }
      }
    }
    for (int i = 0; i < sandboxes.size(); i++) {
      for (Tree tree : sandboxes.get(i).members()) {
        BytePath inner = leftOutBelow.get(tree.path());
        if (inner != null && !rules.isLeftOut(tree) && isCandidate(i)) {
          keep(i, KeepRules.LEFT_OUT.about(inner));
        }
      }
    }
  }

  private boolean isCandidate(int index) {
    return decisions.get(index) instanceof Go || earlyDemand(index) != null;
  }

  /** Finds the sandboxes that some demand may take, and asks how they are tied to each other. */
  private void findCandidates() {
    for (int i = 0; i < sandboxes.size(); i++) {
      if (isCandidate(i)) {
        candidates.add(i);
        if (sandboxes.get(i).lacks(Question.TIES)) {
          needs.add(new Plan.Need(i, Demand.EXPIRY, Depth.QUICK, Question.TIES));
        }
      }
    }
  }

  /** Returns an unmet demand that may take a sandbox before its time, or null. */
  private @Nullable Demand earlyDemand(int index) {
    for (Demand demand : OF_THE_YOUNG) {
      if (tally.wants(demand, sandboxes.get(index))
          && onlyWaitsForItsTime(index)
          && judge(index, demand, Depth.QUICK, null) instanceof Go) {
        return demand;
      }
    }
    return null;
  }

  private boolean onlyWaitsForItsTime(int index) {
    return sandboxes.get(index).ended() == null && decisions.get(index).onlyWaitsForItsTime();
  }

  private void judgeWhatBearsOnOthers() {
    for (int index : candidates) {
      Sandbox sandbox = sandboxes.get(index);
      boolean isTied = sandbox.trees().stream().anyMatch(tree -> tree.ties().isTied());
      // A deadline also takes the sandboxes in a tree, which may count under another table.
      if (decisions.get(index) instanceof Go go
          && (isTied
              || tally.follows(sandbox)
              || (go.motive() == Motive.DEADLINE && tally.followsAny())
              || isUnderWay(sandbox)
              || goal.shows(sandbox))) {
        decisions.set(index, judge(index, Demand.EXPIRY, Depth.FULL, sizeIfNeeded(sandbox)));
        leaveIfUnderWay(index);
      }
      Demand early = isTied ? earlyDemand(index) : null;
      if (early != null) {
        judge(index, early, Depth.FULL, null);
      }
    }
  }

  private void takeExpired() {
    units.form(candidates);
    // What is named by hand goes in the order given.
    Stream<Units.Unit> inOrder =
        goal.isByHand()
            ? units.all().stream()
            : units.all().stream().map(this::rank).sorted().map(Ranked::unit);
    inOrder
        .sorted(Comparator.comparingInt(units::depth))
        .forEachOrdered(unit -> takeIfExpired(unit, new ArrayList<>(0)));
    units.carry(this::leaveWithAnother);
  }

  /** Takes a unit if nothing but its importers keeps it, and then those that waited for it. */
  private void takeIfExpired(Units.Unit first, Collection<Units.Unit> freed) {
    for (Deque<Units.Unit> next = new ArrayDeque<>(List.of(first)); !next.isEmpty(); ) {
      Units.Unit unit = next.remove();
      if (units.isFree(unit)) {
        if (!unit.isTaken()
            && unit.sandboxes().stream().allMatch(index -> decisions.get(index) instanceof Go)
            && !isRefused(unit)) {
          take(unit);
          unit.waiting().stream().filter(missedTheirTurn::contains).forEach(next::add);
        }
        freed.add(unit);
      } else {
        missedTheirTurn.add(unit);
      }
    }
  }

  /**
   * What is set aside goes first, then what would be set aside now, and last what is young. Returns
   * the units that have lost their last importer.
   */
  private List<Units.Unit> takeOldest(Demand demand, List<Units.Unit> among) {
    List<Units.Unit> allFreed = new ArrayList<>(0);
    Queue<Ranked> queue = new PriorityQueue<>();
    Consumer<Units.Unit> enqueue = unit -> queue.add(rank(unit));
    among.stream().filter(unit -> isWanted(unit, demand)).forEach(enqueue);
    Relief relief =
        new Relief(
            sandboxes,
            units,
            this::isNeededFor,
            unit -> !futile.containsAll(unit.sandboxes()) && gos(unit, demand) != null,
            this::wouldBeDeleted);
    int known = 0;
    while (!queue.isEmpty() && needs.size() <= Math.max(LEAST_BATCH, BATCH_GROWTH * known)) {
      Ranked next = queue.remove();
      Units.Unit unit = next.unit();
      if (!isWanted(unit, demand) || !units.isFree(unit)) {
        continue;
      }
      // An importer leaves first, so its grace is cut first. That may be enough.
      List<Units.Unit> first =
          unit.importers().stream()
              .filter(other -> isWanted(other, demand))
              .filter(other -> demand != Demand.PRESSURE || relief.comesFrom(other))
              .toList();
      if (!first.isEmpty()) {
        first.forEach(other -> queue.add(next.passedTo(other)));
        continue;
      }
      int asked = needs.size();
      List<Go> gos = gos(unit, demand);
      boolean helps =
          gos != null && (demand != Demand.PRESSURE || !needs.isEmpty() || relief.comesFrom(unit));
      // Nothing is read for a unit that the limit stops anyway.
      if ((helps || needs.size() > asked) && !unit.isTaken() && isRefused(unit)) {
        needs.subList(asked, needs.size()).clear();
        continue;
      }
      // With facts missing, an older sandbox may yet be enough. The rest only adds to the needs.
      if (!needs.isEmpty()) {
        continue;
      }
      known++;
      if (gos == null) {
        unit.sandboxes().forEach(index -> noteWhyItStays(index, demand));
      } else if (!helps) {
        unit.sandboxes().forEach(this::noteThatItFreesNothing);
      } else {
        if (demand == Demand.PRESSURE && pass != Pass.LAST && !relief.freesAlone(unit)) {
          takenToHelp.add(unit);
          unit.sandboxes().stream().map(sandboxes::get).forEach(tally::withhold);
        }
        takeEarly(unit, gos, demand);
        List<Units.Unit> freed = takeWhatWaitedFor(unit, demand);
        freed.forEach(enqueue);
        allFreed.addAll(freed);
      }
    }
    return allFreed;
  }

  /** Age and the earlier demands had to pass over what a unit has mounted, so they come again. */
  private List<Units.Unit> takeWhatWaitedFor(Units.Unit unit, Demand demand) {
    List<Units.Unit> freed = new ArrayList<>(0);
    unit.waiting().forEach(waiting -> takeIfExpired(waiting, freed));
    if (freed.stream().anyMatch(units::mayCarry)) {
      units.carry(this::leaveWithAnother);
    }
    for (int i = 0; !freed.isEmpty() && OF_THE_YOUNG.get(i) != demand; i++) {
      freed.addAll(takeOldest(OF_THE_YOUNG.get(i), freed));
    }
    return freed;
  }

  private boolean isWanted(Units.Unit unit, Demand demand) {
    for (int index : unit.sandboxes()) {
      if (wants(demand, index) && mayBeTakenBy(demand, unit, index)) {
        return true;
      }
    }
    return false;
  }

  /** Pressure leaves a disk alone where removals do not help, or those of the young would not. */
  private boolean wants(Demand demand, int index) {
    Sandbox sandbox = sandboxes.get(index);
    return tally.wants(demand, sandbox)
        && (demand != Demand.PRESSURE
            || (requireNonNull(disks.get(sandbox.disk())).stopped() == null
                && (isNeededFor(Shortage.BLOCKS, index) || isNeededFor(Shortage.INODES, index))));
  }

  private boolean isNeededFor(Shortage shortage, int index) {
    Sandbox sandbox = sandboxes.get(index);
    return tally.wants(Demand.PRESSURE, sandbox)
        && requireNonNull(sandbox.root()).missing(shortage, tally.usage(sandbox.disk())) > 0
        && !(isYoung(index) && hopeless.contains(new Lack(sandbox.root(), shortage)));
  }

  /** Setting a sandbox aside frees no space. */
  private boolean mayBeTakenBy(Demand demand, Units.Unit unit, int index) {
    return unit.isTaken()
        ? demand.needsSpace() && isSetAsideByChoice(index)
        : onlyWaitsForItsTime(index)
            && !(demand.needsSpace() && rules.isOnlyToBeSetAside(sandboxes.get(index)));
  }

  /** Takes a sandbox that could go. Only its own root's pressure cuts its grace. */
  private boolean wouldBeDeleted(int index) {
    Sandbox sandbox = sandboxes.get(index);
    return isDeleted(index)
        || (tally.wants(Demand.PRESSURE, sandbox) && !rules.isOnlyToBeSetAside(sandbox));
  }

  private boolean isDeleted(int index) {
    return decisions.get(index) instanceof Go go && go.action() == Action.DELETE;
  }

  private boolean isYoung(int index) {
    return sandboxes.get(index).isPresent() && !(decisions.get(index) instanceof Go);
  }

  private boolean isSetAsideByChoice(int index) {
    return decisions.get(index) instanceof Go go
        && go.action() == Action.SET_ASIDE
        && !rules.isOnlyToBeSetAside(sandboxes.get(index));
  }

  /** Returns how each sandbox of a unit would go under a demand, or null if one may not. */
  private @Nullable List<Go> gos(Units.Unit unit, Demand demand) {
    List<Go> gos = new ArrayList<>();
    for (int index : unit.sandboxes()) {
      Sandbox sandbox = sandboxes.get(index);
      Decision decision =
          onlyWaitsForItsTime(index) && wants(demand, index)
              ? judge(index, demand, Depth.FULL, sizeIfNeeded(sandbox))
              : decisions.get(index);
      if (decision instanceof Go go) {
        gos.add(go);
      }
    }
    return gos.size() == unit.sandboxes().size() ? gos : null;
  }

  private void takeEarly(Units.Unit unit, List<Go> gos, Demand demand) {
    if (demand.needsSpace()) {
      units.noteDeletedForSpace(unit);
    }
    for (int i = 0; i < gos.size(); i++) {
      int index = unit.sandboxes().get(i);
      Sandbox sandbox = sandboxes.get(index);
      if (demand == Demand.PRESSURE && tally.wants(demand, sandbox)) {
        units.noteForRoom(unit, requireNonNull(sandbox.root()));
        if (isYoung(index)) {
          beforeTheYoung.putIfAbsent(sandbox.disk(), tally.usage(sandbox.disk()));
        }
      }
      Go go = gos.get(i);
      decisions.set(index, go);
      if (demand.needsSpace() && tally.wants(demand, sandbox) && isSetAsideByChoice(index)) {
        decisions.set(index, new Go(Action.DELETE, go.motive(), go.demand(), go.why()));
        if (unit.isTaken()) {
          tally.free(sandbox, false);
        }
      }
    }
    if (!unit.isTaken()) {
      take(unit);
    }
  }

  private void take(Units.Unit unit) {
    units.take(unit);
    for (int index : unit.sandboxes()) {
      tally.spend(sandboxes.get(index));
      leave(sandboxes.get(index), isDeleted(index), false);
    }
  }

  private void leave(Sandbox sandbox, boolean isDeleted, boolean isOffTheDisk) {
    tally.vacate(sandbox);
    if (isDeleted) {
      tally.free(sandbox, isOffTheDisk);
    }
  }

  private void leaveWithAnother(int index) {
    leave(sandboxes.get(index), isDeleted(index), true);
    tally.drop(sandboxes.get(index));
  }

  /** Nothing young goes while a removal that is under way would do. */
  private void leaveIfUnderWay(int index) {
    Sandbox sandbox = sandboxes.get(index);
    if (isUnderWay(sandbox)) {
      leave(sandbox, true, false);
    }
  }

  private static boolean isUnderWay(Sandbox sandbox) {
    for (Tree tree : sandbox.members()) {
      if (tree.knows(Question.UNDER_WAY)) {
        return true;
      }
    }
    return false;
  }

  private boolean isRefused(Units.Unit unit) {
    Verdict limit =
        pass != Pass.WITHOUT_LIMITS
            ? tally.refusal(unit.sandboxes().stream().map(sandboxes::get).toList())
            : null;
    if (limit != null) {
      metLimit = true;
      unit.sandboxes().forEach(index -> keep(index, limit));
    }
    return limit != null;
  }

  private void noteWhyItStays(int index, Demand demand) {
    if (onlyWaitsForItsTime(index)
        && rules.judge(sandboxes.get(index), demand, Depth.FULL) instanceof Keep keep
        && keep.verdict().reason() != Reason.YOUNG) {
      decisions.set(index, keep);
      leaveIfUnderWay(index);
    }
  }

  /**
   * A sandbox that an unmet demand would take, but for a mount of its files, is kept by that mount
   * and not by its age. {@link Units#toPlan} names the mount.
   */
  private void blameImporters() {
    for (Units.Unit unit : units.all()) {
      if (unit.isTaken() || (unit.sandboxes().size() == 1 && units.isFree(unit))) {
        continue;
      }
      List<Decision> ifFree = unit.sandboxes().stream().map(this::ifNotImported).toList();
      if (!units.isFree(unit) || !ifFree.stream().allMatch(Go.class::isInstance)) {
        for (int i = 0; i < ifFree.size(); i++) {
          decisions.set(unit.sandboxes().get(i), ifFree.get(i));
        }
      }
    }
  }

  private Decision ifNotImported(int index) {
    for (Demand demand : OF_THE_YOUNG) {
      if (onlyWaitsForItsTime(index)
          && wants(demand, index)
          && rules.judge(sandboxes.get(index), demand, Depth.FULL) instanceof Go go) {
        return go;
      }
    }
    return decisions.get(index);
  }

  private void noteThatItFreesNothing(int index) {
    if (decisions.get(index) instanceof Keep keep) {
      keep(index, keep.verdict().and("removing it would free nothing on this filesystem"));
    }
  }

  private void keep(int index, Verdict verdict) {
    decisions.set(index, new Keep(sandboxes.get(index).first().path(), verdict));
  }

  /** Returns what stays short, and is hardly eased by all the young sandboxes of its disk. */
  private Set<Lack> findHopeless(Set<String> disksOfTheYoung) {
    Set<Lack> found = new HashSet<>();
    for (Sandbox sandbox : sandboxes) {
      if (disksOfTheYoung.contains(sandbox.disk()) && tally.wants(Demand.PRESSURE, sandbox)) {
        // Without a limit, there may be no young sandbox left to take.
        DiskUsage before = beforeTheYoung.getOrDefault(sandbox.disk(), tally.usage(sandbox.disk()));
        SweptRoot root = requireNonNull(sandbox.root());
        for (Shortage shortage : OF_A_DISK) {
          long missing = root.missing(shortage, before);
          long left = root.missing(shortage, tally.usage(sandbox.disk()));
          if (Shortage.isHopeless(missing, missing - left)) {
            found.add(new Lack(root, shortage));
          }
        }
      }
    }
    return found;
  }

  private List<Integer> findFutile() {
    return new Relief(sandboxes, units, this::isNeededFor, Units.Unit::isTaken, this::isDeleted)
        .helpingNobody(takenToHelp);
  }

  /** Measuring a sandbox also gives its age, which orders one that is due under a limit. */
  private @Nullable Question sizeIfNeeded(Sandbox sandbox) {
    return tally.isOnFullDisk(sandbox)
            || tally.isSized(sandbox.enclosing())
            || (Tally.hasLimit(sandbox) && sandbox.ownDeadline() != null)
        ? Question.SIZE
        : null;
  }

  /** Asks the keep rules, and notes a need if they or a further question lack a fact. */
  private Decision judge(int index, Demand demand, Depth depth, @Nullable Question also) {
    Sandbox sandbox = sandboxes.get(index);
    Decision decision = rules.judge(sandbox, demand, depth);
    if (decision instanceof Decision.Need || (also != null && sandbox.lacks(also))) {
      needs.add(new Plan.Need(index, demand, depth, also));
    }
    // It has not been counted, so it must not go just because the other removal has failed.
    return decision instanceof Go && depth == Depth.FULL && isUnderWay(sandbox)
        ? new Keep(
            sandbox.first().path(),
            Verdict.kept(Reason.LOCKED, "another collector was removing it"))
        : decision;
  }

  /** The turn of a unit, which is that of its last sandbox. */
  private record Ranked(Turn turn, int depth, Instant since, BytePath path, Units.Unit unit)
      implements Comparable<Ranked> {
    private static final Comparator<Ranked> ORDER =
        Comparator.comparing(Ranked::turn)
            .thenComparingInt(Ranked::depth)
            .thenComparing(Ranked::since)
            .thenComparing(Ranked::path);

    Ranked passedTo(Units.Unit other) {
      return new Ranked(turn, depth, since, path, other);
    }

    @Override
    public int compareTo(Ranked other) {
      return ORDER.compare(this, other);
    }
  }

  private enum Turn {
    LEFTOVER,
    EXPIRED,
    YOUNG
  }

  /**
   * Until a sandbox has been walked, its time is a lower bound. So the first in the queue that has
   * been walked is the oldest, and the younger ones need no walk.
   */
  private Ranked rank(Units.Unit unit) {
    Ranked last = null;
    for (int index : unit.sandboxes()) {
      Sandbox sandbox = sandboxes.get(index);

      Turn turn =
          !sandbox.isPresent()
              ? Turn.LEFTOVER
              : decisions.get(index) instanceof Go || sandbox.isDue(goal.now())
                  ? Turn.EXPIRED
                  : Turn.YOUNG;
      Instant since = goal.kind() == Goal.Kind.COLLECT ? sandbox.ownDeadline() : sandbox.changed();
      Ranked own =
          new Ranked(
              turn,
              units.depth(unit),
              Times.latest(since, requireNonNullElse(sandbox.setAsideAt(), Instant.MIN)),
              sandbox.first().path(),
              unit);
      last = last == null || own.compareTo(last) > 0 ? own : last;
    }
    return requireNonNull(last);
  }
}
