package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.internal.cgroup.ProcessIdentity;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.LeaseHold;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;

/** Finds out whether leases stand. It reads only {@code /proc} and cgroups, which cannot hang. */
public record LeaseFacts(Node node) {
  /**
   * Returns why a deadline's lease stands, or null if it has none or that has ended. A job that has
   * outlived its holder keeps the lease, unless somebody has scheduled its kill.
   */
  public @Nullable Verdict standing(DeadlineRow entry) {
    Verdict held = held(entry);
    LeaseHold lease = entry.lease();
    return held == null && lease != null && lease.keepsFiles()
        ? Verdict.kept(
            Reason.SCHEDULED,
            "its lease was never released; the next sweep or prune schedules it for "
                + Durations.format(lease.keep())
                + " later")
        : held;
  }

  /** Returns whether a lease stands only until its files have been given a deadline. */
  public boolean isAbandoned(DeadlineRow entry) {
    LeaseHold lease = entry.lease();
    return lease != null && lease.keepsFiles() && held(entry) == null;
  }

  private @Nullable Verdict held(DeadlineRow entry) {
    LeaseHold lease = entry.lease();
    if (lease == null) {
      return null;
    }
    Instant until = lease.until();
    if (until != null && until.isAfter(node.clock().instant())) {
      return Verdict.kept(Reason.LIVE, "it is leased until " + Times.exact(until));
    }
    try {
      ProcessIdentity holder =
          lease.holder() == null ? null : ProcessIdentity.parse(lease.holder());
      if (holder != null && holder.mayLive(node.watchdog().host(), Heartbeat.UNWATCHED)) {
        return Verdict.kept(Reason.LIVE, "it is leased to pid " + holder.pid());
      }
      return entry.cgroup() != null && entry.cgroup().kill() ? null : runningJob(entry);
    } catch (SystemException unknown) {
      return Verdict.kept(Reason.LIVE, "its lease may stand: " + unknown.getMessage());
    }
  }

  /** Returns the verdict if a deadline's cgroup has a process, and otherwise null. */
  public @Nullable Verdict runningJob(DeadlineRow entry) throws SystemException {
    CgroupBinding cgroup = entry.cgroup();
    return cgroup == null
        ? null
        : node.cgroups()
            .bound(cgroup.withoutKill(), Options.builder().build())
            .life(Heartbeat.UNWATCHED);
  }

  /** Returns the deadlines that are no standing leases. */
  public List<DeadlineRow> withoutStanding(List<DeadlineRow> entries) {
    return entries.stream().filter(entry -> standing(entry) == null).toList();
  }

  /**
   * Returns why a lease keeps a tree, or null. Whoever names a directory in a leased sandbox may
   * have it, and the lease that a request has chosen is being released.
   */
  @Nullable Verdict keeping(Deadlines.Related related, Request request) {
    boolean isNamed =
        request.goal().kind() != Goal.Kind.SWEEP
            || related.own().stream()
                .anyMatch(own -> own.lease() == null && !own.due().isAfter(request.goal().now()));
    for (DeadlineRow entry : related.all()) {
      DeadlineRow chosen = request.due().entries().get(entry.path());
      boolean bears =
          entry.lease() != null
              && (chosen == null || chosen.id() != entry.id())
              && !(isNamed && related.above().contains(entry));
      Verdict verdict = !bears ? null : request.goal().isByHand() ? held(entry) : standing(entry);
      if (verdict != null) {
        return related.own().contains(entry) ? verdict : verdict.about(entry.path());
      }
    }
    return null;
  }
}
