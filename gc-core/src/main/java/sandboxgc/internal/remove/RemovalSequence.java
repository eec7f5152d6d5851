package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.watchdog.StepResult;

/**
 * The steps by which every tree is removed, whoever asked. Each returns null to go on, or ends the
 * attempt. Up to {@code reserveQuota} nothing is changed. A dry run takes the same steps, and those
 * that would change something only say what they would do.
 */
final class RemovalSequence {
  @FunctionalInterface
  private interface Step {
    @Nullable Attempt take(RemovalSequence sequence) throws SystemException;
  }

  private static final List<Step> STEPS =
      List.of(
          RemovalSequence::endIfAbsent,
          RemovalSequence::askKeepRules,
          RemovalSequence::askIfStillWanted,
          RemovalSequence::lockAndLookAtMachine,
          RemovalSequence::lookForLife,
          RemovalSequence::lookForLifeInCompanions,
          RemovalSequence::planUnmounts,
          RemovalSequence::reserveQuota,
          RemovalSequence::reapCgroups,
          RemovalSequence::unmount,
          RemovalSequence::endIfDryRun,
          RemovalSequence::judgeAgain);

  private final TreeRemoval removal;
  private final RemovalBatch batch;
  private final Request request;
  private final OpenTree tree;
  private final Heartbeat heartbeat;

  // What the earlier steps have found.
  private long judgedNanos;
  private TopLock lock = TopLock.UNTRIED;
  private @Nullable LifeCheck life;
  private List<UnmountPlan.Step> unmounts = List.of();

  private RemovalSequence(TreeRemoval removal, OpenTree tree, Heartbeat heartbeat) {
    this.removal = removal;
    this.tree = tree;
    this.heartbeat = heartbeat;
    batch = removal.batch();
    request = batch.request();
  }

  /** Opens the tree, takes the steps, and if none of them ends the attempt, deletes. */
  static Attempt run(TreeRemoval removal, Heartbeat heartbeat) throws SystemException {
    Request request = removal.batch().request();
    try (OpenTree tree = request.keepRules().sources().open(removal.path(), heartbeat)) {
      request.keepRules().lockDeadlines(tree, request.options().timeout(), heartbeat);
      RemovalSequence sequence = new RemovalSequence(removal, tree, heartbeat);
      for (Step step : STEPS) {
        Attempt end = step.take(sequence);
        if (end != null) {
          return end;
        }
      }
      return sequence.renameAndDelete();
    }
  }

  /** A job can outlive its directory, so its cgroup is still reaped, unless a keep rule objects. */
  private @Nullable Attempt endIfAbsent() throws SystemException {
    Verdict absence = request.selector().absence(tree);
    if (absence == null) {
      return null;
    }
    TreeCgroups cgroups = removal.cgroups(tree);
    if (!cgroups.isPending()) {
      return Attempt.end(
          requireNonNullElse(request.keepRules().checkPause(tree, heartbeat), absence));
    }
    Verdict held = request.keepRules().check(tree, heartbeat);
    held = held != null ? held : cgroups.life(heartbeat);
    held = held != null ? held : request.quota().reserve(tree.path());
    held = held != null ? held : cgroups.reap(heartbeat);
    return Attempt.end(held != null ? held : absence);
  }

  private @Nullable Attempt askKeepRules() throws SystemException {
    Verdict kept = request.keepRules().check(tree, heartbeat);
    judgedNanos = System.nanoTime();
    return Attempt.endIf(kept);
  }

  /** The tree may have changed since it was proposed, and the quota may be used up. */
  private @Nullable Attempt askIfStillWanted() throws SystemException {
    Verdict withdrawn = request.selector().withdrawal(tree, heartbeat);
    return Attempt.endIf(withdrawn != null ? withdrawn : request.quota().refusal(tree.path()));
  }

  /**
   * Locks the top, and then takes a recent look at processes and mounts, which must fit the tree.
   */
  private @Nullable Attempt lockAndLookAtMachine() throws SystemException {
    Verdict populated = removal.cgroups(tree).life(heartbeat);
    if (populated != null) {
      return Attempt.end(populated);
    }
    lock = TopLock.take(tree);
    StepResult<MachineSnapshot> look = batch.snapshots().look(heartbeat);
    if (look instanceof StepResult.Stopped<MachineSnapshot> stopped) {
      return Attempt.end(stopped.verdict());
    }
    life = new LifeCheck(tree, look.orRefuse(), batch, heartbeat);
    heartbeat.inside("look into", tree.path().parent());
    removal.unmounter().confirmMissed(mounts());
    if (!tree.isCurrent()) {
      return replaced();
    }
    int listed = mounts().table().holding(tree.path()).id();
    return listed == MountTable.UNLISTED || listed == tree.parent().mountId()
        ? null
        : Attempt.again(
            Reason.MOUNT_APPEARED,
            "the mount table does not show what is mounted above " + tree.path());
  }

  /**
   * Keeps a tree that is locked, in use or exported. Processes that are about to be killed do not
   * count.
   */
  private @Nullable Attempt lookForLife() throws SystemException {
    removal.waitsFor(life().importers());
    return Attempt.endIf(life().find(lock, removal.cgroups(tree), removal.nested()));
  }

  private @Nullable Attempt lookForLifeInCompanions() throws SystemException {
    CompanionLife companions = batch.companions();
    return companions == null
        ? null
        : Attempt.endIf(companions.find(tree.path(), removal.cgroups(tree), heartbeat));
  }

  /** Keeps a tree whose unmounts would reach outside it, and fails one that cannot succeed. */
  private @Nullable Attempt planUnmounts() {
    UnmountPlan plan =
        UnmountPlan.of(mounts(), tree.path(), request.options().lazy(), life()::isGone);
    if (plan instanceof UnmountPlan.Unsafe unsafe) {
      return Attempt.end(unsafe.verdict());
    }
    unmounts = ((UnmountPlan.Steps) plan).steps();
    return Attempt.endIf(batch.certainFailure(mounts().table().holding(tree.path()), unmounts));
  }

  /**
   * The reservation lasts through further attempts, and is given back only if nothing has changed.
   */
  private @Nullable Attempt reserveQuota() {
    return Attempt.endIf(removal.reserve());
  }

  /**
   * After a kill, the job's files, locks and namespaces should be gone. Only a new look can tell.
   */
  private @Nullable Attempt reapCgroups() throws SystemException {
    TreeCgroups cgroups = removal.cgroups(tree);
    if (!cgroups.isPending()) {
      return null;
    }
    long start = System.nanoTime();
    Verdict unreaped = cgroups.reap(heartbeat);
    if (unreaped != null
        || request.options().dryRun()
        || !(life().ignoredProcesses() || isOutdated(start))) {
      return Attempt.endIf(unreaped);
    }
    removal.touch();
    return Attempt.again(Reason.BUSY, "its cgroup was reaped, and there was no attempt left");
  }

  private @Nullable Attempt unmount() throws SystemException {
    if (unmounts.isEmpty()) {
      return null;
    }
    removal.touch();
    try {
      return removal.unmounter().follow(unmounts, heartbeat)
          ? null
          : Attempt.again(Reason.MOUNT_APPEARED, "the mounts in " + tree.path() + " keep changing");
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EBUSY) {
        throw failure;
      }
      // Without a holder in sight, the holder or a mount on top may be newer than the look.
      Verdict busy = life().explainBusy(failure);
      return new Attempt(busy, busy.pids().isEmpty() && removal.isFirstAttempt());
    }
  }

  private @Nullable Attempt endIfDryRun() throws SystemException {
    if (!request.options().dryRun()) {
      return null;
    }
    if (request.options().countBytes()) {
      removal.count().foresee(TreeSize.of(tree, heartbeat));
    }
    return Attempt.end(Verdict.of(Outcome.WOULD_REMOVE, ""));
  }

  /**
   * Asks the keep rules and looks for life once more, if anything was uncovered or time has passed.
   */
  private @Nullable Attempt judgeAgain() throws SystemException {
    boolean newTop = tree.isMountPoint();
    if (newTop) {
      tree.openTop();
      if (tree.isMountPoint()) {
        return Attempt.again(Reason.MOUNT_APPEARED, "a mount appeared at " + tree.path());
      }
      if (tree.isAbsent()) {
        return Attempt.end(Verdict.of(Outcome.REMOVED, ""));
      }
    }
    boolean unseen = !unmounts.isEmpty() && !tree.hasShownBeneath();
    Verdict kept = unseen ? request.selector().judgeUncovered(tree, heartbeat) : null;
    if (kept == null && (!unmounts.isEmpty() || isOutdated(judgedNanos))) {
      kept = request.keepRules().check(tree, heartbeat);
    }
    return kept != null ? Attempt.end(kept) : lookForLifeAgain(newTop);
  }

  private @Nullable Attempt lookForLifeAgain(boolean newTop) throws SystemException {
    StepResult<MachineSnapshot> look = batch.snapshots().look(heartbeat);
    if (look instanceof StepResult.Stopped<MachineSnapshot> stopped) {
      return Attempt.end(stopped.verdict());
    }
    MachineSnapshot now = look.orRefuse();
    Verdict use =
        newTop || !now.equals(life().snapshot())
            ? new LifeCheck(tree, now, batch, heartbeat).use()
            : null;
    // A look that was taken amid these very unmounts can be torn, so the next one decides.
    return use == null ? null : Attempt.again(Reason.BUSY, use.detail());
  }

  /** Renames the tree to trash, under its lock, and empties that. */
  private Attempt renameAndDelete() throws SystemException {
    if (!TopLock.takeForDeletion(tree)) {
      return Attempt.end(TopLock.heldByUnknown(tree.path()));
    }
    if (!tree.isCurrent()) {
      return replaced();
    }
    removal.touch();
    Verdict failure =
        TrashAndDelete.delete(tree, batch.usesTrashFor(tree.path()), removal.count(), heartbeat);
    return Attempt.end(failure != null ? failure : Verdict.of(Outcome.REMOVED, ""));
  }

  private Attempt replaced() {
    return Attempt.again(Reason.BUSY, tree.path() + " keeps being replaced");
  }

  private static boolean isOutdated(long nanos) {
    return System.nanoTime() - nanos > SnapshotCache.SHORTEST_LIFE_NANOS;
  }

  private LifeCheck life() {
    return requireNonNull(life);
  }

  private MountIndex mounts() {
    return life().snapshot().mountIndex();
  }
}
