package sandboxgc.linux.internal.ledger;

import java.time.Duration;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.Ledger;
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
  private static final int F_OFD_GETLK = 36;
  private static final int F_OFD_SETLK = 37;
  private static final short F_RDLCK = 0;
  private static final short F_WRLCK = 1;
  private static final short F_UNLCK = 2;
  private static final long POLL_NANOS = 5_000_000;

  /** The bytes before this one stand for paths, and those from it on for agents. */
  private static final long FIRST_AGENT = 1L << 62;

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

  Ledger.ExclusiveLocks openExclusive() throws SystemException {
    Descriptor lock = Descriptor.open(file, Flags.O_RDWR | Flags.O_CREAT);
    return new Ledger.ExclusiveLocks() {
      @Override
      public boolean tryTake(List<BytePath> paths) throws SystemException {
        return setAll(lock, paths, F_WRLCK);
      }

      @Override
      public void close() {
        lock.close();
      }
    };
  }

  /** Shows that an agent runs, until the file is closed or the process ends. */
  Descriptor holdFor(long agent) throws SystemException {
    Descriptor lock = Descriptor.open(file, Flags.O_RDONLY | Flags.O_CREAT);
    boolean held = false;
    try {
      held = set(lock, F_RDLCK, FIRST_AGENT + agent, 1);
      if (!held) {
        throw new SystemException("lock", file, Errno.EBUSY);
      }
      return lock;
    } finally {
      if (!held) {
        lock.close();
      }
    }
  }

  boolean isHeldFor(long agent) throws SystemException {
    try (Descriptor lock = Descriptor.open(file, Flags.O_RDONLY)) {
      Buffer flock = range(F_WRLCK, FIRST_AGENT + agent, 1);
      Call.check(
          Call.FCNTL.invoke(lock.number(), F_OFD_GETLK, flock.address()), "test a lock on", lock);
      return flock.bytes().getShort(0) != F_UNLCK;
    }
  }

  private static boolean tryTake(Descriptor lock, List<BytePath> paths, short type)
      throws SystemException {
    boolean taken = setAll(lock, paths, type);
    if (!taken) {
      // A length of 0 reaches to the end.
      set(lock, F_UNLCK, 0, 0);
    }
    return taken;
  }

  private static boolean setAll(Descriptor lock, List<BytePath> paths, short type)
      throws SystemException {
    for (BytePath path : paths) {
      if (!set(lock, type, Trash.hash(path) >>> 2, 1)) {
        return false;
      }
    }
    return true;
  }

  private static Buffer range(short type, long offset, long length) {
    Buffer flock = CallBuffers.get().structure();
    flock.zeroed(4).putShort(0, type).putLong(8, offset).putLong(16, length);
    return flock;
  }

  private static boolean set(Descriptor lock, short type, long offset, long length)
      throws SystemException {
    Buffer flock = range(type, offset, length);
    long result = Call.FCNTL.invoke(lock.number(), F_OFD_SETLK, flock.address());
    return !Call.is(result, Errno.EAGAIN) && Call.check(result, "lock", lock) == 0;
  }
}
