package sandboxgc.internal.service;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * The filesystems that have several roots and a high mark, in one round of the daemon. Pressure is
 * planned for all the roots of a filesystem together. Thread-safe.
 */
final class SharedDisks {
  record Disk(String device, List<ManagedRoot> roots, Set<Watermarks> marks) {}

  private final Node node;
  private final Function<ManagedRoot, BytePath> resolvedPath;
  private final Set<String> claimed = new HashSet<>();
  private @Nullable Map<BytePath, Disk> byRoot;

  SharedDisks(Node node, Function<ManagedRoot, BytePath> resolvedPath) {
    this.node = node;
    this.resolvedPath = resolvedPath;
  }

  /** Returns a root's filesystem if that is shared and past a high mark, or else null. */
  @Nullable Disk fullDiskOf(ManagedRoot root) {
    Disk disk = byRoot().get(root.path());
    boolean isFull =
        disk != null
            && node.watchdog()
                .workers(root.options())
                .call(
                    heartbeat -> {
                      DiskUsage usage =
                          RootScan.measure(
                              node.files(), resolvedPath.apply(root), false, heartbeat);
                      return disk.marks().stream().anyMatch(each -> each.isTripped(usage));
                    })
                .orElse(reportedByTheSweep -> false);
    return isFull ? disk : null;
  }

  /** Returns true only once, so that a disk that stays full is swept once in a round. */
  synchronized boolean claim(Disk disk) {
    return claimed.add(disk.device());
  }

  private synchronized Map<BytePath, Disk> byRoot() {
    if (byRoot == null) {
      Map<BytePath, Disk> found = new HashMap<>();
      MountTable table = node.watchdog().host().mountTable();
      node.keep().roots().stream()
          .collect(Collectors.groupingBy(root -> table.shownAt(resolvedPath.apply(root)).device()))
          .forEach(
              (device, roots) -> {
                Disk disk = new Disk(device, roots, marksOf(roots));
                if (roots.size() > 1 && !disk.marks().isEmpty()) {
                  roots.forEach(root -> found.put(root.path(), disk));
                }
              });
      byRoot = found;
    }
    return byRoot;
  }

  private static Set<Watermarks> marksOf(List<ManagedRoot> roots) {
    return roots.stream()
        .map(root -> root.policy().watermarks())
        .filter(Objects::nonNull)
        .collect(Collectors.toSet());
  }
}
