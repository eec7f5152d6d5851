package sandboxgc.internal.execute;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Unmount;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.IdleLoopDevice;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.roots.RootPosition;

/** Takes the steps on one tree, and remembers over all attempts what they have changed. */
public final class TreeRemoval {

  /** Somebody or a new plan has asked for the tree to stay, or somebody for the run to stop. */
  private static final Set<Reason> CALLED_OFF =
      Set.of(
          Reason.SCHEDULED,
          Reason.PINNED,
          Reason.PAUSED,
          Reason.NEWEST,
          Reason.LIMIT,
          Reason.INTERRUPTED);

  private final Host host;
  private final BytePath path;
  private final Options options;
  private final DeletionCount count;
  private final Unmounter unmounter;
  private final Map<BytePath, CgroupUsage> usages = new ConcurrentHashMap<>(0);
  private @Nullable LoopDetacher detacher;
  private volatile @Nullable BeforeDelete command;
  private volatile BytePath currentName;
  private volatile boolean isTouched;
  private volatile boolean mayHaveKilled;

  /** Set before the step, which a worker that was given up may still finish. */
  private volatile boolean mayHaveLostFiles;

  /** {@code entries} counts the deletions of the whole run. */
  public TreeRemoval(
      Host host, BytePath path, Options options, Throttle throttle, LongAdder entries) {
    this.host = host;
    this.path = path;
    this.options = options;
    currentName = path.name();
    count = new DeletionCount(options, throttle, entries);
    unmounter = new Unmounter(host.mounts(), options);
  }

  /** Reaps a cgroup, and notes its final usage for the row of a path. */
  public void reap(BoundCgroup cgroup, BytePath row, Heartbeat heartbeat)
      throws SystemException, Setback {
    boolean before = mayHaveKilled;
    mayHaveKilled = before || cgroup.mayKill();
    Result result = cgroup.reap(heartbeat);
    mayHaveKilled = before || (mayHaveKilled && result.outcome() != Outcome.ABSENT);
    CgroupUsage usage = result.usage();
    if (usage != null) {
      usages.put(row, usage);
    }
    // An empty slice is left to systemd, and holds nothing of the tree.
    if (result.outcome().stays() && result.reason() != Reason.EXCLUDED) {
      throw new Setback(Verdict.of(result).about("cgroup " + result.path()), false);
    }
  }

  /**
   * Names the loop devices that are to be detached with the tree.
   *
   * @param mayStay accepts a device that may outlast the unmounts
   */
  public void expectDevices(List<IdleLoopDevice> devices, Predicate<IdleLoopDevice> mayStay) {
    detacher = new LoopDetacher(devices, mayStay, unmounter::recordDevice);
  }

  /** Takes mounts down, and detaches loop devices as they fall out of use. */
  public void unmount(List<UnmountPlan.Step> steps, MountTable table, Heartbeat heartbeat)
      throws SystemException, Setback {
    isTouched = true;
    List<Integer> ownTmpfs = table.ownTmpfsIn(path).stream().map(Mount::id).toList();
    if (steps.stream()
        .filter(step -> step.action() != UnmountPlan.Action.ISOLATE)
        .anyMatch(step -> ownTmpfs.contains(step.mount().id()))) {
      mayHaveLostFiles = true;
    }
    if (!unmounter.follow(
        steps,
        mount -> table.othersThatPreserve(mount, path),
        requireNonNull(detacher),
        heartbeat)) {
      throw Setback.mountsKeepChanging(path);
    }
  }

  /** Detaches the loop devices that are left, and confirms that they are gone. */
  public void detachDevices(Heartbeat heartbeat) throws SystemException {
    requireNonNull(detacher).finish(heartbeat);
  }

  /** Settles, by a newer table, whether a mount that was not found is gone or has only moved. */
  public void confirmMissedMount(MountIndex newer) {
    unmounter.confirmMissed(newer);
  }

  /** Runs the roots' before-delete. Returns the first failure, or null. */
  public @Nullable Verdict runCommand(OpenTree tree, List<RootPosition> roots, Heartbeat heartbeat)
      throws SystemException {
    isTouched = true;
    BeforeDelete runner = command != null ? command : new BeforeDelete(host);
    command = runner;
    return runner.run(tree, roots, heartbeat);
  }

  /** Moves the tree into a new directory of this name beside it. If that fails, it stays. */
  public Verdict setAside(OpenTree tree, BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    isTouched = true;
    mayHaveLostFiles = true;
    return SettingAside.move(tree, directory, host, options.clearImmutable(), heartbeat);
  }

  /** Renames a tree that has no mounts left to trash. Returns false if it keeps its name. */
  public boolean moveToTrash(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    isTouched = true;
    mayHaveLostFiles = true;
    currentName = TrashAndDelete.moveToTrash(tree, count, heartbeat);
    return !currentName.equals(path.name());
  }

  /**
   * Deletes the tree, whether or not it has been renamed to trash.
   *
   * @param useTrash whether a tangled tree is renamed first, which only its deletion can do
   * @param tangle the mounts that the deletion is to detach, or null if none is left
   */
  public Verdict delete(
      OpenTree tree,
      boolean useTrash,
      UnmountPlan.@Nullable Unsafe tangle,
      MountTable table,
      Heartbeat heartbeat)
      throws SystemException {
    mayHaveLostFiles = true;
    Verdict failure;
    if (tangle == null) {
      isTouched = true;
      failure = TrashAndDelete.delete(tree, currentName, count, heartbeat);
    } else {
      failure =
          new DetachingDeletion(host, tree, tangle, unmounter)
              .delete(table, useTrash, count, () -> isTouched = true, heartbeat);
    }
    count.report();
    if (failure != null) {
      return failure;
    }

    if (AsideDirectory.isName(path.parent().name())) {
      AsideDirectory.removeIfEmpty(host.files(), path.parent());
    }
    return Verdict.of(Outcome.REMOVED, "");
  }

  /** Notes a change that no step here has seen, such as the death of its job. */
  public void touch() {
    isTouched = true;
  }

  /** Returns whether a change has been tried. */
  public boolean isTouched() {
    return isTouched;
  }

  public boolean hasLostMountsOrJob() {
    return unmounter.hasUnmounted() || mayHaveKilled;
  }

  /** Returns whether the tree has lost its name or an entry. */
  public boolean hasLostFiles() {
    return count.hasBegun();
  }

  public @Nullable CgroupUsage usageOf(BytePath row) {
    return usages.get(row);
  }

  /**
   * A removal that has begun and does not end has failed, unless it was called off while all the
   * files were still in place.
   */
  private Verdict keptMidway(Verdict kept) {
    Reason reason = requireNonNull(kept.reason());
    if (CALLED_OFF.contains(reason) && !mayHaveLostFiles) {
      return withKill(kept)
          .and(unmounter.hasUnmounted() ? "what was unmounted by then stays unmounted" : "");
    }
    boolean heldMeanwhile = reason != Reason.INTERRUPTED && Reports.isOverdue(kept);
    return Verdict.failed(heldMeanwhile ? Reason.BUSY : reason, kept.detail(), kept.pids());
  }

  private Verdict withKill(Verdict stays) {
    return stays.and(mayHaveKilled ? "its job may have been killed by then" : "");
  }

  /** Returns the tree's row. "Kept" promises that no file was deleted or moved. */
  public Result result(Verdict verdict) {
    BeforeDelete ran = command;
    Verdict last = ran == null ? verdict : verdict.and(ran.output());
    if (last.outcome() == Outcome.KEPT
        && (isTouched || (mayHaveKilled && CALLED_OFF.contains(last.reason())))) {
      last = keptMidway(last);
    } else if (mayHaveKilled && !last.outcome().stays()) {
      last = last.and("any process in its cgroup was killed");
    }
    last =
        last.outcome() == Outcome.FAILED && last.reason() != Reason.UNKILLABLE
            ? withKill(last)
            : last;
    List<Unmount> unmounts = unmounter.unmounts();
    return new Result(
        path,
        last.outcome(),
        last.reason(),
        last.outcome() == Outcome.UNMOUNTED && !unmounts.isEmpty() ? "" : last.detail(),
        last.pids(),
        unmounts,
        count.entries(),
        count.bytes(),
        usages.get(path),
        null,
        null);
  }
}
