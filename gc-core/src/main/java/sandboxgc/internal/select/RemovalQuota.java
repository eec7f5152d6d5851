package sandboxgc.internal.select;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Rules.Urge;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** How much more a sweep wants to remove, and may: its disk pressure, its budget and its brake. */
final class RemovalQuota {
  private final Policy policy;
  private final boolean dryRun;
  private final Budget budget;
  private final @Nullable DiskPressure pressure;
  private final Set<BytePath> sandboxesGone = ConcurrentHashMap.newKeySet();
  private volatile boolean relieved;
  private volatile boolean hasRemoved;

  RemovalQuota(HostFiles files, Root root, DiskUsage found) {
    policy = root.policy();
    dryRun = root.options().dryRun();
    budget = new Budget(policy);
    Watermarks marks = policy.watermarks();
    pressure =
        marks != null && marks.isTripped(found)
            ? new DiskPressure(files, root.path(), marks, found, root.options().dryRun())
            : null;
  }

  boolean isDryRun() {
    return dryRun;
  }

  Budget budget() {
    return budget;
  }

  boolean isUnderPressure() {
    return pressure != null && !relieved;
  }

  boolean hasRemoved() {
    return hasRemoved;
  }

  boolean mayWantMore(Workers workers) {
    return shortfall(workers) != null || budget.isExceeded();
  }

  /** Measures, and returns what keeps the disk above its low mark, or null. */
  @Nullable String shortfall(Workers workers) {
    DiskPressure disk = pressure;
    if (disk == null || relieved) {
      return null;
    }
    StepResult<DiskUsage> usage = workers.call(disk::usage);
    if (usage instanceof StepResult.Stopped<DiskUsage> stopped) {
      return stopped.obstacle().detail();
    }
    relieved = !disk.marks().needsRoom(usage.orRefuse());
    return relieved ? null : disk.marks().describe(usage.orRefuse());
  }

  /** Returns why this sandbox is wanted although it is not old, or null. */
  @Nullable Urge urgeFor(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    if (pressure != null && !relieved) {
      DiskUsage now = pressure.usage(heartbeat);
      relieved = !pressure.marks().needsRoom(now);
      if (!relieved && pressure.isEasedBy(claim, now, heartbeat)) {
        return Urge.PRESSURE;
      }
    }
    return budget.wants(claim.path()) ? Urge.BUDGET : null;
  }

  /** Returns the verdict of the brake on one more sandbox, or null. */
  @Nullable Verdict brake() {
    Long most = policy.maxRemovals();
    return most != null && sandboxesGone.size() >= most
        ? Verdict.kept(Reason.LIMIT, "max-removals is " + most)
        : null;
  }

  void expect(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    if (pressure != null) {
      pressure.expect(claim, heartbeat);
    }
  }

  boolean isGone(BytePath sandbox) {
    return sandboxesGone.contains(sandbox);
  }

  void gone(BytePath tree) {
    hasRemoved = true;
    if (!Trash.isTrash(tree.name())) {
      sandboxesGone.add(tree);
    }
    budget.gone(tree);
    if (pressure != null) {
      pressure.gone(tree);
    }
  }
}
