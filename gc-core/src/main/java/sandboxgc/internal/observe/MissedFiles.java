package sandboxgc.internal.observe;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.UnmountOrder;
import sandboxgc.internal.mount.UnmountPlan;

/** Finds regular files that a tree's own tmpfs would withhold from before-delete or a grace. */
final class MissedFiles {
  private MissedFiles() {}

  /** Returns why the tree stays, or null. */
  static @Nullable Verdict find(
      OpenTree tree, UnmountOrder order, boolean runsCommand, Heartbeat heartbeat)
      throws SystemException {
    OwnTmpfs own = tree.ownTmpfs();
    if (own == null) {
      return null;
    }
    for (Mount mount : ownAmong(order.first(), own)) {
      if (own.look(mount, top -> isBare(top, heartbeat) ? top.path() : null) == null) {
        return kept(
            mount
                + " is a tmpfs that must be unmounted with a mount beneath it, so its files would"
                + " be lost before "
                + (runsCommand ? "before-delete" : "the grace period"));
      }
    }
    for (Mount mount : runsCommand ? ownAmong(order.last(), own) : List.<Mount>of()) {
      if (coversFile(tree, own, mount, heartbeat)) {
        return kept(mount + " is a tmpfs that hides files from before-delete");
      }
    }
    return null;
  }

  private static Verdict kept(String why) {
    return Verdict.kept(Reason.PROPAGATES, why + "; save them, and use rm --force");
  }

  private static List<Mount> ownAmong(List<UnmountPlan.Step> steps, OwnTmpfs own) {
    return steps.stream()
        .filter(step -> step.action() != UnmountPlan.Action.ISOLATE)
        .map(UnmountPlan.Step::mount)
        .filter(own.mounts()::contains)
        .toList();
  }

  /** An empty file, such as the mount point of a container's /dev/console, holds nothing. */
  private static boolean isBare(Directory top, Heartbeat heartbeat) throws SystemException {
    return top.walk(file -> !file.isRegularFile() || file.length() == 0, heartbeat) == null;
  }

  private static boolean coversFile(OpenTree tree, OwnTmpfs own, Mount mount, Heartbeat heartbeat)
      throws SystemException {
    Mount beneath = mount.parent();
    while (beneath != null && !own.mounts().contains(beneath)) {
      beneath = beneath.parent();
    }
    List<BytePath> way =
        mount.target().relativeTo(beneath == null ? tree.path() : beneath.target()).components();
    OpenTree.Search<BytePath> search =
        top ->
            top.searchAt(
                way,
                Directory::child,
                covered -> covered.walk(file -> !file.isRegularFile(), heartbeat));
    try {
      return (beneath == null ? tree.searchOwnFiles(search) : own.look(beneath, search)) != null;
    } catch (SystemException failure) {
      // Before Linux 5.2, nothing shows what lies beneath a mount.
      if (failure.errno() == Errno.EXDEV || failure.errno().isMissing()) {
        return false;
      }
      throw failure;
    }
  }
}
