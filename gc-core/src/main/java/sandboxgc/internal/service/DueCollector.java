package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Gate;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Collects the deadlines that have come, a batch at a time, and writes down what became of them.
 * Thread-safe.
 */
public final class DueCollector {
  private final Node node;
  private final Gate gate;
  private final BiConsumer<Entry, Result> listener;
  private final PathReservations reservations = new PathReservations();

  /** The listener hears each attempt once the ledger has it. */
  public DueCollector(Node node, Gate gate, BiConsumer<Entry, Result> listener) {
    this.node = node;
    this.gate = gate;
    this.listener = listener;
  }

  boolean isWorkingOn(BytePath path) {
    return reservations.overlaps(path);
  }

  /**
   * Runs one batch. Unless {@code patient}, it leaves out what overlaps another batch, rather than
   * wait for that.
   */
  public Report collect(Selection selection, Options options, boolean patient) {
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
      List<Entry> tried =
          batch.stream().filter(entry -> results.containsKey(entry.path())).toList();
      if (!options.dryRun() && !tried.isEmpty()) {
        node.recorder()
            .write(
                false,
                same ->
                    tried.forEach(
                        entry ->
                            settle(
                                same,
                                entry,
                                requireNonNull(results.get(entry.path())),
                                selection)));
        tried.forEach(entry -> listener.accept(entry, requireNonNull(results.get(entry.path()))));
      }
      return new Report(
          options.dryRun(),
          tried.stream().map(entry -> requireNonNull(results.get(entry.path()))).toList());
    } finally {
      reservations.release(batch);
    }
  }

  /**
   * What is held or stale is sorted out first, so that nothing folds into it and shares its
   * verdict.
   */
  private Map<BytePath, Result> run(
      Ledger ledger, List<Entry> batch, Selection selection, Options options) {
    Engine engine = node.engine();
    MountTable table = engine.host().mountTable();
    DueGate due =
        new DueGate(
            node, ledger, gate, selection, options, engine.protection(table, options), batch);
    List<StepResult<Optional<Verdict>>> verdicts =
        engine
            .workers(options)
            .inspect(
                batch,
                (entry, heartbeat) -> {
                  try (OpenTree claim = node.claim(entry.path(), heartbeat)) {
                    return Optional.ofNullable(
                        claim == null
                            ? due.endBehindLink(entry, heartbeat)
                            : due.judge(entry, claim, heartbeat));
                  }
                });
    Map<BytePath, Result> results = new HashMap<>();
    List<BytePath> ready = new ArrayList<>();
    List<BytePath> stale = new ArrayList<>();
    for (int i = 0; i < batch.size(); i++) {
      BytePath path = batch.get(i).path();
      Verdict verdict = verdicts.get(i).orElse(obstacle -> Optional.of(obstacle)).orElse(null);
      if (verdict == null) {
        ready.add(path);
      } else if (verdict.equals(DueGate.REPLACED)
          || (verdict.outcome() == Outcome.ABSENT && verdict.detail().isEmpty())) {
        // It may have left trash or a cgroup.
        stale.add(path);
      } else if (selection.pressure() == null) {
        results.put(path, verdict.on(path, options));
      }
    }
    Request.Mode mode =
        selection.pressure() == null ? Request.Mode.NAMED : Request.Mode.FOUND_IN_TURN;
    for (List<BytePath> paths : List.of(stale, ready)) {
      engine
          .run(new Request(paths, options, due, mode), table)
          .results()
          .forEach(row -> results.put(row.path(), row));
    }
    results.keySet().removeIf(due::wasUnwanted);
    return results;
  }

  private void settle(Ledger ledger, Entry entry, Result result, Selection selection) {
    Reason reason = result.reason();
    if (reason == Reason.INTERRUPTED) {
      return;
    }
    node.recorder().add(ledger, selection.cause(), result, reason == null ? entry.id() : 0);
    Instant now = node.clock().instant();
    if (reason == null) {
      ledger.entries().remove(entry);
    } else if (!entry.due().isAfter(now)) {
      // Counted from the start of the round, or the next round would just miss it.
      Instant start = selection.horizon().isBefore(now) ? selection.horizon() : now;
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
