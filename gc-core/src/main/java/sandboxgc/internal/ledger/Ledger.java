package sandboxgc.internal.ledger;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;

/**
 * The durable state that the library, the command and the daemon share. Thread-safe. Every method
 * throws {@link UncheckedIOException} if the disk refuses, and {@link RefusedException} if the file
 * is damaged.
 */
public interface Ledger {
  /**
   * Makes all the changes durable together, or none. Calls share a commit, so the changes may run
   * on another caller's thread, and must not wait for anything. So does {@code whenDurable}, which
   * runs before any other thread of this process can read them.
   */
  <T> T atomically(Supplier<T> changes, Consumer<T> whenDurable);

  default <T> T atomically(Supplier<T> changes) {
    return atomically(changes, result -> {});
  }

  /**
   * Like {@link #atomically}, for changes that keep a tree. On a full disk, they run again in space
   * that was reserved for them.
   */
  <T> T evenOnAFullDisk(Supplier<T> changes);

  /** Returns a number that changes when another process has written. */
  long foreignWrites();

  /** Reads the whole file, and throws if it is damaged. Opening it reads only a part. */
  void checkAllPages();

  DeadlineTable entries();

  PinTable pins();

  History history();

  CgroupNotes cgroups();

  /** Exclusive locks on paths, which do not conflict with each other. Closing releases them all. */
  interface ExclusiveLocks extends AutoCloseable {
    /** Returns false at once if somebody else has locked a path. Earlier paths stay locked. */
    boolean tryTake(List<BytePath> paths) throws SystemException;

    @Override
    void close();
  }

  ExclusiveLocks exclusiveLocks() throws SystemException;

  /**
   * Waits until it has shared locks on all the paths, and holds none meanwhile. They hold across
   * processes and need no disk space. Returns what releases them.
   *
   * @throws SystemException with EBUSY if one is still held after the timeout
   */
  Runnable lockShared(List<BytePath> paths, Duration timeout, Heartbeat heartbeat)
      throws SystemException;
}
