package sandboxgc.linux.internal.ledger;

import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * The ledger's tables in today's format, for one thread at a time. A file of format 1 is read from
 * a copy in memory, and is converted by the first write that has room.
 */
final class Database implements AutoCloseable {
  private final @Nullable BytePath file;
  private final Supplier<@Nullable Instant> changed;
  private volatile SqliteConnection sql;

  /**
   * How often the cache was given up, or {@link #sql}, which counts others' writes, was replaced.
   */
  private long freshStarts;

  /** The file's ctime when the cache was last known to match it. */
  private @Nullable Instant cached;

  /** The value of {@link #foreignWrites} when the format was last checked. */
  private long checked = -1;

  private boolean old;
  private boolean written;
  private boolean closed;

  /** Makes an empty ledger in memory. */
  Database() {
    file = null;
    changed = () -> null;
    sql = new SqliteConnection(null);
    Schema.create(sql);
    written = true;
  }

  /** Opens a file, and refuses it if it is damaged. {@code changed} gives its ctime. */
  Database(BytePath file, Supplier<@Nullable Instant> changed, boolean checkAllPages) {
    this.file = file;
    this.changed = changed;
    cached = changed.get();
    sql = new SqliteConnection(file);
    try {
      old = Schema.isOld(sql);
      Schema.checkPages(sql, checkAllPages);
    } catch (RuntimeException unusable) {
      sql.close();
      throw unusable;
    }
  }

  synchronized <T> List<T> query(
      String query, SqliteConnection.Row<T> reader, @Nullable Object... parameters) {
    if (old) {
      checkFormat();
    }
    return sql.query(query, reader, parameters);
  }

  <T> @Nullable T first(
      String query, SqliteConnection.Row<T> reader, @Nullable Object... parameters) {
    List<T> all = query(query, reader, parameters);
    return all.isEmpty() ? null : all.get(0);
  }

  /** Returns the one number that a query gives; 0 for NULL. */
  long number(String query, @Nullable Object... parameters) {
    return query(query, row -> row.getLong(1), parameters).get(0);
  }

  /** Returns a number that changes when another process has written. */
  synchronized long foreignWrites() {
    dropCacheIfStale();
    return (freshStarts << 32) + sql.number("PRAGMA data_version");
  }

  /** SQLite itself misses a backup that was copied over the file and has had as many commits. */
  private void dropCacheIfStale() {
    Instant now = changed.get();
    if (!Objects.equals(now, cached)) {
      sql.update("PRAGMA shrink_memory");
      freshStarts++;
      cached = now;
    }
  }

  /**
   * If another process has written, checks the format again, and renews the copy of an old one.
   * Returns {@link #foreignWrites}.
   */
  synchronized long checkFormat() {
    long version = foreignWrites();
    if (version != checked) {
      old = (old || Schema.isOld(sql)) && sql.inTransaction(false, this::renewCopy);
      checked = version;
    }
    return version;
  }

  synchronized void checkAllPages() {
    Schema.checkPages(sql, true);
  }

  private boolean renewCopy() {
    FormatOne.dropCopy(sql);
    boolean stillOld = Schema.isOld(sql);
    if (stillOld) {
      FormatOne.copyToMemory(sql);
    }
    return stillOld;
  }

  synchronized boolean everHadDeadline() {
    return Schema.lastDeadlineId(sql) > 0;
  }

  /** Belongs inside {@link #atomically}. */
  synchronized void update(String statement, @Nullable Object... parameters) {
    sql.update(statement, parameters);
  }

  synchronized <T> T atomically(Supplier<T> changes) {
    if ((old || !written) && !closed) {
      connectForWriting();
    }
    dropCacheIfStale();
    T result =
        sql.inTransaction(
            true,
            () -> {
              if (Schema.isOld(sql)) {
                throw sql.refusal("has just been replaced by an older one; try again");
              }
              return changes.get();
            });
    cached = changed.get();
    return result;
  }

  /**
   * A connection that was made while the disk was read-only stays so, so the first write makes a
   * new one. If that cannot write either, the present one goes on answering queries.
   */
  private void connectForWriting() {
    SqliteConnection fresh = new SqliteConnection(file);
    try {
      fresh.inTransaction(
          true,
          () -> {
            if (Schema.isOld(fresh)) {
              FormatOne.convertFile(fresh);
            }
            // On a read-only connection, only a statement that could write fails.
            fresh.update("DELETE FROM entries WHERE 0");
            return fresh;
          });
    } catch (RuntimeException unwritable) {
      fresh.close();
      throw unwritable;
    }
    sql.close();
    sql = fresh;
    freshStarts++;
    old = false;
    written = true;
  }

  /** Waits for {@link #wakeWaiters}, and then for the end of the transaction that called it. */
  @SuppressWarnings(
      "WaitNotInLoop") // The caller queries again anyway, for other processes' writes.
  synchronized void awaitUnless(BooleanSupplier done, Duration most) throws InterruptedException {
    if (!done.getAsBoolean()) {
      TimeUnit.NANOSECONDS.timedWait(this, most.toNanos());
    }
  }

  synchronized void wakeWaiters() {
    notifyAll();
  }

  static BytePath path(ResultSet row, String column) throws SQLException {
    return BytePath.of(row.getBytes(column));
  }

  static @Nullable BytePath pathOrNull(ResultSet row, String column) throws SQLException {
    byte[] bytes = row.getBytes(column);
    return bytes == null ? null : BytePath.of(bytes);
  }

  static <E extends Enum<E>> @Nullable E constantOrNull(ResultSet row, String column, Class<E> type)
      throws SQLException {
    String name = row.getString(column);
    return name == null ? null : Enum.valueOf(type, name);
  }

  static Instant time(ResultSet row, String column) throws SQLException {
    return Instant.ofEpochSecond(0, row.getLong(column));
  }

  static @Nullable Long numberOrNull(ResultSet row, String column) throws SQLException {
    long number = row.getLong(column);
    return row.wasNull() ? null : number;
  }

  /** Returns the bounds between which all the paths below this one sort: '0' follows '/'. */
  static Object[] rangeBelow(BytePath path) {
    byte[] from = Arrays.copyOf(path.bytes(), path.equals(BytePath.ROOT) ? 1 : path.length() + 1);
    byte[] to = from.clone();
    from[from.length - 1] = '/';
    to[to.length - 1] = '0';
    return new Object[] {from, to};
  }

  boolean hasShownDamage() {
    return sql.hasShownDamage();
  }

  @Override
  public synchronized void close() {
    closed = true;
    sql.close();
  }
}
