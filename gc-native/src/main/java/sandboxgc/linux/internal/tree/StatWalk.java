package sandboxgc.linux.internal.tree;

import java.util.Set;
import java.util.function.Predicate;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.PrivateCopy;
import sandboxgc.linux.internal.sys.Self;
import sandboxgc.linux.internal.sys.Stat;

/** Shows a visitor the status of everything in a tree that is on the tree's own mount. */
final class StatWalk extends Walk {
  // ext4, XFS, btrfs, tmpfs, f2fs and ZFS: what the kernel has cached of a file is the truth.
  private static final Set<Long> LOCAL_MAGICS =
      Set.of(0xef53L, 0x58465342L, 0x9123683eL, 0x01021994L, 0xf2f52010L, 0x2fc12fc1L);
  private static final long OVERLAY_MAGIC = 0x794c7630L;
  private static final int OWNER_SEARCH = 0100;

  private final Predicate<FileStatus> visitor;
  private final Stat stat = buffers.stat();
  private boolean oneCallPerFile;
  private boolean stopped;

  StatWalk(Lookup lookup, Predicate<FileStatus> visitor, Heartbeat heartbeat) {
    super(lookup, heartbeat);
    this.visitor = visitor;
  }

  void run(Descriptor top) throws SystemException {
    Buffer filesystem = buffers.structure();
    long type =
        Call.FSTATFS.invoke(top.number(), filesystem.address()) == 0
            ? filesystem.bytes().getLong(0) & 0xffffffffL
            : 0;
    boolean local = LOCAL_MAGICS.contains(type);
    boolean knowsMount =
        stat.load(top.number(), local ? 0 : Flags.AT_STATX_DONT_SYNC) == 0 && stat.knowsMount();
    oneCallPerFile = local && knowsMount;
    long opened =
        !local && type != OVERLAY_MAGIC && knowsMount && stat.isMountRoot()
            ? openInCopy(top)
            : Descriptor.duplicate(top.number());
    walk(new Level(null, top.path(), Call.check(opened, "open", top)));
  }

  /**
   * If the server hangs, the walk's descriptors stay open. In a copy of the mount, other collectors
   * do not take them for a job's.
   */
  private static long openInCopy(Descriptor top) {
    long copy = PrivateCopy.of(top);
    if (copy < 0) {
      return Descriptor.duplicate(top.number());
    }
    long opened = Descriptor.reopenDirectory(copy, Flags.O_NOATIME);
    Call.CLOSE.invoke(copy);
    return opened;
  }

  @Override
  void visit(Level level, int end) throws SystemException {
    for (int record = 0; record < end && !stopped; record = dirents.next(record)) {
      if (dirents.isDots(record)) {
        continue;
      }
      heartbeat.beat();
      long result = examine(level.descriptor, record);
      if (result == 0) {
        FileStatus status = stat.toStatus();
        stopped = !visitor.test(status);
        if (status.isDirectory()) {
          level.postpone(dirents.name(record));
        }
      } else if (Call.is(result, Errno.EACCES) && isSealedByOwner(level)) {
        level.exhausted = true;
        return;
      } else if (!isSkipped(result)) {
        throw new SystemException(
            "examine", level.path().resolve(dirents.name(record)), (int) -result);
      }
    }
  }

  /** Such a directory, like one that cannot be read, is judged by its own times. */
  private boolean isSealedByOwner(Level level) throws SystemException {
    Call.check(stat.load(level.descriptor, 0), "examine", level.path());
    return stat.toStatus().owner() == Self.userId() && (stat.mode() & OWNER_SEARCH) == 0;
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
  private static boolean isSkipped(long result) {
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
    // A directory that its owner has sealed is judged by its own times: opening it up would change
    // it.
    if (opened < 0 && !isSkipped(opened) && !Call.is(opened, Errno.EACCES)) {
      throw new SystemException("open", parent.path().resolve(name), (int) -opened);
    }
    return opened;
  }

  @Override
  void leave(Level parent, BytePath name) {}

  @Override
  void unreadable(Level level, int error) throws SystemException {
    throw new SystemException("list", level.path(), -error);
  }

  @Override
  boolean isStopped() {
    return stopped;
  }
}
