package sandboxgc.cli;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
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
import sandboxgc.internal.host.DiskUsage;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Event;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.select.Sweeper;
import sandboxgc.internal.service.DueCollector;
import sandboxgc.internal.service.Selection;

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
    Result tried = tryNow();
    if (tried.outcome() == Outcome.ABSENT) {
      return explanation(
          Verdict.of(Outcome.ABSENT, "nothing is at this path").on(tried.path()), "", null, "");
    }
    if (tried.reason() == Reason.EXCLUDED) {
      return explanation(tried, "protected paths are never removed", null, "never");
    }
    if (!tried.unmounts().isEmpty()) {
      facts.put(
          "mounts",
          tried.unmounts().stream()
                  .limit(5)
                  .map(mount -> mount.target().toString())
                  .collect(Collectors.joining(", "))
              + (tried.unmounts().size() > 5 ? ", ..." : ""));
    }
    BytePath subject = underRoot ? pathOrItsTrash() : path;
    SweepReport sweep = underRoot ? trySweep(subject) : null;
    if (sweep != null && sweep.rules() == null) {
      facts.put("problem", String.valueOf(sweep.problem()));
    }
    for (Result row : sweep == null ? List.<Result>of() : sweep.report().results()) {
      if (subject.startsWith(row.path())) {
        return ofSandbox(row, requireNonNull(sweep), tried);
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
    noteHolder(tried);
    if (entry != null) {
      return ofDeadline(entry);
    }
    String why =
        sweep == null
            ? "it is under no configured root and has no deadline"
            : "it is not one of the sandboxes of " + sweep.root().path() + " and has no deadline";
    return explanation(
        tried.outcome().stays() ? tried : Verdict.kept(Reason.EXCLUDED, why).on(path),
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

  /** A removal that was cut short leaves only trash, which a sweep finds under that name. */
  private BytePath pathOrItsTrash() {
    Engine engine = bench.node().engine();
    HostFiles files = engine.host().files();
    return engine
        .workers(dry)
        .call(
            heartbeat -> {
              try (OpenTree claim = OpenTree.open(files, path, heartbeat)) {
                return claim.isAbsent()
                    ? Trash.find(files, List.of(path), heartbeat).keySet().stream()
                        .findFirst()
                        .orElse(path)
                    : path;
              }
            })
        .orElse(obstacle -> path);
  }

  private SweepReport trySweep(BytePath subject) {
    Sweeper.Checked checked = bench.check().get(0);
    BytePath root = checked.root().path();
    if (checked.fault() == null && (!path.startsWith(root) || path.equals(root))) {
      throw new RefusedException(path + " is not below the root " + root);
    }
    return bench.plan(checked, new Sweeper.Scope(subject, true, null));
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
    String sooner = PolicyText.demand(sweep.root().policy());
    String when =
        !waits
            ? PolicyText.condition(row)
            : goesAt != null
                ? "after "
                    + Times.both(goesAt, now)
                    + (sooner.isEmpty() ? "" : ", or sooner " + sooner)
                : sooner.isEmpty() ? "never: no limit is set" : sooner;
    return explanation(row, PolicyText.rule(sweep.root()), waits ? goesAt : null, when);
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
    Result row = due.results().isEmpty() ? Verdict.ABSENT.on(path) : due.results().get(0);
    return explanation(row, rule, null, PolicyText.condition(row));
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
