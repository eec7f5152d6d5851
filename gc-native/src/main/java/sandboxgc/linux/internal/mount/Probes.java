package sandboxgc.linux.internal.mount;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.Probe;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.PrivateCopy;

/** Allows at most one probe for each filesystem, among all collectors. Thread-safe. */
final class Probes {
  private static final Logger LOG = LoggerFactory.getLogger(Probes.class);
  private static final int LOCK_EXCLUSIVE_NOW = 2 | 4;
  private static final int UNLOCK = 8;
  private static final int SIGKILL = 9;
  private static final long PAUSE_NANOS = 200_000;
  private static final long MOST_WAIT_NANOS = 1_000_000_000;
  private static final Duration LIFETIME = Duration.ofMinutes(10);

  private final Lookup lookup;
  private final Waiters waiters = new Waiters();
  private long lockShunnedUntil = System.nanoTime();

  Probes(Lookup lookup) {
    this.lookup = lookup;
  }

  Waiters waiters() {
    return waiters;
  }

  /** See {@link Mounts#probe}. */
  @Nullable Probe findOrStart(Mount mount, Heartbeat heartbeat) {
    // The way to the mount may block, so no lock is held yet.
    try (Descriptor parent = lookup.directory(mount.target().parent());
        Descriptor top = pin(parent, mount)) {
      return top.mountId() == mount.id() ? findOrStart(top, mount.row().device(), heartbeat) : null;
    } catch (IOException | OutOfMemoryError impossible) {
      // The JVM reports a shortage of threads as one of memory.
      LOG.debug("cannot probe {}: {}", mount, impossible.getMessage());
      return null;
    }
  }

  private static Descriptor pin(Descriptor parent, Mount mount) throws SystemException {
    return new Descriptor(
        mount.target().equals(BytePath.ROOT)
            ? Descriptor.duplicate(parent.number())
            : Lookup.pin(parent.number(), mount.target().name(), 0),
        mount.target());
  }

  private synchronized Probe findOrStart(Descriptor top, String device, Heartbeat heartbeat)
      throws IOException {
    try (Descriptor proc =
        Descriptor.open(BytePath.of("/proc"), Flags.O_RDONLY | Flags.O_DIRECTORY)) {
      lock(proc, heartbeat);
      try {
        Probe found = null;
        for (FoundProbe probe : waiters.search(heartbeat)) {
          retireIfOld(probe);
          found = probe.device().equals(device) ? probe : found;
        }
        return found != null ? found : start(top, device);
      } finally {
        // A child that is being started has a copy of the descriptor.
        Call.FLOCK.invoke(proc.number(), UNLOCK);
      }
    }
  }

  /**
   * Two collectors must not both search in vain and then both start one. Their lock is on /proc,
   * which needs no disk. Anybody can hold that, so nobody waits long for it.
   */
  private void lock(Descriptor proc, Heartbeat heartbeat) {
    long from = System.nanoTime();
    while (Call.is(Call.FLOCK.invoke(proc.number(), LOCK_EXCLUSIVE_NOW), Errno.EAGAIN)
        && from - lockShunnedUntil >= 0) {
      if (System.nanoTime() - from > MOST_WAIT_NANOS) {
        lockShunnedUntil = from + LIFETIME.toNanos();
      }
      heartbeat.sleep(PAUSE_NANOS);
    }
  }

  /**
   * Its mount may have been replaced long ago, or its request lost. If a FUSE server has read the
   * request, the probe survives this, and still marks that filesystem as hung.
   */
  private static void retireIfOld(FoundProbe probe) {
    if (probe.age().compareTo(LIFETIME) > 0 && probe.isRunning()) {
      Call.KILL.invoke(probe.pid(), SIGKILL);
    }
  }

  private static Probe start(Descriptor top, String device) throws IOException {
    // Where there can be no copy, the probe keeps the mount busy, as our own access would.
    long copy = PrivateCopy.of(top);
    Descriptor asked =
        new Descriptor(copy >= 0 ? copy : Descriptor.duplicate(top.number()), top.path());
    StartedProbe probe;
    try {
      probe = StartedProbe.start(asked, device);
    } catch (IOException | OutOfMemoryError failure) {
      asked.close();
      throw failure;
    }
    // The JVM returns part way through execve(2), before others could recognize the probe.
    while (probe.isRunning()
        && FoundProbe.at(probe.pid()) == null
        && probe.age().toNanos() < MOST_WAIT_NANOS) {
      LockSupport.parkNanos(PAUSE_NANOS);
    }
    return probe;
  }
}
