package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Unmount;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;

/**
 * The last resort for a tree whose mounts umount2(2) cannot reach, or cannot take without harm
 * outside. The tree is deleted through a view that has no mounts in it, from a namespace where they
 * are not mounted, and the kernel detaches each mount as its mount point goes. That is lazy: no
 * EBUSY tells of a user.
 */
final class DetachingDeletion {
  private final TreeRemoval removal;
  private final OpenTree tree;
  private UnmountPlan.Unsafe plan;

  private DetachingDeletion(TreeRemoval removal, OpenTree tree, UnmountPlan.Unsafe plan) {
    this.removal = removal;
    this.tree = tree;
    this.plan = plan;
  }

  /** Returns null if the kernel does not allow it. */
  static @Nullable DetachingDeletion of(TreeRemoval removal, OpenTree tree, UnmountPlan.Unsafe plan)
      throws SystemException {
    // An owner works on a thread of its own, which is not in the namespace.
    return !plan.detachable().isEmpty() && !tree.isWithOwner() && tree.lookBeneath()
        ? new DetachingDeletion(removal, tree, plan)
        : null;
  }

  /** Notes, for a dry run, the mounts that would go. */
  void foresee() {
    reported().forEach(mount -> removal.unmounter().record(mount, Unmount.Status.PLANNED));
  }

  /** Judges by the last look before the deletion. Returns null if it may go on. */
  @Nullable Attempt confirm(MachineSnapshot now, Set<BytePath> ring, Heartbeat heartbeat)
      throws SystemException {
    Options options = removal.batch().request().options();
    // A busy mount is detached only with "lazy", also if its users are overlooked.
    LifeCheck life =
        new LifeCheck(
            tree.ownFiles(),
            now,
            removal.batch(),
            ring,
            options.force() && options.lazy(),
            heartbeat);
    Verdict use = life.use();
    if (use == null
        && life.planUnmounts(options.lazy()) instanceof UnmountPlan.Unsafe fresh
        && !fresh.detachable().isEmpty()) {
      plan = fresh;
      return null;
    }
    return use != null
        ? Attempt.end(use)
        : Attempt.again(Reason.MOUNT_APPEARED, "the mounts in " + tree.path() + " keep changing");
  }

  /** Returns what stopped it, or null once the tree is gone. The tree must be locked. */
  @Nullable Verdict delete(MountTable table, boolean useTrash, Heartbeat heartbeat)
      throws SystemException {
    Host host = removal.batch().host();
    OpenTree own = tree.ownFiles();
    if (!own.isCurrent()
        || (!tree.isMountPoint() && !requireNonNull(tree.status()).isSameFile(own.status()))) {
      return Verdict.failed(Reason.BUSY, tree.path() + " was replaced meanwhile");
    }
    AtomicBoolean begun = new AtomicBoolean();
    heartbeat.inside("delete", tree.path().parent());
    try {
      return host.mounts()
          .whereNothingIsMountedOn(
              table.locate(tree.path()),
              alone -> {
                begun.set(true);
                removal.touch();
                return Optional.ofNullable(
                    TrashAndDelete.delete(own, useTrash, removal.count(), alone));
              },
              heartbeat)
          .orElse(null);
    } catch (SystemException failure) {
      if (begun.get()) {
        throw failure;
      }
      return Verdict.kept(
          Reason.PROPAGATES, plan.verdict().detail() + "; and " + failure.getMessage());
    } finally {
      if (begun.get()) {
        recordDetached(host.mountTable());
      }
    }
  }

  private void recordDetached(MountTable now) {
    Map<Integer, Location> left = new HashMap<>();
    now.rows().forEach(row -> left.put(row.id(), row.source()));
    for (Mount mount : reported()) {
      if (!mount.row().source().equals(left.get(mount.id()))) {
        removal.unmounter().record(mount, Unmount.Status.DETACHED);
      }
    }
  }

  /** Copies in other views are not listed. */
  private List<Mount> reported() {
    return plan.detachable().stream()
        .filter(mount -> mount.target().startsWith(tree.path()))
        .toList();
  }
}
