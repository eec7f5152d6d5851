package sandboxgc.internal.select;

import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * Has sweeps of one root take turns, by flock(2) on it. Two at once would each make up the same
 * shortfall of a budget or a disk, and together remove too much.
 */
final class RootLock implements AutoCloseable {
  private static final long POLL_NANOS = 20_000_000;

  private final Watchdog watchdog;
  private final ManagedRoot root;
  private @Nullable Directory held;
  private boolean closed;

  RootLock(Watchdog watchdog, ManagedRoot root) {
    this.watchdog = watchdog;
    this.root = root;
  }

  /** Returns what makes the root unusable, or null once the sweep may start. */
  @Nullable Verdict await() {
    if (root.options().dryRun() || !root.policy().comparesSandboxes()) {
      return null;
    }
    return watchdog.workers(root.options()).call(this::lock)
            instanceof StepResult.Stopped<Boolean> stopped
        ? stopped.verdict()
        : null;
  }

  /** Anybody could hold the lock and let the disk fill, so the wait ends after the timeout. */
  private boolean lock(Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("look into", root.path());
    Directory top = watchdog.host().files().open(root.path());
    boolean kept = false;
    try {
      long polls = root.options().timeout().toNanos() / POLL_NANOS;
      while (!top.tryLock() && polls-- > 0) {
        heartbeat.sleep(POLL_NANOS);
      }
      kept = keep(top);
      return kept;
    } finally {
      if (!kept) {
        top.close();
      }
    }
  }

  /** A worker that timed out may wake after the sweep has ended. */
  private synchronized boolean keep(Directory top) {
    held = closed ? null : top;
    return !closed;
  }

  @Override
  public synchronized void close() {
    closed = true;
    if (held != null) {
      held.close();
    }
  }
}
