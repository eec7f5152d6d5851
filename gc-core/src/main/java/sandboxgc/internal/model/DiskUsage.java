package sandboxgc.internal.model;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How full a filesystem is.
 *
 * @param totalBytes used plus available, as df(1) reckons: blocks reserved for root do not count. 0
 *     if unknown.
 * @param totalInodes 0 if unknown, as where the filesystem has no fixed number
 * @param inodesFollowBlocks whether the free inodes are only those that fit in the free blocks, so
 *     that freeing blocks frees inodes too
 */
public record DiskUsage(
    long usedBytes,
    long totalBytes,
    long usedInodes,
    long totalInodes,
    boolean inodesFollowBlocks) {
  public DiskUsage(long usedBytes, long totalBytes, long usedInodes, long totalInodes) {
    this(usedBytes, totalBytes, usedInodes, totalInodes, false);
  }

  /** Returns the share of blocks in use, or null if the filesystem does not say. */
  public @Nullable Double blocks() {
    return share(usedBytes, totalBytes);
  }

  /** Returns the share of inodes in use, or null if the filesystem does not say. */
  public @Nullable Double inodes() {
    return share(usedInodes, totalInodes);
  }

  /** Returns whether either share is known. */
  public boolean isKnown() {
    return blocks() != null || inodes() != null;
  }

  /** Returns the larger of the known shares, or 0 if neither is: unknown is never pressure. */
  public double fullest() {
    return Math.max(
        Objects.requireNonNullElse(blocks(), 0.0), Objects.requireNonNullElse(inodes(), 0.0));
  }

  /** Returns whether both may be of one filesystem. Some estimate their size, so it varies. */
  public boolean isOfSameSize(DiskUsage other) {
    return Math.abs(totalBytes - other.totalBytes) <= totalBytes / 100
        && ((inodesFollowBlocks && other.inodesFollowBlocks)
            || Math.abs(totalInodes - other.totalInodes) <= totalInodes / 100);
  }

  public long freeBytes() {
    return totalBytes - usedBytes;
  }

  /** Returns how many more bytes must be freed for this many to be free; 0 if that is unknown. */
  public long bytesShortOf(long free) {
    return blocks() == null ? 0 : Math.max(0, free - freeBytes());
  }

  public DiskUsage less(long bytes, long inodes) {
    return new DiskUsage(
        usedBytes - bytes, totalBytes, usedInodes - inodes, totalInodes, inodesFollowBlocks);
  }

  private static @Nullable Double share(long used, long total) {
    return total > 0 && used <= total ? (double) Math.max(0, used) / total : null;
  }
}
