package sandboxgc.linux.internal.tree;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Stat;

/**
 * The deletion of one tree, by its owner and any workers that have nothing else to do.
 *
 * <p>Nobody waits in the middle of the tree. A directory whose content is still in other hands is
 * left standing, and the owner clears such leftovers in a further pass, as it does what was created
 * meanwhile.
 */
final class TreeDeletion {
  private static final int SHARED_PASSES = 2;
  private static final int MOST_PASSES = 32;
  // A small tree is gone sooner than a helper is started.
  private static final long ALONE_NANOS = 10_000_000;

  private final long startNanos = System.nanoTime();
  private final Lookup lookup;
  private final Deletion deletion;
  private final Descriptor parent;
  private final BytePath name;
  private final BytePath path;
  private final int top;
  private final @Nullable Listing listing;
  private final SharedWork shared = new SharedWork(this::help);
  private final HardLinks links = new HardLinks();
  private boolean linksCounted;

  private volatile int pass;
  private volatile boolean snapshots;

  private volatile @Nullable Verdict obstacle;

  TreeDeletion(
      Lookup lookup,
      Deletion deletion,
      Descriptor parent,
      BytePath name,
      int top,
      @Nullable Listing listing) {
    this.listing = listing;
    this.lookup = lookup;
    this.deletion = deletion;
    this.parent = parent;
    this.name = name;
    this.top = top;
    path = parent.path().resolve(name);
  }

  @Nullable Verdict run(Heartbeat heartbeat) throws SystemException {
    Unlinker unlinker = new Unlinker(lookup, deletion, heartbeat);
    try {
      for (int next = 1; next <= MOST_PASSES; next++) {
        pass = next;
        boolean knewOfSnapshots = snapshots;
        // The trash of a companion may have waited for minutes.
        boolean leftovers = !hasLostItsName() && pass(heartbeat);
        // The first pass may not have read all.
        boolean stuck =
            obstacle != null && !leftovers && !isFirstPass() && snapshots == knewOfSnapshots;
        if (shared.isStopped() || (stuck && !findHardLinks(heartbeat))) {
          return obstacle;
        }
        if (obstacle != null) {
          // If the cause lasts, the next pass meets it again.
          obstacle = null;
          continue;
        }
        long result =
            hasOtherName()
                ? -Errno.ENOENT.number()
                : unlinker.unlink(
                    parent.number(), CallBuffers.get().secondPath(name), Flags.AT_REMOVEDIR, false);
        if (!isNotEmpty(result)) {
          return Unlinker.isGone(result)
              ? confirmGone(result)
              : unlinker.explain(result, parent.number(), parent.path(), name);
        }
      }
      return Verdict.failed(Reason.BUSY, "new entries keep appearing in " + path);
    } finally {
      shared.stop();
    }
  }

  /** Counts the hard links in what is left, once. Returns whether more flags may now be cleared. */
  private boolean findHardLinks(Heartbeat heartbeat) {
    if (linksCounted || !deletion.clearsImmutable()) {
      return false;
    }
    linksCounted = true;
    try (Descriptor directory =
        new Descriptor(Descriptor.reopen(top, Flags.O_RDONLY | Flags.O_DIRECTORY), path)) {
      new TreeScan(lookup, links::count, unread -> {}, directory).run(heartbeat);
    } catch (SystemException incomplete) {
      // Too low a count clears nothing, and the obstacle that was met first is the one to report.
    }
    return !links.isEmpty();
  }

  /** Returns what a probe has read of the top, or null. */
  @Nullable Listing listing() {
    return listing;
  }

  HardLinks links() {
    return links;
  }

  /** Returns when it began, by {@link System#nanoTime}. */
  long startNanos() {
    return startNanos;
  }

  private boolean hasLostItsName() {
    CallBuffers buffers = CallBuffers.get();
    int flags = Flags.AT_SYMLINK_NOFOLLOW | Flags.AT_STATX_DONT_SYNC;
    return Call.is(buffers.stat().load(parent.number(), buffers.path(name), flags), Errno.ENOENT)
        || hasOtherName();
  }

  /** Something else may have taken the name of trash that was rescued. */
  private boolean hasOtherName() {
    try {
      return Trash.isTrash(name)
          && !Descriptor.readLink(BytePath.of(Descriptor.magicLink(top)))
              .name()
              .text()
              .startsWith(name.text());
    } catch (SystemException tooLong) {
      return false;
    }
  }

  /** Returns whether somebody has moved the top, or an open directory out of it. */
  boolean hasLost(int directory) {
    if (hasLostItsName()) {
      return true;
    }
    try {
      BytePath whole = Descriptor.readLink(BytePath.of(Descriptor.magicLink(top)));
      return !whole.text().endsWith(" (deleted)")
          && !Descriptor.readLink(BytePath.of(Descriptor.magicLink(directory))).startsWith(whole);
    } catch (SystemException tooLong) {
      return false;
    }
  }

  /** The name can be gone because somebody moved the directory. */
  private @Nullable Verdict confirmGone(long rmdirResult) {
    Stat stat = CallBuffers.get().stat();
    boolean moved = rmdirResult != 0 && stat.load(top, 0) == 0 && stat.toStatus().links() > 0;
    return moved
        ? Verdict.failed(Reason.BUSY, path + " was moved while it was being deleted")
        : null;
  }

  static boolean isNotEmpty(long result) {
    return Call.is(result, Errno.ENOTEMPTY) || Call.is(result, Errno.EEXIST);
  }

  /** Returns whether work was handed over, so that empty directories may be left. */
  private boolean pass(Heartbeat heartbeat) throws SystemException {
    int descriptor = Call.check(Descriptor.reopenDirectory(top, Flags.O_NOATIME), "open", path);
    if (snapshots) {
      Barriers.makeSubvolumeWritable(descriptor);
    }
    DeletingWalk walk = new DeletingWalk(this, lookup, deletion, heartbeat);
    for (WorkShare work = WorkShare.whole(path, descriptor);
        work != null;
        work = shared.await(heartbeat)) {
      walk.run(work);
    }
    return shared.takeWasShared();
  }

  private void help(WorkShare work, Heartbeat heartbeat) {
    heartbeat.inside("delete", path);
    new DeletingWalk(this, lookup, deletion, heartbeat).run(work);
  }

  SharedWork shared() {
    return shared;
  }

  boolean isSharing() {
    return pass <= SHARED_PASSES && System.nanoTime() - startNanos > ALONE_NANOS;
  }

  boolean isFirstPass() {
    return pass == 1;
  }

  /** Keeps the first obstacle, except that a mount outranks all else and ends the deletion. */
  synchronized void fail(Verdict met) {
    boolean mount = met.reason() == Reason.MOUNT_APPEARED;
    if (obstacle == null || (mount && !shared.isStopped())) {
      obstacle = met;
    }
    if (mount) {
      shared.stop();
    }
  }

  boolean hasFailed() {
    return obstacle != null;
  }

  void expectSnapshots() {
    snapshots = true;
  }

  boolean expectsSnapshots() {
    return snapshots;
  }
}
