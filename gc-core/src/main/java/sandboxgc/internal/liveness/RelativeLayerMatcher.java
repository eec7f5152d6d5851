package sandboxgc.internal.liveness;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Holds for a tree that some relative paths may lead into, from a directory that nobody knows: one
 * above the tree, or in it. The paths share that directory, so half of them must exist there.
 */
final class RelativeLayerMatcher implements SignOfLife.Condition {
  private static final BytePath DOT = BytePath.of(".");
  private static final BytePath DOT_DOT = BytePath.of("..");
  private static final int PATH_MAX = 4096;

  private final HostFiles files;
  private final MountTable table;
  private final List<List<BytePath>> groups = new ArrayList<>();
  private final Set<BytePath> firstNames = new HashSet<>();

  RelativeLayerMatcher(HostFiles files, MountTable table, List<BytePath> relative) {
    this.files = files;
    this.table = table;
    // Paths that climb equally far start from one directory.
    Map<Integer, List<BytePath>> byClimb = new HashMap<>();
    for (BytePath written : relative) {
      Deque<BytePath> names = new ArrayDeque<>();
      int climb = 0;
      for (BytePath name : written.components()) {
        if (name.equals(DOT_DOT)) {
          climb += names.pollLast() == null ? 1 : 0;
        } else if (!name.equals(DOT)) {
          names.add(name);
        }
      }
      if (!names.isEmpty()) {
        firstNames.add(names.getFirst());
        byClimb
            .computeIfAbsent(climb, any -> new ArrayList<>())
            .add(names.stream().reduce(BytePath::resolve).orElseThrow());
      }
    }
    groups.addAll(byClimb.values());
  }

  @Override
  public boolean holdsFor(
      BytePath tree, @Nullable FileStatus top, @Nullable Directory directory, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("search", tree);
    Predicate<BytePath> isInTree = layer -> layer.startsWith(tree);
    if (leadsFromAbove(tree, isInTree)) {
      return true;
    }
    Deque<BytePath> pending = new ArrayDeque<>(List.of(tree));
    while (!pending.isEmpty()) {
      BytePath base = pending.pop();
      if (base.length() < PATH_MAX && mayEnter(base, tree)) {
        Set<BytePath> matches = new HashSet<>();
        for (BytePath name : subdirectories(base, matches, heartbeat)) {
          pending.push(base.resolve(name));
        }
        if (!matches.isEmpty() && leadsFrom(base, tree, isInTree)) {
          return true;
        }
      }
    }
    return false;
  }

  /** Returns whether one of the paths may lead to a directory, or to one above it. */
  boolean surrounds(BytePath directory, Heartbeat heartbeat) throws SystemException {
    heartbeat.inside("search", directory);
    return leadsFromAbove(directory, directory::startsWith);
  }

  private boolean leadsFromAbove(BytePath tree, Predicate<BytePath> counts) throws SystemException {
    for (BytePath below = tree; below.length() > 1; below = below.parent()) {
      if (firstNames.contains(below.name()) && leadsFrom(below.parent(), tree, counts)) {
        return true;
      }
    }
    return false;
  }

  /** A tree's own tmpfs can hold layers. A volume's files are not deleted with the tree. */
  private boolean mayEnter(BytePath path, BytePath tree) {
    Mount mount = table.visibleAt(path);
    return mount.equals(table.holding(tree)) || mount.row().type().equals("tmpfs");
  }

  private List<BytePath> subdirectories(BytePath base, Set<BytePath> matches, Heartbeat heartbeat)
      throws SystemException {
    try (Directory directory = files.open(base)) {
      matches.addAll(directory.list(false, firstNames::contains, heartbeat));
      return directory.list(true, any -> true, heartbeat);
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno.isMissing() || errno.isDenied() || errno == Errno.ELOOP) {
        return List.of();
      }
      throw failure;
    }
  }

  private boolean leadsFrom(BytePath base, BytePath tree, Predicate<BytePath> counts)
      throws SystemException {
    for (List<BytePath> group : groups) {
      int present = 0;
      boolean anyCounts = false;
      for (BytePath relative : group) {
        BytePath path = base.resolve(relative);
        Mount mount = table.visibleAt(path);
        if ((mount.row().mayHang() && !mount.equals(table.holding(tree)))
            || WrittenPaths.statusOrNull(files, path) != null) {
          present++;
          anyCounts |= counts.test(path);
        }
      }
      if (anyCounts && 2 * present >= group.size()) {
        return true;
      }
    }
    return false;
  }
}
