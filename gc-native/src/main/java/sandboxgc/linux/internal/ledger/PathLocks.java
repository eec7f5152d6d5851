package sandboxgc.linux.internal.ledger;

import java.time.Duration;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Durations;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/**
 * Locks on paths, as byte ranges of an empty file. They are open-file-description locks, so they
 * hold between threads as between processes, and a killed process leaves none behind.
 */
record PathLocks(BytePath file) {
  private static final int F_OFD_SETLK = 37;
  private static final short F_RDLCK = 0;
  private static final short F_WRLCK = 1;
  private static final short F_UNLCK = 2;
  private static final long POLL_NANOS = 5_000_000;

  Runnable take(List<BytePath> paths, boolean exclusive, Duration timeout, Heartbeat heartbeat)
      throws SystemException {
    Descriptor lock;
    try {
      lock = Descriptor.open(file, (exclusive ? Flags.O_RDWR : Flags.O_RDONLY) | Flags.O_CREAT);
    } catch (SystemException failure) {
      // Where the file cannot be made, nobody can hold an exclusive lock on it either.
      if (!exclusive
          && List.of(Errno.ENOSPC, Errno.EDQUOT, Errno.EROFS).contains(failure.errno())) {
        return () -> {};
      }
      throw failure;
    }
    boolean taken = false;
    try {
      long start = System.nanoTime();
      while (!tryTake(lock, paths, exclusive ? F_WRLCK : F_RDLCK)) {
        if (Duration.ofNanos(System.nanoTime() - start).compareTo(timeout) > 0) {
          throw new SystemException(
              "lock",
              paths.get(0) + " in " + file + " within " + Durations.format(timeout),
              Errno.EBUSY);
        }
        heartbeat.sleep(POLL_NANOS);
      }
      taken = true;
      return lock::close;
    } finally {
      if (!taken) {
        lock.close();
      }
    }
  }

  private static boolean tryTake(Descriptor lock, List<BytePath> paths, short type)
      throws SystemException {
    for (BytePath path : paths) {
      if (!set(lock, type, Trash.hash(path) >>> 2, 1)) {
        // A length of 0 reaches to the end.
        set(lock, F_UNLCK, 0, 0);
        return false;
      }
    }
    return true;
  }

  private static boolean set(Descriptor lock, short type, long offset, long length)
      throws SystemException {
    Buffer flock = CallBuffers.get().structure();
    flock.zeroed(4).putShort(0, type).putLong(8, offset).putLong(16, length);
    long result = Call.FCNTL.invoke(lock.number(), F_OFD_SETLK, flock.address());
    return !Call.is(result, Errno.EAGAIN) && Call.check(result, "lock", lock) == 0;
  }
}
