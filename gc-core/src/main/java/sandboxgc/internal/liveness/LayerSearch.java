package sandboxgc.internal.liveness;

import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.NameVisitor;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Holds for a tree with a file that a mount of an overlay shows. An overlay passes on the name and
 * the times of the real file, and mostly its inode number, so this finds a layer whatever it is
 * called now.
 */
final class LayerSearch implements SignOfLife.Condition {
  private static final int MOST_ENTRIES_TO_CONFIRM = 1000;
  private static final int LONGEST_PATH = 4096;

  private final HostFiles files;
  private final MountTable table;
  private final FileStatus root;
  private final Predicate<FileStatus> isLikeRoot;
  private final boolean spansFilesystems;
  private final List<FileStatus> placed;
  private final MountInView view;
  private final boolean mayList;

  /**
   * Takes the status of the mount's root.
   *
   * @param isLikeRoot knows the top layer if its inode number is not that of the root
   * @param spansFilesystems whether the overlay makes up the inode numbers of its directories
   * @param placed the directories that the layers' paths lead to, which need no search
   * @param view a mount that shows that root
   * @param mayList false to compare only that root, since listing the mount could hang
   */
  LayerSearch(
      HostFiles files,
      MountTable table,
      FileStatus root,
      Predicate<FileStatus> isLikeRoot,
      boolean spansFilesystems,
      List<FileStatus> placed,
      MountInView view,
      boolean mayList) {
    this.files = files;
    this.table = table;
    this.root = root;
    this.isLikeRoot = isLikeRoot;
    this.spansFilesystems = spansFilesystems;
    this.placed = placed;
    this.view = view;
    this.mayList = mayList;
  }

  /** Returns whether a directory is the top layer of the overlay that has this root. */
  static boolean isTopLayer(FileStatus directory, FileStatus root) {
    // Across filesystems, an overlay makes up the inode numbers of its directories.
    return directory.isDirectory()
        && Objects.equals(directory.born(), root.born())
        && directory.changed().equals(root.changed())
        && directory.modified().equals(root.modified());
  }

  /** Returns whether a file is of the same kind and age as one that an overlay shows. */
  static boolean isAsOld(FileStatus file, FileStatus shown) {
    Instant born = file.born();
    return file.mode() == shown.mode()
        && (born == null ? file.changed().equals(shown.changed()) : born.equals(shown.born()));
  }

  @Override
  public boolean holdsFor(
      BytePath tree, @Nullable FileStatus top, @Nullable Directory directory, Heartbeat heartbeat)
      throws SystemException {
    if (top != null
        && directory != null
        && mayHoldLayer(table.locate(tree).device())
        && (isRoot(top) || holdsLayer(tree, directory, heartbeat))) {
      return true;
    }
    // The files of its own tmpfs or image go with the tree.
    List<Mount> ownTmpfs = table.ownTmpfsIn(tree);
    for (BytePath point : table.mountPointsIn(tree)) {
      Mount mount = table.visibleAt(point);
      if (mount.target().equals(point)
          && (ownTmpfs.contains(mount) || hasImageIn(tree, mount))
          && Stream.iterate(
                  mount, above -> above != null && above.target().startsWith(tree), Mount::parent)
              .noneMatch(above -> above.row().mayHang())) {
        try (Directory mounted = files.open(point)) {
          if (isRoot(mounted.status()) || holdsLayer(point, mounted, heartbeat)) {
            return true;
          }
        } catch (SystemException failure) {
          if (!failure.errno().isMissing() && !failure.errno().isDenied()) {
            throw failure;
          }
        }
      }
    }
    return false;
  }

  private boolean hasImageIn(BytePath tree, Mount mount) throws SystemException {
    if (mount.row().hasAnonymousDevice()) {
      return false;
    }
    try {
      byte[] line =
          files.read(
              BytePath.of("/sys/dev/block/" + mount.row().device() + "/loop/backing_file"),
              LONGEST_PATH + 1);
      BytePath image = BytePath.of(Arrays.copyOf(line, Math.max(0, line.length - 1)));
      return image.isAbsolute()
          && (image.startsWith(tree)
              || table.locate(image).isWithin(table.locate(tree))
              || image.text().endsWith(" (deleted)"))
          && !table.visibleAt(image).row().mayHang();
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return false;
      }
      throw failure;
    }
  }

  private boolean holdsLayer(BytePath tree, Directory directory, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> names = inOverlay(overlay -> namesIn(overlay, heartbeat), heartbeat);
    Candidates candidates = new Candidates(names == null ? Set.of() : new HashSet<>(names));
    heartbeat.inside("search", tree);
    directory.walkNames(candidates, heartbeat);
    if (candidates.hasRoot) {
      return true;
    }
    for (List<BytePath> way : candidates.ways) {
      if (searchAt(directory, way, layer -> mayBeLayer(layer, heartbeat) ? way : null) != null) {
        return true;
      }
    }
    if (candidates.failure != null) {
      throw candidates.failure;
    }
    return false;
  }

  private boolean mayHoldLayer(String filesystem) {
    return !filesystem.equals(view.mount().row().source().device());
  }

  private boolean isRoot(FileStatus file) {
    return (hasSameNumber(file, root) && isAsOld(file, root)) || isLikeRoot.test(file);
  }

  /** Finds the directories that have a name in common with the mount's root. */
  private final class Candidates implements NameVisitor {
    private final Set<BytePath> names;
    private final List<BytePath> way = new ArrayList<>();
    final Set<List<BytePath>> ways = new LinkedHashSet<>();
    private int depthInPlaced;
    boolean hasRoot;
    @Nullable SystemException failure;

    Candidates(Set<BytePath> names) {
      this.names = names;
    }

    @Override
    public void file(BytePath name, FileStatus status) {
      if (depthInPlaced == 0) {
        hasRoot |= isRoot(status);
        if (names.contains(name)) {
          ways.add(List.copyOf(way));
        }
      }
    }

    @Override
    public void enter(BytePath name, FileStatus status) {
      if (depthInPlaced > 0 || placed.stream().anyMatch(status::isSameFile)) {
        depthInPlaced++;
      }
      file(name, status);
      way.add(name);
    }

    @Override
    public void leave() {
      depthInPlaced = Math.max(0, depthInPlaced - 1);
      way.remove(way.size() - 1);
    }

    @Override
    public void unreadable(SystemException cause) {
      failure = cause.errno().isDenied() ? failure : cause;
    }
  }

  /** Returns whether a directory, or one above it in its mount, is a layer. */
  boolean surrounds(BytePath directory, Heartbeat heartbeat) throws SystemException {
    if (!mayHoldLayer(table.shownAt(directory).device())) {
      return false;
    }
    BytePath top = table.visibleAt(directory).target();
    for (BytePath at = directory; at.startsWith(top) && at.length() > 1; at = at.parent()) {
      heartbeat.inside("search", at);
      try (Directory candidate = files.open(at)) {
        FileStatus status = candidate.status();
        if ((isRoot(status) && isTopLayer(status, root)) || mayBeLayer(candidate, heartbeat)) {
          return true;
        }
      } catch (SystemException failure) {
        // Another user may have bound the filesystem where we cannot look.
        if (!failure.errno().isDenied()) {
          throw failure;
        }
      }
    }
    return false;
  }

  /** Returns whether a short search proves that a directory is one of the layers. */
  boolean confirms(Directory layer, Heartbeat heartbeat) throws SystemException {
    // A second link to a file may lie in a copy of the layer.
    BiPredicate<FileStatus, FileStatus> proves =
        (file, shown) ->
            hasSameNumber(file, shown)
                && isAsOld(file, shown)
                && (file.isDirectory() || file.links() == 1);
    List<BytePath> shownPart = view.mount().row().source().path().components();
    OpenTree.Search<Directory> search =
        part ->
            proves.test(part.status(), root)
                    || showsFileOf(part, proves, MOST_ENTRIES_TO_CONFIRM, heartbeat)
                ? layer
                : null;
    return searchAt(layer, shownPart, search) != null;
  }

  /** The numbers alone would not do: filesystems that were filled alike have the same. */
  private boolean mayBeLayer(Directory layer, Heartbeat heartbeat) throws SystemException {
    return showsFileOf(
        layer,
        (file, shown) ->
            (hasSameNumber(file, shown) && (isAsOld(file, shown) || mayHoldDataOf(file, shown)))
                || (spansFilesystems && isTopLayer(file, shown)),
        Long.MAX_VALUE,
        heartbeat);
  }

  /** With metacopy, a file whose owner was changed has new times, and its data still below. */
  private boolean mayHoldDataOf(FileStatus file, FileStatus shown) {
    return "on".equals(view.mount().row().option("metacopy"))
        && file.isRegularFile()
        && file.length() == shown.length();
  }

  /** The upper half of an inode number may tell the layer. */
  private static boolean hasSameNumber(FileStatus file, FileStatus shown) {
    return (int) file.inode() == (int) shown.inode();
  }

  /** Compares the files that have the same path in a directory and in the mount. */
  private boolean showsFileOf(
      Directory layer, BiPredicate<FileStatus, FileStatus> isSame, long most, Heartbeat heartbeat)
      throws SystemException {
    Deque<BytePath> inBoth = new ArrayDeque<>(List.of(BytePath.ROOT));
    for (long left = most; left > 0 && !inBoth.isEmpty(); ) {
      BytePath directory = inBoth.remove();
      Map<BytePath, FileStatus> shown = shownIn(directory, left, heartbeat);
      left -= shown.size();
      OpenTree.Search<BytePath> compare =
          own -> {
            for (Map.Entry<BytePath, FileStatus> entry : shown.entrySet()) {
              heartbeat.beat();
              FileStatus file = statusIn(own, entry.getKey());
              if (file != null && isSame.test(file, entry.getValue())) {
                return entry.getKey();
              }
              if (file != null && file.isDirectory() && entry.getValue().isDirectory()) {
                inBoth.add(directory.resolve(entry.getKey()));
              }
            }
            return null;
          };
      if (searchAt(layer, directory.components(), compare) != null) {
        return true;
      }
    }
    return false;
  }

  /** Returns what the mount shows in one of its directories, by name. */
  private Map<BytePath, FileStatus> shownIn(BytePath directory, long most, Heartbeat heartbeat)
      throws SystemException {
    Map<BytePath, FileStatus> shown = new HashMap<>();
    OpenTree.Search<BytePath> read =
        open -> {
          for (BytePath name : namesIn(open, heartbeat)) {
            heartbeat.beat();
            FileStatus entry = shown.size() < most ? statusIn(open, name) : null;
            if (entry != null) {
              shown.put(name, entry);
            }
          }
          return null;
        };
    inOverlay(overlay -> searchAt(overlay, directory.components(), read), heartbeat);
    return shown;
  }

  private static List<BytePath> namesIn(Directory directory, Heartbeat heartbeat)
      throws SystemException {
    return directory.list(false, any -> true, heartbeat);
  }

  private <R> @Nullable R inOverlay(OpenTree.Search<R> search, Heartbeat heartbeat)
      throws SystemException {
    if (!mayList) {
      return null;
    }
    BytePath target = view.mount().target();
    Namespace namespace = view.namespace();
    heartbeat.inside("list", target);
    try (Directory overlay =
        namespace == null
            ? files.open(target)
            : files.openThroughLinks(WrittenPaths.through(namespace, target))) {
      return search.in(overlay);
    } catch (SystemException failure) {
      // It was unmounted meanwhile, is not ours to read, or has lost its layers.
      if (failure.errno() == Errno.EMFILE || failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
      return null;
    }
  }

  private static @Nullable FileStatus statusIn(Directory directory, BytePath name)
      throws SystemException {
    return searchAt(directory, List.of(), same -> same.status(name));
  }

  /** Finds nothing in a mount, or in what is gone or closed to this user. */
  static <R> @Nullable R searchAt(Directory top, List<BytePath> way, OpenTree.Search<R> search)
      throws SystemException {
    try {
      return top.searchAt(way, Directory::child, search);
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno == Errno.EXDEV || errno.isMissing() || errno.isDenied()) {
        return null;
      }
      throw failure;
    }
  }
}
