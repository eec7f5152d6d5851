package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.InstantSource;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import sandboxgc.Outcome;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Rules;

/** Gathers the facts of a candidate, and no more of them than its verdict needs. */
final class Inspector {
  /** How much of a tree is walked. */
  enum Depth {
    /** None of it: a walk a moment ago still holds. */
    TOP,
    /** Up to the first entry that is young enough to keep it. */
    UNTIL_KEPT,
    /** All of it, to learn its age. */
    WHOLE
  }

  private final Host host;
  private final Root root;
  private final Rules rules;
  private final Markers markers;
  private final InstantSource clock;

  Inspector(Host host, Root root, Rules rules, Markers markers, InstantSource clock) {
    this.host = host;
    this.root = root;
    this.rules = rules;
    this.markers = markers;
    this.clock = clock;
  }

  /** {@code spared} is a reason to keep it that the caller knows of. */
  Finding inspect(
      Candidate candidate,
      OpenTree claim,
      @Nullable Verdict spared,
      Deadlines.Bearing deadlines,
      Rules.Urge urge,
      Depth depth,
      Heartbeat heartbeat)
      throws SystemException {
    Finding absent = new Finding(candidate.path(), null, Verdict.ABSENT);
    if (candidate.kind() == Facts.Kind.SCHEDULED && deadlines.own() == null) {
      return absent;
    }
    Verdict known = spared != null ? spared : Excludes.matching(candidate.excludedBy());
    if (known != null && claim.isMountPoint()) {
      // No need to look into the mount.
      return new Finding(candidate.path(), null, known);
    }
    return claim.look(
        top -> {
          Verdict kept =
              known != null ? known : Excludes.within(top, candidate.excludes(), heartbeat);
          kept = kept != null ? kept : deadlines.marker();
          String live =
              candidate.kind() == Facts.Kind.SANDBOX
                  ? root.layout().liveness(host, root.path(), candidate.path())
                  : null;
          FileStatus status = claim.status();
          Instant changed =
              root.policy()
                  .lastChangeOfTop(status != null ? status : top.status(), clock.instant());
          Facts facts =
              new Facts(
                  candidate.kind(),
                  kept != null ? kept : markers.pin(top),
                  deadlines.own(),
                  deadlines.latest(),
                  live,
                  changed);
          return judge(top, facts, urge, depth, heartbeat);
        },
        absent,
        heartbeat);
  }

  private Finding judge(
      Directory top, Facts ofTop, Rules.Urge urge, Depth depth, Heartbeat heartbeat)
      throws SystemException {
    Finding first = new Finding(top.path(), ofTop, rules.judge(ofTop, urge));
    boolean walk =
        depth == Depth.WHOLE
            || (depth == Depth.UNTIL_KEPT && first.isDoomed() && ageMatters(ofTop, urge));
    if (!walk || !root.policy().ageByTree() || ofTop.kind() == Facts.Kind.TRASH) {
      return first;
    }
    AtomicReference<Finding> newest = new AtomicReference<>(first);
    heartbeat.inside("find the age of", top.path());
    top.walk(
        file -> {
          Finding known = requireNonNull(newest.get());
          Instant changed =
              file.modified().isAfter(rules.now())
                  ? Policy.lastChange(file, clock.instant())
                  : file.modified();
          if (changed.isAfter(known.changed())) {
            Facts facts = ofTop.changedAt(changed);
            known = new Finding(top.path(), facts, rules.judge(facts, urge));
            newest.set(known);
          }
          return depth == Depth.WHOLE || known.isDoomed();
        },
        heartbeat);
    return requireNonNull(newest.get());
  }

  private boolean ageMatters(Facts facts, Rules.Urge urge) {
    return rules.judge(facts.changedAt(rules.now().plusSeconds(1)), urge).outcome() == Outcome.KEPT;
  }
}
