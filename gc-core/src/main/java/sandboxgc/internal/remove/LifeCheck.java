package sandboxgc.internal.remove;

import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Verdict;

/**
 * Asks one survey whether a claimed tree is live, overlooking what this run is about to remove or
 * kill anyway.
 */
final class LifeCheck {
  private final OpenTree claim;
  private final MachineSnapshot snapshot;
  private final Heartbeat heartbeat;
  private final List<BytePath> importers;
  private final Set<BytePath> formerImporters = new HashSet<>();
  private final Set<Integer> dying = new HashSet<>();
  private final MachineSnapshot.Ignored ignored;

  LifeCheck(OpenTree claim, MachineSnapshot snapshot, RemovalBatch batch, Heartbeat heartbeat) {
    this.claim = claim;
    this.snapshot = snapshot;
    this.heartbeat = heartbeat;
    // Other workers go on removing, so this is read once, for both the verdict and the wish to try
    // again.
    List<BytePath> all = snapshot.importers(claim.path());
    all.stream().filter(batch::isGone).forEach(formerImporters::add);
    importers = all.stream().filter(tree -> !formerImporters.contains(tree)).toList();
    ignored =
        new MachineSnapshot.Ignored(batch.options().force(), dying, formerImporters::contains);
  }

  /** Returns the doomed trees that are still there and have something mounted from this one. */
  List<BytePath> importers() {
    return importers;
  }

  /**
   * Returns whether a tree that had something mounted from this one is gone since the survey, or in
   * a dry run would be.
   */
  boolean isGone(BytePath tree) {
    return formerImporters.contains(tree);
  }

  /** Returns whether processes were overlooked because their cgroup is about to be reaped. */
  boolean overlookedProcesses() {
    return !dying.isEmpty();
  }

  /** Returns why the tree is live, or null. */
  @Nullable Verdict find(TopLock lock, TreeCgroups reaping) throws SystemException {
    Verdict life;
    do {
      life = lock.obstacle(claim, snapshot, ignored, heartbeat);
      if (life == null || (!life.pids().isEmpty() && dying.containsAll(life.pids()))) {
        life = use();
      }
    } while (life != null && dying.addAll(reaping.doomedAmong(life.pids(), heartbeat)));
    return life;
  }

  /** Returns who uses or exports what the claim holds now, or null. */
  @Nullable Verdict use() throws SystemException {
    return snapshot.life(claim.path(), claim.status(), claim.top(), ignored, heartbeat);
  }

  /** Returns the lock on a doomed path that was folded into the tree, or null. */
  @Nullable Verdict nestedLock(HostFiles files, List<BytePath> nested) throws SystemException {
    Verdict locked = null;
    // Its holder is not known, and may be about to die. The look after the reaping settles that.
    for (int i = 0; locked == null && dying.isEmpty() && i < nested.size(); i++) {
      locked = TopLock.testNested(files, claim.path(), nested.get(i), snapshot, heartbeat);
    }
    return locked;
  }
}
