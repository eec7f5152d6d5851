package sandboxgc.internal.ledger;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** When to try again: after the interval, then twice as long each time, up to an hour. */
public record Backoff(Duration interval) {
  private static final Duration CAP = Duration.ofHours(1);

  public Instant next(Instant now, int earlierAttempts) {
    Duration wait = interval;
    for (int i = 0; i < earlierAttempts && wait.compareTo(CAP) < 0; i++) {
      wait = wait.multipliedBy(2);
    }
    return now.plus(Collections.min(List.of(wait, longest())));
  }

  /**
   * Returns whether to retry now. A retry time beyond the longest back-off is ignored: the clock
   * has been put back since.
   */
  public boolean allows(@Nullable Instant retry, Instant now) {
    return retry == null || !retry.isAfter(now) || retry.isAfter(now.plus(longest()));
  }

  private Duration longest() {
    return Collections.max(List.of(CAP, interval));
  }
}
