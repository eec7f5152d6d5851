package sandboxgc.internal.liveness;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;

/**
 * The lock on {@code .gc-lock} in a tree's top, or on a tree that is a file. Unlike one on a
 * directory, a lock on a file is kept by the server, and so is seen from every node.
 */
public final class LockFile {

  private LockFile() {}

  /**
   * Returns the verdict if somebody holds it. Ask only once no process here is known to have the
   * file open: to close it drops the fcntl(2) lock of a program that embeds the collector.
   */
  public static @Nullable Verdict obstacle(Directory top, BytePath path, MountTable table)
      throws SystemException {
    return obstacle(top, OpenTree.LOCK_FILE, path.resolve(OpenTree.LOCK_FILE), table);
  }

  /** The same, for a tree that may itself be a regular file, such as the companion "job.lock". */
  public static @Nullable Verdict obstacle(OpenTree tree, MountTable table, Heartbeat heartbeat)
      throws SystemException {
    Directory top = tree.top();
    heartbeat.inside("test the lock in", top == null ? tree.path().parent() : tree.path());
    if (top != null) {
      return obstacle(top, tree.path(), table);
    }
    FileStatus status = tree.status();
    return status != null && status.isRegularFile()
        ? obstacle(tree.parent(), tree.path().name(), tree.path(), table)
        : null;
  }

  private static @Nullable Verdict obstacle(
      Directory parent, BytePath name, BytePath file, MountTable table) throws SystemException {
    return parent.hasLockedFile(name, table.holding(file).row().isNetwork())
        ? Verdict.kept(Reason.LOCKED, "a process on this node or another holds a lock on " + file)
        : null;
  }
}
