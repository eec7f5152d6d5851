package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot.Ignored;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountRow;

/** The signs of life that one scan has found. Filled by one thread, and then only read. */
final class Signs {
  /**
   * A file that no path places, such as one in a detached mount. Only a walk can find it.
   *
   * @param device as a status or the mount table has it
   * @param inode the lower half of its number
   */
  record UnplacedFile(long device, int inode, Predicate<FileStatus> isIt, SignOfLife sign) {
    static UnplacedFile of(long device, long inode, SignOfLife sign) {
      return new UnplacedFile(
          device, (int) inode, file -> file.device() == device && file.inode() == inode, sign);
    }
  }

  private final Map<BytePath, List<SignOfLife>> byTree = new HashMap<>();
  private final Map<Location, List<SignOfLife>> outside = new HashMap<>();
  private final List<SignOfLife> forAnyTree = new ArrayList<>();
  private final List<SignOfLife> layersAround = new ArrayList<>();
  private final List<UnplacedFile> unplaced = new ArrayList<>();
  private final Set<Integer> unplacedInodes = new HashSet<>();

  void add(BytePath tree, SignOfLife sign) {
    byTree.computeIfAbsent(tree, any -> new ArrayList<>()).add(sign);
  }

  /** Adds a working directory or a lock that is in no tree. */
  void addOutside(Location place, SignOfLife sign) {
    outside.computeIfAbsent(place, any -> new ArrayList<>(1)).add(sign);
  }

  List<SignOfLife> outsideAt(Location place) {
    return outside.getOrDefault(place, List.of());
  }

  /** Adds a sign for every tree that meets its condition. */
  void addForAnyTree(SignOfLife sign) {
    forAnyTree.add(sign);
  }

  /** Adds the sign of an overlay. Its condition is that a directory is a layer, or lies in one. */
  void addLayersAround(SignOfLife sign) {
    layersAround.add(sign);
  }

  /** Returns the sign of an overlay that has a layer at or above a directory, or none. */
  List<SignOfLife> layerAround(BytePath directory, Heartbeat heartbeat) throws SystemException {
    for (SignOfLife sign : layersAround) {
      if (requireNonNull(sign.condition()).holdsFor(directory, null, null, heartbeat)) {
        return List.of(sign);
      }
    }
    return List.of();
  }

  void add(UnplacedFile file) {
    unplacedInodes.add(file.inode());
    unplaced.add(file);
  }

  /** Returns the signs that were placed in the tree. Their conditions have not been tested. */
  List<SignOfLife> placedIn(BytePath tree) {
    return byTree.getOrDefault(tree, List.of());
  }

  /** Returns false if {@link #find} is sure to find nothing for a file that is no directory. */
  boolean mayConcern(BytePath file, FileStatus status) {
    return byTree.containsKey(file)
        || !forAnyTree.isEmpty()
        || (!unplaced.isEmpty() && unplacedInodes.contains((int) status.inode()));
  }

  boolean needsSearch() {
    return !unplaced.isEmpty() || !forAnyTree.isEmpty();
  }

  /** Returns the other trees to remove whose removal may end a sign in this one. */
  List<BytePath> importers(BytePath tree) {
    List<SignOfLife> possible = new ArrayList<>(placedIn(tree));
    possible.addAll(forAnyTree);
    for (UnplacedFile file : unplaced) {
      possible.add(file.sign());
    }
    Set<BytePath> importers = new LinkedHashSet<>();
    for (SignOfLife sign : possible) {
      BytePath via = sign.via();
      if (via != null && !via.equals(tree)) {
        importers.add(via);
      }
    }
    return List.copyOf(importers);
  }

  /** Returns the signs that count for a tree on the filesystem of {@code holder}. */
  List<SignOfLife> find(
      BytePath tree,
      MountRow holder,
      @Nullable FileStatus top,
      @Nullable Directory directory,
      Ignored ignored,
      Heartbeat heartbeat)
      throws SystemException {
    List<SignOfLife> possible = new ArrayList<>(placedIn(tree));
    possible.addAll(forAnyTree);
    if (top != null && !unplaced.isEmpty()) {
      possible.addAll(searchForUnplaced(tree, holder, top, directory, ignored, heartbeat));
    }
    boolean plainFile = top != null && !top.isDirectory();
    // The copies of one mount share a condition.
    Map<SignOfLife.Condition, Boolean> tested = new HashMap<>();
    List<SignOfLife> found = new ArrayList<>();
    for (SignOfLife sign : possible) {
      if ((plainFile || !sign.onTop()) && counts(sign, tree, ignored)) {
        SignOfLife.Condition condition = sign.condition();
        if (condition != null && !tested.containsKey(condition)) {
          tested.put(condition, condition.holdsFor(tree, top, directory, heartbeat));
        }
        if (condition == null || tested.getOrDefault(condition, true)) {
          found.add(sign);
        }
      }
    }
    return found;
  }

  private static boolean counts(SignOfLife sign, BytePath tree, Ignored ignored) {
    return !tree.equals(sign.via()) && !ignored.covers(sign);
  }

  private List<SignOfLife> searchForUnplaced(
      BytePath tree,
      MountRow holder,
      FileStatus top,
      @Nullable Directory directory,
      Ignored ignored,
      Heartbeat heartbeat)
      throws SystemException {
    // Each btrfs subvolume has a device number of its own, with the major number 0.
    boolean subvolumes = holder.type().equals("btrfs");
    Map<Integer, List<UnplacedFile>> wanted = new HashMap<>();
    for (UnplacedFile file : unplaced) {
      long device = file.device();
      if ((device == top.device() || holder.isOn(device) || (subvolumes && device >>> 32 == 0))
          && counts(file.sign(), tree, ignored)) {
        wanted.computeIfAbsent(file.inode(), any -> new ArrayList<>(1)).add(file);
      }
    }
    List<SignOfLife> found = new ArrayList<>();
    Predicate<FileStatus> search =
        status -> {
          boolean goOn = true;
          for (UnplacedFile file : wanted.getOrDefault((int) status.inode(), List.of())) {
            if (file.isIt().test(status)) {
              found.add(file.sign());
              goOn &= file.sign().condition() != null;
            }
          }
          return goOn;
        };
    if (!wanted.isEmpty() && search.test(top) && directory != null) {
      directory.walk(search, heartbeat);
    }
    return found;
  }
}
