package sandboxgc.linux.internal.tree;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Stat;

/**
 * How many names each file with several has in one tree. An immutable file cannot get further
 * links.
 */
final class HardLinks {
  private final Map<List<Long>, Integer> names = new HashMap<>();

  /** Takes one entry of the tree. Returns true, to go on. */
  synchronized boolean count(FileStatus file) {
    if (file.isRegularFile() && file.links() > 1) {
      names.merge(List.of(file.device(), file.inode()), 1, Integer::sum);
    }
    return true;
  }

  synchronized boolean isEmpty() {
    return names.isEmpty();
  }

  synchronized boolean areAllInTree(long pinned) {
    Stat stat = CallBuffers.get().stat();
    return stat.load((int) pinned, 0) == 0
        && names.getOrDefault(List.of(stat.device(), stat.inode()), 0) == stat.toStatus().links();
  }
}
