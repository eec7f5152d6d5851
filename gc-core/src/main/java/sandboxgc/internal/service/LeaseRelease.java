package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import sandboxgc.CgroupUsage;
import sandboxgc.Event;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.Deadlines;
import sandboxgc.internal.observe.NamedPaths;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.schedule.LeaseWriter;

/**
 * The end of one lease: kills the job, and then collects the sandbox or only unmounts it. The lease
 * stands until the last step, so no other collector comes between, and a release that was cut short
 * can be repeated.
 */
record LeaseRelease(
    Node node, ServiceSettings settings, DueRuns due, LeaseWriter leases, DeadlineRow lease) {

  Result run(Duration keep) {
    Options options = settings.options().toBuilder().countBytes(true).build();
    Result reaped = reap(options);
    CgroupUsage usage = reaped == null ? null : reaped.usage();
    Verdict obstacle = obstacle(reaped);
    if (obstacle == null && keep.isZero() && !lease.isScheduledBeyond(node.clock().instant())) {
      Long size =
          node.keep().roots().stream().anyMatch(root -> root.given().grace() != null)
              ? bytes(options)
              : null;
      Report collected =
          due.collector()
              .collect(
                  DueSelection.releasing(node, lease, usage, size), options, true, batch -> {});
      due.listener().collected(collected);
      for (Result row : collected.results()) {
        if (row.path().equals(lease.path()) && !row.outcome().stays()) {
          return row;
        }
        obstacle = row.path().equals(lease.path()) ? Verdict.of(row) : obstacle;
      }
      if (obstacle != null && reaped != null && options.dryRun()) {
        obstacle = obstacle.and("a real release would kill the job first, and then ask again");
      }
    }
    Result left =
        obstacle(reaped) == null ? unmount(options) : requireNonNull(obstacle).on(lease.path());
    // If only the job's processes kept the lease standing, any collector may take it after the
    // kill.
    Verdict verdict =
        leases.find(lease.path(), null) == null
            ? Verdict.of(Outcome.ABSENT, "another collector has removed it")
            : requireNonNullElse(obstacle, Verdict.of(left));
    Result row =
        new Result(
            lease.path(),
            verdict.outcome(),
            verdict.reason(),
            verdict.detail(),
            verdict.pids(),
            left.unmounts(),
            null,
            bytes(options),
            usage,
            verdict.outcome().stays() ? null : left.action(),
            left.motive());
    if (options.dryRun()) {
      return row;
    }
    leases.end(
        lease,
        keep,
        ledger -> {
          node.recorder().add(ledger, Cause.RELEASE, row, 0);
          DeadlineRow deadline = ledger.entries().get(lease.path());
          if (verdict.outcome().stays()
              && deadline != null
              && deadline.lease() == null
              && !deadline.due().isAfter(node.clock().instant())) {
            ledger.entries().postpone(deadline, deadline.due(), verdict);
          }
        });
    return row;
  }

  /** If an earlier release has reaped the cgroup, the history has its final usage. */
  private @Nullable Result reap(Options options) {
    CgroupBinding cgroup = lease.cgroup();
    if (cgroup == null) {
      return null;
    }
    Result reaped = node.cgroups().kill(cgroup, options);
    Event earlier =
        reaped.outcome() == Outcome.ABSENT
            ? node.ledgers().create().history().last(cgroup.path())
            : null;
    return earlier == null || earlier.result().outcome().stays() ? reaped : earlier.result();
  }

  /** An empty cgroup proves that the job has ended. Without one, the job must be in sight. */
  private @Nullable Verdict obstacle(@Nullable Result reaped) {
    if (reaped != null) {
      return reaped.outcome().stays() ? Verdict.of(reaped).about("cgroup " + reaped.path()) : null;
    }
    return settings.seesNamedTrees(node.watchdog().host())
        ? null
        : Verdict.kept(
            Reason.LIVE,
            "it has no cgroup, and its job may be out of sight; if every job is in sight, give --partial-view");
  }

  private Result unmount(Options options) {
    Request request = Request.toEndLease(node, options, lease);
    return new NamedPaths(node, List.of(lease.path()), options)
        .report(request, named -> named.results(new Run(named.survey(), gone -> {}).run().rows()))
        .results()
        .get(0);
  }

  private @Nullable Long bytes(Options options) {
    return node.watchdog()
        .workers(options)
        .call(
            heartbeat -> {
              try (OpenTree tree = OpenTree.open(node.files(), lease.path(), null, heartbeat)) {
                return Deadlines.isSetOn(lease, tree)
                    ? Optional.of(FileTally.of(tree, any -> true, heartbeat).size().bytes())
                    : Optional.<Long>empty();
              }
            })
        .orElse(unknown -> Optional.empty())
        .orElse(null);
  }
}
