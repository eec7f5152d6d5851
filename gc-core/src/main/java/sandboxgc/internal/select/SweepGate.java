package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Rules.Urge;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.remove.Gate;
import sandboxgc.internal.watchdog.Workers;

/**
 * Judges each doomed sandbox once more, on the descriptor that the engine is about to delete
 * through.
 */
final class SweepGate implements Gate {
  private static final long WALK_HOLDS_NANOS = 1_000_000_000;

  /** How the trees are taken. */
  enum Order {
    /** Side by side: all are old, and too few for the brake. */
    TOGETHER,
    /** One at a time, for the brake. */
    IN_TURN,
    /** One at a time, and only while a budget or the disk asks for more. */
    ON_DEMAND
  }

  /** {@code otherwise} stands if no budget or pressure turns out to want the sandbox. */
  private record Expected(Candidate candidate, Finding finding, Verdict otherwise) {}

  private final Sweeper sweeper;
  private final Inspector inspector;
  private final RemovalQuota demand;
  private final ProtectedPaths protection;
  private final Sweeper.Scope scope;
  private final Order order;
  private final Casualties casualties;
  private final long judgedNanos;
  private final Map<BytePath, Expected> expected = new HashMap<>();
  private final Map<BytePath, Finding> admitted = new ConcurrentHashMap<>();

  SweepGate(
      Sweeper sweeper,
      Inspector inspector,
      RemovalQuota demand,
      ProtectedPaths protection,
      Sweeper.Scope scope,
      Order order,
      long judgedNanos) {
    this.sweeper = sweeper;
    this.inspector = inspector;
    this.demand = demand;
    this.protection = protection;
    this.scope = scope;
    this.order = order;
    casualties = new Casualties(sweeper.engine().host().files(), demand);
    this.judgedNanos = judgedNanos;
  }

  void expect(Candidate candidate, Finding finding, Verdict otherwise) {
    expected.put(candidate.path(), new Expected(candidate, finding, otherwise));
  }

  /** Returns the finding by which a tree was let through, or null. */
  @Nullable Finding admitted(BytePath path) {
    return admitted.get(path);
  }

  @Override
  public @Nullable Verdict admit(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    BytePath path = claim.path();
    Expected before = requireNonNull(expected.get(path));
    if (claim.isAbsent()) {
      // Somebody else has removed it since it was counted.
      demand.budget().gone(path);
    }
    if (order != Order.TOGETHER) {
      casualties.count(heartbeat);
    }
    Urge urge = order == Order.ON_DEMAND ? demand.urgeFor(claim, heartbeat) : Urge.AGE;
    if (urge == null) {
      return demand.isUnderPressure() && !claim.isAbsent()
          ? Verdict.kept(
              requireNonNull(before.otherwise().reason()),
              "removing it would free nothing on this filesystem")
          : before.otherwise();
    }
    // A tree that its deadline doomed has not been walked, and the deadline may have been cancelled
    // since.
    boolean walked =
        System.nanoTime() - judgedNanos < WALK_HOLDS_NANOS
            && requireNonNull(before.finding().facts()).deadline() == null;
    Finding now =
        inspector.inspect(
            before.candidate(),
            claim,
            spared(path, heartbeat),
            sweeper.deadlines().hold(claim, heartbeat),
            urge,
            walked ? Inspector.Depth.TOP : Inspector.Depth.UNTIL_KEPT,
            heartbeat);
    if (!now.isDoomed()) {
      return now.verdict();
    }
    Verdict held =
        claim.isTrash()
            ? null
            : sweeper.estate().unattended(demand.isDryRun()).admit(claim, heartbeat);
    held = held != null || claim.isTrash() ? held : demand.brake();
    held = held != null ? held : scope.objection(path);
    if (held != null) {
      return held;
    }
    demand.expect(claim, heartbeat);
    casualties.admitted(claim);
    admitted.put(
        path,
        now.changed().isAfter(before.finding().changed()) || urge == Urge.BUDGET
            ? now
            : before.finding());
    return null;
  }

  private @Nullable Verdict spared(BytePath path, Heartbeat heartbeat) throws SystemException {
    Verdict pause = sweeper.markers().pause(path.parent(), heartbeat);
    String objection = Engine.objection(path, protection, sweeper.estate());
    return pause != null || objection == null
        ? pause
        : Verdict.kept(Reason.EXCLUDED, "it is protected: " + objection);
  }

  @Override
  public List<BoundCgroup> companions(BytePath tree) {
    return sweeper.deadlines().companions(tree);
  }

  @Override
  public void gone(Result result) {
    casualties.gone(result.path());
    demand.gone(result.path());
  }

  /** Counts the last removals that failed part-way, once the engine is done. */
  void finish(Workers workers) {
    workers.call(
        heartbeat -> {
          casualties.count(heartbeat);
          return true;
        });
  }
}
