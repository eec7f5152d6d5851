package sandboxgc.internal.ledger;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** What became of paths. Only the newest {@link #MOST_EVENTS} are kept. */
public interface History {
  int MOST_EVENTS = 10_000;

  void add(HistoryRow event);

  /** Returns the newest events at or below a path, oldest first. */
  List<HistoryRow> below(BytePath path, int limit);

  /** Returns the newest event of this very path, or null. */
  @Nullable HistoryRow last(BytePath path);
}
