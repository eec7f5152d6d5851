package sandboxgc.internal.execute;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.TopLock;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.RootPosition;

/**
 * Runs the before-delete commands of a tree's roots: in the tree, or else in each sandbox that it
 * holds. One instance serves all attempts at that tree, so that a command which has succeeded is
 * not repeated.
 */
final class BeforeDelete {
  private static final Logger LOG = LoggerFactory.getLogger(BeforeDelete.class);

  /** A command that has succeeded in a directory. */
  private record Done(String command, long device, long inode, @Nullable Instant born) {}

  private final Host host;

  private final Set<Done> done = new HashSet<>();
  private volatile String output = "";
  private final Set<BytePath> tmpfsTops = new HashSet<>(0);
  private @Nullable OwnTmpfs ownTmpfs;
  private boolean sawSandbox;

  /**
   * Whether root is squashed in the tree. The directory is then entered by its path, which its
   * owner could redirect, so only with that owner's rights.
   */
  private boolean withOwner;

  BeforeDelete(Host host) {
    this.host = host;
  }

  /** Returns the end of what the last command that succeeded has printed, for the report. */
  String output() {
    return output;
  }

  /**
   * Takes a tree whose top is a directory, or its own tmpfs. Returns the first failure, or null.
   */
  @Nullable Verdict run(OpenTree tree, List<RootPosition> positions, Heartbeat heartbeat)
      throws SystemException {
    withOwner = tree.isWithOwner();
    ownTmpfs = tree.ownTmpfs();
    if (tree.isMountPoint()) {
      return inTmpfs(
          tree.parent(), tree.path().name(), top -> run(tree.parent(), top, positions, heartbeat));
    }
    Directory top = requireNonNull(tree.top());
    return isEmptyMountPoint(top, heartbeat) ? null : run(tree.parent(), top, positions, heartbeat);
  }

  private boolean isOwnTmpfs(BytePath path) {
    return ownTmpfs != null
        && ownTmpfs.mounts().stream().anyMatch(mount -> mount.target().equals(path));
  }

  private @Nullable Verdict inTmpfs(Directory parent, BytePath name, OpenTree.Search<Verdict> work)
      throws SystemException {
    try (Directory top = parent.enter(name)) {
      tmpfsTops.add(top.path());
      return top.tryLock() ? work.in(top) : TopLock.heldByUnknown(top.path());
    }
  }

  /** An archive of the empty mount point could replace that of the tmpfs. */
  private boolean isEmptyMountPoint(Directory directory, Heartbeat heartbeat)
      throws SystemException {
    return tmpfsTops.contains(directory.path())
        && directory.list(false, any -> true, heartbeat).isEmpty();
  }

  private @Nullable Verdict run(
      Directory parent, Directory top, List<RootPosition> positions, Heartbeat heartbeat)
      throws SystemException {
    for (RootPosition position : positions) {
      sawSandbox = false;
      Verdict failure =
          position.mayHoldSandboxes() || isAboveLandmarks(top, position)
              ? runBelow(top, position, heartbeat)
              : null;
      // A directory without a landmark may have been a sandbox by a companion that is gone.
      if (!position.mayHoldSandboxes() && !sawSandbox) {
        failure = runAt(parent, top, position, heartbeat);
      }
      if (failure != null) {
        return failure;
      }
    }
    return null;
  }

  private boolean isAboveLandmarks(Directory top, RootPosition position) throws SystemException {
    return position.needsLandmark()
        && !tmpfsTops.contains(top.path())
        && Landmarks.sandboxAround(position, host.files()) == null;
  }

  private @Nullable Verdict runAt(
      Directory parent, Directory directory, RootPosition position, Heartbeat heartbeat)
      throws SystemException {
    sawSandbox = true;
    Root root = position.root().given();
    return root.beforeDeleteUser() == null && mayBeRenamedAside(parent.status(), directory.status())
        ? Verdict.failed(
            Reason.BEFORE_DELETE,
            "it is root's, but another user may have given it its name; set before-delete-user")
        : runIn(directory, root, heartbeat);
  }

  private @Nullable Verdict runBelow(
      Directory directory, RootPosition position, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("list", directory.path());
    for (BytePath name : directory.list(true, any -> true, heartbeat)) {
      RootPosition below = position.down(name);
      boolean isSandbox = Landmarks.isSandbox(directory, below);
      if ((isSandbox || Landmarks.mayHoldSandboxes(below))
          && below.inEarlierTables().stream().noneMatch(RootPosition::isChosen)) {
        Verdict failure =
            inChild(
                directory,
                name,
                child -> {
                  if (AsideDirectory.isOurs(child, host.userId())
                      || isEmptyMountPoint(child, heartbeat)) {
                    return null;
                  }
                  return isSandbox || (below.needsLandmark() && Landmarks.isIn(child, below))
                      ? runAt(directory, child, below, heartbeat)
                      : runBelow(child, below, heartbeat);
                });
        if (failure != null) {
          return failure.about(name);
        }
      }
    }
    return null;
  }

  private @Nullable Verdict inChild(Directory parent, BytePath name, OpenTree.Search<Verdict> work)
      throws SystemException {
    FileStatus status;
    try {
      status = parent.status(name);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV || !isOwnTmpfs(parent.path().resolve(name))) {
        throw failure;
      }
      return inTmpfs(parent, name, work);
    }
    if (status == null || !status.isDirectory()) {
      return null;
    }
    try (Directory child = parent.child(name)) {
      return work.in(child);
    }
  }

  /**
   * What is set aside lies in a directory of root's. If another user renamed that directory, it
   * would pass for a sandbox that root owns.
   */
  private static boolean mayBeRenamedAside(FileStatus parent, FileStatus top) {
    boolean othersRename =
        parent.owner() != 0 || ((parent.mode() & 022) != 0 && !parent.isSticky());
    return top.owner() == 0 && (top.mode() & 077) == 0 && othersRename;
  }

  private @Nullable Verdict runIn(Directory directory, Root root, Heartbeat heartbeat)
      throws SystemException {
    FileStatus top = directory.status();
    String command = requireNonNull(root.beforeDelete());
    // A swept part of a root comes before that root, so the user that it was given counts.
    Done run = new Done(command, top.device(), top.inode(), top.born());
    if (done.contains(run)) {
      return null;
    }
    heartbeat.at("run before-delete in", directory.path());
    Shell.Ended ended =
        host.shell()
            .runIn(
                directory,
                withOwner && root.beforeDeleteUser() == null,
                requireNonNullElse(root.beforeDeleteUser(), Integer.toUnsignedString(top.owner())),
                command,
                root.beforeDeleteTimeout(),
                heartbeat);
    // Control characters come out escaped, as in a name.
    String printed = BytePath.of(new String(ended.output(), UTF_8).strip()).toString();
    Verdict failure = ended.failure();
    if (failure != null) {
      return Verdict.failed(
          Reason.BEFORE_DELETE,
          "before-delete " + failure.detail() + (printed.isEmpty() ? "" : ": " + printed));
    }
    done.add(run);
    if (!printed.isEmpty()) {
      output = "before-delete printed: " + printed;
      LOG.info("{}: {}", directory.path(), output);
    }
    return null;
  }
}
