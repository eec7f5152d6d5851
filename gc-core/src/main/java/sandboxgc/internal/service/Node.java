package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.cgroup.CgroupService;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.select.Markers;

/**
 * What sweeps, deadlines and cgroups on one machine work with.
 *
 * @param ledgers is not closed by anything that takes a node
 */
public record Node(
    Engine engine,
    LedgerStore ledgers,
    InstantSource clock,
    Backoff backoff,
    Markers markers,
    Recorder recorder,
    CgroupService cgroups) {
  public static Node of(
      Engine engine, LedgerStore ledgers, InstantSource clock, Duration interval) {
    Backoff backoff = new Backoff(interval);
    Recorder recorder = new Recorder(engine.watchdog(), ledgers, clock);
    return new Node(
        engine,
        ledgers,
        clock,
        backoff,
        new Markers(engine.host(), ledgers.directory()),
        recorder,
        new CgroupService(recorder, backoff));
  }

  public HostFiles files() {
    return engine.host().files();
  }

  /** Returns whether the state directory has a pause file, or may have one. */
  public boolean isPaused(Options options) {
    return engine
        .workers(options)
        .call(heartbeat -> markers.pauseOfNode(heartbeat) != null)
        .orElse(unknown -> true);
  }

  /** Returns whether the claimed path is the very file that the deadline was set on. */
  static boolean isScheduled(Entry entry, OpenTree claim) throws SystemException {
    return !claim.isAbsent()
        && entry.fingerprint().matches(claim.parent().fingerprint(claim.path().name()));
  }

  /** Opens a scheduled path. Returns null if a link now stands where one of its parents was. */
  @Nullable OpenTree claim(BytePath path, Heartbeat heartbeat) throws SystemException {
    try {
      return OpenTree.open(files(), path, heartbeat);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ELOOP) {
        return null;
      }
      throw failure;
    }
  }

  /**
   * Returns the cgroup of a deadline, if it has one. Unless the deadline is due by {@code killBy},
   * the job may still be running by right, and is not killed.
   */
  List<BoundCgroup> companionOf(@Nullable Entry entry, Instant killBy, Options options) {
    CgroupBinding cgroup = entry == null ? null : entry.cgroup();
    if (entry == null || cgroup == null) {
      return List.of();
    }
    return List.of(
        cgroups.scheduledCompanion(
            entry.due().isAfter(killBy) ? cgroup.withoutKill() : cgroup, options));
  }
}
