package sandboxgc.linux.internal.ledger;

import java.util.List;

/**
 * The ledger's format. An agent may embed 0.1.0 beside a newer daemon, so it changes only by
 * additions that 0.1.0 can read and write past.
 */
final class Schema {
  private static final int VERSION = 1;

  /** The ASCII of "SBGC". */
  private static final int APPLICATION_ID = 0x53424743;

  private static final List<String> TABLES =
      List.of(
          """
      CREATE TABLE entries (
        id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL UNIQUE, fingerprint TEXT NOT NULL,
        scheduled INTEGER NOT NULL, due INTEGER NOT NULL,
        cgroup BLOB, cgroup_identity TEXT, cgroup_kill INTEGER,
        attempts INTEGER NOT NULL DEFAULT 0, retry INTEGER, reason TEXT, detail TEXT)
      """,
          "CREATE INDEX entries_by_due ON entries (due)",
          """
      CREATE TABLE history (
        id INTEGER PRIMARY KEY, path BLOB NOT NULL, at INTEGER NOT NULL, cause TEXT NOT NULL,
        outcome TEXT NOT NULL, reason TEXT, detail TEXT NOT NULL, pids TEXT NOT NULL,
        unmounts TEXT NOT NULL, entries INTEGER, bytes INTEGER, usage TEXT,
        entry_id INTEGER NOT NULL)
      """,
          "CREATE INDEX history_by_path ON history (path)",
          """
      CREATE TABLE cgroups (
        kind TEXT NOT NULL, path BLOB NOT NULL, identity TEXT NOT NULL, since INTEGER NOT NULL,
        attempts INTEGER NOT NULL, retry INTEGER NOT NULL, detail TEXT NOT NULL,
        PRIMARY KEY (kind, path))
      """);

  /** The triggers also run in 0.1.0. A REPLACE fires none for the row that it deletes. */
  private static final List<String> ORIGINS =
      List.of(
"""
CREATE TABLE origins (
  entry_id INTEGER PRIMARY KEY, mount BLOB, filesystem TEXT NOT NULL, agent INTEGER NOT NULL)
""",
"""
CREATE TRIGGER origin_ends AFTER DELETE ON entries BEGIN
  DELETE FROM origins WHERE entry_id = OLD.id; END
""",
"""
CREATE TRIGGER origin_is_replaced BEFORE INSERT ON entries BEGIN
  DELETE FROM origins WHERE entry_id = (SELECT id FROM entries WHERE path = NEW.path); END
""");

  private static final List<String> TWINS =
      List.of(
          "CREATE TABLE twins (entry_id INTEGER PRIMARY KEY, first_id INTEGER NOT NULL)",
          "CREATE INDEX twins_by_first ON twins (first_id)",
"""
CREATE TRIGGER twin_ends AFTER DELETE ON entries BEGIN
  DELETE FROM twins WHERE entry_id = OLD.id; END
""",
"""
CREATE TRIGGER twin_is_replaced BEFORE INSERT ON entries BEGIN
  DELETE FROM twins WHERE entry_id = (SELECT id FROM entries WHERE path = NEW.path); END
""");

  private Schema() {}

  static void addTwins(Database database) {
    TWINS.forEach(database::update);
  }

  static void addOrigins(Database database) {
    ORIGINS.forEach(database::update);
  }

  /** Asks the counter of ids, which stays when the deadlines are gone. */
  static boolean everHadDeadline(Database database) {
    return database.number("SELECT count(*) FROM sqlite_sequence WHERE name = 'entries'") > 0;
  }

  static void create(Database database) {
    database.atomically(
        () -> {
          TABLES.forEach(database::update);
          database.update("PRAGMA application_id = " + APPLICATION_ID);
          database.update("PRAGMA user_version = " + VERSION);
          return database;
        });
  }

  /** Refuses a file that is not a ledger of this version. Reads only its header. */
  static void checkVersion(Database database) {
    long version = database.number("PRAGMA user_version");
    if (version > VERSION) {
      throw database.refusal(
          "has format "
              + version
              + ", from a newer sandbox-gc; this one knows format "
              + VERSION
              + " and leaves it as it is");
    }
    if (version < VERSION || database.number("PRAGMA application_id") != APPLICATION_ID) {
      throw database.damaged("it is empty, or some other database");
    }
  }

  /**
   * Reads every page, so that nothing is written to a damaged file and no deadline is overlooked.
   */
  static void checkPages(Database database) {
    String verdict = database.query("PRAGMA quick_check(1)", row -> row.getString(1)).get(0);
    if (!verdict.equals("ok")) {
      throw database.damaged(verdict.replace('\n', ' '));
    }
  }

  /**
   * The journal stays the default rollback one: a WAL database cannot even be read on a full disk.
   */
  static void configure(Database database) {
    // With less, the unlinking of the journal, which is the commit, could be lost in a power cut.
    database.update("PRAGMA synchronous = EXTRA");
    database.update("PRAGMA temp_store = MEMORY");
  }
}
