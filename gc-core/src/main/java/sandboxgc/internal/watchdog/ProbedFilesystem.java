package sandboxgc.internal.watchdog;

import java.time.Duration;
import org.jspecify.annotations.Nullable;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.Probe;
import sandboxgc.internal.mount.Mount;

/** Whether one network or FUSE filesystem answers. The workers that wait for it share a probe. */
final class ProbedFilesystem {
  private static final long ANSWER_LASTS_NANOS = 3_000_000_000L;
  private static final long BEAT_NANOS = 20_000_000;

  /** A probe is searched for again after this long, because only a search kills an old one. */
  private static final Duration LONGEST_HOLD = Duration.ofMinutes(1);

  private final Mounts mounts;
  private Duration ageToAskAgain = Duration.ZERO;
  private @Nullable Probe probe;
  private long trustedUntil = System.nanoTime();

  ProbedFilesystem(Mounts mounts) {
    this.mounts = mounts;
  }

  private boolean hasAnsweredLately() {
    return trustedUntil - System.nanoTime() > 0;
  }

  /** Waits for an answer, and returns null; or the probe, once that has waited for the timeout. */
  @Nullable Probe unanswered(Mount mount, Duration timeout, Heartbeat heartbeat) {
    for (Probe asking = ask(mount, heartbeat); asking != null; asking = ask(mount, heartbeat)) {
      try {
        Probe.State state = asking.await(0);
        while (state == Probe.State.WAITING) {
          if (asking.age().compareTo(timeout) >= 0) {
            return asking;
          }
          heartbeat.beat();
          state = asking.await(BEAT_NANOS);
        }
        settle(asking, state);
      } finally {
        asking.release();
      }
    }
    return null;
  }

  /** Returns null if the filesystem has answered lately, or cannot be probed. */
  private synchronized @Nullable Probe ask(Mount mount, Heartbeat heartbeat) {
    if (probe == null ? !hasAnsweredLately() : probe.age().compareTo(ageToAskAgain) > 0) {
      probe = mounts.probe(mount, heartbeat);
      if (probe == null) {
        trust();
      } else {
        ageToAskAgain = probe.age().plus(LONGEST_HOLD);
      }
    }
    return probe;
  }

  private synchronized void settle(Probe ended, Probe.State state) {
    if (ended.equals(probe)) {
      probe = null;
      if (state == Probe.State.ANSWERED) {
        trust();
      }
    }
  }

  private void trust() {
    trustedUntil = System.nanoTime() + ANSWER_LASTS_NANOS;
  }
}
