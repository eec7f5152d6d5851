package sandboxgc.internal.roots;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.AgentDirectories;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds the roots that contain a path, by filesystem and place, so that no bind hides them.
 * Thread-safe.
 */
public final class Roots {
  /** A directory of a root at which a filesystem is entered. */
  private record Entrance(Location place, RootPosition position) {}

  private static final long PATIENCE_MILLIS = 200;

  private final MountTable table;
  private final boolean haveGrace;
  private final List<RootPosition> tops = new ArrayList<>();
  private final List<Entrance> entrances = new ArrayList<>();

  /** The indexes of the tops and of the entrances, by their paths. */
  private final Map<BytePath, List<Integer>> topsAt = new HashMap<>();

  private final Map<BytePath, List<Integer>> entrancesAt = new HashMap<>();
  private final Map<BytePath, List<RootPosition>> ofDirectory = new ConcurrentHashMap<>();
  private final Set<BytePath> outsideAgents = ConcurrentHashMap.newKeySet();
  private final Map<BytePath, Lock> turns = new ConcurrentHashMap<>();

  /** The agents' directories that were found, and that no configuration names. */
  private volatile @Nullable Roots recognised;

  /** Takes roots whose paths are resolved. */
  public Roots(List<ManagedRoot> roots, MountTable table) {
    this.table = table;
    haveGrace = roots.stream().anyMatch(root -> root.given().grace() != null);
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
    for (int i = 0; i < tops.size(); i++) {
      topsAt.computeIfAbsent(tops.get(i).path(), any -> new ArrayList<>(1)).add(i);
    }
    for (int i = 0; i < entrances.size(); i++) {
      entrancesAt
          .computeIfAbsent(entrances.get(i).place().path(), any -> new ArrayList<>(1))
          .add(i);
    }
  }

  /** Returns the items at a path and above it, in their order. */
  private static <T> List<T> above(BytePath path, Map<BytePath, List<Integer>> index, List<T> all) {
    Set<Integer> found = new TreeSet<>(index.getOrDefault(BytePath.ROOT, List.of()));
    for (BytePath at = path; !at.equals(BytePath.ROOT); at = at.parent()) {
      found.addAll(index.getOrDefault(at, List.of()));
    }
    return found.stream().map(all::get).toList();
  }

  /** Adds the agent's directory that a resolved path lies in, unless a root has its layout. */
  public void recognise(BytePath path, AgentDirectories agents, BindAliases views)
      throws SystemException {
    if (hasAgent(positionsOf(path))) {
      return;
    }
    Lock turn =
        outsideAgents.contains(path.parent())
            ? null
            : turns.computeIfAbsent(path.parent(), any -> new ReentrantLock());
    boolean hasTurn = turn != null && awaitTurn(turn);
    try {
      if (!hasTurn || !hasAgent(positionsOf(path))) {
        search(path, agents, views);
      }
    } finally {
      if (hasTurn) {
        requireNonNull(turn).unlock();
      }
    }
  }

  /** On a share, siblings that all searched at once would queue there. But the first may hang. */
  private static boolean awaitTurn(Lock turn) {
    try {
      return turn.tryLock(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    } catch (InterruptedException stopped) {
      Thread.currentThread().interrupt();
      return false;
    }
  }

  private void search(BytePath path, AgentDirectories agents, BindAliases views)
      throws SystemException {
    boolean isOutside = outsideAgents.contains(path.parent());
    AgentDirectories.Found found = isOutside ? null : agents.around(path.parent(), views);
    if (found == null && (!isOutside || AgentDirectories.mayBeAnEntry(path.name()))) {
      found = agents.landmarkAbove(path);
      if (found == null) {
        outsideAgents.add(path.parent());
      }
    }
    if (found != null) {
      add(
          ManagedRoot.of(Root.at(found.path()).build(), Options.builder().build())
              .at(found.path(), found.layout()));
    }
  }

  private synchronized void add(ManagedRoot root) {
    Roots before = recognised;
    Stream<ManagedRoot> others =
        before == null ? Stream.of() : before.tops.stream().map(RootPosition::root);
    recognised =
        new Roots(
            Stream.concat(
                    others.filter(other -> !other.path().equals(root.path())), Stream.of(root))
                .toList(),
            table);
  }

  public static boolean hasAgent(List<RootPosition> positions) {
    for (RootPosition position : positions) {
      if (position.root().layout().landmark() != null) {
        return true;
      }
    }
    return false;
  }

  /** Returns where a resolved path stands in each root that contains it. */
  public List<RootPosition> positionsOf(BytePath path) {
    List<RootPosition> configured = inOwnRoots(path);
    Roots agents = recognised;
    return agents == null || hasAgent(configured)
        ? configured
        : Stream.concat(configured.stream(), agents.inOwnRoots(path).stream()).toList();
  }

  /** Returns a resolved directory and those above it, as far as they lie below a root. */
  public List<BytePath> wayTo(BytePath directory) {
    List<BytePath> way = new ArrayList<>(0);
    // The positions of a mount point itself say nothing of the directory that is mounted there.
    for (RootPosition entry : positionsOf(directory.resolve("*"))) {
      for (BytePath at = entry.path().parent(); !at.equals(entry.root().path()); at = at.parent()) {
        way.add(at);
      }
    }
    return way;
  }

  private List<RootPosition> inOwnRoots(BytePath path) {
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
    for (RootPosition top : above(directory, topsAt, tops)) {
      found.add(top.along(directory.relativeTo(top.path())));
    }
    Location place = table.shownAt(directory);
    for (Entrance entrance : above(place.path(), entrancesAt, entrances)) {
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

  /** Returns the paths of the roots, and of the agents' directories that were recognised. */
  public List<BytePath> paths() {
    Roots agents = recognised;
    return Stream.concat(tops.stream(), agents == null ? Stream.of() : agents.tops.stream())
        .map(RootPosition::path)
        .toList();
  }

  /** Returns whether any of them sets trees aside. */
  public boolean haveGrace() {
    return haveGrace;
  }
}
