package sandboxgc.internal.schedule;

import java.time.Duration;
import java.time.Instant;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.sweep.DiskPressure;

/**
 * Which deadlines a batch takes.
 *
 * @param cause the word for the history
 * @param horizon an entry that is due later is not taken, and holds its ancestors back
 * @param filter narrows the choice
 * @param pressure if set, entries go one at a time, and only while the disk needs it
 */
public record Selection(
    String cause, Instant horizon, Predicate<Entry> filter, @Nullable DiskPressure pressure) {
  /** Takes what is due and not backing off. */
  public static Selection due(Node node) {
    Instant now = node.clock().instant();
    return new Selection("deadline", now, entry -> node.backoff().allows(entry.retry(), now), null);
  }

  /** Takes all that is due within the window, its end included. */
  public static Selection within(Node node, Duration window, String cause) {
    return new Selection(
        cause, Schedule.later(node.clock().instant(), window), entry -> true, null);
  }
}
