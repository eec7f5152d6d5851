package sandboxgc.internal.inspect;

import java.time.Instant;
import java.util.Comparator;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;

/**
 * A file, or a directory with all in it that is on the same mount.
 *
 * @param bytes blocks in use; each of a file's hard links counts for its share of them
 * @param modified the newest mtime in it
 * @param largestChild the bytes of its largest subdirectory
 */
public record SizedEntry(
    BytePath path,
    FileStatus status,
    long bytes,
    long entries,
    Instant modified,
    long subdirectories,
    long largestChild) {
  public static final Comparator<SizedEntry> LARGEST_FIRST =
      Comparator.comparingLong(SizedEntry::bytes).reversed().thenComparing(SizedEntry::path);

  /** Returns an entry with the whole size of one inode, and nothing in it. */
  static SizedEntry of(BytePath path, FileStatus status) {
    return new SizedEntry(path, status, status.allocated(), 1, status.modified(), 0, 0);
  }

  /** Like {@link #of}, with this name's share of a file that has several hard links. */
  static SizedEntry shareOf(BytePath path, FileStatus status) {
    int names = status.isDirectory() ? 1 : Math.max(1, status.links());
    return new SizedEntry(path, status, status.allocated() / names, 1, status.modified(), 0, 0);
  }

  public long uid() {
    return Integer.toUnsignedLong(status.owner());
  }
}
