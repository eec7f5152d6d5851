package sandboxgc.internal.ledger;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;

/**
 * Records one sweep or removal while it runs, so that a long run can be followed and a kill loses
 * little. One thread uses it.
 */
public final class RunRecord {
  private static final long PERIOD_NANOS = 1_000_000_000;

  private final Recorder recorder;
  private final Cause cause;
  private final long mark;
  private final Recorder.RunFacts run;
  private final Set<BytePath> logged = new HashSet<>();
  private final List<Result> waiting = new ArrayList<>();
  private final Set<BytePath> written = new HashSet<>();
  private long lastNanos = System.nanoTime();
  private boolean refused;

  /** Deadlines with ids above the mark are newer than the run, and do not end with its trees. */
  public RunRecord(Recorder recorder, Cause cause, long mark) {
    this(recorder, cause, mark, Recorder.RunFacts.NONE);
  }

  public RunRecord(Recorder recorder, Cause cause, long mark, Recorder.RunFacts run) {
    this.run = run;
    this.recorder = recorder;
    this.cause = cause;
    this.mark = mark;
  }

  /**
   * Takes the final rows of trees that have just been removed or set aside. It is called often,
   * also with none.
   */
  public void add(List<Result> rows) {
    log(rows);
    if (refused) {
      return;
    }
    waiting.addAll(rows);
    if (waiting.isEmpty() || System.nanoTime() - lastNanos < PERIOD_NANOS) {
      return;
    }
    try {
      recorder.recordOrThrow(cause, waiting, mark, run);
      waiting.forEach(row -> written.add(row.path()));
    } catch (UncheckedIOException | RefusedException failure) {
      // The run may yet make room on a full disk. If not, its end gives the warning.
      refused = true;
    }
    waiting.clear();
    lastNanos = System.nanoTime();
  }

  /** Records the rest. */
  public void finish(Report report) {
    log(report.results());
    List<Result> rest =
        report.results().stream().filter(row -> !written.contains(row.path())).toList();
    recorder.record(cause, new Report(report.dryRun(), rest), mark, run);
  }

  private void log(List<Result> rows) {
    recorder.log(cause, rows.stream().filter(row -> logged.add(row.path())).toList());
  }
}
