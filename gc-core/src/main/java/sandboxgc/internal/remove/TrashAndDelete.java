package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;

/** Deletes a claimed tree that has no mounts left: renames it to trash, and empties that. */
final class TrashAndDelete {
  private static final Logger LOG = LoggerFactory.getLogger(TrashAndDelete.class);

  private TrashAndDelete() {}

  /** Returns what stopped it, or null once the tree is gone. */
  static @Nullable Verdict delete(
      OpenTree claim, boolean useTrash, Deletion deletion, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("delete", claim.path());
    Directory parent = claim.parent();
    Directory top = claim.top();
    if (top == null) {
      return parent.unlink(claim.path().name(), deletion, heartbeat);
    }
    BytePath name = useTrash && !claim.isTrash() ? moveToTrash(claim) : claim.path().name();
    return parent.remove(name, top, deletion, heartbeat);
  }

  /** Returns the name that the tree has now. */
  private static BytePath moveToTrash(OpenTree claim) throws SystemException {
    BytePath name = claim.path().name();
    BytePath trash = Trash.nameFor(name);
    try {
      claim.parent().rename(name, trash);
    } catch (SystemException failure) {
      // A mount that has just appeared on the top makes it busy. Nothing may be deleted then.
      if (failure.errno() == Errno.EBUSY && !claim.isCurrent()) {
        throw new SystemException("delete", claim.path(), Errno.EXDEV);
      }
      // The directory was moved away, and so is no longer doomed.
      if (failure.errno() == Errno.ENOENT) {
        throw failure;
      }
      LOG.debug("deleting in place: {}", failure.getMessage());
      return name;
    }
    // A fresh status, because overlayfs copies a directory up when it is renamed.
    if (!requireNonNull(claim.top()).status().isSameFile(claim.parent().status(trash))) {
      // Something else took the name just before the rename. As trash, the next run would delete
      // it.
      claim.parent().rename(trash, name);
      throw new SystemException(
          "delete", claim.path() + ", which was replaced meanwhile", Errno.EBUSY);
    }
    return trash;
  }
}
