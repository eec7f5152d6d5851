package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.KeepRules;
import sandboxgc.internal.decide.Plan;
import sandboxgc.internal.decide.Planner;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Question;
import sandboxgc.internal.model.RemovedLinks;
import sandboxgc.internal.model.Rows;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.TreeSize;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Location;

/**
 * The sandboxes of one request, and what is known of them. It plans, and reads what the plan needs,
 * until it needs nothing. Every command that only reads ends here; a run goes on to act.
 */
public final class Survey {
  /** Bounds the memory of a dry run over files with many hard links. */
  private static final int MOST_FORESEEN_FILES = 200_000;

  private final Observer observer;
  private final List<Sandbox> sandboxes;
  private final Map<String, Disk> disks = new HashMap<>();

  private Survey(Observer observer, List<Inventory.Found> found) {
    this.observer = observer;
    sandboxes = observer.inventory().sandboxesOf(found);
    for (RootScan root : observer.roots()) {
      disks.merge(
          root.swept().disk(),
          new Disk(root.usage(), root.swept().isUnderPressure(), root.stopped()),
          (one, other) -> one.stopped() != null || !other.isUnderPressure() ? one : other);
    }
  }

  /**
   * Takes resolved paths that were named, by hand or by their deadlines.
   *
   * @param nested for a named path, the named paths that were folded into it
   * @param disk the directory whose filesystem they are to relieve, or null
   */
  public static Survey ofPaths(
      Node node,
      KeepSources sources,
      Request request,
      Set<BytePath> paths,
      Map<BytePath, List<BytePath>> nested,
      @Nullable RootScan disk) {
    KeepSources named = sources.withNamed(paths);
    return new Survey(
        new Observer(node, named, named, request, Stream.ofNullable(disk).toList(), nested),
        paths.stream().map(path -> new Inventory.Found(path, Sandbox.Kind.NAMED, disk)).toList());
  }

  /** Takes all that lies in these roots, and the due directories that lie in none of them. */
  public static Survey ofRoots(
      Node node, KeepSources sources, Request request, List<RootScan> roots, List<BytePath> due) {
    List<BytePath> directories = new ArrayList<>();
    for (RootScan scan : roots) {
      directories.add(scan.root().path());
      // In a sweep inside a sandbox, the deadlines of its companions count too.
      sources.roots().wayTo(scan.root().path()).stream()
          .filter(sources::mayHaveCompanions)
          .forEach(sandbox -> directories.add(sandbox.parent()));
    }
    KeepSources named = sources.withNamed(Set.copyOf(due));
    KeepSources snapshot = named.snapshotAround(directories);
    List<Inventory.Found> found = new ArrayList<>();
    for (RootScan scan : roots) {
      Map<BytePath, Instant> deadlines = snapshot.deadlines().dueBelow(scan.root().path());
      found.addAll(scan.found(deadlines, request.goal().now()));
      found.addAll(scan.unlistedTrash(deadlines, request.goal().now(), node, sources.table()));
    }
    if (roots.stream().anyMatch(scan -> !scan.root().tables().isEmpty())) {
      // Each table of a path finds its trash, its deadlines and what is set aside.
      Set<BytePath> taken = new HashSet<>();
      found.stream().filter(Survey::isRuledByFinder).forEach(one -> taken.add(one.path()));
      found.removeIf(one -> !isRuledByFinder(one) && !taken.add(one.path()));
    }
    Set<Location> places = new HashSet<>();
    if (!due.isEmpty()) {
      found.forEach(one -> places.add(sources.table().locate(one.path())));
    }
    for (BytePath path : due) {
      if (places.add(sources.table().locate(path))) {
        found.add(new Inventory.Found(path, Sandbox.Kind.NAMED, null));
      }
    }
    Request approved = withTrashApproved(request, found);
    Survey survey =
        new Survey(new Observer(node, named, snapshot, approved, roots, Map.of()), found);
    survey.splitByDeadlines();
    return survey;
  }

  private static boolean isRuledByFinder(Inventory.Found found) {
    return found.kind() == Sandbox.Kind.MATCHED
        || (AsideDirectory.isLocation(found.path())
            && requireNonNull(found.root()).root().choosesOriginOf(found.path()));
  }

  /** An earlier run of the same plan may have been cut short. */
  private static Request withTrashApproved(Request request, List<Inventory.Found> found) {
    Map<BytePath, Result> approved = request.goal().approved();
    if (approved == null) {
      return request;
    }
    Map<BytePath, Result> byStem = new HashMap<>();
    approved.forEach(
        (path, row) -> byStem.put(path.parent().resolve(Trash.stemFor(path.name())), row));
    Map<BytePath, Result> more = new HashMap<>(approved);
    for (Inventory.Found one : found) {
      BytePath path = one.path();
      Result row =
          Trash.isTrash(path.name())
              ? byStem.get(path.parent().resolve(Trash.stemOf(path.name())))
              : null;
      if (row != null) {
        more.putIfAbsent(path, row);
      }
    }
    return request.planned(request.identities(), more);
  }

  private void splitByDeadlines() {
    read(sandbox -> sandbox.members().size() > 1, Question.DEADLINES);
    List<Sandbox> parts = new ArrayList<>(sandboxes.size());
    sandboxes.forEach(sandbox -> parts.addAll(sandbox.splitByDeadline(goal().now())));
    sandboxes.clear();
    sandboxes.addAll(parts);
  }

  /** Returns a plan that needs nothing more. */
  public Plan plan() {
    return plan(Set.of());
  }

  /** Plans what is left after a part of a plan has been carried out. */
  public Plan planTheRestOf(Plan earlier) {
    return plan(earlier.hopeless()).withReasonsOf(earlier);
  }

  private Plan plan(Set<Plan.Lack> hopeless) {
    Plan plan = Planner.plan(goal(), sandboxes, disks, hopeless);
    for (; !plan.needs().isEmpty(); plan = Planner.plan(goal(), sandboxes, disks, hopeless)) {
      observer.read(sandboxes, plan.needs());
    }
    return plan;
  }

  /** Reads one more fact about the members of these sandboxes. */
  public void read(Predicate<Sandbox> wanted, Question question) {
    List<Plan.Need> needs = new ArrayList<>();
    for (int i = 0; i < sandboxes.size(); i++) {
      if (wanted.test(sandboxes.get(i))) {
        needs.add(new Plan.Need(i, Demand.EXPIRY, KeepRules.Depth.QUICK, question));
      }
    }
    observer.read(sandboxes, needs);
  }

  /** Returns a row for each member, of what would become of it. */
  public Map<BytePath, Result> foresee(Plan plan) {
    Set<BytePath> counted = new HashSet<>();
    for (Plan.Unit unit : plan.units()) {
      for (int index : unit.sandboxes()) {
        if (observer.optionsOf(sandboxes.get(index)).countBytes()
            && ((Decision.Go) plan.decisions().get(index)).action() == Action.DELETE) {
          counted.add(sandboxes.get(index).first().path());
        }
      }
    }
    read(sandbox -> counted.contains(sandbox.first().path()), Question.SIZE);
    RemovedLinks links = new RemovedLinks(MOST_FORESEEN_FILES);
    Map<BytePath, Result> going = new HashMap<>();
    for (Plan.Unit unit : plan.units()) {
      for (int index : unit.sandboxes()) {
        Sandbox sandbox = sandboxes.get(index);
        Decision.Go go = (Decision.Go) plan.decisions().get(index);
        sandbox
            .members()
            .forEach(tree -> going.put(tree.path(), foresee(sandbox, tree, go, links)));
      }
    }
    return rows(plan, going);
  }

  private Result foresee(Sandbox sandbox, Tree tree, Decision.Go go, RemovedLinks links) {
    Options options = observer.optionsOf(sandbox);
    Verdict absence = tree.presence().absence();
    if (absence != null) {
      return absence.and(tree.note()).on(tree.path(), options);
    }
    Verdict verdict =
        switch (go.action()) {
          case UNMOUNT -> Verdict.of(Outcome.WOULD_UNMOUNT, "");
          case DELETE -> Verdict.of(Outcome.WOULD_REMOVE, go.why());
          case SET_ASIDE ->
              Verdict.of(Outcome.WOULD_REMOVE, go.why())
                  .and("it would be set aside for " + Durations.format(sandbox.grace()));
        };
    TreeSize size = go.action() == Action.DELETE ? tree.size() : TreeSize.NOTHING;
    boolean counts = options.countBytes();
    return new Result(
        tree.path(),
        verdict.outcome(),
        null,
        verdict.and(tree.note()).detail(),
        List.of(),
        tree.mounts(),
        counts ? size.entries() : null,
        counts
            ? size.freeableBytes()
                + links.freedWith(size).values().stream().mapToLong(TreeSize.Links::bytes).sum()
            : null,
        null,
        go.action(),
        go.motive());
  }

  /** Returns a row for each member, in order: one of these, or else what the plan says. */
  public Map<BytePath, Result> rows(Plan plan, Map<BytePath, Result> known) {
    Map<BytePath, Result> rows = new LinkedHashMap<>();
    for (int i = 0; i < sandboxes.size(); i++) {
      Sandbox sandbox = sandboxes.get(i);
      BytePath carrier = plan.carriers().get(i);
      for (Tree tree : sandbox.members()) {
        BytePath subject =
            carrier != null && !known.containsKey(tree.path()) ? carrier : tree.path();
        Result row = known.get(subject);
        if (row == null) {
          Verdict absence = tree.presence().absence();
          boolean isGone = absence != null && sandbox.members().size() > 1;
          Verdict verdict =
              isGone
                  ? requireNonNull(absence)
                  : plan.decisions().get(i) instanceof Decision.Keep keep
                      ? keep.on(subject)
                      : Verdict.kept(Reason.INTERRUPTED, "the run was stopped");
          row = withPartsThatGo(verdict, tree, known).on(subject, observer.optionsOf(sandbox));
        }
        rows.put(
            tree.path(), subject.equals(tree.path()) ? row : Rows.nested(tree.path(), row, null));
      }
    }
    return rows;
  }

  /** The deadline for which a tree has waited may have ended in this very run. */
  private static Verdict withPartsThatGo(Verdict verdict, Tree tree, Map<BytePath, Result> known) {
    Verdict noted = verdict;
    for (Tree.Deadline deadline :
        verdict.reason() == Reason.SCHEDULED ? tree.deadlines() : List.<Tree.Deadline>of()) {
      Result part = known.get(deadline.path());
      if (deadline.place() == Tree.Deadline.Place.INSIDE
          && part != null
          && !part.outcome().stays()) {
        noted = noted.and(part.path() + " goes in this run");
      }
    }
    return noted;
  }

  /** Notes how an attempt has ended, or what it has learnt. */
  public void update(int index, Sandbox sandbox) {
    sandboxes.set(index, sandbox);
  }

  public void update(String disk, Disk measured) {
    disks.put(disk, measured);
  }

  public List<Sandbox> sandboxes() {
    return Collections.unmodifiableList(sandboxes);
  }

  public Map<String, Disk> disks() {
    return Collections.unmodifiableMap(disks);
  }

  public Goal goal() {
    return observer.request().goal();
  }

  public Observer observer() {
    return observer;
  }
}
