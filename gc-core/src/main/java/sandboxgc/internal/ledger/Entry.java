package sandboxgc.internal.ledger;

import java.time.Instant;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Reason;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.model.Verdict;

/**
 * A deadline.
 *
 * @param id never used again, so that it tells a deadline from the one that replaced it
 * @param retry the time of the next attempt, if there has been one
 * @param obstacle what the last attempt met
 */
public record Entry(
    long id,
    BytePath path,
    Fingerprint fingerprint,
    Instant scheduled,
    Instant due,
    @Nullable CgroupBinding cgroup,
    int attempts,
    @Nullable Instant retry,
    @Nullable Verdict obstacle) {
  private record Row(
      BytePath path,
      Instant due,
      int attempts,
      @Nullable Reason reason,
      String detail,
      @Nullable BytePath cgroup,
      boolean kill)
      implements Deadline {}

  public Deadline toDeadline() {
    return new Row(
        path,
        due,
        attempts,
        obstacle == null ? null : obstacle.reason(),
        obstacle == null ? "" : obstacle.detail(),
        cgroup == null ? null : cgroup.path(),
        cgroup != null && cgroup.kill());
  }
}
