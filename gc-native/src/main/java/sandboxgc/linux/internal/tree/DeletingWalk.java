package sandboxgc.linux.internal.tree;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;

/**
 * One worker's walk through a tree, deleting as it goes. Files are unlinked straight from the
 * kernel's buffer.
 */
final class DeletingWalk extends Walk {
  private static final int READ_DIRECTORY = Flags.O_RDONLY | Flags.O_DIRECTORY;

  private static final long CHECK_NANOS = 10_000_000;

  private final TreeDeletion removal;
  private final Unlinker unlinker;
  private long checkedNanos;

  DeletingWalk(TreeDeletion removal, Lookup lookup, Deletion deletion, Heartbeat heartbeat) {
    super(lookup, removal.shared(), heartbeat);
    this.removal = removal;
    checkedNanos = removal.startNanos();
    unlinker = new Unlinker(lookup, deletion, removal.links(), heartbeat);
  }

  void run(WorkShare work) {
    try {
      walk(work);
    } catch (SystemException failure) {
      // Busy means that a directory was moved under us. The next pass starts from the top.
      if (failure.errno() != Errno.EBUSY) {
        removal.fail(failure.verdict());
      }
    }
  }

  @Override
  void visit(Level level, int end) throws SystemException {
    for (int record = 0; record < end && !isStopped(); record = dirents.next(record)) {
      if (dirents.isDots(record)) {
        continue;
      }
      if (!dirents.isDirectory(record)) {
        stopIfMovedOut(level);
        shareSubdirectories();
      }
      long result =
          dirents.isDirectory(record)
              ? -Errno.EISDIR.number()
              : unlink(level, dirents.nameAddress(record), 0);
      if (Call.is(result, Errno.EISDIR)) {
        level.postpone(dirents.name(record));
      } else if (!Unlinker.isGone(result)) {
        fail(result, level, dirents.name(record));
      }
    }
  }

  /** A descriptor follows its directory, also when somebody rescues that from the trash. */
  private void stopIfMovedOut(Level level) throws SystemException {
    long now = System.nanoTime();
    if (now - checkedNanos > CHECK_NANOS) {
      if (removal.hasLost(level.descriptor)) {
        throw new SystemException("delete", level.path(), Errno.EBUSY);
      }
      checkedNanos = now;
    }
  }

  private long unlink(Level level, long name, int flags) {
    long result = unlinker.unlink(level.descriptor, name, flags, true);
    if (Call.is(result, Errno.EROFS) && makeEnclosingSubvolumeWritable(level)) {
      result = unlinker.unlink(level.descriptor, name, flags, true);
    }
    return result;
  }

  /**
   * The snapshot's top may be far above, or in another worker's hands, so from now on each
   * directory is tried on entry.
   */
  private boolean makeEnclosingSubvolumeWritable(Level level) {
    removal.expectSnapshots();
    return Barriers.makeSubvolumeWritable(level.descriptor);
  }

  @Override
  long enter(Level parent, BytePath name) throws SystemException {
    stopIfMovedOut(parent);

    Listing listing = listingOf(parent, name);
    if (listing != null
        && listing.isEmpty()
        && Unlinker.isGone(unlink(parent, buffers.secondPath(name), Flags.AT_REMOVEDIR))) {
      return -Errno.ENOENT.number();
    }
    // A directory that need not be read is only pinned, which is quicker.
    boolean isListed = listing != null && !removal.expectsSnapshots();
    int flags = isListed ? Flags.O_PATH | Flags.O_DIRECTORY : READ_DIRECTORY;
    long opened = lookup.within(parent.descriptor, buffers.path(name), flags);
    if (Call.is(opened, Errno.EACCES)) {
      opened = grantAccessAndOpen(parent, name);
    }
    if (opened >= 0) {
      if (removal.expectsSnapshots()) {
        Barriers.makeSubvolumeWritable(opened);
      }
    } else if (Call.is(opened, Errno.ENOTDIR) || Call.is(opened, Errno.ELOOP)) {
      // It was swapped for a file or a link. If it changes again, the next pass finds it.
      unlink(parent, buffers.secondPath(name), 0);
    } else if (Call.is(opened, Errno.EXDEV)
        || !Unlinker.isGone(unlink(parent, buffers.secondPath(name), Flags.AT_REMOVEDIR))) {
      // A directory that cannot be read can still be removed, if it is empty.
      if (!Call.is(opened, Errno.ENOENT)) {
        fail(opened, parent, name);
      }
    }
    return opened;
  }

  private long grantAccessAndOpen(Level parent, BytePath name) {
    Barriers.grantOwnerAccess(parent.descriptor);
    long pinned =
        lookup.within(parent.descriptor, buffers.path(name), Flags.O_PATH | Flags.O_DIRECTORY);
    if (pinned < 0) {
      return pinned;
    }
    Barriers.grantOwnerAccess(pinned);
    long opened = Descriptor.reopen(pinned, READ_DIRECTORY);
    Call.CLOSE.invoke(pinned);
    return opened;
  }

  @Override
  void leave(Level parent, BytePath name) {
    long result = unlink(parent, buffers.secondPath(name), Flags.AT_REMOVEDIR);
    // What is left in it has been reported, is in another worker's hands, or is new. A later pass
    // sees to it.
    if (!Unlinker.isGone(result)
        && !TreeDeletion.isNotEmpty(result)
        && !Call.is(result, Errno.ENOTDIR)) {
      fail(result, parent, name);
    }
  }

  /** Explaining costs system calls and a path, so only what can change the report is explained. */
  private void fail(long error, Level level, BytePath name) {
    if (!removal.hasFailed() || Call.is(error, Errno.EXDEV) || Call.is(error, Errno.EBUSY)) {
      removal.fail(unlinker.explain(error, level.descriptor, level.path(), name));
    }
  }

  @Override
  void unreadable(Level level, int error) {
    removal.fail(new SystemException("list", level.path(), -error).verdict());
  }

  /**
   * A short read is nearly always the last. If it was not, rmdir(2) says so, and a later pass reads
   * on.
   */
  @Override
  int readRecords(Level level) {
    if (!removal.isFirstPass()) {
      return super.readRecords(level);
    }
    Level parent = level.parent;
    level.listing = parent == null ? removal.listing() : listingOf(parent, level.name);
    int end =
        level.listing == null ? super.readRecords(level) : dirents.load(level.listing.records());
    level.exhausted = end < Listing.SHORT_READ_BYTES;
    return end;
  }

  private static @Nullable Listing listingOf(Level parent, BytePath name) {
    return parent.listing == null ? null : parent.listing.of(name);
  }

  @Override
  boolean wantsInodeOrder() {
    return true;
  }

  @Override
  boolean mayShare() {
    return removal.isSharing();
  }
}
