package sandboxgc.internal.engine;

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
import sandboxgc.internal.crew.Ending;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.life.Lookout;
import sandboxgc.internal.life.Survey;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;

/**
 * The way of one tree through the engine. An attempt that finds the machine changed is made again.
 */
final class TreeJob {
  private static final Logger LOG = LoggerFactory.getLogger(TreeJob.class);
  private static final int MOST_SURPRISES = 4;

  private final Batch batch;
  private final Options options;
  private final BytePath path;
  private final Tally tally;
  private final Unmounter unmounter;
  private final List<BytePath> nested = new ArrayList<>(0);
  private final Reaping reaping = new Reaping();
  private List<BytePath> importers = List.of();
  private int surprises;
  private volatile boolean touched;
  private volatile @Nullable Verdict verdict;

  TreeJob(Batch batch, BytePath path) {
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
  Optional<Verdict> attempt(Lookout lookout, Pulse pulse) throws SystemException {
    importers = List.of();
    try (Claim claim = Claim.open(batch.host().files(), path, pulse)) {
      Verdict spared = batch.gate().admit(claim, pulse);
      if (spared != null && spared.outcome() != Outcome.ABSENT) {
        return Optional.of(spared);
      }
      Verdict populated = reaping.prepare(batch.gate(), path, nested, pulse);
      if (populated != null) {
        return Optional.of(populated);
      }
      if (spared != null || claim.isAbsent()) {
        Verdict unreaped = reaping.reap(pulse);
        return Optional.of(
            unreaped != null ? unreaped : spared != null ? spared : Verdict.of(Outcome.ABSENT, ""));
      }
      TopLock lock = TopLock.take(claim);
      Ending<Survey> look = lookout.look(pulse);
      if (!(look instanceof Ending.Done<Survey> done)) {
        return Optional.of(Verdict.failed(((Ending.Stopped<Survey>) look).obstacle()));
      }
      return collect(claim, lock, done.value(), lookout, pulse);
    } catch (SystemException failure) {
      if (touched || !failure.errno().isMissing()) {
        throw failure;
      }
      // Another collector may have taken the tree since it was claimed.
      return surprise(Reason.IO, failure.getMessage());
    }
  }

  private Optional<Verdict> collect(
      Claim claim, TopLock lock, Survey survey, Lookout lookout, Pulse pulse)
      throws SystemException {
    pulse.inside("look into", path.parent());
    Mount base = survey.atlas().table().holding(path);
    unmounter.confirmMissed(survey.atlas());
    if (!claim.isCurrent()) {
      return surprise(Reason.BUSY, path + " keeps being replaced");
    }
    if (base.id() != MountTable.UNLISTED && base.id() != claim.parent().mountId()) {
      return surprise(
          Reason.MOUNT_APPEARED, "the mount table does not show what is mounted above " + path);
    }
    LifeCheck check = new LifeCheck(claim, survey, batch, pulse);
    importers = check.importers();
    Obstacle life = check.find(lock, reaping);
    Obstacle nestedLock = check.nestedLock(batch.host().files(), nested);
    life =
        nestedLock != null && (life == null || life.reason() != Reason.LOCKED) ? nestedLock : life;
    if (life != null) {
      return Optional.of(Verdict.kept(life));
    }
    UnmountPlan plan = UnmountPlan.of(survey.atlas(), path, options.lazy(), check::isGone);
    if (plan instanceof UnmountPlan.Unsafe unsafe) {
      return Optional.of(Verdict.kept(unsafe.reason(), unsafe.detail()));
    }
    List<UnmountPlan.Step> steps = ((UnmountPlan.Steps) plan).steps();
    Obstacle hopeless = foreseeFailure(base, steps);
    if (hopeless != null) {
      return Optional.of(Verdict.failed(hopeless));
    }
    if (reaping.isPending()) {
      long start = System.nanoTime();
      Verdict unreaped = reaping.reap(pulse);
      if (unreaped != null) {
        return Optional.of(unreaped);
      }
      if (!options.dryRun()
          && (check.overlookedProcesses()
              || System.nanoTime() - start > Lookout.SHORTEST_LIFE_NANOS)) {
        // The job's files, locks and namespaces should be gone now. A new survey will tell.
        touched = true;
        return Optional.empty();
      }
    }
    try {
      touched |= !steps.isEmpty() && !options.dryRun();
      if (!unmounter.follow(steps, pulse)) {
        return surprise(Reason.MOUNT_APPEARED, "the mounts in " + path + " keep changing");
      }
    } catch (SystemException failure) {
      return unmountFailed(failure, claim, survey, pulse);
    }
    return options.dryRun()
        ? rehearse(claim, pulse)
        : deleteIfStillDead(claim, survey, lookout, pulse);
  }

  private @Nullable Obstacle foreseeFailure(Mount base, List<UnmountPlan.Step> steps) {
    if (base.row().readOnly()) {
      return new Obstacle(Reason.READ_ONLY, base + " is read-only");
    }
    if (!steps.isEmpty() && !batch.mayUnmount()) {
      return new Obstacle(
          Reason.PERMISSION,
          "no privilege to unmount "
              + steps.get(0).mount().target()
              + "; run as root, or with CAP_SYS_ADMIN");
    }
    return null;
  }

  private Optional<Verdict> unmountFailed(
      SystemException failure, Claim claim, Survey survey, Pulse pulse) throws SystemException {
    if (failure.errno() != Errno.EBUSY) {
      throw failure;
    }
    Survey.Overlook nothing = new Survey.Overlook(false, Set.of(), other -> false);
    Obstacle holder = survey.life(path, claim.status(), null, nothing, pulse);
    if (holder == null && surprises == 0) {
      // The holder, or a mount on top, is newer than the survey.
      return surprise(Reason.BUSY, failure.getMessage());
    }
    String who = holder == null ? "no process in sight holds it" : holder.detail();
    return Optional.of(
        Verdict.failed(
            new Obstacle(
                Reason.BUSY,
                failure.getMessage() + "; " + who,
                holder == null ? List.of() : holder.pids())));
  }

  private Optional<Verdict> rehearse(Claim claim, Pulse pulse) throws SystemException {
    if (options.countBytes()) {
      tally.foresee(TreeSize.of(claim, pulse));
    }
    return gone(Outcome.WOULD_REMOVE);
  }

  /** Unmounting can outlast the survey, and can bare a top that has not been judged. */
  private Optional<Verdict> deleteIfStillDead(
      Claim claim, Survey before, Lookout lookout, Pulse pulse) throws SystemException {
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
    Ending<Survey> look = lookout.look(pulse);
    if (!(look instanceof Ending.Done<Survey> done)) {
      return Optional.of(Verdict.failed(((Ending.Stopped<Survey>) look).obstacle()));
    }
    Survey survey = done.value();
    Obstacle life =
        bared || !survey.equals(before) ? new LifeCheck(claim, survey, batch, pulse).use() : null;
    // A survey that was taken amid these very unmounts can be torn, so the next one decides.
    return life == null ? delete(claim, pulse) : surprise(Reason.BUSY, life.detail());
  }

  private Optional<Verdict> delete(Claim claim, Pulse pulse) throws SystemException {
    if (!TopLock.seize(claim)) {
      return Optional.of(Verdict.kept(TopLock.heldByUnknown(path)));
    }
    if (!claim.isCurrent()) {
      return surprise(Reason.BUSY, path + " keeps being replaced");
    }
    touched = true;
    Obstacle obstacle = Disposal.delete(claim, batch.usesTrashIn(path.parent()), tally, pulse);
    return obstacle == null ? gone(Outcome.REMOVED) : Optional.of(Verdict.failed(obstacle));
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
        : Optional.of(Verdict.failed(new Obstacle(reason, detail)));
  }

  /** Takes the ending of an attempt. */
  void settle(Ending<Optional<Verdict>> ending) {
    Verdict last = ending.orElse(obstacle -> Optional.of(Verdict.stopped(obstacle))).orElse(null);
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
