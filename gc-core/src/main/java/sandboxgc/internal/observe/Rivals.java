package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.KeepRules;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Planner;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * Watches the sandboxes that a plan keeps, where a budget or {@code keep-newest} makes others go
 * for their sake. If one vanishes or shrinks, the planner is asked again. Thread-safe.
 */
public final class Rivals {
  private static final long LIFE_TIMES_COST = 10;
  private static final long NANOS_FOR_AN_ENTRY = 5_000;
  private static final long POLL_NANOS = 2_000_000;

  private static final Verdict OUTDATED =
      Verdict.kept(Reason.LIMIT, "other sandboxes have gone or shrunk since the plan was made");

  private final Observer observer;
  private final Plan plan;
  private final List<Sandbox> sandboxes;
  private final List<Sandbox> current;
  private final Map<String, Disk> disks;
  private final List<Integer> watched = new ArrayList<>();
  private final Map<Integer, Sandbox> changed = new ConcurrentHashMap<>();
  private final AtomicBoolean isReading = new AtomicBoolean();
  private volatile Plan latest;
  private volatile long readNanos;
  private volatile long costNanos;

  /** When the worker that reads has last made progress. */
  private volatile long readingNanos = System.nanoTime();

  /** {@code readNanos} is when the survey's oldest facts about these sandboxes were read. */
  public Rivals(Survey survey, Plan plan, long readNanos) {
    this.plan = plan;
    this.readNanos = readNanos;
    latest = plan;
    observer = survey.observer();
    sandboxes = new ArrayList<>(survey.sandboxes());
    current = new ArrayList<>(sandboxes);
    disks = new HashMap<>(survey.disks());
    // The plan has allowed for what this run deletes inside a sandbox.
    Set<BytePath> enclosing =
        sandboxes.stream()
            .map(Sandbox::enclosing)
            .filter(Objects::nonNull)
            .collect(Collectors.toSet());
    long entries = 0;
    for (int i = 0; i < sandboxes.size(); i++) {
      Sandbox sandbox = sandboxes.get(i);
      if (competes(sandbox)
          && sandbox.ended() == null
          && sandbox.members().stream().noneMatch(tree -> enclosing.contains(tree.path()))
          && plan.decisions().get(i) instanceof Decision.Keep keep
          && keep.verdict().outcome() == Outcome.KEPT
          && keep.verdict().reason() != Reason.EXCLUDED) {
        watched.add(i);
        entries += 1 + (isSized(sandbox) ? sandbox.first().size().entries() : 0);
      }
    }
    costNanos = entries * NANOS_FOR_AN_ENTRY;
  }

  private static boolean competes(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return root != null && sandbox.kind() == Sandbox.Kind.MATCHED && root.policy().hasRivals();
  }

  /** Returns whether other sandboxes have a say in how this one goes. */
  public static boolean bearOn(Sandbox sandbox, Decision.Go go) {
    boolean losesGrace = go.action() == Action.DELETE && !sandbox.grace().isZero();
    return competes(sandbox)
        && (go.motive() == Motive.BUDGET
            || (losesGrace && isSized(sandbox))
            || requireNonNull(sandbox.root()).policy().keepNewest() > 0);
  }

  private static boolean isSized(Sandbox sandbox) {
    SweptRoot root = sandbox.root();
    return root != null && root.policy().maxSize() != null;
  }

  /** Returns why a sandbox is no longer to go as it was planned, or null. */
  public @Nullable Verdict objection(int index, Sandbox sandbox, Heartbeat heartbeat) {
    if (watched.isEmpty()) {
      return null;
    }
    refresh(observer.optionsOf(sandbox).timeout().toNanos(), heartbeat);
    Plan now = latest;
    if (!now.needs().isEmpty()) {
      return OUTDATED;
    }
    Decision decision = now.decisions().get(index);
    if (decision instanceof Decision.Keep keep) {
      return keep.verdict().reason() == Reason.NEWEST ? keep.verdict() : OUTDATED;
    }
    Decision.Go planned = (Decision.Go) plan.decisions().get(index);
    return ((Decision.Go) decision).action() == planned.action() ? null : OUTDATED;
  }

  /** One worker reads, and the others wait for it unless it hangs. */
  private void refresh(long patienceNanos, Heartbeat heartbeat) {
    while (true) {
      long start = System.nanoTime();
      long life = Math.max(SnapshotCache.SHORTEST_LIFE_NANOS, LIFE_TIMES_COST * costNanos);
      if (start - readNanos < life) {
        return;
      }
      if (isReading.compareAndSet(false, true)) {
        readingNanos = start;
        try {
          readAll(heartbeat);
        } finally {
          costNanos = System.nanoTime() - start;
          readNanos = start + costNanos;
          isReading.set(false);
        }
        return;
      }
      if (start - readingNanos > patienceNanos) {
        return;
      }
      heartbeat.sleep(POLL_NANOS);
    }
  }

  private void readAll(Heartbeat heartbeat) {
    for (int index : watched) {
      Sandbox before = sandboxes.get(index);
      Sandbox now = read(before, heartbeat);
      if (presentIn(now) < presentIn(before) || now.bytes() < before.bytes()) {
        changed.put(index, now);
      } else {
        changed.remove(index);
      }
      current.set(index, settled(now));
    }
    if (changed.isEmpty()) {
      latest = plan;
    } else {
      List<Sandbox> all = new ArrayList<>(current);
      all.addAll(newcomers(heartbeat));
      latest = Planner.plan(observer.request().goal(), all, disks, plan.hopeless());
    }
  }

  /** On a busy node, new jobs take the room that others have left. */
  private List<Sandbox> newcomers(Heartbeat heartbeat) {
    Set<BytePath> known = new HashSet<>();
    sandboxes.forEach(sandbox -> sandbox.members().forEach(tree -> known.add(tree.path())));
    List<Sandbox> found = new ArrayList<>();
    KeepRules rules = new KeepRules(observer.request().goal(), importer -> true);
    for (RootScan scan : observer.roots()) {
      for (BytePath path :
          scan.root().policy().hasBudget() ? list(scan, heartbeat) : List.<BytePath>of()) {
        if (known.add(path)) {
          Sandbox sandbox = read(newcomer(path, scan.swept()), heartbeat);
          if (!(rules.judge(sandbox, Demand.EXPIRY, KeepRules.Depth.QUICK)
                  instanceof Decision.Keep keep
              && keep.verdict().reason() == Reason.EXCLUDED)) {
            found.add(settled(sandbox));
          }
        }
      }
    }
    return found;
  }

  /** A companion gets the name of its main directory, so that the two count once. */
  private Sandbox newcomer(BytePath path, SweptRoot root) {
    return new Sandbox(
        path.parent().resolve(observer.sources().stemOf(path)),
        Sandbox.Kind.MATCHED,
        List.of(new Tree(path, Tree.State.PRESENT, Tree.Role.MEMBER)),
        root,
        root.disk(),
        Duration.ZERO,
        null,
        null);
  }

  private List<BytePath> list(RootScan scan, Heartbeat heartbeat) {
    try {
      Map<BytePath, Tree.State> all =
          new Discovery(observer.sources().host(), scan.root(), null, heartbeat).found();
      return all.keySet().stream().filter(path -> all.get(path) == Tree.State.PRESENT).toList();
    } catch (SystemException unreadable) {
      return List.of();
    }
  }

  /** Has a sandbox count in a plan, which can no longer take it. */
  private static Sandbox settled(Sandbox sandbox) {
    Decision.Keep keep =
        new Decision.Keep(
            sandbox.first().path(), presentIn(sandbox) == 0 ? Verdict.ABSENT : OUTDATED);
    return sandbox.endedAs(new Sandbox.Ended(keep, false));
  }

  private Sandbox read(Sandbox before, Heartbeat heartbeat) {
    readingNanos = System.nanoTime();
    heartbeat.beat();
    boolean isSized = isSized(before);
    try (OpenSandbox open =
        OpenSandbox.toPlan(observer, observer.sources(), before, null, heartbeat)) {
      open.forget(isSized ? Set.of(Question.PRESENCE, Question.SIZE) : Set.of(Question.PRESENCE));
      open.read(
          new Plan.Need(0, Demand.EXPIRY, KeepRules.Depth.QUICK, isSized ? Question.SIZE : null));
      if (requireNonNull(before.root()).policy().groupBy() == Root.GroupBy.OWNER) {
        open.read(new Plan.Need(0, Demand.EXPIRY, KeepRules.Depth.QUICK, Question.OWNER));
      }
      return open.sandbox();
    } catch (SystemException | Setback unreadable) {
      // A plan counts a sandbox that it cannot read, too.
      return before;
    }
  }

  private static long presentIn(Sandbox sandbox) {
    return sandbox.members().stream().filter(tree -> !tree.isAbsent()).count();
  }

  /** Returns the sandboxes that were found gone or smaller, by their places. */
  public Map<Integer, Sandbox> changed() {
    return changed;
  }

  /** Returns when they were last read. */
  public long readNanos() {
    return readNanos;
  }
}
