package sandboxgc.internal.liveness;

import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;

/**
 * The tmpfs and overlay filesystems that the collector's namespace has mounted in only one tree. A
 * container that has bound one, or pivoted into it, does not show where it was mounted.
 */
final class SoleOwners {
  /** Filesystems that belong to whoever mounted them, unlike a volume that outlives its users. */
  private static final Set<String> THROWAWAY_TYPES = Set.of("tmpfs", "ramfs", "overlay");

  private final Map<String, BytePath> byDevice = new HashMap<>();

  SoleOwners(MountIndex mountIndex) {
    Set<String> mountedWhole = new HashSet<>();
    Set<String> alsoElsewhere = new HashSet<>();
    for (Mount mount : mountIndex.table().root().subtree()) {
      if (THROWAWAY_TYPES.contains(mount.row().type())) {
        String device = mount.row().source().device();
        List<BytePath> trees = mountIndex.treesOver(mount);
        if (trees.isEmpty()
            || !byDevice.computeIfAbsent(device, any -> trees.get(0)).equals(trees.get(0))) {
          alsoElsewhere.add(device);
        } else if (mount.row().source().path().equals(BytePath.ROOT)) {
          mountedWhole.add(device);
        }
      }
    }
    byDevice.keySet().retainAll(mountedWhole);
    byDevice.keySet().removeAll(alsoElsewhere);
  }

  /** Returns the tree that a filesystem belongs to, or null. */
  @Nullable BytePath of(String device) {
    return byDevice.get(device);
  }
}
