package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Rules;
import sandboxgc.internal.policy.Rules.Urge;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.remove.Rows;
import sandboxgc.internal.select.SweepGate.Order;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * One sweep of one root: first what is old, and then the oldest of the rest while a budget or the
 * disk asks for more.
 */
final class Sweep {
  private final Sweeper sweeper;
  private final Engine engine;
  private final Root root;
  private final Policy policy;
  private final Sweeper.Scope scope;
  private final Workers workers;
  private final Map<BytePath, Candidate> candidates = new LinkedHashMap<>();
  private final Map<BytePath, Finding> findings = new HashMap<>();
  private final Map<BytePath, Result> results = new HashMap<>();
  private final List<String> warnings = new ArrayList<>();
  private final Deadlines.View deadlines;
  private final DiskUsage found;
  private final Rules rules;
  private final Inspector inspector;
  private final RemovalQuota demand;
  private final @Nullable Verdict pause;

  /** Measures and lists the root. Throws {@link RefusedException} if it cannot. */
  Sweep(Sweeper sweeper, Root root, Sweeper.Scope scope, Deadlines.View deadlines) {
    this.sweeper = sweeper;
    this.root = root;
    this.scope = scope;
    this.deadlines = deadlines;
    engine = sweeper.engine();
    policy = root.policy();
    workers = engine.workers(root.options());
    found = workers.call(this::measure).orRefuse();
    rules = new Rules(policy, sweeper.clock().instant(), found);
    inspector = new Inspector(engine.host(), root, rules, sweeper.markers(), sweeper.clock());
    demand = new RemovalQuota(engine.host().files(), root, found);
    Discovered discovered = workers.call(this::discover).orRefuse();
    discovered.candidates().forEach(candidate -> candidates.put(candidate.path(), candidate));
    warnings.addAll(discovered.warnings());
    pause = discovered.pause();
  }

  private record Discovered(
      List<Candidate> candidates, List<String> warnings, @Nullable Verdict pause) {}

  private DiskUsage measure(Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("measure", root.path());
    try (Directory top = engine.host().files().open(root.path())) {
      return top.usage();
    }
  }

  private Discovered discover(Heartbeat heartbeat) throws SystemException {
    BytePath only = scope.only();
    Discovery discovery =
        new Discovery(
            root, only == null || policy.comparesSandboxes() ? root.path() : only, heartbeat);
    List<Candidate> all = discovery.run(engine.host().files());
    discovery.addScheduled(deadlines.paths());
    return new Discovered(
        all, discovery.warnings(), sweeper.markers().pause(root.path(), heartbeat));
  }

  SweepReport run(long startNanos, List<String> earlierWarnings) {
    warnings.addAll(earlierWarnings);
    if (policy.watermarks() != null && found.blocks() == null && found.inodes() == null) {
      warnings.add(
          "the filesystem of "
              + root.path()
              + " does not say how full it is, so the watermarks do nothing");
    }
    long judged = System.nanoTime();
    List<BytePath> paths = List.copyOf(candidates.keySet());
    List<Finding> inspected =
        scope.exactAges()
            ? inspect(paths, Urge.AGE, Inspector.Depth.WHOLE)
            : inspect(leftAfterGlance(paths), Urge.AGE, Inspector.Depth.UNTIL_KEPT);
    inspected.forEach(this::note);
    List<Finding> old = inspected.stream().filter(Finding::isDoomed).toList();
    Long brake = policy.maxRemovals();
    remove(old, brake != null && old.size() > brake ? Order.IN_TURN : Order.TOGETHER, judged);
    fillBudget();
    if (demand.mayWantMore(workers)) {
      takeOldest();
    }
    String shortfall = demand.shortfall(workers);
    List<Result> rows = new ArrayList<>(candidates.size());
    for (BytePath path : candidates.keySet()) {
      Result row = requireNonNull(results.get(path));
      // What has vanished since the listing, or is no directory after all, was never really found.
      if (row.outcome() != Outcome.ABSENT) {
        rows.add(row);
      }
    }
    DiskUsage left =
        root.options().dryRun() || !demand.hasRemoved()
            ? found
            : workers.call(this::measure).orElse(obstacle -> found);
    return new SweepReport(
        root,
        new Report(root.options().dryRun(), rows),
        findings,
        rules,
        left,
        warnings,
        shortfall == null
            ? null
            : root.path() + ": " + shortfall + "; " + SpaceHolders.describe(rows),
        shortfall != null,
        Duration.ofNanos(System.nanoTime() - startNanos));
  }

  private void note(Finding finding) {
    findings.put(finding.path(), finding);
    results.put(finding.path(), finding.verdict().on(finding.path(), root.options()));
  }

  private List<BytePath> leftAfterGlance(List<BytePath> paths) {
    QuickKeepPass glance =
        new QuickKeepPass(
            engine.host().files(),
            (claim, heartbeat) -> inspect(claim, Urge.AGE, Inspector.Depth.TOP, heartbeat));
    List<@Nullable Finding> kept = glance.at(paths, workers);
    List<BytePath> left = new ArrayList<>();
    for (int i = 0; i < paths.size(); i++) {
      Finding finding = kept.get(i);
      if (finding == null) {
        left.add(paths.get(i));
      } else {
        note(finding);
      }
    }
    return left;
  }

  private Finding inspect(OpenTree claim, Urge urge, Inspector.Depth depth, Heartbeat heartbeat)
      throws SystemException {
    return inspector.inspect(
        requireNonNull(candidates.get(claim.path())),
        claim,
        pause,
        deadlines.on(claim, heartbeat),
        urge,
        depth,
        heartbeat);
  }

  private List<Finding> inspect(List<BytePath> paths, Urge urge, Inspector.Depth depth) {
    List<StepResult<Finding>> stepResults =
        workers.inspect(
            paths,
            (path, heartbeat) -> {
              try (OpenTree claim = OpenTree.open(engine.host().files(), path, heartbeat)) {
                return inspect(claim, urge, depth, heartbeat);
              }
            });
    List<Finding> inspected = new ArrayList<>(paths.size());
    for (int i = 0; i < paths.size(); i++) {
      BytePath path = paths.get(i);
      inspected.add(stepResults.get(i).orElse(obstacle -> new Finding(path, null, obstacle)));
    }
    return inspected;
  }

  /** Excluded directories are not the policy's business, so they do not count against it. */
  private void fillBudget() {
    if (policy.maxCount() == null && policy.maxSize() == null) {
      return;
    }
    List<BytePath> present =
        candidates.values().stream()
            .filter(candidate -> candidate.kind() == Facts.Kind.SANDBOX)
            .map(candidate -> requireNonNull(results.get(candidate.path())))
            .filter(row -> row.outcome().stays() && row.reason() != Reason.EXCLUDED)
            .map(Result::path)
            .filter(path -> !demand.isGone(path))
            .toList();
    List<StepResult<Long>> sizes =
        policy.maxSize() == null
            ? List.of()
            : workers.map(
                present,
                (path, heartbeat) -> {
                  try (OpenTree claim = OpenTree.open(engine.host().files(), path, heartbeat)) {
                    return TreeSize.of(claim, heartbeat).bytes();
                  }
                });
    for (int i = 0; i < present.size(); i++) {
      demand
          .budget()
          .add(present.get(i), sizes.isEmpty() ? 0 : sizes.get(i).orElse(obstacle -> 0L));
    }
  }

  private void takeOldest() {
    List<BytePath> spare =
        candidates.keySet().stream()
            .filter(
                path -> {
                  Reason reason = requireNonNull(findings.get(path)).verdict().reason();
                  return reason == Reason.YOUNG
                      || (reason == Reason.SCHEDULED && demand.isUnderPressure());
                })
            .toList();
    long judged = System.nanoTime();
    List<Finding> takable = new ArrayList<>();
    for (Finding finding :
        inspect(
            spare,
            demand.isUnderPressure() ? Urge.PRESSURE : Urge.BUDGET,
            Inspector.Depth.UNTIL_KEPT)) {
      if (finding.isDoomed()) {
        takable.add(finding);
      } else if (finding.verdict().reason() != Reason.YOUNG || !scope.exactAges()) {
        note(finding);
      }
    }
    remove(takable, Order.ON_DEMAND, judged);
  }

  private void remove(List<Finding> doomed, Order order, long judgedNanos) {
    if (doomed.isEmpty()) {
      return;
    }
    List<Finding> oldestFirst = new ArrayList<>(doomed);
    oldestFirst.sort(
        Comparator.comparing((Finding finding) -> !finding.isTrash())
            .thenComparing(Finding::changed));
    MountTable table = engine.host().mountTable();
    SweepGate gate =
        new SweepGate(
            sweeper,
            inspector,
            demand,
            engine.protection(table, root.options()),
            scope,
            order,
            judgedNanos);
    for (Finding finding : oldestFirst) {
      gate.expect(
          requireNonNull(candidates.get(finding.path())),
          finding,
          requireNonNull(findings.get(finding.path())).verdict());
    }
    Request request =
        new Request(
            oldestFirst.stream().map(Finding::path).toList(),
            root.options(),
            gate,
            order == Order.TOGETHER ? Request.Mode.FOUND : Request.Mode.FOUND_IN_TURN);
    Report report = engine.run(request, table);
    gate.finish(workers);
    for (Result row : report.results()) {
      Finding admitted = gate.admitted(row.path());
      if (admitted != null) {
        findings.put(row.path(), admitted);
      }
      results.put(
          row.path(),
          admitted == null || row.outcome().stays()
              ? row
              : Rows.withDetail(row, admitted.verdict().detail()));
    }
  }
}
