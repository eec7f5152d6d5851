package sandboxgc.internal.mount;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/**
 * For drivers such as exec2, Nomad binds a task's directory on {@code alloc_mounts/<allocation's
 * id>-<task>}, beside its data directory. Such a bind belongs to the allocation, as if it sat in
 * it.
 */
public final class AllocMounts {
  private static final BytePath DIRECTORY = BytePath.of("alloc_mounts");

  private static final String ALLOCATION = "\\p{XDigit}{8}(-\\p{XDigit}{4}){3}-\\p{XDigit}{12}";

  private AllocMounts() {}

  /**
   * If a tree that has gone was an allocation, removes the empty mount points of its binds. They
   * are found by name, because after a reboot nothing is mounted on them.
   */
  public static void removeMountPointsOf(BytePath tree, HostFiles files, Heartbeat heartbeat) {
    if (!tree.parent().name().text().equals("alloc") || !tree.name().text().matches(ALLOCATION)) {
      return;
    }
    String prefix = tree.name().text() + "-";
    try (Directory above = files.open(tree.parent().parent().parent());
        Directory points = above.child(DIRECTORY)) {
      for (BytePath name : points.list(true, any -> any.text().startsWith(prefix), heartbeat)) {
        AsideDirectory.removeIfEmpty(files, points.path().resolve(name));
      }
    } catch (SystemException noSuchDirectory) {
      // Most drivers bind nothing there.
    }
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
