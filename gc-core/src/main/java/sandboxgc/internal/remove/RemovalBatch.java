package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.mount.Folding;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** One run of the engine: the trees of a request, taken in rounds until each has its verdict. */
final class RemovalBatch {
  private static final Logger LOG = LoggerFactory.getLogger(RemovalBatch.class);
  private static final long RATE_PER_TREE = 5_000;

  private final Host host;
  private final Workers workers;
  private final Request request;
  private final Warnings warnings;
  private final Throttle throttle;
  private final boolean mayUnmount;
  private final LongAdder entries = new LongAdder();
  private final AtomicInteger settled = new AtomicInteger();
  private final Set<BytePath> gone = ConcurrentHashMap.newKeySet();
  private final Set<BytePath> unlistable = new HashSet<>();
  private final Map<BytePath, Verdict> trashUnknown = new HashMap<>();
  private final Map<BytePath, List<BytePath>> trashOf = new HashMap<>();
  private final Map<BytePath, TreeJob> jobs = new LinkedHashMap<>();

  RemovalBatch(Host host, Workers workers, Request request, Warnings warnings) {
    this.warnings = warnings;
    this.host = host;
    this.workers = workers;
    this.request = request;
    throttle = new Throttle(request.options().rate());
    mayUnmount = host.mayUnmount();
  }

  Report run(MountTable table) {
    Map<BytePath, BytePath> treeOf = Folding.fold(request.paths(), table);
    treeOf.forEach(
        (path, tree) -> {
          TreeJob job = jobs.computeIfAbsent(tree, any -> new TreeJob(this, tree));
          if (!path.equals(tree)) {
            job.addNested(path);
          }
        });
    if (request.mode() == Request.Mode.NAMED) {
      findTrash();
    }
    for (List<TreeJob> round = unsettled(); !round.isEmpty(); round = unsettled()) {
      play(round);
    }
    jobs.values().forEach(job -> logOnce(job.result()));
    List<Result> results = new ArrayList<>(treeOf.size());
    treeOf.forEach(
        (path, tree) ->
            results.add(
                path.equals(tree)
                    ? resultOf(tree)
                    : Rows.nested(path, resultOf(tree), usageOf(path, tree))));
    return new Report(options().dryRun(), results);
  }

  /** A daemon meets the same held tree at every interval. */
  private void logOnce(Result result) {
    boolean notable = Reports.isOverdue(result) || result.outcome() == Outcome.WOULD_REMOVE;
    if (notable
        && LOG.isInfoEnabled()
        && warnings.isNews(result.path(), result.outcome() + " " + result.reason())) {
      LOG.info(
          "{} {}{}",
          result.outcome(),
          result.path(),
          result.reason() == null ? "" : " (" + result.reason() + "): " + result.detail());
    }
  }

  private void findTrash() {
    Map<BytePath, List<BytePath>> byParent = new LinkedHashMap<>();
    for (BytePath tree : jobs.keySet()) {
      byParent.computeIfAbsent(tree.parent(), any -> new ArrayList<>()).add(tree);
    }
    List<List<BytePath>> families = List.copyOf(byParent.values());
    List<StepResult<Map<BytePath, BytePath>>> found =
        workers.map(
            families, (siblings, heartbeat) -> Trash.find(host.files(), siblings, heartbeat));
    for (int i = 0; i < families.size(); i++) {
      BytePath parent = families.get(i).get(0).parent();
      found
          .get(i)
          .orElse(
              obstacle -> {
                if (obstacle.reason() == Reason.PERMISSION) {
                  unlistable.add(parent);
                } else {
                  trashUnknown.put(parent, obstacle);
                }
                return Map.of();
              })
          .forEach(
              (trash, original) -> {
                if (jobs.putIfAbsent(trash, new TreeJob(this, trash)) == null) {
                  trashOf.computeIfAbsent(original, any -> new ArrayList<>()).add(trash);
                }
              });
    }
    jobs.keySet().removeIf(tree -> trashUnknown.containsKey(tree.parent()));
  }

  private List<TreeJob> unsettled() {
    return jobs.values().stream().filter(TreeJob::wantsAttempt).toList();
  }

  /**
   * Each round starts from a new survey, so the mount table is read per round and not per mount.
   */
  private void play(List<TreeJob> round) {
    SnapshotCache snapshots = new SnapshotCache(host, workers, jobs.keySet());
    settled.set(jobs.size() - round.size());
    Workers.Step<TreeJob, Optional<Verdict>> attempt =
        (job, heartbeat) -> {
          try {
            return job.attempt(snapshots, heartbeat);
          } finally {
            settled.incrementAndGet();
          }
        };
    List<StepResult<Optional<Verdict>>> stepResults =
        workers.map(
            round,
            attempt,
            width(),
            () -> options().progress().update(settled.get(), jobs.size(), entries.sum()));
    for (int i = 0; i < round.size(); i++) {
      round.get(i).settle(stepResults.get(i));
    }
  }

  /**
   * Returns how many trees may be under way. At a low rate, more would only be half deleted for
   * longer.
   */
  private int width() {
    if (request.mode() == Request.Mode.FOUND_IN_TURN) {
      return 1;
    }
    long rate = options().rate();
    return (int)
        (rate == 0 ? options().threads() : Math.min(options().threads(), 1 + rate / RATE_PER_TREE));
  }

  private @Nullable CgroupUsage usageOf(BytePath path, BytePath tree) {
    TreeJob job = jobs.get(tree);
    return job == null ? null : job.usageOf(path);
  }

  private Result resultOf(BytePath tree) {
    Verdict unknown = trashUnknown.get(tree.parent());
    if (unknown != null) {
      return unknown.on(tree);
    }
    Result result = requireNonNull(jobs.get(tree)).result();
    for (BytePath trash : trashOf.getOrDefault(tree, List.of())) {
      result = Rows.withTrash(result, requireNonNull(jobs.get(trash)).result());
    }
    return result;
  }

  Host host() {
    return host;
  }

  Options options() {
    return request.options();
  }

  Gate gate() {
    return request.gate();
  }

  boolean mayUnmount() {
    return mayUnmount;
  }

  DeletionCount newTally() {
    return new DeletionCount(options(), throttle, entries);
  }

  /** Trash in a directory that cannot be listed would never be found again. */
  boolean usesTrashIn(BytePath directory) {
    return !unlistable.contains(directory);
  }

  boolean isGone(BytePath tree) {
    return gone.contains(tree);
  }

  void gone(Result result) {
    gone.add(result.path());
    gate().gone(result);
  }
}
