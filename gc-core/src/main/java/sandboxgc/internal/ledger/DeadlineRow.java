package sandboxgc.internal.ledger;

import java.time.Instant;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;

/**
 * A deadline.
 *
 * @param id never used again, so that it tells a deadline from the one that replaced it
 * @param retry the time of the next attempt, if there has been one
 * @param obstacle why the last attempt left the tree there
 * @param hasTwins whether the same deadline is also stored under other paths, of bind mounts
 * @param lease set if a lease holds it back
 */
public record DeadlineRow(
    long id,
    BytePath path,
    Fingerprint fingerprint,
    Instant scheduled,
    Instant due,
    @Nullable CgroupBinding cgroup,
    int attempts,
    @Nullable Instant retry,
    @Nullable Verdict obstacle,
    Origin origin,
    boolean hasTwins,
    @Nullable LeaseHold lease) {
  /**
   * Returns whether a lease has been given a deadline that is still ahead. Without one, it is due
   * when it expires, or if it has no time to live, from its start.
   */
  public boolean isScheduledBeyond(Instant now) {
    return lease != null && !due.equals(lease.until()) && due.isAfter(Times.latest(scheduled, now));
  }

  public Deadline toDeadline() {
    return new Deadline(
        path,
        due,
        attempts,
        obstacle == null ? null : obstacle.reason(),
        obstacle == null ? "" : obstacle.detail(),
        cgroup == null ? null : cgroup.path(),
        cgroup != null && cgroup.kill());
  }
}
