package sandboxgc.internal.liveness;

import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.mount.LocationIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * Shares one {@link MachineSnapshot} among the workers of a batch, and takes a new one when it is
 * too old.
 */
public final class SnapshotCache {
  /** For this long, a snapshot counts as just taken. */
  public static final long SHORTEST_LIFE_NANOS = 250_000_000;

  private static final long LONGEST_LIFE_NANOS = 2_000_000_000;
  // A snapshot is used for a multiple of its cost, which bounds the share of a run spent on scans.
  private static final int USUAL_MULTIPLE = 25;
  private static final int LEAST_MULTIPLE = 4;

  private final Host host;
  private final Workers workers;
  private final Collection<BytePath> trees;
  private @Nullable StepResult<MachineSnapshot> latest;
  private volatile @Nullable LocationIndex index;
  private final AtomicLong notBefore = new AtomicLong(System.nanoTime());
  private long taken;
  private long begun;
  private long expiry;

  public SnapshotCache(Host host, Workers workers, Collection<BytePath> trees) {
    this.host = host;
    this.workers = workers;
    this.trees = trees;
  }

  /** Returns a cache whose snapshots tell of each entry below a directory by itself. */
  public static SnapshotCache ofEachEntryIn(
      Host host, Workers workers, MountTable table, BytePath directory) {
    SnapshotCache cache = new SnapshotCache(host, workers, List.of());
    cache.index = LocationIndex.ofEachEntryIn(table, directory);
    return cache;
  }

  /** Returns a recent snapshot, or why there is none. */
  public StepResult<MachineSnapshot> look(Heartbeat heartbeat) {
    return heartbeat.excused(this::recent);
  }

  /** Like {@link #look}, for a step that no EBUSY guards: the snapshot has only just been taken. */
  public StepResult<MachineSnapshot> lookAfresh(Heartbeat heartbeat) {
    return heartbeat.excused(this::fresh);
  }

  /** Discards the snapshot, unless its scan began after this {@link System#nanoTime}. */
  public void dropIfBegunBefore(long nanos) {
    notBefore.accumulateAndGet(nanos, (one, other) -> one - other > 0 ? one : other);
  }

  private synchronized StepResult<MachineSnapshot> fresh() {
    if (System.nanoTime() - taken > SHORTEST_LIFE_NANOS) {
      latest = null;
    }
    return recent();
  }

  private synchronized StepResult<MachineSnapshot> recent() {
    if (latest == null || System.nanoTime() - expiry > 0 || begun - notBefore.get() < 0) {
      // Dropped first, so that two large snapshots are not in memory at once.
      latest = null;
      latest = take();
    }
    return latest;
  }

  private StepResult<MachineSnapshot> take() {
    AtomicLong lastStart = new AtomicLong(System.nanoTime());
    StepResult<MachineSnapshot> look =
        new ProcessLook(host, workers)
            .take(
                heartbeat -> {
                  lastStart.set(System.nanoTime());
                  return new MachineSnapshot(host, this::index, heartbeat);
                });
    long start = lastStart.get();
    if (look instanceof StepResult.Done<MachineSnapshot> done) {
      workers.share(done.value().mountIndex().table(), start);
    }
    long end = System.nanoTime();
    taken = end;
    begun = start;
    long cost = end - start;
    long usual = Math.max(SHORTEST_LIFE_NANOS, Math.min(LONGEST_LIFE_NANOS, USUAL_MULTIPLE * cost));
    expiry = end + Math.max(usual, LEAST_MULTIPLE * cost);
    return look;
  }

  private LocationIndex index(MountTable table) {
    LocationIndex last = index;
    LocationIndex current = last == null ? new LocationIndex(table, trees) : last.updatedFor(table);
    index = current;
    return current;
  }
}
