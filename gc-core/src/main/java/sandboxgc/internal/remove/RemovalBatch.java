package sandboxgc.internal.remove;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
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
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.RemovedLinks;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Inquiry;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.mount.Folding;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.internal.watchdog.Workers;

/** Carries out a {@link Request}: its trees are taken in rounds, until each has its verdict. */
public final class RemovalBatch {
  private static final Logger LOG = LoggerFactory.getLogger(RemovalBatch.class);
  private static final long RATE_PER_TREE = 5_000;

  /** Bounds the memory of a dry run over files with many hard links. */
  private static final int MOST_FORESEEN_FILES = 200_000;

  private final Watchdog watchdog;
  private final Workers workers;
  private final Request request;
  private final Options options;
  private final Throttle throttle;
  private final boolean mayUnmount;
  private final LongAdder entries = new LongAdder();
  private final AtomicInteger settled = new AtomicInteger();
  private final Set<BytePath> gone = ConcurrentHashMap.newKeySet();
  private final Map<BytePath, TreeRemoval> removals = new LinkedHashMap<>();
  private final Queue<Map.Entry<TreeRemoval, Verdict>> justRemoved = new ConcurrentLinkedQueue<>();
  private final EarlierTrash trash = new EarlierTrash();
  private final DoomedDevices devices = new DoomedDevices();
  private final RemovedLinks foreseenLinks = new RemovedLinks(MOST_FORESEEN_FILES);
  // Where trees go in turn: those that an earlier one waits for, and whether one has just gone,
  // which ends the round.
  private final Set<BytePath> awaited = ConcurrentHashMap.newKeySet();
  private volatile boolean earlierTreeIsFree;
  private volatile @Nullable SnapshotCache snapshots;
  private volatile @Nullable CompanionLife companions;

  private RemovalBatch(Watchdog watchdog, Request request) {
    this.watchdog = watchdog;
    this.request = request;
    options = request.options();
    workers = watchdog.workers(options);
    throttle = new Throttle(options.rate());
    mayUnmount = host().mayUnmount();
  }

  /** Returns a row for each distinct path, in the request's order. */
  public static Report run(Watchdog watchdog, Request request) {
    return new RemovalBatch(watchdog, request).run();
  }

  private Report run() {
    Map<BytePath, BytePath> treeOf =
        Folding.fold(request.paths(), request.keepRules().sources().table());
    treeOf.forEach(
        (path, tree) -> {
          TreeRemoval removal = removals.computeIfAbsent(tree, any -> new TreeRemoval(this, tree));
          if (!path.equals(tree)) {
            removal.nested().add(path);
          }
        });
    if (request.mode() == Request.Mode.NAMED) {
      for (BytePath found : trash.find(removals.keySet(), host().files(), workers)) {
        removals.put(found, new TreeRemoval(this, found));
      }
      removals.keySet().removeIf(tree -> trash.failureBeside(tree) != null);
    }
    for (List<TreeRemoval> round = unsettled(); !round.isEmpty(); round = unsettled()) {
      attempt(round);
    }
    if (request.mode() != Request.Mode.TRIAL) {
      removals.values().forEach(removal -> logOnce(watchdog.warnings(), removal.result()));
    }
    List<Result> results = new ArrayList<>(treeOf.size());
    treeOf.forEach(
        (path, tree) ->
            results.add(
                path.equals(tree)
                    ? resultOf(tree)
                    : Rows.nested(path, resultOf(tree), usageOf(path, tree))));
    return new Report(options.dryRun(), results);
  }

  /**
   * Logs a tree that is held, fails or would go, unless the same was logged of it the last time.
   */
  public static void logOnce(Warnings warnings, Result result) {
    boolean notable = Reports.isOverdue(result) || result.outcome() == Outcome.WOULD_REMOVE;
    if (notable
        && LOG.isInfoEnabled()
        && !Inquiry.isUnderWay()
        && warnings.hasChanged(result.path(), result.outcome() + " " + result.reason())) {
      LOG.info(
          "{} {}{}",
          result.outcome(),
          result.path(),
          result.reason() == null ? "" : " (" + result.reason() + "): " + result.detail());
    }
  }

  private List<TreeRemoval> unsettled() {
    List<TreeRemoval> round = removals.values().stream().filter(TreeRemoval::wantsAttempt).toList();
    return round.isEmpty() ? Rings.firstToGo(removals) : round;
  }

  /** Each round starts from a new look, so the mount table is read per round and not per mount. */
  private void attempt(List<TreeRemoval> round) {
    renewSnapshots();
    companions = CompanionLife.of(this, workers, removals.keySet());
    earlierTreeIsFree = false;
    settled.set(removals.size() - round.size());
    List<StepResult<Optional<Verdict>>> results =
        workers.map(round, this::attempt, width(), this::onTick);
    for (int i = 0; i < round.size(); i++) {
      round.get(i).settle(results.get(i));
    }
  }

  private void onTick() {
    options.progress().update(settled.get(), removals.size(), entries.sum());
    List<Result> rows = new ArrayList<>();
    for (var next = justRemoved.poll(); next != null; next = justRemoved.poll()) {
      TreeRemoval removal = next.getKey();
      removal.settle(new StepResult.Done<>(Optional.of(next.getValue())));
      Result tree = removal.result();
      rows.add(tree);
      removal.nested().forEach(path -> rows.add(Rows.nested(path, tree, removal.usageOf(path))));
    }
    request.selector().removedEarly(rows);
  }

  /** Where trees go in turn, one that must be tried again does not let a later one pass it. */
  private Optional<Verdict> attempt(TreeRemoval removal, Heartbeat heartbeat)
      throws SystemException {
    try {
      if (earlierTreeIsFree) {
        return Optional.empty();
      }
      Optional<Verdict> verdict = removal.attempt(heartbeat);
      while (verdict.isEmpty() && request.mode() == Request.Mode.FOUND_IN_TURN) {
        renewSnapshots();
        verdict = removal.attempt(heartbeat);
      }
      if (verdict.isPresent()
          && (verdict.get().outcome() == Outcome.REMOVED
              || verdict.get().outcome() == Outcome.SET_ASIDE)
          && trash.of(removal.path()).isEmpty()) {
        justRemoved.add(Map.entry(removal, verdict.get()));
      }
      if (request.mode() == Request.Mode.FOUND_IN_TURN) {
        awaited.addAll(removal.importers());
        earlierTreeIsFree = isGone(removal.path()) && awaited.remove(removal.path());
      }
      return verdict;
    } finally {
      settled.incrementAndGet();
    }
  }

  private void renewSnapshots() {
    snapshots = new SnapshotCache(host(), workers, removals.keySet());
  }

  /**
   * Returns how many trees may be under way. At a low rate, more would only be half deleted for
   * longer.
   */
  private int width() {
    if (request.mode() == Request.Mode.FOUND_IN_TURN) {
      return 1;
    }
    long rate = options.rate();
    return (int)
        (rate == 0 ? options.threads() : Math.min(options.threads(), 1 + rate / RATE_PER_TREE));
  }

  private @Nullable CgroupUsage usageOf(BytePath path, BytePath tree) {
    TreeRemoval removal = removals.get(tree);
    return removal == null ? null : removal.usageOf(path);
  }

  private Result resultOf(BytePath tree) {
    Verdict unknown = trash.failureBeside(tree);
    if (unknown != null) {
      return unknown.on(tree);
    }
    Result result = requireNonNull(removals.get(tree)).result();
    for (BytePath found : trash.of(tree)) {
      result = Rows.withTrash(result, requireNonNull(removals.get(found)).result());
    }
    return result;
  }

  /** Returns why a tree on this mount, with these unmounts, need not even be tried; or null. */
  @Nullable Verdict certainFailure(Mount base, List<UnmountPlan.Step> unmounts) {
    if (base.row().readOnly() && !request.onlyUnmounts()) {
      return Verdict.failed(Reason.READ_ONLY, base + " is read-only");
    }
    return unmounts.isEmpty() || mayUnmount
        ? null
        : Verdict.failed(
            Reason.PERMISSION,
            "no privilege to unmount "
                + unmounts.get(0).mount().target()
                + "; run as root, or with CAP_SYS_ADMIN");
  }

  Host host() {
    return watchdog.host();
  }

  Request request() {
    return request;
  }

  SnapshotCache snapshots() {
    return requireNonNull(snapshots);
  }

  /** Returns null if no tree can have a companion. */
  @Nullable CompanionLife companions() {
    return companions;
  }

  DoomedDevices devices() {
    return devices;
  }

  RemovedLinks foreseenLinks() {
    return foreseenLinks;
  }

  DeletionCount newCount() {
    return new DeletionCount(options, throttle, entries);
  }

  boolean usesTrashFor(BytePath tree) {
    return trash.canBeFoundIn(tree.parent()) && request.keepRules().sources().allowsTrashOf(tree);
  }

  boolean isGone(BytePath tree) {
    return gone.contains(tree);
  }

  void gone(BytePath tree) {
    gone.add(tree);
    request.selector().gone(tree);
  }
}
