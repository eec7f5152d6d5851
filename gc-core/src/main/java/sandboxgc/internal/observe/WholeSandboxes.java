package sandboxgc.internal.observe;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * The sandboxes of another root that a purge of files passes through, as when it is run in a job's
 * directory. No file is taken out of one that is live. Thread-safe.
 */
final class WholeSandboxes {
  private static final int MOST_SCANS_KEPT = 64;

  private final ManagedRoot purged;
  private final KeepSources sources;
  private final Workers workers;
  private final Map<List<BytePath>, SnapshotCache> scans = new ConcurrentHashMap<>();

  WholeSandboxes(ManagedRoot purged, KeepSources sources, Workers workers) {
    this.purged = purged;
    this.sources = sources;
    this.workers = workers;
  }

  /** Returns the verdict if a directory is such a sandbox, and it or a companion is in use. */
  @Nullable Verdict life(BytePath directory, Heartbeat heartbeat) throws SystemException {
    // Looking up the positions of every directory would fill the memory.
    if (sources.roots().positionsOf(purged.path().resolve("*")).stream().noneMatch(this::isOther)) {
      return null;
    }
    for (RootPosition position : sources.roots().positionsOf(directory)) {
      if (isOther(position)
          && position.path().equals(Landmarks.sandboxAround(position, sources.host().files()))) {
        return life(sources.groupOf(directory, heartbeat), heartbeat);
      }
    }
    return null;
  }

  private @Nullable Verdict life(List<BytePath> group, Heartbeat heartbeat) throws SystemException {
    if (scans.size() > MOST_SCANS_KEPT) {
      scans.clear();
    }
    StepResult<MachineSnapshot> scan =
        scans
            .computeIfAbsent(group, any -> new SnapshotCache(sources.host(), workers, group))
            .look(heartbeat);
    if (scan instanceof StepResult.Stopped<MachineSnapshot> stopped) {
      return stopped.verdict();
    }
    for (BytePath path : group) {
      try (OpenTree tree = sources.open(path, heartbeat)) {
        Verdict life =
            scan.orRefuse()
                .life(path, tree.status(), tree.top(), MachineSnapshot.Ignored.NOTHING, heartbeat);
        if (life != null) {
          return life.about(path);
        }
      }
    }
    return null;
  }

  private boolean isOther(RootPosition position) {
    ManagedRoot root = position.root();
    return !root.purgesFiles()
        && purged.tables().stream().noneMatch(table -> table.given().equals(root.given()));
  }
}
