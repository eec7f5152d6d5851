package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Plan;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.SweepReport;
import sandboxgc.internal.cgroup.CgroupRoot;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.inspect.RootSweep;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.Excludes;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.LastSweeps;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.TreeIdentities;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;

/** A service's sweeps: checks the roots, sweeps them, and records and reports what was done. */
record SweepCalls(Node node, ServiceSettings settings, ServiceListener listener) {
  private record Outcomes(
      Report report,
      List<RootReport> roots,
      Report cgroups,
      List<String> problems,
      @Nullable TreeIdentities identities)
      implements SweepReport {
    Outcomes(Report report, List<RootReport> roots, Report cgroups, List<String> problems) {
      this(report, roots, cgroups, problems, null);
    }

    @Override
    public boolean succeeded() {
      return problems.isEmpty() && Reports.succeeded(report) && Reports.succeeded(cgroups);
    }
  }

  /**
   * Checks the service's roots. Throws {@link RefusedException} if one of them must never be swept.
   */
  List<RootCheck.Checked> checkAll() {
    return check(node.keep().roots());
  }

  /**
   * A root that was named and is missing or unlike its layout is bad input. One that hangs is a
   * failure.
   */
  RootCheck.Checked check(Root root) {
    return unlessMissing(checkLeniently(root));
  }

  /** Like {@link #check(Root)}, and accepts a directory in which no sweep may run. */
  RootCheck.Checked checkToMeasure(Root root) {
    return unlessMissing(new RootCheck(node).check(List.of(manage(root))).get(0));
  }

  private static RootCheck.Checked unlessMissing(RootCheck.Checked checked) {
    Verdict fault = checked.fault();
    if (fault != null && fault.reason() != Reason.TIMEOUT) {
      throw new RefusedException(fault.detail());
    }
    return checked;
  }

  RootCheck.Checked checkLeniently(Root root) {
    return check(List.of(manage(root))).get(0);
  }

  private ManagedRoot manage(Root root) {
    try {
      return settings.manage(root);
    } catch (IllegalArgumentException badPattern) {
      throw new RefusedException(String.valueOf(badPattern.getMessage()), badPattern);
    }
  }

  private List<RootCheck.Checked> check(List<ManagedRoot> roots) {
    List<RootCheck.Checked> checked = new RootCheck(node).check(roots);
    String refusals =
        checked.stream()
            .map(RootCheck.Checked::refusal)
            .filter(Objects::nonNull)
            .collect(Collectors.joining("\n"));
    if (!refusals.isEmpty()) {
      throw new RefusedException(refusals);
    }
    return checked;
  }

  /**
   * Refuses what {@link #ofNode} would, without waiting long for a root that hangs. Each sweep
   * checks again.
   */
  void refuseUnfitRoots() {
    requireFit(node.keep().roots(), settings.options().dryRun());
    check(
        node.keep().roots().stream()
            .map(root -> root.with(how -> how.timeout(Duration.ofSeconds(1))))
            .toList());
  }

  private void requireFit(List<ManagedRoot> roots, boolean restIsDry) {
    for (ManagedRoot root : roots) {
      if (!root.policy().hasLimit()) {
        throw new RefusedException(
            "nothing says what goes from "
                + root.path()
                + "; give it an age, watermarks or a budget");
      }
    }
    boolean dry = restIsDry && roots.stream().allMatch(root -> root.options().dryRun());
    node.watchdog().host().processView().requireForSweep(dry || settings.partialView());
  }

  SweepReport plan(List<Root> roots) {
    TreeIdentities identities = TreeIdentities.forPlanning();
    List<RootSweep> plans =
        RootSweep.foresee(
            node,
            roots.stream().map(root -> check(root).countingBytes(true)).toList(),
            Request.toShow(node, settings.options()).planned(identities, null),
            List.of());
    return new Outcomes(
        Reports.join(plans.stream().map(RootSweep::report).toList(), true),
        List.copyOf(plans),
        new Report(true, List.of()),
        plans.stream().map(RootSweep::problem).filter(Objects::nonNull).toList(),
        identities);
  }

  Plan toPlan(SweepReport plan) {
    TreeIdentities identities = plan instanceof Outcomes ours ? ours.identities() : null;
    if (identities == null) {
      throw new RefusedException("this report is not the result of plan");
    }
    List<Plan.Tree> trees = new ArrayList<>();
    for (Result row : plan.report().results()) {
      // A young sandbox that goes with the tree around it has no identity, and so never goes alone.
      if (row.outcome() == Outcome.WOULD_REMOVE
          && Ancestors.andSelf(row.path()).anyMatch(at -> identities.noted(at) != null)) {
        String identity = Objects.requireNonNullElse(identities.noted(row.path()), "");
        trees.add(new Plan.Tree(row.path(), identity, row.detail(), row.action()));
      }
    }
    return new Plan(MachineName.of(node.files()), trees);
  }

  /** Like {@link #ofNode}, as a dry run of which the listener does not hear. */
  SweepReport planOfNode(DueRuns due) {
    Request request = Request.toShow(node, settings.options());
    List<RootCheck.Checked> roots = checkAll().stream().map(RootCheck.Checked::dryRun).toList();
    List<RootSweep> plans = new ArrayList<>();
    Report deadlines =
        due.collectAfter(batch -> plans.addAll(run(roots, request, batch)), request.options());
    List<String> problems =
        new ArrayList<>(plans.stream().map(RootSweep::problem).filter(Objects::nonNull).toList());
    Report cgroups = ofCgroups(settings.cgroupRoots(), problems, request.options());
    List<Report> reports =
        Stream.concat(Stream.of(deadlines), plans.stream().map(RootSweep::report)).toList();
    return new Outcomes(Reports.join(reports, true), List.copyOf(plans), cgroups, problems);
  }

  SweepReport apply(SweepReport plan) {
    Map<BytePath, Result> approved =
        plan.report().results().stream().collect(Collectors.toMap(Result::path, row -> row));
    TreeIdentities identities =
        plan instanceof Outcomes ours && ours.identities() != null
            ? TreeIdentities.of(toPlan(plan))
            : null;
    return ofNamed(
        plan.roots().stream().map(RootReport::root).toList(),
        request -> request.planned(identities, approved));
  }

  SweepReport apply(Plan plan, List<Root> roots) {
    String machine = MachineName.of(node.files());
    if (!plan.machine().equals(machine)) {
      throw new RefusedException(
          "the plan is from another machine, "
              + BytePath.of(plan.machine())
              + "; this is "
              + machine);
    }
    Map<BytePath, Result> approved = new HashMap<>();
    for (Plan.Tree tree : plan.trees()) {
      approved.put(
          tree.path(),
          new Result(
              tree.path(),
              Outcome.WOULD_REMOVE,
              null,
              "",
              List.of(),
              List.of(),
              null,
              null,
              null,
              tree.action(),
              null));
    }
    return ofNamed(roots, request -> request.planned(TreeIdentities.of(plan), approved));
  }

  SweepReport ofRoot(Root root) {
    return ofNamed(settings.tablesOf(root), request -> request);
  }

  private SweepReport ofNamed(List<Root> named, UnaryOperator<Request> adjust) {
    List<RootCheck.Checked> roots = named.stream().map(this::check).toList();
    requireFit(roots.stream().map(RootCheck.Checked::root).toList(), true);
    List<RootSweep> sweeps = sweep(roots, adjust, null);
    return finish(sweeps.stream().map(RootSweep::report).toList(), sweeps, false);
  }

  /** Sweeps all the roots and what is due by one plan, and then the leaked cgroups. */
  SweepReport ofNode(DueRuns due) {
    List<RootCheck.Checked> roots = checkAll();
    requireFit(node.keep().roots(), settings.options().dryRun());
    Report trash = due.finishCutShort(false);
    List<RootSweep> sweeps = new ArrayList<>();
    Report deadlines =
        due.collectAfter(
            batch -> sweeps.addAll(sweep(roots, request -> request, batch)), settings.options());
    // The listener has heard of the others with their roots.
    Set<BytePath> swept =
        sweeps.stream()
            .flatMap(sweep -> sweep.sandboxes().keySet().stream())
            .collect(Collectors.toSet());
    List<Result> alone =
        deadlines.results().stream().filter(row -> !swept.contains(row.path())).toList();
    listener.collected(new Report(deadlines.dryRun(), alone));
    List<Result> withTheirTrash =
        Stream.concat(trash.results().stream(), alone.stream().filter(row -> row.outcome().stays()))
            .toList();
    List<Report> reports = new ArrayList<>(List.of(trash, deadlines));
    sweeps.forEach(sweep -> reports.add(withoutRepeats(sweep.report(), withTheirTrash)));
    return finish(reports, sweeps, true);
  }

  /** Trash that has stayed, as in a dry run, is found both by its deadline and by its root. */
  private static Report withoutRepeats(Report sweep, List<Result> ofDeadlines) {
    Map<BytePath, Outcome> byStem = new HashMap<>();
    for (Result row : ofDeadlines) {
      byStem.put(row.path().parent().resolve(Trash.stemFor(row.path().name())), row.outcome());
    }
    Predicate<Result> isRepeat =
        row ->
            Trash.isTrash(row.path().name())
                && row.outcome()
                    == byStem.get(row.path().parent().resolve(Trash.stemOf(row.path().name())));
    return new Report(sweep.dryRun(), sweep.results().stream().filter(isRepeat.negate()).toList());
  }

  private SweepReport finish(List<Report> ofTrees, List<RootSweep> sweeps, boolean wholeNode) {
    List<String> problems =
        new ArrayList<>(sweeps.stream().map(RootSweep::problem).filter(Objects::nonNull).toList());
    Report cgroups = ofCgroups(wholeNode ? settings.cgroupRoots() : List.of(), problems);
    List<Report> reports = ofTrees.stream().filter(report -> !report.results().isEmpty()).toList();
    boolean dryRun =
        sweeps.isEmpty()
            ? settings.options().dryRun()
            : sweeps.stream().allMatch(sweep -> sweep.report().dryRun());
    SweepReport all =
        new Outcomes(
            Reports.join(reports, dryRun), List.copyOf(sweeps), cgroups, List.copyOf(problems));
    listener.roundEnded(
        all.succeeded() ? Instant.now() : null,
        wholeNode ? sweeps.stream().map(RootSweep::path).toList() : null);
    listener.finished(node);
    return all;
  }

  /**
   * Sweeps roots by one plan, and records that. Those in a dry run get a plan of their own, since
   * what they would free does not come free.
   */
  private List<RootSweep> sweep(
      List<RootCheck.Checked> roots, UnaryOperator<Request> adjust, @Nullable DueBatch due) {
    Map<Boolean, Iterator<RootSweep>> done = new HashMap<>();
    for (boolean dryRun : List.of(false, true)) {
      List<RootCheck.Checked> alike =
          roots.stream().filter(root -> root.root().options().dryRun() == dryRun).toList();
      DueBatch batch = dryRun == settings.options().dryRun() ? due : null;
      if (!alike.isEmpty() || batch != null) {
        Options options = settings.options().toBuilder().dryRun(dryRun).build();
        done.put(
            dryRun,
            run(alike, adjust.apply(Request.of(Goal.Kind.SWEEP, node, options)), batch).iterator());
      }
    }
    List<RootSweep> sweeps =
        roots.stream()
            .map(root -> requireNonNull(done.get(root.root().options().dryRun())).next())
            .toList();
    Map<BytePath, RootSweep> byPath = new LinkedHashMap<>();
    sweeps.forEach(sweep -> byPath.merge(sweep.path(), sweep, RootSweep::and));
    byPath.values().forEach(this::announce);
    return sweeps;
  }

  private List<RootSweep> run(
      List<RootCheck.Checked> roots, Request request, @Nullable DueBatch due) {
    return RootSweep.withTrialsApart(
        node,
        roots,
        (some, takesDue) -> new RootRun(node, takesDue ? due : null).sweep(some, request));
  }

  /** Sweeps roots for the daemon, which leaves a before-delete alone that has failed lately. */
  List<RootSweep> sweepBackingOff(List<ManagedRoot> roots) {
    return sweep(new RootCheck(node).check(roots), Request::backingOff, null);
  }

  /**
   * Surveys roots by one plan, and reports a sweep of each that has nothing to do. Returns those.
   */
  Map<Root, RootSweep> reportIdle(List<ManagedRoot> roots) {
    Request request = Request.of(Goal.Kind.SWEEP, node, settings.options()).backingOff();
    List<RootSweep> idle =
        new RootRun(node, null).findIdle(new RootCheck(node).check(roots), request);
    idle.forEach(this::announce);
    return idle.stream().collect(Collectors.toMap(RootSweep::root, sweep -> sweep));
  }

  private void announce(RootSweep sweep) {
    listener.swept(sweep);
    sweep.warnings().forEach(node.watchdog().warnings()::warn);
    if (!sweep.report().dryRun()) {
      node.recorder().prepare();
      new LastSweeps(node, settings.options()).write(sweep);
    } else if (!sweep.root().exclude().isEmpty()) {
      warnOfUnmatchedExcludes(sweep);
    }
  }

  private void warnOfUnmatchedExcludes(RootSweep sweep) {
    List<BytePath> excluded =
        sweep.report().results().stream()
            .filter(row -> row.reason() == Reason.EXCLUDED)
            .map(Result::path)
            .toList();
    StepResult<KeepSources> sources =
        node.keep()
            .sweeping(List.of(sweep.managed()))
            .lookUp(List.of(sweep.path()), sweep.managed().options());
    node.watchdog()
        .workers(sweep.managed().options())
        .call(
            heartbeat ->
                Excludes.unmatched(sweep.managed(), excluded, sources.orRefuse(), heartbeat))
        .orElse(reportedByTheSweep -> List.of())
        .forEach(node.watchdog().warnings()::warn);
  }

  /** Retries the quarantine and sweeps these cgroup roots, unless the node is or may be paused. */
  Report ofCgroups(List<CgroupRoot> roots, List<String> problems) {
    return ofCgroups(roots, problems, settings.options());
  }

  private Report ofCgroups(List<CgroupRoot> roots, List<String> problems, Options options) {
    if (node.watchdog()
        .workers(options)
        .call(heartbeat -> node.keep().markers().pause(List.of(), heartbeat) != null)
        .orElse(unknown -> true)) {
      return new Report(options.dryRun(), List.of());
    }
    List<Report> reports = new ArrayList<>(List.of(node.cgroups().retryQuarantined(options)));
    for (CgroupRoot root : roots) {
      try {
        reports.add(node.cgroups().sweep(root, roots, options));
      } catch (RefusedException unusable) {
        problems.add(unusable.getMessage());
      }
    }
    return Reports.join(reports, options.dryRun());
  }
}
