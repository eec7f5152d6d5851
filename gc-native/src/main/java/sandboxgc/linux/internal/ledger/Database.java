package sandboxgc.linux.internal.ledger;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.sqlite.SQLiteConfig;
import org.sqlite.SQLiteOpenMode;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

/**
 * One SQLite connection, for one thread at a time, whose errors say what they mean for the user.
 */
final class Database implements AutoCloseable {
  private static final int BUSY_MILLIS = 20_000;
  private static final int SQLITE_CORRUPT = 11;
  private static final int SQLITE_NOTADB = 26;
  private static final Instant LAST_TIME = Instant.ofEpochSecond(0, Long.MAX_VALUE);

  /** Reads the current row. */
  @FunctionalInterface
  interface Row<T> {
    T read(ResultSet row) throws SQLException;
  }

  private final String name;
  private final Connection connection;
  private final Map<String, PreparedStatement> statements = new HashMap<>();
  private volatile boolean damaged;
  private long checkedVersion = -1;

  /** Opens an existing file, or with null a database in memory. */
  Database(@Nullable BytePath file) {
    name = file == null ? "in memory" : file.toString();
    SQLiteConfig config = new SQLiteConfig();
    config.resetOpenMode(SQLiteOpenMode.CREATE);
    config.setBusyTimeout(BUSY_MILLIS);
    config.setGetGeneratedKeys(false);
    try {
      connection =
          SqliteLibrary.connect(file == null ? ":memory:" : uri(file), config.toProperties());
    } catch (SQLException failure) {
      throw translate(failure);
    }
  }

  private static String uri(BytePath file) {
    return "file:" + HexFormat.of().withPrefix("%").formatHex(file.bytes());
  }

  synchronized <T> List<T> query(String sql, Row<T> reader, @Nullable Object... parameters) {
    try (ResultSet rows = bind(sql, parameters).executeQuery()) {
      List<T> all = new ArrayList<>();
      while (rows.next()) {
        all.add(reader.read(rows));
      }
      return all;
    } catch (SQLException failure) {
      throw forget(sql, failure);
    } catch (IllegalArgumentException | IndexOutOfBoundsException unreadable) {
      throw damaged("a row cannot be read");
    }
  }

  <T> @Nullable T first(String sql, Row<T> reader, @Nullable Object... parameters) {
    List<T> all = query(sql, reader, parameters);
    return all.isEmpty() ? null : all.get(0);
  }

  /** Returns the one number that a query gives; 0 for NULL. */
  long number(String sql, @Nullable Object... parameters) {
    return query(sql, row -> row.getLong(1), parameters).get(0);
  }

  /** Runs a check, unless it has passed since another connection last changed the file. */
  synchronized void checkIfChanged(Runnable check) {
    long version = number("PRAGMA data_version");
    if (version != checkedVersion) {
      check.run();
      checkedVersion = version;
    }
  }

  synchronized void update(String sql, @Nullable Object... parameters) {
    try {
      bind(sql, parameters).executeUpdate();
    } catch (SQLException failure) {
      throw forget(sql, failure);
    }
  }

  synchronized <T> T atomically(Supplier<T> changes) {
    update("BEGIN IMMEDIATE");
    try {
      T result = changes.get();
      update("COMMIT");
      return result;
    } catch (RuntimeException | Error failure) {
      try {
        update("ROLLBACK");
      } catch (RuntimeException alreadyRolledBack) {
        failure.addSuppressed(alreadyRolledBack);
      }
      throw failure;
    }
  }

  /** Waits for {@link #wakeWaiters}, and then for the end of the transaction that called it. */
  @SuppressWarnings("WaitNotInLoop") // The caller looks again anyway, for other processes' writes.
  synchronized void awaitUnless(BooleanSupplier done, Duration most) throws InterruptedException {
    if (!done.getAsBoolean()) {
      TimeUnit.NANOSECONDS.timedWait(this, most.toNanos());
    }
  }

  synchronized void wakeWaiters() {
    notifyAll();
  }

  private PreparedStatement bind(String sql, @Nullable Object... parameters) throws SQLException {
    PreparedStatement statement = statements.get(sql);
    if (statement == null) {
      statement = connection.prepareStatement(sql);
      statements.put(sql, statement);
    }
    for (int i = 0; i < parameters.length; i++) {
      statement.setObject(i + 1, stored(parameters[i]));
    }
    return statement;
  }

  /** Paths are blobs, times are nanoseconds since 1970, and enums are their names. */
  private static @Nullable Object stored(@Nullable Object value) {
    if (value instanceof BytePath path) {
      return path.bytes();
    }
    if (value instanceof Instant time) {
      return time.isAfter(LAST_TIME) ? Long.MAX_VALUE : Instant.EPOCH.until(time, ChronoUnit.NANOS);
    }
    return value instanceof Enum<?> constant ? constant.name() : value;
  }

  static BytePath path(ResultSet row, String column) throws SQLException {
    return BytePath.of(row.getBytes(column));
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

  /** The driver closes a statement that has failed. */
  private RuntimeException forget(String sql, SQLException failure) {
    PreparedStatement statement = statements.remove(sql);
    try {
      if (statement != null) {
        statement.close();
      }
    } catch (SQLException again) {
      failure.addSuppressed(again);
    }
    return translate(failure);
  }

  private RuntimeException translate(SQLException failure) {
    String message = String.valueOf(failure.getMessage());
    // The driver writes "[CODE] its description (SQLite's own words)".
    String why =
        message.endsWith(")") && message.contains(" (")
            ? message.substring(message.lastIndexOf(" (") + 2, message.length() - 1)
            : message;
    int code = failure.getErrorCode() & 0xff;
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || why.startsWith("no such ")) {
      return damaged(why);
    }
    return new UncheckedIOException(
        "cannot use the ledger " + name + ": " + why, new IOException(failure));
  }

  boolean hasShownDamage() {
    return damaged;
  }

  RefusedException damaged(String why) {
    damaged = true;
    return refusal(
        "is damaged ("
            + why
            + "); it is left as it is: restore it, or move it away to start without its deadlines");
  }

  RefusedException refusal(String why) {
    return new RefusedException("the ledger " + name + " " + why);
  }

  @Override
  public synchronized void close() {
    try {
      connection.close();
    } catch (SQLException failure) {
      throw translate(failure);
    }
  }

  boolean hasTable(String name) {
    return number("SELECT count(*) FROM sqlite_master WHERE name = '" + name + "'") > 0;
  }
}
