package sandboxgc.internal.mount;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The kernel's rules for one mount namespace, written without the product's types. */
final class ModelKernel {
  /** A mount. Paths end in a slash, and are within a filesystem. */
  static final class Node {
    int id;
    int disk;
    String root = "/";
    Node parent;
    String point = "/";
    int group;
    int master;
  }

  /** Where a lookup ends. */
  record Place(Node mount, String path) {}

  final List<Node> mounts = new ArrayList<>();
  private int serial;

  ModelKernel() {
    mounts.add(newFilesystem());
  }

  private Node newFilesystem() {
    Node node = new Node();
    node.id = ++serial;
    node.disk = node.id;
    return node;
  }

  Place lookUp(String path) {
    Place at = new Place(mounts.get(0), "/");
    for (String name : path.split("/", 0)) {
      if (!name.isEmpty()) {
        at = new Place(at.mount(), at.path() + name + "/");
        for (Node over = mountedOn(at); over != null; over = mountedOn(at)) {
          at = new Place(over, over.root);
        }
      }
    }

    return at;
  }

  private Node mountedOn(Place place) {
    return children(place.mount()).stream()
        .filter(child -> child.point.equals(place.path()))
        .findAny()
        .orElse(null);
  }

  List<Node> children(Node parent) {
    return mounts.stream().filter(node -> node.parent == parent).toList();
  }

  List<Node> subtree(Node top) {
    List<Node> all = new ArrayList<>(List.of(top));
    children(top).forEach(child -> all.addAll(subtree(child)));
    return all;
  }

  void mount(String target) {
    attach(List.of(newFilesystem()), lookUp(target));
  }

  void bind(String source, String target, boolean recursive) {
    Place from = lookUp(source);
    List<Node> tree = new ArrayList<>(List.of(from.mount()));
    for (Node child : children(from.mount())) {
      if (recursive && child.point.startsWith(from.path())) {
        tree.addAll(subtree(child));
      }
    }

    List<Node> copy = copy(tree, false);
    copy.get(0).root = from.path();
    attach(copy, lookUp(target));
  }

  private List<Node> copy(List<Node> tree, boolean asSlave) {
    List<Node> copies = new ArrayList<>();
    for (Node original : tree) {
      Node copy = newFilesystem();
      copy.disk = original.disk;
      copy.root = original.root;
      copy.point = original.point;
      copy.parent = copies.isEmpty() ? null : copies.get(tree.indexOf(original.parent));
      copy.group = asSlave ? 0 : original.group;
      copy.master = asSlave ? original.group : original.master;
      copies.add(copy);
    }

    return copies;
  }

  private void attach(List<Node> tree, Place at) {
    List<Node> before = List.copyOf(mounts);
    put(tree, at);
    if (at.mount().group != 0) {
      tree.forEach(this::share);
      spread(tree, at, at.mount().group, false, before);
    }
  }

  /** Copies a tree to the members of a peer group, and on to their slaves. */
  private void spread(List<Node> tree, Place at, int group, boolean asSlave, List<Node> before) {
    List<Node> source = tree;
    for (Node peer : before) {
      if (peer.group == group && peer != at.mount() && at.path().startsWith(peer.root)) {
        source = copy(source, asSlave && source.equals(tree));
        source.forEach(this::share);
        put(source, new Place(peer, at.path()));
      }
    }

    Set<Integer> served = new HashSet<>();
    for (Node slave : before) {
      if (slave.master == group && slave.group != 0 && served.add(slave.group)) {
        spread(source, at, slave.group, true, before);
      } else if (slave.master == group && slave.group == 0 && at.path().startsWith(slave.root)) {
        put(copy(source, true), new Place(slave, at.path()));
      }
    }
  }

  /** A copy that arrives where something is mounted is tucked beneath it. */
  private void put(List<Node> tree, Place at) {
    Node earlier = mountedOn(at);
    Node top = tree.get(0);
    top.parent = at.mount();
    top.point = at.path();
    mounts.addAll(tree);
    if (earlier != null) {
      for (Node over = top; over != null; over = mountedOn(new Place(top, top.root))) {
        top = over;
      }

      earlier.parent = top;
      earlier.point = top.root;
    }
  }

  void share(Node node) {
    node.group = node.group == 0 ? ++serial : node.group;
  }

  void enslave(Node node) {
    int group = node.group;
    node.group = 0;
    if (group != 0 && mounts.stream().anyMatch(peer -> peer.group == group)) {
      node.master = group;
    } else if (group != 0) {
      mounts.stream()
          .filter(slave -> slave.master == group)
          .forEach(slave -> slave.master = node.master);
    }
  }

  /** The same place in each receiver is unmounted too, unless that has children of its own. */
  void unmount(Node node) {
    List<Node> copies = new ArrayList<>();
    for (Node receiver : receivers(node.parent.group)) {
      Optional.ofNullable(mountedOn(new Place(receiver, node.point))).ifPresent(copies::add);
    }
    for (Node gone = node;
        gone != null;
        gone = copies.stream().filter(this::isAtMostCovered).findFirst().orElse(null)) {
      for (Node cover : children(gone)) {
        cover.parent = gone.parent;
        cover.point = gone.point;
      }
      enslave(gone);
      mounts.remove(gone);
      copies.remove(gone);
    }
  }

  private boolean isAtMostCovered(Node node) {
    return children(node).stream().allMatch(child -> child.point.equals(node.root));
  }

  private Set<Node> receivers(int group) {
    Set<Node> all = new LinkedHashSet<>();
    for (Node node : mounts) {
      if (group != 0
          && (node.group == group || node.master == group)
          && all.add(node)
          && node.group != group) {
        all.addAll(receivers(node.group));
      }
    }

    return all;
  }

  private String target(Node node) {
    return node.parent == null
        ? "/"
        : target(node.parent) + node.point.substring(node.parent.root.length());
  }

  /** Returns the rows of mountinfo. */
  List<String> rows() {
    List<String> rows = new ArrayList<>();
    for (Node node : mounts) {
      rows.add(
          "%d %d 0:%d %s %s rw%s%s - tmpfs none rw"
              .formatted(
                  node.id,
                  node.parent == null ? 0 : node.parent.id,
                  node.disk,
                  node.root,
                  target(node),
                  node.group == 0 ? "" : " shared:" + node.group,
                  node.master == 0 ? "" : " master:" + node.master)
              .replaceAll("(?<! )/ ", " "));
    }

    return rows;
  }
}
