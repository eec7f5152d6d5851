package sandboxgc.internal.decide;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Decision.Go;
import sandboxgc.internal.decide.Decision.Keep;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * How the sandboxes that may go depend on each other. One whose files another has mounted goes
 * after that one, a ring of them goes as one unit, and one that lies in another goes with it.
 */
final class Units {
  /** One sandbox, or a ring of them. */
  static final class Unit {
    private final List<Integer> sandboxes;
    private final List<Unit> importers = new ArrayList<>(0);
    private final List<Unit> waiting = new ArrayList<>(0);
    private int importersLeft;
    private boolean isTaken;
    private @Nullable SweptRoot forRoomIn;
    private int turn;
    private boolean isDeletedForSpace;

    private Unit(List<Integer> sandboxes) {
      this.sandboxes = sandboxes;
    }

    List<Integer> sandboxes() {
      return sandboxes;
    }

    /** Returns the units whose files this one has mounted. */
    List<Unit> waiting() {
      return waiting;
    }

    List<Unit> importers() {
      return importers;
    }

    boolean isTaken() {
      return isTaken;
    }
  }

  /** Stands for an importer that is a member of no sandbox, and so never goes. */
  private static final int NEVER = -1;

  private final List<Sandbox> sandboxes;
  private final List<Decision> decisions;
  private final Map<Integer, Unit> bySandbox = new HashMap<>();
  private final List<Unit> all = new ArrayList<>();
  private final List<Unit> taken = new ArrayList<>();
  private final Map<Integer, BytePath> carriers = new HashMap<>();
  private int turns;

  /** The sandbox of each member that is tied to another tree, or may contain sandboxes. */
  private final Map<BytePath, Integer> owners = new HashMap<>();

  private final Map<BytePath, BytePath> containers = new HashMap<>();

  /** Shares the planner's decisions, and changes those that follow from another sandbox's. */
  Units(List<Sandbox> sandboxes, List<Decision> decisions) {
    this.sandboxes = sandboxes;
    this.decisions = decisions;
  }

  void form(List<Integer> candidates) {
    boolean hasMatched = sandboxes.stream().anyMatch(one -> one.kind() == Sandbox.Kind.MATCHED);
    for (int i = 0; i < sandboxes.size(); i++) {
      Sandbox sandbox = sandboxes.get(i);
      for (Tree tree : sandbox.trees()) {
        BytePath within = tree.ties().within();
        if (within != null) {
          containers.put(tree.path(), within);
        }
        if (tree.isMember() && (tree.ties().isTied() || (hasMatched && mayHoldSandboxes(i)))) {
          owners.put(tree.path(), i);
        }
      }
    }
    Map<Integer, Set<Integer>> edges = new HashMap<>();
    for (int index : candidates) {
      for (BytePath importer : importersOf(index).keySet()) {
        int owner = owners.getOrDefault(importer, NEVER);
        if (owner != index && !hasLeft(owner)) {
          edges.computeIfAbsent(index, any -> new HashSet<>()).add(owner);
        }
      }
    }
    Map<Integer, List<Integer>> rings = Rings.of(edges);
    for (int index : candidates) {
      if (!bySandbox.containsKey(index)) {
        Unit unit = new Unit(rings.getOrDefault(index, List.of(index)));
        unit.sandboxes.forEach(member -> bySandbox.put(member, unit));
        all.add(unit);
      }
    }
    edges.forEach((index, ends) -> ends.forEach(end -> link(unitOf(index), bySandbox.get(end))));
    // What lies in a tree waits for that tree's importers too, and must not get ahead of it.
    all.forEach(unit -> unit.waiting.sort(Comparator.comparingInt(this::depth)));
  }

  /** Only a deadline takes a tree together with the sandboxes in it. */
  private boolean mayHoldSandboxes(int index) {
    return sandboxes.get(index).kind() == Sandbox.Kind.NAMED
        || (decisions.get(index) instanceof Go go && go.motive() == Motive.DEADLINE);
  }

  /** Returns whether a unit is taken, and may take other sandboxes along. */
  boolean mayCarry(Unit unit) {
    return unit.isTaken && unit.sandboxes.stream().anyMatch(this::mayHoldSandboxes);
  }

  private static void link(Unit unit, @Nullable Unit importer) {
    if (!unit.equals(importer)) {
      unit.importersLeft++;
      if (importer != null) {
        unit.importers.add(importer);
        importer.waiting.add(unit);
      }
    }
  }

  private Map<BytePath, Verdict> importersOf(int index) {
    List<Tree> trees = sandboxes.get(index).trees();
    if (trees.size() == 1) {
      return trees.get(0).importers();
    }
    Map<BytePath, Verdict> importers = new LinkedHashMap<>();
    trees.forEach(tree -> importers.putAll(tree.importers()));
    return importers;
  }

  private boolean hasLeft(int index) {
    return index != NEVER
        && decisions.get(index) instanceof Keep keep
        && !keep.verdict().outcome().stays();
  }

  private Unit unitOf(int index) {
    return requireNonNull(bySandbox.get(index));
  }

  List<Unit> all() {
    return all;
  }

  /**
   * Returns how many trees around this unit have their turn first. A sandbox that a table matches
   * waits only for those that may go, so that it keeps its place among the oldest of its table.
   */
  int depth(Unit unit) {
    Sandbox sandbox = sandboxes.get(unit.sandboxes.get(0));
    int depth = 0;
    for (BytePath at = containers.get(sandbox.first().path());
        at != null;
        at = containers.get(at)) {
      if (sandbox.kind() != Sandbox.Kind.MATCHED || bySandbox.containsKey(owners.get(at))) {
        depth++;
      }
    }
    return depth;
  }

  /** Returns whether a unit has no importer that stays, and does not follow a tree around it. */
  boolean isFree(Unit unit) {
    return unit.importersLeft == 0 && carrierOf(unit.sandboxes.get(0)) == null;
  }

  /** Returns whether all the importers that still keep a unit are among these. */
  boolean mayBeFreed(Unit unit, Set<Unit> going) {
    return unit.importersLeft
        == unit.importers.stream().filter(other -> !other.isTaken && going.contains(other)).count();
  }

  void noteForRoom(Unit unit, SweptRoot root) {
    unit.forRoomIn = root;
    unit.turn = ++turns;
  }

  void noteDeletedForSpace(Unit unit) {
    unit.isDeletedForSpace = true;
  }

  void take(Unit unit) {
    unit.isTaken = true;
    taken.add(unit);
    unit.waiting.forEach(waiting -> waiting.importersLeft--);
  }

  /**
   * Returns the outermost tree around a sandbox that goes. Failing that, nested deadlines share
   * their fate: the sandbox stays with a tree around it that is due too, and live or stuck.
   */
  private @Nullable BytePath carrierOf(int index) {
    Sandbox sandbox = sandboxes.get(index);
    if (owners.isEmpty() || sandbox.ended() != null || sandbox.first().isAbsent()) {
      return null;
    }
    BytePath going = null;
    BytePath held = null;
    BytePath at = sandbox.first().path();
    for (int hops = 0; !at.equals(BytePath.ROOT) && hops < Short.MAX_VALUE; hops++) {
      at = containers.getOrDefault(at, at.parent());
      Integer owner = owners.get(at);
      Unit unit = owner == null ? null : bySandbox.get(owner);
      if (owner != null && !sandboxes.get(owner).first().isAbsent()) {
        going = unit != null && unit.isTaken && !isDeletedBefore(index, unit) ? at : going;
        held = sandbox.ownDeadline() != null && isDueAndHeld(owner) ? at : held;
      }
    }
    return going != null ? going : bySandbox.containsKey(index) ? held : null;
  }

  /** Returns whether a sandbox was deleted for space before a unit around it was set aside. */
  private boolean isDeletedBefore(int index, Unit around) {
    Unit own = bySandbox.get(index);
    return own != null
        && own.isDeletedForSpace
        && decisions.get(around.sandboxes.get(0)) instanceof Go go
        && go.action() == Action.SET_ASIDE;
  }

  private boolean isDueAndHeld(int index) {
    return sandboxes.get(index).ownDeadline() != null
        && decisions.get(index) instanceof Keep keep
        && Reports.isOverdue(keep.verdict())
        && keep.verdict().reason() != Reason.LIMIT;
  }

  /** Gives each sandbox in a carrier that one's decision, and tells of those that go with it. */
  void carry(IntConsumer goes) {
    for (int i = 0; !owners.isEmpty() && i < sandboxes.size(); i++) {
      BytePath carrier = carrierOf(i);
      if (carrier != null) {
        decisions.set(i, decisions.get(requireNonNull(owners.get(carrier))));
        if (carriers.put(i, carrier) == null && decisions.get(i) instanceof Go) {
          goes.accept(i);
        }
      }
    }
  }

  /** Returns the plan. What has expired and was not taken stays for an importer. */
  Plan toPlan(Map<String, DiskUsage> left, Set<Plan.Lack> hopeless) {
    carry(index -> {});
    for (Unit unit : all) {
      for (int index : unit.sandboxes) {
        if (!unit.isTaken && !carriers.containsKey(index) && decisions.get(index) instanceof Go) {
          decisions.set(index, keptByImporter(index, unit));
        }
      }
    }
    List<Plan.Unit> planned = new ArrayList<>();
    Map<Unit, Integer> places = new HashMap<>();
    Map<BytePath, Integer> ofOtherPart = new HashMap<>();
    for (Unit unit : taken) {
      if (!carriers.containsKey(unit.sandboxes.get(0))) {
        List<Integer> after = new ArrayList<>(0);
        unit.importers.stream().map(places::get).filter(Objects::nonNull).forEach(after::add);
        for (int index : unit.sandboxes) {
          // The parts of a split sandbox are judged by each other, so they are removed in turn.
          Sandbox sandbox = sandboxes.get(index);
          Integer other =
              sandbox.trees().size() == 1 ? null : ofOtherPart.put(sandbox.name(), planned.size());
          if (other != null && other < planned.size()) {
            after.add(other);
          }
        }
        places.put(unit, planned.size());
        planned.add(new Plan.Unit(unit.sandboxes, after, unit.forRoomIn, unit.turn));
      }
    }
    return new Plan(
        List.of(),
        decisions,
        planned,
        carriers,
        carriers.keySet().stream().collect(Collectors.groupingBy(carriers::get)),
        left,
        hopeless);
  }

  /** Prefers an importer outside its ring, since that is what keeps the ring. */
  private Keep keptByImporter(int index, Unit unit) {
    Keep keep = null;
    for (Tree tree : sandboxes.get(index).trees()) {
      for (Map.Entry<BytePath, Verdict> importer : tree.importers().entrySet()) {
        int owner = owners.getOrDefault(importer.getKey(), NEVER);
        Unit other = bySandbox.get(owner);
        boolean stays = owner != index && !hasLeft(owner) && (other == null || !other.isTaken);
        if (stays && (keep == null || !unit.equals(other))) {
          keep = new Keep(tree.path(), importer.getValue());
        }
      }
    }
    return requireNonNull(keep);
  }
}
