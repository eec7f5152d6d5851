package sandboxgc;

import java.util.Locale;

/** What became of a path. {@code toString} gives the word that reports use. */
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
  FAILED;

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
