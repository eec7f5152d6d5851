package sandboxgc.internal.ledger;

import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;

/** What became of paths. Only the newest {@link #MOST_EVENTS} are kept. */
public interface History {
  int MOST_EVENTS = 10_000;

  void add(HistoryRow event);

  /** Returns the newest events at or below a path, oldest first. */
  List<HistoryRow> below(BytePath path, int limit);

  /** Returns the newest event of this very path, or null. */
  @Nullable HistoryRow last(BytePath path);

  /**
   * Returns the events of the trees that were set aside from a path, oldest first. They are kept
   * under where each lay, since another tree may have had the name by then.
   */
  default List<HistoryRow> ofSetAside(BytePath path) {
    return below(path.parent(), MOST_EVENTS).stream()
        .filter(
            event ->
                AsideDirectory.isLocation(event.result().path())
                    && AsideDirectory.describe(event.result().path(), null).path().equals(path))
        .toList();
  }

  /**
   * Returns the oldest events at or below a path with ids above {@code after}, up to {@code last}.
   */
  List<HistoryRow> between(long after, long last, BytePath path, int limit);

  /** Returns the id of the oldest event that is kept, or 0. */
  long firstId();

  /** Returns the id of the newest event, or 0. */
  long lastId();

  /** Waits while this is the newest id. Only this process's own events end the wait early. */
  void awaitEventAfter(long id, Duration most) throws InterruptedException;
}
