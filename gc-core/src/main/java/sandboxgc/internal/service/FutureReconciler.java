package sandboxgc.internal.service;

import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Event;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Verdict;

/** Ends the futures of entries that have left the ledger without a batch of ours. */
final class FutureReconciler {
  private record Edition(Ledger ledger, long foreignWrites) {}

  private final Node node;
  private final Options options;
  private final DeadlineFutures promises;
  private final DueCollector collector;

  /** The ledger as it was when every future was last known to have its entry. */
  private final AtomicReference<@Nullable Edition> reconciled = new AtomicReference<>();

  FutureReconciler(Node node, Options options, DeadlineFutures promises, DueCollector collector) {
    this.node = node;
    this.options = options;
    this.promises = promises;
    this.collector = collector;
  }

  /** Reads the whole ledger, but only if another process has written to it. */
  void endAll() {
    Ledger ledger = node.ledgers().create();
    Edition edition = new Edition(ledger, ledger.foreignWrites());
    if (edition.equals(reconciled.getAndSet(edition))) {
      return;
    }
    boolean complete = false;
    try {
      List<Entry> promised = promises.entries();
      Map<Long, BytePath> standing = promised.isEmpty() ? Map.of() : ledger.entries().pathsById();
      boolean all = true;
      for (Entry entry : promised) {
        // A ledger that was made anew gives its ids again.
        all &= entry.path().equals(standing.get(entry.id())) || end(ledger, entry);
      }
      complete = all;
    } finally {
      if (!complete) {
        reconciled.set(null);
      }
    }
  }

  /** Ends this future if its entry has left the ledger; now, or in a later {@link #endAll}. */
  void endIfLost(Entry promised) {
    Ledger ledger = node.ledgers().create();
    if (!ledger.entries().contains(promised) && !end(ledger, promised)) {
      reconciled.set(null);
    }
  }

  /** Returns false if it must wait for a batch, which may have the true result. */
  private boolean end(Ledger ledger, Entry entry) {
    if (collector.isWorkingOn(entry.path())) {
      return false;
    }
    if (entry.equals(promises.entryOf(entry.path()))) {
      Event event = ledger.history().last(entry.path());
      promises.end(
          entry,
          event != null && event.entryId() == entry.id() ? event.result() : absence(entry.path()));
    }
    return true;
  }

  /**
   * Returns a result if the path is gone. If it is there, its deadline was cancelled or replaced.
   */
  private @Nullable Result absence(BytePath path) {
    boolean gone =
        node.engine()
            .workers(options)
            .call(
                heartbeat -> {
                  try (OpenTree claim = node.claim(path, heartbeat)) {
                    return claim == null || claim.isAbsent();
                  }
                })
            .orElse(obstacle -> false);
    return gone ? Verdict.ABSENT.on(path) : null;
  }
}
