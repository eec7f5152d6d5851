package sandboxgc.internal.remove;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * The cgroups of one tree, and of the paths folded into it. While one of them stays, so does the
 * tree.
 */
final class TreeCgroups {
  private record Bound(BytePath sandbox, BoundCgroup cgroup) {}

  private final Deque<Bound> pending = new ArrayDeque<>(0);
  private final Map<BytePath, CgroupUsage> usages = new ConcurrentHashMap<>(0);
  private final Set<BytePath> reaped = new HashSet<>(0);
  private volatile boolean begun;

  /**
   * Asks for them anew. Between two attempts a deadline can be cancelled, and with it the right to
   * kill.
   */
  void lookUp(Request request, OpenTree tree, List<BytePath> nested, Heartbeat heartbeat)
      throws SystemException {
    pending.clear();
    // Innermost first, because cgroups often nest as their sandboxes do.
    for (int i = 0; i <= nested.size(); i++) {
      BytePath sandbox = i < nested.size() ? nested.get(i) : tree.path();
      for (BoundCgroup cgroup : request.selector().cgroups(sandbox, tree, heartbeat)) {
        if (!reaped.contains(cgroup.path())) {
          pending.add(new Bound(sandbox, cgroup));
        }
      }
    }
  }

  /** Returns the verdict if a cgroup has processes that may not be killed. */
  @Nullable Verdict life(Heartbeat heartbeat) throws SystemException {
    for (Bound bound : pending) {
      Verdict populated = bound.cgroup().life(heartbeat);
      if (populated != null) {
        return populated;
      }
    }
    return null;
  }

  boolean isPending() {
    return !pending.isEmpty();
  }

  /** Returns whether a job may have been killed. */
  boolean hasBegun() {
    return begun;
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
    for (; !pending.isEmpty(); reaped.add(pending.remove().cgroup().path())) {
      Bound bound = pending.element();
      boolean before = begun;
      begun = before || bound.cgroup().mayKill();
      Result result = bound.cgroup().reap(heartbeat);
      begun = before || (begun && result.outcome() != Outcome.ABSENT);
      CgroupUsage usage = result.usage();
      if (usage != null) {
        usages.put(bound.sandbox(), usage);
      }
      // An empty slice is left to systemd, and holds nothing of the tree.
      if (result.outcome().stays() && result.reason() != Reason.EXCLUDED) {
        return Verdict.of(result).about("cgroup " + result.path());
      }
    }
    return null;
  }

  @Nullable CgroupUsage usageOf(BytePath sandbox) {
    return usages.get(sandbox);
  }
}
