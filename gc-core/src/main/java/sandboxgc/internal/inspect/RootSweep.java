package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.RootReport;
import sandboxgc.internal.decide.AgeRules;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.observe.FileSurvey;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Observer;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.observe.RootSurvey;
import sandboxgc.internal.observe.Survey;
import sandboxgc.internal.roots.ManagedRoot;

/**
 * The {@link RootReport}, with what is known of each sandbox.
 *
 * @param sandboxes by the paths of their members
 * @param goal null if the root could not be swept
 * @param usage as the sweep left it; in a dry run, as it found it
 */
public record RootSweep(
    ManagedRoot managed,
    Report report,
    Map<BytePath, Sandbox> sandboxes,
    @Nullable Goal goal,
    @Nullable DiskUsage usage,
    List<String> warnings,
    @Nullable String problem,
    Duration took)
    implements RootReport {

  /** Returns what a sweep of these roots, and of these due paths, would do now. */
  public static List<RootSweep> foresee(
      Node node, List<RootCheck.Checked> roots, Request request, List<BytePath> due) {
    return withTrialsApart(
        node,
        roots,
        (some, takesDue) -> foreseeTogether(node, some, request, takesDue ? due : List.of()));
  }

  /**
   * Gives the roots that are on trial a plan of their own, since what they would free does not come
   * free. {@code plan} gets some of the roots, and whether the deadlines go with them.
   */
  public static List<RootSweep> withTrialsApart(
      Node node,
      List<RootCheck.Checked> roots,
      BiFunction<List<RootCheck.Checked>, Boolean, List<RootSweep>> plan) {
    Predicate<RootCheck.Checked> isOnTrial = root -> node.keep().isOnTrial(root.root());
    List<RootCheck.Checked> trials = roots.stream().filter(isOnTrial).toList();
    if (trials.isEmpty() || trials.size() == roots.size()) {
      return plan.apply(roots, true);
    }
    Iterator<RootSweep> others =
        plan.apply(roots.stream().filter(isOnTrial.negate()).toList(), true).iterator();
    Iterator<RootSweep> tried = plan.apply(trials, false).iterator();
    return roots.stream().map(root -> (isOnTrial.test(root) ? tried : others).next()).toList();
  }

  private static List<RootSweep> foreseeTogether(
      Node node, List<RootCheck.Checked> roots, Request request, List<BytePath> due) {
    RootSurvey all =
        new RootSurvey(node, roots.stream().map(RootCheck.Checked::dryRun).toList(), request, due);
    Survey survey = all.survey();
    if (survey == null) {
      return of(all, Map.of(), Map.of(), RootScan::usage);
    }
    all.takeExpiredFiles(root -> FileSurvey.Taker.NOTHING);
    Plan plan = survey.plan();
    Map<BytePath, Result> rows = survey.foresee(plan);
    if (request.walks() != null) {
      // What is measured also gets a date.
      survey.read(
          sandbox -> isWaiting(requireNonNull(rows.get(sandbox.first().path()))),
          Question.PIN_BELOW);
    }
    return of(all, rows, all.takeOldestFiles(plan.left()), RootScan::usage);
  }

  private static boolean isWaiting(Result row) {
    return row.reason() == Reason.YOUNG || row.reason() == Reason.SCHEDULED;
  }

  /**
   * Sorts the rows of a survey by root. What has vanished since the listing gets no row.
   *
   * @param left the usage that the last plan leaves on each disk that is under pressure
   * @param usageOf gives the usage to report
   */
  public static List<RootSweep> of(
      RootSurvey all,
      Map<BytePath, Result> rows,
      Map<String, DiskUsage> left,
      Function<RootScan, DiskUsage> usageOf) {
    Survey survey = all.survey();
    Map<SweptRoot, Map<BytePath, Sandbox>> byRoot = new HashMap<>();
    for (Sandbox sandbox : survey == null ? List.<Sandbox>of() : survey.sandboxes()) {
      for (Tree tree : sandbox.members()) {
        if (sandbox.root() != null
            && requireNonNull(rows.get(tree.path())).outcome() != Outcome.ABSENT) {
          byRoot
              .computeIfAbsent(sandbox.root(), any -> new LinkedHashMap<>())
              .put(tree.path(), sandbox);
        }
      }
    }
    List<RootSweep> sweeps = new ArrayList<>();
    for (RootSurvey.Part part : all.parts()) {
      ManagedRoot root = part.checked().root();
      RootScan scan = part.scan();
      Map<BytePath, Sandbox> own =
          scan == null ? Map.of() : byRoot.getOrDefault(scan.swept(), Map.of());
      Report report =
          new Report(
              root.options().dryRun(),
              Stream.concat(
                      own.keySet().stream().map(rows::get),
                      all.fileRows(scan).stream().filter(row -> !own.containsKey(row.path())))
                  .toList());
      if (scan == null || survey == null) {
        sweeps.add(
            new RootSweep(root, report, own, null, null, List.of(), part.problem(), Duration.ZERO));
        continue;
      }
      RootSweep sweep =
          new RootSweep(
              root,
              report,
              own,
              survey.goal(),
              usageOf.apply(scan),
              warningsOf(part, scan, survey.observer()),
              null,
              all.took());
      sweeps.add(sweep.withShortfall(survey, scan, left));
    }
    return sweeps;
  }

  private static List<String> warningsOf(RootSurvey.Part part, RootScan scan, Observer observer) {
    ManagedRoot root = scan.root();
    List<String> warnings = new ArrayList<>(requireNonNull(scan.discovery()).warnings());
    warnings.addAll(part.checked().warnings());
    // These never go away by themselves, so in a real sweep cron would mail them at every run.
    if (root.options().dryRun()) {
      String otherNodes = root.otherNodesWarning(observer.sources().table());
      if (otherNodes != null) {
        warnings.add(otherNodes + "; a lock on a sandbox's .gc-lock can");
      }
      warnings.addAll(observer.ignoredMarkers(root.path()));
    }
    if (root.policy().watermarks() != null && !scan.usage().isKnown()) {
      warnings.add(
          "the filesystem of "
              + root.path()
              + " does not say how full it is, so the watermarks do nothing");
    }
    return warnings;
  }

  /** Adds a problem to this report if the disk stays above the low mark. */
  private RootSweep withShortfall(Survey survey, RootScan scan, Map<String, DiskUsage> left) {
    sandboxgc.internal.decide.Disk measured =
        requireNonNull(survey.disks().get(scan.swept().disk()));
    DiskUsage planned = left.getOrDefault(scan.swept().disk(), measured.usage());
    if (!scan.swept().isUnderPressure()
        || !requireNonNull(managed.policy().watermarks()).needsRoom(planned)) {
      return this;
    }
    String shortfall =
        path()
            + ": "
            + requireNonNull(managed.policy().watermarks())
                .describe(report.dryRun() ? scan.usage() : planned, planned)
            + (measured.stopped() == null ? "" : "; " + measured.stopped())
            + advice(
                scan.swept().elsewhere(),
                requireNonNull(managed.policy().watermarks()).needsBlocks(planned))
            + "; "
            + SpaceHolders.describe(
                survey.observer().node(), this, survey.observer().request().walks());
    return new RootSweep(managed, report, sandboxes, goal, usage, warnings, shortfall, took);
  }

  private static String advice(SweptRoot.Garbage garbage, boolean inBytes) {
    return garbage.roots().isEmpty()
        ? ""
        : garbage.roots().stream()
            .map(BytePath::toString)
            .collect(
                Collectors.joining(
                    " and ",
                    "; sweep all of ",
                    ", where "
                        + (inBytes
                            ? Sizes.format(garbage.bytes())
                            : Words.count(garbage.inodes(), "entry", "entries"))
                        + " would go before anything young"));
  }

  /** Joins the sweeps of two tables for one path, for what is kept by path, such as metrics. */
  public RootSweep and(RootSweep later) {
    Map<BytePath, Sandbox> both = new LinkedHashMap<>(sandboxes);
    both.putAll(later.sandboxes);
    return new RootSweep(
        managed,
        Reports.join(List.of(report, later.report), false),
        both,
        goal != null ? goal : later.goal,
        usage,
        Stream.concat(warnings.stream(), later.warnings.stream()).distinct().toList(),
        problem != null ? problem : later.problem,
        took);
  }

  /**
   * Returns when a deadline, its age or its grace makes a tree due; null if that is unknown.
   *
   * @param waits see {@link LaterSandboxes#waits}
   */
  @Nullable Instant expiryOf(BytePath tree, Map<BytePath, Instant> waits) {
    Sandbox sandbox = sandboxes.get(tree);
    if (sandbox == null
        || sandbox.changed() == null
        || hasNoDate(sandbox)
        || isPinnedBelow(sandbox)) {
      return null;
    }
    Instant due =
        waits.containsKey(tree)
            ? null
            : new AgeRules(requireNonNull(goal), sandbox, Demand.EXPIRY).expiry();
    for (Tree member : sandbox.members()) {
      Instant deadline =
          member.path().equals(tree) && sandbox.isPresent() ? deadlineOf(member, waits) : null;
      due = deadline != null && (due == null || deadline.isBefore(due)) ? deadline : due;
    }
    return due;
  }

  /**
   * A sandbox has no date until its lease has been released, or has been given one by a sweep. Nor
   * has it while the deadline of a moved directory keeps it.
   */
  static boolean hasNoDate(Sandbox sandbox) {
    return sandbox.trees().stream()
        .anyMatch(
            tree ->
                tree.verdict(Question.LEASE) != null
                    || tree.verdict(Question.MOVED_DEADLINE) != null);
  }

  /** The plan does not look for a deeper pin in a sandbox whose time has not come. */
  static boolean isPinnedBelow(Sandbox sandbox) {
    return sandbox.trees().stream()
        .map(tree -> tree.verdict(Question.PIN_BELOW))
        .anyMatch(verdict -> verdict != null && verdict.reason() == Reason.PINNED);
  }

  /** The nearest deadline on or above a tree takes it at any age, after those inside it. */
  private static @Nullable Instant deadlineOf(Tree tree, Map<BytePath, Instant> waits) {
    Tree.Deadline nearest = null;
    Instant inner = null;
    for (Tree.Deadline each : tree.deadlines()) {
      if (each.place() == Tree.Deadline.Place.INSIDE) {
        inner = Times.latest(inner, each.due());
      } else if (nearest == null || each.path().startsWith(nearest.path())) {
        nearest = each;
      }
    }
    Instant due =
        nearest == null
            ? Instant.MAX
            : Times.latest(waits.get(nearest.path()), Times.latest(inner, nearest.due()));
    return due.equals(Instant.MAX) ? null : due;
  }

  @Override
  public Root root() {
    return managed.given();
  }

  @Override
  public BytePath path() {
    return managed.path();
  }

  @Override
  public RootReport.@Nullable Disk disk() {
    return usage == null ? null : diskOf(usage);
  }

  static RootReport.Disk diskOf(DiskUsage usage) {
    return new RootReport.Disk(
        usage.blocks(),
        usage.inodes(),
        usage.usedBytes(),
        usage.totalBytes(),
        usage.usedInodes(),
        usage.totalInodes());
  }

  @Override
  public Map<BytePath, Instant> lastChanges() {
    Map<BytePath, Instant> changes = new HashMap<>();
    sandboxes.forEach(
        (path, sandbox) -> {
          Instant changed = sandbox.changed();
          if (changed != null && sandbox.isPresent()) {
            changes.put(path, changed);
          }
        });
    return changes;
  }

  /** What a sweep keeps is no failure. */
  public boolean succeeded() {
    return problem == null && Reports.succeeded(report);
  }

  /** Returns whether the problem is that the disk is still too full. */
  public boolean isUnrelieved() {
    return problem != null && usage != null;
  }
}
