package sandboxgc.internal.host;

import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The files that one run has seen with several hard links. When the run deletes the other links,
 * those that are left get a new ctime, and must not renew their sandbox. Thread-safe.
 */
public final class SharedFiles {
  /** File times follow the kernel's tick, and so can be this much behind. */
  private static final long TICK_MILLIS = 10;

  private final Instant began = Instant.now().minusMillis(TICK_MILLIS);

  /** By device, a bit for each inode. Inode numbers come in runs, so 64 share an entry. */
  private final Map<Long, Map<Long, Long>> inodes = new ConcurrentHashMap<>();

  /** Returns whether a file's time lies within this run. */
  public boolean isDuringRun(Instant time) {
    return time.isAfter(began);
  }

  /** Notes a file if it still has the links with which the run found it. */
  void meet(FileStatus file) {
    if (file.hasOtherLinks() && !isDuringRun(file.changed())) {
      inodes
          .computeIfAbsent(file.device(), any -> new ConcurrentHashMap<>())
          .merge(file.inode() >>> 6, 1L << file.inode(), (known, bit) -> known | bit);
    }
  }

  /** Returns whether a file has lost other links, and was not written, in this run. */
  boolean lostItsOtherLinks(FileStatus file) {
    if (!isDuringRun(file.changed()) || isDuringRun(file.modified())) {
      return false;
    }
    // A new file may have the number of a deleted one.
    Instant born = file.born();
    long bits = inodes.getOrDefault(file.device(), Map.of()).getOrDefault(file.inode() >>> 6, 0L);
    return (bits & (1L << file.inode())) != 0 && (born == null || !isDuringRun(born));
  }
}
