package sandboxgc.internal.execute;

import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/** Deletes single files and empty directories, at one root's rate. Thread-safe. */
public final class FileRemoval {
  private final DeletionCount count;
  private final Throttle throttle;

  public FileRemoval(Options options) {
    throttle = new Throttle(options.rate());
    count =
        new DeletionCount(
            options.toBuilder().countBytes(false).build(), new Throttle(0), new LongAdder());
  }

  /**
   * Waits as the rate demands. Call it after a deletion: a wait before one would outdate the
   * checks.
   */
  public void pace(Heartbeat heartbeat) {
    throttle.pace(heartbeat);
  }

  /** Returns what stopped it, or null. */
  public @Nullable Verdict delete(
      Directory parent, BytePath name, FileStatus status, Heartbeat heartbeat)
      throws SystemException {
    if (!status.isDirectory()) {
      return parent.unlink(name, count, heartbeat);
    }
    parent.removeEmptyDirectory(name);
    return null;
  }
}
