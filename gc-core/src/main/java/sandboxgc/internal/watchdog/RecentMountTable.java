package sandboxgc.internal.watchdog;

import org.jspecify.annotations.Nullable;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.mount.MountTable;

/**
 * The mount table, for questions that are asked at every step. However large the table is, reading
 * it takes a fortieth of the time at most. Thread-safe.
 */
final class RecentMountTable {
  private static final long USUAL_AGE_NANOS = 1_000_000_000;
  private static final int REST_PER_READ = 40;

  private record Reading(@Nullable MountTable table, long at, long took) {}

  private final Host host;
  private volatile @Nullable Reading last;

  RecentMountTable(Host host) {
    this.host = host;
  }

  /** Returns a table that may be a second old, or null if it cannot be read. */
  @Nullable MountTable recent() {
    return noOlderThan(USUAL_AGE_NANOS);
  }

  /** Like {@link #recent}, for an answer that fails a step. */
  @Nullable MountTable newest() {
    return noOlderThan(0);
  }

  /** Takes a table that somebody else has read, unless its own is newer. */
  synchronized void adopt(MountTable table, long at) {
    Reading before = last;
    if (before != null && at - before.at() > 0) {
      last = new Reading(table, at, before.took());
    }
  }

  private @Nullable MountTable noOlderThan(long nanos) {
    Reading reading = last;
    if (reading == null
        || System.nanoTime() - reading.at() > Math.max(nanos, REST_PER_READ * reading.took())) {
      reading = replace(reading);
    }
    return reading.table();
  }

  private synchronized Reading replace(@Nullable Reading old) {
    Reading reading = last;
    if (reading == null || (old != null && reading.at() == old.at())) {
      long from = System.nanoTime();
      MountTable table = read();
      long now = System.nanoTime();
      reading = new Reading(table, now, now - from);
      last = reading;
    }
    return reading;
  }

  private @Nullable MountTable read() {
    try {
      return host.mountTable();
    } catch (RefusedException unreadable) {
      // A step in a hung mount then waits for its own timeout.
      return null;
    }
  }
}
