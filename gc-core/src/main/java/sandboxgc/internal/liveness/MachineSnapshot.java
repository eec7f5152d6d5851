package sandboxgc.internal.liveness;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.ForeignTables;
import sandboxgc.internal.mount.LocationIndex;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/** The state of the machine for a set of trees: every mount, and every sign of life. Immutable. */
public final class MachineSnapshot {
  /**
   * What a caller does not count as life.
   *
   * @param force what {@code --force} overlooks
   * @param pids processes that are about to be killed
   * @param treeIsGone accepts the trees that this run has removed, or would have
   */
  public record Ignored(boolean force, Set<Integer> pids, Predicate<BytePath> treeIsGone) {
    public static final Ignored NOTHING = new Ignored(false, Set.of(), tree -> false);

    boolean covers(SignOfLife sign) {
      BytePath via = sign.via();
      return (force && sign.forcible())
          || (!sign.pids().isEmpty() && pids.containsAll(sign.pids()))
          || (via != null && treeIsGone.test(via));
    }
  }

  private final MountIndex mountIndex;
  private final Signs signs = new Signs();
  private final Signs pins = new Signs();
  private final FuseServers servers;
  private final Watches watches;
  private final List<IdleLoopDevice> idleDevices;

  /** {@code trees} indexes the trees for the table that it is given. */
  MachineSnapshot(Host host, Function<MountTable, LocationIndex> trees, Heartbeat heartbeat)
      throws SystemException {
    MountTable own = host.mountTable();
    LocationIndex index = heartbeat.excused(() -> trees.apply(own));
    ForeignTables tables = new ForeignTables(own, index);
    ProcessSnapshot snapshot = host.processes().snapshot(own, tables, heartbeat);
    List<MountTable> foreign = new ArrayList<>();
    for (ProcessSnapshot.Namespace namespace : snapshot.namespaces()) {
      foreign.add(namespace.table());
    }
    mountIndex = heartbeat.excused(() -> new MountIndex(own, foreign, index));
    servers = new FuseServers(host.files(), mountIndex, snapshot, heartbeat);
    WrittenPaths paths = new WrittenPaths(host.files(), mountIndex, heartbeat);
    SoleOwners owners = new SoleOwners(mountIndex);
    Holders holders =
        new Holders(host, mountIndex, snapshot.namespaces(), servers, owners, paths, signs);
    for (ProcessSnapshot.Reference reference : snapshot.references()) {
      heartbeat.beat();
      if (!tables.liesElsewhere(reference.mountId(), reference.path())) {
        holders.place(reference, heartbeat);
      }
    }

    for (ProcessSnapshot.BoundSocket socket : snapshot.sockets()) {
      holders.place(socket);
    }
    NamespacePins.addSigns(host.processes(), mountIndex, pins, heartbeat);
    watches = new Watches(host.processes(), snapshot.watchers());
    idleDevices = new Exports(host, mountIndex, owners, paths, signs).find(snapshot, heartbeat);
  }

  public MountIndex mountIndex() {
    return mountIndex;
  }

  /** Returns the loop devices that may be detached when a tree is removed. */
  public List<IdleLoopDevice> idleDevices() {
    return idleDevices;
  }

  /** Returns what FUSE servers hold in trees to remove, and release once this tree is unmounted. */
  public List<ProcessSnapshot.Reference> holdsEndedBy(BytePath tree) {
    return servers.holdsEndedBy(tree);
  }

  /**
   * Returns whether one of those servers writes, so that it must end before anything is deleted.
   */
  public boolean hasServerThatWrites(BytePath tree) {
    return servers.hasWriter(tree);
  }

  /** Returns the processes that were seen holding the lock on the tree's top. */
  public @Nullable Verdict lockHolders(BytePath tree) {
    return summarize(
        signs.placedIn(tree).stream().filter(sign -> sign.reason() == Reason.LOCKED).toList());
  }

  /**
   * Returns the processes that have the top itself open, which is life if a file is mounted there.
   */
  public @Nullable Verdict descriptorsOnTop(BytePath tree, Ignored ignored) {
    return summarize(
        signs.placedIn(tree).stream()
            .filter(sign -> sign.onTop() && !ignored.covers(sign))
            .toList());
  }

  /**
   * Returns why the tree is live, locks apart, or null.
   *
   * @param top its status; null if it is a mount point
   * @param directory its top, if that is a directory
   */
  public @Nullable Verdict life(
      BytePath tree,
      @Nullable FileStatus top,
      @Nullable Directory directory,
      Ignored ignored,
      Heartbeat heartbeat)
      throws SystemException {
    if (top != null
        && !top.isDirectory()
        && !signs.mayConcern(tree, top)
        && !pins.mayConcern(tree, top)) {
      return null;
    }
    MountRow holder = mountIndex.table().holding(tree).row();
    List<SignOfLife> found = signs.find(tree, holder, top, directory, ignored, heartbeat);
    // The other signs say more about what to do, so pins and watches are only the last resort.
    if (found.isEmpty()) {
      found = pins.find(tree, holder, top, directory, ignored, heartbeat);
    }
    if (found.isEmpty() && top != null && directory != null) {
      found = new ArrayList<>(watches.find(tree, holder, top, directory, heartbeat));
      found.removeIf(ignored::covers);
    }
    return summarize(found);
  }

  /** Returns the processes that work in a directory above the trees, or have locked it. */
  public @Nullable Verdict usersAbove(BytePath directory) {
    return summarize(signs.outsideAt(mountIndex.table().shownAt(directory)));
  }

  /** Returns the processes that are waiting for files to arrive in a tree's own tmpfs, or null. */
  public @Nullable Verdict watchersOfTmpfs(OpenTree tree, Ignored ignored, Heartbeat heartbeat)
      throws SystemException {
    return summarize(
        watches.findInTmpfs(tree, heartbeat).stream()
            .filter(sign -> !ignored.covers(sign))
            .toList());
  }

  /** Like {@link #life}, but only the mounts and devices that are built on a directory count. */
  public @Nullable Verdict exports(
      BytePath tree, @Nullable FileStatus top, @Nullable Directory directory, Heartbeat heartbeat)
      throws SystemException {
    MountRow holder = mountIndex.table().holding(tree).row();
    List<SignOfLife> found = signs.find(tree, holder, top, directory, Ignored.NOTHING, heartbeat);
    return summarize(found.stream().filter(sign -> sign.reason() == Reason.EXPORTED).toList());
  }

  /** Returns the verdict if a directory is a layer of an overlay, or lies in one. */
  public @Nullable Verdict layerAround(BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    return summarize(signs.layerAround(directory, heartbeat));
  }

  /** Returns the FUSE servers that have a directory open or work in it, and so may show it. */
  public @Nullable Verdict serversOf(BytePath directory) {
    return summarize(
        signs.placedIn(directory).stream()
            .filter(sign -> sign.reason() == Reason.IN_USE)
            .filter(sign -> sign.pids().stream().anyMatch(servers::isServer))
            .toList());
  }

  /** Like {@link #life}, for each other tree in which something is mounted from this one. */
  public Map<BytePath, Verdict> imports(
      BytePath tree,
      @Nullable FileStatus top,
      @Nullable Directory directory,
      Ignored ignored,
      Heartbeat heartbeat)
      throws SystemException {
    MountRow holder = mountIndex.table().holding(tree).row();
    Map<BytePath, Verdict> imports = new LinkedHashMap<>();
    for (SignOfLife sign : signs.find(tree, holder, top, directory, ignored, heartbeat)) {
      if (sign.via() != null) {
        imports.computeIfAbsent(sign.via(), any -> summarize(List.of(sign)));
      }
    }
    return imports;
  }

  /** Returns whether some file is in use that only a search of a tree can find. */
  public boolean needsSearch() {
    return signs.needsSearch();
  }

  /** Returns the other trees to remove in which something is, or may be, mounted from this one. */
  public List<BytePath> importers(BytePath tree) {
    return signs.importers(tree);
  }

  /** Gives the first reason that applies, with every pid that shares it. */
  private static @Nullable Verdict summarize(List<SignOfLife> signs) {
    if (signs.isEmpty()) {
      return null;
    }
    SignOfLife first = Collections.min(signs, Comparator.comparing(SignOfLife::reason));
    Set<Integer> pids = new TreeSet<>();
    for (SignOfLife sign : signs) {
      if (sign.reason() == first.reason()) {
        pids.addAll(sign.pids());
      }
    }
    return Verdict.kept(first.reason(), first.detail().get(), List.copyOf(pids));
  }
}
