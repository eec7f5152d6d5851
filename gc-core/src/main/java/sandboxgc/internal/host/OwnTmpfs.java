package sandboxgc.internal.host;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;

/**
 * Searches the mounts of a tree whose files are lost at the unmount, and so are the tree's own. It
 * keeps none of them open.
 *
 * @param buried those that are hidden, and are searched in a namespace without what hides them
 */
public record OwnTmpfs(Host host, BytePath tree, List<Mount> mounts, List<Mount> buried) {
  /** A search from the top of one tmpfs, which returns null if it finds nothing. */
  @FunctionalInterface
  public interface Search<R> {
    @Nullable R in(Directory top, List<BytePath> wayFromTree) throws SystemException;
  }

  /**
   * Searches those below the tree's top, also beneath their mounts, and returns the first find. A
   * tmpfs that another mount hides is left out, unless it is one of the {@link #buried}.
   */
  public <R> @Nullable R search(Search<R> search) throws SystemException {
    return search(search, false);
  }

  <R> @Nullable R search(Search<R> search, boolean alsoAtTop) throws SystemException {
    R found = null;
    for (Mount mount : mounts) {
      List<BytePath> way = mount.target().relativeTo(tree).components();
      if (found == null && (alsoAtTop || !way.isEmpty() || isBuried(mount))) {
        found = look(mount, top -> search.in(top, way));
      }
    }
    return found;
  }

  /** Returns those that contain something, or may. */
  public List<Mount> withFiles(Heartbeat heartbeat) throws SystemException {
    List<Mount> found = new ArrayList<>(0);
    for (Mount mount : mounts) {
      if (!isEmpty(mount, heartbeat)) {
        found.add(mount);
      }
    }
    return found;
  }

  /** Returns whether the mount that shows at the tree's top is an empty one of these. */
  public boolean isEmptyAtTop(Heartbeat heartbeat) throws SystemException {
    for (Mount mount : mounts) {
      if (mount.target().equals(tree) && isEmpty(mount, heartbeat)) {
        return true;
      }
    }
    return false;
  }

  boolean has(int mountId) {
    return mounts.stream().anyMatch(mount -> mount.id() == mountId);
  }

  /** Returns whether a mount is one of these, and other mounts hide it or some of its files. */
  public boolean isHidden(Mount mount) throws SystemException {
    // A copy that shows what lies beneath the mounts has an id of its own.
    OpenTree.Search<BytePath> whole =
        top -> mount.children().isEmpty() || top.mountId() != mount.id() ? top.path() : null;
    return mounts.contains(mount) && lookByPath(mount, whole) == null;
  }

  private boolean isBuried(Mount mount) throws SystemException {
    return buried.contains(mount) && isHidden(mount);
  }

  /** Returns whether the files of any mount can be searched through one of these. */
  public boolean shows(Mount other) throws SystemException {
    for (Mount mount : mounts) {
      if (other.row().source().isWithin(mount.row().source())
          && (!isHidden(mount) || (isBuried(mount) && look(mount, Directory::path) != null))) {
        return true;
      }
    }
    return false;
  }

  private boolean isEmpty(Mount mount, Heartbeat heartbeat) throws SystemException {
    return lookByPath(
            mount, top -> top.list(false, any -> true, heartbeat).isEmpty() ? top.path() : null)
        != null;
  }

  /** Searches one of these mounts. Finds nothing in a hidden one that cannot be uncovered. */
  public <R> @Nullable R look(Mount mount, OpenTree.Search<R> search) throws SystemException {
    if (!isBuried(mount)) {
      return lookByPath(mount, search);
    }
    try (Directory top = dig(mount)) {
      return top == null ? null : search.in(top);
    }
  }

  private <R> @Nullable R lookByPath(Mount mount, OpenTree.Search<R> search)
      throws SystemException {
    // The way may lead through a mount that hangs, so it is taken one name at a time.
    try (Directory parent = host.files().open(tree.parent())) {
      int holder = parent.mountId();
      return parent.searchAt(
          mount.target().relativeTo(tree.parent()).components(),
          (above, name) ->
              isLocalAncestor(above.mountId(), holder, mount) ? above.enter(name) : null,
          top -> {
            if (top.mountId() != mount.id()) {
              return null;
            }
            try (Directory bare = top.withoutMounts()) {
              return search.in(bare == null ? top : bare);
            }
          });
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || OpenTree.isDead(failure)) {
        return null;
      }
      throw failure;
    }
  }

  private @Nullable Directory dig(Mount mount) throws SystemException {
    try {
      return host.mounts().whereUncovered(mount, alone -> host.files().open(mount.target()));
    } catch (SystemException failure) {
      // The others say that this process may have no private namespace.
      Errno errno = failure.errno();
      if (errno.isMissing() || errno.isDenied() || errno == Errno.EINVAL || errno == Errno.ENOSPC) {
        return null;
      }
      throw failure;
    }
  }

  /** The mount that holds the tree counts as local: the tree's own files are on it. */
  private static boolean isLocalAncestor(int id, int holder, Mount mount) {
    for (Mount above = mount.parent(); id != holder && above != null; above = above.parent()) {
      if (above.id() == id) {
        return !above.row().mayHang();
      }
    }
    return id == holder;
  }
}
