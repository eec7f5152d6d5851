package sandboxgc.internal.execute;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.SetAside;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.MountPointMove;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.RootPosition;

/** Holds the trees of one sandbox that is set aside, and moves them back. */
public final class Restoring implements AutoCloseable {
  /** A tree with its directories. Its top is null if it is a file. */
  private record Held(SetAside tree, Directory parent, Directory aside, @Nullable Directory top) {}

  private final Host host;
  private final Heartbeat heartbeat;
  private final Deque<Directory> open = new ArrayDeque<>();
  private final Map<SetAside, Held> held = new HashMap<>();

  public Restoring(Host host, Heartbeat heartbeat) {
    this.host = host;
    this.heartbeat = heartbeat;
  }

  /** Opens and locks a tree. Returns why it cannot come back, or null. */
  public @Nullable Verdict hold(SetAside tree) throws SystemException {
    heartbeat.inside("restore", tree.path().parent());
    Directory parent = closing(host.files().open(tree.path().parent()));
    Directory aside = closing(parent.child(tree.location().parent().name()));
    Directory top = null;
    try {
      top = closing(aside.enter(tree.path().name()));
    } catch (SystemException failure) {
      if (failure.errno() != Errno.ENOTDIR) {
        throw failure;
      }
    }
    // A collector that deletes it holds the lock, from before it renames it to trash.
    if (!AsideDirectory.isOurs(aside, host.userId()) || (top != null && !top.tryLock())) {
      return Verdict.kept(
          Reason.LOCKED, tree.location() + " is locked; a sweep may be deleting it");
    }
    held.put(tree, new Held(tree, parent, aside, top));
    try (OpenTree place = OpenTree.in(parent, tree.path())) {
      return place.isAbsent() ? null : taken(tree);
    }
  }

  private Directory closing(Directory directory) {
    open.push(directory);
    return directory;
  }

  private static Verdict taken(SetAside tree) {
    return Verdict.kept(Reason.BUSY, "its name is taken; the tree stays at " + tree.location());
  }

  /**
   * Sets the times of a locked tree and of the sandboxes in it to now, and only then moves it back,
   * so that no sweep finds it restored and expired.
   */
  public Verdict restore(SetAside tree, List<RootPosition> positions) throws SystemException {
    Held one = requireNonNull(held.get(tree));
    Directory top = one.top();
    BytePath name = tree.path().name();
    if (top != null) {
      touch(one.aside(), top);
      for (RootPosition position : positions) {
        if (!position.needsLandmark()
            || !Landmarks.wasSandbox(one.parent(), position, tree.location())) {
          touchSandboxesIn(top, position);
        }
      }
    } else {
      FileStatus file = one.aside().status(name);
      // Its other links would change too.
      if (file != null && file.links() == 1) {
        one.aside().touch(name);
      }
    }
    try {
      if (top == null || top.mountId() == one.aside().mountId()) {
        one.aside().move(name, one.parent());
      } else {
        MountPointMove.move(host, one.aside(), name, one.parent(), heartbeat);
      }
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EEXIST) {
        throw failure;
      }
      return taken(tree);
    }
    AsideDirectory.removeIfEmpty(host.files(), tree.location().parent());
    LoggerFactory.getLogger(Restoring.class).info("restored {}", tree.path());
    return Verdict.of(Outcome.RESTORED, "it was set aside at " + Times.exact(tree.at()));
  }

  private void touchSandboxesIn(Directory directory, RootPosition position) throws SystemException {
    for (BytePath name :
        Landmarks.mayHoldSandboxes(position)
            ? directory.list(true, any -> true, heartbeat)
            : List.<BytePath>of()) {
      RootPosition below = position.down(name);
      OpenTree.Search<Directory> touchAll =
          child -> {
            if (Landmarks.isSandbox(directory, below)) {
              touch(directory, child);
            } else {
              touchSandboxesIn(child, below);
            }
            return child;
          };
      if (directory.searchChild(name, touchAll) == null && showsOwnTmpfs(directory, name)) {
        directory.searchAt(List.of(name), Directory::enter, touchAll);
      }
    }
  }

  private boolean showsOwnTmpfs(Directory directory, BytePath name) throws SystemException {
    try (OpenTree child = OpenTree.in(directory, directory.path().resolve(name))) {
      if (!child.isMountPoint()) {
        return false;
      }
      MountTable table = host.mountTable();
      return table.ownTmpfsIn(child.path()).contains(table.visibleAt(child.path()));
    }
  }

  /** Beneath a read-only tmpfs, the mount point takes the new time. */
  private static void touch(Directory parent, Directory sandbox) throws SystemException {
    try {
      sandbox.touch();
    } catch (SystemException failure) {
      try (Directory bare = failure.errno() == Errno.EROFS ? parent.withoutMounts() : null) {
        if (bare == null) {
          throw failure;
        }
        bare.touch(sandbox.path().name());
      }
    }
  }

  @Override
  public void close() {
    open.forEach(Directory::close);
  }
}
