package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.model.Verdict;

/** The cgroup of a doomed sandbox. */
record SandboxCgroup(RecordedReaping reaping, CgroupBinding binding, Options options)
    implements BoundCgroup {
  private Host host() {
    return reaping.bindings().host();
  }

  @Override
  public @Nullable Verdict veto(Heartbeat heartbeat) throws SystemException {
    Optional<Verdict> veto =
        binding.kill()
            ? Optional.empty()
            : reaping
                .bindings()
                .with(
                    binding,
                    Optional.<Verdict>empty(),
                    cgroup ->
                        Optional.ofNullable(
                            new CgroupReaper(host(), cgroup, options, heartbeat).population()));
    return veto.map(kept -> kept.about("cgroup " + binding.path())).orElse(null);
  }

  /** A job's short-lived children may have exited between the survey and this reading. */
  @Override
  public List<Integer> doomedAmong(List<Integer> pids, Heartbeat heartbeat) throws SystemException {
    Set<Integer> members =
        binding.kill()
            ? reaping
                .bindings()
                .with(
                    binding,
                    Set.<Integer>of(),
                    cgroup -> new CgroupProcesses(host(), cgroup, heartbeat).pids())
            : Set.of();
    List<Integer> doomed = new ArrayList<>();
    for (int pid : pids) {
      try (Task task = members.contains(pid) ? null : Task.open(host(), pid)) {
        if (task == null || (task.isDying() && task.threads().size() <= 1)) {
          doomed.add(pid);
        }
      }
    }
    return doomed;
  }

  @Override
  public Result reap(Heartbeat heartbeat) throws SystemException {
    Result result = reaping.reap(binding, options, heartbeat);
    return heartbeat.excused(
        () -> {
          reaping.record(Map.of(binding, result), options, "reap");
          return result;
        });
  }
}
