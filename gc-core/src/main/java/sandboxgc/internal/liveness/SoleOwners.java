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
 * The tmpfs and overlay filesystems that the collector's namespace has mounted only in trees to
 * remove. A container that has bound one, or pivoted into it, does not show where it was mounted.
 */
final class SoleOwners {
  /** Filesystems that belong to whoever mounted them, unlike a volume that outlives its users. */
  private static final Set<String> THROWAWAY_TYPES = Set.of("tmpfs", "ramfs", "overlay");

  private final Map<String, Set<BytePath>> byDevice = new HashMap<>();

  SoleOwners(MountIndex mountIndex) {
    Set<String> mountedWhole = new HashSet<>();
    Set<String> alsoElsewhere = new HashSet<>();
    for (Mount mount : mountIndex.table().root().subtree()) {
      if (THROWAWAY_TYPES.contains(mount.row().type())) {
        String device = mount.row().source().device();
        List<BytePath> trees = mountIndex.treesOver(mount);
        if (trees.isEmpty()) {
          alsoElsewhere.add(device);
        } else {
          byDevice.computeIfAbsent(device, any -> new HashSet<>(2)).add(trees.get(0));
        }
        if (mount.row().source().path().equals(BytePath.ROOT)) {
          mountedWhole.add(device);
        }
      }
    }
    byDevice.keySet().retainAll(mountedWhole);
    byDevice.keySet().removeAll(alsoElsewhere);
  }

  /** Returns the trees that share a filesystem; none if it is mounted elsewhere too. */
  Set<BytePath> allOf(String device) {
    return byDevice.getOrDefault(device, Set.of());
  }

  /** Returns the one tree that a filesystem belongs to, or null. */
  @Nullable BytePath of(String device) {
    Set<BytePath> trees = allOf(device);
    return trees.size() == 1 ? trees.iterator().next() : null;
  }
}
