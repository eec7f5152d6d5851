package sandboxgc.internal.host;

import java.util.HashMap;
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
    Counter counter = new Counter();
    FileStatus status = tree.ownFiles().status();
    Directory top = tree.ownFiles().top();
    if (status != null) {
      counter.count(status);
    }
    if (top != null) {
      heartbeat.at("measure", tree.path());
      top.walk(counter::count, heartbeat);
    }
    return new TreeSize(
        counter.entries,
        counter.bytes,
        counter.freeableBytes,
        counter.freeableInodes,
        counter.directoryBytes,
        counter.shared);
  }

  public TreeSize withoutShared() {
    return new TreeSize(entries, bytes, freeableBytes, freeableInodes, directoryBytes, Map.of());
  }

  private static final class Counter {
    private final Map<Long, Links> shared = new HashMap<>();
    private long entries;
    private long bytes;
    private long freeableBytes;
    private long freeableInodes;
    private long directoryBytes;

    synchronized boolean count(FileStatus file) {
      entries++;
      directoryBytes += file.isDirectory() ? file.allocated() : 0;
      boolean first = true;
      boolean last = true;
      if (!file.isDirectory() && file.links() > 1) {
        // The subvolumes of a btrfs repeat inode numbers.
        long key = file.inode() ^ Long.reverse(file.device());
        Links links = shared.merge(key, new Links(1, file.links(), file.allocated()), Links::plus);
        first = links.seen() == 1;
        last = links.areAll() && shared.remove(key, links);
      }
      bytes += first ? file.allocated() : 0;
      freeableBytes += last ? file.allocated() : 0;
      freeableInodes += last ? 1 : 0;
      return true;
    }
  }
}
