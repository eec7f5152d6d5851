package sandboxgc.linux.internal.tree;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * What a {@link NameProbe} has read of a small directory and of those in it, so that the deletion
 * need not read it again. Any listing is out of date once it is read, so an older one does no harm:
 * a name that is gone is passed over, and a new one is left for the next pass. Thread-safe.
 */
final class Listing {
  /** A read of less than this is nearly always a directory's last. */
  static final int SHORT_READ_BYTES = 2048;

  private static final int SHORTEST_RECORD_BYTES = 24;

  private final byte[] records;
  private volatile @Nullable Map<BytePath, Listing> below;

  Listing(byte[] records) {
    this.records = records;
  }

  byte[] records() {
    return records;
  }

  /** Returns whether there is no room for more than "." and "..". */
  boolean isEmpty() {
    return records.length <= 2 * SHORTEST_RECORD_BYTES;
  }

  @Nullable Listing of(BytePath subdirectory) {
    Map<BytePath, Listing> known = below;
    return known == null ? null : known.get(subdirectory);
  }

  synchronized void add(BytePath subdirectory, Listing listing) {
    Map<BytePath, Listing> known = below;
    if (known == null) {
      known = new ConcurrentHashMap<>();
      below = known;
    }
    known.put(subdirectory, listing);
  }
}
