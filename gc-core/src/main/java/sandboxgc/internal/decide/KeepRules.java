package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static sandboxgc.internal.model.Tree.Role.COMPANION;
import static sandboxgc.internal.model.Tree.Role.ENCLOSING;
import static sandboxgc.internal.model.Tree.Role.MEMBER;

import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * Every reason to keep a sandbox, whoever wants it gone and by whatever path. The planner asks this
 * list, and so does a run before each step that changes something.
 *
 * @param goes accepts the trees whose mounts keep no other, because they go first or at once
 */
public record KeepRules(Goal goal, Predicate<BytePath> goes) {
  /** How far down the list a question goes. */
  public enum Depth {
    /** As far as the tops of the trees decide: no walk, no command and no scan of processes. */
    QUICK,
    FULL
  }

  /** Which goals a rule binds. */
  private enum Binds {
    ALL,
    /** Deadlines and sweeps. */
    UNATTENDED,
    DELETIONS,
    UNMOUNTS
  }

  /** Which trees of a sandbox a rule asks about. */
  private enum Asks {
    /** The members whose files are there. */
    FILES,
    /** Also a member of which only the cgroup is left. */
    MEMBERS,
    /** Also the companions. */
    SIBLINGS,
    /** The files of the members and of their companions, and in a sweep what encloses them. */
    NEIGHBOURS
  }

  private record Rule(Question question, Binds binds, Asks asks) {}

  static final Verdict LEFT_OUT =
      Verdict.kept(Reason.LIMIT, "it was not in the plan that was confirmed");

  private static final Set<Question> EXCLUSIONS =
      Set.of(Question.PROTECTION, Question.EXCLUDE, Question.OTHER_TABLE);

  /** In the order in which they are asked. {@link Question} says what each one means. */
  private static final List<Rule> QUICK_RULES =
      List.of(
          new Rule(Question.PAUSE, Binds.UNATTENDED, Asks.SIBLINGS),
          new Rule(Question.PROTECTION, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.EXCLUDE, Binds.UNATTENDED, Asks.SIBLINGS),
          new Rule(Question.OTHER_TABLE, Binds.UNATTENDED, Asks.FILES),
          new Rule(Question.PIN, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.LEASE, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.DEADLINES, Binds.UNATTENDED, Asks.SIBLINGS),
          new Rule(Question.LAYOUT, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.VETO, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.NEW_SANDBOX, Binds.UNATTENDED, Asks.FILES));

  /** An excluded sandbox does not count against the others, and a pause must not hide that. */
  private static final List<Rule> QUICK_RULES_WHERE_COUNTED =
      QUICK_RULES.stream()
          .sorted(Comparator.comparing(rule -> !EXCLUSIONS.contains(rule.question())))
          .toList();

  /** The questions that are asked before a tree is walked for its age. */
  public static final Set<Question> BEFORE_WALK =
      QUICK_RULES.stream().map(Rule::question).collect(Collectors.toUnmodifiableSet());

  /** These follow the {@link AgeRules}, so they are never asked about a young sandbox. */
  private static final List<Rule> COSTLY_RULES =
      List.of(
          new Rule(Question.PIN_BELOW, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.MOVED_DEADLINE, Binds.UNATTENDED, Asks.SIBLINGS),
          new Rule(Question.BACK_OFF, Binds.UNATTENDED, Asks.FILES),
          new Rule(Question.AGENT, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.LISTED, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.POD, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.OTHER_CONFIGURATION, Binds.ALL, Asks.MEMBERS),
          new Rule(Question.NEW_COMPANION, Binds.ALL, Asks.FILES),
          new Rule(Question.CHANGE_SINCE_PLAN, Binds.UNATTENDED, Asks.FILES),
          new Rule(Question.NO_MOUNTS, Binds.UNMOUNTS, Asks.FILES),
          new Rule(Question.CGROUP, Binds.ALL, Asks.SIBLINGS),
          new Rule(Question.LIFE, Binds.ALL, Asks.NEIGHBOURS),
          new Rule(Question.IMPORTERS, Binds.DELETIONS, Asks.NEIGHBOURS),
          new Rule(Question.OBSTACLE, Binds.ALL, Asks.FILES));

  /** Where files go one by one, these are asked of each file or directory, or have no meaning. */
  private static final Set<Question> OF_A_WHOLE_TREE =
      Set.of(
          Question.EXCLUDE,
          Question.OTHER_TABLE,
          Question.PIN_BELOW,
          Question.CHANGE_SINCE_PLAN,
          Question.LIFE,
          Question.IMPORTERS,
          Question.OBSTACLE);

  private static final List<Rule> RULES_OF_A_MATCH =
      Stream.concat(QUICK_RULES.stream(), COSTLY_RULES.stream())
          .filter(rule -> !OF_A_WHOLE_TREE.contains(rule.question()))
          .toList();

  /**
   * Returns the first reason to keep a sandbox, the first fact that is missing, or that it goes.
   */
  public Decision judge(Sandbox sandbox, Demand demand, Depth depth) {
    SweptRoot root = sandbox.root();
    boolean isCounted = root != null && root.policy().hasRivals();
    Decision stop = absence(sandbox, demand);
    stop =
        stop != null
            ? stop
            : first(isCounted ? QUICK_RULES_WHERE_COUNTED : QUICK_RULES, sandbox, demand);
    if (stop != null) {
      return stop;
    }
    Decision byAge = new AgeRules(goal, sandbox, demand).judge(depth);
    if (!(byAge instanceof Decision.Go go) || depth == Depth.QUICK) {
      return byAge;
    }
    stop = unapproved(sandbox);
    stop = stop != null ? stop : first(COSTLY_RULES, sandbox, demand);
    return stop != null
        ? stop
        : isOnlyToBeSetAside(sandbox)
            ? new Decision.Go(Action.SET_ASIDE, go.motive(), demand, go.why())
            : go;
  }

  /** Returns the first reason to keep every file in a match, the first missing fact, or null. */
  public @Nullable Decision judgeMatch(Sandbox match) {
    Decision stop = absence(match, Demand.EXPIRY);

    return stop != null ? stop : first(RULES_OF_A_MATCH, match, Demand.EXPIRY);
  }

  /** Where nothing is left to remove or reap, a pause or another agent still keeps the deadline. */
  private @Nullable Decision absence(Sandbox sandbox, Demand demand) {
    List<Tree> members = sandbox.members();
    for (int i = 0; i < members.size(); i++) {
      if (!members.get(i).knows(Question.PRESENCE)) {
        return need(sandbox, i, Question.PRESENCE);
      }
    }
    for (Tree member : members) {
      if (!member.isAbsent() || member.presence().hasCgroup()) {
        return null;
      }
    }
    Tree main = sandbox.first();
    for (Question question :
        goal.kind() == Goal.Kind.COLLECT
            ? List.of(Question.DEADLINES, Question.PAUSE)
            : List.<Question>of()) {
      Decision held = ask(question, sandbox, 0, demand);
      if (held != null) {
        return held;
      }
    }
    return new Decision.Keep(main.path(), requireNonNull(main.presence().absence()));
  }

  private @Nullable Decision first(List<Rule> rules, Sandbox sandbox, Demand demand) {
    List<Tree> trees = sandbox.trees();
    int count = trees.size();
    for (Rule rule : rules) {
      for (int i = 0; i < count; i++) {
        Tree tree = trees.get(i);
        if (tree.isCleared(rule.question()) || !binds(rule) || !asks(rule, sandbox, tree.role())) {
          continue;
        }
        if (!tree.knows(Question.PRESENCE)) {
          return need(sandbox, i, Question.PRESENCE);
        }
        boolean hasCgroupOnly =
            tree.presence().hasCgroup()
                && (rule.asks() == Asks.MEMBERS || rule.asks() == Asks.SIBLINGS);
        Decision stop =
            tree.isAbsent() && !hasCgroupOnly ? null : ask(rule.question(), sandbox, i, demand);
        if (stop != null) {
          return stop;
        }
      }
    }
    return null;
  }

  private boolean binds(Rule rule) {
    return switch (rule.binds()) {
      case ALL -> true;
      case UNATTENDED -> !goal.isByHand();
      case DELETIONS -> goal.kind() != Goal.Kind.UNMOUNT;
      case UNMOUNTS -> goal.kind() == Goal.Kind.UNMOUNT;
    };
  }

  /** Whoever names a directory in a live sandbox, by hand or with a deadline, may have it. */
  private boolean asks(Rule rule, Sandbox sandbox, Tree.Role role) {
    return switch (rule.asks()) {
      case FILES, MEMBERS -> role == MEMBER;
      case SIBLINGS -> role != ENCLOSING;
      case NEIGHBOURS ->
          role == MEMBER
              || role == COMPANION
              || (sandbox.kind() == Sandbox.Kind.MATCHED
                  && sandbox.isPresent()
                  && !sandbox.isDue(goal.now()));
    };
  }

  private @Nullable Decision ask(Question question, Sandbox sandbox, int index, Demand demand) {
    Tree tree = sandbox.trees().get(index);
    if (!tree.knows(question)) {
      return need(sandbox, index, question);
    }
    Verdict verdict =
        switch (question) {
          case DEADLINES -> new AgeRules(goal, sandbox, demand).heldByDeadline(tree);
          case IMPORTERS -> stayingImporter(tree);
          default -> tree.verdict(question);
        };
    return verdict == null ? null : new Decision.Keep(tree.path(), verdict);
  }

  private @Nullable Verdict stayingImporter(Tree tree) {
    for (Map.Entry<BytePath, Verdict> importer : tree.importers().entrySet()) {
      if (!goes.test(importer.getKey())) {
        return importer.getValue();
      }
    }
    return null;
  }

  /** In doubt, keep: a fact that cannot be read keeps the sandbox. */
  static Decision need(Sandbox sandbox, int index, Question question, Instant youngAfter) {
    Tree tree = sandbox.trees().get(index);
    Verdict failure = tree.failure();
    return failure == null
        ? new Decision.Need(index, question, youngAfter)
        : new Decision.Keep(tree.path(), failure);
  }

  private static Decision need(Sandbox sandbox, int index, Question question) {
    return need(sandbox, index, question, Instant.MAX);
  }

  /** Returns whether a tree is there, and a confirmed plan does not remove it. */
  boolean isLeftOut(Tree tree) {
    Map<BytePath, Result> approved = goal.approved();
    Result row = approved == null ? null : approved.get(tree.path());
    return approved != null
        && !tree.isAbsent()
        && (row == null || row.outcome() != Outcome.WOULD_REMOVE);
  }

  private @Nullable Decision unapproved(Sandbox sandbox) {
    Map<BytePath, Result> approved = goal.approved();
    for (Tree member : approved == null ? List.<Tree>of() : sandbox.members()) {
      if (isLeftOut(member)) {
        Result row = requireNonNull(approved).get(member.path());
        return new Decision.Keep(
            member.path(), row != null && Reports.isOverdue(row) ? Verdict.of(row) : LEFT_OUT);
      }
    }
    return isOnlyToBeSetAside(sandbox) && sandbox.grace().isZero()
        ? new Decision.Keep(
            sandbox.first().path(),
            Verdict.kept(Reason.LIMIT, "the plan sets it aside, but its root has no grace now"))
        : null;
  }

  /**
   * No action may be more destructive than the one that was approved. Where a plan names none, it
   * is the mildest that the root allows.
   */
  boolean isOnlyToBeSetAside(Sandbox sandbox) {
    Map<BytePath, Result> approved = goal.approved();
    if (approved == null || !sandbox.isPresent()) {
      return false;
    }
    return sandbox.members().stream()
        .map(member -> approved.get(member.path()))
        .filter(Objects::nonNull)
        .anyMatch(
            row ->
                row.action() == null ? !sandbox.grace().isZero() : row.action() != Action.DELETE);
  }
}
