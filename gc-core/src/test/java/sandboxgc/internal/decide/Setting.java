package sandboxgc.internal.decide;

import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;

import java.util.List;
import java.util.function.Consumer;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;

/**
 * One way in which the roots or the disk of a scene differ from the plainest: {@code older-than}
 * 10h, on a disk that is half full. A new setting joins {@link AllScenesTest} by a line here.
 */
@SuppressWarnings("ImmutableEnumChecker") // The lambdas have no state.
enum Setting {
  NO_AGE_LIMIT("age", node -> node.rules.olderThan(null)),
  /** Shrinks the limit to 4h30m, and brings deadlines forward by 5h30m. */
  HEADROOM("age", node -> node.rules.headroom(0.05)),
  MIN_AGE("min-age", node -> node.rules.minAge(ofMinutes(270))),
  GRACE("grace", node -> node.rules.grace(ofHours(2))),
  MAX_COUNT_1("count", node -> node.rules.maxCount(1L)),
  MAX_COUNT_2("count", node -> node.rules.maxCount(2L)),
  MAX_SIZE_OF_1("size", node -> node.rules.maxSize(Dir.BYTES)),
  MAX_SIZE_OF_2("size", node -> node.rules.maxSize(2 * Dir.BYTES)),
  KEEP_NEWEST_1("newest", node -> node.rules.keepNewest(1)),
  BY_PARENT("group", node -> node.rules.groupBy(Root.GroupBy.PARENT)),
  BY_OWNER("group", node -> node.rules.groupBy(Root.GroupBy.OWNER)),
  MAX_REMOVALS_1("limit", node -> node.rules.maxRemovals(1L)),
  MAX_REMOVALS_2("limit", node -> node.rules.maxRemovals(2L)),
  /** The other root, or table, has none of the scene's settings. */
  UNLIKE_ROOTS("other", node -> node.areRootsAlike = false),
  NO_BUDGET_IN_OTHER_ROOT(
      "other",
      node ->
          node.otherRootLacks = rules -> rules.olderThan(ofHours(10)).maxCount(null).maxSize(null)),
  NO_MARKS_IN_OTHER_ROOT(
      "other",
      node ->
          node.otherRootLacks =
              rules ->
                  rules.olderThan(ofHours(10)).high(null).low(null).minFree(null).targetFree(null)),
  NO_GRACE_IN_OTHER_ROOT("other", node -> node.hasOtherRootGrace = false),
  /** A root that this sweep leaves out has one expired sandbox. */
  GARBAGE_ELSEWHERE(
      "other", node -> node.elsewhere = new SweptRoot.Garbage(Dir.BYTES, 2, List.of())),
  SHORT_OF_1("disk", node -> overfill(node, Dir.BYTES, 0)),
  /** Pressure begins at {@code min-free}, and goes on to {@code target-free}. */
  SHORT_OF_2(
      "disk",
      node -> {
        long free = node.usageAtFirst.freeBytes();
        node.rules.minFree(free + 1).targetFree(free + 2 * Dir.BYTES);
      }),
  SHORT_OF_INODES("disk", node -> overfill(node, 0, 3)),
  /** Something else has filled the disk, and all sandboxes together hardly help. */
  SHORT_OF_THOUSANDS("disk", node -> overfill(node, 2000 * Dir.BYTES, 0)),
  SHORT_OF_1_AND_THOUSANDS_OF_INODES("disk", node -> overfill(node, Dir.BYTES, 5000)),
  SHORT_OF_INODES_AND_THOUSANDS("disk", node -> overfill(node, 2000 * Dir.BYTES, 3));

  /** A scene has at most one setting of a subject. */
  final String subject;

  final Consumer<ModelNode> change;

  Setting(String subject, Consumer<ModelNode> change) {
    this.subject = subject;
    this.change = change;
  }

  private static void overfill(ModelNode node, long bytes, long inodes) {
    node.rules.high(0.5).low(0.5);
    DiskUsage half = node.usageAtFirst;
    node.usageAtFirst = half.less(-bytes, -inodes);
  }
}
