package sandboxgc.internal.policy;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import sandboxgc.Root;
import sandboxgc.internal.host.FileStatus;

/**
 * The rules of one root. A limit that is null does not apply.
 *
 * @param match narrows the layout's sandboxes; in the plain layout it says where they are
 * @param trustMtime whether a sandbox may be older than its top directory's birth
 */
public record Policy(
    List<Glob> match,
    List<Glob> exclude,
    @Nullable AgeLimit age,
    Root.AgeBy ageBy,
    boolean trustMtime,
    @Nullable Watermarks watermarks,
    @Nullable Long maxSize,
    @Nullable Long maxCount,
    Duration minAge,
    @Nullable Long maxRemovals) {

  /** Throws {@link IllegalArgumentException} for a bad pattern. */
  public static Policy of(Root root) {
    Duration olderThan = root.olderThan();
    Double high = root.high();
    Double low = root.low();
    return new Policy(
        root.match().stream().map(Glob::choosing).toList(),
        root.exclude().stream().map(Glob::sparing).toList(),
        olderThan == null ? null : new AgeLimit(olderThan, root.headroom()),
        root.ageBy(),
        root.trustMtime(),
        high == null || low == null ? null : new Watermarks(high, low),
        root.maxSize(),
        root.maxCount(),
        root.minAge(),
        root.maxRemovals());
  }

  /** Returns whether anything says what goes. */
  public boolean hasLimit() {
    return age != null || comparesSandboxes();
  }

  /** Returns whether one sandbox's fate can depend on the others. */
  public boolean comparesSandboxes() {
    return watermarks != null || maxSize != null || maxCount != null;
  }

  /** Returns when a file last changed. A time in the future would keep a sandbox for ever. */
  public static Instant lastChange(FileStatus file, Instant now) {
    return file.modified().isAfter(now) ? file.changed() : file.modified();
  }

  /**
   * Like {@link #lastChange}, for a sandbox's top: {@code cp -a} and tar make new work look old.
   */
  public Instant lastChangeOfTop(FileStatus top, Instant now) {
    Instant changed = lastChange(top, now);
    Instant born = Objects.requireNonNullElse(top.born(), top.changed());
    return trustMtime || changed.isAfter(born) ? changed : born;
  }
}
