package sandboxgc.internal.cgroup;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds cgroups through the mount table, which is read once, and again only when it proves out of
 * date.
 */
final class Hierarchies {
  private static final long MISS_NANOS = 1_000_000_000;

  private record Known(MountTable table, List<Hierarchy> all, long readAt) {}

  private final Host host;
  private volatile @Nullable Known known;

  Hierarchies(Host host) {
    this.host = host;
  }

  private Known known(boolean afresh) {
    Known current = known;
    if (current == null || afresh) {
      MountTable table = host.mountTable();
      current =
          new Known(
              table,
              table.root().subtree().stream()
                  .filter(
                      mount ->
                          mount.row().type().startsWith("cgroup")
                              && table.visibleAt(mount.target()).equals(mount))
                  .map(Hierarchy::of)
                  .filter(Objects::nonNull)
                  .toList(),
              System.nanoTime());
      known = current;
    }
    return current;
  }

  /**
   * Resolves a path in a cgroup filesystem, whether or not it exists.
   *
   * @throws RefusedException if it leads anywhere else
   */
  BytePath resolve(BytePath given) {
    Resolver resolver = new Resolver(host.files());
    for (boolean afresh :
        given.length() == 0 || given.text().indexOf('\0') >= 0
            ? List.<Boolean>of()
            : List.of(false, true)) {
      MountTable table = known(afresh).table();
      BytePath path = resolver.absolute(given);
      // A cgroup filesystem has no links, so only the way to it needs resolving.
      boolean plain = Hierarchy.of(table.visibleAt(path)) != null && !path.text().contains("/.");
      path = plain ? path : resolver.resolveLocally(path, table, Heartbeat.UNWATCHED);
      if (Hierarchy.of(table.visibleAt(path)) != null) {
        return path;
      }
    }
    throw new RefusedException("'" + given + "' is not a cgroup: it is not in a cgroup filesystem");
  }

  /** Returns the hierarchy that a resolved path lies in, whether or not it exists; or null. */
  @Nullable Hierarchy around(BytePath path) {
    return Hierarchy.of(known(false).table().visibleAt(path));
  }

  /**
   * Opens a resolved path. Returns null if there is no such cgroup.
   *
   * @throws RefusedException if something else is there
   */
  @Nullable Cgroup open(BytePath path) throws SystemException {
    return open(path, true);
  }

  /** Like {@link #open}, for a path that once was a cgroup, and may be anything by now. */
  @Nullable Cgroup find(BytePath path) throws SystemException {
    return open(path, false);
  }

  private @Nullable Cgroup open(BytePath path, boolean refusing) throws SystemException {
    Directory directory;
    try {
      directory = host.files().open(path);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENOTDIR && refusing) {
        throw new RefusedException(path + " is not a cgroup: it is a file");
      }
      if (failure.errno() == Errno.ENOTDIR || Cgroup.hasVanished(failure)) {
        return null;
      }
      throw failure;
    }
    Cgroup cgroup = null;
    try {
      int mountId = directory.mountId();
      Mount mount = known(false).table().visibleAt(path);
      Hierarchy hierarchy =
          Hierarchy.of(mount.id() == mountId ? mount : known(true).table().visibleAt(path));
      if (hierarchy == null && refusing) {
        throw new RefusedException(path + " is not a cgroup: it is not in a cgroup filesystem");
      }
      cgroup = hierarchy == null ? null : new Cgroup(host.controls(), hierarchy, directory);
      return cgroup;
    } finally {
      if (cgroup == null) {
        directory.close();
      }
    }
  }

  /**
   * Returns the directory of a membership, or null if no mount shows it. One may have been made
   * since, but a hierarchy that stays out of sight must not cost a mount table for each sample.
   */
  @Nullable BytePath directoryOf(Membership membership) {
    Known current = known(false);
    BytePath directory = directoryOf(membership, current);
    return directory == null && System.nanoTime() - current.readAt() > MISS_NANOS
        ? directoryOf(membership, known(true))
        : directory;
  }

  private static @Nullable BytePath directoryOf(Membership membership, Known known) {
    for (Hierarchy hierarchy : known.all()) {
      BytePath directory = hierarchy.directoryOf(membership);
      // A mount further down can show another cgroup in its place.
      if (directory != null && known.table().visibleAt(directory).equals(hierarchy.mount())) {
        return directory;
      }
    }
    return null;
  }
}
