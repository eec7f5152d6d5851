package sandboxgc.internal.model;

import java.time.Instant;
import java.util.Locale;

/**
 * How young a tree, or one file, is.
 *
 * @param used the newest mtime, birth or read. Budgets and pressure order trees by it.
 * @param touched that time, or a later ctime. It is compared with older-than and min-age.
 * @param use which kind of time {@code used} is
 * @param fileUsed like {@code used}, without directories; {@link Instant#MIN} if there is no file.
 *     For a sandbox that is a file or has none, it is the birth.
 */
public record TreeTimes(Instant used, Instant touched, Use use, Instant fileUsed) {
  public TreeTimes(Instant used, Instant touched, Use use) {
    this(used, touched, use, Instant.MIN);
  }

  /** What happened to a file. {@code toString} gives the verb that reports use. */
  public enum Use {
    CHANGED,
    READ,
    /** It was born later than its mtime says, as a copy is. */
    CREATED,
    /** Only noted where it decides among the newest. */
    RESTORED;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  public static TreeTimes created(Instant birth) {
    return new TreeTimes(birth, birth, Use.CREATED);
  }

  /** Returns whether any time is later than the other's. */
  public boolean exceeds(TreeTimes other) {
    return used.isAfter(other.used)
        || touched.isAfter(other.touched)
        || fileUsed.isAfter(other.fileUsed);
  }

  /** Returns the later of each time. */
  public TreeTimes max(TreeTimes other) {
    return new TreeTimes(
        used.isAfter(other.used) ? used : other.used,
        touched.isAfter(other.touched) ? touched : other.touched,
        used.isAfter(other.used) ? use : other.use,
        Times.latest(fileUsed, other.fileUsed));
  }
}
