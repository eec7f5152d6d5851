package sandboxgc.linux.internal.sys;

import java.util.ArrayList;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import sandboxgc.internal.host.Heartbeat;

/**
 * Tells the collector's descriptors from those of a program that embeds it. {@link Call} reports
 * every open and close, so nothing else has to.
 *
 * <p>The kernel lists a descriptor before the thread that opened it learns its number, and for a
 * moment after a close has begun. So a reader of {@code /proc/self/fd} calls {@link #beforeReading}
 * and {@link #afterReading}, which wait for the calls that are under way.
 */
public final class OwnDescriptors {
  private static final long OPEN = Long.MAX_VALUE;
  private static final long POLL_NANOS = 100_000;
  // An open that waits for a server has no descriptor yet, and such a close has none any more.
  private static final long MOST_WAIT_NANOS = 1_000_000_000;

  private static final AtomicLong CLOCK = new AtomicLong();
  private static final Set<Long> UNDER_WAY = ConcurrentHashMap.newKeySet();

  /** For each number, {@link #OPEN} or the tick of the clock at which its last close began. */
  private static final Map<Integer, Long> OURS_UNTIL = new ConcurrentHashMap<>();

  private OwnDescriptors() {}

  static long open(int call, long a, long b, long c, long d, long e) {
    Long tick = CLOCK.incrementAndGet();
    UNDER_WAY.add(tick);
    long opened = Libc.call(call, a, b, c, d, e);
    if (opened >= 0) {
      OURS_UNTIL.put((int) opened, OPEN);
    }
    UNDER_WAY.remove(tick);
    return opened;
  }

  static long close(int call, long descriptor) {
    Long tick = CLOCK.incrementAndGet();
    UNDER_WAY.add(tick);
    // A later tick than the one above: a reader that finds it too early finds this call under way.
    OURS_UNTIL.put((int) descriptor, CLOCK.incrementAndGet());
    long result = Libc.call(call, descriptor, 0, 0);
    UNDER_WAY.remove(tick);
    return result;
  }

  /** Returns the moment to give to {@link #wasOursSince}. */
  public static long beforeReading(Heartbeat heartbeat) {
    long now = CLOCK.get();
    awaitCallsUnderWay(heartbeat);
    return now;
  }

  public static void afterReading(Heartbeat heartbeat) {
    awaitCallsUnderWay(heartbeat);
  }

  /** Returns false for every descriptor that somebody else has had open since that moment. */
  public static boolean wasOursSince(int descriptor, long moment) {
    return OURS_UNTIL.getOrDefault(descriptor, 0L) > moment;
  }

  private static void awaitCallsUnderWay(Heartbeat heartbeat) {
    long start = System.nanoTime();
    for (Long call : new ArrayList<>(UNDER_WAY)) {
      while (UNDER_WAY.contains(call) && System.nanoTime() - start < MOST_WAIT_NANOS) {
        heartbeat.sleep(POLL_NANOS);
      }
      // One that hangs is waited for only once.
      UNDER_WAY.remove(call);
    }
  }
}
