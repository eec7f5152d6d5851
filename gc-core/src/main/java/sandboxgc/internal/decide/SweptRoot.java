package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Watermarks;

/** A root's policy at one moment and one level of disk use. */
public final class SweptRoot {
  private final Policy policy;
  private final String disk;
  private final boolean isUnderPressure;
  private final @Nullable Duration maxAge;
  private final Instant horizon;
  private final String ageRule;
  private final Garbage elsewhere;

  /** What the sweeps of other roots would free on this disk, without taking anything young. */
  public record Garbage(long bytes, long inodes, List<BytePath> roots) {
    public static final Garbage NONE = new Garbage(0, 0, List.of());
  }

  /** Takes the usage of the root's filesystem when the run began. */
  public SweptRoot(Policy policy, String disk, DiskUsage usage, Instant now) {
    this(policy, disk, usage, now, Garbage.NONE);
  }

  /** For a run that leaves out other roots of the disk, whose garbage counts as freed. */
  public SweptRoot(Policy policy, String disk, DiskUsage usage, Instant now, Garbage elsewhere) {
    this.elsewhere = elsewhere;
    this.policy = policy;
    this.disk = disk;
    Watermarks marks = policy.watermarks();
    isUnderPressure = marks != null && marks.isTripped(usage);
    AgeLimit age = policy.age();
    if (age == null) {
      maxAge = null;
      horizon = now;
      ageRule = "only a budget or pressure removes here";
    } else {
      // Headroom is a kind of pressure, so min-age bounds it too.
      Duration floor = Collections.min(List.of(policy.minAge(), age.olderThan()));
      maxAge = Collections.max(List.of(age.at(usage), floor));
      horizon = now.plus(age.advance(usage));
      ageRule =
          "the limit is "
              + Durations.format(maxAge)
              + (age.headroom() == null || !usage.isKnown()
                  ? ""
                  : " at " + Shares.format(usage.fullest()) + " disk use");
    }
  }

  public Policy policy() {
    return policy;
  }

  public String disk() {
    return disk;
  }

  /** Returns whether the disk was past this root's high mark when the run began. */
  public boolean isUnderPressure() {
    return isUnderPressure;
  }

  /** Returns whether pressure has begun here, and at this usage has not ended. */
  public boolean needsRoom(DiskUsage usage) {
    return isUnderPressure && requireNonNull(policy.watermarks()).needsRoom(withoutGarbage(usage));
  }

  /** Returns how many inodes or bytes this root has yet to free at a usage. */
  public long missing(Shortage shortage, DiskUsage usage) {
    Watermarks marks = policy.watermarks();
    return marks == null || !isUnderPressure
        ? 0
        : shortage == Shortage.INODES
            ? marks.missingInodes(withoutGarbage(usage))
            : marks.missingBytes(withoutGarbage(usage));
  }

  private DiskUsage withoutGarbage(DiskUsage usage) {
    return usage.less(elsewhere.bytes(), elsewhere.inodes());
  }

  public Garbage elsewhere() {
    return elsewhere;
  }

  /** Returns the age at which a sandbox expires, or null if none does. */
  @Nullable Duration maxAge() {
    return maxAge;
  }

  /** Returns the latest deadline that the disk's headroom brings forward. */
  public Instant horizon() {
    return horizon;
  }

  String ageRule() {
    return ageRule;
  }
}
