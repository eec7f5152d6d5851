package sandboxgc.internal.execute;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;

/** Deletes an open tree that has no mounts left: renames it to trash, and empties that. */
final class TrashAndDelete {
  private static final Logger LOG = LoggerFactory.getLogger(TrashAndDelete.class);

  private TrashAndDelete() {}

  /** Deletes the tree under the name that it has now. Returns what stopped it, or null. */
  static @Nullable Verdict delete(
      OpenTree tree, BytePath name, DeletionCount deletion, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("delete", tree.path());
    Directory top = tree.top();
    Directory beneath = tree.hasShownBeneath() ? tree.ownFiles().top() : null;
    if (top != null && beneath != null) {
      top.learnFrom(beneath);
    }
    return top == null
        ? tree.parent().unlink(name, deletion, heartbeat)
        : tree.parent().remove(name, top, deletion, heartbeat);
  }

  /** Renames a directory that is not trash yet, if it can. Returns the name that it has now. */
  static BytePath moveToTrash(OpenTree tree, DeletionCount deletion, Heartbeat heartbeat)
      throws SystemException {
    BytePath name = tree.path().name();
    if (tree.top() == null || tree.isTrash()) {
      return name;
    }
    heartbeat.inside("delete", tree.path());
    BytePath trash = Trash.nameFor(name);
    try {
      tree.parent().rename(name, trash);
    } catch (SystemException failure) {
      // A mount that has just appeared on the top makes it busy. Nothing may be deleted then.
      if (failure.errno() == Errno.EBUSY && !tree.isCurrent()) {
        throw new SystemException("delete", tree.path(), Errno.EXDEV);
      }
      // The directory was moved away, and so must not be deleted.
      if (failure.errno() == Errno.ENOENT) {
        throw failure;
      }
      LOG.debug("deleting in place: {}", failure.getMessage());
      return name;
    }
    // A fresh status, because overlayfs copies a directory up when it is renamed.
    if (!requireNonNull(tree.top()).status().isSameFile(tree.statusInParent(trash))) {
      // Something else took the name just before the rename. As trash, the next run would delete
      // it.
      tree.parent().rename(trash, name);
      throw new SystemException(
          "delete", tree.path() + ", which was replaced meanwhile", Errno.EBUSY);
    }
    deletion.renamed();
    return trash;
  }
}
