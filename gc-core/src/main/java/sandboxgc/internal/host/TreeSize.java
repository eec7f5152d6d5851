package sandboxgc.internal.host;

import java.util.Map;

/**
 * What a tree takes of its own filesystem; what is mounted in it counts for nothing, and what lies
 * beneath does.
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

  public static TreeSize of(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return FileTally.of(tree, file -> true, heartbeat).size();
  }

  public TreeSize withoutShared() {
    return new TreeSize(entries, bytes, freeableBytes, freeableInodes, directoryBytes, Map.of());
  }
}
