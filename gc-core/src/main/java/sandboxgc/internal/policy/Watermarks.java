package sandboxgc.internal.policy;

import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.model.Shares;

/**
 * Once blocks or inodes pass {@code high}, removal goes on until both are at or under {@code low}.
 */
public record Watermarks(double high, double low) {
  public Watermarks {
    if (!(0 <= low && low <= high && high <= 1)) {
      throw new IllegalArgumentException(
          "low ("
              + Shares.format(low)
              + ") must be from 0 to high ("
              + Shares.format(high)
              + "), and high at most 100%");
    }
  }

  public boolean isTripped(DiskUsage disk) {
    return disk.fullest() > high;
  }

  public boolean needsBlocks(DiskUsage disk) {
    return isAboveLow(disk.blocks());
  }

  public boolean needsInodes(DiskUsage disk) {
    return isAboveLow(disk.inodes());
  }

  public boolean needsRoom(DiskUsage disk) {
    return disk.fullest() > low;
  }

  private boolean isAboveLow(@Nullable Double share) {
    return share != null && share > low;
  }

  /** Says what is still too full. */
  public String describe(DiskUsage disk) {
    Double share = needsBlocks(disk) ? disk.blocks() : disk.inodes();
    return (needsBlocks(disk) ? "blocks" : "inodes")
        + " are at "
        + Shares.format(share == null ? 0 : share)
        + ", above the low mark of "
        + Shares.format(low);
  }
}
