package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TreeSize;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.keep.KeepSettings;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.AgeRules;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.remove.RemovalBatch;
import sandboxgc.internal.remove.Request;
import sandboxgc.internal.remove.Rows;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * One sweep of one root: first what is old, and then the oldest of the rest while the disk or a
 * budget asks for more.
 */
final class Sweep {
  private final Node node;
  private final ManagedRoot root;
  private final Policy policy;
  private final Sweeper.Scope scope;
  private final Workers workers;
  private final KeepSettings keep;
  private final KeepSources snapshot;
  private final DiskWatch disk;
  private final DiskUsage found;
  private final Inspector inspector;
  private final RemovalQuota quota;
  private final Discovery discovery;
  private final CompanionGroups groups;
  private final Map<BytePath, Finding> findings = new HashMap<>();
  private final Map<BytePath, Result> results = new HashMap<>();
  private boolean liveListFailed;

  /** Measures and lists the root. Throws {@link RefusedException} if it cannot. */
  Sweep(Node node, ManagedRoot root, Sweeper.Scope scope, KeepSources snapshot) {
    this.node = node;
    this.root = root;
    this.scope = scope;
    this.snapshot = snapshot;
    policy = root.policy();
    keep = node.keep().sweeping(root);
    workers = node.watchdog().workers(options());
    disk =
        workers
            .call(
                heartbeat ->
                    new DiskWatch(
                        node, root.path(), policy.watermarks(), options().dryRun(), heartbeat))
            .orRefuse();
    found = disk.usage();
    inspector =
        new Inspector(
            new AgeRules(policy, node.clock().instant(), found),
            new SandboxAge(policy, node.clock(), scope.walks()),
            root.given().grace(),
            node.watchdog().host().userId());

    BytePath only =
        scope.only() == null || policy.comparesSandboxes() || !root.companions().isEmpty()
            ? root.path()
            : scope.only();
    discovery =
        workers
            .call(heartbeat -> new Discovery(node.watchdog().host(), root, only, heartbeat))
            .orRefuse();
    discovery.addScheduled(snapshot.deadlines().pathsBelow(root.path()));
    groups = new CompanionGroups(root.companions(), discovery.found());
    quota = new RemovalQuota(policy, scope.confirmed(), groups);
  }

  RootSweep run(long startNanos, List<String> earlierWarnings) {
    removeEmptyAsideDirectories();
    takeOld();
    if (disk.shortfall(workers) != null) {
      takeOldest(AgeRules.Motive.PRESSURE);
    }
    if (quota.isOverBudget()) {
      takeOldest(AgeRules.Motive.BUDGET);
    }
    String shortfall = disk.shortfall(workers);
    // What has vanished since the listing, or is no directory after all, was never really found.
    List<Result> rows =
        discovery.found().keySet().stream()
            .map(path -> requireNonNull(results.get(path)))
            .filter(row -> row.outcome() != Outcome.ABSENT)
            .toList();
    Report report = new Report(options().dryRun(), rows);
    DiskUsage left =
        report.count(Outcome.REMOVED) + report.count(Outcome.FAILED) == 0 || options().dryRun()
            ? found
            : workers
                .call(heartbeat -> DiskWatch.measure(node.files(), root.path(), false, heartbeat))
                .orElse(failure -> found);
    List<String> warnings = new ArrayList<>(discovery.warnings());
    warnings.addAll(earlierWarnings);
    // These last as long as the setup does, so a real sweep would have cron mail them for ever.
    if (options().dryRun()) {
      String otherNodes = root.otherNodesWarning(snapshot.table());
      if (otherNodes != null) {
        warnings.add(otherNodes + "; a lock on a sandbox's .gc-lock can");
      }
      warnings.addAll(snapshot.markers().ignored());
    }
    if (policy.watermarks() != null && found.blocks() == null && found.inodes() == null) {
      warnings.add(
          "the filesystem of "
              + root.path()
              + " does not say how full it is, so the watermarks do nothing");
    }
    RootSweep done =
        new RootSweep(
            root,
            report,
            findings,
            inspector.rules(),
            left,
            warnings,
            null,
            Duration.ofNanos(System.nanoTime() - startNanos));
    return shortfall == null
        ? done
        : done.withProblem(
            root.path()
                + ": "
                + shortfall
                + "; "
                + SpaceHolders.describe(node, done, scope.walks()));
  }

  private void takeOld() {
    long judged = System.nanoTime();
    List<BytePath> paths = List.copyOf(discovery.found().keySet());
    List<Finding> inspected = new ArrayList<>();
    if (scope.exactAges()) {
      inspected.addAll(preview(paths, AgeRules.Motive.AGE, Inspector.Depth.WHOLE));
    } else {
      Map<Boolean, List<BytePath>> later =
          leftAfterQuickPass(paths).stream()
              .collect(Collectors.partitioningBy(this::isWalkedOnlyInItsTurn));
      inspected.addAll(
          preview(
              requireNonNull(later.get(false)), AgeRules.Motive.AGE, Inspector.Depth.UNTIL_KEPT));
      inspected.addAll(
          preview(requireNonNull(later.get(true)), AgeRules.Motive.AGE, Inspector.Depth.TOP));
    }
    inspected.forEach(this::note);
    List<Finding> doomed = inspected.stream().filter(Finding::isDoomed).toList();
    if (root.given().grace() == null && !discovery.found().containsValue(Facts.Kind.SET_ASIDE)) {
      remove(doomed, AgeRules.Motive.AGE, judged);
      fillBudget(Set.of());
    } else {
      takeWithGrace(doomed, judged);
    }
  }

  /**
   * Room is made from what was set aside earlier. An old tree is deleted only while that is not
   * enough, and otherwise set aside.
   */
  private void takeWithGrace(List<Finding> doomed, long judged) {
    remove(
        doomed.stream().filter(finding -> !hasAge(finding.path())).toList(),
        AgeRules.Motive.AGE,
        judged);
    List<Finding> old = doomed.stream().filter(finding -> hasAge(finding.path())).toList();
    fillBudget(old.stream().map(Finding::path).collect(Collectors.toSet()));
    if (disk.shortfall(workers) != null) {
      takeSetAside(AgeRules.Motive.PRESSURE);
    }
    if (quota.isOverBudget()) {
      takeSetAside(AgeRules.Motive.BUDGET);
    }
    remove(old, AgeRules.Motive.AGE, judged);
  }

  private boolean hasAge(BytePath path) {
    return requireNonNull(discovery.found().get(path)).hasAge();
  }

  private void removeEmptyAsideDirectories() {
    if (!options().dryRun() && !discovery.emptyAsideDirectories().isEmpty()) {
      workers.map(
          discovery.emptyAsideDirectories(),
          (directory, heartbeat) -> {
            heartbeat.inside("delete", directory.parent());
            AsideDirectory.removeIfEmpty(node.files(), directory);
            return directory;
          });
    }
  }

  private void takeSetAside(AgeRules.Motive motive) {
    take(
        discovery.found().keySet().stream()
            .filter(
                path ->
                    !hasAge(path) && requireNonNull(results.get(path)).reason() == Reason.SCHEDULED)
            .toList(),
        motive);
  }

  /**
   * Returns whether a tree whose top is old is proposed without a walk. Each is walked just before
   * it goes, so an earlier walk is needed only where its age bears on something else: on the order,
   * on a companion, on whether a list of the living is asked for, or on mounts.
   */
  boolean isWalkedOnlyInItsTurn(BytePath path) {
    return !scope.exactAges()
        && policy.maxRemovals() == null
        && options().rate() == 0
        && root.given().grace() == null
        && root.given().liveCommand() == null
        && root.given().kubeNode() == null
        && !groups.isMember(path)
        && snapshot.table().mountPointsIn(path).isEmpty();
  }

  private List<BytePath> leftAfterQuickPass(List<BytePath> paths) {
    if (snapshot.table().visibleAt(root.path()).row().mayHang()) {
      // That pass would make its round trips one after the other.
      return paths;
    }
    KeepRules keepRules = keepRules(snapshot, AgeRules.Motive.AGE);
    QuickKeepPass pass =
        new QuickKeepPass(
            node.files(),
            (tree, heartbeat) ->
                inspector.preview(
                    tree,
                    kindOf(tree),
                    keepRules,
                    AgeRules.Motive.AGE,
                    Inspector.Depth.TOP,
                    heartbeat));
    List<@Nullable Finding> kept = pass.at(paths, workers);
    List<BytePath> left = new ArrayList<>();
    for (int i = 0; i < paths.size(); i++) {
      Finding finding = kept.get(i);
      if (finding == null || groups.isMember(paths.get(i))) {
        left.add(paths.get(i));
      } else {
        note(finding);
      }
    }
    return left;
  }

  private List<Finding> preview(
      List<BytePath> paths, AgeRules.Motive motive, Inspector.Depth depth) {
    KeepRules keepRules = keepRules(snapshot, motive);
    WholeWalks walks = scope.walks();
    List<StepResult<Finding>> looks =
        workers.inspect(
            paths,
            (path, heartbeat) -> {
              try (OpenTree tree = snapshot.open(path, heartbeat)) {
                return inspector.preview(tree, kindOf(tree), keepRules, motive, depth, heartbeat);
              }
            },
            walks != null && depth == Inspector.Depth.WHOLE
                ? walks.reporter(options().progress(), paths.size())
                : () -> {});
    List<Finding> inspected = new ArrayList<>(paths.size());
    for (int i = 0; i < paths.size(); i++) {
      BytePath path = paths.get(i);
      inspected.add(
          looks
              .get(i)
              .orElse(failure -> new Finding(path, null, snapshot.withAdvice(path, failure))));
    }
    return groups.share(inspected);
  }

  private void note(Finding finding) {
    Result row = finding.verdict().on(finding.path(), options());
    findings.put(finding.path(), finding);
    results.put(finding.path(), row);
    if (row.outcome() == Outcome.FAILED) {
      RemovalBatch.logOnce(node.watchdog().warnings(), row);
    }
  }

  /**
   * Excluded directories are not the policy's business, so they do not count against it. What is
   * set aside does, and what is about to be.
   */
  private void fillBudget(Set<BytePath> undecided) {
    if (policy.maxCount() == null && policy.maxSize() == null) {
      return;
    }
    List<BytePath> present =
        results.values().stream()
            .filter(
                row ->
                    row.outcome().stays()
                        ? row.reason() != Reason.EXCLUDED
                        : undecided.contains(row.path()))
            .map(Result::path)
            .filter(
                path ->
                    discovery.found().get(path) == Facts.Kind.SANDBOX
                        || discovery.found().get(path) == Facts.Kind.SET_ASIDE)
            .toList();
    List<StepResult<Long>> sizes =
        policy.maxSize() == null ? List.of() : workers.map(present, this::sizeOf);
    for (int i = 0; i < present.size(); i++) {
      quota.addToBudget(present.get(i), sizes.isEmpty() ? 0 : sizes.get(i).orElse(failure -> 0L));
    }
  }

  private long sizeOf(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = snapshot.open(path, heartbeat)) {
      WholeWalks walks = scope.walks();
      return walks == null
          ? TreeSize.of(tree, heartbeat).bytes()
          : FileTally.sum(List.of(walks.measure(tree, file -> true, heartbeat))).bytes().get(0);
    }
  }

  private void takeOldest(AgeRules.Motive motive) {
    List<BytePath> waiting =
        discovery.found().keySet().stream()
            .filter(
                path -> {
                  Result row = requireNonNull(results.get(path));
                  return row.outcome() == Outcome.KEPT
                      && hasAge(path)
                      && (row.reason() == Reason.YOUNG
                          || (row.reason() == Reason.SCHEDULED
                              && motive == AgeRules.Motive.PRESSURE));
                })
            .toList();
    take(waiting, motive);
  }

  private void take(List<BytePath> waiting, AgeRules.Motive motive) {
    if (liveListFailed) {
      // Were it to answer now, young sandboxes would go in the place of the old ones that stayed.
      return;
    }
    long judged = System.nanoTime();
    List<Finding> takable = new ArrayList<>();
    for (Finding finding : preview(waiting, motive, Inspector.Depth.UNTIL_KEPT)) {
      if (finding.isDoomed()) {
        takable.add(finding);
      } else if (finding.verdict().reason() != Reason.YOUNG || !scope.exactAges()) {
        note(finding);
      }
    }
    remove(takable, motive, judged);
  }

  /**
   * Trash goes first, and then the oldest, each followed by its companions. They go side by side if
   * neither order nor number matters.
   */
  private void remove(List<Finding> doomed, AgeRules.Motive motive, long judgedNanos) {
    if (doomed.isEmpty()) {
      return;
    }
    Map<BytePath, SweepSelector.Proposal> proposals = new LinkedHashMap<>();
    doomed.stream()
        .sorted(
            Comparator.comparing((Finding finding) -> !finding.isTrash())
                .thenComparing(Finding::changed)
                .thenComparing(finding -> groups.mainOf(finding.path()))
                .thenComparing(Finding::path))
        .forEach(
            finding ->
                proposals.put(
                    finding.path(),
                    new SweepSelector.Proposal(
                        finding, Verdict.of(requireNonNull(results.get(finding.path()))))));
    KeepSources sources = keep.lookUp(List.of(root.path()), options()).orRefuse();
    SweepSelector selector =
        new SweepSelector(this, keepRules(sources, motive), motive, judgedNanos, proposals);
    Long most = policy.maxRemovals();
    Request.Mode mode =
        motive == AgeRules.Motive.AGE
                && (most == null || doomed.size() <= most)
                && (root.given().grace() == null
                    || !(disk.isUnderPressure() || quota.isOverBudget()))
                && doomed.stream().noneMatch(finding -> groups.isCompanion(finding.path()))
            ? Request.Mode.FOUND
            : Request.Mode.FOUND_IN_TURN;
    Request request =
        new Request(
            List.copyOf(proposals.keySet()),
            options(),
            keepRules(sources, motive),
            selector,
            quota,
            mode);
    for (Result row : RemovalBatch.run(node.watchdog(), request).results()) {
      if (selector.waitsForMain(row.path())) {
        results.put(row.path(), stayingWith(groups.mainOf(row.path()), row));
        continue;
      }
      Finding confirmed = selector.confirmed(row.path());
      if (confirmed != null) {
        findings.put(row.path(), confirmed);
      }
      results.put(
          row.path(),
          confirmed == null || row.outcome().stays()
              ? row
              : Rows.withDetail(row, confirmed.verdict().and(row.detail()).detail()));
    }
    liveListFailed |= requireNonNull(sources.lists()).hasFailed();
  }

  /** Returns the row of a companion whose main directory has stayed. */
  private Result stayingWith(BytePath main, Result row) {
    Result cause = requireNonNull(results.get(main));
    return Verdict.kept(
            requireNonNullElse(cause.reason(), Reason.LIMIT),
            "it stays with " + main.name() + ": " + cause.detail(),
            cause.pids())
        .on(row.path(), options());
  }

  private KeepRules keepRules(KeepSources sources, AgeRules.Motive motive) {
    Instant horizon = inspector.rules().horizon(motive);
    return new KeepRules(
        sources,
        KeepRules.Trigger.SWEEP,
        options().dryRun(),
        entry -> !entry.due().isAfter(horizon));
  }

  private Facts.Kind kindOf(OpenTree tree) {
    return requireNonNull(discovery.found().get(tree.path()));
  }

  Node node() {
    return node;
  }

  Options options() {
    return root.options();
  }

  Sweeper.Scope scope() {
    return scope;
  }

  DiskWatch disk() {
    return disk;
  }

  Inspector inspector() {
    return inspector;
  }

  CompanionGroups groups() {
    return groups;
  }

  RemovalQuota quota() {
    return quota;
  }
}
