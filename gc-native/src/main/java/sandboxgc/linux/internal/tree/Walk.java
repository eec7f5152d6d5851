package sandboxgc.linux.internal.tree;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Dirents;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Stat;

/**
 * A depth-first walk without recursion and with a fixed number of descriptors. Those of distant
 * ancestors are given up, and regained through ".." only if that still leads to the same directory.
 * Parts of the tree are handed to spare workers, each of which has a walk of its own.
 */
abstract class Walk {
  static final int MOST_OPEN = 10;
  // Less than this is done sooner than it is handed over.
  private static final int WORTHWHILE_RECORD_BYTES = 16 << 10;
  private static final int WORTHWHILE_SLOW_RECORD_BYTES = 1 << 10;
  private static final BytePath PARENT = BytePath.of("..");

  final Lookup lookup;
  final Heartbeat heartbeat;
  final CallBuffers buffers = CallBuffers.get();
  final Dirents dirents = buffers.dirents();

  /** The levels that have a descriptor, shallowest first. */
  private final Deque<Level> open = new ArrayDeque<>();

  private final SharedWork shared;

  Walk(Lookup lookup, SharedWork shared, Heartbeat heartbeat) {
    this.shared = shared;
    this.lookup = lookup;
    this.heartbeat = heartbeat;
  }

  /** Handles the records in {@link #dirents}, and postpones the directories among them. */
  abstract void visit(Level level, int end) throws SystemException;

  /** Opens a postponed directory. Returns a negative number to pass it over. */
  abstract long enter(Level parent, BytePath name) throws SystemException;

  /** Follows the last entry of a directory that {@link #enter} opened. */
  abstract void leave(Level parent, BytePath name);

  abstract void unreadable(Level level, int error) throws SystemException;

  /** Returns whether work may be handed to a spare worker now. */
  abstract boolean mayShare();

  /** Reads the next records into {@link #dirents}. Returns what {@link Dirents#read} does. */
  int readRecords(Level level) {
    return dirents.read(level.descriptor);
  }

  /** Returns whether a large directory is worth reading ahead and sorting. */
  boolean wantsInodeOrder() {
    return false;
  }

  final boolean isStopped() {
    return shared.isStopped();
  }

  /** Walks all that the share holds and does not hand on, and closes it. */
  final void walk(WorkShare work) throws SystemException {
    open.add(work.level());
    try {
      visit(work.level(), dirents.load(work.records()));
      while (!open.isEmpty() && !isStopped()) {
        heartbeat.beat();
        Level level = open.getLast();
        BytePath next = level.takePending();
        if (next != null) {
          descend(level, next);
        } else if (!level.exhausted) {
          read(level);
        } else {
          ascend(level);
        }
      }
    } finally {
      open.forEach(Level::close);
      open.clear();
    }
  }

  private void read(Level level) throws SystemException {
    int end = fill(level);
    // Each sorted level keeps its subdirectories in memory, so only the upper ones are sorted.
    if (!wantsInodeOrder() || level.depth > MOST_OPEN || !InodeOrder.helps(dirents, end)) {
      take(level, end);
      return;
    }
    InodeOrder order = new InodeOrder();
    while (order.add(dirents, end) && !level.exhausted) {
      heartbeat.beat();
      end = fill(level);
    }
    for (byte[] piece : order.pieces()) {
      take(level, dirents.load(piece));
    }
  }

  private void take(Level level, int end) throws SystemException {
    if (end < WORTHWHILE_RECORD_BYTES
        || !wantsShare()
        || !handOver(level, null, dirents.copy(0, end))) {
      visit(level, end);
    }
  }

  /** Reads the next records. Returns where they end, which is 0 if there are none. */
  private int fill(Level level) throws SystemException {
    int end = readRecords(level);
    level.exhausted |= end <= 0;
    if (end > 0) {
      int last = 0;
      for (int record = 0; record < end; record = dirents.next(record)) {
        last = record;
      }
      level.position = dirents.cookie(last);
      level.exhausted |= dirents.isLast(last);
    } else if (end < 0 && !Call.is(end, Errno.ENOENT)) {
      unreadable(level, end);
    }
    return Math.max(end, 0);
  }

  private void descend(Level parent, BytePath name) throws SystemException {
    shareSubdirectories();
    long opened = enter(parent, name);
    if (opened < 0) {
      return;
    }
    open.add(new Level(parent, name, (int) opened));
    if (open.size() > MOST_OPEN) {
      Level distant = open.getFirst();
      Stat stat = buffers.stat();
      long result = stat.load(distant.descriptor, 0);
      if (result < 0) {
        throw new SystemException("examine", distant.path(), (int) -result);
      }
      distant.device = stat.device();
      distant.inode = stat.inode();
      open.removeFirst().close();
    }
  }

  private void ascend(Level level) throws SystemException {
    Level parent = level.parent;
    if (parent != null && parent.descriptor == Level.CLOSED) {
      regain(parent, level);
    }
    open.removeLast().close();
    if (parent != null) {
      leave(parent, level.name);
    }
  }

  private void regain(Level parent, Level child) throws SystemException {
    long result =
        lookup.within(
            child.descriptor,
            buffers.path(PARENT),
            Flags.O_RDONLY | Flags.O_DIRECTORY | Flags.O_NOATIME);
    Stat stat = buffers.stat();
    if (result >= 0) {
      parent.descriptor = (int) result;
      open.addFirst(parent);
      result = stat.load(parent.descriptor, 0);
    }
    if (result >= 0 && (stat.device() != parent.device || stat.inode() != parent.inode)) {
      // The child was moved, perhaps out of the tree, and its new parent is none of our business.
      result = -Errno.EBUSY.number();
    }
    if (result >= 0 && !parent.exhausted) {
      long position = Call.LSEEK.invoke(parent.descriptor, parent.position, 0);
      result = position == parent.position ? 0 : -Errno.EIO.number();
    }
    if (result < 0) {
      throw new SystemException("return from", child.path(), (int) -result);
    }
  }

  private boolean wantsShare() {
    return heartbeat.hasSpareWorker() && mayShare();
  }

  /** Keeps the spare workers busy. Call it before each step that may take a round trip. */
  final void shareSubdirectories() {
    boolean handedOver = true;
    while (handedOver && wantsShare()) {
      handedOver = handOverSubdirectories();
    }
  }

  /** Gives away half of what waits nearest the top, which is likely the most work. */
  private boolean handOverSubdirectories() {
    for (Level level : open) {
      List<BytePath> pending = level.pending;
      if (pending != null) {
        int half = (pending.size() + 1) / 2;
        boolean taken = handOver(level, new ArrayList<>(pending.subList(0, half)), new byte[0]);
        if (taken) {
          level.pending =
              half == pending.size()
                  ? null
                  : new ArrayList<>(pending.subList(half, pending.size()));
        }
        return taken;
      }
    }
    return false;
  }

  /**
   * Where each record takes a round trip, gives away half of those that are left. Returns where the
   * rest end.
   */
  final int shareRecords(Level level, int from, int end) {
    if (end - from < WORTHWHILE_SLOW_RECORD_BYTES || !wantsShare()) {
      return end;
    }
    int middle = from;
    while (middle < (from + end) / 2) {
      middle = dirents.next(middle);
    }
    return handOver(level, null, dirents.copy(middle, end)) ? middle : end;
  }

  private boolean handOver(Level level, @Nullable List<BytePath> subdirectories, byte[] records) {
    // Building the path costs a step per level.
    long duplicate = level.depth > MOST_OPEN ? -1 : Descriptor.duplicate(level.descriptor);
    if (duplicate < 0) {
      return false;
    }
    Level share = new Level(null, level.path(), (int) duplicate);
    share.pending = subdirectories;
    share.listing = level.listing;
    share.exhausted = true;
    shared.offer(new WorkShare(share, records), heartbeat);
    return true;
  }
}
