package sandboxgc;

import java.util.Locale;

/**
 * What became of a path. A {@link Collector} and a {@link GcScheduler} give only the first five.
 * {@code toString} gives the word that reports use.
 */
public enum Outcome {
  /** It is gone, and that was verified. */
  REMOVED,
  /** A run that is not dry would have removed it. */
  WOULD_REMOVE,
  /** It was not there. */
  ABSENT,
  /** It was left untouched, for a {@link Reason}. */
  KEPT,
  /** Its removal was tried and did not finish, for a {@link Reason}. */
  FAILED,
  /** Its mounts are gone, and its files are there. Only {@link GcService#unmount} gives this. */
  UNMOUNTED,
  /** An {@link GcService#unmount} that is not dry would have taken its mounts. */
  WOULD_UNMOUNT,
  /** Its name and its mounts are gone, and its files wait out their root's {@link Root#grace}. */
  SET_ASIDE,
  /** It was set aside, and {@link GcService#restore} has brought it back. */
  RESTORED;

  private final String word = name().toLowerCase(Locale.ROOT).replace('_', '-');

  /** Returns whether something is left: {@link #KEPT} or {@link #FAILED}. */
  public boolean stays() {
    return this == KEPT || this == FAILED;
  }

  @Override
  public String toString() {
    return word;
  }
}
