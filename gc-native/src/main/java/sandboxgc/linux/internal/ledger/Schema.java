package sandboxgc.linux.internal.ledger;

import java.util.List;
import java.util.stream.Collectors;

/** The ledger's format. {@link FormatOne} converts the one before it. */
final class Schema {
  private static final int VERSION = 2;

  /** The ASCII of "SBGC". */
  private static final int APPLICATION_ID = 0x53424743;

  /** The dollar sign stands for the schema: the file, or a copy in memory. */
  private static final List<String> TABLES =
      List.of(
          """
          CREATE TABLE $.entries (
            id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE,
            fingerprint TEXT NOT NULL, scheduled INTEGER NOT NULL, due INTEGER NOT NULL,
            cgroup BLOB, cgroup_identity TEXT, cgroup_kill INTEGER,
            attempts INTEGER NOT NULL DEFAULT 0, retry INTEGER, reason TEXT, detail TEXT,
            mount BLOB, filesystem TEXT NOT NULL DEFAULT '', agent INTEGER NOT NULL DEFAULT 0,
            twins INTEGER, lease_key TEXT, lease_holder TEXT, lease_until INTEGER,
            lease_keep TEXT)
          """,
          "CREATE INDEX $.entries_by_due ON entries (due)",
          "CREATE INDEX $.entries_by_retry ON entries (retry) WHERE retry IS NOT NULL",
          "CREATE INDEX $.entries_by_cgroup ON entries (cgroup) WHERE cgroup IS NOT NULL",
          "CREATE INDEX $.entries_by_twins ON entries (twins) WHERE twins IS NOT NULL",
          """
          CREATE TABLE $.history (
            id INTEGER PRIMARY KEY, path BLOB NOT NULL, at INTEGER NOT NULL, cause TEXT NOT NULL,
            outcome TEXT NOT NULL, reason TEXT, detail TEXT NOT NULL, pids TEXT NOT NULL,
            unmounts TEXT NOT NULL, entries INTEGER, bytes INTEGER, usage TEXT,
            entry_id INTEGER NOT NULL, action TEXT, motive TEXT, actor TEXT, command TEXT,
            rule TEXT, place_in_run INTEGER NOT NULL DEFAULT 1)
          """,
          "CREATE INDEX $.history_by_path ON history (path)",
          "CREATE INDEX $.history_by_bulk ON history (" + SqliteHistory.BULK_FIRST + ")",
          """
          CREATE TABLE $.pins (
            path BLOB NOT NULL, fingerprint TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER,
            reason TEXT NOT NULL, actor TEXT NOT NULL, directory TEXT NOT NULL)
          """,
          """
          CREATE TABLE $.cgroups (
            kind TEXT NOT NULL, path BLOB NOT NULL, identity TEXT NOT NULL, since INTEGER NOT NULL,
            attempts INTEGER NOT NULL, retry INTEGER NOT NULL, detail TEXT NOT NULL,
            PRIMARY KEY (kind, path))
          """);

  private Schema() {}

  /** Asks the counter of ids, which stays when the deadlines are gone. 0 if there never was one. */
  static long lastDeadlineId(SqliteConnection sql) {
    return sql.number("SELECT max(seq) FROM main.sqlite_sequence WHERE name = 'entries'");
  }

  static void create(SqliteConnection sql) {
    createTables(sql, "main");
    sql.update("PRAGMA application_id = " + APPLICATION_ID);
    sql.update("PRAGMA user_version = " + VERSION);
  }

  static void createTables(SqliteConnection sql, String schema) {
    TABLES.forEach(statement -> sql.update(statement.replace("$", schema)));
  }

  /** Returns whether the file has format 1. Refuses a later format, and what is no ledger. */
  static boolean isOld(SqliteConnection sql) {
    long version = sql.number("PRAGMA user_version");
    if (version > VERSION) {
      throw sql.refusal(
          "has format "
              + version
              + ", from a newer sandbox-gc; this one knows format "
              + VERSION
              + " and leaves it as it is");
    }
    if (version < 1 || sql.number("PRAGMA application_id") != APPLICATION_ID) {
      throw sql.damaged("it is empty, or some other database");
    }
    return version < VERSION;
  }

  /**
   * Reads every page of the deadlines, so that none is overlooked. The history can be large, so it
   * is read only if {@code all} is set.
   */
  static void checkPages(SqliteConnection sql, boolean all) {
    String check = "PRAGMA main.quick_check(" + (all ? "1" : "entries") + ")";
    String verdict = sql.query(check, row -> row.getString(1)).get(0);
    if (!verdict.equals("ok")) {
      throw sql.damaged(verdict.lines().limit(2).collect(Collectors.joining(" ")));
    }
  }
}
