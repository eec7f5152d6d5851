package sandboxgc.linux.internal.tree;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.NameVisitor;
import sandboxgc.internal.host.Owner;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Verdict;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Dirents;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Self;
import sandboxgc.linux.internal.sys.Stat;

/**
 * A {@link Directory} that is pinned with {@code O_PATH}, which takes no permission on the
 * directory itself.
 */
public final class OpenDirectory implements Directory {
  private static final int WRITE_AND_SEARCH = 2 | 1;
  private static final int AT_EACCESS = 0x200;
  private static final int RENAME_NOREPLACE = 1;
  private static final long BTRFS_IOC_GET_SUBVOL_INFO = 0x81f8943cL;
  // The offset of otime in a struct btrfs_ioctl_get_subvol_info_args.
  private static final int SUBVOLUME_CREATED = 392;

  private final Lookup lookup;
  private final Descriptor pinned;
  private @Nullable Descriptor locked;
  private @Nullable Descriptor listing;
  private @Nullable Listing probed;
  private @Nullable Boolean isLocal;
  private boolean isSharedCopy;

  OpenDirectory(Lookup lookup, Descriptor pinned) {
    this.lookup = lookup;
    this.pinned = pinned;
  }

  @Override
  public BytePath path() {
    return pinned.path();
  }

  @Override
  public int mountId() throws SystemException {
    Stat stat = CallBuffers.get().stat();
    return stat.load(pinned.number(), Flags.AT_STATX_DONT_SYNC) == 0 && stat.knowsMount()
        ? stat.mountId()
        : pinned.mountId();
  }

  @Override
  public FileStatus status() throws SystemException {
    return pinned.status();
  }

  @Override
  public @Nullable FileStatus status(BytePath name) throws SystemException {
    long opened = lookup.within(pinned.number(), CallBuffers.get().path(name), Flags.O_PATH);
    if (Call.is(opened, Errno.ENOENT)) {
      return null;
    }
    try (Descriptor entry = new Descriptor(opened, path().resolve(name))) {
      return entry.status();
    }
  }

  @Override
  public @Nullable FileStatus fileStatus(BytePath name) throws SystemException {
    if (isLocal == null) {
      isLocal = TreeScan.isLocal(TreeScan.filesystemType(pinned));
    }
    Stat stat = CallBuffers.get().stat();
    // If a file is mounted here, DONT_SYNC keeps its server out of it.
    return isLocal
            && stat.load(
                    pinned.number(),
                    CallBuffers.get().path(name),
                    Flags.AT_SYMLINK_NOFOLLOW | Flags.AT_STATX_DONT_SYNC)
                == 0
            && stat.knowsMount()
            && !stat.isMountRoot()
        ? stat.toStatus()
        : status(name);
  }

  @Override
  public List<Entry> nextEntries(Heartbeat heartbeat) throws SystemException {
    if (listing == null) {
      listing = openForReading();
    }
    Dirents dirents = CallBuffers.get().dirents();
    List<Entry> entries = new ArrayList<>();
    int end;
    while (entries.isEmpty()
        && (end = Call.check(dirents.read(listing.number()), "list", listing)) > 0) {
      for (int record = 0; record < end; record = dirents.next(record)) {
        if (!dirents.isDots(record)) {
          heartbeat.beat();
          addEntry(dirents.name(record), dirents.mayBeDirectory(record), entries);
        }
      }
    }
    return entries;
  }

  private void addEntry(BytePath name, boolean mayBeDirectory, List<Entry> entries)
      throws SystemException {
    try {
      FileStatus status = mayBeDirectory ? status(name) : fileStatus(name);
      if (status != null) {
        entries.add(new Entry(name, status));
      }
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV) {
        throw failure;
      }
      entries.add(new Entry(name, null));
    }
  }

  @Override
  public Fingerprint fingerprint(BytePath name) throws SystemException {
    return Fingerprints.of(lookup, pinned, name);
  }

  /** Returns the descriptor of a directory that {@link LinuxFiles} opened. */
  public static int descriptorOf(Directory directory) {
    return ((OpenDirectory) directory).pinned.number();
  }

  @Override
  public Directory child(BytePath name) throws SystemException {
    return below(
        lookup.within(
            pinned.number(), CallBuffers.get().path(name), Flags.O_PATH | Flags.O_DIRECTORY),
        name);
  }

  @Override
  public Directory enter(BytePath name) throws SystemException {
    return below(Lookup.pin(pinned.number(), name, Flags.O_DIRECTORY), name);
  }

  @Override
  public @Nullable Directory withoutMounts() throws SystemException {
    long copy = SharedCopies.open(pinned);
    if (copy < 0 && !Call.is(copy, Errno.EMFILE)) {
      return null;
    }
    OpenDirectory bare = new OpenDirectory(lookup, new Descriptor(copy, path()));
    bare.isSharedCopy = true;
    return bare;
  }

  private Directory below(long opened, BytePath name) throws SystemException {
    return new OpenDirectory(lookup, new Descriptor(opened, path().resolve(name)));
  }

  private Descriptor openForReading() throws SystemException {
    return new Descriptor(Descriptor.reopenDirectory(pinned.number(), Flags.O_NOATIME), path());
  }

  @Override
  public List<BytePath> list(BiPredicate<BytePath, Boolean> filter, Heartbeat heartbeat)
      throws SystemException {
    try (Descriptor directory = openForReading()) {
      return CallBuffers.get().dirents().list(directory, filter, heartbeat::beat);
    }
  }

  @Override
  public boolean mayHaveName(NameTest filter, int levels, Heartbeat heartbeat) {
    NameProbe probe = new NameProbe(lookup, filter, pinned, levels);
    boolean mayFind = probe.mayFind(heartbeat);
    probed = probe.listing();
    return mayFind;
  }

  @Override
  public void learnFrom(Directory sameFiles) {
    probed = sameFiles instanceof OpenDirectory copy ? copy.probed : null;
  }

  @Override
  public @Nullable BytePath walk(
      Predicate<FileStatus> visitor, Consumer<BytePath> denied, Heartbeat heartbeat)
      throws SystemException {
    try (Descriptor directory = openForReading()) {
      return new TreeScan(lookup, visitor, denied, directory).run(heartbeat);
    }
  }

  @Override
  public void walkNames(NameVisitor visitor, Heartbeat heartbeat) throws SystemException {
    long opened = Descriptor.reopenDirectory(pinned.number(), Flags.O_NOATIME);
    new NameWalk(lookup, visitor, heartbeat)
        .walk(WorkShare.whole(path(), Call.check(opened, "open", pinned)));
  }

  @Override
  public @Nullable Instant subvolumeCreated() throws SystemException {
    if (!StatFs.isBtrfs(pinned)) {
      return null;
    }
    try (Descriptor directory = openForReading()) {
      Buffer info = CallBuffers.get().data();
      // The call came with Linux 4.18.
      return Call.IOCTL.invoke(directory.number(), BTRFS_IOC_GET_SUBVOL_INFO, info.address()) < 0
          ? null
          : Instant.ofEpochSecond(
              info.bytes().getLong(SUBVOLUME_CREATED), info.bytes().getInt(SUBVOLUME_CREATED + 8));
    }
  }

  @Override
  public DiskUsage usage() throws SystemException {
    return StatFs.read(pinned);
  }

  @Override
  public DiskUsage settledUsage(Heartbeat heartbeat) throws SystemException {
    try (Descriptor directory = openForReading()) {
      return StatFs.readSettled(directory, heartbeat);
    }
  }

  @Override
  public boolean tryLock() throws SystemException {
    if (locked == null) {
      Descriptor directory = openForReading();
      long result = Call.FLOCK.invoke(directory.number(), FileLocks.LOCK_EXCLUSIVE_NOW);
      // Where a filesystem has no locks on directories, nobody else holds one either.
      if (result < 0 && !Call.is(result, Errno.EBADF) && !Call.is(result, Errno.EOPNOTSUPP)) {
        directory.close();
        if (Call.is(result, Errno.EAGAIN)) {
          return false;
        }
        throw new SystemException("lock", path(), (int) -result);
      }
      locked = directory;
    }
    return true;
  }

  @Override
  public void unlock() {
    if (locked != null) {
      locked.close();
      locked = null;
    }
  }

  @Override
  public boolean hasLockedFile(BytePath name, boolean onServer) throws SystemException {
    long opened = lookup.within(pinned.number(), CallBuffers.get().path(name), Flags.O_PATH);
    if (Call.is(opened, Errno.ENOENT)
        || Call.is(opened, Errno.EXDEV)
        || Call.is(opened, Errno.EACCES)) {
      return false;
    }
    try (Descriptor entry = new Descriptor(opened, path().resolve(name))) {
      return entry.status().isRegularFile() && FileLocks.isLocked(entry, onServer);
    }
  }

  @Override
  public @Nullable Errno writeError() {
    long link = CallBuffers.get().path(Descriptor.magicLink(pinned.number()));
    long result = Call.FACCESSAT2.invoke(Flags.AT_FDCWD, link, WRITE_AND_SEARCH, AT_EACCESS);
    // Before Linux 5.8 there is only the call that answers for the real user.
    if (Call.is(result, Errno.ENOSYS) || Call.is(result, Errno.EPERM)) {
      result =
          Self.fileUserId() != Self.userId()
              ? 0
              : Call.FACCESSAT.invoke(Flags.AT_FDCWD, link, WRITE_AND_SEARCH);
    }
    return result == 0 ? null : Errno.of((int) -result);
  }

  @Override
  public Owner owner() throws SystemException {
    return OwnerThread.of(pinned);
  }

  @Override
  public void grantOwnerAccess() throws SystemException {
    Call.check(Barriers.grantOwnerAccess(pinned.number()), "get access to", path());
  }

  @Override
  public void setMode(int mode) throws SystemException {
    long link = CallBuffers.get().path(Descriptor.magicLink(pinned.number()));
    Call.check(Call.FCHMODAT.invoke(Flags.AT_FDCWD, link, mode & 07777), "set the mode of", path());
  }

  @Override
  public boolean isImmutable() {
    return Barriers.flagged(pinned.number()) == Barriers.Flagged.YES;
  }

  @Override
  public void clearImmutable() {
    Barriers.clearFlags(pinned.number(), new HardLinks());
  }

  @Override
  public void rename(BytePath from, BytePath to) throws SystemException {
    rename(from, this, to);
  }

  @Override
  public void move(BytePath name, Directory to) throws SystemException {
    rename(name, to instanceof OwnersDirectory owners ? owners.open() : (OpenDirectory) to, name);
  }

  private void rename(BytePath from, OpenDirectory target, BytePath to) throws SystemException {
    CallBuffers buffers = CallBuffers.get();
    int here = pinned.number();
    int there = target.pinned.number();
    long result =
        Call.RENAMEAT2.invoke(
            here, buffers.path(from), there, buffers.secondPath(to), RENAME_NOREPLACE);
    if (Call.is(result, Errno.EINVAL) || Call.is(result, Errno.ENOSYS)) {
      // NFS and some others do not know the flag.
      result =
          target.status(to) != null
              ? -Errno.EEXIST.number()
              : Call.RENAMEAT.invoke(here, buffers.path(from), there, buffers.secondPath(to));
    }
    Call.check(result, "rename", path().resolve(from));
  }

  @Override
  public void makePrivateDirectory(BytePath name) throws SystemException {
    Call.check(
        Call.MKDIRAT.invoke(pinned.number(), CallBuffers.get().path(name), 0700),
        "make a directory in",
        path());
  }

  @Override
  public void removeEmptyDirectory(BytePath name) throws SystemException {
    Call.check(
        Call.UNLINKAT.invoke(pinned.number(), CallBuffers.get().path(name), Flags.AT_REMOVEDIR),
        "remove",
        path().resolve(name));
  }

  @Override
  public void touch() throws SystemException {
    long link = CallBuffers.get().path(Descriptor.magicLink(pinned.number()));
    Call.check(Call.UTIMENSAT.invoke(Flags.AT_FDCWD, link, 0, 0), "set the time of", path());
  }

  @Override
  public void touch(BytePath name) throws SystemException {
    Call.check(
        Call.UTIMENSAT.invoke(
            pinned.number(), CallBuffers.get().path(name), 0, Flags.AT_SYMLINK_NOFOLLOW),
        "set the time of",
        path().resolve(name));
  }

  @Override
  public BytePath link() throws SystemException {
    BytePath proc = BytePath.of("/proc");
    return proc.resolve(Descriptor.readLink(proc.resolve("self"))).resolve("fd/" + pinned.number());
  }

  @Override
  public @Nullable Verdict unlink(BytePath name, Deletion deletion, Heartbeat heartbeat) {
    Unlinker unlinker = new Unlinker(lookup, deletion, heartbeat);
    long result = unlinker.unlink(pinned.number(), CallBuffers.get().secondPath(name), 0, false);
    return Unlinker.isGone(result) ? null : unlinker.explain(result, pinned.number(), path(), name);
  }

  @Override
  public @Nullable Verdict remove(
      BytePath name, Directory top, Deletion deletion, Heartbeat heartbeat) throws SystemException {
    if (top instanceof OwnersDirectory owners) {
      // The owner empties it, but the name may be only ours to remove.
      Verdict left = owners.removeFrom(this, name, deletion, heartbeat);
      return left != null
              && left.reason() == Reason.PERMISSION
              && new Unlinker(lookup, deletion, heartbeat)
                      .unlink(
                          pinned.number(),
                          CallBuffers.get().secondPath(name),
                          Flags.AT_REMOVEDIR,
                          false)
                  == 0
          ? null
          : left;
    }
    OpenDirectory open = (OpenDirectory) top;
    return new TreeDeletion(lookup, deletion, pinned, name, open.pinned.number(), open.probed)
        .run(heartbeat);
  }

  @Override
  public void close() {
    unlock();
    if (listing != null) {
      listing.close();
    }
    if (isSharedCopy) {
      SharedCopies.forget(pinned);
    }
    pinned.close();
  }
}
