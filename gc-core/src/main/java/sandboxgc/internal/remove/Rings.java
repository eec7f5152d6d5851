package sandboxgc.internal.remove;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import sandboxgc.BytePath;

/**
 * Finds doomed trees that only keep each other: each has files that another one has mounted. One of
 * them must go first, and does so only once all that need it have been judged with it.
 */
final class Rings {
  private Rings() {}

  /**
   * Returns one tree of each ring that shares no tree with another, and gives it the list of the
   * others.
   */
  static List<TreeRemoval> firstToGo(Map<BytePath, TreeRemoval> removals) {
    List<TreeRemoval> first = new ArrayList<>();
    Set<TreeRemoval> taken = new HashSet<>();
    for (TreeRemoval removal : removals.values()) {
      Set<TreeRemoval> ring =
          removal.mayBeInRing() && !taken.contains(removal)
              ? allThatNeed(removal, removals)
              : Set.of();
      if (ring.contains(removal) && Collections.disjoint(taken, ring)) {
        taken.addAll(ring);
        removal.goFirstOf(ring);
        first.add(removal);
      }
    }
    return first;
  }

  /**
   * Returns the trees that need this one, directly or through others; none if one of them stays for
   * a reason of its own.
   */
  private static Set<TreeRemoval> allThatNeed(
      TreeRemoval start, Map<BytePath, TreeRemoval> removals) {
    Set<TreeRemoval> found = new LinkedHashSet<>();
    Deque<BytePath> next = new ArrayDeque<>(start.importers());
    while (!next.isEmpty()) {
      TreeRemoval importer = removals.get(next.remove());
      if (importer == null || !importer.mayBeInRing()) {
        return Set.of();
      }
      if (found.add(importer)) {
        next.addAll(importer.importers());
      }
    }
    return found;
  }
}
