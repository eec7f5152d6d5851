package sandboxgc.internal.select;

import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;

/** Collects the deadlines that have come, a batch at a time. Thread-safe. */
public final class DueCollector {
  private final Node node;
  private final BiConsumer<Entry, Result> listener;
  private final PathReservations reservations = new PathReservations();

  /** The listener hears each attempt once the ledger has it, on the thread that collects. */
  public DueCollector(Node node, BiConsumer<Entry, Result> listener) {
    this.node = node;
    this.listener = listener;
  }

  public boolean isWorkingOn(BytePath path) {
    return reservations.overlaps(path);
  }

  /**
   * Runs one batch. Unless {@code mayWait}, it leaves out what overlaps another batch, rather than
   * wait for that.
   */
  public Report collect(DueSelection selection, Options options, boolean mayWait) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return new Report(options.dryRun(), List.of());
    }
    Supplier<List<Entry>> chosen = () -> selection.choose(ledger.entries(), node.clock().instant());
    List<Entry> withTrash = selection.takesOnlyTrash() ? withTrash(chosen.get(), options) : null;
    List<Entry> batch = reservations.take(withTrash == null ? chosen : () -> withTrash, mayWait);
    try {
      return new Report(
          options.dryRun(),
          batch.isEmpty()
              ? List.of()
              : new DueBatch(node, ledger, selection, options, batch, listener).run());
    } finally {
      reservations.release(batch);
    }
  }

  /** Lists each parent once. One that cannot be listed is tried again the next time. */
  private List<Entry> withTrash(List<Entry> entries, Options options) {
    Map<BytePath, List<BytePath>> byParent =
        entries.stream().map(Entry::path).collect(Collectors.groupingBy(BytePath::parent));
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
