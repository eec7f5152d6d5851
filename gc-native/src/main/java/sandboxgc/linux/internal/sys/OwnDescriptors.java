package sandboxgc.linux.internal.sys;

import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import sandboxgc.internal.host.Heartbeat;

/**
 * Tells the collector's descriptors from those of a program that embeds it. {@link Call} reports
 * every open and close, so nothing else has to.
 *
 * <p>The kernel lists a descriptor before the thread that opened it learns its number, and for a
 * moment after a close has begun. So a reader of {@code /proc/self/fd} calls {@link #awaitCalls}
 * before and after it reads.
 */
public final class OwnDescriptors {
  private static final long OPEN = Long.MAX_VALUE;
  private static final long POLL_NANOS = 100_000;
  // An open that waits for a server has no descriptor yet, and such a close has none any more.
  private static final long MOST_WAIT_NANOS = 1_000_000_000;

  /** The time between two waits, and how many of the calls that began in it have yet to end. */
  private static final class Period {
    final long number;
    final AtomicInteger calls = new AtomicInteger();

    Period(long number) {
      this.number = number;
    }
  }

  private static final Queue<Period> UNFINISHED = new ConcurrentLinkedQueue<>();

  /** For each descriptor, {@link #OPEN} or the period in which its last close began. */
  private static final Map<Integer, AtomicLong> OURS_UNTIL = new ConcurrentHashMap<>();

  /** The same for the low numbers, which nearly every call has. */
  private static final AtomicLong[] LOW =
      Stream.generate(AtomicLong::new).limit(512).toArray(AtomicLong[]::new);

  private static volatile Period current = new Period(1);

  private OwnDescriptors() {}

  static long open(int call, long a, long b, long c, long d) {
    Period period = beginCall();
    long opened = Libc.call(call, a, b, c, d);
    if (opened >= 0) {
      oursUntil((int) opened).set(OPEN);
    }
    period.calls.decrementAndGet();
    return opened;
  }

  static long close(int call, long descriptor) {
    Period period = beginCall();
    oursUntil((int) descriptor).set(period.number);
    long result = Libc.call(call, descriptor);
    period.calls.decrementAndGet();
    return result;
  }

  private static Period beginCall() {
    while (true) {
      Period period = current;
      period.calls.incrementAndGet();
      if (period == current) {
        return period;
      }
      // A reader may already have found that period finished.
      period.calls.decrementAndGet();
    }
  }

  private static AtomicLong oursUntil(int descriptor) {
    return descriptor >= 0 && descriptor < LOW.length
        ? LOW[descriptor]
        : OURS_UNTIL.computeIfAbsent(descriptor, any -> new AtomicLong());
  }

  /** Waits for the calls that are under way. Returns the moment for {@link #wasOursSince}. */
  public static long awaitCalls(Heartbeat heartbeat) {
    long ended = endPeriod();
    long start = System.nanoTime();
    for (Period period : List.copyOf(UNFINISHED)) {
      while (period.calls.get() > 0 && System.nanoTime() - start < MOST_WAIT_NANOS) {
        heartbeat.sleep(POLL_NANOS);
      }
      // A call that hangs is waited for only once.
      UNFINISHED.remove(period);
    }
    return ended;
  }

  private static synchronized long endPeriod() {
    Period ended = current;
    current = new Period(ended.number + 1);
    UNFINISHED.add(ended);
    return ended.number;
  }

  /** Returns false for every descriptor that somebody else has had open since that moment. */
  public static boolean wasOursSince(int descriptor, long moment) {
    return oursUntil(descriptor).get() > moment;
  }
}
