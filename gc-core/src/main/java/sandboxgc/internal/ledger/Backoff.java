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
   * A retry that is further off than any back-off was set by a clock that has since been put back.
   */
  public boolean allows(@Nullable Instant retry, Instant now) {
    return retry == null || !retry.isAfter(now) || retry.isAfter(now.plus(longest()));
  }

  private Duration longest() {
    return Collections.max(List.of(CAP, interval));
  }
}
