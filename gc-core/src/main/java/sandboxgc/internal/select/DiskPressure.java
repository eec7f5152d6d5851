package sandboxgc.internal.select;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicLong;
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

/**
 * Follows one filesystem from above the high mark down to the low one: by measuring, or in a dry
 * run by estimate.
 */
public final class DiskPressure {
  /** On ext4 even an empty directory has a block, which is no reason to take a sandbox early. */
  private static final long NEGLIGIBLE_DIRECTORY_BYTES = 1 << 20;

  private final HostFiles files;
  private final BytePath place;
  private final Watermarks marks;
  private final boolean estimates;
  private final Map<BytePath, TreeSize> sizes = new ConcurrentHashMap<>();
  private DiskUsage usage;
  private boolean outdated;

  public DiskPressure(
      HostFiles files, BytePath place, Watermarks marks, DiskUsage usage, boolean estimates) {
    this.files = files;
    this.place = place;
    this.marks = marks;
    this.usage = usage;
    this.estimates = estimates;
  }

  /** Returns how full the disk is now. */
  public DiskUsage usage(Heartbeat heartbeat) throws SystemException {
    boolean removed;
    synchronized (this) {
      if (estimates) {
        return usage;
      }
      removed = outdated;
      outdated = false;
    }
    heartbeat.inside("measure", place);
    try (Directory directory = files.open(place)) {
      return removed ? directory.settledUsage(heartbeat) : directory.usage();
    }
  }

  public Watermarks marks() {
    return marks;
  }

  /** Returns whether removing this tree would free what the disk is short of. */
  public boolean isEasedBy(OpenTree claim, DiskUsage now, Heartbeat heartbeat)
      throws SystemException {
    FileStatus status = claim.status();
    Directory top = claim.top();
    if (status == null || !isOnThisDisk(claim.parent(), heartbeat)) {
      return false;
    }
    if (marks.needsInodes(now) || frees(status)) {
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
        || (linked.get() && TreeSize.of(claim, heartbeat).freeableBytes() > directories.get());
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
  public void expect(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    if (estimates) {
      sizes.put(claim.path(), TreeSize.of(claim, heartbeat));
    }
  }

  public synchronized void gone(BytePath tree) {
    TreeSize size = sizes.remove(tree);
    usage = size == null ? usage : usage.less(size.freeableBytes(), size.freeableInodes());
    outdated = true;
  }
}
