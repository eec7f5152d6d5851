package sandboxgc.internal.host;

import java.time.Duration;

/**
 * A small process that asks a filesystem one question. If the server never answers, that process is
 * stuck in the place of a thread of the collector. Thread-safe.
 */
public interface Probe {
  /** What has become of the question. */
  enum State {
    WAITING,
    /** The filesystem replied, if only with an error. */
    ANSWERED,
    /** The process is gone, and nobody saw whether it got a reply. */
    GONE
  }

  long pid();

  /** Returns how long ago it asked. Another collector may have started it. */
  Duration age();

  /** Waits no longer than this for the process to end. It may return sooner. */
  State await(long nanos);

  /** Gives up the wait. The process runs on, for later runs to find. */
  void release();
}
