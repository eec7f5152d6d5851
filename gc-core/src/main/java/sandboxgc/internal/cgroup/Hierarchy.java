package sandboxgc.internal.cgroup;

import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;

/** One mount of a cgroup filesystem. */
record Hierarchy(Mount mount, boolean isUnified, Set<String> options) {
  private static final BytePath OUT_OF_REACH = BytePath.of("/..");

  /** Returns null for any other mount. */
  static @Nullable Hierarchy of(Mount mount) {
    String type = mount.row().type();
    return type.equals("cgroup") || type.equals("cgroup2")
        ? new Hierarchy(
            mount,
            type.equals("cgroup2"),
            Set.copyOf(Arrays.asList(mount.row().superOptions().split(",", -1))))
        : null;
  }

  /** Returns the directory of a membership, or null if this mount does not show it. */
  @Nullable BytePath directoryOf(Membership membership) {
    BytePath root = mount.row().source().path();
    boolean same =
        membership.isUnified()
            ? isUnified
            : !isUnified && options.containsAll(membership.controllers());
    BytePath path = membership.path();
    return same && path.startsWith(root) && !path.startsWith(OUT_OF_REACH)
        ? mount.target().resolve(path.relativeTo(root))
        : null;
  }

  /**
   * Returns the names from the top of the hierarchy, as far as this cgroup namespace shows it, down
   * to a directory.
   */
  List<BytePath> namesOf(BytePath directory) {
    return mount.locate(directory).path().components().stream()
        .filter(name -> !name.text().equals(".."))
        .toList();
  }
}
