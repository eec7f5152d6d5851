package sandboxgc.internal.remove;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * The cgroups of one tree, and of the doomed paths folded into it. While one of them stays, so does
 * the tree.
 */
final class TreeCgroups {
  private record Bound(BytePath sandbox, BoundCgroup cgroup) {}

  private final Deque<Bound> pending = new ArrayDeque<>(0);
  private final Map<BytePath, CgroupUsage> usages = new ConcurrentHashMap<>(0);
  private boolean prepared;

  /** Returns the verdict if a cgroup has processes that may not be killed. */
  @Nullable Verdict prepare(Gate gate, BytePath tree, List<BytePath> nested, Heartbeat heartbeat)
      throws SystemException {
    if (!prepared) {
      prepared = true;
      // Innermost first, because cgroups often nest as their sandboxes do.
      for (BytePath sandbox : nested) {
        gate.companions(sandbox).forEach(cgroup -> pending.add(new Bound(sandbox, cgroup)));
      }
      gate.companions(tree).forEach(cgroup -> pending.add(new Bound(tree, cgroup)));
    }
    for (Bound bound : pending) {
      Verdict veto = bound.cgroup().veto(heartbeat);
      if (veto != null) {
        return veto;
      }
    }
    return null;
  }

  boolean isPending() {
    return !pending.isEmpty();
  }

  List<Integer> doomedAmong(List<Integer> pids, Heartbeat heartbeat) throws SystemException {
    List<Integer> doomed = new ArrayList<>();
    for (Bound bound : pending) {
      doomed.addAll(bound.cgroup().doomedAmong(pids, heartbeat));
    }
    return doomed;
  }

  /** Returns the verdict on the tree if a cgroup stays. */
  @Nullable Verdict reap(Heartbeat heartbeat) throws SystemException {
    for (; !pending.isEmpty(); pending.remove()) {
      Bound bound = pending.element();
      Result result = bound.cgroup().reap(heartbeat);
      CgroupUsage usage = result.usage();
      if (usage != null) {
        usages.put(bound.sandbox(), usage);
      }
      if (result.outcome().stays()) {
        return Verdict.of(result).about("cgroup " + result.path());
      }
    }
    return null;
  }

  @Nullable CgroupUsage usageOf(BytePath sandbox) {
    return usages.get(sandbox);
  }
}
