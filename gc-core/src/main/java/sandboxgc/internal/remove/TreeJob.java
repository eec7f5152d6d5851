package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.watchdog.StepResult;

/**
 * The way of one tree through the engine. An attempt that finds the machine changed is made again.
 */
final class TreeJob {
  private static final Logger LOG = LoggerFactory.getLogger(TreeJob.class);
  private static final int MOST_SURPRISES = 4;

  private final RemovalBatch batch;
  private final Options options;
  private final BytePath path;
  private final DeletionCount tally;
  private final Unmounter unmounter;
  private final List<BytePath> nested = new ArrayList<>(0);
  private final TreeCgroups reaping = new TreeCgroups();
  private List<BytePath> importers = List.of();
  private int surprises;
  private volatile boolean touched;
  private volatile @Nullable Verdict verdict;

  TreeJob(RemovalBatch batch, BytePath path) {
    this.batch = batch;
    this.path = path;
    options = batch.options();
    tally = batch.newTally();
    unmounter = new Unmounter(batch.host().mounts(), options);
  }

  BytePath path() {
    return path;
  }

  /** Adds a doomed path that was folded into this tree. A lock on it keeps the tree. */
  void addNested(BytePath inner) {
    nested.add(inner);
  }

  /** Returns whether another attempt is needed, or may end better now that other trees are gone. */
  boolean wantsAttempt() {
    Verdict last = verdict;
    return last == null
        || (last.reason() == Reason.EXPORTED && importers.stream().anyMatch(batch::isGone));
  }

  /** Returns the verdict, or nothing if the attempt must be repeated after a new survey. */
  Optional<Verdict> attempt(SnapshotCache snapshots, Heartbeat heartbeat) throws SystemException {
    importers = List.of();
    try (OpenTree claim = OpenTree.open(batch.host().files(), path, heartbeat)) {
      Verdict spared = batch.gate().admit(claim, heartbeat);
      if (spared != null && spared.outcome() != Outcome.ABSENT) {
        return Optional.of(spared);
      }
      Verdict populated = reaping.prepare(batch.gate(), path, nested, heartbeat);
      if (populated != null) {
        return Optional.of(populated);
      }
      if (spared != null || claim.isAbsent()) {
        Verdict unreaped = reaping.reap(heartbeat);
        return Optional.of(unreaped != null ? unreaped : spared != null ? spared : Verdict.ABSENT);
      }
      TopLock lock = TopLock.take(claim);
      StepResult<MachineSnapshot> look = snapshots.look(heartbeat);
      if (!(look instanceof StepResult.Done<MachineSnapshot> done)) {
        return Optional.of(((StepResult.Stopped<MachineSnapshot>) look).obstacle());
      }
      return collect(claim, lock, done.value(), snapshots, heartbeat);
    } catch (SystemException failure) {
      if (touched || !failure.errno().isMissing()) {
        throw failure;
      }
      // Another collector may have taken the tree since it was claimed.
      return surprise(Reason.IO, failure.getMessage());
    }
  }

  private Optional<Verdict> collect(
      OpenTree claim,
      TopLock lock,
      MachineSnapshot snapshot,
      SnapshotCache snapshots,
      Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("look into", path.parent());
    Mount base = snapshot.mountIndex().table().holding(path);
    unmounter.confirmMissed(snapshot.mountIndex());
    if (!claim.isCurrent()) {
      return surprise(Reason.BUSY, path + " keeps being replaced");
    }
    if (base.id() != MountTable.UNLISTED && base.id() != claim.parent().mountId()) {
      return surprise(
          Reason.MOUNT_APPEARED, "the mount table does not show what is mounted above " + path);
    }
    LifeCheck check = new LifeCheck(claim, snapshot, batch, heartbeat);
    importers = check.importers();
    Verdict life = check.find(lock, reaping);
    Verdict nestedLock = check.nestedLock(batch.host().files(), nested);
    life =
        nestedLock != null && (life == null || life.reason() != Reason.LOCKED) ? nestedLock : life;
    if (life != null) {
      return Optional.of(life);
    }
    UnmountPlan plan = UnmountPlan.of(snapshot.mountIndex(), path, options.lazy(), check::isGone);
    if (plan instanceof UnmountPlan.Unsafe unsafe) {
      return Optional.of(unsafe.verdict());
    }
    List<UnmountPlan.Step> steps = ((UnmountPlan.Steps) plan).steps();
    Verdict hopeless = foreseeFailure(base, steps);
    if (hopeless != null) {
      return Optional.of(hopeless);
    }
    if (reaping.isPending()) {
      long start = System.nanoTime();
      Verdict unreaped = reaping.reap(heartbeat);
      if (unreaped != null) {
        return Optional.of(unreaped);
      }
      if (!options.dryRun()
          && (check.overlookedProcesses()
              || System.nanoTime() - start > SnapshotCache.SHORTEST_LIFE_NANOS)) {
        // The job's files, locks and namespaces should be gone now. A new survey will tell.
        touched = true;
        return Optional.empty();
      }
    }
    try {
      touched |= !steps.isEmpty() && !options.dryRun();
      if (!unmounter.follow(steps, heartbeat)) {
        return surprise(Reason.MOUNT_APPEARED, "the mounts in " + path + " keep changing");
      }
    } catch (SystemException failure) {
      return unmountFailed(failure, claim, snapshot, heartbeat);
    }
    return options.dryRun()
        ? rehearse(claim, heartbeat)
        : deleteIfStillDead(claim, snapshot, snapshots, heartbeat);
  }

  private @Nullable Verdict foreseeFailure(Mount base, List<UnmountPlan.Step> steps) {
    if (base.row().readOnly()) {
      return Verdict.failed(Reason.READ_ONLY, base + " is read-only");
    }
    if (!steps.isEmpty() && !batch.mayUnmount()) {
      return Verdict.failed(
          Reason.PERMISSION,
          "no privilege to unmount "
              + steps.get(0).mount().target()
              + "; run as root, or with CAP_SYS_ADMIN");
    }
    return null;
  }

  private Optional<Verdict> unmountFailed(
      SystemException failure, OpenTree claim, MachineSnapshot snapshot, Heartbeat heartbeat)
      throws SystemException {
    if (failure.errno() != Errno.EBUSY) {
      throw failure;
    }
    MachineSnapshot.Ignored nothing = new MachineSnapshot.Ignored(false, Set.of(), other -> false);
    Verdict holder = snapshot.life(path, claim.status(), null, nothing, heartbeat);
    if (holder == null && surprises == 0) {
      // The holder, or a mount on top, is newer than the survey.
      return surprise(Reason.BUSY, failure.getMessage());
    }
    String who = holder == null ? "no process in sight holds it" : holder.detail();
    return Optional.of(
        Verdict.failed(
            Reason.BUSY,
            failure.getMessage() + "; " + who,
            holder == null ? List.of() : holder.pids()));
  }

  private Optional<Verdict> rehearse(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    if (options.countBytes()) {
      tally.foresee(TreeSize.of(claim, heartbeat));
    }
    return gone(Outcome.WOULD_REMOVE);
  }

  /** Unmounting can outlast the survey, and can bare a top that has not been judged. */
  private Optional<Verdict> deleteIfStillDead(
      OpenTree claim, MachineSnapshot before, SnapshotCache snapshots, Heartbeat heartbeat)
      throws SystemException {
    boolean bared = claim.isMountPoint();
    if (bared) {
      claim.openTop();
      if (claim.isMountPoint()) {
        return surprise(Reason.MOUNT_APPEARED, "a mount appeared at " + path);
      }
      if (claim.isAbsent()) {
        return gone(Outcome.REMOVED);
      }
    }
    StepResult<MachineSnapshot> look = snapshots.look(heartbeat);
    if (!(look instanceof StepResult.Done<MachineSnapshot> done)) {
      return Optional.of(((StepResult.Stopped<MachineSnapshot>) look).obstacle());
    }
    MachineSnapshot snapshot = done.value();
    Verdict life =
        bared || !snapshot.equals(before)
            ? new LifeCheck(claim, snapshot, batch, heartbeat).use()
            : null;
    // A survey that was taken amid these very unmounts can be torn, so the next one decides.
    return life == null ? delete(claim, heartbeat) : surprise(Reason.BUSY, life.detail());
  }

  private Optional<Verdict> delete(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    if (!TopLock.seize(claim)) {
      return Optional.of(TopLock.heldByUnknown(path));
    }
    if (!claim.isCurrent()) {
      return surprise(Reason.BUSY, path + " keeps being replaced");
    }
    touched = true;
    Verdict obstacle =
        TrashAndDelete.delete(claim, batch.usesTrashIn(path.parent()), tally, heartbeat);
    return obstacle == null ? gone(Outcome.REMOVED) : Optional.of(obstacle);
  }

  private Optional<Verdict> gone(Outcome outcome) {
    Verdict gone = Verdict.of(outcome, "");
    if (outcome == Outcome.REMOVED) {
      LOG.info("removed {}: {} entries", path, tally.entries());
    }
    batch.gone(result(gone));
    return Optional.of(gone);
  }

  private Optional<Verdict> surprise(Reason reason, String detail) {
    LOG.debug("looking again: {}", detail);
    return ++surprises < MOST_SURPRISES
        ? Optional.empty()
        : Optional.of(Verdict.failed(reason, detail));
  }

  /** Takes the ending of an attempt. */
  void settle(StepResult<Optional<Verdict>> stepResult) {
    Verdict last = stepResult.orElse(obstacle -> Optional.of(obstacle)).orElse(null);
    if (last != null && last.outcome() == Outcome.KEPT && touched) {
      // "Kept" promises that nothing was touched.
      boolean interrupted = last.reason() == Reason.INTERRUPTED;
      last =
          new Verdict(
              Outcome.FAILED,
              interrupted ? Reason.INTERRUPTED : Reason.BUSY,
              last.detail(),
              last.pids());
    }
    verdict = last;
  }

  @Nullable CgroupUsage usageOf(BytePath doomed) {
    return reaping.usageOf(doomed);
  }

  Result result() {
    return result(requireNonNull(verdict));
  }

  private Result result(Verdict last) {
    return new Result(
        path,
        last.outcome(),
        last.reason(),
        last.detail(),
        last.pids(),
        unmounter.unmounts(),
        tally.entries(),
        tally.bytes(),
        usageOf(path));
  }
}
