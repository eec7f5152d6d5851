package sandboxgc.internal.model;

import java.util.HashMap;
import java.util.Map;

/** Finds the files whose hard links all lie in trees that are deleted, or would be. Thread-safe. */
public final class RemovedLinks {
  private final int mostFiles;
  private final Map<Long, TreeSize.Links> seen = new HashMap<>();

  /** Files beyond this number are taken to stay. */
  public RemovedLinks(int mostFiles) {
    this.mostFiles = mostFiles;
  }

  /** Returns the shared files whose last links are deleted with this tree. */
  public synchronized Map<Long, TreeSize.Links> freedWith(TreeSize tree) {
    Map<Long, TreeSize.Links> freed = new HashMap<>(0);
    for (Map.Entry<Long, TreeSize.Links> file : tree.shared().entrySet()) {
      TreeSize.Links earlier = seen.remove(file.getKey());
      TreeSize.Links links = earlier == null ? file.getValue() : earlier.plus(file.getValue());
      if (links.areAll()) {
        freed.put(file.getKey(), links);
      } else if (seen.size() < mostFiles) {
        seen.put(file.getKey(), links);
      }
    }
    return freed;
  }
}
