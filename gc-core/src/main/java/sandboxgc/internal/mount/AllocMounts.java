package sandboxgc.internal.mount;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * For drivers such as exec2, Nomad binds a task's directory on {@code alloc_mounts/<allocation's
 * id>-<task>}, beside its data directory. Such a bind belongs to the allocation, as if it sat in
 * it.
 */
public final class AllocMounts {
  public static final BytePath DIRECTORY = BytePath.of("alloc_mounts");

  private AllocMounts() {}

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
