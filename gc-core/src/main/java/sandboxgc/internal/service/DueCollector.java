package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.watchdog.StepResult;

/** Collects the deadlines that have come, a batch at a time. Thread-safe. */
public final class DueCollector {
  private final Node node;
  private final BiConsumer<DeadlineRow, Result> listener;
  private final PathReservations reservations = new PathReservations();

  /** The listener hears each attempt once the ledger has it, on the thread that collects. */
  public DueCollector(Node node, BiConsumer<DeadlineRow, Result> listener) {
    this.node = node;
    this.listener = listener;
  }

  /** Returns, for each root that has too many batches under way, since when a deadline waits. */
  Map<BytePath, Instant> waitingByRoot() {
    return reservations.waitingByRoot();
  }

  public boolean isWorkingOn(BytePath path) {
    return reservations.overlaps(path);
  }

  /**
   * Runs one batch. Unless {@code mayWait}, it leaves out what overlaps another batch, rather than
   * wait for that.
   *
   * @param first may settle some of the deadlines before the batch collects the rest; it is called
   *     with null if there are none
   */
  Report collect(
      DueSelection selection,
      Options options,
      boolean mayWait,
      Consumer<@Nullable DueBatch> first) {
    Ledger ledger = node.ledgers().existing();
    Supplier<List<DeadlineRow>> chosen =
        () ->
            ledger == null
                ? List.of()
                : selection.choose(ledger.entries(), node.clock().instant(), new LeaseFacts(node));
    List<DeadlineRow> narrowed =
        selection.takesOnlyTrash()
            ? withTrash(node, chosen.get(), options)
            : selection.pressure != null ? innermost(chosen.get(), options) : null;
    List<DeadlineRow> entries =
        reservations.take(narrowed == null ? chosen : () -> narrowed, mayWait, selection.rootOf);
    try {
      DueBatch batch =
          entries.isEmpty()
              ? null
              : new DueBatch(node, requireNonNull(ledger), selection, options, entries, listener);
      first.accept(batch);
      return new Report(options.dryRun(), batch == null ? List.of() : batch.run());
    } finally {
      reservations.release(entries);
    }
  }

  /** Under pressure, scheduled directories are removed one by one, before a scheduled parent. */
  private List<DeadlineRow> innermost(List<DeadlineRow> entries, Options options) {
    Set<BytePath> paths = entries.stream().map(DeadlineRow::path).collect(Collectors.toSet());
    List<BytePath> nested =
        paths.stream()
            .filter(path -> Ancestors.andSelf(path.parent()).anyMatch(paths::contains))
            .toList();
    Iterator<StepResult<Boolean>> present =
        node.watchdog()
            .workers(options)
            .map(
                nested,
                (path, heartbeat) -> {
                  try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
                    return !tree.isAbsent();
                  }
                })
            .iterator();
    for (BytePath path : nested) {
      if (present.next().orElse(unknown -> true)) {
        Ancestors.andSelf(path.parent()).forEach(paths::remove);
      }
    }
    return entries.stream().filter(entry -> paths.contains(entry.path())).toList();
  }

  /** Lists each parent once. One that cannot be listed is tried again the next time. */
  static List<DeadlineRow> withTrash(Node node, List<DeadlineRow> entries, Options options) {
    Map<BytePath, List<BytePath>> byParent =
        entries.stream().map(DeadlineRow::path).collect(Collectors.groupingBy(BytePath::parent));
    Set<BytePath> paths = new HashSet<>();
    node.watchdog()
        .workers(options)
        .map(
            List.copyOf(byParent.values()),
            (siblings, heartbeat) -> Trash.find(node.files(), siblings, heartbeat))
        .forEach(listing -> paths.addAll(listing.orElse(failure -> Map.of()).values()));
    return entries.stream().filter(entry -> paths.contains(entry.path())).toList();
  }
}
