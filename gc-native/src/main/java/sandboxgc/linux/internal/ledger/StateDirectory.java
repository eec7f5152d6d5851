package sandboxgc.linux.internal.ledger;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.internal.watchdog.Workers;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** The ledger of a state directory. SQLite is loaded only if there is one. */
public final class StateDirectory implements LedgerStore {
  private static final int WRITABLE_BY_OTHERS = 022;

  private final Watchdog watchdog;
  private final HostFiles files;
  private final BytePath directory;
  private final BytePath file;
  private final PathLocks locks;
  private final Options options;
  private @Nullable SqliteLedger ledger;
  private @Nullable FileStatus opened;
  private boolean answered;

  public StateDirectory(Watchdog watchdog, BytePath directory, Duration timeout) {
    this.watchdog = watchdog;
    this.directory = directory;
    files = watchdog.host().files();
    file = directory.resolve("ledger.db");
    locks = new PathLocks(directory.resolve("ledger.lock"));
    options = Options.builder().timeout(timeout).build();
  }

  @Override
  public BytePath directory() {
    return directory;
  }

  /** Notices a ledger that has been made, removed, replaced or upgraded since the last call. */
  @Override
  public synchronized @Nullable Ledger existing() {
    FileStatus now = status(file);
    if (ledger != null && opened != null && opened.isSameFile(now)) {
      Schema.checkVersion(ledger.database());
      return ledger;
    }
    close();
    if (now != null) {
      requirePrivate(directory, requireNonNull(status(directory)));
      requirePrivate(file, now);
      ledger = new SqliteLedger(open(), locks);
      opened = now;
    }
    return ledger;
  }

  private @Nullable FileStatus status(BytePath path) {
    try {
      if (!answered) {
        awaitAnswer(path);
        answered = true;
      }
      return files.statusIfPresent(path);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  /**
   * The first look is watched, in case the directory is on a hung mount. A run that has been told
   * to stop still gets a brief one, to record what it did.
   */
  private void awaitAnswer(BytePath path) throws IOException {
    Workers.Call<Boolean> stat =
        heartbeat -> {
          heartbeat.inside("look into", directory);
          return files.statusIfPresent(path) != null;
        };
    StepResult<Boolean> look =
        watchdog.workers(options).evenIfInterrupted(workers -> workers.call(stat));
    if (look instanceof StepResult.Stopped<Boolean> stopped
        && List.of(Reason.TIMEOUT, Reason.INTERRUPTED).contains(stopped.verdict().reason())) {
      throw new IOException(stopped.verdict().detail());
    }
  }

  /**
   * Whoever can write the ledger, or put a journal beside it, can have its owner delete anything.
   */
  private void requirePrivate(BytePath path, FileStatus status) {
    if (status.owner() != watchdog.host().userId() || (status.mode() & WRITABLE_BY_OTHERS) != 0) {
      throw new RefusedException(
          "the ledger is not safe to use: "
              + path
              + " must belong to uid "
              + watchdog.host().userId()
              + " and be writable by nobody else");
    }
  }

  private Database open() {
    Database database = new Database(file);
    try {
      Schema.checkVersion(database);
      Schema.configure(database);
      Schema.checkPages(database);
      return database;
    } catch (RuntimeException unusable) {
      database.close();
      throw unusable;
    }
  }

  @Override
  public synchronized Ledger create() {
    Ledger existing = existing();
    if (existing != null) {
      return existing;
    }
    try {
      files.makePrivateDirectory(directory);
      requirePrivate(directory, files.status(directory));
      Runnable release = locks.take(List.of(file), true, options.timeout(), Heartbeat.UNWATCHED);
      try {
        if (files.statusIfPresent(file) == null) {
          build();
        }
      } finally {
        release.run();
      }
    } catch (SystemException failure) {
      throw new UncheckedIOException("cannot create the ledger: " + failure.getMessage(), failure);
    }
    return requireNonNull(existing());
  }

  /** The ledger gets its name only when it is complete, so an empty one is always a damaged one. */
  private void build() throws SystemException {
    CallBuffers buffers = CallBuffers.get();
    BytePath draft = directory.resolve("ledger.new");
    for (String leftover : List.of("ledger.new", "ledger.new-journal", "ledger.db-journal")) {
      Call.UNLINKAT.invoke(Flags.AT_FDCWD, buffers.path(directory.resolve(leftover)), 0);
    }
    Descriptor.open(draft, Flags.O_WRONLY | Flags.O_CREAT | Flags.O_EXCL).close();
    try (Database database = new Database(draft)) {
      Schema.create(database);
    }
    Call.check(
        Call.RENAMEAT.invoke(
            Flags.AT_FDCWD, buffers.path(draft), Flags.AT_FDCWD, buffers.secondPath(file)),
        "create",
        file);
    try (Descriptor parent = Descriptor.open(directory.parent(), Flags.O_RDONLY)) {
      // The state directory may be new too. SQLite syncs the directory itself at the first commit.
      Call.FSYNC.invoke(parent.number());
    } catch (SystemException unreadable) {
      // Then it is not ours, and we did not make the state directory in it.
    }
  }

  @Override
  public synchronized void close() {
    if (ledger != null) {
      ledger.database().close();
    }
    ledger = null;
  }
}
