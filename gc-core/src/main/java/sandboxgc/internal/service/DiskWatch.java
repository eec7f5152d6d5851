package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;

/**
 * Follows one filesystem by measuring, from above a high mark down to a low one. It stops the
 * removals if they free nothing, or keep failing. Thread-safe.
 */
final class DiskWatch {
  private static final int MOST_FAILURES_IN_A_ROW = 3;
  private static final long SETTLING_NANOS = 500_000_000;

  private final Node node;
  private final ManagedRoot place;
  private final FreedSpace freed;
  private final AtomicBoolean isOutdated = new AtomicBoolean();
  private DiskUsage usage;
  private @Nullable String whyStopped;
  private int failuresInARow;
  private String lastFailure = "";

  /** Whether the last measurement prevented a removal. The planner must then get the same one. */
  private boolean hasRefused;

  DiskWatch(Node node, ManagedRoot place, Disk found) {
    this.node = node;
    this.place = place;
    usage = found.usage();
    whyStopped = found.stopped();
    freed = new FreedSpace(usage);
  }

  /** Returns the disk as it is now. */
  Disk measured() {
    synchronized (this) {
      if (hasRefused) {
        hasRefused = false;
        return new Disk(usage, true, whyStopped);
      }
    }
    isOutdated.set(true);
    StepResult<DiskUsage> now = node.watchdog().workers(place.options()).call(this::measure);
    synchronized (this) {
      if (now instanceof StepResult.Stopped<DiskUsage> stopped) {
        whyStopped = stopped.verdict().detail();
      }
      return new Disk(usage, true, whyStopped);
    }
  }

  private DiskUsage measure(Heartbeat heartbeat) throws SystemException {
    DiskUsage now =
        RootScan.measure(node.files(), place.path(), isOutdated.getAndSet(false), heartbeat);
    synchronized (this) {
      usage = now;
    }
    return now;
  }

  /** Measures, and returns whether the disk is still too full for a root, and removals help. */
  boolean needsRoom(SweptRoot root, Heartbeat heartbeat) throws SystemException {
    boolean needed = !isStopped() && helps(root, heartbeat) && !keepsFailing();
    synchronized (this) {
      hasRefused = !needed;
    }
    return needed;
  }

  private synchronized boolean isStopped() {
    return whyStopped != null;
  }

  private boolean helps(SweptRoot root, Heartbeat heartbeat) throws SystemException {
    DiskUsage now = measure(heartbeat);
    synchronized (this) {
      if (!root.needsRoom(now)
          || !freed.isFruitless(now, requireNonNull(root.policy().watermarks()))) {
        return root.needsRoom(now);
      }
    }
    heartbeat.sleep(SETTLING_NANOS);
    isOutdated.set(true);
    DiskUsage soonAfter = measure(heartbeat);
    String why;
    synchronized (this) {
      if (!root.needsRoom(soonAfter) || freed.isChanging(now, soonAfter)) {
        return root.needsRoom(soonAfter);
      }
      why = freed.describe(soonAfter, lastFailure);
      whyStopped = why;
    }
    node.stops().add(root.disk(), soonAfter, freed.expected(), why, heartbeat);
    return false;
  }

  /**
   * Stops after a few failures, since a fault that all trees share, such as a before-delete that
   * needs room, would unmount every tree and delete none.
   */
  private synchronized boolean keepsFailing() {
    if (failuresInARow >= MOST_FAILURES_IN_A_ROW) {
      whyStopped =
          "stopped, since "
              + failuresInARow
              + " removals in a row failed after they had begun: "
              + lastFailure;
    }
    return whyStopped != null;
  }

  synchronized void failedMidway(Verdict why) {
    failuresInARow++;
    lastFailure = why.detail();
  }

  /** The sandbox is lost, so it should have freed its size. */
  synchronized void deletedInPart(TreeSize size, Verdict why) {
    failedMidway(why);
    isOutdated.set(true);
    freed.deletedInPart(size);
  }

  synchronized void removed(TreeSize size) {
    failuresInARow = 0;
    lastFailure = "";
    isOutdated.set(true);
    freed.removed(size);
  }
}
