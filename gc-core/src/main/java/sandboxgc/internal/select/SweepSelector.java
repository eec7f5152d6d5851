package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.InstantSource;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.Deadlines;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.keep.KeepSources;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.AgeRules;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.remove.Rows;
import sandboxgc.internal.remove.Selector;

/**
 * Proposes the sandboxes that one pass of a sweep has doomed, and judges each again just before it
 * goes.
 */
final class SweepSelector implements Selector {
  private static final long WALK_HOLDS_NANOS = 1_000_000_000;

  /**
   * One sandbox of the pass.
   *
   * @param otherwise stands if no budget or pressure turns out to want it
   */
  record Proposal(Finding finding, Verdict otherwise) {}

  private final Sweep sweep;
  private final KeepSources sources;
  private final Deadlines deadlines;
  private final ScheduledCgroups scheduledCgroups;
  private final TreesThatFreeTogether sharers;
  private final AgeRules.Motive motive;
  private final long judgedNanos;
  private final Map<BytePath, Proposal> proposals;
  private final Map<BytePath, Finding> confirmed = new ConcurrentHashMap<>();
  private final Set<BytePath> gone = ConcurrentHashMap.newKeySet();
  private final Set<BytePath> wantedForRoom = ConcurrentHashMap.newKeySet();

  SweepSelector(
      Sweep sweep,
      KeepRules keepRules,
      AgeRules.Motive motive,
      long judgedNanos,
      Map<BytePath, Proposal> proposals) {
    this.sweep = sweep;
    sources = keepRules.sources();
    sharers =
        new TreesThatFreeTogether(
            sweep.node().watchdog(), proposals.keySet(), sweep.options(), keepRules);
    deadlines = sources.deadlines();
    scheduledCgroups =
        new ScheduledCgroups(
            sweep.node(),
            keepRules,
            entry -> !entry.due().isAfter(sweep.node().clock().instant()),
            sweep.options());
    this.motive = motive;
    this.judgedNanos = judgedNanos;
    this.proposals = proposals;
  }

  /** Returns the finding by which a tree was still wanted, or null. */
  @Nullable Finding confirmed(BytePath path) {
    return confirmed.get(path);
  }

  /** Returns the row of a tree that has gone with the reason why it was wanted. */
  Result withMotive(Result row) {
    Finding finding = confirmed.get(row.path());
    return finding == null || row.outcome().stays()
        ? row
        : Rows.withDetail(row, finding.verdict().and(row.detail()).detail());
  }

  /** Returns whether this is a companion whose main directory has not gone. */
  boolean waitsForMain(BytePath path) {
    return sweep.groups().isCompanion(path) && !gone.contains(sweep.groups().mainOf(path));
  }

  @Override
  public @Nullable BytePath goesAfter(BytePath tree) {
    return waitsForMain(tree) ? sweep.groups().mainOf(tree) : null;
  }

  @Override
  public @Nullable Verdict hasEnough(BytePath tree, Heartbeat heartbeat) throws SystemException {
    if (sweep.groups().isCompanion(tree)) {
      return waitsForMain(tree) ? Verdict.kept(Reason.LIMIT, "its main directory stays") : null;
    }
    boolean wanted =
        switch (motive) {
          case AGE -> true;
          case PRESSURE -> sweep.disk().needsRoom(heartbeat);
          case BUDGET -> sweep.quota().budgetWants(tree);
        };
    return wanted ? null : requireNonNull(proposals.get(tree)).otherwise();
  }

  @Override
  public @Nullable Verdict absence(OpenTree tree) {
    if (!tree.isAbsent()) {
      return null;
    }
    sweep.quota().vanished(tree.path());
    gone.add(tree.path());
    return Verdict.ABSENT;
  }

  @Override
  public @Nullable Verdict withdrawal(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    if (sweep.discovery().isCovered(tree)) {
      return Verdict.failed(Reason.MOUNT_APPEARED, "a mount appeared above " + tree.path());
    }
    Proposal proposal = requireNonNull(proposals.get(tree.path()));
    if (motive == AgeRules.Motive.PRESSURE
        && !sweep.groups().isCompanion(tree.path())
        && !sweep.disk().isEasedBy(tree, sharers, heartbeat)) {
      return Verdict.kept(
          requireNonNull(proposal.otherwise().reason()),
          "removing it would free nothing on this filesystem");
    }
    Finding before = proposal.finding();
    Facts known = requireNonNull(before.facts());
    // A tree that its deadline doomed has not been walked, and the deadline may have been cancelled
    // since.
    boolean walked =
        System.nanoTime() - judgedNanos < WALK_HOLDS_NANOS
            && known.deadline() == null
            && !(motive == AgeRules.Motive.AGE
                && sweep.firstPass().isWalkedOnlyInItsTurn(tree.path()));
    Inspector.Depth depth = walked ? Inspector.Depth.TOP : Inspector.Depth.UNTIL_KEPT;
    Finding now = sweep.inspector().judge(tree, known.kind(), deadlines, motive, depth, heartbeat);
    Verdict kept = now.isDoomed() ? judgeCompanions(tree.path(), depth, heartbeat) : now.verdict();
    kept = kept != null ? kept : comparedToPlan(tree, heartbeat);
    if (kept != null) {
      return kept;
    }
    sweep.disk().expect(tree, heartbeat);
    confirmed.put(
        tree.path(),
        now.changed().isAfter(before.changed())
                || !Objects.equals(requireNonNull(now.facts()).deadline(), known.deadline())
            ? now
            : before);
    return null;
  }

  private @Nullable Verdict comparedToPlan(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    TreeIdentities identities = sweep.scope().identities();
    return identities == null ? null : identities.check(tree, heartbeat);
  }

  /** A companion shares the fate of its main directory, and a later attempt that of the first. */
  @Override
  public @Nullable InstantSource clockOfGrace(BytePath tree, Heartbeat heartbeat)
      throws SystemException {
    Map<BytePath, Result> plan = sweep.scope().confirmed();
    Result planned = plan == null ? null : plan.get(tree);
    if (planned != null && Reports.wouldSetAside(planned)) {
      // That is what was approved, also if the disk has filled since.
      return sweep.node().clock();
    }
    BytePath main = sweep.groups().mainOf(tree);
    if (motive != AgeRules.Motive.AGE
        || (main.equals(tree)
            && (sweep.disk().needsRoom(heartbeat) || sweep.quota().budgetWants(tree)))) {
      wantedForRoom.add(main);
    }
    if (wantedForRoom.contains(main)) {
      return null;
    }
    WholeWalks walks = sweep.scope().walks();
    if (walks != null) {
      walks.getsGrace(tree);
    }
    return sweep.node().clock();
  }

  /** A companion may have changed, or appeared, since the root was listed. */
  private @Nullable Verdict judgeCompanions(
      BytePath main, Inspector.Depth depth, Heartbeat heartbeat) throws SystemException {
    for (BytePath member :
        sweep.groups().isCompanion(main) ? List.<BytePath>of() : sources.groupOf(main, heartbeat)) {
      if (!member.equals(main)) {
        try (OpenTree open = sources.open(member, heartbeat)) {
          Verdict verdict =
              sweep
                  .inspector()
                  .judge(open, Facts.Kind.SANDBOX, deadlines, motive, depth, heartbeat)
                  .verdict();
          Verdict kept =
              verdict.outcome().stays()
                  ? verdict
                  : open.isAbsent() ? null : comparedToPlan(open, heartbeat);
          kept = kept != null || open.isAbsent() ? kept : sweep.quota().refusal(member);
          if (kept != null) {
            return kept.about("its companion " + member.name());
          }
        }
      }
    }
    return null;
  }

  @Override
  public @Nullable Verdict judgeUncovered(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    Facts known = requireNonNull(requireNonNull(confirmed.get(tree.path())).facts());
    Finding now =
        sweep.inspector().walk(tree, known, motive, Inspector.Depth.UNTIL_KEPT, heartbeat);
    return now.isDoomed() ? null : now.verdict();
  }

  @Override
  public List<BoundCgroup> cgroups(BytePath proposed, OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    Deadlines.Bearing bearing = deadlines.on(tree);
    Deque<Entry> innermostFirst = new ArrayDeque<>(bearing.own());
    bearing.inside().forEach(inner -> innermostFirst.push(inner.entry()));
    List<BoundCgroup> cgroups = new ArrayList<>(0);
    for (Entry entry : innermostFirst) {
      cgroups.addAll(scheduledCgroups.of(entry, tree, heartbeat));
    }
    return cgroups;
  }

  @Override
  public void gone(BytePath tree) {
    gone.add(tree);
    sweep.disk().gone(tree);
    if (AsideDirectory.isLocation(tree)) {
      sweep.quota().vanished(tree);
    }
  }

  @Override
  public void failedMidway(Verdict why) {
    if (motive == AgeRules.Motive.PRESSURE) {
      sweep.disk().failedMidway(why);
    }
  }

  @Override
  public void removedEarly(List<Result> rows) {
    sweep.removedEarly(rows.stream().map(this::withMotive).toList());
  }
}
