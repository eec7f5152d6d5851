package sandboxgc.internal.ledger;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** Where the ledger is kept. Thread-safe; throws as {@link Ledger} does. */
public interface LedgerStore extends AutoCloseable {
  /** Returns the state directory, or null if the ledger is in memory. */
  @Nullable BytePath directory();

  /** Returns the ledger, or null if none has been made. */
  @Nullable Ledger existing();

  /** Returns the ledger, and makes it first if need be. */
  Ledger create();

  @Override
  void close();
}
