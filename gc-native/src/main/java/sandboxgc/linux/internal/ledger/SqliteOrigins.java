package sandboxgc.linux.internal.ledger;

import java.util.List;
import java.util.Map;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Origins;

/** The table of origins, which a ledger lacks until the first one is stored. */
record SqliteOrigins(Database database) implements Origins {
  private boolean exists() {
    return database.hasTable("origins");
  }

  @Override
  public Origin of(Entry entry) {
    Origin origin =
        !exists()
            ? null
            : database.first(
                "SELECT * FROM origins WHERE entry_id = ?",
                row ->
                    new Origin(
                        row.getBytes("mount") == null ? null : Database.path(row, "mount"),
                        row.getString("filesystem"),
                        row.getLong("agent")),
                entry.id());
    return origin == null ? Origin.UNKNOWN : origin;
  }

  @Override
  public void put(Map<Long, Origin> origins) {
    if (!origins.isEmpty() && !exists()) {
      Schema.addOrigins(database);
    }
    origins.forEach(
        (id, origin) ->
            database.update(
                "REPLACE INTO origins (entry_id, mount, filesystem, agent) SELECT id, ?, ?, ? FROM entries WHERE id = ?",
                origin.mount(),
                origin.filesystem(),
                origin.agent(),
                id));
  }

  @Override
  public List<Long> agents() {
    return exists()
        ? database.query(
            "SELECT DISTINCT agent FROM origins WHERE agent != 0", row -> row.getLong(1))
        : List.of();
  }

  @Override
  public void reassign(long from, long to) {
    database.update("UPDATE origins SET agent = ? WHERE agent = ?", to, from);
  }
}
