package sandboxgc.linux.internal.ledger;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.sqlite.SQLiteConfig;
import org.sqlite.SQLiteOpenMode;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

/**
 * One SQLite connection, for one thread at a time, whose errors say what they mean for the user.
 */
final class SqliteConnection implements AutoCloseable {
  private static final int BUSY_MILLIS = 20_000;
  private static final int SQLITE_IOERR = 10;
  private static final int SQLITE_CORRUPT = 11;
  private static final int SQLITE_FULL = 13;
  private static final int SQLITE_CANTOPEN = 14;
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
  private boolean isCommitting;

  /** Opens an existing file, or with null a database in memory. */
  SqliteConnection(@Nullable BytePath file) {
    name = file == null ? "in memory" : file.toString();
    SQLiteConfig config = new SQLiteConfig();
    config.resetOpenMode(SQLiteOpenMode.CREATE);
    config.setBusyTimeout(BUSY_MILLIS);
    config.setGetGeneratedKeys(false);
    config.setTempStore(SQLiteConfig.TempStore.MEMORY);
    try {
      connection =
          SqliteLibrary.connect(file == null ? ":memory:" : uri(file), config.toProperties());
    } catch (SQLException failure) {
      throw translate(failure);
    }
    try {
      // The journal stays the rollback one: a WAL database cannot even be read on a full disk. With
      // less than EXTRA, its unlinking, which is the commit, could be lost in a power cut.
      update("PRAGMA synchronous = EXTRA");
    } catch (RuntimeException unusable) {
      close();
      throw unusable;
    }
  }

  private static String uri(BytePath file) {
    return "file:" + HexFormat.of().withPrefix("%").formatHex(file.bytes());
  }

  <T> List<T> query(String sql, Row<T> reader, @Nullable Object... parameters) {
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

  /** Returns the one number that a query gives; 0 for NULL. */
  long number(String sql, @Nullable Object... parameters) {
    return query(sql, row -> row.getLong(1), parameters).get(0);
  }

  void update(String sql, @Nullable Object... parameters) {
    try {
      bind(sql, parameters).executeUpdate();
    } catch (SQLException failure) {
      throw forget(sql, failure);
    }
  }

  /** With {@code write}, it takes the file's write lock at once. */
  <T> T inTransaction(boolean write, Supplier<T> changes) {
    update(write ? "BEGIN IMMEDIATE" : "BEGIN");
    try {
      T result = changes.get();
      isCommitting = write;
      update("COMMIT");
      return result;
    } catch (RuntimeException | Error failure) {
      try {
        update("ROLLBACK");
      } catch (RuntimeException alreadyRolledBack) {
        failure.addSuppressed(alreadyRolledBack);
      }
      throw failure;
    } finally {
      isCommitting = false;
    }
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
    if (code == SQLITE_CORRUPT
        || code == SQLITE_NOTADB
        || why.startsWith("no such table")
        || why.startsWith("no such column")) {
      return damaged(why);
    }
    return new UncheckedIOException(
        "cannot use the ledger "
            + name
            + ": "
            + why
            + (code == SQLITE_IOERR && isCommitting
                ? "; the change may have been stored all the same"
                : ""),
        new IOException(failure));
  }

  /** Returns whether a write was refused for lack of space, or its journal could not be made. */
  static boolean mayLackSpace(UncheckedIOException failure) {
    return requireNonNull(failure.getCause()).getCause() instanceof SQLException cause
        && List.of(SQLITE_FULL, SQLITE_CANTOPEN).contains(cause.getErrorCode() & 0xff);
  }

  boolean hasShownDamage() {
    return damaged;
  }

  RefusedException damaged(String why) {
    damaged = true;
    return refusal(
        "is damaged ("
            + why
            + "); it is left as it is: if that persists, restore it, or move it away to start without its deadlines and pins");
  }

  RefusedException refusal(String why) {
    return new RefusedException("the ledger " + name + " " + why);
  }

  @Override
  public void close() {
    try {
      connection.close();
    } catch (SQLException failure) {
      throw translate(failure);
    }
  }
}
