package sandboxgc.internal.execute;

import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import sandboxgc.Options;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Heartbeat;

/** What has been deleted of one tree. */
final class DeletionCount implements Deletion {
  private static final int REPORTED_AT_ONCE = 256;

  private final Options options;
  private final Throttle throttle;
  private final LongAdder ofRun;
  private final AtomicLong entries = new AtomicLong();
  private final AtomicLong bytes = new AtomicLong();
  private long reported;
  private volatile boolean renamed;

  DeletionCount(Options options, Throttle throttle, LongAdder ofRun) {
    this.options = options;
    this.throttle = throttle;
    this.ofRun = ofRun;
  }

  @Override
  public boolean clearsImmutable() {
    return options.clearImmutable();
  }

  @Override
  public boolean countsBytes() {
    return options.countBytes();
  }

  @Override
  public void pace(Heartbeat heartbeat) {
    throttle.pace(heartbeat);
  }

  @Override
  public void removed(long freed) {
    if (entries.incrementAndGet() % REPORTED_AT_ONCE == 0 || throttle.hasLimit()) {
      report();
    }
    if (freed != 0) {
      bytes.addAndGet(freed);
    }
  }

  /** Adds to the run's count what it lacks. */
  synchronized void report() {
    long now = entries.get();
    ofRun.add(now - reported);
    reported = now;
  }

  void renamed() {
    renamed = true;
  }

  /** Returns whether the tree has lost its name or an entry. */
  boolean hasBegun() {
    return renamed || entries.get() > 0;
  }

  long entries() {
    return entries.get();
  }

  @Nullable Long bytes() {
    return options.countBytes() ? bytes.get() : null;
  }
}
