package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/** Finds the mounts outside a tree that are built on its files: binds, overlays and images. */
final class Exports {
  private final Host host;
  private final MountIndex mountIndex;
  private final SoleOwners owners;
  private final Signs signs;
  private final WrittenPaths paths;

  /** By superblock, which every copy of a mount shares. */
  private final Map<String, List<MountInView>> overlays = new HashMap<>();

  private final List<MountInView> mayBeOnImages = new ArrayList<>();

  Exports(Host host, MountIndex mountIndex, SoleOwners owners, WrittenPaths paths, Signs signs) {
    this.host = host;
    this.mountIndex = mountIndex;
    this.owners = owners;
    this.paths = paths;
    this.signs = signs;
  }

  /** Adds the signs, and returns the loop devices that give none. */
  List<IdleLoopDevice> find(ProcessSnapshot processes, Heartbeat heartbeat) throws SystemException {
    examine(mountIndex.table(), null, heartbeat);
    for (Namespace namespace : processes.namespaces()) {
      examine(namespace.table(), namespace, heartbeat);
    }
    addBindsOfOwnTmpfs(processes.namespaces());
    for (List<MountInView> mounts : overlays.values()) {
      heartbeat.beat();
      new Overlay(host, mountIndex, paths, mounts).addSigns(signs);
    }
    return new Images(host, mountIndex, paths, signs, mayBeOnImages).find(processes, heartbeat);
  }

  private void examine(MountTable table, @Nullable Namespace namespace, Heartbeat heartbeat) {
    boolean ofHost = namespace != null && namespace.pids().contains(1);
    for (Mount mount : table.root().subtree()) {
      heartbeat.beat();
      MountRow row = mount.row();
      BytePath bound = mountIndex.treeHolding(row.source());
      if (bound != null && !row.sourceDeleted() && !mountIndex.treesOver(mount).contains(bound)) {
        signs.add(
            bound,
            new MountInView(mount, namespace)
                .sign("is a bind of its files", mountIndex, host.processes()));
      }
      if (ofHost) {
        addIfOutOfReach(mount);
      }
      if (row.type().equals("overlay")) {
        // A number can be reused between the reading of one table and the next.
        overlays
            .computeIfAbsent(
                row.source().device() + " " + row.superOptions().hashCode(),
                any -> new ArrayList<>())
            .add(new MountInView(mount, namespace));
      } else if (Images.mayBeUnder(row)) {
        mayBeOnImages.add(new MountInView(mount, namespace));
      }
    }
  }

  /**
   * Without the tree's mount, what a container writes to such a bind would be lost at its exit. A
   * tmpfs that pid 1 has mounted elsewhere is the host's, although the collector may not see that.
   */
  private void addBindsOfOwnTmpfs(List<Namespace> namespaces) {
    List<MountInView> binds = new ArrayList<>();
    Set<String> ofHost = new HashSet<>();
    for (Namespace namespace : namespaces.stream().filter(Namespace::whole).toList()) {
      for (Mount mount : namespace.table().root().subtree()) {
        Set<BytePath> trees = owners.allOf(mount.row().device());
        if (!trees.isEmpty()
            && !mount.row().type().equals("overlay")
            && mountIndex.treesOver(mount).stream().noneMatch(trees::contains)) {
          binds.add(new MountInView(mount, namespace));
          if (namespace.pids().contains(1)) {
            ofHost.add(mount.row().device());
          }
        }
      }
    }
    binds.removeIf(bind -> ofHost.contains(bind.mount().row().device()));
    for (MountInView bind : binds) {
      SignOfLife sign = bind.sign("is a bind of its tmpfs", mountIndex, host.processes());
      owners.allOf(bind.mount().row().device()).forEach(tree -> signs.add(tree, sign));
    }
  }

  /**
   * From a mount namespace of its own, as a hardened unit has, the collector would unmount only its
   * copy, and move the tree to trash with the host's mount still in it.
   */
  private void addIfOutOfReach(Mount ofHost) {
    for (BytePath tree : mountIndex.treesOver(ofHost)) {
      Mount parent = requireNonNull(ofHost.parent());
      if (!mountIndex.treesOver(parent).contains(tree)
          && !mountIndex.receives(parent, mountIndex.table().holding(tree))) {
        String detail =
            ofHost
                + " is in the mount namespace of pid 1, which unmounts from this one do not reach;"
                + " take PrivateTmp and the like out of the unit, or run under 'nsenter -t 1 -m'";
        signs.add(
            tree,
            new SignOfLife(Reason.EXPORTED, () -> detail, List.of(), false, false, null, null));
      }
    }
  }
}
