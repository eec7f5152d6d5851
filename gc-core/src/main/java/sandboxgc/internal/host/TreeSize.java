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
 */
public record TreeSize(long entries, long bytes, long freeableBytes, long freeableInodes) {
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
        counter.entries, counter.bytes, counter.freeableBytes, counter.freeableInodes);
  }

  private static final class Counter {
    private final Map<Long, Integer> linksSeen = new HashMap<>();
    private long entries;
    private long bytes;
    private long freeableBytes;
    private long freeableInodes;

    boolean count(FileStatus file) {
      boolean single = file.isDirectory() || file.links() <= 1;
      int seen = single ? 1 : linksSeen.merge(file.inode(), 1, Integer::sum);
      entries++;
      bytes += seen == 1 ? file.allocated() : 0;
      if (single || seen == file.links()) {
        linksSeen.remove(file.inode());
        freeableBytes += file.allocated();
        freeableInodes++;
      }
      return true;
    }
  }
}
