package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Unmount;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.IdleLoopDevice;
import sandboxgc.internal.liveness.LockFile;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.liveness.TopLock;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountOrder;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.watchdog.StepResult;

/**
 * What a scan of processes and mounts says of one open tree: whether it is live, who has mounted
 * its files, and how its own mounts come down. Processes that are about to be killed do not count.
 */
public final class LifeFacts {
  private static final long SERVER_EXIT_NANOS = 2_000_000_000;
  private static final long SERVER_POLL_NANOS = 2_000_000;

  private final Observer observer;
  private final OpenSandbox sandbox;
  private final OpenTree tree;
  private final BytePath path;
  private final boolean isMember;
  private final Heartbeat heartbeat;
  private final Options options;
  private final Set<Integer> dying = new HashSet<>();

  private @Nullable MachineSnapshot snapshot;
  private Set<BytePath> importers = Set.of();
  private UnmountPlan unmounts = new UnmountPlan.Steps(List.of());
  private boolean hidesFiles;

  LifeFacts(
      Observer observer,
      OpenSandbox sandbox,
      OpenTree tree,
      boolean isMember,
      Heartbeat heartbeat) {
    this.observer = observer;
    this.sandbox = sandbox;
    this.tree = tree;
    this.isMember = isMember;
    this.heartbeat = heartbeat;
    path = tree.path();
    options = sandbox.options();
  }

  /** Returns the scan that the answers go by. */
  public MachineSnapshot snapshot() throws SystemException, Setback {
    if (snapshot == null) {
      followSnapshot(false);
    }
    return requireNonNull(snapshot);
  }

  @Nullable MachineSnapshot lastSnapshot() {
    return snapshot;
  }

  /** Goes by a recent scan from now on. Returns whether that is another than before. */
  boolean followSnapshot(boolean afterUnmounts) throws SystemException, Setback {
    MachineSnapshot before = snapshot;
    SnapshotCache scans = observer.snapshots().of(path);
    // No EBUSY warns of a user when deleting detaches a mount.
    boolean detaches = afterUnmounts && unmounts instanceof UnmountPlan.Unsafe;
    StepResult<MachineSnapshot> scan =
        detaches ? scans.lookAfresh(heartbeat) : scans.look(heartbeat);
    if (scan instanceof StepResult.Stopped<MachineSnapshot> stopped) {
      throw new Setback(stopped.verdict(), false);
    }
    snapshot = scan.orRefuse();
    if (snapshot.equals(before) || !isMember) {
      return !snapshot.equals(before);
    }
    MountIndex mounts = snapshot.mountIndex();
    if (before != null && afterUnmounts) {
      if (!detaches && mounts.hasNewMountOn(path, before.mountIndex())) {
        throw Setback.changed(Reason.MOUNT_APPEARED, "a mount appeared in " + path);
      }
      return true;
    }
    heartbeat.inside("look into", path.parent());
    if (!tree.isCurrent()) {
      throw Setback.replaced(path);
    }
    int listed = mounts.table().holding(path).id();
    if (listed != MountTable.UNLISTED && listed != tree.parent().mountId()) {
      throw Setback.changed(
          Reason.MOUNT_APPEARED, "the mount table does not show what is mounted above " + path);
    }
    return true;
  }

  /** Where only the mounts are to go, nothing but a scan that shows none ends the work. */
  @Nullable Verdict noMounts() throws SystemException, Setback {
    boolean hasMounts = !snapshot().mountIndex().mountsOn(path).isEmpty();
    if (hasMounts && !hasOnlySparedMounts()) {
      return null;
    }
    FileStatus top = tree.status();
    // Success would be taken to mean that nothing is mounted where a link leads.
    return top != null && top.isLink()
        ? Verdict.kept(
            Reason.EXCLUDED,
            "it is a symbolic link, which is not followed; name the directory itself")
        : Verdict.of(
            options.dryRun() ? Outcome.WOULD_UNMOUNT : Outcome.UNMOUNTED,
            hasMounts ? "its own tmpfs stays mounted" : "nothing is mounted in it");
  }

  private boolean hasOnlySparedMounts() throws SystemException, Setback {
    if (!observer.request().sparesOwnTmpfs()) {
      return false;
    }
    unmounts = planUnmounts();
    return tangle() == null
        && unmountOrder().first().stream()
            .allMatch(step -> step.action() == UnmountPlan.Action.ISOLATE);
  }

  /**
   * Returns why the tree is live, or null.
   *
   * @param acts whether a member is to stay locked until it is closed
   * @param inner the directories in it whose locks count too
   */
  @Nullable Verdict find(List<BytePath> inner, boolean acts) throws SystemException, Setback {
    TopLock lock =
        !isMember
            ? TopLock.UNTRIED
            : acts ? TopLock.take(tree, heartbeat) : TopLock.test(tree, heartbeat);
    MachineSnapshot scan = snapshot();
    Verdict life;
    do {
      life =
          isMember
              ? lock.obstacle(tree, scan, ignored(any -> true), heartbeat)
              : scan.lockHolders(path);
      if (life == null || (!life.pids().isEmpty() && dying.containsAll(life.pids()))) {
        life = use(tree, ignored(any -> true));
      }
    } while (life != null && dying.addAll(sandbox.dyingAmong(life.pids(), heartbeat)));
    // The holders of these locks are not known, and may be about to die. The next attempt tells.
    for (BytePath each : isMember ? inner : List.of(path)) {
      if (dying.isEmpty() && (life == null || life.reason() != Reason.LOCKED)) {
        Verdict locked =
            TopLock.testNested(observer.node().files(), path, each, life == null, scan, heartbeat);
        life = locked != null ? locked : life;
      }
    }
    return life;
  }

  private MachineSnapshot.Ignored ignored(Predicate<BytePath> mountsOf) {
    // Whoever has a companion file open may hold its lock, as with .gc-lock, so force does not
    // apply.
    boolean force = options.force() && (isMember || tree.top() != null || tree.isMountPoint());
    return new MachineSnapshot.Ignored(force, dying, mountsOf);
  }

  private @Nullable Verdict use(OpenTree side, MachineSnapshot.Ignored ignored)
      throws SystemException, Setback {
    OpenTree searched = snapshot().needsSearch() ? side.ownFiles() : side;
    Verdict use = snapshot().life(path, searched.status(), searched.top(), ignored, heartbeat);
    use = use != null ? use : snapshot().watchersOfTmpfs(side, ignored, heartbeat);
    return use != null || !dying.isEmpty()
        ? use
        : LockFile.obstacle(side, snapshot().mountIndex().table(), heartbeat);
  }

  /** Returns the other trees of the run that have mounted its files. */
  Map<BytePath, Verdict> importers() throws SystemException, Setback {
    Predicate<BytePath> counts =
        other -> !observer.isGone(other) && (isMember || !sandbox.has(other));
    List<BytePath> all = snapshot().importers(path);
    if (all.isEmpty() || all.stream().noneMatch(counts)) {
      return Map.of();
    }
    OpenTree searched = snapshot().needsSearch() ? tree.ownFiles() : tree;
    Map<BytePath, Verdict> found =
        snapshot()
            .imports(path, searched.status(), searched.top(), ignored(counts.negate()), heartbeat);
    importers = found.keySet();
    return found;
  }

  /** Plans the unmounts, as if its importers were gone. Returns why it cannot go, or null. */
  @Nullable Verdict obstacle(boolean getsGrace, boolean runsCommand)
      throws SystemException, Setback {
    boolean onlyUnmounts = observer.request().goal().kind() == Goal.Kind.UNMOUNT;
    MountIndex mounts = snapshot().mountIndex();
    boolean hasMounts = !mounts.mountsOn(path).isEmpty();
    hidesFiles |= hasMounts && !tree.hasShownBeneath();
    if (hasMounts && !snapshot().idleDevices().isEmpty()) {
      // A mount that is newer than the tree's own table may hide an image.
      tree.lookBeneath();
    }
    unmounts = planUnmounts();
    // An owner works on a thread of its own, which cannot join the namespace that detaching takes.
    if (unmounts instanceof UnmountPlan.Unsafe unsafe
        && (onlyUnmounts
            || getsGrace
            || runsCommand
            || snapshot().hasServerThatWrites(path)
            || unsafe.detachable().isEmpty()
            || tree.isWithOwner()
            || !tree.lookBeneath())) {
      return unsafe.verdict();
    }
    Verdict unread = onlyUnmounts ? null : unreadableTmpfs();
    if (unread != null) {
      return unread;
    }
    Mount base = mounts.table().holding(path);
    if (base.row().readOnly() && !onlyUnmounts) {
      return Verdict.failed(Reason.READ_ONLY, base + " is read-only");
    }
    if (!steps().isEmpty() && !observer.sources().host().mayUnmount()) {
      return Verdict.failed(
          Reason.PERMISSION,
          "no privilege to unmount "
              + steps().get(0).mount().target()
              + "; run as root, or with CAP_SYS_ADMIN");
    }
    if (onlyUnmounts) {
      return null;
    }
    Verdict missed =
        (getsGrace || runsCommand) && hasUnmounts() && !options.force()
            ? MissedFiles.find(tree, unmountOrder(), runsCommand, heartbeat)
            : null;
    return missed != null
        ? missed
        : DeletionRights.check(tree, getsGrace, observer.sources(), heartbeat);
  }

  /**
   * Unmounts in the tree uncover a hidden tmpfs, which is then judged. Detaching does not, and
   * neither do unmounts at another path of the tree, so it must have been judged by now.
   */
  private @Nullable Verdict unreadableTmpfs() throws SystemException, Setback {
    UnmountPlan.Unsafe tangle = tangle();
    List<Mount> mounts =
        tangle != null
            ? tangle.detachable()
            : steps().stream()
                .map(UnmountPlan.Step::mount)
                .filter(mount -> !mount.target().startsWith(path))
                .toList();
    if (mounts.isEmpty() || options.force()) {
      return null;
    }
    MountTable table = snapshot().mountIndex().table();
    Mount tmpfs = observer.sources().unreadableTmpfs(tree, table, mounts);
    return tmpfs == null
        ? null
        : Verdict.kept(
            Reason.PROPAGATES,
            tmpfs
                + " is a tmpfs that no path in the sandbox shows, so its files cannot be"
                + " checked; rm --force deletes them unread");
  }

  private UnmountPlan planUnmounts() throws SystemException, Setback {
    return UnmountPlan.of(
        snapshot().mountIndex(),
        path,
        options.lazy(),
        other -> observer.isGone(other) || importers.contains(other));
  }

  public boolean hasUnmounts() {
    return !steps().isEmpty();
  }

  private List<UnmountPlan.Step> steps() {
    return unmounts instanceof UnmountPlan.Steps safe ? safe.steps() : List.of();
  }

  /** Returns the unmounts. Those of its own tmpfs come last, since its files die with them. */
  public UnmountOrder unmountOrder() throws SystemException, Setback {
    if (!steps().isEmpty()) {
      observer.sources().findOwnTmpfs(tree, snapshot().mountIndex().table());
    }
    OwnTmpfs tmpfs = tree.ownTmpfs();
    if (tmpfs == null || steps().isEmpty()) {
      return new UnmountOrder(steps(), List.of());
    }
    UnmountOrder order = UnmountOrder.of(steps(), path, tmpfs.withFiles(heartbeat));
    return observer.request().sparesOwnTmpfs() ? new UnmountOrder(order.first(), List.of()) : order;
  }

  /** Returns the mounts that only the deletion of the tree can detach; usually none. */
  public UnmountPlan.@Nullable Unsafe tangle() {
    return unmounts instanceof UnmountPlan.Unsafe unsafe ? unsafe : null;
  }

  /** Returns the loop devices that go with it. Where images stay, only those in its mounts do. */
  public List<IdleLoopDevice> devices(LoopDevicesToDetach all) throws SystemException, Setback {
    List<IdleLoopDevice> devices = all.of(tree, snapshot(), heartbeat);
    if (observer.request().goal().kind() == Goal.Kind.UNMOUNT) {
      MountTable table = snapshot().mountIndex().table();
      devices.removeIf(idle -> table.visibleAt(idle.imageName()).equals(table.holding(path)));
    }
    return devices;
  }

  /** Returns the devices and mounts that would go. */
  List<Unmount> foreseeMounts(boolean keepsOwnTmpfs, LoopDevicesToDetach all)
      throws SystemException, Setback {
    List<Unmount> planned = new ArrayList<>(0);
    if (observer.request().goal().kind() != Goal.Kind.UNMOUNT) {
      devices(all).stream()
          .filter(idle -> !idle.device().detachesItself())
          .forEach(
              idle -> planned.add(new Unmount(0, idle.device().node(), Unmount.Status.PLANNED)));
    }
    UnmountOrder order = unmountOrder();
    UnmountPlan.Unsafe tangle = tangle();
    Stream.concat(
            Stream.concat(
                    order.first().stream(), keepsOwnTmpfs ? Stream.of() : order.last().stream())
                .filter(step -> step.action() != UnmountPlan.Action.ISOLATE)
                .map(UnmountPlan.Step::mount),
            tangle == null ? Stream.of() : tangle.mountsIn(path).stream())
        .forEach(
            mount -> planned.add(new Unmount(mount.id(), mount.target(), Unmount.Status.PLANNED)));
    return planned;
  }

  /** Judges a tangled tree by the last scan before its deletion, and plans its mounts anew. */
  public void confirmTangle() throws SystemException, Setback {
    // A busy mount is detached only with "lazy", also if its users are overlooked.
    Setback.throwIf(
        use(
            tree.ownFiles(),
            new MachineSnapshot.Ignored(
                options.force() && options.lazy(),
                Set.of(),
                other -> observer.isGone(other) || importers.contains(other))));
    if (!(planUnmounts() instanceof UnmountPlan.Unsafe fresh) || fresh.detachable().isEmpty()) {
      throw Setback.mountsKeepChanging(path);
    }
    unmounts = fresh;
    Setback.throwIf(unreadableTmpfs());
  }

  /** Returns whether files beneath its mounts could not be judged while those were there. */
  public boolean hidesFiles() {
    return hidesFiles;
  }

  /** Returns whether no more can be learnt of those files before the unmounts. */
  boolean cannotSeeBeneath() throws SystemException {
    return hidesFiles && !tree.lookBeneath();
  }

  /** Returns whether processes were overlooked because their cgroup is about to be reaped. */
  public boolean overlookedProcesses() {
    return !dying.isEmpty();
  }

  /** Waits a little for the FUSE servers of the unmounted tree to let go. */
  public void awaitServers() throws SystemException, Setback {
    long deadline = System.nanoTime() + SERVER_EXIT_NANOS;
    for (ProcessSnapshot.Reference held : snapshot().holdsEndedBy(path)) {
      while (isHeld(held)) {
        if (System.nanoTime() - deadline > 0) {
          throw Setback.changed(
              Reason.BUSY, "the server of a FUSE mount in " + path + " does not end");
        }
        heartbeat.sleep(SERVER_POLL_NANOS);
      }
    }
  }

  private boolean isHeld(ProcessSnapshot.Reference held) {
    try {
      held.status(observer.node().files());
      return true;
    } catch (SystemException failure) {
      return !failure.errno().isMissing() && failure.errno() != Errno.ESRCH;
    }
  }

  /** Returns the failure of an unmount that stayed busy, with whoever holds the tree. */
  public Verdict explainBusy(SystemException failure) throws SystemException, Setback {
    Verdict holder =
        snapshot().life(path, tree.status(), null, MachineSnapshot.Ignored.NOTHING, heartbeat);
    return holder == null
        ? Verdict.failed(Reason.BUSY, failure.getMessage() + "; no process in sight holds it")
        : Verdict.failed(Reason.BUSY, failure.getMessage() + "; " + holder.detail(), holder.pids());
  }
}
