package sandboxgc.internal.host;

import java.util.concurrent.CancellationException;
import java.util.function.Consumer;
import java.util.function.Supplier;
import sandboxgc.BytePath;

/** How a step that may block shows progress, and learns that it must stop. */
public interface Heartbeat {
  /** For work that cannot hang, done on the caller's own thread. */
  Heartbeat UNWATCHED = new UnwatchedHeartbeat();

  /** The activity that concerns a name alone, and so not what may be mounted on it. */
  String LOOK_UP = "look up";

  /**
   * Records progress. Once the step has timed out or been cancelled this throws {@link
   * CancellationException}, so that a thread that wakes up late changes nothing more.
   */
  void beat();

  /** Beats, and names what is done next and to what, for the report of a timeout. */
  void at(String activity, BytePath path);

  /**
   * Like {@link #at}, for work inside the filesystem at {@code path}. If that filesystem has a
   * server, this first waits until a {@link Probe} has been answered. If it is known to hang, the
   * step times out at once rather than lose another thread to it.
   */
  void inside(String activity, BytePath path);

  /** Sleeps without being taken for stuck. */
  void sleep(long nanos);

  /** Runs a wait that has its own deadline, and so must not count against this step's. */
  <T> T excused(Supplier<T> wait);

  /** Returns whether a worker has, or soon will have, nothing to do. */
  boolean hasSpareWorker();

  /** Has a spare worker help with this step, under the same deadline. It may never get to it. */
  void askForHelp(Consumer<Heartbeat> help);
}
