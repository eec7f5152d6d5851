package sandboxgc.internal.service;

import java.time.Duration;
import java.util.List;
import sandboxgc.Options;
import sandboxgc.Report;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.select.DueCollector;
import sandboxgc.internal.select.DueSelection;
import sandboxgc.internal.select.Node;

/** Collects what has a deadline, and tells the listener. */
record DueRuns(Node node, Options options, DueCollector collector, ServiceListener listener) {
  DueRuns(Node node, Options options, ServiceListener listener) {
    this(node, options, new DueCollector(node, listener::attempted), listener);
  }

  /** Unless {@code mayWait}, it leaves out what another batch is working on. */
  Report collect(DueSelection selection, boolean mayWait) {
    Report report = collector.collect(selection, options, mayWait);
    listener.collected(report);
    return report;
  }

  /** Finishes what was cut short, and collects what is due within the window. */
  Report collectWithin(Duration window, Cause cause) {
    Report trash = finishCutShort(false);
    Report due = collect(DueSelection.within(node, window, cause), true);
    return trash.results().isEmpty() ? due : Reports.join(List.of(trash, due), options.dryRun());
  }

  /** Deletes the trash of removals that began before their deadlines. */
  Report finishCutShort(boolean alsoUnmarked) {
    Report trash = collector.collect(DueSelection.cutShort(node, alsoUnmarked), options, false);
    if (!trash.results().isEmpty()) {
      listener.collected(trash);
    }
    return trash;
  }

  /** Returns what would become of all that is due now. The listener does not hear of it. */
  Report plan(Options dry) {
    return collector.collect(DueSelection.within(node, Duration.ZERO, Cause.DEADLINE), dry, true);
  }
}
