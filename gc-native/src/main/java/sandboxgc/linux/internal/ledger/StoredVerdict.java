package sandboxgc.linux.internal.ledger;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.model.Verdict;

/**
 * A verdict in the words that 0.1.0 can read, which takes any other for damage. A later outcome or
 * reason gets a stand-in, and its own name goes before the detail: {@code [KEPT/UNREACHABLE] ...}.
 */
record StoredVerdict(Outcome outcome, @Nullable Reason reason, String detail) {
  private static final Set<String> OLD_OUTCOMES =
      Set.of("REMOVED", "WOULD_REMOVE", "ABSENT", "KEPT", "FAILED");
  private static final Set<String> OLD_REASONS =
      Set.of(
          "PAUSED EXCLUDED PINNED SCHEDULED LIVE YOUNG LIMIT LOCKED IN_USE EXPORTED PROPAGATES BUSY MOUNT_APPEARED TIMEOUT PERMISSION IMMUTABLE READ_ONLY UNKILLABLE IO INTERRUPTED"
              .split(" ", -1));

  static StoredVerdict of(Verdict verdict) {
    Outcome outcome = verdict.outcome();
    Reason reason = verdict.reason();
    boolean oldOutcome = OLD_OUTCOMES.contains(outcome.name());
    boolean oldReason = reason == null || OLD_REASONS.contains(reason.name());
    if (oldOutcome && oldReason && !verdict.detail().startsWith("[")) {
      return new StoredVerdict(outcome, reason, verdict.detail());
    }
    // A tree that is set aside has left its path. After any other new outcome it may be there.
    Outcome standIn = outcome.name().equals("SET_ASIDE") ? Outcome.REMOVED : Outcome.KEPT;
    return new StoredVerdict(
        oldOutcome ? outcome : standIn,
        oldReason ? reason : Reason.IO,
        "["
            + outcome.name()
            + "/"
            + (reason == null ? "" : reason.name())
            + "] "
            + verdict.detail());
  }

  /** Returns the true verdict; the stand-in, if the true words are a later release's. */
  Verdict read() {
    int slash = detail.indexOf('/');
    int end = detail.indexOf("] ");
    try {
      if (detail.startsWith("[") && slash > 0 && end > slash) {
        return new Verdict(
            Outcome.valueOf(detail.substring(1, slash)),
            end == slash + 1 ? null : Reason.valueOf(detail.substring(slash + 1, end)),
            detail.substring(end + 2),
            List.of());
      }
    } catch (IllegalArgumentException unknownWord) {
      // The stand-in is there for this.
    }
    return new Verdict(outcome, reason, detail, List.of());
  }
}
