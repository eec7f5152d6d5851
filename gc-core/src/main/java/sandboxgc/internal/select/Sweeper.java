package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.InstantSource;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.watchdog.StepResult;

/** Sweeps roots. Thread-safe. */
public record Sweeper(
    Engine engine, InstantSource clock, Markers markers, Roots estate, Deadlines deadlines) {
  private static final BytePath ANY_CHILD = BytePath.of("sandbox");

  /**
   * How much of a root a sweep concerns.
   *
   * @param only if set, other sandboxes are looked at only where the policy compares them
   * @param exactAges whether every tree is walked to its end
   * @param confirmed if set, nothing goes that this plan does not doom
   */
  public record Scope(
      @Nullable BytePath only, boolean exactAges, @Nullable Map<BytePath, Result> confirmed) {
    public static final Scope ALL = new Scope(null, false, null);

    /** Returns why the confirmed plan does not let this path go, or null. */
    @Nullable Verdict objection(BytePath path) {
      Result planned = confirmed == null ? null : confirmed.get(path);
      if (confirmed == null || (planned != null && planned.outcome() == Outcome.WOULD_REMOVE)) {
        return null;
      }
      return planned != null && Reports.isOverdue(planned)
          ? new Verdict(planned.outcome(), planned.reason(), planned.detail(), planned.pids())
          : Verdict.kept(Reason.LIMIT, "it was not in the plan that was confirmed");
    }
  }

  /**
   * A root that has been looked at.
   *
   * @param root with its path resolved, if that worked
   * @param fault why it cannot be swept now: it is missing, hung or unlike its layout
   * @param refusal why it must never be swept as it is configured
   */
  public record Checked(
      Root root, @Nullable Verdict fault, @Nullable String refusal, List<String> warnings) {}

  /** Returns why a resolved directory cannot be a root, or null. */
  public static @Nullable String objectionToRoot(BytePath root, ProtectedPaths protection) {
    String objection = protection.objection(root.resolve(ANY_CHILD));
    return objection == null ? null : "what is in " + root + " is protected: " + objection;
  }

  /** Looks at all the roots at once, so that several hung ones cost one timeout. */
  public List<Checked> check(List<Root> roots) {
    if (roots.isEmpty()) {
      return List.of();
    }
    Options patient =
        roots.stream().map(Root::options).max(Comparator.comparing(Options::timeout)).orElseThrow();
    RootCheck check = new RootCheck(engine.host(), engine.host().mountTable(), estate);
    List<StepResult<Checked>> stepResults =
        engine
            .workers(patient.toBuilder().threads(Math.min(roots.size(), 16)).build())
            .map(roots, check::of);
    List<Checked> checked = new ArrayList<>();
    for (int i = 0; i < roots.size(); i++) {
      Root root = roots.get(i);
      checked.add(
          stepResults.get(i).orElse(obstacle -> new Checked(root, obstacle, null, List.of())));
    }
    return checked;
  }

  /** Sweeps a root. One that cannot be swept gives a report with a problem. */
  public SweepReport sweep(Checked checked, Scope scope) {
    Root root = checked.root();
    Verdict fault = checked.fault();
    String refusal = checked.refusal();
    if (fault != null || refusal != null) {
      return SweepReport.failed(root, fault != null ? fault.detail() : requireNonNull(refusal));
    }
    long start = System.nanoTime();
    try (RootLock turn = new RootLock(engine, root)) {
      Verdict stopped = turn.await();
      if (stopped != null) {
        return SweepReport.failed(root, stopped.detail());
      }
      Deadlines.View view = deadlines.under(root.path());
      Sweep sweep;
      try {
        sweep = new Sweep(this, root, scope, view);
      } catch (RefusedException unreadable) {
        return SweepReport.failed(root, unreadable.getMessage());
      }
      return sweep.run(start, checked.warnings());
    }
  }
}
