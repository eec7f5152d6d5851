package sandboxgc.linux.internal.tree;

import java.util.ArrayList;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Self;
import sandboxgc.linux.internal.sys.Stat;

/** One worker's walk through a part of a {@link TreeScan}. */
final class StatWalk extends Walk {
  private static final int OWNER_SEARCH = 0100;
  // Workers that took turns at the visitor for each cached file would mostly wait for each other.
  private static final int SHOWN_AT_A_TIME = 128;

  private final TreeScan scan;
  private final Stat stat = buffers.stat();
  private final boolean oneCallPerFile;
  private final List<FileStatus> files = new ArrayList<>();

  /** Where each of the files has its name in the buffer. */
  private final int[] records = new int[SHOWN_AT_A_TIME];

  /** Starts small, since the first file often decides. */
  private int batch = 1;

  StatWalk(TreeScan scan, Lookup lookup, SharedWork shared, Heartbeat heartbeat) {
    super(lookup, shared, heartbeat);
    this.scan = scan;
    oneCallPerFile = scan.takesOneCallPerFile();
  }

  @Override
  void visit(Level level, int last) throws SystemException {
    int end = last;
    for (int record = 0; record < end && !isStopped(); record = dirents.next(record)) {
      if (dirents.isDots(record)) {
        continue;
      }
      heartbeat.beat();
      if (!oneCallPerFile) {
        shareSubdirectories();
        end = shareRecords(level, record, end);
      }
      long result = examine(level.descriptor, record);
      if (result == 0) {
        FileStatus status = stat.toStatus();
        records[files.size()] = record;
        files.add(status);
        if (files.size() == batch) {
          show(level);
          batch = oneCallPerFile ? Math.min(2 * batch, SHOWN_AT_A_TIME) : 1;
        }
        if (status.isDirectory()) {
          level.postpone(dirents.name(record));
        }
      } else if (Call.is(result, Errno.EACCES) && isSealedByOwner(level)) {
        scan.showDenied(level.path());
        level.exhausted = true;
        break;
      } else if (!isSkipped(result)) {
        throw new SystemException(
            "examine", level.path().resolve(dirents.name(record)), (int) -result);
      }
    }
    show(level);
  }

  private void show(Level level) {
    scan.show(files, index -> level.path().resolve(dirents.name(records[index])));
    files.clear();
  }

  /** Such a directory, like one that cannot be read, is judged by its own times. */
  private boolean isSealedByOwner(Level level) throws SystemException {
    Call.check(stat.load(level.descriptor, 0), "examine", level.path());
    return stat.toStatus().owner() == Self.fileUserId() && (stat.mode() & OWNER_SEARCH) == 0;
  }

  private long examine(int directory, int record) {
    long name = dirents.nameAddress(record);
    if (oneCallPerFile && !dirents.mayBeDirectory(record)) {
      // If a file is mounted here, DONT_SYNC keeps its server out of it.
      long result =
          stat.load(directory, name, Flags.AT_SYMLINK_NOFOLLOW | Flags.AT_STATX_DONT_SYNC);
      if (result == 0) {
        return stat.isMountRoot() ? -Errno.EXDEV.number() : 0;
      }
    }
    long pinned = lookup.within(directory, name, Flags.O_PATH);
    if (pinned < 0) {
      return pinned;
    }
    long result = stat.load((int) pinned, 0);
    Call.CLOSE.invoke(pinned);
    return result;
  }

  /** Mounts are not part of the tree, and entries may vanish or change their type. */
  static boolean isSkipped(long result) {
    Errno errno = Errno.of((int) -result);
    return errno == Errno.EXDEV || errno == Errno.ELOOP || errno.isMissing();
  }

  @Override
  long enter(Level parent, BytePath name) throws SystemException {
    long opened =
        lookup.within(
            parent.descriptor,
            buffers.path(name),
            Flags.O_RDONLY | Flags.O_DIRECTORY | Flags.O_NOATIME);
    // A directory that its owner has sealed is judged by its own times, until its tree is about to
    // be deleted.
    if (opened < 0 && !isSkipped(opened)) {
      if (!Call.is(opened, Errno.EACCES) || hidesWorkOfAnother(parent, name)) {
        throw new SystemException("open", parent.path().resolve(name), (int) -opened);
      }
      scan.showDenied(parent.path().resolve(name));
    }
    return opened;
  }

  /**
   * Returns whether an unreadable directory is another user's and has subdirectories. Its times say
   * nothing of those, and we could not delete it. Without any, it may be empty and so removable.
   */
  private boolean hidesWorkOfAnother(Level parent, BytePath name) {
    if (scan.isOfWholeMount()
        || stat.load(parent.descriptor, buffers.path(name), Flags.AT_SYMLINK_NOFOLLOW) < 0) {
      return false;
    }
    FileStatus directory = stat.toStatus();
    return directory.owner() != Self.fileUserId() && directory.links() > 2;
  }

  @Override
  void leave(Level parent, BytePath name) {}

  @Override
  void unreadable(Level level, int error) throws SystemException {
    throw new SystemException("list", level.path(), -error);
  }

  @Override
  boolean mayShare() {
    return scan.isWorthSharing();
  }
}
