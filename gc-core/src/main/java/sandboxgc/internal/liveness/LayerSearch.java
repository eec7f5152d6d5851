package sandboxgc.internal.liveness;

import java.time.Instant;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;

/**
 * Holds for a tree with a file that an overlay shows as its root or directly below. An overlay
 * passes on the times of the real file, and mostly its inode number, so this finds a layer whatever
 * it is called now.
 */
final class LayerSearch implements SignOfLife.Condition {
  private static final int MOST_ENTRIES = 1000;

  private final HostFiles files;
  private final MountTable table;
  private final FileStatus root;
  private final boolean rootByAge;
  private final MountInView view;
  private final @Nullable String device;

  /**
   * Takes the status of the overlay's root.
   *
   * @param rootByAge whether to know the top layer by its age alone: across filesystems, an overlay
   *     makes up the inode numbers of its directories
   * @param view a mount that shows that root
   * @param device the filesystem of the layer, if that is known
   */
  LayerSearch(
      HostFiles files,
      MountTable table,
      FileStatus root,
      boolean rootByAge,
      MountInView view,
      @Nullable String device) {
    this.files = files;
    this.table = table;
    this.root = root;
    this.rootByAge = rootByAge;
    this.view = view;
    this.device = device;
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
    if (top == null
        || directory == null
        || (device != null && !device.equals(table.locate(tree).device()))) {
      return false;
    }
    // The upper half of an inode number may tell the layer.
    Map<Integer, FileStatus> shown = new HashMap<>();
    shown.put((int) root.inode(), root);
    entries(heartbeat).values().forEach(entry -> shown.put((int) entry.inode(), entry));
    heartbeat.inside("search", tree);
    AtomicBoolean found = new AtomicBoolean();
    Predicate<FileStatus> search =
        file -> {
          FileStatus same = shown.get((int) file.inode());
          if ((same != null && isAsOld(file, same)) || (rootByAge && isAsOld(file, root))) {
            found.set(true);
          }
          return !found.get();
        };
    if (search.test(top)) {
      directory.walk(search, heartbeat);
    }
    return found.get();
  }

  /** Returns whether a directory, or one above it in its mount, is a layer. */
  boolean surrounds(BytePath directory, Heartbeat heartbeat) throws SystemException {
    if (device != null && !device.equals(table.shownAt(directory).device())) {
      return false;
    }
    Map<BytePath, FileStatus> entries = entries(heartbeat);
    BytePath top = table.visibleAt(directory).target();
    for (BytePath at = directory; at.startsWith(top) && at.length() > 1; at = at.parent()) {
      heartbeat.inside("search", at);
      try (Directory candidate = files.open(at)) {
        FileStatus status = candidate.status();
        if (((rootByAge || isShownAs(status, root)) && isTopLayer(status, root))
            || hasAny(candidate, entries)) {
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

  private boolean hasAny(Directory directory, Map<BytePath, FileStatus> entries)
      throws SystemException {
    for (Map.Entry<BytePath, FileStatus> shown : entries.entrySet()) {
      BytePath path = directory.path().resolve(shown.getKey());
      FileStatus file =
          table.visibleAt(path).target().equals(path) ? null : directory.status(shown.getKey());
      if (file != null && isShownAs(file, shown.getValue())) {
        return true;
      }
    }
    return false;
  }

  private static boolean isShownAs(FileStatus file, FileStatus shown) {
    return (int) file.inode() == (int) shown.inode() && isAsOld(file, shown);
  }

  /** Returns what the overlay shows in its root, by name. */
  private Map<BytePath, FileStatus> entries(Heartbeat heartbeat) throws SystemException {
    Map<BytePath, FileStatus> shown = new HashMap<>();
    BytePath target = view.mount().target();
    Namespace namespace = view.namespace();
    MountTable mounts = namespace == null ? table : namespace.table();
    heartbeat.inside("list", target);
    try (Directory overlay =
        namespace == null
            ? files.open(target)
            : files.openThroughLinks(WrittenPaths.through(namespace, target))) {
      for (BytePath name : overlay.list(false, any -> true, heartbeat)) {
        FileStatus entry =
            shown.size() < MOST_ENTRIES
                    && mounts.visibleAt(target.resolve(name)).target().equals(target)
                ? overlay.status(name)
                : null;
        // A second link to a file says nothing about the layer.
        if (entry != null && (entry.isDirectory() || entry.links() == 1)) {
          shown.put(name, entry);
        }
      }
    } catch (SystemException failure) {
      // It was unmounted meanwhile, is not ours to read, or has lost its layers.
      if (failure.errno() == Errno.EMFILE || failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
    }
    return shown;
  }
}
