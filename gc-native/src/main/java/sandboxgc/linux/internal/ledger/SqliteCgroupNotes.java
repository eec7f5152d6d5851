package sandboxgc.linux.internal.ledger;

import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.ledger.CgroupNotes;

/** The table of watched cgroups. */
record SqliteCgroupNotes(Database database) implements CgroupNotes {
  @Override
  public List<Note> all(Kind kind) {
    return database.query(
        "SELECT * FROM cgroups WHERE kind = ? ORDER BY path",
        row ->
            new Note(
                Database.path(row, "path"),
                row.getString("identity"),
                Database.time(row, "since"),
                row.getInt("attempts"),
                Database.time(row, "retry"),
                row.getString("detail")),
        kind);
  }

  @Override
  public void put(Kind kind, Note note) {
    database.update(
        "REPLACE INTO cgroups (kind, path, identity, since, attempts, retry, detail) VALUES (?, ?, ?, ?, ?, ?, ?)",
        kind,
        note.path(),
        note.identity(),
        note.since(),
        note.attempts(),
        note.retry(),
        note.detail());
  }

  @Override
  public void remove(Kind kind, BytePath path) {
    database.update("DELETE FROM cgroups WHERE kind = ? AND path = ?", kind, path);
  }
}
