package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Rows;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.RootScan;

/** Which deadlines a batch takes. */
public final class DueSelection {
  final Cause cause;

  /** An entry that is due later is not taken, and holds its ancestors back. */
  final Instant horizon;

  /** If set, entries are collected one at a time, and only while the disk needs it. */
  final @Nullable RootScan pressure;

  /** If set, it gives each path's root, and a root that has many batches under way is left out. */
  final @Nullable UnaryOperator<BytePath> rootOf;

  private final Predicate<DeadlineRow> filter;
  private final Source source;

  /** The lease that is being released. Any other that stands is never taken. */
  private @Nullable DeadlineRow released;

  private @Nullable CgroupUsage finalUsage;
  private @Nullable Long finalBytes;

  private enum Source {
    DUE,
    /** Entries that are not due, and are marked as brought forward. */
    MARKED,
    NOT_DUE
  }

  DueSelection(
      Cause cause, Instant horizon, Predicate<DeadlineRow> filter, @Nullable RootScan pressure) {
    this(cause, horizon, filter, pressure, Source.DUE, null);
  }

  private DueSelection(
      Cause cause,
      Instant horizon,
      Predicate<DeadlineRow> filter,
      @Nullable RootScan pressure,
      Source source,
      @Nullable UnaryOperator<BytePath> rootOf) {
    this.rootOf = rootOf;
    this.source = source;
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

  /**
   * Takes one lease, whose cgroup has been reaped with this usage. Setting aside counts no bytes,
   * so they are given.
   */
  static DueSelection releasing(
      Node node, DeadlineRow lease, @Nullable CgroupUsage usage, @Nullable Long bytes) {
    DueSelection selection =
        new DueSelection(
            Cause.RELEASE,
            Times.latest(lease.due(), node.clock().instant()),
            entry -> entry.id() == lease.id(),
            null);
    selection.released = lease;
    selection.finalUsage = usage;
    selection.finalBytes = bytes;
    return selection;
  }

  /** Returns the row, with the final figures if it is that of the lease that is being released. */
  Result withFinalFigures(Result row) {
    return released != null && released.path().equals(row.path()) && !row.outcome().stays()
        ? Rows.withFigures(
            row, row.outcome() == Outcome.SET_ASIDE ? finalBytes : row.bytes(), finalUsage)
        : row;
  }

  /** Takes only the trash of what is not due: it is left where an early removal was cut short. */
  public static DueSelection cutShort(Node node, boolean alsoUnmarked) {
    Instant now = node.clock().instant();
    return new DueSelection(
        Cause.DEADLINE,
        now,
        entry -> entry.due().isAfter(now),
        null,
        alsoUnmarked ? Source.NOT_DUE : Source.MARKED,
        null);
  }

  boolean takesOnlyTrash() {
    return source != Source.DUE;
  }

  public DueSelection narrowedTo(Predicate<DeadlineRow> wanted) {
    return new DueSelection(cause, horizon, filter.and(wanted), pressure, source, rootOf);
  }

  DueSelection withoutBusyRoots(UnaryOperator<BytePath> roots) {
    return new DueSelection(cause, horizon, filter, pressure, source, roots);
  }

  /** A prune brings a kill forward, since somebody asked for it. A full disk never does. */
  boolean mayKill(DeadlineRow entry, Instant now) {
    return !entry.due().isAfter(now) || (cause == Cause.PRUNE && !entry.due().isAfter(horizon));
  }

  /**
   * Returns what the filter takes, soonest first, and then what is overdue inside those trees. That
   * comes along whatever its back-off, so that its lock and its cgroup are heeded.
   */
  List<DeadlineRow> choose(DeadlineTable entries, Instant now, LeaseFacts leases) {
    return candidates(entries, now).stream()
        .filter(
            entry ->
                (released != null && released.id() == entry.id()) || leases.standing(entry) == null)
        .toList();
  }

  private List<DeadlineRow> candidates(DeadlineTable entries, Instant now) {
    if (takesOnlyTrash()) {
      return (source == Source.MARKED
              ? entries.broughtForward(horizon)
              : entries.dueBy(Instant.MAX))
          .stream().filter(filter).toList();
    }
    List<DeadlineRow> due = entries.dueBy(horizon);
    Map<BytePath, DeadlineRow> batch = new LinkedHashMap<>();
    due.stream().filter(filter).forEach(entry -> batch.put(entry.path(), entry));
    for (DeadlineRow entry : pressure == null ? due : List.<DeadlineRow>of()) {
      if (!entry.due().isAfter(now)
          && Ancestors.andSelf(entry.path()).anyMatch(batch::containsKey)) {
        batch.put(entry.path(), entry);
      }
    }
    return List.copyOf(batch.values());
  }
}
