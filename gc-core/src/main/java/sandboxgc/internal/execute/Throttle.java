package sandboxgc.internal.execute;

import sandboxgc.internal.host.Heartbeat;

/** Spaces a run's deletions evenly, over all its workers. */
public final class Throttle {
  // Sleeps overshoot. The time lost may be made up, within this much.
  private static final long SLACK_NANOS = 20_000_000;

  private final long intervalNanos;
  private long nextTurn = System.nanoTime();

  /** A rate of 0 sets no limit. */
  public Throttle(long perSecond) {
    intervalNanos = perSecond == 0 ? 0 : 1_000_000_000 / perSecond;
  }

  boolean hasLimit() {
    return intervalNanos > 0;
  }

  void pace(Heartbeat heartbeat) {
    heartbeat.beat();
    if (intervalNanos > 0) {
      heartbeat.sleep(takeTurn(System.nanoTime()));
    }
  }

  /** Returns how long to wait. */
  synchronized long takeTurn(long now) {
    long wait = Math.max(nextTurn - now, -SLACK_NANOS);
    nextTurn = now + wait + intervalNanos;
    return wait;
  }
}
