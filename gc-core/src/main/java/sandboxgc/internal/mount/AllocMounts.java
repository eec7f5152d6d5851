package sandboxgc.internal.mount;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * For drivers such as exec2, Nomad binds a task's directory on {@code alloc_mounts/<allocation's
 * id>-<task>}, beside its data directory. Such a bind belongs to the allocation, as if it sat in
 * it.
 */
public final class AllocMounts {
  public static final BytePath DIRECTORY = BytePath.of("alloc_mounts");

  private static final BytePath ALLOCATIONS = BytePath.of("alloc");

  private AllocMounts() {}

  /** Returns where, by the names, such binds of a tree are mounted. */
  public static List<BytePath> targetsOf(BytePath tree, MountTable table) {
    if (!tree.parent().name().equals(ALLOCATIONS)) {
      return List.of();
    }
    BytePath directory = tree.parent().parent().parent().resolve(DIRECTORY);
    return table.mountPointsIn(directory).stream()
        .filter(point -> point.parent().equals(directory))
        .filter(point -> point.name().text().startsWith(tree.name().text() + "-"))
        .toList();
  }

  /** Returns the allocations whose binds are among these mount points. */
  public static List<BytePath> ownersOf(
      List<BytePath> points, MountTable table, BindAliases views) {
    List<BytePath> owners = new ArrayList<>(0);
    for (BytePath point : points) {
      if (point.parent().name().equals(DIRECTORY)) {
        views.of(point).stream()
            .map(view -> view.path().parent())
            .filter(allocation -> targetsOf(allocation, table).contains(point))
            .forEach(owners::add);
      }
    }
    return owners;
  }

  /** Returns the tree that this mount is such a bind of, or null. */
  static @Nullable BytePath ownerOf(Mount mount, LocationIndex trees) {
    if (!mount.target().parent().name().equals(DIRECTORY)) {
      return null;
    }
    Location task = mount.row().source();
    BytePath tree = trees.treeHolding(task);
    return tree != null
            && task.path().parent().name().equals(tree.name())
            && mount
                .target()
                .name()
                .text()
                .equals(tree.name().text() + "-" + task.path().name().text())
        ? tree
        : null;
  }
}
