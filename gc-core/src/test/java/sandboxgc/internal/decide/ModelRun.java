package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;
import static sandboxgc.internal.decide.ModelNode.DISK;
import static sandboxgc.internal.decide.ModelNode.NOW;

import java.time.Instant;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.decide.KeepRules.Depth;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * A sweep of a {@link ModelNode}. It reads as {@code Survey} does, and acts as {@code Run} does.
 */
final class ModelRun {
  private static final int MOST_ROUNDS = 50;
  private static final Set<Question> REASONS =
      EnumSet.complementOf(EnumSet.of(Question.SIZE, Question.TIES, Question.OWNER));
  private static final Set<Question> OF_LIFE =
      EnumSet.of(Question.LIFE, Question.IMPORTERS, Question.OBSTACLE);

  final List<Sandbox> sandboxes;
  private final ModelNode node;
  private final Goal goal;
  private final Map<String, Decision> done = new TreeMap<>();

  ModelRun(ModelNode node, @Nullable BytePath shown) {
    this.node = node;
    List<Sandbox> all = node.find();
    goal = new Goal(Goal.Kind.SWEEP, NOW, shown, node.approved());
    sandboxes = new ArrayList<>();
    for (Sandbox found : all) {
      sandboxes.addAll(
          (found.members().size() == 1
                  ? found
                  : read(found, new Plan.Need(0, Demand.EXPIRY, Depth.QUICK, Question.DEADLINES)))
              .splitByDeadline(NOW));
    }
  }

  /** Returns a plan that needs nothing more. */
  Plan plan() {
    return plan(Set.of());
  }

  private Plan plan(Set<Plan.Lack> hopeless) {
    for (int round = 0; round < MOST_ROUNDS; round++) {
      Plan plan =
          Planner.plan(
              goal,
              sandboxes,
              Map.of(DISK, new Disk(node.usage(), isUnderPressure(), null)),
              hopeless);
      if (plan.needs().isEmpty()) {
        return plan;
      }
      Set<Integer> untied = new HashSet<>();
      plan.needs().stream()
          .filter(need -> need.also() == Question.TIES)
          .forEach(need -> untied.add(need.sandbox()));
      tie(untied);
      Set<Integer> seen = new HashSet<>();
      for (Plan.Need need : plan.needs()) {
        if (need.also() != Question.TIES && seen.add(need.sandbox())) {
          sandboxes.set(need.sandbox(), read(sandboxes.get(need.sandbox()), need));
        }
      }
    }
    throw new AssertionError("the planner never has all that it needs");
  }

  /** Returns the decision that a plan shows for each directory, by name. */
  Map<String, Decision> fates(Plan plan) {
    Map<String, Decision> fates = new TreeMap<>();
    for (int i = 0; i < sandboxes.size(); i++) {
      for (Tree tree : sandboxes.get(i).members()) {
        fates.put(node.at(tree.path()).name, plan.decisions().get(i));
      }
    }
    fates.putAll(done);
    for (Dir inner : node.where(dir -> dir.outer != null)) {
      if (fates.get(requireNonNull(inner.outer).name) instanceof Decision.Go go) {
        fates.putIfAbsent(inner.name, go);
      }
    }
    return fates;
  }

  /** Changes the node, and returns what became of each directory. */
  Map<String, Decision> sweep() {
    Plan plan = plan();
    node.where(dir -> dir.comesAlive).forEach(dir -> dir.hold(Question.LIFE, Reason.IN_USE));
    for (int round = 0; !plan.units().isEmpty(); round++) {
      if (round == MOST_ROUNDS) {
        throw new AssertionError("the run never ends");
      }
      boolean isAsPlanned = true;
      Stage stage = Stage.next(plan, sandboxes, disk -> isUnderPressure());
      for (Plan.Unit unit : stage.waves().stream().flatMap(List::stream).toList()) {
        isAsPlanned &= carryOut(plan, unit);
      }
      for (Plan.Unit unit : stage.forRoom()) {
        if (requireNonNull(unit.forRoomIn()).needsRoom(node.usage())) {
          isAsPlanned &= carryOut(plan, unit);
        }
      }
      for (Plan.Unit unit : isAsPlanned ? stage.toSetAside() : List.<Plan.Unit>of()) {
        isAsPlanned &= carryOut(plan, unit);
      }
      if (isAsPlanned && !isUnderPressure()) {
        break;
      }
      plan = plan(plan.hopeless()).withReasonsOf(plan);
    }
    return fates(plan);
  }

  private boolean isUnderPressure() {
    return sandboxes.stream().anyMatch(one -> requireNonNull(one.root()).isUnderPressure());
  }

  /** Asks the keep rules anew, and takes the unit if they agree. */
  private boolean carryOut(Plan plan, Plan.Unit unit) {
    Set<BytePath> together = new HashSet<>();
    unit.sandboxes().forEach(i -> sandboxes.get(i).members().forEach(t -> together.add(t.path())));
    for (int index : unit.sandboxes()) {
      Demand demand = ((Decision.Go) plan.decisions().get(index)).demand();
      Sandbox anew = change(sandboxes.get(index), tree -> tree.forgetting(REASONS));
      Sandbox judged = judge(anew, together::contains, demand, Depth.FULL);
      sandboxes.set(index, judged);
      if (new KeepRules(goal, together::contains).judge(judged, demand, Depth.FULL)
          instanceof Decision.Keep keep) {
        Decision.Keep ofOthers =
            new Decision.Keep(keep.cause(), Verdict.kept(Reason.EXPORTED, "its ring stays"));
        unit.sandboxes().forEach(each -> end(each, each == index ? keep : ofOthers, false));
        return false;
      }
    }
    for (int index : unit.sandboxes()) {
      Decision.Go go = (Decision.Go) plan.decisions().get(index);
      Outcome outcome = go.action() == Action.DELETE ? Outcome.REMOVED : Outcome.SET_ASIDE;
      for (Tree tree : sandboxes.get(index).members()) {
        take(node.at(tree.path()), go);
        Decision.Keep result = new Decision.Keep(tree.path(), Verdict.of(outcome, ""));
        end(index, result, true);
        plan.carried().getOrDefault(tree.path(), List.of()).forEach(in -> end(in, result, true));
      }
    }
    return true;
  }

  private void take(Dir top, Decision.Go go) {
    if (top.outer != null && (top.isMatched || top.isSetAsidePart())) {
      top.outer.written = NOW;
    }
    for (Dir dir : node.where(one -> !one.isGone && top.contains(one))) {
      if (done.put(dir.name, go) != null && dir.equals(top)) {
        throw new AssertionError(dir + " is taken twice");
      }
      dir.mounted.clear();
      dir.isGone = go.action() == Action.DELETE;
      dir.setAside(NOW);
      dir.approved = goal.approved() == null ? dir.approved : null;
      if (!dir.isSandbox()) {
        // No sweep finds it there, so a deadline ends its grace.
        dir.due = dir.equals(top) ? NOW.plus(node.graceOf(dir)) : null;
      }
    }
  }

  private void end(int index, Decision.Keep result, boolean isSpent) {
    sandboxes.set(index, sandboxes.get(index).endedAs(new Sandbox.Ended(result, isSpent)));
  }

  private Sandbox read(Sandbox unread, Plan.Need need) {
    Sandbox sandbox = judge(unread, importer -> true, need.demand(), need.depth());
    Question also = need.also();
    for (int i = 0; i < sandbox.members().size(); i++) {
      if (sandbox.trees().get(i).lacks(Question.AGE)) {
        sandbox = read(sandbox, i, Question.AGE, Instant.MIN);
      }
      if (also == Question.SIZE || also == Question.AGE) {
        sandbox = read(sandbox, i, Question.AGE, Instant.MAX);
      }
      if (also != null && sandbox.trees().get(i).lacks(also)) {
        sandbox = read(sandbox, i, also, Instant.MAX);
      }
    }
    return sandbox;
  }

  private Sandbox judge(Sandbox unread, Predicate<BytePath> goes, Demand demand, Depth depth) {
    KeepRules rules = new KeepRules(goal, goes);
    Sandbox sandbox = unread;
    for (int round = 0;
        rules.judge(sandbox, demand, depth) instanceof Decision.Need need;
        round++) {
      if (round == MOST_ROUNDS * Question.values().length) {
        throw new AssertionError("the rules never have all that they need");
      }
      sandbox = read(sandbox, need.tree(), need.question(), need.youngAfter());
    }
    return sandbox;
  }

  private Sandbox read(Sandbox sandbox, int index, Question question, Instant youngAfter) {
    List<Tree> trees = new ArrayList<>(sandbox.trees());
    trees.set(index, node.read(sandbox, trees.get(index), question, youngAfter));
    Verdict failure = trees.get(index).failure();
    return failure == null ? sandbox.with(trees) : change(sandbox, tree -> tree.failed(failure));
  }

  /** Only the sandboxes that have been asked about can be tied to each other. */
  private void tie(Set<Integer> added) {
    List<Integer> all = new ArrayList<>();
    Set<Dir> known = new HashSet<>();
    for (int i = 0; !added.isEmpty() && i < sandboxes.size(); i++) {
      if (added.contains(i) || sandboxes.get(i).first().knows(Question.TIES)) {
        all.add(i);
        sandboxes.get(i).trees().forEach(tree -> known.add(node.at(tree.path())));
      }
    }
    for (int index : all) {
      sandboxes.set(
          index,
          change(
              sandboxes.get(index),
              tree ->
                  tree.forgetting(OF_LIFE).with(Question.TIES, ties(node.at(tree.path()), known))));
    }
  }

  private static Tree.Ties ties(Dir dir, Set<Dir> known) {
    return new Tree.Ties(
        dir.outer == null ? null : dir.outer.path(),
        known.stream()
            .anyMatch(
                other ->
                    !other.equals(dir)
                        && (dir.contains(other)
                            || other.contains(dir)
                            || dir.mounted.contains(other)
                            || other.mounted.contains(dir))));
  }

  private static Sandbox change(Sandbox sandbox, UnaryOperator<Tree> how) {
    return sandbox.with(sandbox.trees().stream().map(how).toList());
  }
}
