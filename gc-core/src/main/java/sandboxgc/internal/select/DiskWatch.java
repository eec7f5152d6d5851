package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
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

  private final HostFiles files;
  private final BytePath place;
  private final @Nullable Watermarks marks;
  private final boolean estimates;
  private final Map<BytePath, TreeSize> expected = new ConcurrentHashMap<>();
  private DiskUsage usage;
  private boolean outdated;
  private boolean underPressure;

  /** Measures the filesystem of a resolved directory. Without marks there is never pressure. */
  DiskWatch(
      HostFiles files,
      BytePath place,
      @Nullable Watermarks marks,
      boolean estimates,
      Heartbeat heartbeat)
      throws SystemException {
    this.files = files;
    this.place = place;
    this.marks = marks;
    this.estimates = estimates;
    usage = measure(files, place, false, heartbeat);
    underPressure = marks != null && marks.isTripped(usage);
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

  /** Measures again, and returns whether the disk is still under pressure. */
  boolean needsRoom(Heartbeat heartbeat) throws SystemException {
    boolean afterRemoval;
    synchronized (this) {
      if (!underPressure) {
        return false;
      }
      afterRemoval = outdated;
      outdated = false;
    }
    DiskUsage now = estimates ? usage() : measure(files, place, afterRemoval, heartbeat);
    synchronized (this) {
      usage = now;
      underPressure = requireNonNull(marks).needsRoom(now);
      return underPressure;
    }
  }

  /** Measures again, and returns what keeps the disk above its low mark, or null. */
  @Nullable String shortfall(Workers workers) {
    StepResult<Boolean> needed =
        isUnderPressure() ? workers.call(this::needsRoom) : new StepResult.Done<>(false);
    if (needed instanceof StepResult.Stopped<Boolean> stopped) {
      return stopped.verdict().detail();
    }
    return needed.orRefuse() ? requireNonNull(marks).describe(usage()) : null;
  }

  /** Returns whether removing this tree would free what the disk is short of. */
  boolean isEasedBy(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    FileStatus status = tree.ownFiles().status();
    Directory top = tree.ownFiles().top();
    if (status == null || !isOnThisDisk(tree.parent(), heartbeat)) {
      return false;
    }
    // The directory beneath a mounted sandbox is one inode, which is no reason to take that early.
    if (frees(status)
        || (requireNonNull(marks).needsInodes(usage())
            && (!tree.isMountPoint() || TreeSize.of(tree, heartbeat).entries() > 1))) {
      return true;
    }
    AtomicBoolean found = new AtomicBoolean();
    AtomicBoolean linked = new AtomicBoolean();
    AtomicLong directories = new AtomicLong(status.allocated());
    if (top != null) {
      top.walk(
          file -> {
            if (file.isDirectory()) {
              found.set(directories.addAndGet(file.allocated()) > NEGLIGIBLE_DIRECTORY_BYTES);
            } else {
              found.set(frees(file));
              linked.compareAndSet(false, file.allocated() > 0);
            }
            return !found.get();
          },
          heartbeat);
    }
    // Files with several links free their blocks if all the links are in the tree.
    return found.get()
        || (linked.get() && TreeSize.of(tree, heartbeat).freeableBytes() > directories.get());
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

  private static boolean frees(FileStatus file) {
    return file.allocated() > 0 && !file.isDirectory() && file.links() == 1;
  }

  /** Notes a tree that is about to be removed. */
  void expect(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    if (estimates && isUnderPressure()) {
      expected.put(tree.path(), TreeSize.of(tree, heartbeat));
    }
  }

  synchronized void gone(BytePath tree) {
    TreeSize size = expected.remove(tree);
    usage = size == null ? usage : usage.less(size.freeableBytes(), size.freeableInodes());
    outdated = true;
  }
}
