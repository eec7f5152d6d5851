package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.AgentDirectories;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.AllocMounts;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.roots.Roots;

/** Finds what the markers, patterns, deadlines, layouts and agents say of one open tree. */
final class KeepFacts {
  private final OpenTree tree;
  private final Tree.State state;
  private final KeepSources sources;
  private final Heartbeat heartbeat;
  private Surroundings around;
  private @Nullable Boolean hasTellingName;
  private boolean mayHavePins = true;

  KeepFacts(OpenTree tree, Tree.State state, KeepSources sources, Heartbeat heartbeat) {
    this.tree = tree;
    this.state = state;
    this.sources = sources;
    this.heartbeat = heartbeat;
    around = new Surroundings(tree, sources, heartbeat);
  }

  @Nullable Verdict pause(boolean dryRun) throws SystemException {
    for (RootPosition position : around.positions()) {
      if (position.root().options().dryRun() && !dryRun && !position.isRuledByAnotherTable()) {
        return Verdict.kept(Reason.PAUSED, "dry-run is set for the root " + position.root().path());
      }
    }
    return sources.markers().pause(around.directoriesAbove(), heartbeat);
  }

  @Nullable Verdict protection() {
    return sources.protection(tree.path(), around.positions());
  }

  @Nullable Verdict exclude() throws SystemException {
    for (RootPosition position : around.positions()) {
      Verdict verdict = Excludes.find(tree, position, heartbeat);
      if (verdict != null) {
        return verdict;
      }
    }
    return null;
  }

  /**
   * No policy takes another table's sandbox along. A deadline does, unless that table is in a dry
   * run.
   */
  @Nullable Verdict otherTable(Request request) throws SystemException {
    for (RootPosition position : around.positions()) {
      if (state != Tree.State.PRESENT
          || position.root().tables().isEmpty()
          || !position.mayHoldOwnSandboxes()) {
        continue;
      }
      boolean isDue =
          request.goal().kind() == Goal.Kind.COLLECT
              || around.deadlines().own().stream()
                  .anyMatch(own -> !own.due().isAfter(request.goal().now()));
      boolean isOnTrial = position.root().options().dryRun() && !request.options().dryRun();
      BytePath inner =
          isDue && !isOnTrial
              ? null
              : new OtherTables(sources.host().userId(), heartbeat).sandboxIn(tree, position);
      if (inner != null) {
        return isDue
            ? Verdict.kept(Reason.PAUSED, "dry-run is set for the table of " + inner)
            : Verdict.kept(Reason.EXCLUDED, "it contains " + inner + ", which another table rules");
      }
    }
    return null;
  }

  /**
   * Asks the ledger, and looks for markers in so many levels of the tree and of the sandboxes in
   * it; with one, also above it.
   */
  @Nullable Verdict pin(boolean byHand, int levels) throws SystemException {
    List<Markers.Kind> kinds = byHand ? List.of(Markers.Kind.PIN) : List.of(Markers.Kind.values());

    // A hung mount must stay removable by hand.
    MountRow cover = sources.table().visibleAt(tree.path()).row();
    boolean alsoInMount = !byHand || !hasServer(cover);
    Markers markers = sources.markers();
    mayHavePins = mayHavePins && sources.pins().mayBeAny();
    Verdict verdict = mayHavePins ? sources.pins().on(tree, around, levels > 1, heartbeat) : null;
    // A removal by hand will list the tree anyway, and on a local disk that shows any marker.
    boolean lists = levels > 1 || (byHand && !hasServer(cover));
    if (verdict == null && (!lists || mayHaveMarkerOrAgent())) {
      verdict = markers.within(tree, BytePath.of(""), kinds, levels, alsoInMount, heartbeat);
    }
    verdict = verdict != null ? verdict : markerInMountAtAlias(kinds, levels);
    for (BytePath bind : AllocMounts.targetsOf(tree.path(), sources.table())) {
      try (OpenTree task = sources.open(bind, heartbeat)) {
        verdict =
            verdict != null
                ? verdict
                : new KeepFacts(task, state, sources, heartbeat).pin(byHand, levels);
      }
    }
    for (BytePath allocation : around.boundAllocations()) {
      List<BytePath> way = Ancestors.andSelf(allocation).toList();
      verdict = verdict != null ? verdict : sources.pins().above(way, heartbeat);
      verdict = verdict != null ? verdict : markers.pin(way, heartbeat);
    }
    for (BytePath inner : around.inside(!byHand)) {
      if (verdict == null && !(byHand && mayHang(tree.path().resolve(inner)))) {
        verdict = markers.within(tree, inner, kinds, levels, alsoInMount, heartbeat);
      }
    }
    return verdict != null || levels > 1
        ? verdict
        : markers.pin(around.directoriesAbove(), heartbeat);
  }

  /** Returns the verdict if a marker keeps one of these paths, which were named beside the tree. */
  @Nullable Verdict markerOfNested(List<BytePath> nested) throws SystemException {
    for (BytePath named : nested) {
      BytePath inner =
          sources.views().pathsOf(named).stream()
              .filter(path -> path.startsWith(tree.path()))
              .findFirst()
              .orElse(null);
      Verdict verdict =
          inner == null || mayHang(inner)
              ? null
              : sources
                  .markers()
                  .within(
                      tree,
                      inner.relativeTo(tree.path()),
                      List.of(Markers.Kind.PIN),
                      Markers.LEVELS,
                      !hasServer(sources.table().visibleAt(tree.path()).row()),
                      heartbeat);
      if (verdict != null) {
        return verdict;
      }
    }
    return null;
  }

  /** Without propagation, a mount on the top shows at only one of the tree's paths. */
  private @Nullable Verdict markerInMountAtAlias(List<Markers.Kind> kinds, int levels)
      throws SystemException {
    List<BytePath> paths = sources.views().pathsOf(tree.path());
    for (BytePath alias : paths.subList(1, paths.size())) {
      MountRow cover = sources.table().visibleAt(alias).row();
      if (cover.target().equals(alias) && !hasServer(cover)) {
        try (OpenTree other = OpenTree.open(sources.host().files(), alias, null, heartbeat)) {
          Verdict verdict =
              sources.markers().within(other, BytePath.of(""), kinds, levels, true, heartbeat);
          if (verdict != null) {
            return verdict;
          }
        } catch (SystemException failure) {
          // Another user may have bound the filesystem where we may not search.
          if (!failure.errno().isDenied()) {
            throw failure;
          }
        }
      }
    }
    return null;
  }

  /** An overlay hangs when one of its layers does. */
  private static boolean hasServer(MountRow mount) {
    return mount.mayHang() || mount.type().equals("overlay");
  }

  /** Few trees have either, and one listing of their top levels shows that sooner than a search. */
  private boolean mayHaveMarkerOrAgent() throws SystemException {
    if (hasTellingName == null) {
      Directory top = tree.ownFiles().top();
      hasTellingName =
          top == null
              || tree.isMountPoint()
              || tree.ownTmpfs() != null
              || top.mayHaveName(TellingNames.ALL, AgentDirectories.LEVELS + 1, heartbeat);
    }
    return hasTellingName;
  }

  /** Where files go one by one, a pin in the tree keeps only what lies below that pin. */
  @Nullable Verdict pinAbove() throws SystemException {
    Verdict verdict = sources.pins().above(around.directoriesAbove(), heartbeat);
    return verdict != null ? verdict : sources.markers().pin(around.directoriesAbove(), heartbeat);
  }

  /** Returns whether a path in the tree lies in a mount of the tree's that has a server. */
  private boolean mayHang(BytePath inner) {
    return tree.mountPoints().stream()
        .anyMatch(
            point -> inner.startsWith(point) && sources.table().visibleAt(point).row().mayHang());
  }

  /** Returns the directories above the tree that a landmark would make sandboxes. */
  List<BytePath> foldersAbove() {
    List<BytePath> folders = new ArrayList<>(0);
    for (RootPosition position : around.positions()) {
      RootPosition at = RootPosition.of(position.root());
      for (BytePath name :
          position.needsLandmark()
              ? position.path().parent().relativeTo(at.path()).components()
              : List.<BytePath>of()) {
        at = at.down(name);
        if (at.needsLandmark()) {
          folders.add(at.path());
        }
      }
    }
    return folders;
  }

  @Nullable Verdict layout() throws SystemException {
    for (Surroundings.Sandbox sandbox : around.sandboxes()) {
      ManagedRoot root = sandbox.root();
      String live = root.layout().liveness(sources.host(), root.path(), sandbox.path());
      if (live != null) {
        return sandbox.named(Verdict.kept(Reason.LIVE, live));
      }
    }
    return null;
  }

  @Nullable Verdict veto() throws SystemException {
    Predicate<BytePath> isLive = sources.veto();
    for (BytePath path : isLive == null ? Set.<BytePath>of() : around.knownPaths()) {
      heartbeat.at("ask the agent about", path);
      try {
        if (requireNonNull(isLive).test(path)) {
          return Verdict.kept(Reason.LIVE, "the agent says that " + path + " is live");
        }
      } catch (Exception failure) {
        // Other languages throw checked exceptions from a lambda too.
        return Verdict.kept(Reason.LIVE, "the agent's veto failed: " + failure);
      }
    }
    return null;
  }

  @Nullable Verdict listed(boolean recordsOrphans) throws SystemException {
    List<Surroundings.Sandbox> listable = around.listable();
    for (Surroundings.Sandbox sandbox : listable) {
      boolean isPod = sandbox.root().layout().hasPods();
      boolean knownOrphan = isPod && sources.orphans().has(sandbox.path());
      Verdict verdict = listed(sandbox, knownOrphan, LiveList::has);
      if (verdict != null) {
        if (knownOrphan && verdict.reason() == Reason.LIVE && recordsOrphans) {
          sources.orphans().forget(sandbox.path());
        }
        return sandbox.named(verdict);
      }
    }
    if (listable.isEmpty() || around.positions().size() == 1) {
      return null;
    }
    // The root may lie in a job of an outer root. A listed path in there may be any inner job's.
    for (Surroundings.Sandbox above : around.outsideThePatterns()) {
      if (listable.stream().noneMatch(other -> other.root().equals(above.root()))) {
        Verdict verdict = listed(above, false, LiveList::names);
        if (verdict != null) {
          return above.named(verdict);
        }
      }
    }
    return null;
  }

  private @Nullable Verdict listed(
      Surroundings.Sandbox sandbox, boolean knownOrphan, LiveList.Test test) {
    ManagedRoot root = sandbox.root();
    Verdict verdict = sources.lists().check(root, sandbox.path(), knownOrphan, test, heartbeat);
    for (ManagedRoot table : root.tables()) {
      ManagedRoot placed = table.at(root.path(), table.layout());
      verdict =
          verdict != null
              ? verdict
              : sources.lists().check(placed, sandbox.path(), false, test, heartbeat);
    }
    return verdict;
  }

  /**
   * A pod that is not due waits until kubelet has had its time. Like any age, that is the swept
   * root's to say, if it is a root of pods.
   */
  @Nullable Verdict pod(boolean goesByAge, @Nullable ManagedRoot swept, boolean recordsOrphans)
      throws SystemException {
    for (Surroundings.Sandbox sandbox : around.sandboxes()) {
      if (sandbox.root().layout().hasPods()) {
        ManagedRoot ofAge = swept != null && swept.layout().hasPods() ? swept : sandbox.root();
        Verdict verdict =
            new PodRules(sources, sandbox.root(), sandbox.path(), heartbeat)
                .check(goesByAge ? ofAge.given() : null, !recordsOrphans);
        if (verdict != null) {
          return sandbox.named(verdict);
        }
      }
    }
    return null;
  }

  /** Returns what the removal of a pod leaves for the operator to do, or "". */
  String leftToOperator() throws SystemException {
    for (RootPosition position : around.positions()) {
      if (position.isSandbox() && position.root().layout().hasPods()) {
        return new PodRules(sources, position.root(), position.path(), heartbeat).leftToOperator();
      }
    }
    return "";
  }

  /** Looks for an agent's directory that no configuration names, around the tree and in it. */
  @Nullable Verdict agent() throws SystemException {
    int known = around.positions().size();
    sources.recognise(tree.path(), heartbeat);
    Verdict verdict = null;
    if (sources.roots().positionsOf(tree.path()).size() > known) {
      around = new Surroundings(tree, sources, heartbeat);
      verdict = protection();
      verdict = verdict != null ? verdict : layout();
    }
    return verdict != null || tree.isAbsent() ? verdict : holdsAgent();
  }

  /** Above an agent's sandboxes, the other rules have judged each of them. */
  private @Nullable Verdict holdsAgent() throws SystemException {
    if (sources.force()
        || tree.isTrash()
        || !mayHaveMarkerOrAgent()
        || Roots.hasAgent(
            around.positions().stream().filter(RootPosition::mayHoldSandboxes).toList())) {
      return null;
    }
    String held =
        tree.searchOwnFiles(
            new AgentDirectories(sources.host(), sources.table(), heartbeat)::heldBy);
    return held == null
        ? null
        : Verdict.kept(Reason.EXCLUDED, held + "; if that agent is retired, use rm --force");
  }

  @Nullable Verdict movedDeadline(MovedDeadlines moved) throws SystemException {
    return moved.on(tree, around, heartbeat);
  }

  Deadlines.Related relatedDeadlines() throws SystemException {
    return around.deadlines();
  }

  /** Returns the deadlines that bear on it. One whose directory is gone may still be the run's. */
  List<Tree.Deadline> deadlines(Request.DueChoice choice) throws SystemException {
    Deadlines.Related bearing = around.deadlines();
    DeadlineRow chosen = choice.entries().get(tree.path());
    boolean isStale = chosen != null && !Deadlines.isSetOn(chosen, tree);
    List<Tree.Deadline> all = new ArrayList<>(0);
    BiConsumer<DeadlineRow, Tree.Deadline.Place> add =
        (entry, place) ->
            all.add(
                new Tree.Deadline(
                    entry.path(),
                    entry.due(),
                    place,
                    // The trash and the cgroup of a tree that is gone need not wait.
                    isStale && entry.equals(chosen)
                        ? Tree.Deadline.Pull.CHOSEN
                        : pullOf(entry, choice),
                    sources.others().leftToAgent(entry)));
    if (isStale) {
      add.accept(requireNonNull(chosen), Tree.Deadline.Place.OWN);
    } else {
      bearing.own().forEach(entry -> add.accept(entry, Tree.Deadline.Place.OWN));
      bearing.above().forEach(entry -> add.accept(entry, Tree.Deadline.Place.ABOVE));
      bearing.inside().forEach(inner -> add.accept(inner.entry(), Tree.Deadline.Place.INSIDE));
    }
    return all.isEmpty() ? List.of() : all;
  }

  private static Tree.Deadline.Pull pullOf(DeadlineRow entry, Request.DueChoice choice) {
    Tree.Deadline.Pull pull = choice.pull().apply(entry);
    return pull == Tree.Deadline.Pull.ALLOWED
            && AsideDirectory.isLocation(entry.path())
            && entry.due().equals(AsideDirectory.describe(entry.path(), null).until())
        ? Tree.Deadline.Pull.GRACE
        : pull;
  }

  /** A deadline on a parent says nothing of a sandbox that was made in it later. */
  @Nullable Verdict newSandbox() throws SystemException {
    for (Surroundings.Sandbox sandbox : around.sandboxes()) {
      BytePath relative = sandbox.relative();
      if (relative != null
          && !sandbox.isTheTree()
          && around.deadlines().inside().stream().noneMatch(in -> in.relative().equals(relative))) {
        for (DeadlineRow own : around.deadlines().own()) {
          try (OpenTree inner = sources.open(sandbox.path(), heartbeat)) {
            FileStatus top = inner.ownFiles().status();
            if (top != null
                && requireNonNullElse(top.born(), top.changed()).isAfter(own.scheduled())) {
              return Verdict.kept(
                  Reason.YOUNG, sandbox.path() + " was made after the deadline was set");
            }
          }
        }
      }
    }
    return null;
  }

  @Nullable Verdict otherConfiguration() {
    return sources.others().leftToDaemon(around.positions());
  }

  /** Returns the sandboxes and scheduled directories in it, whose locks count too. */
  List<BytePath> inside() throws SystemException {
    return around.inside(true).stream().map(inner -> tree.path().resolve(inner)).toList();
  }

  /**
   * Returns whether a marker, a pattern, a deadline or an agent forbids even an empty directory to
   * go.
   */
  boolean holdsLeftover(Instant now) throws SystemException {
    return pause(false) != null
        || protection() != null
        || exclude() != null
        || pin(false, 1) != null
        || around.deadlines().all().stream().anyMatch(entry -> entry.due().isAfter(now))
        || layout() != null
        || veto() != null;
  }
}
