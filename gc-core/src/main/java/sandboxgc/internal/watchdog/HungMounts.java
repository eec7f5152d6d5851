package sandboxgc.internal.watchdog;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.Collections;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Probe;
import sandboxgc.internal.host.WorkerName;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Keeps workers out of filesystems that have stopped answering. It outlives a run, so one hung
 * mount costs one probe, and a few threads if it hangs after that was answered.
 *
 * <p>A filesystem is known by its device number. Whatever is stuck in it holds its superblock, so
 * the number is not given to a new mount at the same path.
 */
public final class HungMounts {
  private static final int ENOUGH_IF_REMOTE = 3;
  // On a local filesystem a stall more likely concerns one file, so more workers must be stuck
  // before the whole filesystem counts as hung.
  private static final int ENOUGH_IF_LOCAL = 8;
  private final Host host;
  private final RecentMountTable tables;
  private final Map<Thread, String> deviceOfStuck = new ConcurrentHashMap<>();
  private final Map<String, ProbedFilesystem> probed = new ConcurrentHashMap<>();

  public HungMounts(Host host) {
    this.host = host;
    tables = new RecentMountTable(host);
  }

  void share(MountTable table, long readAt) {
    tables.adopt(table, readAt);
  }

  /** Returns the nearest network or FUSE mount that a path into this mount leads through. */
  static @Nullable Mount servedOnTheWayTo(@Nullable Mount mount) {
    while (mount != null && !hasServer(mount)) {
      mount = holderOf(mount);
    }
    return mount;
  }

  private static boolean hasServer(Mount mount) {
    // Most other types that are not known to be local are the kernel's own.
    String type = mount.row().type();
    return mount.row().isNetwork()
        || type.equals("virtiofs")
        || (type.startsWith("fuse") && !type.equals("fusectl"));
  }

  private static @Nullable Mount holderOf(Mount mount) {
    while (mount.coversParent()) {
      mount = requireNonNull(mount.parent());
    }
    return mount.parent();
  }

  /** Notes a worker that is stuck where {@link #mountFor} said that it would be. */
  void add(Thread worker, Mount expected, String activity, BytePath path) {
    // A local mount may have been covered just before the worker entered it. One with a server may
    // have been replaced since.
    Mount now = hasServer(expected) ? null : mountFor(tables.newest(), activity, path);
    deviceOfStuck.put(worker, (now == null ? expected : now).row().device());
  }

  /** Returns the mount in which this is done, or null if the mount table is unreadable. */
  @Nullable Mount mountFor(String activity, BytePath path) {
    return mountFor(tables.recent(), activity, path);
  }

  private static @Nullable Mount mountFor(
      @Nullable MountTable table, String activity, BytePath path) {
    if (table == null) {
      return null;
    }
    return activity.equals(Heartbeat.LOOK_UP) ? table.holding(path) : table.visibleAt(path);
  }

  /**
   * Returns why a worker must not do this in the mount that {@link #mountFor} gave, or null. It may
   * wait for a probe, up to the timeout.
   */
  @Nullable String obstacle(
      Mount mount, String activity, BytePath path, Duration timeout, Heartbeat heartbeat) {
    if (obstacleIn(mount, activity, path, timeout, heartbeat) == null) {
      return null;
    }
    // The usual cure is a new mount at the same path.
    Mount now = mountFor(tables.newest(), activity, path);
    return now == null ? null : obstacleIn(now, activity, path, timeout, heartbeat);
  }

  private @Nullable String obstacleIn(
      Mount mount, String activity, BytePath path, Duration timeout, Heartbeat heartbeat) {
    if (holdsEnoughWorkers(mount)) {
      return mount + " has stopped answering";
    }
    Mount served = servedOnTheWayTo(mount);
    if (served == null) {
      return null;
    }
    String unanswered = whyUnanswered(served, timeout, heartbeat);
    if (unanswered != null) {
      return unanswered;
    }
    int earlier = host.mounts().endedCollectorWith(WorkerName.of(served, activity, path));
    return earlier == 0
        ? null
        : "an earlier run, pid " + earlier + ", still waits there for " + served;
  }

  private boolean holdsEnoughWorkers(Mount mount) {
    if (deviceOfStuck.isEmpty()) {
      return false;
    }
    deviceOfStuck.keySet().removeIf(worker -> !worker.isAlive());
    return Collections.frequency(deviceOfStuck.values(), mount.row().device())
        >= (mount.row().mayHang() ? ENOUGH_IF_REMOTE : ENOUGH_IF_LOCAL);
  }

  /** Asks the outermost mount first, as the way to the others leads through it. */
  private @Nullable String whyUnanswered(Mount mount, Duration timeout, Heartbeat heartbeat) {
    Mount outer = servedOnTheWayTo(holderOf(mount));
    String unanswered = outer == null ? null : whyUnanswered(outer, timeout, heartbeat);
    if (unanswered != null) {
      return unanswered;
    }
    ProbedFilesystem filesystem =
        probed.computeIfAbsent(mount.row().device(), device -> new ProbedFilesystem(host.mounts()));
    Probe stuck = filesystem.unanswered(mount, timeout, heartbeat);
    return stuck == null
        ? null
        : mount
            + " has stopped answering; its probe, pid "
            + stuck.pid()
            + ", has made no progress for "
            + Durations.format(timeout);
  }
}
