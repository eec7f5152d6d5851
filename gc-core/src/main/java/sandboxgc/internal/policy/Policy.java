package sandboxgc.internal.policy;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.model.Times;

/**
 * The rules of one root. A limit that is null does not apply.
 *
 * @param match narrows the layout's sandboxes; in the plain layout it says where they are
 * @param trustMtime whether a sandbox may be older than the births and ctimes of its files
 */
public record Policy(
    List<Glob> match,
    List<Glob> exclude,
    Companions companions,
    @Nullable AgeLimit age,
    Root.AgeBy ageBy,
    boolean trustMtime,
    @Nullable Watermarks watermarks,
    @Nullable Long maxSize,
    @Nullable Long maxCount,
    long keepNewest,
    Root.GroupBy groupBy,
    Duration minAge,
    @Nullable Long maxRemovals) {

  /** A server whose clock is ahead stamps a read with a later time, and changes no other. */
  private static final Duration MOST_CLOCK_SKEW = Duration.ofDays(1);

  /** Ages a tree by the modification times in it. This applies to trees that are set aside. */
  public static final Policy OF_WRITES = of(Root.at(BytePath.ROOT).trustMtime(true).build());

  /** Throws {@link IllegalArgumentException} for a bad pattern. */
  public static Policy of(Root root) {
    Duration olderThan = root.olderThan();

    return new Policy(
        root.match().stream().map(Glob::choosing).toList(),
        root.exclude().stream().map(Glob::sparing).toList(),
        new Companions(root.companions()),
        olderThan == null ? null : new AgeLimit(olderThan, root.headroom()),
        root.ageBy(),
        root.trustMtime(),
        Watermarks.of(root),
        root.maxSize(),
        root.maxCount(),
        root.keepNewest(),
        root.groupBy(),
        root.minAge(),
        root.maxRemovals());
  }

  /** Returns whether it has an age limit, a watermark or a budget. */
  public boolean hasLimit() {
    return age != null || watermarks != null || hasBudget();
  }

  /** Returns whether one sandbox's fate can depend on the others. */
  public boolean comparesSandboxes() {
    return watermarks != null || hasBudget() || keepNewest > 0;
  }

  public boolean hasBudget() {
    return maxSize != null || maxCount != null;
  }

  /**
   * Returns when a file was last used. Its birth counts, since {@code cp -a} and tar make new work
   * look old. A time in the future does not, since it would keep a sandbox for ever.
   */
  public Instant lastUse(FileStatus file, Instant now) {
    Instant used = file.modified().isAfter(now) ? file.changed() : file.modified();
    // Any listing reads a directory, and any lookup a link.
    if (ageBy == Root.AgeBy.ACCESS
        && file.isRegularFile()
        && !file.accessed().isAfter(now.plus(MOST_CLOCK_SKEW))) {
      used = Times.latest(used, file.accessed().isAfter(now) ? now : file.accessed());
    }
    Instant born = file.born();
    return trustMtime || born == null ? used : Times.latest(used, born);
  }

  /** Returns whether one sandbox may have to go for the sake of others in its root. */
  public boolean hasRivals() {
    return hasBudget() || keepNewest() > 0;
  }
}
