package sandboxgc.internal.life;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Census;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Atlas;
import sandboxgc.internal.mount.LocationIndex;
import sandboxgc.internal.mount.MountTable;

/**
 * One look at the machine, as it concerns a set of trees: every mount, and every sign of life.
 * Immutable.
 */
public final class Survey {
  /**
   * What a caller does not count as life.
   *
   * @param force what {@code --force} overlooks
   * @param pids processes that are about to be killed
   * @param treeIsGone accepts the trees that this run has removed, or would have
   */
  public record Overlook(boolean force, Set<Integer> pids, Predicate<BytePath> treeIsGone) {
    boolean covers(Sign sign) {
      BytePath via = sign.via();
      return (force && sign.forcible())
          || (!sign.pids().isEmpty() && pids.containsAll(sign.pids()))
          || (via != null && treeIsGone.test(via));
    }
  }

  private final Atlas atlas;
  private final Map<BytePath, List<Sign>> signs = new HashMap<>();
  private final List<Holders.Stray> strays;

  /** {@code trees} indexes the trees for the table that it is given. */
  Survey(Host host, Function<MountTable, LocationIndex> trees, Pulse pulse) throws SystemException {
    MountTable own = host.mountTable();
    Census census = host.processes().census(own, pulse);
    List<MountTable> foreign = new ArrayList<>();
    for (Census.Namespace namespace : census.namespaces()) {
      foreign.add(namespace.table());
    }
    atlas = pulse.excused(() -> new Atlas(own, foreign, trees.apply(own)));
    BiConsumer<BytePath, Sign> add =
        (tree, sign) -> signs.computeIfAbsent(tree, any -> new ArrayList<>()).add(sign);
    Holders holders = new Holders(host, atlas, census.namespaces(), add);
    for (Census.Reference reference : census.references()) {
      pulse.beat();
      holders.place(reference, pulse);
    }
    strays = holders.strays();
    Exports exports = new Exports(host, atlas, add);
    exports.find(own, null, pulse);
    for (Census.Namespace namespace : census.namespaces()) {
      exports.find(namespace.table(), namespace, pulse);
    }
  }

  public Atlas atlas() {
    return atlas;
  }

  /** Returns the processes that were seen holding the lock on the tree's top. */
  public @Nullable Obstacle lockHolders(BytePath tree) {
    return summarize(
        signsOf(tree).stream().filter(sign -> sign.reason() == Reason.LOCKED).toList());
  }

  /**
   * Returns the processes that have the top itself open, which is life if a file is mounted there.
   */
  public @Nullable Obstacle descriptorsOnTop(BytePath tree, Overlook overlook) {
    return summarize(
        signsOf(tree).stream().filter(sign -> sign.onTop() && !overlook.covers(sign)).toList());
  }

  /**
   * Returns why the tree is live, locks apart, or null.
   *
   * @param top its status; null if it is a mount point
   * @param directory its top, if that is a directory
   */
  public @Nullable Obstacle life(
      BytePath tree,
      @Nullable FileStatus top,
      @Nullable Directory directory,
      Overlook overlook,
      Pulse pulse)
      throws SystemException {
    boolean plainFile = top != null && !top.isDirectory();
    List<Sign> found = new ArrayList<>();
    for (Sign sign : signsOf(tree)) {
      if ((plainFile || !sign.onTop()) && !overlook.covers(sign)) {
        found.add(sign);
      }
    }
    if (top != null && !strays.isEmpty()) {
      found.addAll(searchForStrays(tree, top, directory, overlook, pulse));
    }
    return summarize(found);
  }

  /** Returns the other doomed trees in which something is mounted from this one. */
  public List<BytePath> importers(BytePath tree) {
    return signsOf(tree).stream().map(Sign::via).filter(Objects::nonNull).distinct().toList();
  }

  private List<Sign> signsOf(BytePath tree) {
    return signs.getOrDefault(tree, List.of());
  }

  private List<Sign> searchForStrays(
      BytePath tree, FileStatus top, @Nullable Directory directory, Overlook overlook, Pulse pulse)
      throws SystemException {
    // Each btrfs subvolume has a device number of its own, with the major number 0.
    boolean subvolumes = atlas.table().holding(tree).row().type().equals("btrfs");
    Map<List<Long>, Sign> wanted = new HashMap<>();
    for (Holders.Stray stray : strays) {
      long device = stray.file().device();
      if ((device == top.device() || (subvolumes && device >>> 32 == 0))
          && !overlook.covers(stray.sign())) {
        wanted.put(List.of(device, stray.file().inode()), stray.sign());
      }
    }
    List<Sign> found = new ArrayList<>();
    Predicate<FileStatus> search =
        file -> {
          Sign sign = wanted.get(List.of(file.device(), file.inode()));
          if (sign != null) {
            found.add(sign);
          }
          return found.isEmpty();
        };
    if (!wanted.isEmpty() && search.test(top) && directory != null) {
      directory.walk(search, pulse);
    }
    return found;
  }

  /** Gives the first reason that applies, with every pid that shares it. */
  private static @Nullable Obstacle summarize(List<Sign> signs) {
    if (signs.isEmpty()) {
      return null;
    }
    Sign first = Collections.min(signs, Comparator.comparing(Sign::reason));
    Set<Integer> pids = new TreeSet<>();
    for (Sign sign : signs) {
      if (sign.reason() == first.reason()) {
        pids.addAll(sign.pids());
      }
    }
    return new Obstacle(first.reason(), first.detail().get(), List.copyOf(pids));
  }
}
