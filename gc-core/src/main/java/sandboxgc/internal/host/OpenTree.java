package sandboxgc.internal.host;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * A path held by descriptors, so that what is judged is what gets deleted. It has up to two sides:
 * its own files, which a removal deletes, and the top of a mount that covers it.
 */
public final class OpenTree implements AutoCloseable {
  /** A search of one directory, which returns null if it finds nothing. */
  @FunctionalInterface
  public interface Search<R> {
    @Nullable R in(Directory directory) throws SystemException;
  }

  /** The file in a tree's top on which a job on any node may hold a lock. */
  public static final BytePath LOCK_FILE = BytePath.of(".gc-lock");

  private final BytePath path;
  private final @Nullable MountTable table;
  private @Nullable List<BytePath> mountPoints;
  private final Deque<Runnable> onClose = new ArrayDeque<>(2);
  private @Nullable Directory parent;
  private @Nullable Directory top;
  private @Nullable FileStatus status;
  private boolean mountPoint;
  private boolean wasMountPoint;
  private boolean behindLink;
  private boolean triedBeneath;
  private @Nullable OpenTree beneath;
  private @Nullable Owner owner;
  private @Nullable OwnTmpfs ownTmpfs;

  private OpenTree(BytePath path, @Nullable MountTable table) {
    this.path = path;
    this.table = table;
  }

  /**
   * Opens a resolved path, without entering what may be mounted on it. Takes no lock.
   *
   * @param table says which mounts cover files of the tree; null if those files are not needed
   */
  public static OpenTree open(
      HostFiles files, BytePath path, @Nullable MountTable table, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("look into", path.parent());
    OpenTree tree = new OpenTree(path, table);
    try {
      tree.parent = files.open(path.parent());
      tree.onClose(tree.parent::close);
      tree.openTop();
    } catch (SystemException failure) {
      tree.close();
      tree.behindLink = failure.errno() == Errno.ELOOP;
      if (!tree.behindLink && !failure.errno().isMissing()) {
        throw failure;
      }
    }
    return tree;
  }

  /**
   * Opens a path in a parent that the caller has open, and will close. Files that a mount covers
   * stay hidden.
   */
  public static OpenTree in(Directory parent, BytePath path) throws SystemException {
    OpenTree tree = new OpenTree(path, null);
    tree.parent = parent;
    try {
      tree.openTop();
      return tree;
    } catch (SystemException failure) {
      tree.close();
      throw failure;
    }
  }

  /** Opens the top; again, once the mounts on it are gone. */
  public void openTop() throws SystemException {
    mountPoint = false;
    try {
      try {
        top = parent().child(path.name());
        status = top.status();
      } catch (SystemException failure) {
        if (!failure.errno().isMissing()) {
          throw failure;
        }
        status = parent().status(path.name());
      }
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV) {
        throw failure;
      }
      mountPoint = true;
      wasMountPoint = true;
    }
  }

  /**
   * From now on works in the tree as the owner of its top, which must be a directory. Its name is
   * changed as the owner too, unless a squashed root may do that.
   */
  public void handToOwner() throws SystemException {
    Directory asRoot = requireNonNull(top);
    Owner started = asRoot.owner();
    onClose(started::close);
    owner = started;
    top = started.in(asRoot);
    FileStatus above = parent().status();
    if (parent().writeError() != null || (above.isSticky() && above.owner() != RootAccess.NOBODY)) {
      parent = started.in(parent());
    }
  }

  public boolean isWithOwner() {
    return owner != null;
  }

  public BytePath path() {
    return path;
  }

  public boolean isAbsent() {
    return status == null && !mountPoint;
  }

  /** Returns whether it is absent because a link has taken the place of a directory above it. */
  public boolean isBehindLink() {
    return behindLink;
  }

  public boolean isMountPoint() {
    return mountPoint;
  }

  public boolean isTrash() {
    return Trash.isTrash(path.name());
  }

  /** Returns the directory that holds the path, which must not be absent. */
  public Directory parent() {
    return requireNonNull(parent);
  }

  /** Returns the top, or null if the path is absent, a mount point or not a directory. */
  public @Nullable Directory top() {
    return top;
  }

  /** Returns the status when opened, or null if the path is absent or a mount point. */
  public @Nullable FileStatus status() {
    return status;
  }

  /** Returns the mount points that the table shows at or below it. */
  public List<BytePath> mountPoints() {
    if (mountPoints == null) {
      mountPoints = table == null ? List.of() : table.mountPointsIn(path);
    }
    return mountPoints;
  }

  /**
   * Returns the files that a removal would delete: the same path with no mount in it. Where the
   * kernel does not allow that, it returns this tree, and they show once the mounts are gone.
   */
  public OpenTree ownFiles() throws SystemException {
    if (!triedBeneath
        && !isAbsent()
        && ((mountPoint && table != null) || !mountPoints().isEmpty())) {
      lookBeneath();
    }
    return beneath == null ? this : beneath;
  }

  /**
   * Makes {@link #ownFiles} return a copy with no mount in it, whatever the table shows. Returns
   * whether it now does.
   */
  public boolean lookBeneath() throws SystemException {
    if (!triedBeneath) {
      triedBeneath = true;
      Directory bare = parent().withoutMounts();
      if (bare != null) {
        onClose(bare::close);
        beneath = in(bare, path);
        onClose(beneath::close);
        if (owner != null && beneath.top != null) {
          beneath.top = owner.in(beneath.top);
        }
      }
    }
    return beneath != null;
  }

  /** Returns the mounts whose files are its own too, or null if it has none. */
  public @Nullable OwnTmpfs ownTmpfs() {
    return ownTmpfs;
  }

  public void setOwnTmpfs(Host host, List<Mount> mounts, List<Mount> buried) {
    ownTmpfs = mounts.isEmpty() ? null : new OwnTmpfs(host, path, mounts, buried);
  }

  /** Searches its own tmpfs mounts below the top, and returns the first find. */
  public <R> @Nullable R searchOwnTmpfs(OwnTmpfs.Search<R> search) throws SystemException {
    return ownTmpfs == null ? null : ownTmpfs.search(search);
  }

  /** Searches all that a removal destroys: its own files, and then each own tmpfs. */
  public <R> @Nullable R searchAllOwn(OwnTmpfs.Search<R> search) throws SystemException {
    R found = searchOwnFiles(top -> search.in(top, List.of()));
    return found != null || ownTmpfs == null ? found : ownTmpfs.search(search, true);
  }

  /** Returns whether {@link #ownFiles} has shown what lies beneath the mounts. */
  public boolean hasShownBeneath() {
    return beneath != null;
  }

  /** Returns the owner of its own top, which may be a file; null if that cannot be seen. */
  public @Nullable Integer ownerOfOwnFiles() throws SystemException {
    FileStatus own = ownFiles().status;
    return own == null ? null : own.owner();
  }

  /** Searches the top of its own files, if that is a directory. */
  public <R> @Nullable R searchOwnFiles(Search<R> search) throws SystemException {
    Directory own = ownFiles().top;
    return own == null ? null : search.in(own);
  }

  /**
   * Searches the mount that covers it, if there is one, and closes it again so that the mount is
   * not busy. Nothing is found in a mounted file, or where the server is dead. Its own tmpfs is
   * searched beneath its mounts too.
   */
  public <R> @Nullable R searchMount(Search<R> search, Heartbeat heartbeat) throws SystemException {
    if (!mountPoint) {
      return null;
    }
    heartbeat.inside("look into", path);
    try (Directory mounted = parent().enter(path.name());
        Directory bare =
            ownTmpfs != null && ownTmpfs.has(mounted.mountId()) ? mounted.withoutMounts() : null) {
      return search.in(bare == null ? mounted : bare);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || (isDead(failure) && !mountAnswers())) {
        return null;
      }
      throw failure;
    } finally {
      heartbeat.inside("look into", path.parent());
    }
  }

  /** One stale file, which another node has deleted, does not mean that its mount is dead. */
  private boolean mountAnswers() {
    try (Directory mounted = parent().enter(path.name())) {
      mounted.usage();
      mounted.status();
      return true;
    } catch (SystemException failure) {
      return false;
    }
  }

  /** Searches both sides, and returns the first find. */
  public <R> @Nullable R search(Search<R> search, Heartbeat heartbeat) throws SystemException {
    R found = searchOwnFiles(search);
    return found != null ? found : searchMount(search, heartbeat);
  }

  /** Returns whether an error shows that a mount has lost its server for good. */
  public static boolean isDead(SystemException failure) {
    return failure.errno() == Errno.ENOTCONN || failure.errno() == Errno.ESTALE;
  }

  /**
   * Returns whether the name still leads to what was opened. Another collector may have been
   * quicker.
   */
  public boolean isCurrent() throws SystemException {
    // A mount point is known by the directory beneath, also once it is unmounted.
    if (wasMountPoint && beneath != null && !beneath.isCurrent()) {
      return false;
    }
    try {
      return status == null || status.isSameFile(statusInParent(path.name()));
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV) {
        return false;
      }
      throw failure;
    }
  }

  /** Also asks whether a directory above has been moved, which its descriptors would follow. */
  public boolean isStillAtItsPath(HostFiles files) throws SystemException {
    try (Directory atPath = files.open(path.parent())) {
      return atPath.status().isSameFile(parent().status()) && isCurrent();
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ELOOP || failure.errno().isMissing()) {
        return false;
      }
      throw failure;
    }
  }

  /** Looks at its name, or the one that it has just been given. */
  public @Nullable FileStatus statusInParent(BytePath name) throws SystemException {
    // Learning that a share is no local disk would itself take a round trip.
    return table == null || table.holding(path).row().mayHang()
        ? parent().status(name)
        : parent().fileStatus(name);
  }

  /** Has something released together with the tree. */
  public void onClose(Runnable release) {
    onClose.push(release);
  }

  @Override
  public void close() {
    if (top != null) {
      top.close();
    }
    top = null;
    parent = null;
    onClose.forEach(Runnable::run);
    onClose.clear();
  }
}
