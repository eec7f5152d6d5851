package sandboxgc.internal.host;

import java.time.Instant;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What statx(2) says of a file.
 *
 * @param allocated bytes of disk that it takes
 * @param born null where the filesystem records no birth time
 */
public record FileStatus(
    long device,
    long inode,
    int mode,
    int links,
    int owner,
    long length,
    long allocated,
    Instant accessed,
    Instant modified,
    Instant changed,
    @Nullable Instant born) {
  private static final int TYPE_BITS = 0xf000;

  public boolean isDirectory() {
    return (mode & TYPE_BITS) == 0x4000;
  }

  public boolean isRegularFile() {
    return (mode & TYPE_BITS) == 0x8000;
  }

  public boolean isLink() {
    return (mode & TYPE_BITS) == 0xa000;
  }

  public boolean isPipe() {
    return (mode & TYPE_BITS) == 0x1000;
  }

  public boolean isDevice() {
    return (mode & TYPE_BITS) == 0x2000 || (mode & TYPE_BITS) == 0x6000;
  }

  /** Returns whether it has several hard links, which no directory has. */
  public boolean hasOtherLinks() {
    return links > 1 && !isDirectory();
  }

  /** Returns whether, in this directory, a user may remove only their own entries. */
  public boolean isSticky() {
    return (mode & 01000) != 0;
  }

  /** Returns whether both are of one inode. The birth time tells a reused inode number apart. */
  public boolean isSameFile(@Nullable FileStatus other) {
    return other != null
        && device == other.device
        && inode == other.inode
        && Objects.equals(born, other.born);
  }
}
