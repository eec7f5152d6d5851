package sandboxgc.internal.remove;

import org.jspecify.annotations.Nullable;
import sandboxgc.Reason;
import sandboxgc.internal.model.Verdict;

/**
 * How one pass of the {@link RemovalSequence} ended.
 *
 * @param verdict for a pass that is to be repeated, the one that stands if that happens too often
 */
record Attempt(Verdict verdict, boolean repeat) {
  /** Returns the end with this verdict, or null if there is none. */
  static @Nullable Attempt endIf(@Nullable Verdict verdict) {
    return verdict == null ? null : end(verdict);
  }

  static Attempt end(Verdict verdict) {
    return new Attempt(verdict, false);
  }

  /** The machine is no longer as the pass saw it, so the tree must be judged anew. */
  static Attempt again(Reason reason, String detail) {
    return new Attempt(Verdict.failed(reason, detail), true);
  }
}
