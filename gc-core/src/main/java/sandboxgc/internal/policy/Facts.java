package sandboxgc.internal.policy;

import java.time.Instant;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.model.Verdict;

/**
 * What is known of a directory that a sweep has found.
 *
 * @param spared a reason to keep it that outranks all else: paused, excluded or pinned
 * @param deadline its own deadline
 * @param heldUntil the latest deadline of it, of anything in it, or of a directory above it
 * @param live why its layout says that its job runs
 * @param changed its last change; or a change that is recent enough to decide
 */
public record Facts(
    Kind kind,
    @Nullable Verdict spared,
    @Nullable Instant deadline,
    @Nullable Instant heldUntil,
    @Nullable String live,
    Instant changed) {
  /** What sort of directory it is. */
  public enum Kind {
    SANDBOX,
    /** What a killed or failed removal left. */
    TRASH,
    /** A directory with a deadline that is not one of the root's sandboxes. */
    SCHEDULED
  }

  public Facts changedAt(Instant later) {
    return new Facts(kind, spared, deadline, heldUntil, live, later);
  }
}
