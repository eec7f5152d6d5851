package sandboxgc;

import java.util.List;

/** The answer of {@link GcService#events}. */
public interface EventPage {
  /** Returns the events, oldest first. */
  List<Event> events();

  /**
   * Returns whether events after the given id may be missing: the history has been trimmed past it,
   * or the ledger has been replaced by one that has not reached it.
   */
  boolean trimmed();

  /** Returns the id to go on from. */
  long next();
}
