package sandboxgc.linux.internal.ledger;

import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.ledger.Entries;
import sandboxgc.internal.ledger.History;
import sandboxgc.internal.ledger.Ledger;

/** A {@link Ledger} on an open database. */
record SqliteLedger(Database database, PathLocks locks) implements Ledger {
  @Override
  public <T> T atomically(Supplier<T> changes) {
    return database.atomically(changes);
  }

  @Override
  public long foreignWrites() {
    return database.number("PRAGMA data_version");
  }

  @Override
  public Entries entries() {
    return new SqliteEntries(database);
  }

  @Override
  public History history() {
    return new SqliteHistory(database);
  }

  @Override
  public CgroupNotes cgroups() {
    return new SqliteCgroupNotes(database);
  }

  @Override
  public Runnable lock(
      List<BytePath> paths, boolean exclusive, Duration timeout, Heartbeat heartbeat)
      throws SystemException {
    return locks.take(paths, exclusive, timeout, heartbeat);
  }
}
