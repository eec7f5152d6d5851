package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.AllocMounts;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;

/**
 * What the keep rules ask about, beside the tree itself: the directories above it, and the
 * sandboxes and deadlines above and in it. Each is looked up when a rule first asks.
 */
public final class Surroundings {
  /**
   * A sandbox that is, holds or lies in the tree.
   *
   * @param path as seen from its root
   * @param relative the way to it from the tree's top; null if it lies above, or has a mount in the
   *     tree
   */
  public record Sandbox(ManagedRoot root, BytePath path, @Nullable BytePath relative) {
    public boolean isTheTree() {
      return relative != null && relative.length() == 0;
    }

    /** Returns the verdict on this sandbox as one on the tree. */
    public Verdict named(Verdict verdict) {
      return isTheTree() ? verdict : verdict.about(path);
    }
  }

  private static final BytePath HERE = BytePath.of("");

  private final OpenTree tree;
  private final KeepSources sources;
  private final Heartbeat heartbeat;
  private final List<RootPosition> positions;
  private @Nullable List<Sandbox> sandboxes;

  /** The search for the sandboxes fills this too. */
  private final List<Sandbox> setAsideInside = new ArrayList<>(0);

  private Deadlines.@Nullable Related deadlines;
  private List<Deadlines.Inner> setInside = List.of();

  public Surroundings(OpenTree tree, KeepSources sources, Heartbeat heartbeat) {
    this.tree = tree;
    this.sources = sources;
    this.heartbeat = heartbeat;
    positions = sources.roots().positionsOf(tree.path());
  }

  /** Returns where the tree stands in each root that holds it. */
  public List<RootPosition> positions() {
    return positions;
  }

  /** Returns the directories above the tree, through any bind mount and from any root. */
  public Collection<BytePath> directoriesAbove() {
    Collection<BytePath> above = sources.directoriesAbove(tree.path());
    for (RootPosition position : positions) {
      if (!position.path().equals(tree.path())) {
        above = new LinkedHashSet<>(above);
        above.addAll(sources.directoriesAbove(position.path()));
      }
    }
    return above;
  }

  /** Returns the sandboxes, also those that a root's {@code match} leaves out. */
  public List<Sandbox> sandboxes() throws SystemException {
    if (sandboxes == null) {
      List<Sandbox> found = new ArrayList<>(1);
      for (RootPosition position : positions) {
        BytePath sandbox = Landmarks.sandboxAround(position, sources.host().files());
        if (tree.isAbsent() && (sandbox == null || !exists(sandbox))) {
          continue;
        }
        if (sandbox != null) {
          found.add(
              new Sandbox(position.root(), sandbox, sandbox.equals(position.path()) ? HERE : null));
        } else if (Landmarks.mayHoldSandboxes(position)) {
          findSandboxes(position, found);
        }
        Directory top = AsideDirectory.isName(tree.path().name()) ? tree.top() : null;
        if (top != null) {
          findSetAside(top, position);
        }
      }
      boundAllocations().stream()
          .flatMap(allocation -> sources.roots().positionsOf(allocation).stream())
          .filter(RootPosition::isSandbox)
          .forEach(position -> found.add(new Sandbox(position.root(), position.path(), null)));
      sandboxes = found;
    }
    return sandboxes;
  }

  /** Returns the Nomad allocations that have their own mounts in the tree. */
  List<BytePath> boundAllocations() {
    return AllocMounts.ownersOf(tree.mountPoints(), sources.table(), sources.views());
  }

  /** Returns the sandboxes that a list may name. A job can outlive its directory. */
  public List<Sandbox> listable() throws SystemException {
    if (!tree.isAbsent()) {
      List<Sandbox> all = new ArrayList<>(sandboxes());
      for (Sandbox former : formerSandboxes()) {
        // If its name is taken again, a list means the new directory.
        if (!exists(former.path())) {
          all.add(former);
        }
      }
      if (!AsideDirectory.isLocation(tree.path())) {
        all.addAll(mountsThatMayBeSandboxes());
      }
      return all.isEmpty() && !tree.isTrash() ? outsideThePatterns() : all;
    }
    return positions.stream()
        .filter(position -> position.sandbox() != null)
        .map(position -> new Sandbox(position.root(), requireNonNull(position.sandbox()), null))
        .toList();
  }

  /**
   * What somebody names in a root may be a job's or lie in one, though no sweep would choose it.
   */
  List<Sandbox> outsideThePatterns() {
    List<Sandbox> found = new ArrayList<>(1);
    for (RootPosition position : positions) {
      RootPosition at = RootPosition.of(position.root());
      for (BytePath name : position.path().relativeTo(at.path()).components()) {
        at = at.down(name);
        if (!at.mayHoldSandboxes() && !AsideDirectory.isLocation(position.path())) {
          found.add(
              new Sandbox(at.root(), at.path(), at.path().equals(position.path()) ? HERE : null));
        }
      }
    }
    return found;
  }

  /**
   * Returns the sandboxes that the tree is, lies in or holds, and that are set aside, by their old
   * paths.
   */
  private List<Sandbox> formerSandboxes() throws SystemException {
    var unused = sandboxes();
    List<Sandbox> former = new ArrayList<>(setAsideInside);
    for (RootPosition position : tree.isAbsent() ? List.<RootPosition>of() : positions) {
      BytePath location =
          Ancestors.andSelf(position.path())
              .filter(AsideDirectory::isLocation)
              .findFirst()
              .orElse(null);
      RootPosition top = location == null ? null : position.root().originOf(location);
      RootPosition origin =
          top == null ? null : top.along(position.path().relativeTo(requireNonNull(location)));
      BytePath around = origin == null ? null : origin.sandbox();
      if (around != null) {
        former.add(new Sandbox(position.root(), around, null));
      }
      if (origin != null
          && Landmarks.mayHoldSandboxes(origin)
          && !Landmarks.isSandbox(tree.parent(), origin)) {
        findSandboxes(origin, former);
      }
    }
    return former;
  }

  /** Takes a directory that may be one of those in which trees are set aside. */
  private List<Sandbox> findSetAside(Directory aside, RootPosition position)
      throws SystemException {
    for (BytePath name : aside.list(true, any -> true, heartbeat)) {
      BytePath location = position.path().resolve(name);
      RootPosition origin =
          AsideDirectory.isLocation(location) ? position.root().originOf(location) : null;
      if (origin != null && origin.isSandbox()) {
        setAsideInside.add(
            new Sandbox(
                origin.root(), origin.path(), aside.path().resolve(name).relativeTo(tree.path())));
      }
      if (origin != null
          && Landmarks.mayHoldSandboxes(origin)
          && !Landmarks.isSandbox(aside, origin)) {
        aside.searchChild(name, child -> findSandboxes(child, origin, setAsideInside));
      }
    }
    return setAsideInside;
  }

  /** In a root with landmarks, any mount may be a sandbox, and none is entered to find out. */
  private List<Sandbox> mountsThatMayBeSandboxes() throws SystemException {
    List<Sandbox> mounts = new ArrayList<>(0);
    for (BytePath point : tree.mountPoints()) {
      BytePath relative = point.relativeTo(tree.path());
      for (RootPosition position : positions) {
        RootPosition at = position.along(relative);
        if (at.needsLandmark() && isInNone(at, sandboxes())) {
          mounts.add(new Sandbox(at.root(), at.path(), relative));
        }
      }
    }
    return mounts;
  }

  private static boolean isInNone(RootPosition at, List<Sandbox> sandboxes) {
    return sandboxes.stream()
        .noneMatch(one -> one.root().equals(at.root()) && at.path().startsWith(one.path()));
  }

  /** Takes the tree's position. The sandboxes on its own tmpfs count too. */
  private void findSandboxes(RootPosition position, List<Sandbox> found) throws SystemException {
    tree.searchAllOwn(
        (top, way) -> {
          BytePath relative = way.stream().reduce(HERE, BytePath::resolve);
          RootPosition at = position.along(relative);
          if (isInNone(at, found)) {
            if (at.needsLandmark() && Landmarks.isIn(top, at)) {
              found.add(new Sandbox(at.root(), at.path(), relative));
            } else if (Landmarks.mayHoldSandboxes(at)) {
              findSandboxes(top, at, found);
            }
          }
          return null;
        });
  }

  private List<Sandbox> findSandboxes(
      Directory directory, RootPosition position, List<Sandbox> found) throws SystemException {
    for (BytePath name : directory.list(true, any -> true, heartbeat)) {
      RootPosition below = position.down(name);
      if (AsideDirectory.isName(name)) {
        directory.searchChild(name, aside -> findSetAside(aside, below));
      } else if (Landmarks.isSandbox(directory, below)) {
        found.add(
            new Sandbox(
                below.root(),
                below.path(),
                directory.path().resolve(name).relativeTo(tree.path())));
      } else if (Landmarks.mayHoldSandboxes(below)) {
        directory.searchChild(name, child -> findSandboxes(child, below, found));
      }
    }
    return found;
  }

  /** Returns the deadlines, without those inside whose directory is gone. */
  public Deadlines.Related deadlines() throws SystemException {
    if (deadlines == null) {
      Deadlines.Related all =
          tree.isAbsent() || tree.isTrash() ? Deadlines.Related.NONE : sources.deadlines().on(tree);
      List<Deadlines.Inner> present = new ArrayList<>(0);
      for (Deadlines.Inner inner : all.inside()) {
        // A job can outlive its directory, and the rules must see what would be killed.
        CgroupBinding cgroup = inner.entry().cgroup();
        if ((cgroup != null && cgroup.kill()) || exists(tree.path().resolve(inner.relative()))) {
          present.add(inner);
        }
      }
      setInside = all.inside();
      deadlines = new Deadlines.Related(all.own(), all.above(), present);
    }
    return deadlines;
  }

  /** Returns the deadlines that were set inside, wherever their directories are now. */
  List<DeadlineRow> deadlinesSetInside() throws SystemException {
    var unused = deadlines();
    return setInside.stream().map(Deadlines.Inner::entry).toList();
  }

  /** What a mount may cover is taken to exist. */
  private boolean exists(BytePath path) throws SystemException {
    if (tree.mountPoints().stream().anyMatch(path::startsWith)) {
      return true;
    }
    try (OpenTree inner = sources.open(path, heartbeat)) {
      return !inner.isAbsent();
    }
  }

  /** Returns the ways from the tree's top to the sandboxes and scheduled directories in it. */
  public List<BytePath> inside(boolean alsoScheduled) throws SystemException {
    List<BytePath> inside = new ArrayList<>(0);
    for (List<Sandbox> kind : List.of(sandboxes(), formerSandboxes())) {
      for (Sandbox sandbox : kind) {
        if (sandbox.relative() != null && !sandbox.isTheTree()) {
          inside.add(sandbox.relative());
        }
      }
    }
    if (alsoScheduled) {
      deadlines().inside().forEach(inner -> inside.add(inner.relative()));
    }
    return inside;
  }

  /**
   * Returns every path by which an agent may know the tree, or a sandbox or deadline in or above
   * it.
   */
  public Set<BytePath> knownPaths() throws SystemException {
    Set<BytePath> paths =
        new LinkedHashSet<>(tree.isTrash() ? List.of() : sources.views().pathsOf(tree.path()));
    (tree.isAbsent() ? sandboxes() : listable()).forEach(sandbox -> paths.add(sandbox.path()));
    deadlines().inside().forEach(inner -> paths.add(inner.entry().path()));
    return paths;
  }
}
