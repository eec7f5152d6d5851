package sandboxgc.internal.ledger;

import java.io.UncheckedIOException;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Motive;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * Writes what runs did into the ledger and the log. Collection goes on without the ledger, so a
 * failure is only a warning.
 */
public record Recorder(Watchdog watchdog, LedgerStore store, InstantSource clock) {
  private static final Logger LOG = LoggerFactory.getLogger(Recorder.class);

  /** Applies changes to the ledger, if there is one or {@code create} is set. */
  public void write(boolean create, Consumer<Ledger> changes) {
    try {
      writeOrThrow(create, changes);
    } catch (UncheckedIOException | RefusedException failure) {
      warn(failure);
    }
  }

  /** Makes the ledger if it is missing, so that what is removed by hand is recorded too. */
  public void prepare() {
    try {
      if (store.directory() != null) {
        store.create();
      }
    } catch (UncheckedIOException | RefusedException failure) {
      // A run that has something to record gives the warning.
    }
  }

  /** Like {@link #write}, for changes that must not be lost. */
  public void writeOrThrow(boolean create, Consumer<Ledger> changes) {
    Ledger ledger = create ? store.create() : store.existing();
    if (ledger != null) {
      Caller caller = Caller.current(watchdog.host());
      ledger.atomically(
          () -> {
            // A shared commit runs on another caller's thread.
            try (Caller.Scope unused = caller.enter()) {
              changes.accept(ledger);
            }
            return ledger;
          });
    }
  }

  private void warn(RuntimeException failure) {
    watchdog.warnings().warn("ledger", failure.getMessage() + "; this run is not recorded");
  }

  /**
   * The ledger as it is before a run.
   *
   * @param ledger null if there is none that can be used
   * @param mark the newest deadline's id, to be given to {@link #record}
   */
  public record Start(@Nullable Ledger ledger, long mark) {
    public static final Start NONE = new Start(null, 0);
  }

  /**
   * What only a sweep knows of its trees.
   *
   * @param policyAt gives the policy that ruled a path, in words
   * @param hasMoved accepts a tree and a deadline in it whose directory was no longer there
   */
  public record RunFacts(
      Function<BytePath, @Nullable String> policyAt, BiPredicate<BytePath, DeadlineRow> hasMoved) {
    static final RunFacts NONE = new RunFacts(path -> null, (tree, entry) -> false);
  }

  public Start start() {
    try {
      Ledger ledger = store.existing();
      return ledger == null ? Start.NONE : new Start(ledger, ledger.entries().lastId());
    } catch (UncheckedIOException | RefusedException failure) {
      warn(failure);
      return Start.NONE;
    }
  }

  /**
   * Records removals and failures. A missing ledger is created only for a sweep, or for the final
   * usage of a cgroup. Deadlines in a removed tree end with it, unless they are newer than the
   * mark.
   */
  public void record(Cause cause, Report report, long mark) {
    record(cause, report, mark, RunFacts.NONE);
  }

  void record(Cause cause, Report report, long mark, RunFacts run) {
    try {
      recordOrThrow(cause, report.dryRun() ? List.of() : report.results(), mark, run);
    } catch (UncheckedIOException | RefusedException failure) {
      warn(failure);
    }
  }

  void recordOrThrow(Cause cause, List<Result> rows, long mark, RunFacts run) {
    List<Result> notable =
        rows.stream()
            .filter(
                row ->
                    Reports.hasLeft(row)
                        || row.outcome() == Outcome.FAILED
                        || row.outcome() == Outcome.RESTORED
                        || !row.unmounts().isEmpty()
                        || row.usage() != null)
            .toList();
    if (notable.isEmpty()) {
      return;
    }
    writeOrThrow(
        (cause == Cause.SWEEP && store.directory() != null)
            || notable.stream().anyMatch(row -> row.usage() != null),
        ledger -> {
          for (Result row : notable) {
            DeadlineRow ended =
                Reports.hasLeft(row) && mark > 0
                    ? endDeadlines(ledger.entries(), row.path(), mark, run)
                    : null;
            add(
                ledger,
                cause,
                row,
                ended,
                row.motive() == Motive.DEADLINE ? null : run.policyAt().apply(row.path()));
          }
        });
  }

  /**
   * Returns the tree's own deadline, or null. A deadline whose cgroup still exists is kept, so that
   * the cgroup is reaped later. So is one that still protects a directory elsewhere.
   */
  private @Nullable DeadlineRow endDeadlines(
      DeadlineTable entries, BytePath tree, long mark, RunFacts run) {
    DeadlineRow own = entries.get(tree);
    List<DeadlineRow> ended = new ArrayList<>(entries.below(tree));
    if (own != null) {
      ended.add(own);
    }
    ended.removeIf(entry -> entry.id() > mark || stillExists(entry.cgroup()));
    ended.removeIf(
        entry -> entry.due().isAfter(clock.instant()) && run.hasMoved().test(tree, entry));
    ended.forEach(entries::remove);
    return own != null && ended.contains(own) ? own : null;
  }

  /**
   * Adds a row to the history, unless it only repeats why the path stayed the last time. It belongs
   * inside {@link #write}.
   *
   * @param entryId the deadline that the row ends and that is still in the ledger, or 0
   */
  public void add(Ledger ledger, Cause cause, Result row, long entryId) {
    DeadlineRow ended = entryId == 0 ? null : ledger.entries().get(row.path());
    add(ledger, cause, row, ended != null && ended.id() == entryId ? ended : null, null);
  }

  private void add(
      Ledger ledger,
      Cause cause,
      Result row,
      @Nullable DeadlineRow ended,
      @Nullable String policy) {
    Event last =
        row.outcome() == Outcome.FAILED
                || (row.outcome() == Outcome.KEPT && row.unmounts().isEmpty())
            ? ledger.history().last(row.path())
            : null;
    if (last == null
        || last.result().outcome() != row.outcome()
        || last.result().reason() != row.reason()) {
      String rule =
          policy != null || ended == null || cause == Cause.RM
              ? policy
              : "deadline " + Times.exact(ended.due()) + ", set " + Times.exact(ended.scheduled());
      ledger.history().add(event(cause, row, rule), ended == null ? 0 : ended.id());
    }
  }

  private Event event(Cause cause, Result row, @Nullable String rule) {
    Caller caller = Caller.current(watchdog.host());
    return new Event(
        0, clock.instant(), cause.toString(), row, caller.actor(), caller.command(), rule);
  }

  /** Logs and records who set or ended a pin. The pin itself is already stored, or gone. */
  public void recordPin(Cause cause, BytePath path, String detail) {
    Event event = event(cause, Verdict.kept(Reason.PINNED, detail).on(path), null);
    LOG.info("{} {} by {}; {}", cause, path, event.actor(), detail);
    write(false, ledger -> ledger.history().add(event, 0));
  }

  /** Logs who removed these trees or set them aside, and why. It needs no ledger. */
  public void log(Cause cause, Collection<Result> rows) {
    List<Result> gone = rows.stream().filter(Reports::hasLeft).toList();
    if (gone.isEmpty() || !LOG.isInfoEnabled()) {
      return;
    }
    Caller caller = Caller.current(watchdog.host());
    for (Result row : gone) {
      Long entries = row.entries();
      Long bytes = row.bytes();
      LOG.info(
          "{} {}{}{}; {} by {}{}{}",
          row.outcome() == Outcome.SET_ASIDE ? "set aside" : "removed",
          row.path(),
          entries == null || entries == 0 ? "" : ": " + Words.count(entries, "entry", "entries"),
          bytes == null || bytes == 0 ? "" : ", " + Sizes.format(bytes),
          cause,
          caller.actor(),
          row.motive() == null ? "" : " (" + row.motive() + ")",
          row.detail().isEmpty() ? "" : ": " + row.detail());
    }
  }

  private boolean stillExists(@Nullable CgroupBinding cgroup) {
    try {
      return cgroup != null && watchdog.host().files().statusIfPresent(cgroup.path()) != null;
    } catch (SystemException unknown) {
      return true;
    }
  }
}
