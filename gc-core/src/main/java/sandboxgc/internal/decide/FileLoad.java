package sandboxgc.internal.decide;

import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.policy.Policy;

/** What some files amount to, in the measure of each {@link Shortage}. */
public record FileLoad(long files, long bytes, long inodes, long blocks) {
  public static final FileLoad NONE = new FileLoad(0, 0, 0, 0);

  /** The block of an empty directory is no reason to delete it. */
  public static final FileLoad EMPTY_DIRECTORY = new FileLoad(0, 0, 1, 0);

  /** The names of a file share its size, and one of several frees nothing. */
  public static FileLoad ofName(long allocated, int links) {
    return links > 1
        ? new FileLoad(1, allocated / links, 0, 0)
        : new FileLoad(1, allocated, 1, allocated);
  }

  public long in(Shortage measure) {
    return switch (measure) {
      case FILES -> files;
      case BYTES -> bytes;
      case INODES -> inodes;
      case BLOCKS -> blocks;
    };
  }

  /** Returns how far the files of a root exceed its budgets. */
  public FileLoad over(Policy policy) {
    return new FileLoad(
        policy.maxCount() == null ? 0 : Math.max(0, files - policy.maxCount()),
        policy.maxSize() == null ? 0 : Math.max(0, bytes - policy.maxSize()),
        0,
        0);
  }

  public FileLoad plus(FileLoad more) {
    return new FileLoad(
        files + more.files, bytes + more.bytes, inodes + more.inodes, blocks + more.blocks);
  }

  public FileLoad less(FileLoad fewer) {
    return new FileLoad(
        files - fewer.files, bytes - fewer.bytes, inodes - fewer.inodes, blocks - fewer.blocks);
  }

  /** Returns a disk's usage without these files. */
  public DiskUsage offDisk(DiskUsage usage) {
    return usage.less(blocks, inodes);
  }
}
