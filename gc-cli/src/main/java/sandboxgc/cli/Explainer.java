package sandboxgc.cli;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.cli.internal.output.Explanation;
import sandboxgc.cli.internal.output.Times;
import sandboxgc.internal.engine.Verdict;
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Event;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.schedule.DueCollector;
import sandboxgc.internal.schedule.Selection;
import sandboxgc.internal.sweep.Root;
import sandboxgc.internal.sweep.SweepReport;
import sandboxgc.internal.sweep.Sweeper;
import sandboxgc.internal.units.Durations;
import sandboxgc.internal.units.Shares;
import sandboxgc.internal.units.Sizes;

/** Works out an {@link Explanation} by dry runs of whatever would remove the path. */
final class Explainer {
  private final Workbench bench;
  private final BytePath path;
  private final Instant now;
  private final Options dry;
  private final @Nullable Ledger ledger;
  private final Map<String, String> facts = new LinkedHashMap<>();

  Explainer(Workbench bench, BytePath path) {
    this.bench = bench;
    this.path = path;
    now = bench.node().clock().instant();
    dry = bench.options().toBuilder().dryRun(true).build();
    ledger = bench.node().ledgers().existing();
  }

  Explanation explain(boolean underRoot) {
    Result now = tryNow();
    if (now.outcome() == Outcome.ABSENT) {
      return explanation(
          Verdict.of(Outcome.ABSENT, "nothing is at this path").on(now.path()), "", null, "");
    }
    if (now.reason() == Reason.EXCLUDED) {
      return explanation(now, "protected paths are never removed", null, "never");
    }
    if (!now.unmounts().isEmpty()) {
      facts.put(
          "mounts",
          now.unmounts().stream()
                  .limit(5)
                  .map(mount -> mount.target().toString())
                  .collect(Collectors.joining(", "))
              + (now.unmounts().size() > 5 ? ", ..." : ""));
    }
    SweepReport sweep = underRoot ? trySweep() : null;
    if (sweep != null && sweep.rules() == null) {
      facts.put("problem", String.valueOf(sweep.problem()));
    }
    for (Result row : sweep == null ? List.<Result>of() : sweep.report().results()) {
      if (path.startsWith(row.path())) {
        return ofSandbox(row, requireNonNull(sweep), now);
      }
    }
    Entry entry =
        ledger == null
            ? null
            : Stream.concat(
                    Stream.ofNullable(ledger.entries().get(path)),
                    ledger.entries().above(path).stream())
                .min(Comparator.comparing(Entry::due))
                .orElse(null);
    noteHolder(now);
    if (entry != null) {
      return ofDeadline(entry);
    }
    String why =
        sweep == null
            ? "it is under no configured root and has no deadline"
            : "it is not one of the sandboxes of " + sweep.root().path() + " and has no deadline";
    return explanation(
        now.outcome().stays() ? now : Verdict.kept(Reason.EXCLUDED, why).on(path),
        "only rm removes it",
        null,
        "when somebody runs rm");
  }

  /** Returns what rm would do. */
  private Result tryNow() {
    try {
      return bench.node().engine().collect(List.of(path), dry, bench.estate()).results().get(0);
    } catch (RefusedException refusal) {
      if (refusal.objections().isEmpty()) {
        throw refusal;
      }
      return Verdict.kept(Reason.EXCLUDED, refusal.getMessage()).on(path);
    }
  }

  private SweepReport trySweep() {
    Sweeper.Checked checked = bench.check().get(0);
    BytePath root = checked.root().path();
    if (checked.fault() == null && (!path.startsWith(root) || path.equals(root))) {
      throw new RefusedException(path + " is not below the root " + root);
    }
    return bench.plan(checked, new Sweeper.Scope(path, true, null));
  }

  private void noteHolder(Result tried) {
    if (tried.outcome().stays()) {
      facts.put("held", tried.reason() + ": " + tried.detail());
    }
  }

  private Explanation ofSandbox(Result row, SweepReport sweep, Result tried) {
    Facts known = requireNonNull(sweep.findings().get(row.path())).facts();
    Instant goesAt = null;
    if (known != null) {
      facts.put("changed", Times.both(known.changed(), now));
      Optional.ofNullable(known.deadline())
          .ifPresent(due -> facts.put("deadline", Times.both(due, now)));
      Instant expiry =
          known.deadline() != null
              ? known.deadline()
              : requireNonNull(sweep.rules()).expiry(known.changed());
      Instant held = known.heldUntil();
      goesAt = expiry != null && held != null && held.isAfter(expiry) ? held : expiry;
    }
    DiskUsage disk = sweep.disk();
    if (disk != null) {
      facts.put("disk", Shares.format(disk.fullest()) + " full");
    }
    boolean waits = row.reason() == Reason.YOUNG || row.reason() == Reason.SCHEDULED;
    if (row.reason() != tried.reason()) {
      noteHolder(tried);
    }
    String sooner = demand(sweep.root().policy());
    String when =
        !waits
            ? condition(row)
            : goesAt != null
                ? "after "
                    + Times.both(goesAt, now)
                    + (sooner.isEmpty() ? "" : ", or sooner " + sooner)
                : sooner.isEmpty() ? "never: no limit is set" : sooner;
    return explanation(row, rule(sweep.root()), waits ? goesAt : null, when);
  }

  private static String demand(Policy policy) {
    StringJoiner causes = new StringJoiner(" or ", "if ", "").setEmptyValue("");
    Optional.ofNullable(policy.watermarks())
        .ifPresent(marks -> causes.add("the disk passes " + Shares.format(marks.high())));
    if (policy.maxSize() != null || policy.maxCount() != null) {
      causes.add("the root exceeds its budget");
    }
    return causes.toString();
  }

  private Explanation ofDeadline(Entry entry) {
    facts.put("deadline", Times.both(entry.due(), now));
    String rule = "the deadline of " + entry.path() + ", set at " + Times.exact(entry.scheduled());
    if (entry.due().isAfter(now)) {
      return explanation(
          Verdict.kept(Reason.SCHEDULED, "its deadline has not come").on(entry.path()),
          rule,
          entry.due(),
          "after " + Times.both(entry.due(), now));
    }
    Report due =
        new DueCollector(bench.node(), bench.estate().unattended(true), (one, result) -> {})
            .collect(
                new Selection("deadline", now, one -> one.id() == entry.id(), null), dry, true);
    Result row =
        due.results().isEmpty() ? Verdict.of(Outcome.ABSENT, "").on(path) : due.results().get(0);
    return explanation(row, rule, null, condition(row));
  }

  private static String condition(Result row) {
    Reason reason = row.reason();
    if (reason == null) {
      return row.outcome() == Outcome.WOULD_REMOVE ? "at the next sweep" : "";
    }
    return switch (reason) {
      case PAUSED -> "not while the pause lasts";
      case EXCLUDED -> "never, while it is excluded";
      case PINNED -> "not while it has its .gc-keep";
      case LIVE -> "not before its job has ended";
      case LIMIT -> "at a later sweep";
      default -> "at the first sweep after nothing holds it any more";
    };
  }

  private static String rule(Root root) {
    Policy policy = root.policy();
    StringJoiner rule =
        new StringJoiner(", ", root.path() + " (" + root.layout().name() + "): ", "")
            .setEmptyValue(root.path() + " has no limit");
    AgeLimit age = policy.age();
    if (age != null) {
      Double headroom = age.headroom();
      rule.add(
          "older-than "
              + Durations.format(age.olderThan())
              + (headroom == null ? "" : " with headroom " + Shares.format(headroom)));
    }
    Optional.ofNullable(policy.watermarks())
        .ifPresent(
            marks ->
                rule.add(
                    "high " + Shares.format(marks.high()) + ", low " + Shares.format(marks.low())));
    Optional.ofNullable(policy.maxSize())
        .ifPresent(size -> rule.add("max-size " + Sizes.format(size)));
    Optional.ofNullable(policy.maxCount()).ifPresent(count -> rule.add("max-count " + count));
    return (policy.comparesSandboxes()
            ? rule.add("min-age " + Durations.format(policy.minAge()))
            : rule)
        .toString();
  }

  private Explanation explanation(
      Result verdict, String rule, @Nullable Instant goesAt, String when) {
    Event last = null;
    // A path that is gone may have gone with a directory above it.
    for (BytePath above = path;
        ledger != null && !above.equals(BytePath.ROOT);
        above = above.parent()) {
      Event event = ledger.history().last(above);
      boolean tells =
          event != null
              && (above.equals(path)
                  || (verdict.outcome() == Outcome.ABSENT
                      && event.result().outcome() == Outcome.REMOVED));
      last = tells && (last == null || last.result().outcome().stays()) ? event : last;
    }
    return new Explanation(path, verdict, rule, facts, goesAt, when, last);
  }
}
