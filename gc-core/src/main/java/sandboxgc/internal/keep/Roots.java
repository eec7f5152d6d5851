package sandboxgc.internal.keep;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds the roots that hold a path, by filesystem and place, so that no bind hides them.
 * Thread-safe.
 */
public final class Roots {
  /** A directory of a root at which a filesystem is entered. */
  private record Entrance(Location place, RootPosition position) {}

  private final MountTable table;
  private final List<RootPosition> tops = new ArrayList<>();
  private final List<Entrance> entrances = new ArrayList<>();
  private final Map<BytePath, List<RootPosition>> ofDirectory = new ConcurrentHashMap<>();

  /** Takes roots whose paths are resolved. */
  Roots(List<ManagedRoot> roots, MountTable table) {
    this.table = table;
    for (ManagedRoot root : roots) {
      RootPosition top = RootPosition.of(root);
      Location place = table.shownAt(root.path());
      tops.add(top);
      entrances.add(new Entrance(place, top));
      for (BytePath point : table.mountPointsIn(root.path())) {
        // A disk for the volumes or the sandboxes is part of the root. What a job has mounted is
        // not.
        RootPosition position = top.along(point.relativeTo(root.path()));
        if ((position.mayHoldSandboxes() || position.objection() != null)
            && !place.isWithin(table.shownAt(point))) {
          entrances.add(new Entrance(table.shownAt(point), position));
        }
      }
    }
  }

  /** Returns where a resolved path stands in each root that holds it. */
  public List<RootPosition> positionsOf(BytePath path) {
    if (tops.isEmpty()) {
      return List.of();
    }
    List<RootPosition> positions = new ArrayList<>(1);
    for (RootPosition parent : ofDirectory.computeIfAbsent(path.parent(), this::find)) {
      positions.add(parent.down(path.name()));
    }
    return positions;
  }

  private List<RootPosition> find(BytePath directory) {
    List<RootPosition> found = new ArrayList<>(1);
    for (RootPosition top : tops) {
      if (directory.startsWith(top.path())) {
        found.add(top.along(directory.relativeTo(top.path())));
      }
    }
    Location place = table.shownAt(directory);
    for (Entrance entrance : entrances) {
      if (place.isWithin(entrance.place())) {
        RootPosition position =
            entrance.position().along(place.path().relativeTo(entrance.place().path()));
        if (!position.path().equals(directory)) {
          found.add(position);
        }
      }
    }
    return found;
  }
}
