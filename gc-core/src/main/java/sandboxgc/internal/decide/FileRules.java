package sandboxgc.internal.decide;

import java.time.Duration;
import java.time.Instant;

/**
 * Whether the time has come for one file of a root whose unit is the file.
 *
 * @param expired what was last touched at or before this has expired
 * @param settled what was touched after this is too young for a budget or pressure
 */
public record FileRules(Instant expired, Instant settled) {
  public static FileRules of(SweptRoot root, Instant now) {
    Duration maxAge = root.maxAge();
    return new FileRules(
        maxAge == null ? Instant.MIN : now.minus(maxAge), now.minus(root.policy().minAge()));
  }

  /** A budget or pressure takes only what age does not. */
  public boolean allows(Demand demand, Instant touched) {
    boolean isExpired = !touched.isAfter(expired);
    return demand == Demand.EXPIRY ? isExpired : !isExpired && !touched.isAfter(settled);
  }
}
