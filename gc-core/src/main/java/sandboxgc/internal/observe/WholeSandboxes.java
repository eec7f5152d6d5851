package sandboxgc.internal.observe;

import static sandboxgc.internal.liveness.MachineSnapshot.Ignored.NOTHING;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.LockFile;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.liveness.TopLock;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * The sandboxes of another root that a purge of files passes through, as when it is run in a job's
 * directory. No file is taken out of one that is live, or whose companion is kept. Thread-safe.
 */
final class WholeSandboxes {
  private static final int MOST_SCANS_KEPT = 64;

  private final ManagedRoot purged;
  private final KeepSources sources;
  private final Workers workers;
  private final boolean hasCompanions;
  private final Map<List<BytePath>, SnapshotCache> scans = new ConcurrentHashMap<>();

  WholeSandboxes(ManagedRoot purged, KeepSources sources, Workers workers) {
    this.purged = purged;
    this.sources = sources;
    this.workers = workers;
    hasCompanions =
        sources.roots().positionsOf(purged.path().resolve("*")).stream()
            .anyMatch(position -> isOther(position) && !position.root().companions().isEmpty());
  }

  /** Returns the verdict if an entry belongs to such a sandbox, which is to stay whole. */
  @Nullable Verdict keeps(BytePath entry, Heartbeat heartbeat) throws SystemException {
    // Looking up the positions of every directory would fill the memory.
    if (sources.roots().positionsOf(purged.path().resolve("*")).stream().noneMatch(this::isOther)) {
      return null;
    }
    for (RootPosition position : sources.roots().positionsOf(entry)) {
      if (isOther(position)
          && position.path().equals(Landmarks.sandboxAround(position, sources.host().files()))) {
        return keeps(entry, sources.groupOf(entry, heartbeat), heartbeat);
      }
    }
    return null;
  }

  /** The same for a file, which belongs to a sandbox only as its companion. */
  @Nullable Verdict keepsFile(BytePath file, Heartbeat heartbeat) throws SystemException {
    return hasCompanions && sources.groupOf(file, heartbeat).size() > 1
        ? keeps(file, heartbeat)
        : null;
  }

  private @Nullable Verdict keeps(BytePath entry, List<BytePath> group, Heartbeat heartbeat)
      throws SystemException {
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
        Verdict verdict = path.equals(entry) ? null : pinOrExclude(tree, heartbeat);
        verdict = verdict != null ? verdict : life(tree, scan.orRefuse(), heartbeat);
        if (verdict != null) {
          return verdict.about(path);
        }
      }
    }
    return null;
  }

  /** In the entry itself, these keep only what lies below them. */
  private @Nullable Verdict pinOrExclude(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    KeepFacts facts = new KeepFacts(tree, Tree.State.PRESENT, sources, heartbeat);
    Verdict pin = facts.pin(false, Markers.LEVELS);
    return pin != null ? pin : facts.exclude();
  }

  private static @Nullable Verdict life(OpenTree tree, MachineSnapshot scan, Heartbeat heartbeat)
      throws SystemException {
    Verdict life = TopLock.test(tree, heartbeat).obstacle(tree, scan, NOTHING, heartbeat);
    life =
        life != null ? life : scan.life(tree.path(), tree.status(), tree.top(), NOTHING, heartbeat);
    return life != null ? life : LockFile.obstacle(tree, scan.mountIndex().table(), heartbeat);
  }

  private boolean isOther(RootPosition position) {
    ManagedRoot root = position.root();
    return !root.purgesFiles()
        && purged.tables().stream().noneMatch(table -> table.given().equals(root.given()));
  }
}
