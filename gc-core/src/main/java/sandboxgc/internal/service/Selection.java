package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.ledger.Entries;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.select.DiskPressure;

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
  private static final String HEADROOM = "headroom";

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

  /** Takes deadlines early, by Mesos's formula. */
  static Selection byHeadroom(Instant horizon, Predicate<Entry> filter) {
    return new Selection(HEADROOM, horizon, filter, null);
  }

  /** Takes deadlines early, until the disk is at its low mark. */
  static Selection byPressure(DiskPressure pressure, Predicate<Entry> filter) {
    return new Selection("pressure", Instant.MAX, filter, pressure);
  }

  /** Returns the latest deadline that may kill. A prune brings a kill forward; a disk does not. */
  Instant killBy(Instant now) {
    return pressure != null || cause.equals(HEADROOM) ? now : horizon;
  }

  /** Leaves out the deadlines that were set after the one with this id. */
  Selection upTo(long lastId) {
    return new Selection(cause, horizon, filter.and(entry -> entry.id() <= lastId), pressure);
  }

  /**
   * Returns what the filter takes, soonest first, and then what is overdue inside those trees. That
   * comes along whatever its back-off, so that its lock and its cgroup have their say.
   */
  List<Entry> choose(Entries entries, Instant now) {
    List<Entry> due = entries.dueBy(horizon);
    Map<BytePath, Entry> batch = new LinkedHashMap<>();
    due.stream().filter(filter).forEach(entry -> batch.put(entry.path(), entry));
    for (Entry entry : pressure == null ? due : List.<Entry>of()) {
      if (!entry.due().isAfter(now)
          && Schedule.withAncestors(entry.path()).anyMatch(batch::containsKey)) {
        batch.put(entry.path(), entry);
      }
    }
    return List.copyOf(batch.values());
  }
}
