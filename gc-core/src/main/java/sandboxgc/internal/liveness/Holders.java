package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.Supplier;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessSnapshot.Access;
import sandboxgc.internal.host.ProcessSnapshot.BoundSocket;
import sandboxgc.internal.host.ProcessSnapshot.Reference;
import sandboxgc.internal.host.ProcessSnapshot.Use;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.ForeignTables;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;

/** Works out in which trees lie the files that processes hold, whatever paths they know them by. */
final class Holders {
  private static final String DELETED = " (deleted)";
  private static final int S_IFSOCK = 0xc000;

  private final Host host;
  private final MountIndex mountIndex;
  private final FuseServers servers;
  private final WrittenPaths paths;
  private final Signs signs;
  private final Map<String, MountTable> tables = new HashMap<>();
  private final Set<Integer> seenFromChroot = new HashSet<>();
  private final SoleOwners owners;

  Holders(
      Host host,
      MountIndex mountIndex,
      List<ProcessSnapshot.Namespace> namespaces,
      FuseServers servers,
      SoleOwners owners,
      WrittenPaths paths,
      Signs signs) {
    this.paths = paths;
    this.servers = servers;
    this.owners = owners;
    this.host = host;
    this.mountIndex = mountIndex;
    this.signs = signs;
    for (ProcessSnapshot.Namespace namespace : namespaces) {
      if (namespace.whole()) {
        tables.put(namespace.name(), namespace.table());
      } else {
        namespace.table().rows().forEach(row -> seenFromChroot.add(row.id()));
      }
    }
  }

  void place(Reference reference, Heartbeat heartbeat) throws SystemException {
    BytePath path = reference.path();
    Mount mount =
        seenFromChroot.contains(reference.mountId()) ? null : mountIndex.mount(reference.mountId());
    if (path != null && mount != null && path.startsWith(mount.target())) {
      place(reference, mount, path);
      // Whoever only reads it needs no name, and stores such as conda's link one file everywhere.
      if (ForeignTables.mayHaveOtherName(mount, path)
          && (reference.access() == Access.WRITE
              || reference.use() == Use.LOCK
              || reference.use() == Use.SOCKET)) {
        addUnplaced(reference, heartbeat);
      }
      return;
    }
    if (path == null && mount != null) {
      // The path is too long to print, but whatever it is, it lies in this mount.
      mountIndex.treesOver(mount).forEach(tree -> signs.add(tree, sign(reference, false)));
    }
    if (path != null
        && (reference.mountId() == MountTable.UNLISTED
            || mountIndex.table().root().id() == MountTable.UNLISTED)) {
      // The path may be from the holder's namespace or, if inherited, from ours.
      place(reference, mountIndex.table().visibleAt(path), path);
      MountTable table = tables.get(reference.namespace());
      if (table != null) {
        place(reference, table.visibleAt(path), path);
      }
    }
    if (reference.mountId() != MountTable.UNLISTED) {
      addUnplaced(reference, heartbeat);
    }
  }

  private void place(Reference reference, Mount mount, BytePath path) {
    Location location = mount.locate(path);
    List<BytePath> trees = mountIndex.treesAt(mount, location);
    for (BytePath tree : trees) {
      SignOfLife sign =
          sign(reference, isTop(tree, mount, location), () -> onHost(path, tree, location));
      signs.add(
          tree,
          path.text().endsWith(DELETED)
              ? unlessEarlier(sign, reference, tree, mount, location)
              : sign);
    }
    if (trees.isEmpty()
        && (reference.use() == Use.WORKING_DIRECTORY || reference.use() == Use.LOCK)) {
      signs.addOutside(location, sign(reference, false));
    }
    if (mountIndex.namesATree(location.path())) {
      placeInLayers(reference, mount, location);
    }
    BytePath owner = owners.of(location.device());
    if (owner != null && !trees.contains(owner)) {
      signs.add(owner, sign(reference, false, () -> onHost(path, owner, location)));
    }
  }

  /** An overlay whose layer lies above a tree is a way into it. */
  private void placeInLayers(Reference reference, Mount mount, Location inOverlay) {
    for (BytePath layer : mount.row().possibleLayers()) {
      Location top = mountIndex.table().shownAt(paths.place(BytePath.ROOT.resolve(layer)).path());
      Location real =
          new Location(
              top.device(), top.path().resolve(inOverlay.path().relativeTo(BytePath.ROOT)));
      BytePath tree = mountIndex.treeHolding(real);
      if (tree != null && mountIndex.treeHolding(top) == null) {
        signs.add(
            tree,
            sign(
                reference,
                real.equals(mountIndex.table().locate(tree)),
                /* hasOwnLocks= */ true,
                () -> onHost(BytePath.ROOT, tree, real)));
      }
    }
  }

  private SignOfLife unlessEarlier(
      SignOfLife sign, Reference reference, BytePath tree, Mount mount, Location location) {
    Location place = mountIndex.table().locate(tree);
    if (!location.isWithin(place) || !place.isWithin(mount.row().source())) {
      return sign;
    }
    int depth = location.path().relativeTo(place.path()).components().size();
    boolean local = !mount.row().mayHang();
    return sign.onlyIf(
        (any, top, directory, heartbeat) ->
            !EarlierSandbox.owned(host.files(), reference, depth, top, local));
  }

  /** The name may be relative, another namespace's or out of date, so the inode has to agree. */
  void place(BoundSocket socket) throws SystemException {
    List<Integer> pids = socket.pids();
    SignOfLife sign =
        SignOfLife.inUse(
            () ->
                (pids.isEmpty()
                        ? "a process that is out of sight"
                        : host.processes().describe(pids.get(0)))
                    + " has "
                    + socket.name()
                    + " "
                    + Use.SOCKET.phrase(),
            pids);
    Predicate<FileStatus> isIt =
        file -> (file.mode() & 0xf000) == S_IFSOCK && (int) file.inode() == socket.inode();
    WrittenPaths.Place place = paths.place(BytePath.ROOT.resolve(socket.name()));
    FileStatus named = paths.status(place.path(), null);
    if (place.mount().row().isOn(socket.device())) {
      if (named == null ? place.mount().row().mayHang() : isIt.test(named)) {
        place.trees().forEach(tree -> signs.add(tree, sign));
      }
      if (named != null && isIt.test(named)) {
        return;
      }
    }
    signs.add(new Signs.UnplacedFile(socket.device(), socket.inode(), isIt, sign));
  }

  private boolean isTop(BytePath tree, Mount mount, Location location) {
    Location top = mountIndex.table().locate(tree);
    if (!location.equals(mount.row().source()) || location.equals(top)) {
      return location.equals(top);
    }
    Mount lowest = mount;
    while (lowest.coversParent()) {
      lowest = requireNonNull(lowest.parent());
    }
    return top.equals(lowest.coveredPlace());
  }

  private void addUnplaced(Reference reference, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("examine", reference.link());
    try {
      FileStatus file = reference.status(host.files());
      if (file.links() > 0) {
        SignOfLife sign = sign(reference, false);
        if (isHarmlessOnTheTop(reference) && file.isDirectory()) {
          // The top is no sign, here as elsewhere. A collector has it open in a private copy of the
          // mount.
          sign = sign.onlyIf((tree, top, directory, beat) -> !file.isSameFile(top));
        }
        signs.add(Signs.UnplacedFile.of(file.device(), file.inode(), sign));
      }
    } catch (SystemException failure) {
      // Otherwise it was closed meanwhile, or it is on a filesystem that no longer serves anybody.
      if (failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
    }
  }

  /** A container knows the tree by another path, which would mean nothing to the reader. */
  private BytePath onHost(BytePath printed, BytePath tree, Location location) {
    MountTable own = mountIndex.table();
    if (printed.startsWith(tree)) {
      return printed;
    }
    Location top = own.locate(tree);
    if (location.isWithin(top)) {
      return tree.resolve(location.path().relativeTo(top.path()));
    }
    for (BytePath point : own.mountPointsIn(tree)) {
      Location shown = own.shownAt(point);
      if (location.isWithin(shown)) {
        return point.resolve(location.path().relativeTo(shown.path()));
      }
    }
    return printed;
  }

  private SignOfLife sign(Reference reference, boolean atTop) {
    return sign(
        reference,
        atTop,
        () -> reference.path() == null ? "a file deep in the tree" : reference.path());
  }

  private SignOfLife sign(Reference reference, boolean atTop, Supplier<Object> file) {
    return sign(reference, atTop, /* hasOwnLocks= */ false, file);
  }

  /** An overlay has locks of its own, so a test of the top's lock cannot settle such a sign. */
  private SignOfLife sign(
      Reference reference, boolean atTop, boolean hasOwnLocks, Supplier<Object> file) {
    boolean lock = atTop && reference.use() == Use.LOCK;
    boolean onTop = lock ? !hasOwnLocks : atTop && isHarmlessOnTheTop(reference);
    // NFS v4 can keep a lock on the client, where a test through another mount does not find it.
    BytePath path = reference.path();
    boolean mayLockFile = path != null && path.name().equals(OpenTree.LOCK_FILE);
    return new SignOfLife(
        lock ? Reason.LOCKED : Reason.IN_USE,
        () -> describe(reference, file.get()),
        List.of(reference.pid()),
        !lock && !mayLockFile,
        onTop,
        servers.treeThatEnds(reference),
        null);
  }

  /** An idle FUSE server, such as fuse-overlayfs, holds nothing of a layer but its top. */
  private boolean isHarmlessOnTheTop(Reference reference) {
    return reference.use() == Use.DESCRIPTOR && !servers.isServer(reference.pid());
  }

  private String describe(Reference reference, Object file) {
    return host.processes().describe(reference.pid())
        + " has "
        + file
        + " "
        + reference.use().phrase();
  }
}
