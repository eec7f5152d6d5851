package sandboxgc.linux.internal.tree;

import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Stat;

/** Removes single entries for one worker: counts them, lifts barriers, and explains what stays. */
final class Unlinker {
  private final Lookup lookup;
  private final Deletion deletion;
  private final Heartbeat heartbeat;
  private final HardLinks links;
  private final boolean countsBytes;
  private final Stat stat = CallBuffers.get().stat();

  Unlinker(Lookup lookup, Deletion deletion, Heartbeat heartbeat) {
    this(lookup, deletion, new HardLinks(), heartbeat);
  }

  Unlinker(Lookup lookup, Deletion deletion, HardLinks links, Heartbeat heartbeat) {
    this.links = links;
    this.lookup = lookup;
    this.deletion = deletion;
    this.heartbeat = heartbeat;
    countsBytes = deletion.countsBytes();
  }

  static boolean isGone(long result) {
    return result == 0 || Call.is(result, Errno.ENOENT);
  }

  /**
   * Calls unlinkat(2). Returns 0 or the error number negated.
   *
   * @param name must not be in {@link CallBuffers#path}
   * @param inTree whether the directory is doomed too, so that its mode and flags may be changed
   */
  long unlink(int directory, long name, int flags, boolean inTree) {
    deletion.pace(heartbeat);
    long result = unlinkAndCount(directory, name, flags);
    // Each barrier can be lifted only once, so this ends.
    while (result < 0 && liftBarrier(result, directory, name, inTree)) {
      result = unlinkAndCount(directory, name, flags);
    }
    return result;
  }

  private long unlinkAndCount(int directory, long name, int flags) {
    long freed =
        countsBytes
                && stat.load(directory, name, Flags.AT_SYMLINK_NOFOLLOW | Flags.AT_STATX_DONT_SYNC)
                    == 0
            ? stat.freedByUnlink()
            : 0;
    long result = Call.UNLINKAT.invoke(directory, name, flags);
    if (result == 0) {
      deletion.removed(freed);
    }
    return result;
  }

  private boolean liftBarrier(long error, int directory, long name, boolean inTree) {
    if (Call.is(error, Errno.EACCES)) {
      return inTree && grantOwnerAccess(directory);
    }
    if (!Call.is(error, Errno.EPERM) || !deletion.clearsImmutable()) {
      return false;
    }
    if (inTree && Barriers.clearFlags(directory, links)) {
      return true;
    }
    long pinned = lookup.within(directory, name, Flags.O_PATH);
    if (pinned < 0) {
      return false;
    }
    boolean cleared = Barriers.clearFlags(pinned, links);
    Call.CLOSE.invoke(pinned);
    return cleared;
  }

  /** Some filesystems accept chmod(2) and ignore it, so only a second look proves a change. */
  private boolean grantOwnerAccess(int directory) {
    return Barriers.grantOwnerAccess(directory) == 0
        && Call.is(Barriers.grantOwnerAccess(directory), Errno.EACCES);
  }

  /** Turns the error of {@link #unlink} into words that name the file or mount at fault. */
  Verdict explain(long error, int directory, BytePath directoryPath, BytePath name) {
    BytePath path = directoryPath.resolve(name);
    long pinned = lookup.within(directory, CallBuffers.get().path(name), Flags.O_PATH);
    Barriers.Flagged entry =
        pinned >= 0 && Call.is(error, Errno.EPERM) ? Barriers.flagged(pinned) : Barriers.Flagged.NO;
    if (pinned >= 0) {
      Call.CLOSE.invoke(pinned);
    }
    if (Call.is(pinned, Errno.EXDEV) || Call.is(error, Errno.EXDEV)) {
      return Verdict.failed(
          Reason.MOUNT_APPEARED, "a mount appeared at " + path + "; run again to unmount it");
    }
    if (entry == Barriers.Flagged.YES_AND_LINKED) {
      return Verdict.failed(
          Reason.IMMUTABLE,
          path + " is immutable or append-only, and its other hard links share that flag");
    }
    if (entry == Barriers.Flagged.YES
        || (Call.is(error, Errno.EPERM) && Barriers.flagged(directory) == Barriers.Flagged.YES)) {
      return Verdict.failed(
          Reason.IMMUTABLE,
          (entry == Barriers.Flagged.YES ? path : directoryPath)
              + " is immutable or append-only"
              + (deletion.clearsImmutable() ? "" : "; see --clear-immutable"));
    }
    return new SystemException("remove", path, (int) -error).verdict();
  }
}
