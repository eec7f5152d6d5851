package sandboxgc.internal.mount;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.UnmountPlan.Action;
import sandboxgc.internal.mount.UnmountPlan.Step;

/**
 * Makes one tree's {@link UnmountPlan} by simulating the kernel: what each step uncovers, and which
 * copies it unmounts too.
 */
final class UnmountPlanner {
  /** Of two mounts on one parent, the shallower hides the deeper, so it is unmounted first. */
  private static final Comparator<Mount> UNCOVERING_ORDER =
      Comparator.comparingInt(mount -> mount.target().length());

  private enum Stage {
    UNCOVER,
    EMPTY,
    UNMOUNT
  }

  private record Visit(Stage stage, Mount mount) {}

  private final MountIndex mountIndex;
  private final BytePath tree;
  private final boolean lazy;

  private final Mount base;
  private final List<Mount> direct = new ArrayList<>();
  private final List<Mount> throughOtherViews = new ArrayList<>();
  private final Map<Location, List<Mount>> byCoveredPlace = new HashMap<>();
  private final Set<Mount> gone = new HashSet<>();
  private final Set<Mount> isolated = new HashSet<>();
  // When an unmount takes a copy from under its cover, the cover drops into the copy's place.
  // A place is named by the mount that had it at first.
  private final Map<Mount, Mount> occupants = new HashMap<>();
  private final Map<Mount, Mount> places = new HashMap<>();
  private final List<Step> steps = new ArrayList<>();
  private final List<Mount> oneWayCopies = new ArrayList<>();

  private UnmountPlanner(
      MountIndex mountIndex, BytePath tree, boolean lazy, Predicate<BytePath> isGone) {
    this.mountIndex = mountIndex;
    this.tree = tree;
    this.lazy = lazy;

    base = mountIndex.table().holding(tree);
    for (Mount top : inOrder(mountIndex.mountsOn(tree))) {
      if (mountIndex.treesOver(top).stream().anyMatch(isGone)) {
        continue;
      }
      (base.equals(top.parent()) ? direct : throughOtherViews).add(top);
      for (Mount mount : top.subtree()) {
        byCoveredPlace.computeIfAbsent(mount.coveredPlace(), any -> new ArrayList<>(1)).add(mount);
      }
    }
  }

  /**
   * A copy in a slave mount may be known to be ours only while its original exists. If it needs
   * steps of its own, these come first, so that a run that is cut short can be finished.
   */
  static UnmountPlan plan(
      MountIndex mountIndex, BytePath tree, boolean lazy, Predicate<BytePath> isGone) {
    UnmountPlanner trial = new UnmountPlanner(mountIndex, tree, lazy, isGone);
    if (mountIndex.treesOver(trial.base).contains(tree)) {
      return new UnmountPlan.Unsafe(
          Verdict.kept(
              Reason.EXPORTED,
              trial.base + " leads to the tree, and also sits in it through a bind mount"));
    }
    UnmountPlan plan = trial.plan(List.of());
    if (plan instanceof UnmountPlan.Unsafe unsafe) {
      return trial.withDetachable(unsafe);
    }
    List<Mount> builtOnFiles = trial.builtOnFiles();
    if (trial.oneWayCopies.isEmpty() && builtOnFiles.isEmpty()) {
      return plan;
    }
    UnmountPlanner second = new UnmountPlanner(mountIndex, tree, lazy, isGone);
    UnmountPlan reordered =
        trial.oneWayCopies.isEmpty()
            ? second.planStartingWith(builtOnFiles)
            : second.plan(trial.oneWayCopies);
    return reordered instanceof UnmountPlan.Steps ? reordered : plan;
  }

  private UnmountPlan withDetachable(UnmountPlan.Unsafe unsafe) {
    // Deleting the tree would not take a mount whose mount point is outside it.
    if (unsafe.verdict().reason() != Reason.PROPAGATES
        || mountIndex.mountsOn(tree).stream().anyMatch(mountIndex::isAdopted)) {
      return unsafe;
    }
    List<Mount> all = new ArrayList<>();
    direct.forEach(top -> all.addAll(top.subtree()));
    for (Mount top : throughOtherViews) {
      if (!belongsToTree(top)) {
        return foreignMount(top);
      }
      all.addAll(top.subtree());
    }
    return new UnmountPlan.Unsafe(unsafe.verdict(), all);
  }

  /**
   * Returns the overlays, images and FUSE mounts that a path reaches, newest first. Each keeps the
   * older mounts busy that hold its files.
   */
  private List<Mount> builtOnFiles() {
    List<Mount> found = new ArrayList<>(0);
    if (direct.size() == 1 && direct.get(0).children().isEmpty()) {
      return found;
    }
    MountTable table = mountIndex.table();
    for (Mount top : direct) {
      for (Mount mount : top.subtree()) {
        if (mount.row().isBuiltOnFiles()
            && table.visibleAt(mount.target()).equals(mount)
            && !liesInMountThatMayHang(mount)) {
          found.add(mount);
        }
      }
    }
    found.sort(Comparator.comparingInt(table::positionOf).reversed());
    return found;
  }

  private boolean liesInMountThatMayHang(Mount mount) {
    Mount above = requireNonNull(mount.parent());
    while (!above.equals(base) && !above.row().mayHang()) {
      above = requireNonNull(above.parent());
    }
    return !above.equals(base);
  }

  private UnmountPlan planStartingWith(List<Mount> mounts) {
    for (Mount mount : mounts) {
      Mount lowest = mount;
      while (lowest.coversParent()) {
        lowest = requireNonNull(lowest.parent());
      }
      Mount parent = requireNonNull(lowest.parent());
      if (!isVacant(lowest) && !parent.equals(base) && !isolated.contains(parent)) {
        isolateUnlessCopiesNeedSpread(parent, false);
      }
      UnmountPlan.Unsafe unsafe = takeDown(lowest);
      if (unsafe != null) {
        return unsafe;
      }
    }
    return plan(List.of());
  }

  private UnmountPlan plan(List<Mount> first) {
    for (Mount top : direct) {
      // A remaining mount can be hidden until the copy of an earlier mount has gone.
      UnmountPlan.Unsafe unsafe = null;
      for (int i = 0; unsafe == null && i < first.size(); i++) {
        Mount copy = first.get(i);
        unsafe = isVacant(copy) || !isReachable(copy) ? null : takeDownLeftOver(copy);
      }
      unsafe = unsafe != null ? unsafe : takeDown(top);
      if (unsafe != null) {
        return unsafe;
      }
    }
    for (Mount top : throughOtherViews) {
      UnmountPlan.Unsafe unsafe = isVacant(top) ? null : takeDownLeftOver(top);
      if (unsafe != null) {
        return unsafe;
      }
    }
    return new UnmountPlan.Steps(steps);
  }

  /**
   * A mount that sits on the tree through a bind mount would make rmdir(2) fail, so it is unmounted
   * too, if it is ours.
   */
  private UnmountPlan.@Nullable Unsafe takeDownLeftOver(Mount top) {
    if (!belongsToTree(top)) {
      return foreignMount(top);
    }
    if (!isReachable(top)) {
      return new UnmountPlan.Unsafe(
          Verdict.kept(
              Reason.PROPAGATES,
              top + " is hidden, and cannot be unmounted without reaching outside"));
    }
    Mount view = requireNonNull(top.parent());
    // If the tree was named through the slave mount, these are the originals, so they come last.
    if (mountIndex.receives(view, base) && !mountIndex.receives(base, view)) {
      oneWayCopies.add(top);
    }
    return takeDown(top);
  }

  /**
   * Accepts a propagated copy, a mount made at the tree's path before that was covered, and an
   * adopted one.
   */
  private boolean belongsToTree(Mount top) {
    Mount view = requireNonNull(top.parent());
    boolean sends = mountIndex.receives(base, view);
    boolean receives = mountIndex.receives(view, base);
    return (sends && receives)
        || (sends && top.subtree().stream().allMatch(this::hasOriginal))
        || (receives && top.subtree().stream().allMatch(this::wasReceived))
        || top.target().startsWith(tree)
        || mountIndex.isAdopted(top);
  }

  private static UnmountPlan.Unsafe foreignMount(Mount top) {
    return new UnmountPlan.Unsafe(
        Verdict.kept(
            Reason.EXPORTED, top + " sits on a directory of the tree through a bind mount of it"));
  }

  /** The original may lie outside, if the copy sits in a bind of that place. */
  private boolean hasOriginal(Mount copy) {
    return mountIndex.isCopyOfAnother(copy)
        || onSamePlace(copy).stream()
            .anyMatch(
                mount -> !mount.equals(copy) && mount.row().source().equals(copy.row().source()));
  }

  /**
   * A copy can outlast its original, as when a mount has spread into the copy alone. It is still a
   * slave then, so its filesystem stays mounted elsewhere.
   */
  private boolean wasReceived(Mount copy) {
    return copy.row().master() != 0 || hasOriginal(copy);
  }

  private boolean isReachable(Mount top) {
    Mount visible = mountIndex.table().holding(top.target());
    while (gone.contains(visible)) {
      visible = requireNonNull(visible.parent());
    }
    return visible.equals(top.parent());
  }

  /** Iterative, because mounts can be stacked many thousands deep. */
  private UnmountPlan.@Nullable Unsafe takeDown(Mount top) {
    Deque<Visit> visits = new ArrayDeque<>(List.of(new Visit(Stage.UNCOVER, top)));
    while (!visits.isEmpty()) {
      Visit visit = visits.pop();
      Mount mount = visit.stage() == Stage.UNCOVER ? occupant(visit.mount()) : visit.mount();
      if (gone.contains(mount)) {
        continue;
      }
      switch (visit.stage()) {
        case UNCOVER -> {
          visits.push(new Visit(Stage.EMPTY, mount));
          pushAll(visits, remainingOn(mount).stream().filter(Mount::coversParent).toList());
        }
        case EMPTY -> empty(mount, visits);
        case UNMOUNT -> {
          Mount outside = outsideMountHitBy(mount);
          if (outside != null) {
            return new UnmountPlan.Unsafe(
                Verdict.kept(
                    Reason.PROPAGATES, "unmounting " + mount + " would also unmount " + outside));
          }
          unmount(mount);
        }
      }
    }
    return null;
  }

  private void empty(Mount mount, Deque<Visit> visits) {
    List<Mount> children = remainingOn(mount);
    visits.push(new Visit(Stage.UNMOUNT, mount));
    if (children.isEmpty()) {
      return;
    }
    boolean detach = lazy && mount.row().mayHang();
    if (!isolated.contains(mount)) {
      isolateUnlessCopiesNeedSpread(mount, detach);
    }
    if (!detach) {
      pushAll(visits, children);
    }
  }

  /**
   * Isolating also guards peers in namespaces that are out of sight, so it is the rule. The
   * exception is where no mount outside the tree would be hit and the tree's own copies need the
   * unmounts to spread.
   */
  private void isolateUnlessCopiesNeedSpread(Mount top, boolean always) {
    List<Mount> subtree = top.subtree();
    boolean spreads = false;
    boolean harms = false;
    boolean helps = false;
    for (Mount mount : subtree.subList(1, subtree.size())) {
      if (!gone.contains(mount) && parentOf(mount).row().peerGroup() != 0) {
        spreads = true;
        harms = harms || outsideMountHitBy(mount) != null;
        helps = helps || !copiesOf(mount).isEmpty();
      }
    }
    if (spreads && (always || harms || !helps)) {
      steps.add(new Step(Action.ISOLATE, top));
      isolated.addAll(subtree);
    }
  }

  private void unmount(Mount mount) {
    boolean bare = remainingOn(mount).isEmpty();
    List<Mount> copies = copiesOf(mount);
    steps.add(new Step(bare ? Action.UNMOUNT : Action.DETACH, mount));
    gone.addAll(bare ? List.of(mount) : mount.subtree());
    // One copy can sit on another.
    for (int left = -1; left != copies.size(); ) {
      left = copies.size();
      copies.removeIf(this::takeAlong);
    }
  }

  /** The kernel spares a copy that has a mount in it, but not one that is merely covered. */
  private boolean takeAlong(Mount copy) {
    List<Mount> remaining = remainingOn(copy);
    if (!remaining.stream().allMatch(Mount::coversParent)) {
      return false;
    }
    gone.add(copy);
    for (Mount above : remaining) {
      Mount cover = occupant(above);
      Mount place = placeOf(copy);
      occupants.put(above, copy);
      occupants.put(place, cover);
      places.put(cover, place);
    }
    return true;
  }

  private Mount occupant(Mount place) {
    return occupants.getOrDefault(place, place);
  }

  private Mount placeOf(Mount mount) {
    return places.getOrDefault(mount, mount);
  }

  private Mount parentOf(Mount mount) {
    return requireNonNull(placeOf(mount).parent());
  }

  private boolean isVacant(Mount place) {
    return gone.contains(occupant(place));
  }

  private boolean spreads(Mount mount) {
    Mount parent = parentOf(mount);
    return parent.row().peerGroup() != 0 && !isolated.contains(parent);
  }

  /** Returns a mount outside the tree that unmounting this one would take along, or null. */
  private @Nullable Mount outsideMountHitBy(Mount mount) {
    return spreads(mount)
        ? mountIndex.firstReached(
            placeOf(mount), other -> !mountIndex.treesOver(other).contains(tree))
        : null;
  }

  /** Returns the tree's other mounts that an unmount of this one spreads to. */
  private List<Mount> copiesOf(Mount mount) {
    List<Mount> copies = new ArrayList<>(0);
    if (spreads(mount)) {
      Mount place = placeOf(mount);
      for (Mount other : onSamePlace(place)) {
        if (!isVacant(other) && mountIndex.spreads(place, other)) {
          copies.add(occupant(other));
        }
      }
    }
    return copies;
  }

  private List<Mount> onSamePlace(Mount mount) {
    return byCoveredPlace.getOrDefault(mount.coveredPlace(), List.of());
  }

  /** Returns the places on a mount that are still taken. */
  private List<Mount> remainingOn(Mount mount) {
    List<Mount> remaining = inOrder(mount.children());
    remaining.removeIf(this::isVacant);
    return remaining;
  }

  private static void pushAll(Deque<Visit> visits, List<Mount> mounts) {
    for (int i = mounts.size() - 1; i >= 0; i--) {
      visits.push(new Visit(Stage.UNCOVER, mounts.get(i)));
    }
  }

  /** Among equals, the later row lies on top. */
  private static List<Mount> inOrder(List<Mount> mounts) {
    List<Mount> ordered = new ArrayList<>(mounts);
    Collections.reverse(ordered);
    ordered.sort(UNCOVERING_ORDER);
    return ordered;
  }
}
