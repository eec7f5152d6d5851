package sandboxgc.internal.liveness;

import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;

/**
 * Works out where the paths lead that the kernel shows as somebody wrote them, in the collector's
 * namespace or in another. Each is resolved once, and no mount that may hang is entered.
 */
final class WrittenPaths {
  /**
   * Where a path leads in the collector's namespace.
   *
   * @param path without links
   * @param namesATree whether one of its components is the name of a tree to remove
   */
  record Place(BytePath path, Mount mount, List<BytePath> trees, boolean namesATree) {}

  private final HostFiles files;
  private final MountIndex mountIndex;
  private final Heartbeat heartbeat;
  private final Resolver resolver;
  private final Map<BytePath, Place> places = new HashMap<>();
  private final Map<BytePath, Optional<FileStatus>> statuses = new HashMap<>();
  private final Map<String, Optional<BytePath>> waysIntoTrees = new HashMap<>();

  WrittenPaths(HostFiles files, MountIndex mountIndex, Heartbeat heartbeat) {
    this.files = files;
    this.mountIndex = mountIndex;
    this.heartbeat = heartbeat;
    resolver = new Resolver(files);
  }

  /** Takes an absolute path. */
  Place place(BytePath written) {
    Place place = places.get(written);
    if (place == null) {
      MountTable own = mountIndex.table();
      BytePath path = resolver.resolveLocally(resolver.absolute(written), own, heartbeat);
      Mount mount = own.visibleAt(path);
      place =
          new Place(
              path,
              mount,
              mountIndex.treesAt(mount, mount.locate(path)),
              mountIndex.namesATree(path));
      places.put(written, place);
    }
    return place;
  }

  /** Returns the trees that the same path leads into in another namespace. */
  List<BytePath> treesAt(Place place, Namespace namespace) {
    BytePath way = wayIntoTrees(namespace);
    if (!place.namesATree() && (way == null || !place.path().startsWith(way))) {
      return List.of();
    }
    Mount mount = namespace.table().visibleAt(place.path());
    return mountIndex.treesAt(mount, mount.locate(place.path()));
  }

  /** Returns a directory above all the mounts of a namespace that lie in a tree or show a part. */
  private @Nullable BytePath wayIntoTrees(Namespace namespace) {
    Optional<BytePath> known = waysIntoTrees.get(namespace.name());
    if (known == null) {
      BytePath way = null;
      for (Mount mount : namespace.table().root().subtree()) {
        if (!mountIndex.treesAt(mount, mount.row().source()).isEmpty()) {
          way = way == null ? mount.target() : way;
          while (!mount.target().startsWith(way) && way.length() > 1) {
            way = way.parent();
          }
        }
      }
      known = Optional.ofNullable(way);
      waysIntoTrees.put(namespace.name(), known);
    }
    return known.orElse(null);
  }

  /** Returns null if there is no such file, or none that can be examined. */
  @Nullable FileStatus status(BytePath written, @Nullable Namespace namespace)
      throws SystemException {
    BytePath path;
    if (namespace == null) {
      Place place = place(written);
      path = place.mount().row().mayHang() ? null : place.path();
    } else if (namespace.pids().isEmpty() || namespace.table().visibleAt(written).row().mayHang()) {
      path = null;
    } else {
      path = through(namespace, written);
    }
    if (path != null && !statuses.containsKey(path)) {
      heartbeat.at("examine", path);
      statuses.put(path, Optional.ofNullable(statusOrNull(files, path)));
    }
    return path == null ? null : statuses.getOrDefault(path, Optional.empty()).orElse(null);
  }

  /** Returns the way to an absolute path of a namespace that has a process. */
  static BytePath through(Namespace namespace, BytePath path) {
    return BytePath.of("/proc/" + namespace.pids().get(0) + "/root")
        .resolve(path.relativeTo(BytePath.ROOT));
  }

  /** Returns whether nothing is at an absolute path, as far as that can be seen. */
  boolean isMissing(BytePath written, @Nullable Namespace namespace) throws SystemException {
    return !mountOf(written, namespace).row().mayHang() && status(written, namespace) == null;
  }

  Mount mountOf(BytePath written, @Nullable Namespace namespace) {
    return namespace == null ? place(written).mount() : namespace.table().visibleAt(written);
  }

  /**
   * Returns whether a path may have led elsewhere at some time. To give a name to a directory or a
   * link changes both it and its parent.
   */
  boolean mayHaveChanged(BytePath written, @Nullable Namespace namespace, Instant since)
      throws SystemException {
    for (BytePath path : new HashSet<>(List.of(written, place(written).path()))) {
      for (BytePath at = path; at.length() > 1; at = at.parent()) {
        FileStatus parent = status(at.parent(), namespace);
        BytePath name = at.name();
        if (parent != null
            && !parent.changed().isBefore(since)
            && search(
                at.parent(),
                namespace,
                (directory, unused) -> {
                  FileStatus entry = directory.status(name);
                  return entry != null && !entry.changed().isBefore(since);
                })) {
          return true;
        }
      }
    }
    return false;
  }

  /** A test of an open directory. */
  @FunctionalInterface
  interface Test {
    boolean holdsFor(Directory directory, Heartbeat heartbeat) throws SystemException;
  }

  /** Tests a directory that has a {@link #status}. Returns false if it cannot be read. */
  boolean search(BytePath written, @Nullable Namespace namespace, Test test)
      throws SystemException {
    BytePath path = namespace == null ? place(written).path() : through(namespace, written);
    try (Directory directory = files.openThroughLinks(path)) {
      return test.holdsFor(directory, heartbeat);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EMFILE || failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
      return false;
    }
  }

  static @Nullable FileStatus statusOrNull(HostFiles files, BytePath path) throws SystemException {
    try {
      return files.cachedStatus(path);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
      return null;
    }
  }
}
