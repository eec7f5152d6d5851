package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.execute.AllocMountPoints;
import sandboxgc.internal.execute.TreeRemoval;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.SealedDirectories;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.IdleLoopDevice;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.liveness.TopLock;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountOrder;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.observe.CommandRecords;
import sandboxgc.internal.observe.LifeFacts;
import sandboxgc.internal.observe.Observer;
import sandboxgc.internal.observe.OpenSandbox;
import sandboxgc.internal.observe.Rivals;
import sandboxgc.internal.observe.Survey;
import sandboxgc.internal.observe.TreeCgroups;
import sandboxgc.internal.observe.TreeChanges;
import sandboxgc.internal.observe.TreeReader;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.RootPosition;

/**
 * The attempts at one unit of a plan. Each attempt opens and locks the trees, and then takes the
 * steps: reap, unmount, before-delete, and set aside or delete. Before each step it reads again
 * what is old, or what the last step may have changed, and asks the keep rules.
 */
final class UnitRun {
  private static final Logger LOG = LoggerFactory.getLogger(UnitRun.class);
  private static final Set<Question> OF_A_SCAN = EnumSet.of(Question.LIFE, Question.IMPORTERS);

  /** A sandbox of the unit, as the last attempt has judged it. */
  static final class Part {
    final int index;
    final Action action;
    final List<Member> members = new ArrayList<>(1);
    volatile Sandbox sandbox;
    volatile Decision.Go go;

    private Part(int index, Sandbox sandbox, Decision.Go go) {
      this.index = index;
      this.sandbox = sandbox;
      this.go = go;
      action = go.action();
    }
  }

  /** A tree of the unit. Its verdict is set once it is final. */
  static final class Member {
    final BytePath path;
    final TreeRemoval removal;
    volatile @Nullable Verdict verdict;

    /** What it is known by in the {@link CommandRecords}, once a command has run in it. */
    private @Nullable BytePath recordKey;

    /** How it was before that command, which no later attempt repeats. */
    private @Nullable TreeChanges beforeCommand;

    /** The step whose changes to the tree are not on record yet, or null. */
    volatile CommandRecords.@Nullable Begun begun;

    private Member(BytePath path, TreeRemoval removal) {
      this.path = path;
      this.removal = removal;
    }
  }

  private final Run run;
  private final Observer observer;
  private final Rivals rivals;
  private final Plan.Unit unit;
  private final List<Part> parts = new ArrayList<>(1);
  private final Set<BytePath> paths = new HashSet<>(2);
  private final Set<BytePath> reaped = new HashSet<>(0);
  private int attempts;

  /** Those changes are on record by now, so another attempt would take them for the command's. */
  private boolean hasChangedInCommand;

  /** The tree that the last attempt was about when it ended, or else the first. */
  private volatile BytePath cause;

  UnitRun(Run run, Survey survey, Rivals rivals, Plan plan, Plan.Unit unit) {
    this.rivals = rivals;
    this.run = run;
    this.unit = unit;
    observer = survey.observer();
    for (int index : unit.sandboxes()) {
      Sandbox sandbox = survey.sandboxes().get(index);
      Part part = new Part(index, sandbox, (Decision.Go) plan.decisions().get(index));
      for (Tree tree : sandbox.members()) {
        part.members.add(new Member(tree.path(), run.removalOf(sandbox, tree.path())));
        paths.add(tree.path());
      }
      parts.add(part);
    }
    cause = parts.get(0).sandbox.first().path();
  }

  /** Returns false if the attempt must be repeated after a new scan. */
  boolean attempt(Heartbeat heartbeat) {
    Setback setback;
    try (Attempt attempt = new Attempt(heartbeat)) {
      return attempt.takeSteps();
    } catch (Setback ended) {
      setback = ended;
    } catch (SystemException failure) {
      // Another collector may have taken the tree since it was opened.
      setback =
          new Setback(
              observer.sources().withAdvice(cause, failure.verdict()),
              failure.errno().isMissing() && members().noneMatch(one -> one.removal.isTouched()));
    }
    boolean mayRepeat = !hasChangedInCommand && members().allMatch(one -> one.verdict == null);
    if (setback.isWorthRetrying() && mayRepeat && ++attempts < Setback.MOST_ATTEMPTS) {
      LOG.debug("looking again: {}", setback.verdict().detail());
      return false;
    }
    end(setback.verdict());
    return true;
  }

  /** Gives the trees that have no verdict yet that of the tree which stopped the unit. */
  void end(Verdict verdict) {
    for (Part part : parts) {
      boolean isCause =
          parts.size() == 1 || part.sandbox.trees().stream().anyMatch(t -> t.path().equals(cause));
      for (Member member : part.members) {
        if (member.verdict == null) {
          member.verdict =
              isCause || !verdict.outcome().stays()
                  ? new Decision.Keep(cause, verdict).on(member.path)
                  : Verdict.kept(
                      Reason.EXPORTED, cause + " needs its files, and stays: " + verdict.detail());
        }
      }
    }
  }

  private Stream<Member> members() {
    return parts.stream().flatMap(part -> part.members.stream());
  }

  List<Part> parts() {
    return parts;
  }

  Plan.Unit unit() {
    return unit;
  }

  /** A member that is there, while an attempt has it open. */
  private static final class Held {
    final Part part;
    final Member member;
    final TreeReader reader;
    final OpenTree tree;
    final LifeFacts life;

    /** The unmounts that destroy its own tmpfs. */
    List<UnmountPlan.Step> lastUnmounts = List.of();

    Held(Part part, Member member, TreeReader reader) throws SystemException {
      this.part = part;
      this.member = member;
      this.reader = reader;
      tree = reader.open();
      life = reader.life();
    }

    boolean isStillCovered() {
      return lastUnmounts.stream().anyMatch(step -> step.mount().target().equals(member.path));
    }
  }

  @FunctionalInterface
  private interface Step {
    void take() throws SystemException, Setback;
  }

  private final class Attempt implements AutoCloseable {
    private final Heartbeat heartbeat;
    private final List<OpenSandbox> sandboxes = new ArrayList<>(1);
    private final List<Held> all = new ArrayList<>(1);
    private final List<Held> present = new ArrayList<>(1);
    private boolean hasUnmounted;
    private boolean hasRunCommands;

    Attempt(Heartbeat heartbeat) {
      this.heartbeat = heartbeat;
      for (Part part : parts) {
        sandboxes.add(
            OpenSandbox.toAct(observer, part.sandbox, paths::contains, reaped, heartbeat));
      }
    }

    /** Returns false if some trees are left for the next attempt. */
    boolean takeSteps() throws SystemException, Setback {
      judge();
      hold();
      judgeSealedDirectories();
      reap();
      unmount();
      if (parts.get(0).action == Action.UNMOUNT && !present.isEmpty()) {
        // The next attempt verifies that the mounts are gone.
        throw Setback.changed(Reason.MOUNT_APPEARED, "mounts keep appearing in " + cause);
      }
      judgeAndRunCommands();
      unmountOwnTmpfs();
      return removeAll();
    }

    /** Asks the keep rules, and ends the attempt unless every sandbox still goes. */
    private void judge() throws SystemException, Setback {
      // This may take a walk of other sandboxes, so it comes before the rules are read.
      for (Part part : parts) {
        cause = part.sandbox.first().path();
        if (Rivals.bearOn(part.sandbox, part.go)
            && members().noneMatch(one -> one.removal.hasLostFiles())) {
          Setback.throwIf(rivals.objection(part.index, part.sandbox, heartbeat));
          sandboxes.forEach(OpenSandbox::forgetStaleRules);
        }
      }
      for (int i = 0; i < parts.size(); i++) {
        Part part = parts.get(i);
        cause = part.sandbox.first().path();
        Decision decision = sandboxes.get(i).judge(part.go.demand());
        part.sandbox = sandboxes.get(i).sandbox();
        for (int k = 0; attempts > 0 && k < part.members.size(); k++) {
          MachineSnapshot scan = sandboxes.get(i).members().get(k).lastSnapshot();
          if (scan != null) {
            part.members.get(k).removal.confirmMissedMount(scan.mountIndex());
          }
        }
        if (decision instanceof Decision.Keep keep) {
          if (keep.verdict().outcome() == Outcome.ABSENT && parts.size() > 1) {
            continue;
          }
          cause = keep.cause();
          // A scan that was taken amid these very unmounts can be torn, so the next one decides.
          Reason reason = keep.verdict().reason();
          throw new Setback(
              keep.verdict(),
              hasUnmounted && (reason == Reason.IN_USE || reason == Reason.EXPORTED));
        }
        part.go = (Decision.Go) decision;
      }
    }

    /**
     * Judges again. It reads what the last step may have changed, the rules if they have aged, and
     * the signs of life if there is a newer scan.
     */
    private void judgeAgain(Set<Question> changed, boolean isPastUnmounts)
        throws SystemException, Setback {
      boolean isStale = !changed.isEmpty();
      for (OpenSandbox sandbox : sandboxes) {
        if (changed.isEmpty()) {
          isStale |= sandbox.forgetStaleRules();
        } else {
          sandbox.forget(changed);
          sandbox.forgetRules();
        }
      }
      if (isStale) {
        judge();
      }
      boolean isNewScan = false;
      for (OpenSandbox sandbox : sandboxes) {
        if (sandbox.followSnapshots(isPastUnmounts)) {
          isNewScan = true;
          sandbox.forget(OF_A_SCAN);
          sandbox.forget(isPastUnmounts ? Set.of() : Set.of(Question.OBSTACLE));
        }
      }
      if (isNewScan) {
        judge();
      }
    }

    private void hold() throws SystemException {
      for (int i = 0; i < parts.size(); i++) {
        Part part = parts.get(i);
        for (int k = 0; k < part.members.size(); k++) {
          if (part.members.get(k).verdict != null) {
            continue;
          }
          Held held = new Held(part, part.members.get(k), sandboxes.get(i).members().get(k));
          all.add(held);
          if (held.reader.absence() == null) {
            present.add(held);
          }
        }
      }
    }

    /**
     * Root sees into every directory. Any other user has to open up its own, as a deletion would.
     */
    private void judgeSealedDirectories() throws SystemException, Setback {
      for (Held held : present) {
        Directory top = held.tree.top();
        int user =
            held.tree.isWithOwner()
                ? requireNonNull(held.tree.status()).owner()
                : observer.sources().host().userId();
        if (user != 0
            && top != null
            && !held.tree.isTrash()
            && held.part.action != Action.UNMOUNT) {
          Setback setback =
              SealedDirectories.searchOpened(top, user, opened -> judgeOpened(), heartbeat);
          if (setback != null) {
            throw setback;
          }
        }
      }
    }

    private @Nullable Setback judgeOpened() throws SystemException {
      try {
        sandboxes.forEach(OpenSandbox::forgetWalks);
        judgeAgain(Set.of(Question.PIN), false);
        return null;
      } catch (Setback setback) {
        return setback;
      }
    }

    /**
     * After a kill, the job's files, locks and namespaces should be gone. Only a new scan can tell.
     */
    private void reap() throws SystemException, Setback {
      boolean isPending = false;
      for (Held held : all) {
        for (TreeCgroups.Bound bound : held.reader.cgroups()) {
          isPending |= bound.isReaped();
        }
      }
      if (!isPending) {
        return;
      }
      judgeAgain(Set.of(), false);
      long start = System.nanoTime();
      for (Held held : all) {
        cause = held.member.path;
        for (TreeCgroups.Bound bound : List.copyOf(held.reader.cgroups())) {
          if (bound.isReaped() && !reaped.contains(bound.cgroup().path())) {
            held.member.removal.reap(bound.cgroup(), bound.path(), heartbeat);
            reaped.add(bound.cgroup().path());
          }
        }
      }
      boolean isSlow = System.nanoTime() - start > SnapshotCache.SHORTEST_LIFE_NANOS;
      for (Held held : present) {
        if (isSlow || held.life.overlookedProcesses()) {
          held.member.removal.touch();
          throw Setback.changed(
              Reason.BUSY, "its cgroup was removed; run again to delete the directory");
        }
      }
    }

    /** The mounts of all trees go before any file does, so trees that bind each other can go. */
    private void unmount() throws SystemException, Setback {
      if (present.stream().anyMatch(held -> held.life.hasUnmounts())) {
        judgeAgain(Set.of(), false);
      }
      List<Held> withDevices = new ArrayList<>(0);
      for (Held held : present) {
        UnmountOrder order = held.life.unmountOrder();
        List<UnmountPlan.Step> steps = new ArrayList<>(order.first());
        if (held.part.action == Action.UNMOUNT) {
          steps.addAll(order.last());
        } else {
          held.lastUnmounts = order.last();
        }
        List<IdleLoopDevice> devices = held.life.devices(run.devices());
        boolean isLazy = held.life.tangle() != null || observer.optionsOf(held.part.sandbox).lazy();
        // The removal outlasts this attempt, and must not keep its scan in memory.
        BytePath path = held.member.path;
        held.member.removal.expectDevices(
            devices, idle -> isLazy || idle.outlastsUnmounts().test(path));
        devices.forEach(idle -> observer.noteUnmountOf(idle.image()));
        if (!steps.isEmpty() || !devices.isEmpty()) {
          unmount(held, steps);
        }
        // Where the images stay, a device is detached only if it keeps a mount busy.
        if (!devices.isEmpty() && held.part.action != Action.UNMOUNT) {
          withDevices.add(held);
        }
      }
      for (Held held : withDevices) {
        explainingBusy(held, () -> held.member.removal.detachDevices(heartbeat));
      }
    }

    private void unmount(Held held, List<UnmountPlan.Step> steps) throws SystemException, Setback {
      hasUnmounted = true;
      MountTable table = held.life.snapshot().mountIndex().table();
      explainingBusy(held, () -> held.member.removal.unmount(steps, table, heartbeat));
      if (!steps.isEmpty()) {
        held.life.awaitServers();
      }
    }

    private void explainingBusy(Held held, Step step) throws SystemException, Setback {
      cause = held.member.path;
      try {
        step.take();
      } catch (SystemException failure) {
        if (failure.errno() != Errno.EBUSY) {
          throw failure;
        }
        // Without a holder in sight, the holder or a mount on top may be newer than the scan.
        Verdict busy = held.life.explainBusy(failure);
        throw new Setback(busy, busy.pids().isEmpty() && attempts == 0);
      }
    }

    /** Judges what the unmounts have uncovered, takes the last locks, and runs before-delete. */
    private void judgeAndRunCommands() throws SystemException, Setback {
      Set<Question> changed = EnumSet.noneOf(Question.class);
      for (Held held : List.copyOf(present)) {
        LifeFacts life = held.life;
        if (held.tree.isMountPoint() && life.tangle() == null && !held.isStillCovered()) {
          held.tree.openTop();
          changed.add(Question.LIFE);
          if (held.tree.isMountPoint()) {
            throw Setback.changed(Reason.MOUNT_APPEARED, "a mount appeared at " + held.member.path);
          }
          if (held.tree.isAbsent()) {
            held.member.verdict = Verdict.of(Outcome.REMOVED, "");
            present.remove(held);
          }
        }
        if (life.hidesFiles() || !held.lastUnmounts.isEmpty()) {
          sandboxes.forEach(OpenSandbox::forgetWalks);
          changed.add(Question.LIFE);
        }
      }
      judgeAgain(changed, true);
      for (Held held : present) {
        lock(held);
      }
      runCommands();
    }

    /**
     * Takes the lock that the rest is done under, also on a top that was hidden or closed to us.
     */
    private void lock(Held held) throws SystemException, Setback {
      cause = held.member.path;
      OpenTree tree = held.tree;
      if (held.life.tangle() != null) {
        held.life.confirmTangle();
      }
      if (!held.isStillCovered()
          && !TopLock.takeForDeletion(tree.isMountPoint() ? tree.ownFiles() : tree, heartbeat)) {
        throw new Setback(TopLock.heldByUnknown(cause), false);
      }
      if (!tree.isStillAtItsPath(observer.node().files())) {
        throw Setback.replaced(cause);
      }
    }

    /** A command may take minutes. If it fails in one tree, no tree of the unit loses a file. */
    private void runCommands() throws SystemException, Setback {
      CommandRecords records = observer.node().commands();
      Map<Held, TreeChanges> watched = new LinkedHashMap<>(0);
      for (Held held : present) {
        if (!held.reader.commandRoots().isEmpty()) {
          Member member = held.member;
          BytePath key = CommandRecords.keyOf(held.tree);
          TreeChanges earlier =
              !hasRunCommands && key.equals(member.recordKey) ? member.beforeCommand : null;
          member.recordKey = key;
          member.beforeCommand = new TreeChanges(held.tree, earlier, heartbeat);
          if (!records.hasSucceeded(
              key, held.reader.commandRoots(), member.beforeCommand.newest(), heartbeat)) {
            watched.put(held, member.beforeCommand);
          }
        }
      }
      hasRunCommands = true;
      if (watched.isEmpty()) {
        return;
      }
      Decision.Keep failed = null;
      for (Map.Entry<Held, TreeChanges> one : watched.entrySet()) {
        Held held = one.getKey();
        held.member.begun = records.begin(held.tree, one.getValue().earlier());
        Verdict failure =
            held.member.removal.runCommand(held.tree, held.reader.commandRoots(), heartbeat);
        if (failure != null) {
          failed = new Decision.Keep(held.member.path, failure);
          break;
        }
      }
      observer.snapshots().dropBefore(System.nanoTime());
      Decision.Keep written = null;
      for (Map.Entry<Held, TreeChanges> one : watched.entrySet()) {
        CommandRecords.Changes changes = one.getValue().find();
        if (changes != null
            && !records.add(requireNonNull(one.getKey().member.recordKey), changes, heartbeat)) {
          written =
              new Decision.Keep(
                  one.getKey().member.path,
                  Verdict.failed(
                      Reason.BEFORE_DELETE,
                      "it changed while before-delete ran; the next run deletes it if only the same files change again"));
        }
        one.getKey().member.begun = null;
      }
      hasChangedInCommand |= written != null;
      if (failed == null) {
        judgeAgain(Set.of(Question.PIN), true);
      }
      Decision.Keep stop = failed != null ? failed : written;
      if (stop != null) {
        cause = stop.cause();
        records.noteFailure(cause, stop.verdict());
        throw new Setback(stop.verdict(), false);
      }
      for (Held held : present) {
        if (!held.tree.isStillAtItsPath(observer.node().files())) {
          throw Setback.replaced(held.member.path);
        }
      }
      for (Map.Entry<Held, TreeChanges> one : watched.entrySet()) {
        Held held = one.getKey();
        if (held.part.action == Action.DELETE && !held.lastUnmounts.isEmpty()) {
          records.noteSuccess(
              requireNonNull(held.member.recordKey),
              held.reader.commandRoots(),
              one.getValue().newest(),
              heartbeat);
        }
      }
    }

    /** What one unmount uncovers is judged before the next, or the deletion, destroys it. */
    private void unmountOwnTmpfs() throws SystemException, Setback {
      for (Held held : List.copyOf(present)) {
        while (held.part.action == Action.DELETE && !held.lastUnmounts.isEmpty()) {
          List<UnmountPlan.Step> steps = held.lastUnmounts;
          OwnTmpfs tmpfs = requireNonNull(held.tree.ownTmpfs());
          int judged = 1;
          while (judged < steps.size() && !tmpfs.isHidden(steps.get(judged).mount())) {
            judged++;
          }
          held.lastUnmounts = steps.subList(judged, steps.size());
          unmount(held, steps.subList(0, judged));
          if (held.tree.isMountPoint() || held.life.hidesFiles() || judged < steps.size()) {
            judgeAndRunCommands();
          }
        }
      }
    }

    /**
     * All trees lose their names before any is emptied. That can take minutes, in which a new job
     * could begin to use the next tree. For the same reason, those that keep their names go first,
     * and one that has had to wait is judged anew. Returns false if there is such a tree.
     */
    private boolean removeAll() throws SystemException, Setback {
      if (present.size() > 1) {
        for (Held held : present) {
          refuseImmutable(held);
        }
      }
      List<Held> inOrder = new ArrayList<>(all.size());
      int withNames = 0;
      for (Held held : inOrderOfMoves()) {
        if (held.member.verdict == null) {
          boolean isRenamed = moveToTrash(held);
          inOrder.add(withNames, held);
          withNames += isRenamed ? 0 : 1;
        }
      }
      long start = System.nanoTime();
      boolean skipped = false;
      for (int i = 0; i < inOrder.size(); i++) {
        boolean hasWaited =
            i > 0
                && i < withNames
                && System.nanoTime() - start > SnapshotCache.SHORTEST_LIFE_NANOS
                && members().anyMatch(one -> one.removal.hasLostFiles());
        if (!hasWaited) {
          remove(inOrder.get(i));
        }
        skipped |= hasWaited;
      }
      return !skipped;
    }

    /**
     * After a kill, a main tree must be found again. So it moves after its companions, unless only
     * they make it a sandbox.
     */
    private List<Held> inOrderOfMoves() throws SystemException {
      List<Held> moves = new ArrayList<>(all);
      Collections.reverse(moves);
      for (Held held : all.size() > 1 ? all : List.<Held>of()) {
        Directory top = held.member.verdict == null ? held.tree.top() : null;
        if (top != null && held.member.path.equals(held.part.sandbox.name())) {
          for (RootPosition position : observer.sources().roots().positionsOf(held.member.path)) {
            if (position.needsLandmark() && !Landmarks.isIn(top, position)) {
              moves.remove(held);
              moves.add(0, held);
            }
          }
        }
      }
      return moves;
    }

    /** It would fail only when the others are trash, and a unit is to stay or go whole. */
    private void refuseImmutable(Held held) throws SystemException, Setback {
      Directory top = held.tree.top();
      if (top != null
          && !observer.optionsOf(held.part.sandbox).clearImmutable()
          && top.isImmutable()) {
        cause = held.member.path;
        throw new Setback(
            Verdict.failed(
                Reason.IMMUTABLE, cause + " is immutable or append-only; see --clear-immutable"),
            false);
      }
    }

    private boolean moveToTrash(Held held) throws SystemException {
      cause = held.member.path;
      return held.reader.absence() == null
          && held.part.action == Action.DELETE
          && held.life.tangle() == null
          && run.usesTrashFor(held.member.path)
          && held.member.removal.moveToTrash(held.tree, heartbeat);
    }

    /** A tree that stays keeps the rest, unless some tree has lost its name or an entry by then. */
    private void remove(Held held) throws SystemException, Setback {
      Member member = held.member;
      cause = member.path;
      Verdict verdict = held.reader.absence();
      if (verdict == null && held.part.action == Action.SET_ASIDE) {
        verdict = run.setAside(held.part.sandbox, held.tree, member.removal, heartbeat);
      } else if (verdict == null) {
        LifeFacts life = held.life;
        FileStatus top = held.tree.status();
        if (top != null && !held.tree.isTrash() && !member.removal.hasLostFiles()) {
          // It is deleted under its own name. What is left of it need not keep its exact age.
          Instant used = Times.latest(held.part.sandbox.changed(), top.modified());
          member.begun =
              observer.node().commands().begin(held.tree, new CommandRecords.Earlier(used, used));
        }
        verdict =
            member.removal.delete(
                held.tree,
                run.usesTrashFor(member.path),
                life.tangle(),
                life.snapshot().mountIndex().table(),
                heartbeat);
        member.begun =
            verdict.outcome().stays() && member.removal.hasLostFiles() ? member.begun : null;
      }
      if (verdict.outcome().stays() && members().noneMatch(one -> one.removal.hasLostFiles())) {
        throw new Setback(verdict, false);
      }
      if (!verdict.outcome().stays()) {
        observer.noteGone(member.path);
      }
      member.verdict = verdict;
      if (!verdict.outcome().stays() && member.recordKey != null) {
        observer.node().commands().remove(member.recordKey, heartbeat);
      }
      if (verdict.outcome() == Outcome.REMOVED || verdict.outcome() == Outcome.SET_ASIDE) {
        AllocMountPoints.removeThoseOf(member.path, observer.node().files(), heartbeat);
      }
    }

    @Override
    public void close() {
      sandboxes.forEach(OpenSandbox::close);
    }
  }
}
