package sandboxgc.internal.remove;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;

/**
 * The lock on {@code .gc-lock} in a tree's top. Unlike one on a directory, a lock on a file is kept
 * by the server, and so is seen from every node.
 */
final class LockFile {

  private LockFile() {}

  /**
   * Returns the verdict if somebody holds it. Ask only once no process here is known to have the
   * file open: to close it drops the fcntl(2) lock of a program that embeds the collector.
   */
  static @Nullable Verdict obstacle(Directory top, BytePath path, MountTable table)
      throws SystemException {
    return top.hasLockedFile(OpenTree.LOCK_FILE, table.holding(path).row().isNetwork())
        ? Verdict.kept(
            Reason.LOCKED,
            "a process on this node or another holds a lock on " + path.resolve(OpenTree.LOCK_FILE))
        : null;
  }
}
