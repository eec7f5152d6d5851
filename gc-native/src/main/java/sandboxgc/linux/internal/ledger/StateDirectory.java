package sandboxgc.linux.internal.ledger;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Errno;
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

  /** SQLite takes a failed read for damage, and a disk may fail only for a moment. */
  private static final long DAMAGE_HOLDS_NANOS = 10_000_000_000L;

  private final Watchdog watchdog;
  private final HostFiles files;
  private final BytePath directory;
  private final BytePath file;

  /** Exists until the first deadline or pin, to show that a damaged ledger kept no tree. */
  private final BytePath unusedMark;

  /** Exists while the ledger has pins, so that their loss with the ledger is noticed. */
  private final BytePath pinMark;

  private final PathLocks locks;
  private final Reserve reserve;
  private final Options options;
  private @Nullable SqliteLedger ledger;
  private @Nullable FileStatus opened;
  private @Nullable RefusedException damage;
  private long damagedAt;
  private @Nullable Descriptor agentLock;
  private volatile long agent;
  private volatile boolean marked;

  /** Stands in for {@link #pinMark}, which a ledger from a backup may lack. */
  private volatile boolean seenWithPins;

  /** The value of {@link Ledger#foreignWrites} at the last {@link #compareWithMarks}. */
  private volatile long comparedAt = -1;

  private boolean answered;
  private boolean closed;

  public StateDirectory(Watchdog watchdog, BytePath directory, Duration timeout) {
    this.watchdog = watchdog;
    this.directory = directory;
    files = watchdog.host().files();
    file = directory.resolve("ledger.db");
    unusedMark = directory.resolve("ledger.no-deadlines");
    pinMark = directory.resolve("ledger.pins");
    locks = new PathLocks(directory.resolve("ledger.lock"));
    reserve = new Reserve(directory.resolve("ledger.reserve"));
    options = Options.builder().timeout(timeout).build();
  }

  @Override
  public BytePath directory() {
    return directory;
  }

  @Override
  public @Nullable Ledger existing() {
    try {
      return existingAndSound();
    } catch (RefusedException unusable) {
      if (status(unusedMark) == null) {
        throw unusable;
      }
      requirePrivate(directory, requireNonNull(status(directory)));
      watchdog
          .warnings()
          .warn("damage", unusable.getMessage() + ". It never had one, so collection goes on");
      return null;
    }
  }

  /** Notices an upgrade, or a backup that was copied over the file, since the last call. */
  @Override
  public @Nullable Ledger existingAndSound() {
    SqliteLedger current = current();
    if (current != null) {
      long version = current.database().checkFormat();
      if (version != comparedAt) {
        compareWithMarks(current);
        comparedAt = version;
      }
    }
    return current;
  }

  /** A ledger that is a backup, or that 0.1.0 wrote to, can have more than the marks say. */
  private void compareWithMarks(SqliteLedger open) {
    seenWithPins = !open.pins().all().isEmpty();
    if (marked && (seenWithPins || open.database().everHadDeadline())) {
      removeMark();
    }
  }

  /**
   * Notices a ledger that has been made, removed or replaced. It runs no query on an open ledger.
   */
  private synchronized @Nullable SqliteLedger current() {
    if (closed) {
      throw new UncheckedIOException(
          "the ledger " + file + " has been closed", new ClosedChannelException());
    }
    FileStatus now = status(file);
    FileStatus before = opened;
    if (before != null && now != null && before.isSameFile(now)) {
      if (ledger != null && !ledger.database().hasShownDamage()) {
        return ledger;
      }
      // A sweep asks for each tree, and the check of a damaged file reads it all.
      if (damage != null
          && before.changed().equals(now.changed())
          && System.nanoTime() - damagedAt < DAMAGE_HOLDS_NANOS) {
        throw damage;
      }
    }
    boolean suspect = damage != null || (ledger != null && ledger.database().hasShownDamage());
    if (before != null && (now == null || !before.isSameFile(now))) {
      watchdog
          .warnings()
          .warn(
              "ledger lost",
              "the ledger "
                  + file
                  + " has been "
                  + (now == null ? "deleted or moved" : "replaced")
                  + "; the deadlines that were only in it are lost, and keep no tree from a sweep");
    }
    closeLedger();
    damage = null;
    opened = now;
    if (now == null && status(pinMark) != null) {
      watchdog
          .warnings()
          .warn(
              "pins lost",
              "the ledger "
                  + file
                  + " is gone, and its pins keep nothing any more; put it back, or pin those paths again");
    }
    if (now != null) {
      requirePrivate(directory, requireNonNull(status(directory)));
      requirePrivate(file, now);
      marked = status(unusedMark) != null;
      ledger = new SqliteLedger(open(suspect), locks, reserve);
      comparedAt = -1;
      compareWithMarks(ledger);
      if (agent != 0) {
        // The file of locks may have been deleted with the ledger.
        lockAsAgent(agent);
      }
    }
    return ledger;
  }

  /** Returns the error number negated, or 0. The next commit syncs the directory. */
  private long removeMark() {
    long result = Call.UNLINKAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(unusedMark), 0);
    marked = result < 0 && !Call.is(result, Errno.ENOENT);
    return marked ? result : 0;
  }

  @Override
  public Ledger createForDeadlines() {
    Ledger current = current();
    Ledger made = current != null ? current : create();
    try {
      Call.check(marked ? removeMark() : 0, "remove", unusedMark);
    } catch (SystemException failure) {
      throw new UncheckedIOException(
          "cannot use the ledger " + file + ": " + failure.getMessage(), failure);
    }
    return made;
  }

  @Override
  public boolean mayHavePins() {
    try {
      return seenWithPins || files.statusIfPresent(pinMark) != null;
    } catch (SystemException failure) {
      // The pins in another user's state directory are not ours.
      return !failure.errno().isDenied();
    }
  }

  /** The commit syncs the directory. */
  @Override
  public void notePins(boolean any) {
    try {
      if (any) {
        Descriptor.open(pinMark, Flags.O_WRONLY | Flags.O_CREAT).close();
      } else {
        Call.UNLINKAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(pinMark), 0);
      }
    } catch (SystemException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  @Override
  public synchronized void registerAgent() {
    lockAsAgent(
        (ThreadLocalRandom.current().nextLong(1L << 39) << PID_BITS)
            | ProcessHandle.current().pid());
  }

  private void lockAsAgent(long number) {
    try {
      Descriptor earlier = agentLock;
      agentLock = locks.holdFor(number);
      if (earlier != null) {
        earlier.close();
      }
      agent = number;
    } catch (SystemException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  @Override
  public long agent() {
    return agent;
  }

  /** An agent whose lock cannot be tested counts as running. */
  @Override
  public boolean isRunning(long other) {
    try {
      return locks.isHeldFor(other);
    } catch (SystemException failure) {
      return !failure.errno().isMissing();
    }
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
   * The first access has a timeout, in case the directory is on a hung mount. A run that has been
   * told to stop still gets a brief one, to record what it did.
   */
  private void awaitAnswer(BytePath path) throws IOException {
    Workers.Call<Boolean> stat =
        heartbeat -> {
          heartbeat.inside("look into", directory);
          return files.statusIfPresent(path) != null;
        };
    StepResult<Boolean> answer =
        watchdog.workers(options).evenIfInterrupted(workers -> workers.call(stat));
    if (answer instanceof StepResult.Stopped<Boolean> stopped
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

  private Database open(boolean checkAllPages) {
    try {
      return new Database(file, this::changeTime, checkAllPages);
    } catch (RefusedException unusable) {
      damage = unusable;
      damagedAt = System.nanoTime();
      throw unusable;
    }
  }

  private @Nullable Instant changeTime() {
    try {
      return files.status(file).changed();
    } catch (SystemException noticedByTheNextCall) {
      return null;
    }
  }

  @Override
  public Ledger create() {
    Ledger existing = existingAndSound();
    Ledger made = existing != null ? existing : createFile();
    reserve.fill();
    return made;
  }

  private Ledger createFile() {
    try {
      files.makePrivateDirectory(directory);
      requirePrivate(directory, files.status(directory));
      Runnable release = locks.take(List.of(file), true, options.timeout(), Heartbeat.UNWATCHED);
      try {
        if (files.isBrokenLink(file)) {
          // Its target may only be unmounted. A new ledger would replace the link for good.
          throw new SystemException("follow the link", file, Errno.ENOENT);
        }
        if (files.statusIfPresent(file) == null) {
          build();
        }
      } finally {
        release.run();
      }
    } catch (SystemException failure) {
      throw new UncheckedIOException("cannot create the ledger: " + failure.getMessage(), failure);
    }
    return requireNonNull(existingAndSound());
  }

  /** The ledger gets its name only when it is complete, so an empty one is always a damaged one. */
  private void build() throws SystemException {
    CallBuffers buffers = CallBuffers.get();
    BytePath draft = directory.resolve("ledger.new");
    for (String leftover :
        List.of("ledger.new", "ledger.new-journal", "ledger.db-journal", "ledger.pins")) {
      Call.UNLINKAT.invoke(Flags.AT_FDCWD, buffers.path(directory.resolve(leftover)), 0);
    }
    Descriptor.open(draft, Flags.O_WRONLY | Flags.O_CREAT | Flags.O_EXCL).close();
    try (SqliteConnection sql = new SqliteConnection(draft)) {
      sql.inTransaction(
          true,
          () -> {
            Schema.create(sql);
            return sql;
          });
    }
    Descriptor.open(unusedMark, Flags.O_WRONLY | Flags.O_CREAT).close();
    Call.check(
        Call.RENAMEAT.invoke(
            Flags.AT_FDCWD, buffers.path(draft), Flags.AT_FDCWD, buffers.secondPath(file)),
        "create",
        file);
    try (Descriptor parent = Descriptor.open(directory.parent(), Flags.O_RDONLY)) {
      // The state directory may be new too. SQLite syncs the directory itself at the first commit.
      Call.FSYNC.invoke(parent.number());
    } catch (SystemException unreadable) {
      // A parent that cannot be read is not ours, so the state directory is not new.
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (agentLock != null) {
      agentLock.close();
    }
    closeLedger();
  }

  private void closeLedger() {
    if (ledger != null) {
      ledger.database().close();
    }
    ledger = null;
  }
}
