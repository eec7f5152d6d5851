package sandboxgc.internal.remove;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.UnmountPlan;

/**
 * Asks one snapshot whether an open tree is live, ignoring what this run is about to remove or kill
 * anyway.
 */
final class LifeCheck {
  private static final long SERVER_EXIT_NANOS = 2_000_000_000;
  private static final long SERVER_POLL_NANOS = 2_000_000;

  private final OpenTree tree;
  private final MachineSnapshot snapshot;
  private final HostFiles files;
  private final Heartbeat heartbeat;
  private final Set<BytePath> ring;
  private final List<BytePath> importers;
  private final Set<BytePath> formerImporters = new HashSet<>();
  private final Set<Integer> dying = new HashSet<>();
  private final MachineSnapshot.Ignored ignored;

  /**
   * Overlooks what the trees of the ring have mounted, and with {@code force} what that flag
   * passes.
   */
  LifeCheck(
      OpenTree tree,
      MachineSnapshot snapshot,
      RemovalBatch batch,
      Set<BytePath> ring,
      boolean force,
      Heartbeat heartbeat) {
    this.tree = tree;
    this.snapshot = snapshot;
    this.ring = ring;
    files = batch.host().files();
    this.heartbeat = heartbeat;
    // Other workers go on removing, so this is read once, for both the verdict and the wish to try
    // again.
    List<BytePath> all = snapshot.importers(tree.path());
    all.stream().filter(batch::isGone).forEach(formerImporters::add);
    importers = all.stream().filter(other -> !formerImporters.contains(other)).toList();
    // Where no file is deleted, the trees of the batch may go on using each other's.
    boolean keepsFiles = batch.request().onlyUnmounts();
    ignored =
        new MachineSnapshot.Ignored(
            force,
            dying,
            other -> keepsFiles || formerImporters.contains(other) || ring.contains(other));
  }

  /** Returns the doomed trees that are still there and have something mounted from this one. */
  List<BytePath> importers() {
    return importers;
  }

  /**
   * Plans as if the trees were gone that this run has removed since the snapshot, or in a dry run
   * would have.
   */
  UnmountPlan planUnmounts(boolean lazy) {
    return UnmountPlan.of(
        snapshot.mountIndex(), tree.path(), lazy, formerImporters::contains, ring);
  }

  /** Returns whether processes were ignored because their cgroup is about to be reaped. */
  boolean ignoredProcesses() {
    return !dying.isEmpty();
  }

  /** Returns why the tree is live, or null. */
  @Nullable Verdict find(TopLock lock, TreeCgroups cgroups, List<BytePath> nested)
      throws SystemException {
    Verdict life;
    do {
      life = lock.obstacle(tree, snapshot, ignored, heartbeat);
      if (life == null || (!life.pids().isEmpty() && dying.containsAll(life.pids()))) {
        life = use();
      }
    } while (life != null && dying.addAll(cgroups.doomedAmong(life.pids(), heartbeat)));
    Verdict nestedLock =
        life != null && life.reason() == Reason.LOCKED ? null : nestedLock(nested, life == null);
    return nestedLock != null ? nestedLock : life;
  }

  /** Returns who uses or exports what the tree holds now, or holds its lock file; or null. */
  @Nullable Verdict use() throws SystemException {
    Directory top = tree.top();
    OpenTree searched = snapshot.needsSearch() ? tree.ownFiles() : tree;
    Verdict use = snapshot.life(tree.path(), searched.status(), searched.top(), ignored, heartbeat);
    // The holder of the lock file may be about to die. The look after the reaping settles that.
    if (use != null || top == null || !dying.isEmpty()) {
      return use;
    }
    heartbeat.inside("test the lock in", tree.path());
    return LockFile.obstacle(top, tree.path(), snapshot.mountIndex().table());
  }

  /**
   * Waits a little for the FUSE servers of the unmounted tree to let go. Returns whether they have.
   */
  boolean awaitServers() {
    long deadline = System.nanoTime() + SERVER_EXIT_NANOS;
    for (ProcessSnapshot.Reference held : snapshot.holdsEndedBy(tree.path())) {
      while (isHeld(held)) {
        if (System.nanoTime() - deadline > 0) {
          return false;
        }
        heartbeat.sleep(SERVER_POLL_NANOS);
      }
    }
    return true;
  }

  private boolean isHeld(ProcessSnapshot.Reference held) {
    try {
      held.status(files);
      return true;
    } catch (SystemException failure) {
      return !failure.errno().isMissing() && failure.errno() != Errno.ESRCH;
    }
  }

  /** Returns the lock on a doomed path that was folded into the tree, or null. */
  private @Nullable Verdict nestedLock(List<BytePath> nested, boolean alsoFiles)
      throws SystemException {
    Verdict locked = null;
    // Its holder is not known, and may be about to die. The look after the reaping settles that.
    for (int i = 0; locked == null && dying.isEmpty() && i < nested.size(); i++) {
      locked =
          TopLock.testNested(files, tree.path(), nested.get(i), alsoFiles, snapshot, heartbeat);
    }
    return locked;
  }

  /**
   * Returns the failure of an unmount that stayed busy, with whoever holds the tree, forced or not.
   */
  Verdict explainBusy(SystemException failure) throws SystemException {
    MachineSnapshot.Ignored nothing = new MachineSnapshot.Ignored(false, Set.of(), other -> false);
    Verdict holder = snapshot.life(tree.path(), tree.status(), null, nothing, heartbeat);
    return holder == null
        ? Verdict.failed(Reason.BUSY, failure.getMessage() + "; no process in sight holds it")
        : Verdict.failed(Reason.BUSY, failure.getMessage() + "; " + holder.detail(), holder.pids());
  }

  MachineSnapshot snapshot() {
    return snapshot;
  }
}
