package sandboxgc;

import java.time.Instant;

/** One row of the history. */
public interface Event {
  /** Returns when it happened. */
  Instant at();

  /** Returns what asked for the removal, such as {@code rm}, {@code sweep} or {@code deadline}. */
  String cause();

  /** Returns what became of the path. */
  Result result();
}
