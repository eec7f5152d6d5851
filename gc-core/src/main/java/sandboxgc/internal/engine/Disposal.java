package sandboxgc.internal.engine;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;

/** Deletes a claimed tree that has no mounts left: renames it to trash, and empties that. */
final class Disposal {
  private static final Logger LOG = LoggerFactory.getLogger(Disposal.class);

  private Disposal() {}

  /** Returns what stopped it, or null once the tree is gone. */
  static @Nullable Obstacle delete(Claim claim, boolean useTrash, Deletion deletion, Pulse pulse)
      throws SystemException {
    pulse.inside("delete", claim.path());
    Directory parent = claim.parent();
    Directory top = claim.top();
    if (top == null) {
      return parent.unlink(claim.path().name(), deletion, pulse);
    }
    BytePath name = useTrash && !claim.isTrash() ? moveToTrash(claim) : claim.path().name();
    return parent.remove(name, top, deletion, pulse);
  }

  /** Returns the name that the tree has now. */
  private static BytePath moveToTrash(Claim claim) throws SystemException {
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
