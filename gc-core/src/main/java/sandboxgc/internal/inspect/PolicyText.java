package sandboxgc.internal.inspect;

import java.util.Locale;
import java.util.Optional;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Watermarks;
import sandboxgc.internal.roots.ManagedRoot;

/** A policy, and what it waits for, in words. */
public final class PolicyText {
  private PolicyText() {}

  /** Returns what deletes a sandbox before it expires, as "if ...", or the empty string. */
  static String sooner(Policy policy, @Nullable DiskUsage disk) {
    StringJoiner causes = new StringJoiner(" or ", "if ", "").setEmptyValue("");
    Watermarks marks = policy.watermarks();
    AgeLimit age = policy.age();
    if (age != null
        && age.headroom() != null
        && (marks == null || disk == null || !marks.isTripped(disk))) {
      causes.add("the disk fills");
    } else if (marks != null) {
      causes.add(
          disk != null && marks.isTripped(disk)
              ? "the disk " + marks.persistence() + " once older ones are deleted"
              : "the disk " + marks.start());
    }
    if (policy.maxSize() != null || policy.maxCount() != null) {
      causes.add(
          (policy.groupBy() == Root.GroupBy.ROOT ? "the root" : "its group")
              + " exceeds its budget");
    }
    return causes.toString();
  }

  /** Returns when a purge deletes the files that have not expired. */
  static String ofFiles(Policy policy) {
    String sooner = sooner(policy, null);
    if (policy.age() == null) {
      return sooner.isEmpty() ? "never: no limit is set" : "file by file, " + sooner;
    }
    return "file by file, as each gets old" + (sooner.isEmpty() ? "" : ", or sooner " + sooner);
  }

  /** Returns when a tree is deleted, where that depends on no time. */
  static String condition(Result row) {
    Reason reason = row.reason();
    if (reason == null) {
      return row.outcome() == Outcome.WOULD_REMOVE ? "at the next sweep" : "";
    }
    return switch (reason) {
      case PAUSED -> "not while the pause lasts";
      case EXCLUDED -> "never, while it is excluded";
      case PINNED -> "not while it is pinned";
      case LIVE -> "not before its job has ended";
      case NEWEST -> "not before there are enough newer ones";
      case LIMIT -> "at a later sweep; prune and the daemon take what is due at once";
      default -> "at the first sweep after nothing blocks it any more";
    };
  }

  /** If dry-run is set, says so before the other conditions. */
  static String unlessDry(boolean dryRun, String when) {
    return dryRun && !when.isEmpty() && !when.startsWith("never")
        ? "not while dry-run is set; without it, " + when
        : when;
  }

  public static String rule(ManagedRoot root) {
    Policy policy = root.policy();
    StringJoiner rule =
        new StringJoiner(", ", root.path() + " (" + root.layout().name() + "): ", "")
            .setEmptyValue(root.path() + " has no limit");
    if (root.takesFiles()) {
      rule.add("unit " + root.given().unit().name().toLowerCase(Locale.ROOT));
    }
    AgeLimit age = policy.age();
    if (age != null) {
      Double headroom = age.headroom();
      rule.add(
          "older-than "
              + Durations.format(age.olderThan())
              + (headroom == null ? "" : " with headroom " + Shares.format(headroom)));
    }
    Optional.ofNullable(policy.watermarks()).ifPresent(marks -> rule.add(marks.settings()));
    Optional.ofNullable(policy.maxSize())
        .ifPresent(size -> rule.add("max-size " + Sizes.format(size)));
    Optional.ofNullable(policy.maxCount()).ifPresent(count -> rule.add("max-count " + count));
    if (policy.keepNewest() > 0) {
      rule.add("keep-newest " + policy.keepNewest());
    }
    if (policy.groupBy() != Root.GroupBy.ROOT) {
      rule.add("group-by " + policy.groupBy().name().toLowerCase(Locale.ROOT));
    }
    return (policy.watermarks() != null || policy.hasBudget()
            ? rule.add("min-age " + Durations.format(policy.minAge()))
            : rule)
        .toString();
  }
}
