package sandboxgc.internal.select;

import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;

/**
 * Finds the sandboxes whose removal began and then failed. They are lost as surely as removed ones.
 * If they did not count, a fault that all sandboxes share would carry a sweep past its budget and
 * its brake, and ruin them all.
 */
final class Casualties {
  private final HostFiles files;
  private final RemovalQuota demand;

  /** The tops of the trees that were let through, and that nothing has been heard of since. */
  private final Map<BytePath, Optional<FileStatus>> unheardOf = new ConcurrentHashMap<>();

  Casualties(HostFiles files, RemovalQuota demand) {
    this.files = files;
    this.demand = demand;
  }

  void admitted(OpenTree claim) {
    unheardOf.put(claim.path(), Optional.ofNullable(claim.status()));
  }

  void gone(BytePath tree) {
    unheardOf.remove(tree);
  }

  /** Tells the demand of each tree that is not as it was. No removal may be under way. */
  void count(Heartbeat heartbeat) {
    unheardOf.forEach(
        (tree, top) -> {
          unheardOf.remove(tree);
          if (!isIntact(tree, top.orElse(null), heartbeat)) {
            demand.gone(tree);
          }
        });
  }

  /** A tree that could not be renamed to trash is emptied in place, which changes its top. */
  private boolean isIntact(BytePath tree, @Nullable FileStatus top, Heartbeat heartbeat) {
    try (OpenTree claim = OpenTree.open(files, tree, heartbeat)) {
      return !claim.isAbsent() && Objects.equals(claim.status(), top);
    } catch (SystemException unknown) {
      return false;
    }
  }
}
