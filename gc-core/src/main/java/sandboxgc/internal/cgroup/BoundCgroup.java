package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.model.Verdict;

/** The cgroup of a sandbox that is to be removed. The cgroup is reaped first. */
public final class BoundCgroup {
  private final RecordedReaping reaping;
  private final CgroupBinding binding;
  private final Options options;

  BoundCgroup(RecordedReaping reaping, CgroupBinding binding, Options options) {
    this.reaping = reaping;
    this.binding = binding;
    this.options = options;
  }

  public BytePath path() {
    return binding.path();
  }

  public boolean mayKill() {
    return binding.kill();
  }

  private Host host() {
    return reaping.bindings().host();
  }

  /**
   * Returns the verdict on the sandbox if the cgroup has processes that may not be killed. Those of
   * a renamed cgroup never may: somebody else has taken charge of it.
   */
  public @Nullable Verdict life(Heartbeat heartbeat) throws SystemException {
    CgroupBindings bindings = reaping.bindings();
    CgroupBindings.Work<Optional<Verdict>> population =
        cgroup ->
            Optional.ofNullable(new CgroupReaper(host(), cgroup, options, heartbeat).population());
    Optional<Verdict> veto =
        binding.kill() ? Optional.empty() : bindings.with(binding, Optional.empty(), population);
    if (veto.isEmpty()) {
      veto =
          bindings
              .withRenamed(binding, Optional.empty(), population, heartbeat)
              .map(kept -> kept.and("it has been renamed"));
    }
    return veto.map(kept -> kept.about("cgroup " + binding.path())).orElse(null);
  }

  /** Returns those of the processes that are gone, or will be once the cgroup is reaped. */
  public List<Integer> dyingAmong(List<Integer> pids, Heartbeat heartbeat) throws SystemException {
    Set<Integer> members =
        binding.kill()
            ? reaping
                .bindings()
                .with(
                    binding,
                    Set.<Integer>of(),
                    cgroup -> new CgroupProcesses(host(), cgroup, heartbeat).pids())
            : Set.of();
    List<Integer> dying = new ArrayList<>();
    for (int pid : pids) {
      try (Task task = members.contains(pid) ? null : Task.open(host(), pid)) {
        if (task == null || (task.isDying() && task.threads().size() <= 1)) {
          dying.add(pid);
        }
      }
    }
    return dying;
  }

  /** Reaps the cgroup. The result has the cgroup's path and its final usage. */
  public Result reap(Heartbeat heartbeat) throws SystemException {
    Result result = reaping.reap(binding, RecordedReaping.Check.NONE, options, heartbeat);
    return heartbeat.excused(
        () -> {
          reaping.record(Map.of(binding, result), options, Cause.REAP);
          return result;
        });
  }
}
