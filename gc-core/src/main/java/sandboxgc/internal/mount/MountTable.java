package sandboxgc.internal.mount;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.NavigableSet;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicReferenceArray;
import sandboxgc.BytePath;

/** The mounts of one namespace, as the tree that their parent ids make. */
public final class MountTable {
  /** The id of the stand-in root of a table that lists none, as in a chroot. */
  public static final int UNLISTED = -1;

  /**
   * The lookup of a directory.
   *
   * @param path how far it went, without extra slashes; no mount lies further down
   */
  private record Reached(BytePath directory, BytePath path, Mount mount) {}

  private static final int RECENT_DIRECTORIES = 64;

  /** No name sorts before it. */
  private static final BytePath FIRST_NAME = BytePath.of("\0");

  private final List<MountRow> rows;
  private final Mount root;
  private final NavigableSet<BytePath> targets = new TreeSet<>();
  private final NavigableMap<BytePath, List<Mount>> tmpfsByTarget = new TreeMap<>();
  private final Map<String, List<Mount>> tmpfsByDevice = new HashMap<>();
  private final Map<Integer, Integer> positions = new HashMap<>();

  /** By their hashes. Nearly every question of a run is about the entries of a few directories. */
  private final AtomicReferenceArray<Reached> recent =
      new AtomicReferenceArray<>(RECENT_DIRECTORIES);

  public MountTable(List<MountRow> rows) {
    this.rows = List.copyOf(rows);
    // A torn read can show an id twice. The later row is the newer one.
    Map<Integer, MountRow> byId = new LinkedHashMap<>();
    for (MountRow row : rows) {
      byId.put(row.id(), row);
    }
    root = new Mount(rootRow(byId));
    link(byId);
    for (Mount mount : root.subtree()) {
      if (mount.row().type().equals("tmpfs") || mount.row().type().equals("ramfs")) {
        tmpfsByTarget.computeIfAbsent(mount.target(), any -> new ArrayList<>(1)).add(mount);
        tmpfsByDevice.computeIfAbsent(mount.row().device(), any -> new ArrayList<>(1)).add(mount);
      }
    }
    tmpfsByDevice.values().forEach(all -> all.sort(Comparator.comparingInt(this::positionOf)));
  }

  private static MountRow rootRow(Map<Integer, MountRow> byId) {
    for (MountRow row : byId.values()) {
      if (row.target().equals(BytePath.ROOT) && !hasParent(row, byId)) {
        return row;
      }
    }
    return new MountRow(
        UNLISTED,
        UNLISTED,
        "",
        new Location("", BytePath.ROOT),
        BytePath.ROOT,
        false,
        false,
        0,
        0,
        0,
        "rootfs",
        BytePath.of(""),
        "");
  }

  private static boolean hasParent(MountRow row, Map<Integer, MountRow> byId) {
    return row.parentId() != row.id() && byId.containsKey(row.parentId());
  }

  private void link(Map<Integer, MountRow> byId) {
    Map<Integer, List<MountRow>> waiting = new HashMap<>();
    for (MountRow row : byId.values()) {
      int parentId = hasParent(row, byId) ? row.parentId() : root.id();
      waiting.computeIfAbsent(parentId, id -> new ArrayList<>(2)).add(row);
    }
    Set<Integer> linked = new HashSet<>(List.of(root.id()));
    grow(root, waiting, linked);
    // What is left has a cycle of parents, which only a torn or damaged table shows.
    for (MountRow row : byId.values()) {
      if (linked.add(row.id())) {
        Mount orphan = new Mount(row);
        root.adopt(orphan);
        grow(orphan, waiting, linked);
      }
    }
  }

  private static void grow(Mount top, Map<Integer, List<MountRow>> waiting, Set<Integer> linked) {
    Deque<Mount> parents = new ArrayDeque<>(List.of(top));
    while (!parents.isEmpty()) {
      Mount parent = parents.remove();
      for (MountRow row : waiting.getOrDefault(parent.id(), List.of())) {
        if (linked.add(row.id())) {
          Mount child = new Mount(row);
          parent.adopt(child);
          parents.add(child);
        }
      }
    }
  }

  /** Returns the rows as they were read. */
  public List<MountRow> rows() {
    return rows;
  }

  /**
   * Returns the number of a mount's row. The kernel lists mounts in the order in which they were
   * made.
   */
  synchronized int positionOf(Mount mount) {
    if (positions.isEmpty()) {
      rows.forEach(row -> positions.put(row.id(), positions.size()));
    }
    return positions.getOrDefault(mount.id(), 0);
  }

  public Mount root() {
    return root;
  }

  /**
   * Returns the mount that a lookup of this resolved path ends in: the topmost, if it is a mount
   * point.
   */
  public Mount visibleAt(BytePath path) {
    Reached parent = reach(path.parent());
    return !parent.mount().mayHaveChildBelow(parent.path()) || path.name().length() == 0
        ? parent.mount()
        : topmostAt(parent.path().resolve(path.name()), parent.mount());
  }

  /** Returns the mount that holds the directory entry of this resolved path. */
  public Mount holding(BytePath path) {
    return reach(path.parent()).mount();
  }

  private Reached reach(BytePath directory) {
    int slot = Math.floorMod(directory.hashCode(), RECENT_DIRECTORIES);
    Reached known = recent.get(slot);
    if (known == null || !known.directory().equals(directory)) {
      known = lookUp(directory);
      recent.set(slot, known);
    }
    return known;
  }

  private Reached lookUp(BytePath directory) {
    BytePath reached = BytePath.ROOT;
    Mount mount = root;
    for (BytePath name : directory.components()) {
      if (!mount.mayHaveChildBelow(reached)) {
        // Each further step would copy the path, which a job can make very deep.
        break;
      }
      reached = reached.resolve(name);
      mount = topmostAt(reached, mount);
    }
    return new Reached(directory, reached, mount);
  }

  private static Mount topmostAt(BytePath path, Mount holder) {
    Mount top = holder;
    for (Mount over = top.childAt(path); over != null; over = top.childAt(path)) {
      top = over;
    }
    return top;
  }

  /** Returns the location of the entry itself, beneath whatever is mounted on it. */
  public Location locate(BytePath path) {
    return holding(path).locate(path);
  }

  /** Returns the location of what this resolved path shows, which may be the top of a mount. */
  public Location shownAt(BytePath path) {
    return visibleAt(path).locate(path);
  }

  /**
   * Returns the mounts at or below a resolved path of each tmpfs or ramfs that is mounted nowhere
   * else. A copy in a bind mount of the path does not count as another mount.
   */
  public List<Mount> ownTmpfsIn(BytePath tree) {
    return ownTmpfsIn(tree, List.of(), Set.of());
  }

  /**
   * Also returns those that were mounted in the tree first, and otherwise only in these roots or
   * named trees. Sandboxes that share a tmpfs may all go at once, so one of them must answer for
   * its files.
   */
  public List<Mount> ownTmpfsIn(BytePath tree, List<BytePath> roots, Set<BytePath> named) {
    List<Mount> own = new ArrayList<>(0);
    for (BytePath point : within(tree, tmpfsByTarget.navigableKeySet())) {
      for (Mount mount : tmpfsByTarget.getOrDefault(point, List.of())) {
        if (isOwnTmpfs(mount, tree, roots, named)) {
          own.add(mount);
        }
      }
    }
    return own;
  }

  /** Like {@link #ownTmpfsIn}, for one mount at any path. */
  public boolean isOwnTmpfs(Mount mount, BytePath tree, List<BytePath> roots, Set<BytePath> named) {
    List<Mount> all = tmpfsByDevice.get(mount.row().device());
    if (all == null || !sitsIn(firstThatShows(mount, all), tree)) {
      return false;
    }
    Set<BytePath> around = new LinkedHashSet<>(List.of(tree));
    around.addAll(roots);
    for (Mount one : all) {
      if (sitsInAny(one, around)) {
        continue;
      }
      for (BytePath above = one.target(); !above.equals(BytePath.ROOT); above = above.parent()) {
        if (named.contains(above)) {
          around.add(above);
        }
      }
    }
    return all.stream().allMatch(one -> sitsInAny(one, around));
  }

  /**
   * Returns the mounts outside a tree that preserve the files of a tmpfs once this mount is gone.
   * Returns none for other filesystems, or if the tree itself lies in such a mount.
   */
  public Iterable<Mount> othersThatPreserve(Mount mount, BytePath tree) {
    Location files = mount.row().source();
    for (Mount above = holding(tree); above != null; above = above.parent()) {
      if (files.isWithin(above.row().source())) {
        return List.of();
      }
    }
    // There may be one in every sandbox, and the first is mostly enough.
    return () ->
        tmpfsByDevice.getOrDefault(mount.row().device(), List.of()).stream()
            .filter(other -> files.isWithin(other.row().source()) && !sitsIn(other, tree))
            .iterator();
  }

  public boolean hasTmpfsIn(BytePath tree) {
    return !within(tree, tmpfsByTarget.navigableKeySet()).isEmpty();
  }

  /** A bind of one directory of a tmpfs cannot answer for the files of another. */
  private static Mount firstThatShows(Mount mount, List<Mount> all) {
    Location files = mount.row().source();
    return all.stream().filter(one -> files.isWithin(one.row().source())).findFirst().orElse(mount);
  }

  private boolean sitsInAny(Mount mount, Set<BytePath> trees) {
    return trees.stream().anyMatch(tree -> sitsIn(mount, tree));
  }

  private boolean sitsIn(Mount mount, BytePath tree) {
    Location place = locate(tree);
    for (Mount each = mount; each != null; each = each.parent()) {
      Location covered = each.coveredPlace();
      if (covered != null && covered.isWithin(place)) {
        return true;
      }
    }
    return false;
  }

  /** Returns the mount points at or below a resolved path, hidden ones too. */
  public synchronized List<BytePath> mountPointsIn(BytePath path) {
    if (targets.isEmpty()) {
      rows.forEach(row -> targets.add(row.target()));
    }
    return within(path, targets);
  }

  private static List<BytePath> within(BytePath path, NavigableSet<BytePath> targets) {
    List<BytePath> found = new ArrayList<>(targets.contains(path) ? List.of(path) : List.of());
    for (BytePath target : targets.tailSet(path.resolve(FIRST_NAME))) {
      if (!target.startsWith(path)) {
        break;
      }
      found.add(target);
    }
    return found;
  }
}
