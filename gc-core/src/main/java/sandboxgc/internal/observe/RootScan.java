package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.roots.Roots;

/**
 * A root that has been measured and listed.
 *
 * @param usage of its filesystem, before anything was removed
 * @param stopped why nothing more goes for pressure there, or null
 */
public record RootScan(
    ManagedRoot root,
    SweptRoot swept,
    DiskUsage usage,
    @Nullable String stopped,
    @Nullable Discovery discovery) {

  /** Measures a resolved root. */
  public static RootScan of(
      Node node, ManagedRoot root, MountTable table, Goal goal, Heartbeat heartbeat)
      throws SystemException {
    DiskUsage usage = measure(node.files(), root.path(), false, heartbeat);
    SweptRoot swept =
        new SweptRoot(
            root.policy(),
            diskOf(node.files(), root.path(), usage, table, heartbeat),
            usage,
            goal.now());
    return new RootScan(
        root,
        swept,
        usage,
        swept.isUnderPressure() && requireNonNull(root.policy().watermarks()).needsBlocks(usage)
            ? node.stops().find(swept.disk(), usage, heartbeat)
            : null,
        null);
  }

  /**
   * Names what a root's usage is of: its filesystem, or else the directory with the quota, for
   * which the kernel gives the quota's figures.
   */
  private static String diskOf(
      HostFiles files, BytePath root, DiskUsage usage, MountTable table, Heartbeat heartbeat) {
    BytePath top = table.visibleAt(root).target();
    try {
      for (BytePath at = root; !at.equals(top); at = at.parent()) {
        if (!usage.isOfSameSize(measure(files, at.parent(), false, heartbeat))) {
          return table.shownAt(at).device() + " " + table.shownAt(at).path();
        }
      }
    } catch (SystemException closedToThisUser) {
      // Then it is taken for the whole filesystem.
    }
    return table.shownAt(root).device();
  }

  RootScan with(SweptRoot.Garbage elsewhere, Instant now) {
    SweptRoot relieved = new SweptRoot(root.policy(), swept.disk(), usage, now, elsewhere);
    return new RootScan(root, relieved, usage, stopped, discovery);
  }

  /** Returns it with the root listed. */
  RootScan listed(Node node, Roots all, Instant now, Heartbeat heartbeat) throws SystemException {
    Discovery listing = list(node, all, now, heartbeat);
    listing.heedLandmarksAbove(all, node.files());
    return new RootScan(root, swept, usage, stopped, listing);
  }

  /** Only people move directories, so the layout of an agent is not searched for moves. */
  private Discovery list(Node node, Roots all, Instant now, Heartbeat heartbeat)
      throws SystemException {
    if (root.layout().sandboxes() != null || root.policy().trustMtime()) {
      return new Discovery(node.watchdog().host(), root, null, heartbeat);
    }
    MovedDirectories moves = new MovedDirectories(node, root, all, now, heartbeat);
    Discovery listing = new Discovery(node.watchdog().host(), root, moves, heartbeat);
    // A purge has yet to list the directories in its matches.
    if (!root.purgesFiles()) {
      moves.save(true, heartbeat);
    }
    return listing;
  }

  /** Measures the filesystem of a resolved directory. */
  public static DiskUsage measure(
      HostFiles files, BytePath place, boolean afterRemoval, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("measure", place);
    try (Directory directory = files.open(place)) {
      return afterRemoval ? directory.settledUsage(heartbeat) : directory.usage();
    }
  }

  /**
   * Returns what the listing found, and the scheduled directories that are no sandboxes: those that
   * are due or set aside, and those that pressure may take: they neither contain nor lie in
   * anything else. Those that another table rules are left to that table.
   */
  List<Inventory.Found> found(Map<BytePath, Instant> deadlines, Instant now) {
    Map<BytePath, Inventory.Found> found = new LinkedHashMap<>();
    for (BytePath path : requireNonNull(discovery).found().keySet()) {
      Sandbox.Kind kind = discovery.isSandbox(path) ? Sandbox.Kind.MATCHED : Sandbox.Kind.LEFT;
      found.put(path, new Inventory.Found(path, kind, this));
    }
    Set<BytePath> aboveFound = new HashSet<>();
    if (!deadlines.isEmpty()) {
      found.keySet().stream()
          .map(BytePath::parent)
          .distinct()
          .flatMap(Ancestors::andSelf)
          .forEach(aboveFound::add);
    }
    deadlines.forEach(
        (path, due) -> {
          if (!found.containsKey(path)
              && !RootPosition.of(root).along(path.relativeTo(root.path())).isRuledByAnotherTable()
              && (!due.isAfter(now)
                  || AsideDirectory.isLocation(path)
                  || (!aboveFound.contains(path)
                      && Ancestors.andSelf(path).noneMatch(found::containsKey)))) {
            found.put(path, new Inventory.Found(path, Sandbox.Kind.NAMED, this));
          }
        });
    return List.copyOf(found.values());
  }

  /**
   * No listing shows the trash inside a sandbox, or outside the match, but its deadline leads to
   * it. A removal before the deadline is marked, unless the disk was full.
   */
  List<Inventory.Found> unlistedTrash(
      Map<BytePath, Instant> deadlines, Instant now, Node node, MountTable table) {
    Set<BytePath> listed = requireNonNull(discovery).found().keySet();
    boolean mayNeedSpace = swept.isUnderPressure() || root.policy().maxSize() != null;
    Set<BytePath> begun = new HashSet<>();
    Ledger ledger = deadlines.isEmpty() ? null : node.ledgers().existing();
    if (ledger != null) {
      ledger.entries().broughtForward(now).forEach(entry -> begun.add(entry.path()));
    }
    Set<BytePath> scheduled = new LinkedHashSet<>();
    deadlines.forEach(
        (path, due) -> {
          if (!listed.contains(path)
              && (mayNeedSpace
                  || begun.contains(path)
                  || !due.isAfter(now)
                  || AsideDirectory.isLocation(path))
              && table.visibleAt(path.parent()).equals(table.visibleAt(root.path()))
              && !RootPosition.of(root)
                  .along(path.relativeTo(root.path()))
                  .isRuledByAnotherTable()) {
            scheduled.add(path);
          }
        });
    return new EarlierTrash()
        .find(scheduled, listed, node.files(), node.watchdog().workers(root.options())).stream()
            .map(trash -> new Inventory.Found(trash, Sandbox.Kind.LEFT, this))
            .toList();
  }
}
