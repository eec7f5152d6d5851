package sandboxgc.linux.internal.ledger;

import java.util.List;
import sandboxgc.Pin;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.ledger.PinTable;

/** The table of pins. */
record SqlitePins(Database database) implements PinTable {
  @Override
  public List<Row> all() {
    return database.query(
        "SELECT * FROM pins ORDER BY path, since",
        row ->
            new Row(
                new Pin(
                    Database.path(row, "path"),
                    Database.time(row, "since"),
                    row.getObject("until") == null ? null : Database.time(row, "until"),
                    row.getString("reason"),
                    row.getString("actor")),
                Fingerprint.parse(row.getString("fingerprint")),
                Fingerprint.parse(row.getString("directory"))));
  }

  @Override
  public void add(Row row) {
    Pin pin = row.pin();
    database.update(
        "INSERT INTO pins VALUES (?, ?, ?, ?, ?, ?, ?)",
        pin.path(),
        row.file().toString(),
        pin.since(),
        pin.until(),
        pin.reason(),
        pin.actor(),
        row.directory().toString());
  }

  @Override
  public void remove(Row row) {
    database.update(
        "DELETE FROM pins WHERE path = ? AND fingerprint = ? AND since = ?",
        row.pin().path(),
        row.file().toString(),
        row.pin().since());
  }
}
