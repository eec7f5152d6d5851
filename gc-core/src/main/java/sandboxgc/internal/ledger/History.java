package sandboxgc.internal.ledger;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Event;

/**
 * What became of paths. Events are kept for {@link #KEPT_FOR}. Beyond {@link #MOST_EVENTS}, those
 * of the largest runs are dropped first, but never one of the newest {@link #ALWAYS_KEPT}.
 */
public interface History {
  Duration KEPT_FOR = Duration.ofDays(90);
  int MOST_EVENTS = 100_000;
  int ALWAYS_KEPT = 10_000;

  /**
   * Stores an event under the next id.
   *
   * @param entryId the deadline that it ended, or 0
   */
  void add(Event event, long entryId);

  /** Returns the newest events at or below a path, oldest first. */
  List<Event> below(BytePath path, int limit);

  /**
   * Returns the newest events since a time that tell what became of a path, oldest first: those at
   * or below it, and those that deleted, set aside, restored, pinned or unpinned a directory above
   * it.
   */
  List<Event> about(BytePath path, Instant since, int limit);

  /** Returns the newest event of this very path that is not a pin or an unpin, or null. */
  @Nullable Event last(BytePath path);

  /** Returns the event that ended a deadline, or null. */
  @Nullable Event endOf(DeadlineRow entry);

  /**
   * Returns the events of the trees that were set aside from a path, oldest first. They are stored
   * under the set-aside location, since the original name may have been reused.
   */
  List<Event> ofSetAside(BytePath path);

  /** Returns the events of a path's trash that a later run has found, oldest first. */
  List<Event> ofTrash(BytePath path);

  /**
   * Returns the oldest events at or below a path with ids above {@code after}, up to {@code last}.
   */
  List<Event> between(long after, long last, BytePath path, int limit);

  /** Returns whether an event with an id above {@code after}, up to {@code last}, was dropped. */
  boolean hasGap(long after, long last);

  /** Returns the id of the newest event, or 0. */
  long lastId();

  /** Waits while this is the newest id. Only this process's own events end the wait early. */
  void awaitEventAfter(long id, Duration most) throws InterruptedException;
}
