package sandboxgc;

import java.util.Locale;

/**
 * What became of one mount. Copies that the kernel takes along with it are not listed.
 *
 * @param mountId its id in the mount table
 * @param target where it was mounted
 * @param status how the attempt ended
 */
public record Unmount(int mountId, BytePath target, Status status) {
  /** How an unmount ended. {@code toString} gives the word that reports use. */
  public enum Status {
    /** It was unmounted. */
    UNMOUNTED,
    /** Somebody else had unmounted it. */
    ALREADY_GONE,
    /** It was busy, and was detached lazily. */
    DETACHED,
    /** A run that is not dry would have unmounted it. */
    PLANNED,
    /** It is still there. */
    FAILED;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }
  }
}
