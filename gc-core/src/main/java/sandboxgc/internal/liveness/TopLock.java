package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * The flock(2) on a tree's top directory: a job holds it to keep its sandbox, and a collector to
 * keep other collectors out.
 */
public enum TopLock {
  /** We hold it, or the top is not a directory. */
  OURS,
  /** Somebody else holds it. */
  THEIRS,
  /** It cannot be tried without changing the top's mode or entering a mount. */
  UNTRIED;

  // One directory can be a sandbox and be bound on others, and our workers must not take each
  // other's lock on it for another process's. Both are keyed by device and inode.
  private static final Set<String> BEING_TRIED = ConcurrentHashMap.newKeySet();
  private static final Map<String, Directory> HELD = new ConcurrentHashMap<>();
  private static final long POLL_NANOS = 250_000;
  private static final int MOST_POLLS = 2000;

  /** Takes the lock until the tree is closed. */
  public static TopLock take(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return tryInTurn(tree, /* keeps= */ true, heartbeat);
  }

  /** Tests the lock and keeps none, so that a plan never gets in the way of a removal or a job. */
  public static TopLock test(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return tryInTurn(tree, /* keeps= */ false, heartbeat);
  }

  private static TopLock tryInTurn(OpenTree tree, boolean keeps, Heartbeat heartbeat)
      throws SystemException {
    Directory top = tree.top();
    if (top == null) {
      return tree.isMountPoint() ? UNTRIED : OURS;
    }
    String key = keyOf(requireNonNull(tree.status()));
    boolean alone = awaitTurn(key, heartbeat);
    try {
      TopLock lock = tryOn(top);
      if (!keeps) {
        top.unlock();
      } else if (lock == OURS && !top.equals(HELD.put(key, top))) {
        tree.onClose(() -> HELD.remove(key, top));
      }
      return lock;
    } finally {
      if (alone) {
        BEING_TRIED.remove(key);
      }
    }
  }

  private static String keyOf(FileStatus directory) {
    return directory.device() + ":" + directory.inode();
  }

  /** A try takes microseconds, so one that takes long is stuck, and is not waited for. */
  private static boolean awaitTurn(String key, Heartbeat heartbeat) {
    for (int polls = 0; !BEING_TRIED.add(key); polls++) {
      if (polls == MOST_POLLS) {
        return false;
      }
      heartbeat.sleep(POLL_NANOS);
    }
    return true;
  }

  private static TopLock tryOn(Directory top) throws SystemException {
    try {
      return top.tryLock() ? OURS : THEIRS;
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EACCES) {
        return UNTRIED;
      }
      throw failure;
    }
  }

  /**
   * Tests the lock, and closes the directory at once: our own descriptor would make its mount busy.
   */
  private static TopLock testAndClose(Directory directory, Heartbeat heartbeat)
      throws SystemException {
    String turn = null;
    try (directory) {
      String key = keyOf(directory.status());
      turn = awaitTurn(key, heartbeat) ? key : null;
      return turn == null ? UNTRIED : HELD.containsKey(key) ? OURS : tryOn(directory);
    } finally {
      if (turn != null) {
        BEING_TRIED.remove(turn);
      }
    }
  }

  /** Returns whether another process holds the lock on a directory, which this closes. */
  public static boolean isHeld(Directory directory, Heartbeat heartbeat) throws SystemException {
    return testAndClose(directory, heartbeat) == THEIRS;
  }

  /** An overlay hangs when one of its layers does. */
  static boolean mayHang(Mount mount, MountTable table) {
    return mount.row().mayHang()
        || mount.row().layers().stream()
            .anyMatch(layer -> table.visibleAt(BytePath.ROOT.resolve(layer)).row().mayHang());
  }

  /** Returns who holds the lock, or null if nobody else does. */
  public @Nullable Verdict obstacle(
      OpenTree tree, MachineSnapshot snapshot, MachineSnapshot.Ignored ignored, Heartbeat heartbeat)
      throws SystemException {
    BytePath path = tree.path();
    TopLock lock = this;
    MountTable table = snapshot.mountIndex().table();
    if (tree.isMountPoint() && !mayHang(table.visibleAt(path), table)) {
      heartbeat.inside("test the lock on", path);
      try {
        lock = testAndClose(tree.parent().enter(path.name()), heartbeat);
      } catch (SystemException failure) {
        if (!failure.errno().isMissing()) {
          throw failure;
        }
        return snapshot.descriptorsOnTop(path, ignored);
      }
    }
    return switch (lock) {
      // On NFS, a directory's lock holds only within one of the export's superblocks. And the test
      // of a mount says nothing of the directory beneath it.
      case OURS ->
          tree.isMountPoint() || table.holding(path).row().isNetwork()
              ? snapshot.lockHolders(path)
              : null;
      case THEIRS -> Objects.requireNonNullElse(snapshot.lockHolders(path), heldByUnknown(path));
      case UNTRIED -> snapshot.lockHolders(path);
    };
  }

  /**
   * Tests the lock of a path to remove that was folded into a tree, unless a mount lies between
   * them.
   */
  public static @Nullable Verdict testNested(
      HostFiles files,
      BytePath tree,
      BytePath inner,
      boolean alsoItsLockFile,
      MachineSnapshot snapshot,
      Heartbeat heartbeat)
      throws SystemException {
    MountTable table = snapshot.mountIndex().table();
    if (!inner.startsWith(tree) || !table.visibleAt(inner).equals(table.holding(tree))) {
      return null;
    }
    heartbeat.inside("test the lock on", inner);
    try (Directory directory = files.open(inner)) {
      return testAndClose(files.open(inner), heartbeat) == THEIRS
          ? heldByUnknown(inner)
          : alsoItsLockFile ? LockFile.obstacle(directory, inner, table) : null;
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno.isMissing() || errno == Errno.ELOOP || errno == Errno.EACCES) {
        return null;
      }
      throw failure;
    }
  }

  /**
   * Takes the lock for the deletion, once the tree is known to be dead. Returns false if somebody
   * else has it.
   */
  public static boolean takeForDeletion(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    Directory top = tree.top();
    TopLock lock = take(tree, heartbeat);
    if (top != null && lock == UNTRIED) {
      top.grantOwnerAccess();
      return top.tryLock();
    }
    return lock == OURS;
  }

  public static Verdict heldByUnknown(BytePath path) {
    return Verdict.kept(Reason.LOCKED, "a process or another removal holds flock(2) on " + path);
  }
}
