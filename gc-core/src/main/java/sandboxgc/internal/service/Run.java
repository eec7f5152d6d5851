package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.Stage;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.execute.Throttle;
import sandboxgc.internal.execute.TreeRemoval;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SteadyClock;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Rows;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.CommandRecords;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.LoopDevicesToDetach;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Observer;
import sandboxgc.internal.observe.Rivals;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.observe.Survey;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * The one loop behind every way in: it plans, carries out the units that are ready, and plans the
 * rest again if a unit has ended otherwise than planned, or a full disk has been measured anew.
 */
final class Run {
  private static final Logger LOG = LoggerFactory.getLogger(Run.class);
  private static final long RATE_PER_TREE = 5_000;

  /**
   * What a run did, or would do.
   *
   * @param plan the last one, in which each sandbox has its final decision unless the run was dry
   * @param rows one for each member
   */
  record Done(Plan plan, Map<BytePath, Result> rows) {}

  /** What a way in adds to a run. It is called on the run's own thread, unless it only answers. */
  interface Listener {
    /** Returns whether a later run would find trash in this directory. */
    default boolean canFindTrashIn(BytePath directory) {
      return true;
    }

    /** Hears of the trees that a plan is about to take. */
    default void planned(List<BytePath> trees) {}

    /** Hears the rows of trees that are gone while others are under way; often of none. */
    void gone(List<Result> rows);
  }

  private final Survey survey;
  private final Observer observer;
  private final Node node;
  private final Listener listener;

  private final Map<BytePath, Result> rows = new HashMap<>();
  private final Map<String, DiskWatch> disks = new HashMap<>();
  private final Map<Long, Throttle> throttles = new HashMap<>();
  private final Map<BytePath, String> stamps = new ConcurrentHashMap<>();
  private final LoopDevicesToDetach devices = new LoopDevicesToDetach();
  private final Queue<UnitRun> finished = new ConcurrentLinkedQueue<>();
  private final Set<UnitRun> settled = new HashSet<>();
  private final LongAdder entries = new LongAdder();
  private int planned;
  private boolean isSurprised;
  private long rivalsReadNanos = System.nanoTime();

  Run(Survey survey, Listener listener) {
    this.survey = survey;
    this.listener = listener;
    observer = survey.observer();
    node = observer.node();
    for (RootScan root : observer.roots()) {
      if (root.swept().isUnderPressure()) {
        disks.computeIfAbsent(
            root.swept().disk(),
            disk -> new DiskWatch(node, root.root(), requireNonNull(survey.disks().get(disk))));
      }
    }
  }

  Done run() {
    Plan plan = survey.plan();
    if (observer.request().options().dryRun()) {
      return log(new Done(plan, survey.foresee(plan)));
    }
    while (!plan.units().isEmpty()) {
      isSurprised = false;
      boolean hasSetAside = carryOut(plan);
      if ((!isSurprised && disks.isEmpty()) || Thread.currentThread().isInterrupted()) {
        break;
      }
      // Setting aside takes some room. The next sweep gets that from what is set aside by then.
      if (!hasSetAside) {
        disks.forEach((disk, watch) -> survey.update(disk, watch.measured()));
      }
      plan = survey.planTheRestOf(plan);
    }
    return log(new Done(plan, survey.rows(plan, rows)));
  }

  /** Takes the next stage. Returns whether that only set aside, on a full disk. */
  private boolean carryOut(Plan plan) {
    planned = settled.size() + plan.units().size();
    listener.planned(
        plan.units().stream()
            .flatMap(unit -> unit.sandboxes().stream())
            .flatMap(index -> survey.sandboxes().get(index).members().stream())
            .map(Tree::path)
            .toList());
    Stage stage = Stage.next(plan, survey.sandboxes(), disks::containsKey);
    Rivals rivals = new Rivals(survey, plan, rivalsReadNanos);
    stage.waves().forEach(wave -> sideBySide(plan, rivals, wave));
    if (!stage.forRoom().isEmpty()) {
      inTurn(plan, rivals, stage.forRoom());
    }
    if (!isSurprised) {
      sideBySide(plan, rivals, stage.toSetAside());
    }
    rivals.changed().forEach(survey::update);
    isSurprised |= !rivals.changed().isEmpty();
    rivalsReadNanos = rivals.readNanos();
    return stage.waves().isEmpty() && stage.forRoom().isEmpty();
  }

  private Sandbox firstOf(Plan.Unit unit) {
    return survey.sandboxes().get(unit.sandboxes().get(0));
  }

  /** Each round starts from a new scan, so the mount table is read per round and not per mount. */
  private void sideBySide(Plan plan, Rivals rivals, List<Plan.Unit> units) {
    for (List<Plan.Unit> alike : observer.byOptions(units, this::firstOf)) {
      Options options = observer.optionsOf(firstOf(alike.get(0)));
      // At a low rate, more trees under way would only be half deleted for longer.
      long width = options.rate() == 0 ? options.threads() : 1 + options.rate() / RATE_PER_TREE;
      // Commands that hang can take up every worker, so the trees that need none go first.
      Map<Boolean, List<Plan.Unit>> byCommand =
          alike.stream().collect(Collectors.groupingBy(this::runsCommand));
      List<UnitRun> round =
          Stream.concat(
                  byCommand.getOrDefault(false, List.of()).stream(),
                  byCommand.getOrDefault(true, List.of()).stream())
              .map(unit -> new UnitRun(this, survey, rivals, plan, unit))
              .toList();
      while (!round.isEmpty()) {
        round =
            perform(
                plan, round, options, (int) Math.min(options.threads(), width), UnitRun::attempt);
        if (!round.isEmpty()) {
          observer.snapshots().dropBefore(System.nanoTime());
        }
      }
    }
  }

  private boolean runsCommand(Plan.Unit unit) {
    return observer.sources().roots().positionsOf(firstOf(unit).first().path()).stream()
        .map(position -> position.root().given())
        .anyMatch(root -> root.beforeDelete() != null || root.liveCommand() != null);
  }

  /** Takes units one at a time, each only if a new measurement shows that its disk needs it. */
  private void inTurn(Plan plan, Rivals rivals, List<Plan.Unit> units) {
    AtomicBoolean stop = new AtomicBoolean();
    perform(
        plan,
        units.stream().map(unit -> new UnitRun(this, survey, rivals, plan, unit)).toList(),
        observer.optionsOf(firstOf(units.get(0))),
        1,
        (unit, heartbeat) -> {
          SweptRoot root = requireNonNull(unit.unit().forRoomIn());
          DiskWatch disk = requireNonNull(disks.get(root.disk()));
          if (stop.get() || !disk.needsRoom(root, heartbeat)) {
            stop.set(true);
            return false;
          }
          while (!unit.attempt(heartbeat)) {
            observer.snapshots().dropBefore(System.nanoTime());
          }
          unit.parts().forEach(part -> note(disk, part));
          return true;
        });
  }

  private static void note(DiskWatch disk, UnitRun.Part part) {
    for (int i = 0; i < part.members.size(); i++) {
      UnitRun.Member member = part.members.get(i);
      Verdict verdict = requireNonNull(member.verdict);
      if (verdict.outcome() == Outcome.REMOVED) {
        disk.removed(part.sandbox.members().get(i).size());
      } else if (verdict.outcome().stays() && member.removal.hasLostFiles()) {
        disk.deletedInPart(part.sandbox.members().get(i).size(), verdict);
        return;
      } else if (verdict.outcome().stays() && member.removal.hasLostMountsOrJob()) {
        disk.failedMidway(verdict);
        return;
      }
    }
  }

  /** Makes a step on each unit. Returns those for which the step said that they have not ended. */
  private List<UnitRun> perform(
      Plan plan,
      List<UnitRun> units,
      Options options,
      int width,
      Workers.Step<UnitRun, Boolean> step) {
    Runnable tick =
        () -> {
          settleFinished(plan);
          options.progress().update(settled.size(), planned, entries.sum());
        };
    List<StepResult<Boolean>> results =
        node.watchdog()
            .workers(options)
            .map(
                units,
                (unit, heartbeat) -> step.run(unit, heartbeat) && finished.add(unit),
                width,
                tick);
    List<UnitRun> again = new ArrayList<>(0);
    for (int i = 0; i < units.size(); i++) {
      if (results.get(i) instanceof StepResult.Stopped<Boolean> stopped) {
        units.get(i).end(stopped.verdict());
        finished.add(units.get(i));
      } else if (!results.get(i).orRefuse()) {
        again.add(units.get(i));
      }
    }
    settleFinished(plan);
    return again;
  }

  private void settleFinished(Plan plan) {
    List<Result> gone = new ArrayList<>();
    for (UnitRun unit = finished.poll(); unit != null; unit = finished.poll()) {
      if (settled.add(unit)) {
        unit.parts().forEach(part -> settle(plan, part, gone));
      }
    }
    listener.gone(gone);
  }

  /** Writes the rows of a sandbox and of what went with it, and tells the survey. */
  private void settle(Plan plan, UnitRun.Part part, List<Result> gone) {
    Decision.Keep end = null;
    boolean isSpent = false;
    for (int i = 0; i < part.members.size(); i++) {
      UnitRun.Member member = part.members.get(i);
      Verdict verdict =
          requireNonNull(member.verdict)
              .and(member.removal.isTouched() ? part.sandbox.members().get(i).note() : "");
      boolean hasGone = !verdict.outcome().stays() && verdict.outcome() != Outcome.ABSENT;
      Result row =
          hasGone
              ? member
                  .removal
                  .result(Verdict.of(verdict.outcome(), part.go.why()).and(verdict.detail()))
                  .with(part.action, part.go.motive())
              : member.removal.result(verdict);
      rows.put(member.path, row);
      CommandRecords.Begun begun = member.begun;
      if (begun != null) {
        node.commands().noteCutShort(begun, observer.optionsOf(part.sandbox));
      }
      if (Reports.hasLeft(row)) {
        gone.add(row);
      }
      for (int index : hasGone ? carriedBy(plan, member.path) : List.<Integer>of()) {
        Sandbox inner = survey.sandboxes().get(index);
        for (Tree tree : inner.members()) {
          Result nested = Rows.nested(tree.path(), row, member.removal.usageOf(tree.path()));
          rows.put(tree.path(), nested);
          gone.add(nested);
        }
        survey.update(
            index, inner.endedAs(new Sandbox.Ended(new Decision.Keep(member.path, verdict), true)));
      }
      isSurprised |= !hasGone;
      isSpent |= hasGone || member.removal.hasLostMountsOrJob() || member.removal.hasLostFiles();
      if (end == null || (row.outcome().stays() && !end.verdict().outcome().stays())) {
        end = new Decision.Keep(member.path, Verdict.of(row));
      }
    }
    survey.update(
        part.index, part.sandbox.endedAs(new Sandbox.Ended(requireNonNull(end), isSpent)));
  }

  private static List<Integer> carriedBy(Plan plan, BytePath tree) {
    return plan.carried().getOrDefault(tree, List.of());
  }

  /** Logs each tree that is held, fails or would go, unless the same was logged the last time. */
  private Done log(Done done) {
    for (Result row : LOG.isInfoEnabled() ? done.rows().values() : List.<Result>of()) {
      if (row.reason() == Reason.INTERRUPTED) {
        if (row.outcome() == Outcome.FAILED) {
          LOG.info("stopped removing {}; the next run finishes it", row.path());
        }
      } else if ((Reports.isOverdue(row) || row.outcome() == Outcome.WOULD_REMOVE)
          && node.watchdog()
              .warnings()
              .hasChanged(row.path(), row.outcome() + " " + row.reason())) {
        LOG.info(
            "{} {}{}",
            Reports.outcomeWord(row),
            row.path(),
            row.reason() == null ? "" : " (" + row.reason() + "): " + row.detail());
      }
    }
    return done;
  }

  TreeRemoval removalOf(Sandbox sandbox, BytePath tree) {
    Options options = observer.optionsOf(sandbox);
    return new TreeRemoval(
        node.watchdog().host(),
        tree,
        options,
        throttles.computeIfAbsent(options.rate(), Throttle::new),
        entries);
  }

  LoopDevicesToDetach devices() {
    return devices;
  }

  boolean usesTrashFor(BytePath tree) {
    return listener.canFindTrashIn(tree.parent()) && observer.sources().allowsTrashOf(tree);
  }

  /** All trees of one sandbox get one stamp, by which a restore finds them together. */
  private BytePath asideDirectoryOf(Sandbox sandbox, BytePath tree) {
    return AsideDirectory.nameFor(
        tree.name(),
        stamps.computeIfAbsent(
            sandbox.name(),
            any ->
                AsideDirectory.newStamp(
                    SteadyClock.startOfDelay(node.clock()),
                    sandbox.grace(),
                    observer.sources().stemOf(sandbox.name()))));
  }

  /**
   * Sets a locked tree aside. Where no sweep would find it afterwards, a deadline ends its grace.
   * One also keeps a sandbox around it from being deleted sooner. That deadline is stored before
   * the move, so that a kill leaks nothing.
   */
  Verdict setAside(Sandbox sandbox, OpenTree tree, TreeRemoval removal, Heartbeat heartbeat)
      throws SystemException {
    BytePath path = tree.path();
    BytePath directory = asideDirectoryOf(sandbox, path);
    KeepSources sources = observer.sources();
    boolean isListed = false;
    boolean isInSandbox = false;
    for (RootPosition position : sources.roots().positionsOf(path)) {
      isListed |= position.isListedBySweeps(sources.table(), node.files());
      BytePath around = Landmarks.sandboxAround(position, node.files());
      isInSandbox |=
          around != null && !around.equals(position.path()) && !position.isRuledByAnotherTable();
    }
    if (isListed && !isInSandbox) {
      return removal.setAside(tree, directory, heartbeat);
    }
    GraceDeadline deadline = new GraceDeadline(node, sources.table(), path, directory, heartbeat);
    deadline.store(tree.parent().fingerprint(path.name()));
    Verdict verdict = removal.setAside(tree, directory, heartbeat);
    deadline.settle(!verdict.outcome().stays());
    return verdict;
  }
}
