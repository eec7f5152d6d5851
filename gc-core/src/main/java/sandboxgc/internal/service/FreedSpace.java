package sandboxgc.internal.service;

import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.observe.PressureBackoff;
import sandboxgc.internal.policy.Watermarks;

/**
 * Compares what removals under pressure should have freed with what they did. Snapshots, reflinks
 * and holders that are out of sight can keep the blocks, and then every further sandbox would be
 * lost for nothing.
 */
final class FreedSpace {
  private static final int MOST_FRUITLESS_TREES = 3;

  private DiskUsage before;
  private long expected;
  private int trees;

  /** The part of these two that is owed by the failures since the last complete removal. */
  private long failedBytes;

  private int failedTrees;

  FreedSpace(DiskUsage start) {
    before = start;
  }

  /** A complete removal shows that the failures before it were faults of their own sandboxes. */
  void removed(TreeSize size) {
    expected += size.freeableBytes() - failedBytes;
    trees += 1 - failedTrees;
    failedBytes = 0;
    failedTrees = 0;
  }

  void deletedInPart(TreeSize size) {
    expected += size.freeableBytes();
    trees++;
    failedBytes += size.freeableBytes();
    failedTrees++;
  }

  /**
   * Takes a measurement. Returns whether the removals since the last one that freed space were in
   * vain.
   */
  boolean isFruitless(DiskUsage now, Watermarks marks) {
    if (trees == 0
        || before.usedBytes() - now.usedBytes() >= expected / PressureBackoff.LEAST_PART_FREED) {
      before = now;
      expected = 0;
      trees = 0;
      failedBytes = 0;
      failedTrees = 0;
      return false;
    }
    return marks.needsBlocks(now)
        && expected >= PressureBackoff.bytesToTell(now)
        && (trees >= MOST_FRUITLESS_TREES
            || (failedTrees == 0 && !marks.needsBlocks(before.less(expected, 0))));
  }

  /**
   * Returns whether the disk is changing by itself: a writer hides what was freed, or a server
   * frees it late.
   */
  boolean isChanging(DiskUsage now, DiskUsage soonAfter) {
    return Math.abs(soonAfter.usedBytes() - now.usedBytes()) > expected / 100;
  }

  long expected() {
    return expected;
  }

  /** Takes why the last removal failed, or an empty string. */
  String describe(DiskUsage now, String failure) {
    return "stopped, since removing "
        + Words.count(trees, "sandbox", "sandboxes")
        + " freed "
        + Sizes.format(Math.max(0, before.usedBytes() - now.usedBytes()))
        + " instead of "
        + Sizes.format(expected)
        + ": "
        + (failure.isEmpty()
            ? "a snapshot, a reflink or a holder that is out of sight keeps the blocks"
            : failure);
  }
}
