package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds the mounts outside a tree that are built on its files: binds, overlay layers and loop
 * devices.
 */
final class Exports {
  private static final int MOST_PATH_BYTES = 8192;

  private final Host host;
  private final MountIndex mountIndex;
  private final BiConsumer<BytePath, SignOfLife> signs;
  private final Resolver resolver;
  private final Map<String, List<BytePath>> backingFiles = new HashMap<>();

  Exports(Host host, MountIndex mountIndex, BiConsumer<BytePath, SignOfLife> signs) {
    this.host = host;
    this.mountIndex = mountIndex;
    this.signs = signs;
    resolver = new Resolver(host.files());
  }

  /** Examines one table; {@code namespace} is null for the collector's own. */
  void find(MountTable table, ProcessSnapshot.@Nullable Namespace namespace, Heartbeat heartbeat)
      throws SystemException {
    for (Mount mount : table.root().subtree()) {
      heartbeat.beat();
      BytePath bound = mountIndex.treeHolding(mount.row().source());
      if (bound != null && !mount.row().sourceDeleted()) {
        report(bound, mount, "is a bind of", bound, namespace);
      }
      for (BytePath layer : mount.row().layers()) {
        for (BytePath path : meanings(layer, mount)) {
          findByPath(path, "has the layer", mount, table, namespace, heartbeat);
        }
      }
      for (BytePath image : backingFile(mount.row())) {
        findByPath(image, "is a loop device on", mount, table, namespace, heartbeat);
      }
    }
  }

  /**
   * The table does not say what a relative layer was relative to. The mount point's ancestors are
   * likely.
   */
  private static List<BytePath> meanings(BytePath layer, Mount overlay) {
    List<BytePath> meanings = new ArrayList<>(List.of(BytePath.ROOT.resolve(layer)));
    for (BytePath base = overlay.target();
        !layer.isAbsolute() && base.length() > 1;
        base = base.parent()) {
      meanings.add(base.resolve(layer));
    }
    return meanings;
  }

  /** The path was written in the namespace of whoever mounted, which may be the mount's or ours. */
  private void findByPath(
      BytePath written,
      String relation,
      Mount mount,
      MountTable table,
      ProcessSnapshot.@Nullable Namespace namespace,
      Heartbeat heartbeat) {
    BytePath resolved =
        resolver.resolveLocally(
            resolver.absolute(BytePath.ROOT.resolve(written)), mountIndex.table(), heartbeat);
    for (MountTable view :
        namespace == null ? List.of(table) : List.of(mountIndex.table(), table)) {
      Mount holder = view.visibleAt(resolved);
      for (BytePath tree : mountIndex.treesAt(holder, holder.locate(resolved))) {
        report(tree, mount, relation, written, namespace);
      }
    }
  }

  /** The source is whatever name the device was mounted by, and btrfs hides the device's number. */
  private List<BytePath> backingFile(MountRow row) throws SystemException {
    String number = row.source().device();
    if (!number.startsWith("0:")) {
      // A partition's directory lies in that of its disk.
      List<BytePath> whole = backingFile("/sys/dev/block/" + number);
      return whole.isEmpty() ? backingFile("/sys/dev/block/" + number + "/..") : whole;
    }
    String name = row.sourceName().text();
    if (!name.startsWith("/dev/loop")) {
      return List.of();
    }
    int partition = name.indexOf('p', "/dev/loop".length());
    return backingFile(
        "/sys/block/"
            + name.substring("/dev/".length(), partition < 0 ? name.length() : partition));
  }

  private List<BytePath> backingFile(String disk) throws SystemException {
    if (!backingFiles.containsKey(disk)) {
      List<BytePath> found = List.of();
      try {
        byte[] line = host.files().read(BytePath.of(disk + "/loop/backing_file"), MOST_PATH_BYTES);
        found = line.length > 1 ? List.of(BytePath.of(line, 0, line.length - 1)) : found;
      } catch (SystemException failure) {
        if (failure.errno() == Errno.EMFILE || failure.errno() == Errno.ENOMEM) {
          throw failure;
        }
      }
      backingFiles.put(disk, found);
    }
    return requireNonNull(backingFiles.get(disk));
  }

  private void report(
      BytePath tree,
      Mount mount,
      String relation,
      BytePath path,
      ProcessSnapshot.@Nullable Namespace namespace) {
    List<BytePath> owners = mountIndex.treesOver(mount);
    if (owners.contains(tree)) {
      return;
    }
    List<Integer> pids = namespace == null ? List.of() : namespace.pids();
    Supplier<String> detail =
        () ->
            mount
                + where(namespace)
                + " "
                + relation
                + " "
                + (path.equals(tree) ? "its files" : path);
    signs.accept(
        tree,
        new SignOfLife(
            Reason.EXPORTED,
            detail,
            pids,
            namespace != null,
            false,
            owners.isEmpty() ? null : owners.get(0)));
  }

  private String where(ProcessSnapshot.@Nullable Namespace namespace) {
    if (namespace == null) {
      return "";
    }
    return namespace.pids().isEmpty()
        ? " in namespace " + namespace.name()
        : " in the namespace of " + host.processes().describe(namespace.pids().get(0));
  }
}
