package sandboxgc.internal.select;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/** A search of a tree for a reason to keep it. */
@FunctionalInterface
interface Keep {
  @Nullable Verdict in(Directory top) throws SystemException;

  /** Searches what a claimed path shows. A file, or a mount whose server is dead, has no reason. */
  static @Nullable Verdict find(OpenTree claim, Keep search, Heartbeat heartbeat)
      throws SystemException {
    try {
      return claim
          .look(top -> Optional.ofNullable(search.in(top)), Optional.<Verdict>empty(), heartbeat)
          .orElse(null);
    } catch (SystemException failure) {
      // Nothing can be read from such a mount, and unmounting it loses nothing.
      if (claim.isMountPoint()
          && (failure.errno() == Errno.ENOTCONN || failure.errno() == Errno.ESTALE)) {
        return null;
      }
      throw failure;
    }
  }
}
