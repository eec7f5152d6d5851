package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.BinaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.Motive;
import sandboxgc.Reason;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.model.Verdict;

/** Whether a sandbox's time has come: by its deadlines, by its age, or by the end of its grace. */
public record AgeRules(Goal goal, Sandbox sandbox, Demand demand) {

  /** Returns the verdict if a deadline that bears on a tree is too far off, or another agent's. */
  @Nullable Verdict heldByDeadline(Tree tree) {
    Tree.Deadline latest = null;
    Verdict otherAgent = null;
    for (Tree.Deadline deadline : tree.deadlines()) {
      if (bears(deadline)) {
        otherAgent = otherAgent != null ? otherAgent : deadline.otherAgent();
        if (!mayTake(deadline) && (latest == null || deadline.due().isAfter(latest.due()))) {
          latest = deadline;
        }
      }
    }
    return latest == null ? otherAgent : notDue(latest);
  }

  /** A directory that is due does not wait for the one above it. */
  private boolean bears(Tree.Deadline deadline) {
    if (deadline.place() != Tree.Deadline.Place.ABOVE) {
      return true;
    }
    Instant own = sandbox.ownDeadline();
    return goal.kind() == Goal.Kind.SWEEP && (own == null || own.isAfter(goal.now()));
  }

  private boolean mayTake(Tree.Deadline deadline) {
    SweptRoot root = sandbox.root();
    return hasCome(deadline)
        || isOwnGrace(deadline)
        || (deadline.pull() == Tree.Deadline.Pull.GRACE && demand.needsSpace())
        || (root != null
            && deadline.pull() == Tree.Deadline.Pull.ALLOWED
            && (demand == Demand.PRESSURE || !deadline.due().isAfter(root.horizon())));
  }

  private static boolean isOwnGrace(Tree.Deadline deadline) {
    return deadline.pull() == Tree.Deadline.Pull.GRACE
        && deadline.place() == Tree.Deadline.Place.OWN;
  }

  /** Returns the grace of a tree that is set aside. A deadline that ends it is not put off. */
  private Duration grace(Instant start) {
    return sandbox.first().deadlines().stream()
        .filter(AgeRules::isOwnGrace)
        .map(deadline -> Duration.between(start, deadline.due()))
        .reduce(sandbox.grace(), BinaryOperator.minBy(Comparator.naturalOrder()));
  }

  private boolean hasCome(Tree.Deadline deadline) {
    return deadline.pull() == Tree.Deadline.Pull.CHOSEN || !deadline.due().isAfter(goal.now());
  }

  private static Verdict notDue(Tree.Deadline deadline) {
    return Verdict.kept(
        Reason.SCHEDULED,
        (deadline.place() == Tree.Deadline.Place.OWN ? "" : deadline.path() + " is ")
            + "due at "
            + Times.exact(deadline.due()));
  }

  /** Returns the latest deadline that would have to be brought forward, or null. */
  private Tree.@Nullable Deadline early() {
    Tree.Deadline latest = null;
    for (Tree tree : sandbox.members()) {
      for (Tree.Deadline deadline : tree.deadlines()) {
        if (bears(deadline)
            && !hasCome(deadline)
            && (latest == null || deadline.due().isAfter(latest.due()))) {
          latest = deadline;
        }
      }
    }
    return latest;
  }

  /** Takes a sandbox that no deadline holds. */
  Decision judge(KeepRules.Depth depth) {
    if (goal.isByHand()) {
      return new Decision.Go(
          goal.kind() == Goal.Kind.UNMOUNT ? Action.UNMOUNT : Action.DELETE,
          Motive.HAND,
          demand,
          "");
    }
    return switch (sandbox.first().state()) {
      case TRASH -> go(Motive.LEFTOVER, "trash that an earlier run left");
      case SET_ASIDE -> ofSetAside(depth);
      case PRESENT ->
          goal.kind() == Goal.Kind.COLLECT ? go(motiveOr(Motive.DEADLINE), "") : ofPresent(depth);
    };
  }

  private Decision ofPresent(KeepRules.Depth depth) {
    boolean isScheduled = sandbox.ownDeadline() != null;
    Tree.Deadline early = early();
    if (isScheduled && early == null) {
      return go(Motive.DEADLINE, "its deadline has passed");
    }
    SweptRoot root = sandbox.root();
    if (root == null || (!isScheduled && sandbox.kind() != Sandbox.Kind.MATCHED)) {
      return keep(Verdict.kept(Reason.SCHEDULED, "it is no longer due"));
    }
    boolean byMaxAge = demand == Demand.EXPIRY && !isScheduled;
    Duration minAge = root.policy().minAge();
    Duration limit = byMaxAge ? root.maxAge() : minAge;
    Instant youngAfter = limit == null ? Instant.MIN : goal.now().minus(limit);
    if (early != null) {
      // A full disk brings no deadline forward on what is younger than min-age.
      youngAfter = Collections.min(List.of(youngAfter, goal.now().minus(minAge)));
    }
    Decision open = readUntil(youngAfter, depth);
    if (open != null) {
      return open;
    }
    String rule = byMaxAge ? root.ageRule() : "min-age is " + Durations.format(minAge);
    Tree newest = newest();
    Tree.Age age = requireNonNull(newest.age());
    if (age.arrived().isAfter(youngAfter)) {
      return early != null
          ? keep(notDue(early))
          : new Decision.Keep(
              newest.path(), Verdict.kept(Reason.YOUNG, whyYoung(age, youngAfter, rule)));
    }
    String changed = requireNonNull(sandbox.use()) + " " + ago(requireNonNull(sandbox.changed()));
    return switch (demand) {
      case EXPIRY ->
          byMaxAge
              ? go(Motive.AGE, changed + rule)
              : go(Motive.DEADLINE, "the disk's headroom brought its deadline forward");
      case COUNT, SIZE -> go(Motive.BUDGET, changed + "the oldest, and over the budget");
      case PRESSURE -> go(Motive.PRESSURE, changed + "the oldest on a full disk");
    };
  }

  private String whyYoung(Tree.Age age, Instant youngAfter, String rule) {
    if (!age.changed().isAfter(youngAfter)) {
      return "moved, copied or given new attributes "
          + ago(age.arrived())
          + rule
          + "; trust-mtime would ignore that ctime";
    }
    TreeTimes.Use use = age.times().use();
    // A walk ends at the first time that proves a sandbox young, which need not be the latest.
    String since = Durations.format(Duration.between(age.changed(), goal.now()));
    return use
        + " "
        + (sandbox.lacks(Question.AGE) ? "in the last " + since + "; " : ago(age.changed()))
        + rule
        + (use == TreeTimes.Use.CREATED && !youngAfter.equals(Instant.MIN)
            ? "; trust-mtime would go by its older mtime"
            : "");
  }

  /** A write starts the grace again. Only a need for space cuts it short. */
  private Decision ofSetAside(KeepRules.Depth depth) {
    Instant at = requireNonNull(sandbox.setAsideAt());
    SweptRoot root = sandbox.root();
    Instant youngAfter =
        demand.needsSpace()
            ? Times.latest(at, goal.now().minus(requireNonNull(root).policy().minAge()))
            : goal.now().minus(grace(at));
    Decision open = readUntil(at.isAfter(youngAfter) ? Instant.MIN : youngAfter, depth);
    if (open != null) {
      return open;
    }
    Instant start = Times.latest(sandbox.changed(), at);
    String since = (start.equals(at) ? "set aside " : "set aside, and written to ") + ago(start);
    if (start.isAfter(youngAfter)) {
      return keep(
          Verdict.kept(Reason.SCHEDULED, since + "due at " + Times.exact(start.plus(grace(at)))));
    }
    return go(
        motiveOr(Motive.LEFTOVER),
        since
            + switch (demand) {
              case EXPIRY, COUNT -> "its grace has run out";
              case SIZE -> "the root is over its budget";
              case PRESSURE -> "the disk is full";
            });
  }

  /** Asks for each member's top, and then for walks until a member proves young. */
  private @Nullable Decision readUntil(Instant youngAfter, KeepRules.Depth depth) {
    List<Tree> members = sandbox.members();
    int unwalked = -1;
    boolean isYoung = false;
    for (int i = members.size() - 1; i >= 0; i--) {
      Tree.Age age = members.get(i).age();
      if (age != null) {
        isYoung |= age.arrived().isAfter(youngAfter);
        unwalked = age.isComplete() ? unwalked : i;
      } else if (!members.get(i).isAbsent()) {
        return KeepRules.need(sandbox, i, Question.AGE, youngAfter);
      }
    }
    return isYoung || unwalked < 0 || depth == KeepRules.Depth.QUICK
        ? null
        : KeepRules.need(sandbox, unwalked, Question.AGE, youngAfter);
  }

  private Tree newest() {
    Tree newest = sandbox.first();
    for (Tree tree : sandbox.members()) {
      Tree.Age age = tree.age();
      Tree.Age known = newest.age();
      newest =
          age != null && (known == null || age.arrived().isAfter(known.arrived())) ? tree : newest;
    }
    return newest;
  }

  /** Returns when its deadlines, its age or its grace let it go; null if they never do. */
  public @Nullable Instant expiry() {
    SweptRoot root = sandbox.root();
    Instant at = sandbox.setAsideAt();
    Duration maxAge = root == null ? null : root.maxAge();
    Tree.Age age = newest().age();
    Instant own = sandbox.ownDeadline();
    Instant due;
    if (at != null) {
      due = Times.latest(sandbox.changed(), at).plus(grace(at));
    } else if (own != null) {
      due = Instant.MIN;
    } else if (maxAge != null && age != null) {
      due = age.arrived().plus(maxAge);
    } else {
      return null;
    }
    for (Tree tree : sandbox.trees()) {
      for (Tree.Deadline deadline : tree.deadlines()) {
        // Once its own deadline has come, it does not wait for those above it.
        boolean waits =
            bears(deadline)
                && !isOwnGrace(deadline)
                && (own == null || deadline.place() != Tree.Deadline.Place.ABOVE);
        due = waits ? Times.latest(due, withHeadroom(deadline, age)) : due;
      }
    }
    return due;
  }

  /** Returns when a deadline takes effect if the disk stays as full as it is. */
  private Instant withHeadroom(Tree.Deadline deadline, Tree.@Nullable Age age) {
    SweptRoot root = sandbox.root();
    if (root == null || age == null || deadline.pull() != Tree.Deadline.Pull.ALLOWED) {
      return deadline.due();
    }
    Instant early =
        Times.latest(
            deadline.due().minus(Duration.between(goal.now(), root.horizon())),
            age.arrived().plus(root.policy().minAge()));
    return Collections.min(List.of(early, deadline.due()));
  }

  private Motive motiveOr(Motive ofExpiry) {
    return switch (demand) {
      case EXPIRY -> ofExpiry;
      case COUNT, SIZE -> Motive.BUDGET;
      case PRESSURE -> Motive.PRESSURE;
    };
  }

  private String ago(Instant time) {
    return Durations.format(Duration.between(time, goal.now())) + " ago; ";
  }

  private Decision keep(Verdict verdict) {
    return new Decision.Keep(sandbox.first().path(), verdict);
  }

  private Decision go(Motive motive, String why) {
    boolean getsGrace = sandbox.isPresent() && !sandbox.grace().isZero() && !demand.needsSpace();
    return new Decision.Go(getsGrace ? Action.SET_ASIDE : Action.DELETE, motive, demand, why);
  }
}
