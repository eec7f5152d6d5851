package sandboxgc.internal.remove;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.model.Verdict;

/** A limit on which trees one run may touch. Thread-safe. */
public interface Quota {
  Quota UNLIMITED = new Quota() {};

  /** Returns the verdict on a tree that there is no room for, or null. Reserves nothing. */
  default @Nullable Verdict refusal(BytePath tree) {
    return null;
  }

  /**
   * Like {@link #refusal}, and counts the tree as gone if there is room. Asking twice counts once.
   */
  default @Nullable Verdict reserve(BytePath tree) {
    return null;
  }

  /** Frees the reservation of a tree in which nothing has changed. */
  default void giveBack(BytePath tree) {}
}
