package sandboxgc.internal.cgroup;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.watchdog.StepResult;

/** Reaps bound cgroups, and writes what became of them into the history and the quarantine. */
record RecordedReaping(CgroupBindings bindings, Recorder recorder, Quarantine quarantine) {
  private static final Logger LOG = LoggerFactory.getLogger(RecordedReaping.class);

  /** The last look at a cgroup. */
  @FunctionalInterface
  interface Check {
    Check NONE = (cgroup, heartbeat) -> null;

    /** Returns why it stays, or null. */
    @Nullable Verdict keeps(Cgroup cgroup, Heartbeat heartbeat) throws SystemException;
  }

  Report reapAll(List<CgroupBinding> cgroups, Options options, Cause cause) {
    return reapAll(cgroups, Check.NONE, options, cause);
  }

  /** Child cgroups are reaped before their parents, so that each gets its own final reading. */
  Report reapAll(List<CgroupBinding> cgroups, Check check, Options options, Cause cause) {
    Map<Integer, List<CgroupBinding>> waves = new TreeMap<>(Comparator.reverseOrder());
    cgroups.forEach(
        binding ->
            waves
                .computeIfAbsent(binding.path().components().size(), any -> new ArrayList<>())
                .add(binding));
    Map<CgroupBinding, Result> results = new LinkedHashMap<>();
    for (List<CgroupBinding> wave : waves.values()) {
      List<StepResult<Result>> stepResults =
          recorder
              .watchdog()
              .workers(options)
              .map(wave, (binding, heartbeat) -> reap(binding, check, options, heartbeat));
      for (int i = 0; i < wave.size(); i++) {
        BytePath path = wave.get(i).path();
        results.put(wave.get(i), stepResults.get(i).orElse(obstacle -> obstacle.on(path)));
      }
    }
    record(results, options, cause);
    return new Report(
        options.dryRun(),
        cgroups.stream().map(binding -> requireNonNull(results.get(binding))).toList());
  }

  Result reap(CgroupBinding binding, Check check, Options options, Heartbeat heartbeat)
      throws SystemException {
    Result result =
        bindings.with(
            binding,
            Verdict.ABSENT.on(binding.path()),
            cgroup -> {
              Verdict kept = check.keeps(cgroup, heartbeat);
              return kept != null
                  ? kept.on(binding.path())
                  : new CgroupReaper(bindings.host(), cgroup, options, heartbeat)
                      .reap(binding.kill());
            });
    if (result.outcome() == Outcome.REMOVED) {
      LOG.info("removed the cgroup {}", binding.path());
    }
    return result;
  }

  void record(Map<CgroupBinding, Result> results, Options options, Cause cause) {
    if (options.dryRun() || results.isEmpty()) {
      return;
    }
    Predicate<Result> notable =
        result -> result.outcome() == Outcome.REMOVED || result.outcome() == Outcome.FAILED;
    recorder.write(
        results.values().stream().anyMatch(notable),
        ledger ->
            results.forEach(
                (binding, result) -> {
                  quarantine.update(ledger, binding, result);
                  if (notable.test(result)) {
                    recorder.add(ledger, cause, result, 0);
                  }
                }));
  }
}
