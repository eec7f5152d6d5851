package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Tree;

/**
 * What one way in asks for, beside the trees.
 *
 * @param options for the trees outside the swept roots. Its dry run is that of the whole request.
 * @param cgroups those that somebody has named with the trees
 * @param identities if set, they note or check each tree that is to go
 * @param walks if set, each tree is walked once and to its end, and measured on the way
 * @param backsOff whether a before-delete that has failed lately is left alone
 * @param sparesOwnTmpfs whether an unmount leaves a tree's own tmpfs, whose files it would destroy
 */
public record Request(
    Goal goal,
    Options options,
    DueChoice due,
    List<BoundCgroup> cgroups,
    @Nullable TreeIdentities identities,
    @Nullable WholeWalks walks,
    boolean backsOff,
    boolean sparesOwnTmpfs) {

  /**
   * The deadlines that a request takes.
   *
   * @param entries those whose trees are to be collected, by path
   * @param pull says which deadlines may be taken early
   * @param mayKill accepts a deadline whose kill has come
   */
  public record DueChoice(
      Map<BytePath, DeadlineRow> entries,
      Function<DeadlineRow, Tree.Deadline.Pull> pull,
      Predicate<DeadlineRow> mayKill) {

    /** A sweep may bring any deadline forward, and never a kill. */
    public static DueChoice ofSweep(Instant now) {
      return new DueChoice(
          Map.of(), entry -> Tree.Deadline.Pull.ALLOWED, entry -> !entry.due().isAfter(now));
    }
  }

  /** Returns a plain request. A dry run shows all of its plan. */
  public static Request of(Goal.Kind kind, Node node, Options options) {
    Instant now = node.clock().instant();
    Goal goal = new Goal(kind, now, options.dryRun() ? BytePath.ROOT : null, null);
    return new Request(goal, options, DueChoice.ofSweep(now), List.of(), null, null, false, false);
  }

  /** Returns the request of a sweep that is only shown. */
  public static Request toShow(Node node, Options options) {
    return of(Goal.Kind.SWEEP, node, options.toBuilder().dryRun(true).build());
  }

  /** Returns the request that unmounts a leased sandbox whose files are all to stay. */
  public static Request toEndLease(Node node, Options options, DeadlineRow lease) {
    Goal goal = of(Goal.Kind.UNMOUNT, node, options).goal();
    DueChoice own =
        new DueChoice(Map.of(lease.path(), lease), any -> Tree.Deadline.Pull.CHOSEN, any -> false);
    return new Request(goal, options, own, List.of(), null, null, false, true);
  }

  public Request taking(DueChoice choice) {
    return new Request(goal, options, choice, cgroups, identities, walks, backsOff, sparesOwnTmpfs);
  }

  public Request reaping(List<BoundCgroup> named) {
    return new Request(goal, options, due, named, identities, walks, backsOff, sparesOwnTmpfs);
  }

  public Request backingOff() {
    return new Request(goal, options, due, cgroups, identities, walks, true, sparesOwnTmpfs);
  }

  public Request measuring(WholeWalks whole) {
    return new Request(goal, options, due, cgroups, identities, whole, backsOff, sparesOwnTmpfs);
  }

  public Request showing(BytePath path) {
    Goal narrow = new Goal(goal.kind(), goal.now(), path, goal.approved());
    return new Request(narrow, options, due, cgroups, identities, walks, backsOff, sparesOwnTmpfs);
  }

  /** Returns it for making a plan that is to be saved, or with approved rows for applying one. */
  public Request planned(@Nullable TreeIdentities known, @Nullable Map<BytePath, Result> approved) {
    Goal bound = new Goal(goal.kind(), goal.now(), goal.shown(), approved);
    return new Request(bound, options, due, cgroups, known, walks, backsOff, sparesOwnTmpfs);
  }
}
