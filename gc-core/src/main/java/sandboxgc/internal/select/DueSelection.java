package sandboxgc.internal.select;

import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.Entries;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Times;

/** Which deadlines a batch takes. */
public final class DueSelection {
  final Cause cause;

  /** An entry that is due later is not taken, and holds its ancestors back. */
  final Instant horizon;

  /** If set, entries go one at a time, and only while the disk needs it. */
  final @Nullable DiskWatch pressure;

  private final Predicate<Entry> filter;

  DueSelection(
      Cause cause, Instant horizon, Predicate<Entry> filter, @Nullable DiskWatch pressure) {
    this.cause = cause;
    this.horizon = horizon;
    this.filter = filter;
    this.pressure = pressure;
  }

  /** Takes what is due and not backing off. */
  public static DueSelection due(Node node) {
    Instant now = node.clock().instant();
    return new DueSelection(
        Cause.DEADLINE, now, entry -> node.backoff().allows(entry.retry(), now), null);
  }

  /** Takes all that is due within the window, its end included. */
  public static DueSelection within(Node node, Duration window, Cause cause) {
    return new DueSelection(
        cause, Times.later(node.clock().instant(), window), entry -> true, null);
  }

  public DueSelection narrowedTo(Predicate<Entry> wanted) {
    return new DueSelection(cause, horizon, filter.and(wanted), pressure);
  }

  /** A prune brings a kill forward, since somebody asked for it. A full disk never does. */
  boolean mayKill(Entry entry, Instant now) {
    return cause == Cause.PRUNE || !entry.due().isAfter(now);
  }

  /**
   * Returns what the filter takes, soonest first, and then what is overdue inside those trees. That
   * comes along whatever its back-off, so that its lock and its cgroup are heeded.
   */
  List<Entry> choose(Entries entries, Instant now) {
    List<Entry> due = entries.dueBy(horizon);
    Map<BytePath, Entry> batch = new LinkedHashMap<>();
    due.stream().filter(filter).forEach(entry -> batch.put(entry.path(), entry));
    for (Entry entry : pressure == null ? due : List.<Entry>of()) {
      if (!entry.due().isAfter(now)
          && Ancestors.andSelf(entry.path()).anyMatch(batch::containsKey)) {
        batch.put(entry.path(), entry);
      }
    }
    return List.copyOf(batch.values());
  }
}
