package sandboxgc.internal.remove;

import java.util.HashMap;
import java.util.Map;
import sandboxgc.internal.host.TreeSize;

/** Finds, in a dry run, the files whose hard links all lie in doomed trees. Thread-safe. */
final class ForeseenLinks {
  /** This bounds the memory. Files beyond it are taken to stay. */
  private static final int MOST_FILES = 200_000;

  private final Map<Long, TreeSize.Links> seen = new HashMap<>();

  /** Returns the bytes of the shared files whose last links go with this tree. */
  synchronized long freedWith(TreeSize tree) {
    long bytes = 0;
    for (Map.Entry<Long, TreeSize.Links> file : tree.shared().entrySet()) {
      TreeSize.Links earlier = seen.remove(file.getKey());
      TreeSize.Links links = earlier == null ? file.getValue() : earlier.plus(file.getValue());
      if (links.areAll()) {
        bytes += links.bytes();
      } else if (seen.size() < MOST_FILES) {
        seen.put(file.getKey(), links);
      }
    }
    return bytes;
  }
}
