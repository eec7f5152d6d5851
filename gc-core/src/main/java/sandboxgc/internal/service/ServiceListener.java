package sandboxgc.internal.service;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.inspect.RootSweep;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.observe.Node;

/** Hears what a {@link Service} does, on the thread that did it. */
public interface ServiceListener {
  ServiceListener NONE = new ServiceListener() {};

  /** Hears one attempt at a deadline, once the ledger has it. */
  default void attempted(DeadlineRow entry, Result result) {}

  /** Hears the report of a removal by hand, or of a batch of deadlines. */
  default void collected(Report report) {}

  default void swept(RootSweep sweep) {}

  /**
   * Hears that a sweep or a job of the timer has ended.
   *
   * @param success the time up to which all has succeeded, or null if something has failed
   * @param roots null unless it covered all of them
   */
  default void roundEnded(@Nullable Instant success, @Nullable List<BytePath> roots) {}

  /** Hears that a call which may have changed something is about to return. */
  default void finished(Node node) {}

  /** Hears that it is time to read what other processes have done, as it is at each interval. */
  default void upkeep() {}
}
