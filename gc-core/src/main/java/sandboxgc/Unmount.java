package sandboxgc;

import java.util.Locale;

/**
 * What became of one mount or loop device. Copies that the kernel takes along with it are not
 * listed.
 *
 * @param mountId its id in the mount table; 0 for a loop device
 * @param target where it was mounted, or the node of a loop device
 * @param status how the attempt ended
 */
public record Unmount(int mountId, BytePath target, Status status) {
  /** How an unmount ended. {@code toString} gives the word that reports use. */
  public enum Status {
    /** It was unmounted. */
    UNMOUNTED,
    /** Somebody else had unmounted it. */
    ALREADY_GONE,
    /**
     * It was busy or could not be unmounted safely, and was detached lazily; or it is a loop
     * device.
     */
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
