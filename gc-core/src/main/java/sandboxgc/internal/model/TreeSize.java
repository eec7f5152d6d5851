package sandboxgc.internal.model;

import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The space that a tree uses on its own filesystem. Files beneath its mounts count, and those in
 * the mounts do not.
 *
 * @param bytes as du(1) counts them
 * @param freeableBytes without the files that have a hard link outside the tree
 * @param freeableInodes likewise
 * @param directoryBytes what its directories take
 * @param shared the files that have a hard link outside it, each under a number that its links
 *     share
 */
public record TreeSize(
    long entries,
    long bytes,
    long freeableBytes,
    long freeableInodes,
    long directoryBytes,
    Map<Long, Links> shared) {
  /** Some of the hard links of one file. */
  public record Links(int seen, int all, long bytes) {
    public Links plus(Links more) {
      return new Links(seen + more.seen, all, bytes);
    }

    public boolean areAll() {
      return seen >= all;
    }
  }

  public static final TreeSize NOTHING = new TreeSize(0, 0, 0, 0, 0, Map.of());

  /** Returns what is left once a directory in the tree has been deleted. */
  public TreeSize less(TreeSize part) {
    Map<Long, Links> left = part.shared.isEmpty() ? shared : new HashMap<>(shared);
    long stillLinked = 0;
    Map<Long, Links> newlyShared = new HashMap<>(0);
    for (Map.Entry<Long, Links> file : part.shared.entrySet()) {
      Links gone = file.getValue();
      Links own = left.remove(file.getKey());
      // A file that the tree shares with no other has all its links in the tree.
      int seen = own == null ? gone.all : own.seen;
      if (own == null) {
        newlyShared.put(file.getKey(), gone);
      }
      if (seen > gone.seen) {
        left.put(file.getKey(), new Links(seen - gone.seen, gone.all, gone.bytes));
        stillLinked += gone.bytes;
      }
    }
    return new TreeSize(
        entries - part.entries,
        bytes - part.bytes + stillLinked,
        freeableBytes - part.freeableBytes - bytesOf(newlyShared),
        freeableInodes - part.freeableInodes - newlyShared.size(),
        directoryBytes - part.directoryBytes,
        left);
  }

  /**
   * Returns it with only so many of the largest shared files. Files of one size are chosen by their
   * numbers, so that trees with the same files choose the same. The others leave its bytes: they
   * would count in each tree, and a budget would then take too much.
   */
  public TreeSize following(int mostShared, boolean withoutInodes) {
    Map<Long, Links> largest =
        shared.size() <= mostShared
            ? shared
            : shared.entrySet().stream()
                .sorted(
                    Comparator.comparingLong(
                            (Map.Entry<Long, Links> file) -> -file.getValue().bytes())
                        .thenComparing(Map.Entry::getKey))
                .limit(mostShared)
                .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
    return new TreeSize(
        entries,
        bytes - bytesOf(shared) + bytesOf(largest),
        freeableBytes,
        withoutInodes ? 0 : freeableInodes,
        directoryBytes,
        largest);
  }

  private static long bytesOf(Map<Long, Links> files) {
    return files.values().stream().mapToLong(Links::bytes).sum();
  }
}
