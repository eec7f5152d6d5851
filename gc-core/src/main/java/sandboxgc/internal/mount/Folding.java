package sandboxgc.internal.mount;

import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import sandboxgc.BytePath;

/** Folds nested paths to remove into the outermost of them, so that no mount is planned twice. */
public final class Folding {
  private Folding() {}

  /**
   * Maps each distinct path, in the order given, to the tree whose outcome it shares. Nesting is by
   * name, and also by location, where two paths reach one filesystem through different mounts.
   */
  public static Map<BytePath, BytePath> fold(Collection<BytePath> paths, MountTable table) {
    Map<BytePath, BytePath> treeOf = new LinkedHashMap<>();
    if (areSiblings(paths)) {
      paths.forEach(path -> treeOf.put(path, path));
      return treeOf;
    }
    Set<BytePath> given = new HashSet<>(paths);
    for (BytePath path : paths) {
      BytePath outermost = path;
      for (BytePath above = path.parent(); !above.equals(BytePath.ROOT); above = above.parent()) {
        if (given.contains(above)) {
          outermost = above;
        }
      }
      treeOf.put(path, outermost);
    }
    LocationIndex index = new LocationIndex(table, mountedFirst(treeOf.values(), table));
    treeOf.replaceAll(
        (path, tree) -> Objects.requireNonNullElse(index.treeHolding(table.locate(tree)), tree));
    return treeOf;
  }

  /** That is the usual case, and no entry of a directory lies in another. */
  private static boolean areSiblings(Collection<BytePath> paths) {
    return paths.stream().map(BytePath::parent).distinct().limit(2).count() == 1;
  }

  /** Of two paths to one directory, only the one that has the mounts under it can unmount them. */
  private static Set<BytePath> mountedFirst(Collection<BytePath> trees, MountTable table) {
    Set<BytePath> mounted = new HashSet<>();
    for (MountRow row : table.rows()) {
      BytePath path = row.target();
      while (mounted.add(path)) {
        path = path.parent();
      }
    }
    Set<BytePath> ordered = new LinkedHashSet<>();
    trees.stream().filter(mounted::contains).forEach(ordered::add);
    ordered.addAll(trees);
    return ordered;
  }
}
