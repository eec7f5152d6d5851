package sandboxgc.internal.ledger;

import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;

/**
 * What makes a deadline a lease: it is not collected while a process lives, or before a time.
 *
 * @param holder the process, as {@code ProcessIdentity} writes it; or null
 * @param keep how long the files stay if the lease ends without a release
 */
public record LeaseHold(
    String key, @Nullable String holder, @Nullable Instant until, Duration keep) {
  /** A release or a new deadline says itself when the sandbox is due. */
  public LeaseHold withoutKeep() {
    return new LeaseHold(key, holder, until, Duration.ZERO);
  }

  public boolean keepsFiles() {
    return keep.compareTo(Duration.ZERO) > 0;
  }
}
