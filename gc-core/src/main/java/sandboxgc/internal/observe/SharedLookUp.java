package sandboxgc.internal.observe;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.Options;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * One look-up of the roots and protected paths, for runs that start at about the same time. It
 * visits every root, so one for each root's run would cost the square of their number. Thread-safe.
 */
public final class SharedLookUp {
  private static final Duration SHORTEST_LIFE = Duration.ofSeconds(1);
  private static final int MULTIPLE_OF_COST = 10;

  private final KeepSettings keep;
  private final Options options;
  private @Nullable KeepSources latest;
  private Instant expiry = Instant.MIN;

  SharedLookUp(KeepSettings keep, Options options) {
    this.keep = keep;
    this.options = options;
  }

  /** Returns the sources for a sweep of checked roots, or null if it needs a look-up of its own. */
  @Nullable KeepSources sourcesFor(List<ManagedRoot> swept, Options how) {
    KeepSources found = recent();
    return found != null
            && found.unplaced().isEmpty()
            && swept.stream().allMatch(root -> isPlacedAlike(root, found))
        ? keep.forAnotherRun(found, how)
        : null;
  }

  /** A link may have changed since, or an agent may have started. */
  private static boolean isPlacedAlike(ManagedRoot root, KeepSources found) {
    return root.layout().landmark() == null
        && found.roots().positionsOf(root.path().resolve("sandbox")).stream()
            .anyMatch(
                position ->
                    position.root().given().equals(root.given())
                        && position.root().path().equals(root.path()));
  }

  private synchronized @Nullable KeepSources recent() {
    Instant start = keep.clock().instant();
    if (start.isAfter(expiry)) {
      latest = keep.lookUp(List.of(), options).orElse(metAgainAndReported -> null);
      Instant end = keep.clock().instant();
      expiry =
          end.plus(SHORTEST_LIFE).plus(Duration.between(start, end).multipliedBy(MULTIPLE_OF_COST));
    }
    return latest;
  }
}
