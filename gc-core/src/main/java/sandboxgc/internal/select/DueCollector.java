package sandboxgc.internal.select;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BiConsumer;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.Deadlines;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Quota;
import sandboxgc.internal.remove.RemovalBatch;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Collects the deadlines that have come, a batch at a time, and writes down what became of them.
 * Thread-safe.
 */
public final class DueCollector {
  /** What a first look finds of a deadline. */
  private sealed interface Standing {
    /** Nothing is known to hold its tree. */
    record Ready() implements Standing {}

    /** Its tree is gone or replaced, and may have left trash or a cgroup. */
    record Stale() implements Standing {}

    record Held(Verdict verdict) implements Standing {}
  }

  private final Node node;
  private final BiConsumer<Entry, Result> listener;
  private final PathReservations reservations = new PathReservations();

  /** The listener hears each attempt once the ledger has it. */
  public DueCollector(Node node, BiConsumer<Entry, Result> listener) {
    this.node = node;
    this.listener = listener;
  }

  public boolean isWorkingOn(BytePath path) {
    return reservations.overlaps(path);
  }

  /**
   * Runs one batch. Unless {@code patient}, it leaves out what overlaps another batch, rather than
   * wait for that.
   */
  public Report collect(DueSelection selection, Options options, boolean patient) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return new Report(options.dryRun(), List.of());
    }
    List<Entry> batch =
        reservations.take(
            () -> selection.choose(ledger.entries(), node.clock().instant()), patient);
    try {
      Map<BytePath, Result> results =
          batch.isEmpty() ? Map.of() : run(ledger, batch, selection, options);
      Map<Entry, Result> tried = new LinkedHashMap<>();
      batch.forEach(
          entry ->
              Optional.ofNullable(results.get(entry.path()))
                  .ifPresent(result -> tried.put(entry, result)));
      if (!options.dryRun() && !tried.isEmpty()) {
        node.recorder()
            .write(
                false,
                same -> tried.forEach((entry, result) -> settle(same, entry, result, selection)));
        tried.forEach(listener);
      }
      return new Report(options.dryRun(), List.copyOf(tried.values()));
    } finally {
      reservations.release(batch);
    }
  }

  /**
   * What is held or stale is sorted out first, so that nothing folds into it and shares its
   * verdict.
   */
  private Map<BytePath, Result> run(
      Ledger ledger, List<Entry> batch, DueSelection selection, Options options) {
    DueSelector selector = new DueSelector(node, ledger, selection, options, batch);
    KeepSources sources =
        node.keep()
            .lookUp(batch.stream().map(entry -> entry.path().parent()).distinct().toList(), options)
            .orRefuse();
    KeepRules keepRules =
        new KeepRules(sources, KeepRules.Trigger.DEADLINE, options.dryRun(), selector::mayTake);
    List<StepResult<Standing>> standings =
        node.watchdog()
            .workers(options)
            .inspect(batch, (entry, heartbeat) -> standing(entry, keepRules, heartbeat));
    boolean pressure = selection.pressure != null;
    Map<BytePath, Result> results = new HashMap<>();
    Set<BytePath> ready = new LinkedHashSet<>();
    List<BytePath> stale = new ArrayList<>();
    for (int i = 0; i < batch.size(); i++) {
      BytePath path = batch.get(i).path();
      Standing standing = standings.get(i).orElse(Standing.Held::new);
      if (standing instanceof Standing.Ready) {
        ready.add(path);
      } else if (standing instanceof Standing.Held held && !pressure) {
        results.put(path, held.verdict().on(path, options));
      } else if (!pressure) {
        stale.add(path);
      }
    }
    // Under pressure the innermost go first, each on its own.
    for (BytePath path : pressure ? List.copyOf(ready) : List.<BytePath>of()) {
      Ancestors.andSelf(path.parent()).forEach(ready::remove);
    }
    for (List<BytePath> paths : List.of(stale, List.copyOf(ready))) {
      Request request =
          new Request(
              paths,
              options,
              keepRules,
              selector,
              Quota.UNLIMITED,
              pressure ? Request.Mode.FOUND_IN_TURN : Request.Mode.NAMED);
      RemovalBatch.run(node.watchdog(), request)
          .results()
          .forEach(row -> results.put(row.path(), row));
    }
    results.keySet().removeIf(selector::wasWithdrawn);
    return results;
  }

  private static Standing standing(Entry entry, KeepRules keepRules, Heartbeat heartbeat)
      throws SystemException {
    try (OpenTree tree = keepRules.sources().open(entry.path(), heartbeat)) {
      boolean stale = !Deadlines.isSetOn(entry, tree);
      Verdict kept =
          stale && entry.cgroup() == null
              ? keepRules.checkPause(tree, heartbeat)
              : keepRules.check(tree, heartbeat);
      return kept != null
          ? new Standing.Held(kept)
          : stale ? new Standing.Stale() : new Standing.Ready();
    }
  }

  private void settle(Ledger ledger, Entry entry, Result result, DueSelection selection) {
    Reason reason = result.reason();
    if (reason == Reason.INTERRUPTED) {
      return;
    }
    node.recorder().add(ledger, selection.cause, result, reason == null ? entry.id() : 0);
    Instant now = node.clock().instant();
    if (reason == null) {
      ledger.entries().remove(entry);
    } else if (!entry.due().isAfter(now)) {
      // Counted from the start of the round, or the next round would just miss it.
      Instant start = selection.horizon.isBefore(now) ? selection.horizon : now;
      Instant retry = node.backoff().next(start, entry.attempts());
      // A parent that waits goes together with the descendant that it waits for.
      for (Entry inner :
          reason == Reason.SCHEDULED ? ledger.entries().below(entry.path()) : List.<Entry>of()) {
        retry = inner.due().isAfter(now) && inner.due().isBefore(retry) ? inner.due() : retry;
      }
      ledger.entries().postpone(entry, retry, Verdict.of(result));
    }
  }
}
