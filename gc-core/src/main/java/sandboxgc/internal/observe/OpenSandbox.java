package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.KeepRules;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SandboxLinks;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * A sandbox whose trees are held by descriptors, so that what is judged is what gets deleted. It
 * asks the {@link KeepRules}, and reads each fact that they need. For one worker.
 */
public final class OpenSandbox implements AutoCloseable {
  /** What a file in a tree, the ledger or a command can change at any moment. */
  private static final Set<Question> RULES =
      Collections.unmodifiableSet(
          EnumSet.complementOf(
              EnumSet.of(
                  Question.PRESENCE,
                  Question.AGE,
                  Question.BACK_OFF,
                  Question.CHANGE_SINCE_PLAN,
                  Question.NO_MOUNTS,
                  Question.LIFE,
                  Question.IMPORTERS,
                  Question.OBSTACLE,
                  Question.OWNER,
                  Question.SIZE,
                  Question.TIES,
                  Question.NOTE)));

  private static final Set<Question> REASONS =
      EnumSet.complementOf(EnumSet.of(Question.OWNER, Question.SIZE, Question.TIES, Question.NOTE));

  private final Observer observer;
  private final KeepRules rules;
  private final List<TreeReader> readers = new ArrayList<>(1);
  private final SandboxLinks links = new SandboxLinks();
  private Sandbox sandbox;

  /** When the oldest answers were read that come before the walk, and those that follow it. */
  private long beforeWalkNanos = System.nanoTime();

  private long afterWalkNanos = beforeWalkNanos;

  /** How long the latest walks took, and when they ended. */
  private long walkNanos;

  private long walkedNanos = beforeWalkNanos;

  private OpenSandbox(
      Observer observer, TreeReader.Setting setting, Sandbox sandbox, Predicate<BytePath> goes) {
    this.observer = observer;
    this.sandbox = sandbox;
    rules = new KeepRules(setting.request().goal(), goes);
    for (Tree tree : sandbox.trees()) {
      readers.add(new TreeReader(observer, setting, this, tree));
    }
  }

  /** Opens a sandbox for the planner, which sees to the mounts between sandboxes itself. */
  static OpenSandbox toPlan(
      Observer observer,
      KeepSources sources,
      Sandbox sandbox,
      @Nullable Directory parent,
      Heartbeat heartbeat) {
    return new OpenSandbox(
        observer,
        new TreeReader.Setting(observer.request(), sources, false, parent, Set.of(), heartbeat),
        sandbox,
        importer -> true);
  }

  /**
   * Opens a sandbox that is about to go, and believes nothing that was read of it before.
   *
   * @param together accepts the trees that go in the same unit
   * @param reaped the cgroups that earlier attempts have removed
   */
  public static OpenSandbox toAct(
      Observer observer,
      Sandbox sandbox,
      Predicate<BytePath> together,
      Set<BytePath> reaped,
      Heartbeat heartbeat) {
    OpenSandbox open =
        new OpenSandbox(
            observer,
            new TreeReader.Setting(
                observer.request(), observer.sources(), true, null, reaped, heartbeat),
            sandbox,
            together);
    open.forget(REASONS);
    return open;
  }

  /** Returns whether a rule other than its life would keep the directory of another deadline. */
  static boolean keeps(Observer observer, Request of, DeadlineRow entry, Heartbeat heartbeat)
      throws SystemException, Setback {
    Predicate<DeadlineRow> hasCome = of.due().mayKill();
    Request request =
        Request.of(Goal.Kind.COLLECT, observer.node(), of.options())
            .taking(
                new Request.DueChoice(
                    Map.of(entry.path(), entry),
                    any ->
                        hasCome.test(any)
                            ? Tree.Deadline.Pull.CHOSEN
                            : Tree.Deadline.Pull.FORBIDDEN,
                    hasCome));
    Inventory inventory = new Inventory(observer.node(), observer.sources(), request);
    Sandbox other =
        inventory.sandboxOf(
            new Inventory.Found(entry.path(), Sandbox.Kind.NAMED, null),
            inventory.treesAround(entry.path(), heartbeat));
    TreeReader.Setting setting =
        new TreeReader.Setting(request, observer.sources(), false, null, Set.of(), heartbeat);
    try (OpenSandbox open = new OpenSandbox(observer, setting, other, importer -> true)) {
      return open.judge(Demand.EXPIRY, KeepRules.Depth.FULL, Question.CGROUP)
              instanceof Decision.Keep keep
          && keep.verdict().outcome().stays();
    }
  }

  /** Reads what a plan needs. A sweep also learns the age of what stays, for its report. */
  void read(Plan.Need need) throws SystemException, Setback {
    Question also = need.also();
    if (also == Question.SIZE) {
      readers.forEach(TreeReader::measureOnTheWay);
    }
    Decision decision = judge(need.demand(), need.depth(), null);
    Reason reason = decision instanceof Decision.Keep keep ? keep.verdict().reason() : null;
    for (int i = 0; i < sandbox.members().size(); i++) {
      // A mount that may hang need not be entered for a tree that is left alone anyway.
      if (rules.goal().kind() == Goal.Kind.SWEEP
          && !sandbox.trees().get(i).isAbsent()
          && sandbox.trees().get(i).lacks(Question.AGE)
          && !((reason == Reason.PAUSED || reason == Reason.EXCLUDED)
              && readers.get(i).open().isMountPoint())) {
        read(i, Question.AGE, Instant.MIN);
      }
      Tree.Age age = sandbox.trees().get(i).age();
      if ((also == Question.SIZE || also == Question.AGE) && age != null && !age.isComplete()) {
        read(i, Question.AGE, Instant.MAX);
      }
      if (also != null
          && sandbox.trees().get(i).lacks(also)
          && !(also == Question.AGE && sandbox.trees().get(i).isAbsent())) {
        read(i, also, Instant.MAX);
      }
    }
  }

  /** Returns that it goes, or the first reason why not. */
  public Decision judge(Demand demand) throws SystemException, Setback {
    WalkHints hints = observer.hintsOf(sandbox);
    BytePath first = sandbox.first().path();
    if (hints != null
        && sandbox.first().age() == null
        && hints.wasOldAndInUse(first, rules.goal().now())) {
      Decision stillInUse = judgeWithoutWalk(demand);
      if (isInUse(stillInUse)) {
        return stillInUse;
      }
      forget(REASONS);
    }
    Decision decision = judge(demand, KeepRules.Depth.FULL, null);
    if (hints != null && isInUse(decision)) {
      hints.noteOldAndInUse(first, rules.goal().now());
    }
    return decision;
  }

  /**
   * Asks the rules as if a walk would find nothing young. Only a reason to keep may be believed.
   */
  private Decision judgeWithoutWalk(Demand demand) throws SystemException, Setback {
    judge(demand, KeepRules.Depth.QUICK, null);
    markWalks(true);
    try {
      return judge(demand, KeepRules.Depth.FULL, Question.IMPORTERS);
    } finally {
      forgetWalks();
    }
  }

  private static boolean isInUse(Decision decision) {
    return decision instanceof Decision.Keep keep
        && (keep.verdict().reason() == Reason.LOCKED || keep.verdict().reason() == Reason.IN_USE);
  }

  /** Returns why no file may be taken out of it, or null. */
  @Nullable Verdict judgeMatch() throws SystemException, Setback {
    Decision decision = rules.judgeMatch(sandbox);
    for (; decision instanceof Decision.Need need; decision = rules.judgeMatch(sandbox)) {
      read(need.tree(), need.question(), need.youngAfter());
    }
    return decision instanceof Decision.Keep keep ? keep.verdict() : null;
  }

  private Decision judge(Demand demand, KeepRules.Depth depth, @Nullable Question until)
      throws SystemException, Setback {
    Decision decision = rules.judge(sandbox, demand, depth);
    while (decision instanceof Decision.Need need && need.question() != until) {

      read(need.tree(), need.question(), need.youngAfter());
      decision = rules.judge(sandbox, demand, depth);
    }
    return decision;
  }

  private void read(int index, Question question, Instant youngAfter)
      throws SystemException, Setback {
    long start = question == Question.AGE ? System.nanoTime() : 0;
    Tree tree = readers.get(index).read(sandbox.trees().get(index), question, youngAfter);
    if (question == Question.AGE) {
      afterWalkNanos = System.nanoTime();
      walkedNanos = afterWalkNanos;
      walkNanos += walkedNanos - start;
    }
    sandbox = sandbox.with(index, tree);
  }

  /** Has these questions read again when the rules next ask them. */
  public void forget(Set<Question> questions) {
    for (int i = 0; i < readers.size(); i++) {
      sandbox = sandbox.with(i, sandbox.trees().get(i).forgetting(questions));
      readers.get(i).forget(questions);
    }
  }

  /** Has every rule read again. */
  public void forgetRules() {
    forget(RULES);
    beforeWalkNanos = System.nanoTime();
    afterWalkNanos = beforeWalkNanos;
  }

  /**
   * Has the rules read again whose answers are stale. A walk is stale once it is older than it
   * took, as after a slow live-command. Returns whether there were any.
   */
  public boolean forgetStaleRules() {
    long now = System.nanoTime();
    if (now - afterWalkNanos > SnapshotCache.SHORTEST_LIFE_NANOS) {
      if (now - walkedNanos > walkNanos) {
        forgetWalks();
      }
      forgetRules();
      return true;
    }
    if (now - beforeWalkNanos > SnapshotCache.SHORTEST_LIFE_NANOS) {
      forget(KeepRules.BEFORE_WALK);
      beforeWalkNanos = now;
      return true;
    }
    return false;
  }

  /** Has the trees walked again for their age. */
  public void forgetWalks() {
    walkNanos = 0;
    markWalks(false);
  }

  private void markWalks(boolean areComplete) {
    for (int i = 0; i < readers.size(); i++) {
      Tree tree = sandbox.trees().get(i);
      Tree.Age age = tree.age();
      if (age != null) {
        sandbox = sandbox.with(i, tree.with(Question.AGE, new Tree.Age(age.times(), areComplete)));
      }
    }
  }

  /** Goes by the newest scan of processes and mounts. Returns whether that is a new one. */
  public boolean followSnapshots(boolean afterUnmounts) throws SystemException, Setback {
    boolean isNew = false;
    for (TreeReader reader : readers) {
      isNew |= reader.followSnapshot(afterUnmounts);
    }
    return isNew;
  }

  public Sandbox sandbox() {
    return sandbox;
  }

  /** Returns the readers of the members, in their order. */
  public List<TreeReader> members() {
    return readers.subList(0, sandbox.members().size());
  }

  /** Returns those of these processes that will be gone once the sandbox's cgroups are reaped. */
  List<Integer> dyingAmong(List<Integer> pids, Heartbeat heartbeat)
      throws SystemException, Setback {
    List<Integer> dying = new ArrayList<>();
    for (TreeReader reader : readers) {
      for (TreeCgroups.Bound bound : reader.cgroups()) {
        dying.addAll(bound.cgroup().dyingAmong(pids, heartbeat));
      }
    }
    return dying;
  }

  /** Returns whether a member may kill what is in this cgroup. */
  boolean kills(BytePath cgroup) throws SystemException, Setback {
    for (TreeReader reader : members()) {
      if (reader.cgroups().stream()
          .anyMatch(bound -> bound.cgroup().mayKill() && bound.cgroup().path().equals(cgroup))) {
        return true;
      }
    }
    return false;
  }

  SandboxLinks links() {
    return links;
  }

  boolean has(BytePath path) {
    return sandbox.trees().stream().anyMatch(tree -> tree.path().equals(path));
  }

  Options options() {
    return observer.optionsOf(sandbox);
  }

  @Override
  public void close() {
    readers.forEach(TreeReader::close);
  }
}
