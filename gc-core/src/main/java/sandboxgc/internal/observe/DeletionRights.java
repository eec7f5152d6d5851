package sandboxgc.internal.observe;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.RootAccess;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountRow;

/**
 * Foresees that root, or the tree's owner, would be refused the deletion of a part of a tree, so
 * that the tree stays whole and under its name.
 *
 * @param user who the filesystem takes the collector for
 * @param certain false if that user may have root's rights in a sticky directory after all
 */
record DeletionRights(int user, boolean certain, Heartbeat heartbeat) {
  /** Each level holds a descriptor. What lies deeper is left to the deletion itself. */
  private static final int MOST_LEVELS = 32;

  private record Refusal(BytePath directory, int owner) {}

  /** Returns the failure that a deletion would end in, or null. */
  static @Nullable Verdict check(
      OpenTree tree, boolean getsGrace, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    Verdict refusal = getsGrace ? toSetAside(tree, sources, heartbeat) : null;
    return refusal != null ? refusal : toDelete(tree, sources, heartbeat);
  }

  /**
   * Fails a tree before it is touched, where root is squashed. The directory would belong to a user
   * that any client can be, and so prove nothing.
   */
  private static @Nullable Verdict toSetAside(
      OpenTree tree, KeepSources sources, Heartbeat heartbeat) throws SystemException {
    Directory top = tree.top();
    if (top == null || !sources.mayRefuseRoot(tree.path())) {
      return null;
    }
    if (!sources.table().holding(tree.path()).row().mayHang()) {
      return tree.isWithOwner()
          ? Verdict.failed(
              Reason.PERMISSION,
              "it could not be set aside by its owner; run with CAP_DAC_OVERRIDE and CAP_FOWNER, or set no grace")
          : null;
    }
    heartbeat.inside("look into", tree.path());
    return RootAccess.to(top, sources.host().files(), sources.table()) == RootAccess.REFUSED
        ? AsideDirectory.notOurs(
            "root is squashed, so it cannot have a directory there that is its alone")
        : null;
  }

  private static @Nullable Verdict toDelete(OpenTree tree, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    Directory top = tree.top();
    if (top == null || !sources.mayRefuseRoot(tree.path())) {
      return null;
    }
    MountRow mount = sources.table().holding(tree.path()).row();
    heartbeat.inside("look into", tree.path());
    RootAccess access =
        tree.isWithOwner()
            ? RootAccess.REFUSED
            : RootAccess.to(top, sources.host().files(), sources.table());
    boolean squashed =
        access == RootAccess.REFUSED || (access == RootAccess.UNKNOWN && mount.isNetwork());
    if (!squashed && sources.host().overridesPermissions()) {
      return null;
    }
    int owner = top.status().owner();
    DeletionRights rights =
        new DeletionRights(
            tree.isWithOwner() ? owner : squashed ? RootAccess.NOBODY : 0,
            access == RootAccess.REFUSED,
            heartbeat);
    Refusal refusal =
        tree.parent().writeError() == Errno.EACCES
                || (rights.guards(tree.parent().status()) && owner != rights.user())
            ? new Refusal(tree.path().parent(), owner)
            : rights.below(top, 1);
    if (refusal == null) {
      return null;
    }
    return Verdict.failed(
        Reason.PERMISSION,
        (tree.isWithOwner()
                ? "its owner, uid " + owner + ","
                : squashed ? "root is squashed, and" : "root lacks CAP_DAC_OVERRIDE, and")
            + " may not delete in "
            + refusal.directory()
            + (tree.isWithOwner() || owner == 0 || refusal.owner() != owner
                ? (mount.mayHang()
                    ? "; remove it on the server"
                    : "; run with CAP_DAC_OVERRIDE and CAP_FOWNER")
                : "; set as-owner, to delete as uid " + owner));
  }

  /** In a sticky directory of somebody else's, a user may delete only what is their own. */
  private boolean guards(FileStatus directory) {
    return certain && directory.isSticky() && directory.owner() != user;
  }

  private @Nullable Refusal below(Directory directory, int level) throws SystemException {
    FileStatus status = directory.status();
    Refusal here = new Refusal(directory.path(), status.owner());
    // The deletion opens up a directory that is the user's own.
    boolean own = status.owner() == user;
    boolean denied = !own && directory.writeError() == Errno.EACCES;
    try {
      for (BytePath name : directory.list(!denied && !guards(status), any -> true, heartbeat)) {
        Refusal refusal =
            denied || (guards(status) && isOfAnother(directory, name))
                ? here
                : level < MOST_LEVELS
                    ? directory.searchChild(name, child -> below(child, level + 1))
                    : null;
        if (refusal != null) {
          return refusal;
        }
      }
      return null;
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EACCES) {
        return own ? null : here;
      }
      throw failure;
    }
  }

  private boolean isOfAnother(Directory directory, BytePath name) throws SystemException {
    try {
      FileStatus entry = directory.status(name);
      return entry != null && entry.owner() != user;
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV) {
        return false;
      }
      throw failure;
    }
  }
}
