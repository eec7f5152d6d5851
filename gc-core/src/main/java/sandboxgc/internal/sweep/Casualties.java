package sandboxgc.internal.sweep;

import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.engine.Claim;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;

/**
 * Finds the sandboxes whose removal began and then failed. They are lost as surely as removed ones.
 * If they did not count, a fault that all sandboxes share would carry a sweep past its budget and
 * its brake, and ruin them all.
 */
final class Casualties {
  private final HostFiles files;
  private final Demand demand;

  /** The tops of the trees that were let through, and that nothing has been heard of since. */
  private final Map<BytePath, Optional<FileStatus>> unheardOf = new ConcurrentHashMap<>();

  Casualties(HostFiles files, Demand demand) {
    this.files = files;
    this.demand = demand;
  }

  void admitted(Claim claim) {
    unheardOf.put(claim.path(), Optional.ofNullable(claim.status()));
  }

  void gone(BytePath tree) {
    unheardOf.remove(tree);
  }

  /** Tells the demand of each tree that is not as it was. No removal may be under way. */
  void count(Pulse pulse) {
    unheardOf.forEach(
        (tree, top) -> {
          unheardOf.remove(tree);
          if (!isIntact(tree, top.orElse(null), pulse)) {
            demand.gone(tree);
          }
        });
  }

  /** A tree that could not be renamed to trash is emptied in place, which changes its top. */
  private boolean isIntact(BytePath tree, @Nullable FileStatus top, Pulse pulse) {
    try (Claim claim = Claim.open(files, tree, pulse)) {
      return !claim.isAbsent() && Objects.equals(claim.status(), top);
    } catch (SystemException unknown) {
      return false;
    }
  }
}
