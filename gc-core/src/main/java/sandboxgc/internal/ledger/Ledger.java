package sandboxgc.internal.ledger;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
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
  /** Makes all the changes durable together, or none. */
  <T> T atomically(Supplier<T> changes);

  /** Returns a number that changes when another process has written. */
  long foreignWrites();

  Entries entries();

  History history();

  CgroupNotes cgroups();

  /**
   * Waits until it has locks on all the paths, and holds none meanwhile. They hold across processes
   * and need no disk space. Returns what releases them.
   *
   * @throws SystemException with EBUSY if one is still held after the timeout
   */
  Runnable lock(List<BytePath> paths, boolean exclusive, Duration timeout, Heartbeat heartbeat)
      throws SystemException;
}
