package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.engine.Companion;
import sandboxgc.internal.engine.Verdict;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;

/** The cgroup of a doomed sandbox. */
record SandboxCgroup(Teardown teardown, CgroupBinding binding, Options options)
    implements Companion {
  private Host host() {
    return teardown.bindings().host();
  }

  @Override
  public @Nullable Verdict veto(Pulse pulse) throws SystemException {
    Optional<Verdict> veto =
        binding.kill()
            ? Optional.empty()
            : teardown
                .bindings()
                .with(
                    binding,
                    Optional.<Verdict>empty(),
                    cgroup ->
                        Optional.ofNullable(
                            new Reaper(host(), cgroup, options, pulse).population()));
    return veto.map(
            kept ->
                new Verdict(
                    kept.outcome(),
                    kept.reason(),
                    "cgroup " + binding.path() + ": " + kept.detail(),
                    kept.pids()))
        .orElse(null);
  }

  /** A job's short-lived children may have exited between the survey and this reading. */
  @Override
  public List<Integer> doomedAmong(List<Integer> pids, Pulse pulse) throws SystemException {
    Set<Integer> members =
        binding.kill()
            ? teardown
                .bindings()
                .with(
                    binding,
                    Set.<Integer>of(),
                    cgroup -> new Occupants(host(), cgroup, pulse).pids())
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
  public Result reap(Pulse pulse) throws SystemException {
    Result result = teardown.reap(binding, options, pulse);
    return pulse.excused(
        () -> {
          teardown.record(Map.of(binding, result), options, "reap");
          return result;
        });
  }
}
