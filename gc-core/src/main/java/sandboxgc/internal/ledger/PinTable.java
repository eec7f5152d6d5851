package sandboxgc.internal.ledger;

import java.time.Instant;
import java.util.List;
import sandboxgc.Pin;
import sandboxgc.internal.host.Fingerprint;

/** The pins. Changes belong inside {@link Ledger#atomically}. */
public interface PinTable {
  /**
   * A pin, and the identity of the file that it was set on.
   *
   * @param directory that of the directory which the file was in; none for a pinned directory
   */
  record Row(Pin pin, Fingerprint file, Fingerprint directory) {
    public boolean holdsAt(Instant now) {
      Instant until = pin.until();
      return until == null || until.isAfter(now);
    }
  }

  /** Returns the rows in the order of their paths, also those that have ended. */
  List<Row> all();

  void add(Row row);

  void remove(Row row);
}
