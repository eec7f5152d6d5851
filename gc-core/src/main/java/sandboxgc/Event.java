package sandboxgc;

import java.time.Instant;

/** One row of the history. */
public interface Event {
  /** Returns its number in the ledger, which is higher than that of any earlier event. */
  long id();

  /** Returns when it happened. */
  Instant at();

  /** Returns what asked for the removal, such as {@code rm}, {@code sweep} or {@code deadline}. */
  String cause();

  /** Returns what became of the path. */
  Result result();
}
