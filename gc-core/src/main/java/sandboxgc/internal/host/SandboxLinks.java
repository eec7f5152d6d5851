package sandboxgc.internal.host;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import sandboxgc.BytePath;

/** Counts the hard links that the walks of one sandbox's trees meet. For one walk at a time. */
public final class SandboxLinks {
  private final Map<BytePath, Map<List<Long>, Integer>> byTree = new HashMap<>(0);

  /**
   * Forgets the last walk of a tree. Returns a test that counts one link of a file, and accepts it
   * once all its links have been met in the sandbox.
   */
  public Predicate<FileStatus> startWalkOf(BytePath tree) {
    Map<List<Long>, Integer> own = new HashMap<>(0);
    byTree.put(tree, own);
    return file -> {
      List<Long> inode = List.of(file.device(), file.inode());
      own.merge(inode, 1, Integer::sum);
      int met = 0;
      for (Map<List<Long>, Integer> seen : byTree.values()) {
        met += seen.getOrDefault(inode, 0);
      }
      return met >= file.links();
    };
  }
}
