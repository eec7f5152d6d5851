package sandboxgc.linux.internal.ledger;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.History;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.PinTable;

/** A {@link Ledger} on an open database. */
record SqliteLedger(
    Database database, PathLocks locks, @Nullable Reserve reserve, GroupCommit commits)
    implements Ledger {
  /** A sweep may fill the reserve again before the space has been used. */
  private static final int MOST_RELEASES = 3;

  SqliteLedger(Database database, PathLocks locks, @Nullable Reserve reserve) {
    this(database, locks, reserve, new GroupCommit(database));
  }

  @Override
  public <T> T atomically(Supplier<T> changes, Consumer<T> whenDurable) {
    return commits.run(changes, whenDurable);
  }

  @Override
  public <T> T evenOnAFullDisk(Supplier<T> changes) {
    int releases = 0;
    try {
      while (true) {
        try {
          return atomically(changes);
        } catch (UncheckedIOException failure) {
          if (reserve == null
              || releases == MOST_RELEASES
              || !SqliteConnection.mayLackSpace(failure)
              || !reserve.release()) {
            throw failure;
          }
          releases++;
        }
      }
    } finally {
      if (reserve != null && releases > 0) {
        reserve.fill();
      }
    }
  }

  @Override
  public ExclusiveLocks exclusiveLocks() throws SystemException {
    return locks.openExclusive();
  }

  @Override
  public long foreignWrites() {
    return database.foreignWrites();
  }

  @Override
  public void checkAllPages() {
    database.checkAllPages();
  }

  @Override
  public DeadlineTable entries() {
    return new SqliteDeadlines(database);
  }

  @Override
  public PinTable pins() {
    return new SqlitePins(database);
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
  public Runnable lockShared(List<BytePath> paths, Duration timeout, Heartbeat heartbeat)
      throws SystemException {
    return locks.take(paths, false, timeout, heartbeat);
  }
}
