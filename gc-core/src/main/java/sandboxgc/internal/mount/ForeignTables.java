package sandboxgc.internal.mount;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * Parses the mount tables of other namespaces, and keeps only the mounts that can concern the trees
 * to remove. On a busy node hundreds of namespaces hold copies of thousands of mounts, and nearly
 * all lie elsewhere.
 *
 * <p>A mount is kept if it shows or covers a place that is above or within a tree, or what is
 * mounted in one; if it sits in a tree; if it is built on files, pins a namespace or may hang; or
 * if a kept one sits on it. For one thread.
 */
public final class ForeignTables {
  /** What the copies of one mount have in common: their row without its ids and propagation. */
  private static final class Copies {
    final MountRow row;
    final Mount mount;
    final boolean alwaysKept;
    @Nullable Copies parent;
    boolean coversNearPlace;
    boolean coversTree;

    Copies(MountRow row, boolean alwaysKept) {
      this.row = row;
      mount = new Mount(row);
      this.alwaysKept = alwaysKept;
    }
  }

  /** One line of a table. */
  private static final class Line {
    final String text;
    final int id;
    final int parentId;
    final Copies copies;
    @Nullable Line parent;
    @Nullable Line firstChild;
    @Nullable Line nextSibling;
    boolean inTree;
    boolean kept;

    Line(String text, int id, int parentId, Copies copies) {
      this.text = text;
      this.id = id;
      this.parentId = parentId;
      this.copies = copies;
    }
  }

  private static final int FIELDS_AFTER_THE_IDS = 4;

  private final MountTable own;
  private final LocationIndex trees;
  private final MountInfo parser = new MountInfo("the mounts of another namespace");
  private final Map<String, Copies> known = new HashMap<>();
  private final Set<Location> places = new HashSet<>();
  private final Set<Location> abovePlaces = new HashSet<>();
  private final Set<String> devices = new HashSet<>();
  private final Map<Integer, Mount> outsideTrees = new HashMap<>();
  private final Map<Integer, Mount> inTrees = new HashMap<>();
  private final BitSet leftOut = new BitSet();

  private final boolean keepsAll;
  private int longestPlace;

  /** With no trees, it keeps every mount. */
  public ForeignTables(MountTable own, LocationIndex trees) {
    keepsAll = trees.locations().isEmpty();
    this.own = own;
    this.trees = trees;
  }

  /**
   * Returns whether a file that is held through this mount is certain to be in no tree, by the
   * tables seen so far.
   *
   * @param path as the kernel prints it; null if it does not
   */
  public boolean liesElsewhere(int mountId, @Nullable BytePath path) {
    findPlaces();
    Mount mount = outsideTrees.get(mountId);
    // A number can be reused between the reading of one table and the next.
    if (mountId < 0 || inTrees.containsKey(mountId)) {
      return false;
    }
    if (mount == null) {
      return leftOut.get(mountId);
    }
    if (path == null || !path.startsWith(mount.target())) {
      return false;
    }
    // An overlay may have a layer above a tree.
    if (mount.row().type().equals("overlay") && trees.namesATree(mount.locate(path).path())) {
      return false;
    }
    return !devices.contains(mount.row().source().device())
        || !(mayHaveOtherName(mount, path) || isNear(mount.locate(path)));
  }

  /** A file may have been given a link before the name that it was opened by was deleted. */
  public static boolean mayHaveOtherName(Mount mount, BytePath printed) {
    return !mount.row().mayHang() && printed.text().endsWith(" (deleted)");
  }

  /** Returns whether a mount is in no table so far, so that a path through it tells nothing. */
  public boolean isKnownOnlyByInode(int mountId) {
    return mountId != MountTable.UNLISTED
        && own.root().id() != MountTable.UNLISTED
        && !inTrees.containsKey(mountId)
        && !outsideTrees.containsKey(mountId);
  }

  /**
   * Returns a value that is equal for two held files only if they keep the same trees in the same
   * way, or null if that cannot be told.
   *
   * @param view the table of the holder's namespace, if it has been read
   */
  public @Nullable Object regionOf(int mountId, BytePath path, @Nullable MountTable view) {
    if (mountId != MountTable.UNLISTED) {
      Mount mount = inTrees.getOrDefault(mountId, outsideTrees.get(mountId));
      return mount == null || !path.startsWith(mount.target()) ? null : regionIn(mount, path);
    }
    Object ours = regionIn(own.visibleAt(path), path);
    Object theirs = view == null ? null : regionIn(view.visibleAt(path), path);
    return ours == null || theirs == null ? null : List.of(ours, theirs);
  }

  private @Nullable Object regionIn(Mount mount, BytePath path) {
    Location location = mount.locate(path);
    if (mount.row().type().equals("overlay") && trees.namesATree(location.path())) {
      return null;
    }
    boolean isTop = places.contains(location) || location.equals(mount.row().source());
    return List.of(mount, Optional.ofNullable(trees.treeHolding(location)), isTop);
  }

  /** Takes a whole table, as the kernel wrote it. */
  public MountTable parse(byte[] table) {
    findPlaces();
    List<Line> lines = lines(new String(table, ISO_8859_1));
    markThoseInTrees(lines);
    for (Line line : lines) {
      Line parent = line.parent;
      if (parent == null
          || line.inTree
          || line.copies.alwaysKept
          || placed(line.copies, parent.copies).coversNearPlace) {
        for (Line above = line; above != null && !above.kept; above = above.parent) {
          above.kept = true;
        }
      }
    }
    List<MountRow> rows = new ArrayList<>();
    for (Line line : lines) {
      if (line.kept || keepsAll) {
        rows.add(parser.row(line.text));

        if (line.inTree) {
          inTrees.put(line.id, line.copies.mount);
        } else if (!keepsAll) {
          outsideTrees.put(line.id, line.copies.mount);
        }
      } else {
        leftOut.set(line.id);
      }
    }
    return new MountTable(rows);
  }

  private void markThoseInTrees(List<Line> lines) {
    Deque<Line> pending = new ArrayDeque<>();
    for (Line line : lines) {
      Line parent = line.parent;
      if (parent != null && placed(line.copies, parent.copies).coversTree) {
        pending.add(line);
      }
    }
    while (!pending.isEmpty()) {
      Line line = pending.remove();
      if (!line.inTree) {
        line.inTree = true;
        for (Line child = line.firstChild; child != null; child = child.nextSibling) {
          pending.add(child);
        }
      }
    }
  }

  private void findPlaces() {
    if (keepsAll || !places.isEmpty()) {
      return;
    }
    places.addAll(trees.locations());
    MountIndex index = new MountIndex(own, List.of(), trees);
    for (Mount mount : own.root().subtree()) {
      if (!index.treesOver(mount).isEmpty()) {
        places.add(mount.row().source());
        inTrees.put(mount.id(), mount);
      } else if (mount.id() != MountTable.UNLISTED) {
        outsideTrees.put(mount.id(), mount);
      }
    }
    for (Location place : places) {
      devices.add(place.device());
      longestPlace = Math.max(longestPlace, place.path().length());
      BytePath above = place.path().parent();
      while (abovePlaces.add(new Location(place.device(), above))) {
        above = above.parent();
      }
    }
  }

  private List<Line> lines(String table) {
    List<Line> lines = new ArrayList<>();
    Map<Integer, Line> byId = new HashMap<>();
    for (int from = 0, to; (to = table.indexOf('\n', from)) >= 0; from = to + 1) {
      Line line = line(table.substring(from, to));
      lines.add(line);
      byId.put(line.id, line);
    }
    for (Line line : lines) {
      Line parent = line.parentId == line.id ? null : byId.get(line.parentId);
      if (parent != null) {
        line.parent = parent;
        line.nextSibling = parent.firstChild;
        parent.firstChild = line;
      }
    }
    return lines;
  }

  private Line line(String text) {
    int afterId = text.indexOf(' ');
    int afterIds = text.indexOf(' ', afterId + 1);
    int afterOptions = afterIds;
    for (int field = 0; field < FIELDS_AFTER_THE_IDS; field++) {
      afterOptions = text.indexOf(' ', afterOptions + 1);
    }
    String common =
        text.substring(afterIds, afterOptions)
            .concat(text.substring(text.indexOf(" - ", afterOptions)));
    Copies copies = known.get(common);
    if (copies == null) {
      MountRow row = parser.row(text);
      copies =
          new Copies(
              row,
              row.mayHang()
                  || row.isBuiltOnFiles()
                  || row.type().equals("nsfs")
                  || row.device().startsWith("7:")
                  || isNear(row.source()));
      known.put(common, copies);
    }
    return new Line(
        text,
        Integer.parseInt(text, 0, afterId, 10),
        Integer.parseInt(text, afterId + 1, afterIds, 10),
        copies);
  }

  /**
   * Works out what the copies cover when they sit on this parent, unless the last one had that
   * parent too.
   */
  private Copies placed(Copies copies, Copies parent) {
    if (!parent.equals(copies.parent)) {
      BytePath target = copies.row.target();
      Location covered =
          target.startsWith(parent.row.target()) ? parent.mount.locate(target) : null;
      copies.parent = parent;
      copies.coversNearPlace = covered == null || isNear(covered);
      copies.coversTree = trees.treeHolding(covered) != null;
    }
    return copies;
  }

  private boolean isNear(Location location) {
    if (!devices.contains(location.device())) {
      return false;
    }
    boolean near =
        abovePlaces.contains(location)
            || places.contains(new Location(location.device(), BytePath.ROOT));
    // A job can make a path of any depth, so only as much of it is tried as a place is long.
    byte[] path = location.path().bytes();
    for (int end = Math.min(path.length, longestPlace); !near && end > 1; end--) {
      near =
          (end == path.length || path[end] == '/')
              && places.contains(new Location(location.device(), BytePath.of(path, 0, end)));
    }
    return near;
  }
}
