package sandboxgc.internal.watchdog;

/**
 * How many workers a run may have. A few keep the cores busy on a local disk. Where each step waits
 * for a server, it takes many to hide the round trips. For one thread at a time.
 */
final class WorkerCount {
  // A cached local file takes a few microseconds, and a round trip to a server some hundreds.
  private static final long SLOW_NANOS = 200_000;
  private static final long FAST_NANOS = 50_000;
  private static final long CPU_NANOS_PER_SLOW_STEP = 50_000;
  // On a local disk, one slow spell is more likely the JVM loading classes.
  private static final int SLOW_SPELLS_IF_LOCAL = 3;

  private final int usual;
  private final int most;
  private final int cores;
  private long leastSlowLatency = Long.MAX_VALUE;
  private int now;
  private int slowSpells;

  WorkerCount(int usual, int most, int cores) {
    this.cores = cores;
    this.usual = usual;
    this.most = most;
    now = usual;
  }

  int now() {
    return now;
  }

  /**
   * Takes what happened in one spell of time. Workers that are stuck, idle or held back by a rate
   * limit are not among the {@code working}: more of them would not help.
   *
   * @param steps that those have made together
   * @param remote whether they are in a filesystem with a server
   */
  void follow(int working, long steps, long spellNanos, boolean remote) {
    long latency = steps == 0 ? 0 : spellNanos * working / steps;
    slowSpells = latency > SLOW_NANOS && 2 * working > now ? slowSpells + 1 : 0;
    if (slowSpells >= (remote ? 1 : SLOW_SPELLS_IF_LOCAL)) {
      // Once the cores are full, steps slow down by waiting for them, so the least latency counts.
      leastSlowLatency = Math.min(leastSlowLatency, latency);
      long fillingTheCores = cores * leastSlowLatency / CPU_NANOS_PER_SLOW_STEP;
      now = (int) Math.min(most, Math.max(now, fillingTheCores));
    } else if (steps > 0 && latency < FAST_NANOS) {
      now = Math.max(usual, now / 2);
      leastSlowLatency = Long.MAX_VALUE;
    }
  }
}
