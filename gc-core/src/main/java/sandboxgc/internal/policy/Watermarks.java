package sandboxgc.internal.policy;

import static java.util.Objects.requireNonNullElse;

import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;

/**
 * When pressure begins and ends. It begins once blocks or inodes pass {@code high}, or fewer than
 * {@code minFree} bytes are free. It ends when both are at or under {@code low}, and {@code
 * targetFree} bytes are free. A share of 1 and a size of 0 ask for nothing.
 */
public record Watermarks(double high, double low, long minFree, long targetFree) {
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

  public Watermarks(double high, double low) {
    this(high, low, 0, 0);
  }

  /** Returns the marks of a root, or null if it has none. */
  static @Nullable Watermarks of(Root root) {
    return root.high() == null && root.minFree() == null
        ? null
        : new Watermarks(
            requireNonNullElse(root.high(), 1.0),
            requireNonNullElse(root.low(), 1.0),
            requireNonNullElse(root.minFree(), 0L),
            requireNonNullElse(root.targetFree(), 0L));
  }

  public boolean isTripped(DiskUsage disk) {
    return disk.fullest() > high || disk.bytesShortOf(minFree) > 0;
  }

  public boolean needsBlocks(DiskUsage disk) {
    return missingBytes(disk) > 0;
  }

  public boolean needsInodes(DiskUsage disk) {
    return missingInodes(disk) > 0;
  }

  public boolean needsRoom(DiskUsage disk) {
    return needsBlocks(disk) || needsInodes(disk);
  }

  public long missingBytes(DiskUsage disk) {
    return Math.max(
        disk.blocks() == null ? 0 : aboveLow(disk.usedBytes(), disk.totalBytes()),
        disk.bytesShortOf(targetFree));
  }

  public long missingInodes(DiskUsage disk) {
    return disk.inodes() == null || disk.inodesFollowBlocks()
        ? 0
        : aboveLow(disk.usedInodes(), disk.totalInodes());
  }

  /** The product alone can be a little off: 0.29 * 100 is less than 29. */
  private long aboveLow(long used, long total) {
    long nearest = Math.round(low * total);
    return Math.max(0, used - ((double) nearest / total > low ? nearest - 1 : nearest));
  }

  /** Says when pressure begins, as "the disk ...". */
  public String start() {
    return join(
        "passes " + Shares.format(high),
        " or ",
        "has less than " + Sizes.format(minFree) + " free");
  }

  /** Says why pressure continues, as "the disk ...". */
  public String persistence() {
    return join(
        "is still above " + Shares.format(low),
        " or ",
        "still has less than " + Sizes.format(targetFree) + " free");
  }

  /** Returns the settings that are in force. */
  public String settings() {
    return join(
        "high " + Shares.format(high) + ", low " + Shares.format(low),
        ", ",
        "min-free " + Sizes.format(minFree) + ", target-free " + Sizes.format(targetFree));
  }

  private String join(String ofShares, String between, String ofSizes) {
    return targetFree == 0 ? ofShares : low == 1 ? ofSizes : ofShares + between + ofSizes;
  }

  public String describe(DiskUsage now, DiskUsage left) {
    boolean bytes = left.bytesShortOf(targetFree) > 0;
    boolean blocks = needsBlocks(left);
    Function<DiskUsage, String> figure =
        disk ->
            bytes
                ? Sizes.format(disk.freeBytes())
                : Shares.format(requireNonNullElse(blocks ? disk.blocks() : disk.inodes(), 0.0));
    String present = figure.apply(now);
    String after = figure.apply(left);
    return (bytes ? "free bytes" : blocks ? "blocks" : "inodes")
        + " are at "
        + present
        + (after.equals(present) ? "" : ", and a sweep would leave them at " + after)
        + (bytes
            ? ", below the target-free of " + Sizes.format(targetFree)
            : ", above the low mark of " + Shares.format(low));
  }
}
