package sandboxgc.linux.internal.tree;

import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;

/**
 * Searches the top levels of a tree for a name, by listing each directory once. Spare workers help
 * if that takes long. What cannot be listed may have the name.
 */
final class NameProbe {
  private static final int MOST_KEPT_BYTES = 64 << 10;

  private final Lookup lookup;
  private final Directory.NameTest wanted;
  private final Descriptor top;
  private final int levels;
  private final SharedWork shared = new SharedWork(this::walk);
  private final long startNanos = System.nanoTime();
  private final AtomicInteger keptBytes = new AtomicInteger();
  private volatile @Nullable Listing listing;

  NameProbe(Lookup lookup, Directory.NameTest wanted, Descriptor top, int levels) {
    this.lookup = lookup;
    this.wanted = wanted;
    this.top = top;
    this.levels = levels;
  }

  boolean mayFind(Heartbeat heartbeat) {
    long opened = Descriptor.reopenDirectory(top.number(), Flags.O_NOATIME);
    if (opened < 0) {
      return true;
    }
    try {
      for (WorkShare work = WorkShare.whole(top.path(), (int) opened);
          work != null;
          work = shared.await(heartbeat)) {
        walk(work, heartbeat);
      }
      return shared.isStopped();
    } finally {
      shared.stop();
    }
  }

  /** Returns what it has read, or null if the top is no small directory. */
  @Nullable Listing listing() {
    return listing;
  }

  private void walk(WorkShare work, Heartbeat heartbeat) {
    int above = work.level().path().relativeTo(top.path()).components().size();
    try {
      new Search(levels - above, heartbeat).walk(work);
    } catch (SystemException cannotTell) {
      shared.stop();
    }
  }

  /** One worker's part. It stops all the work when it finds the name. */
  private final class Search extends Walk {
    private final int levelsLeft;

    Search(int levelsLeft, Heartbeat heartbeat) {
      super(NameProbe.this.lookup, shared, heartbeat);
      this.levelsLeft = levelsLeft;
    }

    @Override
    int readRecords(Level level) {
      int end = super.readRecords(level);
      Level parent = level.parent;
      if (level.position == 0
          && end > 0
          && end < Listing.SHORT_READ_BYTES
          && keptBytes.addAndGet(end) <= MOST_KEPT_BYTES) {
        level.listing = new Listing(dirents.copy(0, end));
        if (parent == null) {
          listing = level.listing;
        } else if (parent.listing != null) {
          parent.listing.add(level.name, level.listing);
        }
      }
      return end;
    }

    @Override
    void visit(Level level, int end) {
      for (int record = 0; record < end; record = dirents.next(record)) {
        if (!dirents.isDots(record)) {
          if (dirents.passes(record, wanted)) {
            shared.stop();
          } else if (dirents.mayBeDirectory(record) && level.depth + 1 < levelsLeft) {
            level.postpone(dirents.name(record));
          }
        }
      }
    }

    @Override
    long enter(Level parent, BytePath name) {
      int flags = Flags.O_RDONLY | Flags.O_DIRECTORY | Flags.O_NOATIME;
      long opened = lookup.within(parent.descriptor, buffers.path(name), flags);
      if (opened < 0 && !StatWalk.isSkipped(opened)) {
        shared.stop();
      }
      return opened;
    }

    @Override
    void leave(Level parent, BytePath name) {}

    @Override
    void unreadable(Level level, int error) {
      shared.stop();
    }

    @Override
    boolean mayShare() {
      return System.nanoTime() - startNanos > TreeScan.ALONE_NANOS;
    }
  }
}
