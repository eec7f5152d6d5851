package sandboxgc.internal.life;

import java.util.Collection;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.crew.Crew;
import sandboxgc.internal.crew.Ending;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.mount.LocationIndex;
import sandboxgc.internal.mount.MountTable;

/** Shares one {@link Survey} among the workers of a batch, and looks again once it has aged. */
public final class Lookout {
  /** For this long, a look counts as just taken. */
  public static final long SHORTEST_LIFE_NANOS = 250_000_000;

  private static final long LONGEST_LIFE_NANOS = 2_000_000_000;
  // A survey lives for a multiple of its cost, which bounds the share of a run spent looking.
  private static final int USUAL_MULTIPLE = 25;
  private static final int LEAST_MULTIPLE = 4;

  private final Host host;
  private final Crew crew;
  private final Collection<BytePath> trees;
  private @Nullable Ending<Survey> latest;
  private volatile @Nullable LocationIndex index;
  private long expiry;

  public Lookout(Host host, Crew crew, Collection<BytePath> trees) {
    this.host = host;
    this.crew = crew;
    this.trees = trees;
  }

  /** Returns a recent survey, or why there is none. */
  public Ending<Survey> look(Pulse pulse) {
    return pulse.excused(this::recent);
  }

  private synchronized Ending<Survey> recent() {
    long start = System.nanoTime();
    if (latest == null || start - expiry > 0) {
      // Dropped first, so that two large surveys are not in memory at once.
      latest = null;
      latest = crew.call(pulse -> new Survey(host, this::index, pulse));
      long end = System.nanoTime();
      long cost = end - start;
      long usual =
          Math.max(SHORTEST_LIFE_NANOS, Math.min(LONGEST_LIFE_NANOS, USUAL_MULTIPLE * cost));
      expiry = end + Math.max(usual, LEAST_MULTIPLE * cost);
    }
    return latest;
  }

  private LocationIndex index(MountTable table) {
    LocationIndex last = index;
    LocationIndex current = last == null ? new LocationIndex(table, trees) : last.updatedFor(table);
    index = current;
    return current;
  }
}
