package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.PathSurvey;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.Survey;

/** One batch of deadlines: removes their trees, and writes down what became of each. */
final class DueBatch {
  /** Who must carry out a deadline that this process may not. */
  private enum LeftTo {
    AGENT,
    DAEMON
  }

  private final Node node;
  private final Ledger ledger;
  private final DueSelection selection;
  private final Options options;
  private final BiConsumer<DeadlineRow, Result> listener;
  private final Map<BytePath, DeadlineRow> entries = new LinkedHashMap<>();
  private final Map<BytePath, Result> settled = new HashMap<>();
  private final Map<BytePath, LeftTo> left = new HashMap<>();
  private final Set<BytePath> foreseen = new HashSet<>();

  DueBatch(
      Node node,
      Ledger ledger,
      DueSelection selection,
      Options options,
      List<DeadlineRow> batch,
      BiConsumer<DeadlineRow, Result> listener) {
    this.node = node;
    this.ledger = ledger;
    this.selection = selection;
    this.options = options;
    this.listener = listener;
    batch.forEach(entry -> entries.put(entry.path(), entry));
  }

  List<BytePath> paths() {
    return List.copyOf(entries.keySet());
  }

  /** Collects what has not been settled yet. Returns a row for each deadline that was tried. */
  List<Result> run() {
    List<Result> rows =
        collect(paths().stream().filter(path -> !settled.containsKey(path)).toList());
    // A path that was hidden by a mount in a removed tree can be reached now.
    Set<BytePath> gone =
        rows.stream().filter(Reports::hasLeft).map(Result::path).collect(Collectors.toSet());
    Set<BytePath> inTrash = justMovedToTrash(rows);
    Map<Boolean, List<Result>> byRetry =
        rows.stream()
            .collect(
                Collectors.partitioningBy(
                    row ->
                        inTrash.contains(row.path())
                            || (row.reason() == Reason.UNREACHABLE
                                && Ancestors.andSelf(row.path()).anyMatch(gone::contains))));
    settle(requireNonNull(byRetry.get(false)));
    settle(collect(requireNonNull(byRetry.get(true)).stream().map(Result::path).toList()));
    return entries.keySet().stream().map(settled::get).filter(Objects::nonNull).toList();
  }

  /**
   * Another collector may have renamed a tree after its trash was looked for. If that one is
   * killed, only the deadline still leads to the trash.
   */
  private Set<BytePath> justMovedToTrash(List<Result> rows) {
    List<DeadlineRow> absent =
        rows.stream()
            .filter(row -> row.outcome() == Outcome.ABSENT)
            .map(row -> requireNonNull(entries.get(row.path())))
            .toList();
    return DueCollector.withTrash(node, absent, options).stream()
        .map(DeadlineRow::path)
        .collect(Collectors.toSet());
  }

  private List<Result> collect(List<BytePath> paths) {
    if (paths.isEmpty()) {
      return List.of();
    }
    KeepSources sources =
        node.keep()
            .lookUp(paths.stream().map(BytePath::parent).distinct().toList(), options)
            .orRefuse();
    Request request =
        Request.of(Goal.Kind.COLLECT, node, options)
            .taking(
                new Request.DueChoice(
                    entries,
                    this::pull,
                    entry -> selection.mayKill(entry, node.clock().instant())));
    PathSurvey named = new PathSurvey(node, sources, request, paths, foreseen, selection.pressure);
    Run.Listener progress =
        new Run.Listener() {
          @Override
          public boolean canFindTrashIn(BytePath directory) {
            return named.canFindTrashIn(directory);
          }

          @Override
          public void planned(List<BytePath> trees) {
            markBroughtForward(trees);
          }

          @Override
          public void gone(List<Result> rows) {
            settle(named.finalRows(rows));
          }
        };
    Run.Done done = new Run(named.survey(), progress).run();
    noteWhoTheyAreLeftTo(named.survey());
    return named.results(done.rows()).values().stream().filter(this::wasTried).toList();
  }

  /** Only the deadlines of this batch may be brought forward, under any of their paths. */
  private Tree.Deadline.Pull pull(DeadlineRow entry) {
    boolean isInBatch =
        entries.containsKey(entry.path())
            ? isInBatch(entry)
            : ledger.entries().withTwins(entry).stream().anyMatch(this::isInBatch);
    return !isInBatch || selection.takesOnlyTrash()
        ? Tree.Deadline.Pull.FORBIDDEN
        : selection.pressure == null ? Tree.Deadline.Pull.CHOSEN : Tree.Deadline.Pull.ALLOWED;
  }

  private boolean isInBatch(DeadlineRow entry) {
    DeadlineRow batched = entries.get(entry.path());
    return batched != null && batched.id() == entry.id();
  }

  /** A deadline that was cancelled, or that the disk did not need, has had no attempt. */
  private boolean wasTried(Result row) {
    if (selection.takesOnlyTrash()) {
      // Trash that is locked or has just vanished was another collector's, which records the
      // outcome.
      return row.outcome() != Outcome.KEPT && row.outcome() != Outcome.ABSENT;
    }
    if (selection.pressure != null) {
      return Reports.hasLeft(row) || Reports.isOverdue(row) || row.reason() == Reason.LIVE;
    }
    return row.reason() != Reason.SCHEDULED
        || !row.unmounts().isEmpty()
        || ledger.entries().contains(requireNonNull(entries.get(row.path())));
  }

  /** Marks the deadlines that are not due, so that their trash is found if we are stopped. */
  private void markBroughtForward(List<BytePath> trees) {
    Instant now = node.clock().instant();
    List<DeadlineRow> notDue =
        trees.stream()
            .map(entries::get)
            .filter(entry -> entry != null && entry.due().isAfter(now))
            .toList();
    if (!notDue.isEmpty()) {
      node.recorder()
          .write(
              false,
              same -> notDue.forEach(entry -> same.entries().markBroughtForward(entry, now)));
    }
  }

  /** Notes the deadlines that another agent's veto, or another configuration, has kept. */
  void noteWhoTheyAreLeftTo(Survey survey) {
    for (Sandbox sandbox : survey.sandboxes()) {
      for (Tree tree : sandbox.members()) {
        for (Tree.Deadline own : tree.deadlines()) {
          if (own.place() == Tree.Deadline.Place.OWN && own.otherAgent() != null) {
            left.put(own.path(), LeftTo.AGENT);
          } else if (own.place() == Tree.Deadline.Place.OWN
              && tree.verdict(Question.OTHER_CONFIGURATION) != null) {
            left.put(own.path(), LeftTo.DAEMON);
          }
        }
      }
    }
  }

  /**
   * Takes the rows of a sweep, and settles those that are of the very directories of these
   * deadlines. Returns the other rows.
   */
  List<Result> settleOwn(List<Result> rows, Function<BytePath, Tree> treeAt) {
    List<Result> own = new ArrayList<>();
    List<Result> others = new ArrayList<>();
    for (Result row : rows) {
      Tree tree = treeAt.apply(row.path());
      // A tree that could not be read is not waited for a second time.
      boolean isOwn =
          entries.containsKey(row.path())
              && row.outcome() != Outcome.ABSENT
              && (tree.failure() != null
                  || tree.deadlines().stream()
                      .anyMatch(
                          one ->
                              one.place() == Tree.Deadline.Place.OWN
                                  && one.path().equals(row.path())));
      (isOwn ? own : others).add(row);
      if (row.outcome() == Outcome.WOULD_REMOVE && tree.state() == Tree.State.TRASH) {
        foreseen.add(row.path());
      }
    }
    settle(own);
    return others;
  }

  /** Writes down and reports those of these rows that have not been yet. */
  private void settle(List<Result> rows) {
    Map<DeadlineRow, Result> tried = new LinkedHashMap<>();
    for (Result found : rows) {
      Result row = selection.withFinalFigures(found);
      DeadlineRow entry = entries.get(row.path());
      if (entry != null && settled.putIfAbsent(row.path(), row) == null) {
        tried.put(entry, row);
      }
    }
    if (!options.dryRun() && !tried.isEmpty()) {
      Map<DeadlineRow, Result> news = new LinkedHashMap<>(tried);
      news.keySet().removeIf(this::isLeftAlready);
      if (!news.isEmpty()) {
        node.recorder()
            .write(false, same -> news.forEach((entry, result) -> write(same, entry, result)));
      }
      node.recorder().log(selection.cause, tried.values());
      tried.forEach(this::logIfLeft);
      tried.forEach(listener);
    }
  }

  /** What is left to another collector is written down once, and only when it is due. */
  private boolean isLeftAlready(DeadlineRow entry) {
    LeftTo other = left.get(entry.path());
    return other != null
        && (entry.due().isAfter(node.clock().instant())
            || (entry.obstacle() != null
                && (other == LeftTo.AGENT || entry.origin().agent() == 0)));
  }

  private void logIfLeft(DeadlineRow entry, Result result) {
    if (left.containsKey(entry.path())
        && node.watchdog().warnings().hasChanged(entry.path(), result.detail())) {
      LoggerFactory.getLogger(DueBatch.class).info("kept {}: {}", entry.path(), result.detail());
    }
  }

  private void write(Ledger current, DeadlineRow entry, Result result) {
    Reason reason = result.reason();
    // A release records a sandbox that stays itself, after it has unmounted it.
    if (reason == Reason.INTERRUPTED || (reason != null && selection.cause == Cause.RELEASE)) {
      return;
    }
    LeftTo other = left.get(entry.path());
    if (other != null) {
      // Our veto has passed, so the daemon need not wait for us any longer.
      if (other == LeftTo.DAEMON) {
        current.entries().setAgent(entry, 0);
      }
      // No back-off, which would hold the other collector up.
      current.entries().postpone(entry, entry.due(), Verdict.of(result));
      return;
    }
    // Whoever set the deadline, no other collector may take what our veto may be holding.
    if (reason == Reason.LIVE && node.ledgers().agent() != 0) {
      current.entries().setAgent(entry, node.ledgers().agent());
    }
    node.recorder().add(current, selection.cause, result, reason == null ? entry.id() : 0);
    Instant now = node.clock().instant();
    if (reason == null) {
      current.entries().remove(entry);
    } else if (!entry.due().isAfter(now)) {
      // The back-off counts from the start of the round, or it would end just after the next round
      // began.
      Instant start = selection.horizon.isBefore(now) ? selection.horizon : now;
      Instant retry = node.backoff().next(start, entry.attempts());
      // A parent that waits is retried together with the descendant that it waits for.
      for (DeadlineRow inner :
          reason == Reason.SCHEDULED
              ? current.entries().below(entry.path())
              : List.<DeadlineRow>of()) {
        retry = inner.due().isAfter(now) && inner.due().isBefore(retry) ? inner.due() : retry;
      }
      current.entries().postpone(entry, retry, Verdict.of(result));
    }
  }
}
