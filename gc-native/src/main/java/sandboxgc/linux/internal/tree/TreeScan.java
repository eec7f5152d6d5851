package sandboxgc.linux.internal.tree;

import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.PrivateCopy;
import sandboxgc.linux.internal.sys.Stat;

/**
 * Shows a visitor the status of everything in a tree that is on the tree's own mount. The owner and
 * any spare workers each take a {@link StatWalk} through a part. If one fails, the whole scan does.
 */
final class TreeScan {
  // ext4, XFS, btrfs, tmpfs, f2fs and ZFS: what the kernel has cached of a file is the truth.
  private static final Set<Long> LOCAL_MAGICS =
      Set.of(0xef53L, 0x58465342L, 0x9123683eL, 0x01021994L, 0xf2f52010L, 0x2fc12fc1L);
  private static final long OVERLAY_MAGIC = 0x794c7630L;
  // Most trees are finished sooner than a helper is started.
  static final long ALONE_NANOS = 2_000_000;

  private final Lookup lookup;
  private final Predicate<FileStatus> visitor;
  private final Consumer<BytePath> denied;
  private final Descriptor top;
  private final boolean oneCallPerFile;
  private final boolean ofWholeMount;
  private final boolean usesCopy;
  private final SharedWork shared = new SharedWork(this::walk);
  private final long startNanos = System.nanoTime();
  private @Nullable SystemException failure;
  private @Nullable BytePath endedAt;

  TreeScan(
      Lookup lookup, Predicate<FileStatus> visitor, Consumer<BytePath> denied, Descriptor top) {
    this.lookup = lookup;
    this.visitor = visitor;
    this.denied = denied;
    this.top = top;
    long type = filesystemType(top);
    boolean local = isLocal(type);
    Stat stat = CallBuffers.get().stat();
    boolean knowsMount =
        stat.load(top.number(), local ? 0 : Flags.AT_STATX_DONT_SYNC) == 0 && stat.knowsMount();
    oneCallPerFile = local && knowsMount;
    ofWholeMount = knowsMount && stat.isMountRoot();
    usesCopy = !local && type != OVERLAY_MAGIC && ofWholeMount;
  }

  static long filesystemType(Descriptor directory) {
    Buffer filesystem = CallBuffers.get().structure();
    return Call.FSTATFS.invoke(directory.number(), filesystem.address()) == 0
        ? filesystem.bytes().getLong(0) & 0xffffffffL
        : 0;
  }

  static boolean isLocal(long filesystemType) {
    return LOCAL_MAGICS.contains(filesystemType);
  }

  /** Returns the file at which the visitor ended the scan, or null. */
  @Nullable BytePath run(Heartbeat heartbeat) throws SystemException {
    long opened = usesCopy ? openInCopy() : Descriptor.duplicate(top.number());
    try {
      for (WorkShare work = WorkShare.whole(top.path(), Call.check(opened, "open", top));
          work != null;
          work = shared.await(heartbeat)) {
        walk(work, heartbeat);
      }
    } finally {
      stop(null);
    }
    if (failure != null) {
      throw failure;
    }
    return endedAt;
  }

  /**
   * If the server hangs, the walk's descriptors stay open. In a copy of the mount, other collectors
   * do not take them for a job's.
   */
  private long openInCopy() {
    long copy = PrivateCopy.of(top);
    if (copy < 0) {
      return Descriptor.duplicate(top.number());
    }
    long opened = Descriptor.reopenDirectory(copy, Flags.O_NOATIME);
    Call.CLOSE.invoke(copy);
    return opened;
  }

  private void walk(WorkShare work, Heartbeat heartbeat) {
    try {
      new StatWalk(this, lookup, shared, heartbeat).walk(work);
    } catch (SystemException met) {
      stop(met);
    }
  }

  /** A failure counts only if the visitor still wanted more. */
  private synchronized void stop(@Nullable SystemException cause) {
    if (!shared.isStopped()) {
      failure = cause;
      shared.stop();
    }
  }

  synchronized void show(List<FileStatus> files, IntFunction<BytePath> pathOf) {
    for (int i = 0; i < files.size() && !shared.isStopped(); i++) {
      if (!visitor.test(files.get(i))) {
        endedAt = pathOf.apply(i);
        shared.stop();
      }
    }
  }

  synchronized void showDenied(BytePath directory) {
    if (!shared.isStopped()) {
      denied.accept(directory);
    }
  }

  boolean takesOneCallPerFile() {
    return oneCallPerFile;
  }

  /** Returns whether the top is that of a mount, which is unmounted and never emptied. */
  boolean isOfWholeMount() {
    return ofWholeMount;
  }

  boolean isWorthSharing() {
    return System.nanoTime() - startNanos > ALONE_NANOS;
  }
}
