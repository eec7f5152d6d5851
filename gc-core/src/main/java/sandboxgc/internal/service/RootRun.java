package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.execute.FileRemoval;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.inspect.PolicyText;
import sandboxgc.internal.inspect.RootSweep;
import sandboxgc.internal.layout.Leftovers;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Recorder.RunFacts;
import sandboxgc.internal.ledger.RunRecord;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.observe.FileSurvey;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Observer;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.RootScan;
import sandboxgc.internal.observe.RootSurvey;
import sandboxgc.internal.observe.Survey;
import sandboxgc.internal.observe.WalkHints;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.Workers;

/**
 * One run over several roots, and the deadlines that are due with them. It records what it does.
 */
final class RootRun implements Run.Listener {
  private final Node node;
  private final @Nullable DueBatch due;
  private final RunRecord record;
  private final Map<BytePath, Integer> places = new HashMap<>();
  private final Map<SweptRoot, String> rules = new HashMap<>();
  private @Nullable Survey survey;

  /** A ledger that cannot be read stops the run here: its deadlines are unknown. */
  RootRun(Node node, @Nullable DueBatch due) {
    this.node = node;
    this.due = due;
    long mark = node.ledgers().existing() == null ? 0 : node.recorder().start().mark();
    record =
        new RunRecord(
            node.recorder(), Cause.SWEEP, mark, new RunFacts(this::ruleAt, this::hasMoved));
  }

  /** Takes roots that all are, or all are not, in a dry run, as the request is. */
  List<RootSweep> sweep(List<RootCheck.Checked> roots, Request request) {
    boolean dryRun = request.options().dryRun();
    try (RootLock lock = new RootLock(node, roots)) {
      RootSurvey all = new RootSurvey(node, roots, request, due == null ? List.of() : due.paths());
      Survey found = all.survey();
      if (found == null) {
        return RootSweep.of(all, Map.of(), Map.of(), RootScan::usage);
      }
      survey = found;
      if (!dryRun) {
        found.observer().roots().forEach(this::removeEmptyAsideDirectories);
      }
      Workers workers = node.watchdog().workers(request.options());
      List<WalkHints> hints = loadHints(found, workers);
      all.takeExpiredFiles(root -> dryRun ? FileSurvey.Taker.NOTHING : takerFor(root));
      Run.Done done = new Run(found, this).run();
      Map<String, DiskUsage> left = all.takeOldestFiles(done.plan().left());
      List<Result> files = recordFiles(all, found, dryRun);
      if (!dryRun) {
        saveHints(hints, done.rows(), workers);
        found
            .observer()
            .roots()
            .forEach(scan -> removeLeftovers(scan.root(), found.observer(), done.rows().values()));
      }
      if (due != null) {
        due.noteWhoTheyAreLeftTo(found);
      }
      record.finish(new Report(dryRun, withoutDeadlines(List.copyOf(done.rows().values()))));
      Map<String, DiskUsage> after = new HashMap<>();
      boolean hasChanged =
          Stream.concat(done.rows().values().stream(), files.stream())
              .anyMatch(row -> Reports.hasLeft(row) || row.outcome() == Outcome.FAILED);

      return RootSweep.of(
          all,
          done.rows(),
          left,
          scan ->
              dryRun || !hasChanged
                  ? scan.usage()
                  : after.computeIfAbsent(scan.swept().disk(), any -> measure(scan)));
    }
  }

  private static FileSurvey.Taker takerFor(ManagedRoot root) {
    FileRemoval removal = new FileRemoval(root.options());
    return new FileSurvey.Taker(removal::delete, removal::pace);
  }

  /** Returns the sweeps of the roots in which a run would have nothing to change, log or record. */
  List<RootSweep> findIdle(List<RootCheck.Checked> roots, Request request) {
    RootSurvey all = new RootSurvey(node, roots, request, List.of());
    Survey found = all.survey();
    if (found == null) {
      return List.of();
    }
    Workers workers = node.watchdog().workers(request.options());
    List<WalkHints> hints = loadHints(found, workers);
    // What the plan would remove gets the row of a run that was stopped, which is overdue.
    Map<BytePath, Result> rows = found.rows(found.plan(), Map.of());
    if (!request.options().dryRun()) {
      saveHints(hints, rows, workers);
    }
    List<RootSweep> sweeps = RootSweep.of(all, rows, Map.of(), RootScan::usage);
    List<RootSweep> idle = new ArrayList<>();
    for (int i = 0; i < sweeps.size(); i++) {
      RootScan scan = all.parts().get(i).scan();
      if (scan != null
          && !scan.swept().isUnderPressure()
          && requireNonNull(scan.discovery()).emptyAsideDirectories().isEmpty()
          && sweeps.get(i).succeeded()
          && sweeps.get(i).report().results().stream().noneMatch(Reports::isOverdue)) {
        idle.add(sweeps.get(i));
      }
    }
    return idle;
  }

  private List<WalkHints> loadHints(Survey found, Workers workers) {
    List<BytePath> roots =
        found.observer().roots().stream().map(scan -> scan.root().path()).toList();
    workers.map(
        roots.stream().filter(root -> !node.hints().containsKey(root)).toList(), node::loadHints);
    return roots.stream().map(node.hints()::get).filter(Objects::nonNull).toList();
  }

  /** Hints that cannot be written, as on a full disk, only cost the next process its walks. */
  private static void saveHints(
      List<WalkHints> hints, Map<BytePath, Result> rows, Workers workers) {
    Predicate<BytePath> isThere =
        tree -> rows.containsKey(tree) && rows.get(tree).outcome().stays();
    workers.map(
        hints.stream().filter(ofRoot -> ofRoot.retain(isThere)).toList(),
        (ofRoot, heartbeat) -> {
          ofRoot.save(heartbeat);
          return ofRoot;
        });
  }

  /**
   * Returns the totals of files. Their directories are still there, so no deadline ends with them.
   */
  private List<Result> recordFiles(RootSurvey all, Survey found, boolean dryRun) {
    List<Result> rows = new ArrayList<>();
    for (RootScan scan : found.observer().roots()) {
      List<Result> own = all.fileRows(scan);
      RunFacts facts = new RunFacts(path -> PolicyText.rule(scan.root()), this::hasMoved);
      new RunRecord(node.recorder(), Cause.SWEEP, 0, facts).finish(new Report(dryRun, own));
      rows.addAll(own);
    }
    return rows;
  }

  /** A sweep of part of a root, or of a saved plan, takes only what its own removals have left. */
  private void removeLeftovers(ManagedRoot root, Observer observer, Collection<Result> rows) {
    if (root.layout().landmark() == null) {
      return;
    }
    Set<BytePath> removed =
        rows.stream()
            .filter(row -> row.outcome() == Outcome.REMOVED)
            .map(Result::path)
            .collect(Collectors.toSet());
    Goal goal = observer.request().goal();
    Instant old =
        goal.approved() == null && root.policy().match().isEmpty()
            ? goal.now().minus(requireNonNullElse(root.given().olderThan(), root.policy().minAge()))
            : Instant.MIN;
    node.watchdog()
        .workers(root.options())
        .call(
            heartbeat -> {
              new Leftovers(
                      node.watchdog().host(), root.layout(), root.path(), removed, old, heartbeat)
                  .remove(path -> observer.allowsLeftover(path, heartbeat));
              return removed;
            });
  }

  /** A kill can leave an aside directory with no tree in it. */
  private void removeEmptyAsideDirectories(RootScan scan) {
    node.watchdog()
        .workers(scan.root().options())
        .map(
            requireNonNull(scan.discovery()).emptyAsideDirectories(),
            (directory, heartbeat) -> {
              heartbeat.inside("delete", directory.parent());
              AsideDirectory.removeIfEmpty(node.files(), directory);
              return directory;
            });
  }

  private DiskUsage measure(RootScan scan) {
    return node.watchdog()
        .workers(scan.root().options())
        .evenIfInterrupted(
            workers ->
                workers.call(
                    heartbeat ->
                        RootScan.measure(node.files(), scan.root().path(), false, heartbeat)))
        .orElse(unknown -> new DiskUsage(0, 0, 0, 0));
  }

  @Override
  public void gone(List<Result> rows) {
    record.add(withoutDeadlines(rows));
  }

  /** Leaves the rows of the batch's deadlines to the batch, which records them as such. */
  private List<Result> withoutDeadlines(List<Result> rows) {
    return due == null ? rows : due.settleOwn(rows, this::treeAt);
  }

  private @Nullable String ruleAt(BytePath path) {
    RootScan scan = requireNonNull(survey).observer().rootOf(sandboxAt(path));
    return scan == null
        ? null
        : rules.computeIfAbsent(scan.swept(), any -> PolicyText.rule(scan.root()));
  }

  private boolean hasMoved(BytePath path, DeadlineRow entry) {
    Tree tree = treeAt(path);
    return tree.state() == Tree.State.PRESENT
        && tree.deadlines().stream().noneMatch(deadline -> deadline.path().equals(entry.path()));
  }

  private Tree treeAt(BytePath path) {
    return sandboxAt(path).members().stream()
        .filter(member -> member.path().equals(path))
        .findFirst()
        .orElseThrow();
  }

  private Sandbox sandboxAt(BytePath path) {
    List<Sandbox> sandboxes = requireNonNull(survey).sandboxes();
    if (places.isEmpty()) {
      for (int i = 0; i < sandboxes.size(); i++) {
        for (Tree member : sandboxes.get(i).members()) {
          places.put(member.path(), i);
        }
      }
    }
    return sandboxes.get(requireNonNull(places.get(path)));
  }
}
