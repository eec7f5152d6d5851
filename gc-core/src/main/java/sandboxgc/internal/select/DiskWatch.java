package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.RemovedLinks;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * Follows one filesystem from above the high mark down to the low one, for a sweep or for
 * deadlines: by measuring, or in a dry run by estimate. Thread-safe.
 */
final class DiskWatch {
  /** On ext4 even an empty directory has a block, which is no reason to take a sandbox early. */
  private static final long NEGLIGIBLE_DIRECTORY_BYTES = 1 << 20;

  private static final int MOST_FAILURES_IN_A_ROW = 3;
  private static final long SETTLING_NANOS = 500_000_000;

  private final HostFiles files;
  private final FruitlessStops stops;
  private final BytePath place;
  private final @Nullable Watermarks marks;
  private final boolean estimates;
  private final Map<BytePath, TreeSize> expected = new ConcurrentHashMap<>();
  private final RemovedLinks linksGone = new RemovedLinks(Integer.MAX_VALUE);
  private final FreedSpace freed;
  private @Nullable String whyStopped;
  private final DiskUsage first;
  private DiskUsage usage;
  private int failuresInARow;
  private boolean outdated;
  private boolean underPressure;

  /** Measures the filesystem of a resolved directory. Without marks there is never pressure. */
  DiskWatch(
      Node node, BytePath place, @Nullable Watermarks marks, boolean estimates, Heartbeat heartbeat)
      throws SystemException {
    files = node.files();
    stops = node.stops();
    this.place = place;
    this.marks = marks;
    this.estimates = estimates;
    usage = measure(files, place, false, heartbeat);
    first = usage;
    underPressure = marks != null && marks.isTripped(usage);
    freed = new FreedSpace(usage);
    whyStopped =
        underPressure && !requireNonNull(marks).needsInodes(usage)
            ? stops.find(place, usage, heartbeat)
            : null;
  }

  static DiskUsage measure(
      HostFiles files, BytePath place, boolean afterRemoval, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("measure", place);
    try (Directory directory = files.open(place)) {
      return afterRemoval ? directory.settledUsage(heartbeat) : directory.usage();
    }
  }

  /** Returns the last measurement or estimate. */
  synchronized DiskUsage usage() {
    return usage;
  }

  /**
   * Returns whether the disk was past the high mark, and has not been seen at the low one since.
   */
  synchronized boolean isUnderPressure() {
    return underPressure;
  }

  /**
   * Measures again, and returns whether the disk is still under pressure, and removals still help.
   */
  boolean needsRoom(Heartbeat heartbeat) throws SystemException {
    boolean afterRemoval;
    synchronized (this) {
      if (!underPressure || whyStopped != null) {
        return false;
      }
      afterRemoval = outdated;
      outdated = false;
    }
    DiskUsage now = estimates ? usage() : measure(files, place, afterRemoval, heartbeat);
    synchronized (this) {
      usage = now;
      underPressure = requireNonNull(marks).needsRoom(now);
      if (!underPressure || estimates || !freed.isFruitless(now, marks)) {
        return underPressure;
      }
    }
    heartbeat.sleep(SETTLING_NANOS);
    DiskUsage soonAfter = measure(files, place, true, heartbeat);
    String why;
    synchronized (this) {
      usage = soonAfter;
      underPressure = requireNonNull(marks).needsRoom(soonAfter);
      if (!underPressure || freed.isChanging(now, soonAfter)) {
        return underPressure;
      }
      why = freed.describe(soonAfter);
      whyStopped = why;
    }
    stops.add(place, soonAfter, freed.expected(), why, heartbeat);
    return false;
  }

  /** Measures again, and returns what keeps the disk above its low mark, or null. */
  @Nullable String shortfall(Workers workers) {
    StepResult<Boolean> needed =
        isUnderPressure() ? workers.call(this::needsRoom) : new StepResult.Done<>(false);
    if (needed instanceof StepResult.Stopped<Boolean> stopped) {
      return stopped.verdict().detail();
    }
    synchronized (this) {
      return underPressure
          ? requireNonNull(marks).describe(estimates ? first : usage, usage)
              + (whyStopped == null ? "" : "; " + whyStopped)
          : null;
    }
  }

  /**
   * Returns whether removing this tree would free what the disk is short of, alone or together with
   * others.
   */
  boolean isEasedBy(OpenTree tree, TreesThatFreeTogether sharers, Heartbeat heartbeat)
      throws SystemException {
    if (tree.ownFiles().status() == null || !isOnThisDisk(tree.parent(), heartbeat)) {
      return false;
    }
    TreeSize size = TreeSize.of(tree, heartbeat);
    // The directory beneath a mounted sandbox is one inode, which is no reason to take that early.
    boolean eases =
        size.freeableBytes() > size.directoryBytes()
            || size.directoryBytes() > NEGLIGIBLE_DIRECTORY_BYTES
            || (requireNonNull(marks).needsInodes(usage())
                && (!tree.isMountPoint() || size.entries() > 1))
            || sharers.contains(tree.path(), size, heartbeat);
    if (eases) {
      expected.put(tree.path(), estimates ? size : size.withoutShared());
    }
    return eases;
  }

  /**
   * A scheduled tree can lie beyond a mount. A bind shares only the device with the disk, and a
   * btrfs subvolume only the mount.
   */
  private boolean isOnThisDisk(Directory directory, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("measure", place);
    try (Directory disk = files.open(place)) {
      return disk.mountId() == directory.mountId()
          || disk.status().device() == directory.status().device();
    }
  }

  /** Notes a tree that is about to be removed. */
  void expect(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    if (estimates && isUnderPressure() && !expected.containsKey(tree.path())) {
      expected.put(tree.path(), TreeSize.of(tree, heartbeat));
    }
  }

  /**
   * A fault that all trees share, such as a before-delete that needs room, would cost each its
   * mounts.
   */
  synchronized void failedMidway(Verdict why) {
    if (++failuresInARow == MOST_FAILURES_IN_A_ROW) {
      whyStopped =
          "stopped, since "
              + failuresInARow
              + " removals in a row failed after they had begun: "
              + why.detail();
    }
  }

  synchronized void gone(BytePath tree) {
    failuresInARow = 0;
    TreeSize size = expected.remove(tree);
    outdated = true;
    if (size == null) {
      return;
    }
    freed.removed(size);
    usage = usage.less(size.freeableBytes(), size.freeableInodes());
    for (TreeSize.Links file : linksGone.freedWith(size)) {
      usage = usage.less(file.bytes(), 1);
    }
  }
}
