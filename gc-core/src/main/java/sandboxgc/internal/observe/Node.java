package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.InstantSource;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.cgroup.CgroupService;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * What every run on one machine works with.
 *
 * @param keep has the ledger, which nothing that takes a node closes
 * @param hints by the resolved path of each root that has been swept
 * @param movedDeadlines the last search for each filesystem
 * @param shared null if each sweep looks the roots up by itself
 */
public record Node(
    Watchdog watchdog,
    KeepSettings keep,
    InstantSource clock,
    Backoff backoff,
    Recorder recorder,
    CgroupService cgroups,
    PressureBackoff stops,
    CommandRecords commands,
    Map<BytePath, WalkHints> hints,
    Map<String, MovedDeadlines.Search> movedDeadlines,
    @Nullable SharedLookUp shared) {
  public static Node of(KeepSettings keep, InstantSource clock, Duration interval) {
    Backoff backoff = new Backoff(interval);
    Recorder recorder = new Recorder(keep.watchdog(), keep.ledgers(), clock);
    return new Node(
        keep.watchdog(),
        keep,
        clock,
        backoff,
        recorder,
        new CgroupService(recorder, backoff, () -> {}),
        new PressureBackoff(keep.watchdog().host().files(), keep.ledgers().directory(), clock),
        new CommandRecords(keep.watchdog(), keep.ledgers().directory(), clock, backoff),
        new ConcurrentHashMap<>(),
        new ConcurrentHashMap<>(),
        null);
  }

  /** Returns this node as if these roots were configured too. */
  public Node withRoots(List<ManagedRoot> more) {
    return with(keep.sweeping(more), null);
  }

  /** Returns this node for sweeps of its own roots that start at about the same time. */
  public Node sharingLookUps(Options options) {
    return with(keep, new SharedLookUp(keep, options));
  }

  private Node with(KeepSettings keep, @Nullable SharedLookUp shared) {
    return new Node(
        watchdog,
        keep,
        clock,
        backoff,
        recorder,
        cgroups,
        stops,
        commands,
        hints,
        movedDeadlines,
        shared);
  }

  /** Looks up the keep rules for a sweep of checked roots, and of trees in these directories. */
  StepResult<KeepSources> lookUp(
      List<ManagedRoot> swept, List<BytePath> directories, Options options) {
    KeepSources found = shared == null ? null : shared.sourcesFor(swept, options);
    return found != null
        ? new StepResult.Done<>(found)
        : keep.sweeping(swept).lookUp(directories, options);
  }

  /** Reads a root's hints from the state directory, unless this process has them. */
  public WalkHints loadHints(BytePath root, Heartbeat heartbeat) {
    if (!hints.containsKey(root)) {
      hints.putIfAbsent(root, new WalkHints(files(), ledgers().directory(), root, heartbeat));
    }
    return requireNonNull(hints.get(root));
  }

  public HostFiles files() {
    return watchdog.host().files();
  }

  public LedgerStore ledgers() {
    return keep.ledgers();
  }
}
