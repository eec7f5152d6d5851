package sandboxgc.internal.observe;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.SetAside;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.StepResult;

/** Makes sandboxes of the paths that a way in has found. Their names are parsed here, once. */
record Inventory(Node node, KeepSources sources, Request request) {
  /**
   * A path that may go.
   *
   * @param root the swept root that it lies in, or null
   */
  record Found(BytePath path, Sandbox.Kind kind, @Nullable RootScan root) {}

  /** Returns the sandboxes, in the order of their first paths. */
  List<Sandbox> sandboxesOf(List<Found> all) {
    List<Found> unclear = all.stream().filter(found -> needsLook(found.path())).toList();
    Iterator<StepResult<List<Tree>>> groups =
        node.watchdog()
            .workers(request.options())
            .inspect(unclear, (found, heartbeat) -> treesAround(found.path(), heartbeat))
            .iterator();
    Map<BytePath, Found> unplaced = new HashMap<>();
    Map<BytePath, List<Tree>> around = new HashMap<>();
    Map<BytePath, List<Tree>> setAsideTogether = new HashMap<>();
    for (Found found : unclear) {
      BytePath path = found.path();
      List<Tree> trees = groups.next().orElse(failure -> List.of(alone(path).failed(failure)));
      unplaced.put(path, found);
      around.put(path, trees);
      if (trees.get(0).state() == Tree.State.SET_ASIDE && !request.goal().isByHand()) {
        List<Tree> together =
            setAsideTogether.computeIfAbsent(
                AsideDirectory.stampOf(path), any -> new ArrayList<>());
        for (Tree tree : trees) {
          // As a member, it replaces what its companions have found of it.
          together.removeIf(other -> tree.isMember() && other.path().equals(tree.path()));
          if (together.stream().noneMatch(other -> other.path().equals(tree.path()))) {
            together.add(tree);
          }
        }
        around.put(path, together);
      }
    }
    List<Sandbox> sandboxes = new ArrayList<>(all.size());
    // No tree is a member twice, although a missing one has companions that do not have it.
    for (Found found : all) {
      List<Tree> trees = around.get(found.path());
      if (trees == null) {
        sandboxes.add(sandboxOf(found, List.of(alone(found.path()))));
      } else if (unplaced.containsKey(found.path())) {
        Sandbox sandbox = sandboxOf(found, withMembers(found, trees, unplaced));
        sandbox.members().forEach(member -> unplaced.remove(member.path()));
        sandboxes.add(sandbox);
      }
    }
    return sandboxes;
  }

  private static Tree alone(BytePath path) {
    return new Tree(
        path, Trash.isTrash(path.name()) ? Tree.State.TRASH : Tree.State.PRESENT, Tree.Role.MEMBER);
  }

  /** Returns whether the name alone does not say what the tree is, and what belongs to it. */
  private boolean needsLook(BytePath path) {
    if (Trash.isTrash(path.name())) {
      return isSweep()
          && sources.roots().positionsOf(path).stream().anyMatch(at -> at.sandbox() != null);
    }
    for (RootPosition position : sources.roots().positionsOf(path)) {
      if (position.sandbox() != null
          && (!position.isSandbox()
              || position.needsLandmark()
              || !position.root().companions().isEmpty())) {
        return true;
      }
    }
    return AsideDirectory.isIn(path);
  }

  /** Returns the tree at a path, and then the trees whose rules or life would keep it. */
  List<Tree> treesAround(BytePath path, Heartbeat heartbeat) throws SystemException {
    if (Trash.isTrash(path.name())) {
      return withEnclosing(List.of(alone(path)));
    }
    if (AsideDirectory.isLocation(path)) {
      try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
        if (tree.isAbsent() || AsideDirectory.isOurs(tree.parent(), sources.host().userId())) {
          List<Tree> trees =
              new ArrayList<>(List.of(new Tree(path, Tree.State.SET_ASIDE, Tree.Role.MEMBER)));
          for (BytePath other : sources.setAsideWith(path, heartbeat)) {
            trees.add(new Tree(other, Tree.State.SET_ASIDE, Tree.Role.COMPANION));
          }
          return withEnclosing(trees);
        }
      }
    }
    Map<BytePath, Tree.Role> roles = new LinkedHashMap<>();
    roles.put(path, Tree.Role.MEMBER);
    for (BytePath sibling : sources.groupOf(path, heartbeat)) {
      roles.putIfAbsent(sibling, Tree.Role.COMPANION);
    }
    for (BytePath location : setAsideIn(path, heartbeat)) {
      for (BytePath other : sources.setAsideWith(location, heartbeat)) {
        roles.putIfAbsent(other.parent(), Tree.Role.COMPANION);
      }
    }
    for (BytePath enclosing : sandboxesAround(path)) {
      if (isSweep()) {
        roles.putIfAbsent(enclosing, Tree.Role.ENCLOSING);
      }
      for (BytePath sibling : sources.groupOf(enclosing, heartbeat)) {
        if (!sibling.equals(enclosing)) {
          roles.putIfAbsent(sibling, Tree.Role.COMPANION_OF_ENCLOSING);
        }
      }
    }
    List<Tree> trees = new ArrayList<>();
    roles.forEach((each, role) -> trees.add(new Tree(each, Tree.State.PRESENT, role)));
    for (BytePath above :
        Ancestors.andSelf(path.parent()).filter(AsideDirectory::isLocation).toList()) {
      for (BytePath other : sources.setAsideWith(above, heartbeat)) {
        trees.add(new Tree(other, Tree.State.SET_ASIDE, Tree.Role.COMPANION_OF_ENCLOSING));
      }
    }
    return trees;
  }

  /** What is left over in a sandbox counts for that one's budget. */
  private List<Tree> withEnclosing(List<Tree> leftOver) throws SystemException {
    List<Tree> trees = new ArrayList<>(leftOver);
    BytePath path = trees.get(0).path();
    BytePath place = AsideDirectory.isName(path.parent().name()) ? path.parent() : path;
    for (BytePath enclosing : isSweep() ? sandboxesAround(place) : Set.<BytePath>of()) {
      trees.add(new Tree(enclosing, Tree.State.PRESENT, Tree.Role.ENCLOSING));
    }
    return trees;
  }

  private boolean isSweep() {
    return request.goal().kind() == Goal.Kind.SWEEP;
  }

  private Set<BytePath> sandboxesAround(BytePath path) throws SystemException {
    Set<BytePath> around = new LinkedHashSet<>(0);
    for (RootPosition position : sources.roots().positionsOf(path)) {
      BytePath sandbox = Landmarks.sandboxAround(position, node.files());
      if (sandbox != null && !sandbox.equals(position.path())) {
        around.add(sandbox);
      }
    }
    return around;
  }

  private List<BytePath> setAsideIn(BytePath path, Heartbeat heartbeat) throws SystemException {
    if (!AsideDirectory.isName(path.name())) {
      return List.of();
    }
    try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
      Directory top = tree.top();
      return top == null || !AsideDirectory.isOurs(top, sources.host().userId())
          ? List.of()
          : top
              .list(false, name -> AsideDirectory.isLocation(path.resolve(name)), heartbeat)
              .stream()
              .map(path::resolve)
              .toList();
    }
  }

  /** A companion is a member if the same table found it too. The main tree's name sorts first. */
  private List<Tree> withMembers(Found main, List<Tree> trees, Map<BytePath, Found> found) {
    return trees.stream()
        .map(
            tree -> {
              Found other = found.get(tree.path());
              boolean isMember =
                  other != null
                      && request.goal().kind() != Goal.Kind.UNMOUNT
                      && other.kind() == main.kind()
                      && (main.kind() != Sandbox.Kind.MATCHED
                          || Objects.equals(other.root(), main.root()));
              return tree.role() == Tree.Role.COMPANION && isMember
                  ? tree.as(Tree.Role.MEMBER)
                  : tree;
            })
        .sorted(Comparator.comparing(Tree::role).thenComparing(tree -> tree.path().name()))
        .toList();
  }

  Sandbox sandboxOf(Found found, List<Tree> trees) {
    BytePath path = trees.get(0).path();
    RootScan root = found.root();
    SetAside aside =
        trees.get(0).state() == Tree.State.SET_ASIDE
            ? AsideDirectory.describe(path, graceOfSetAside(path, root))
            : null;
    return new Sandbox(
        path,
        found.kind(),
        trees,
        root == null ? null : root.swept(),
        diskOf(found),
        aside != null
            ? Duration.between(aside.at(), aside.until())
            : graceOf(path, found.kind() == Sandbox.Kind.MATCHED ? root : null),
        aside == null ? null : aside.at(),
        null);
  }

  /** Only a deadline can name a directory on another filesystem than its root's. */
  private String diskOf(Found found) {
    RootScan root = found.root();
    if (root != null && found.kind() != Sandbox.Kind.NAMED) {
      return root.swept().disk();
    }
    String device = sources.table().locate(found.path()).device();
    return root != null && device.equals(sources.table().shownAt(root.root().path()).device())
        ? root.swept().disk()
        : device;
  }

  /** Returns the longest grace of the roots that contain a tree. By hand there is none. */
  private Duration graceOf(BytePath path, @Nullable RootScan finder) {
    Duration longest = Duration.ZERO;
    if (!request.goal().isByHand() && sources.roots().haveGrace()) {
      for (RootPosition position : sources.roots().positionsOf(path)) {
        // By names alone, a file may seem to be an earlier table's directory.
        Root root = position.root().given();
        boolean rules =
            (finder != null
                    && finder.root().tables().stream()
                        .anyMatch(table -> table.given().equals(root)))
                ? finder.root().given().equals(root)
                : !position.isRuledByAnotherTable();
        Duration grace = rules ? root.grace() : null;
        longest = grace != null && grace.compareTo(longest) > 0 ? grace : longest;
      }
    }
    return longest;
  }

  /** Returns today's grace for a tree that is set aside, or null if it keeps the one it got. */
  private @Nullable Duration graceOfSetAside(BytePath location, @Nullable RootScan swept) {
    return swept != null
        ? swept.root().graceAt(location)
        : sources.roots().positionsOf(location).stream()
            .map(position -> position.root().graceAt(position.path()))
            .filter(Objects::nonNull)
            .max(Comparator.naturalOrder())
            .orElse(null);
  }
}
