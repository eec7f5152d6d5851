package sandboxgc.internal.liveness;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.SystemException;

/** Compares the names that a mount of an overlay's root shows with those in its layers. */
record ShownNames(WrittenPaths paths, MountInView view) {
  /** An empty layer may be a bare mount point, so more than the overlay's root is compared then. */
  private static final int MOST_DIRECTORIES = 64;

  /** Returns whether it shows a name that is at none of the layers' paths in a namespace. */
  boolean areMoreThan(
      List<BytePath> layers, @Nullable BytePath upper, @Nullable Namespace namespace)
      throws SystemException {
    List<BytePath> absolute = layers.stream().filter(BytePath::isAbsolute).toList();
    boolean hasEmptyLayer = false;
    for (BytePath layer : absolute) {
      hasEmptyLayer |=
          !layer.equals(upper)
              && paths.search(
                  layer,
                  namespace,
                  (top, heartbeat) -> namesAt(top, BytePath.ROOT, false, heartbeat).isEmpty());
    }
    Map<BytePath, Set<BytePath>> left = shown(hasEmptyLayer ? MOST_DIRECTORIES : 1);
    for (BytePath layer : absolute) {
      paths.search(
          layer,
          namespace,
          (top, heartbeat) -> {
            for (Map.Entry<BytePath, Set<BytePath>> directory : left.entrySet()) {
              namesAt(top, directory.getKey(), false, heartbeat)
                  .forEach(directory.getValue()::remove);
            }
            return left.values().removeIf(Set::isEmpty);
          });
    }
    return left.values().stream().anyMatch(names -> !names.isEmpty());
  }

  /** Returns the names in so many of the uppermost directories. */
  private Map<BytePath, Set<BytePath>> shown(int directories) throws SystemException {
    Map<BytePath, Set<BytePath>> shown = new HashMap<>();
    Deque<BytePath> next = new ArrayDeque<>(List.of(BytePath.ROOT));
    paths.search(
        view.mount().target(),
        view.namespace(),
        (top, heartbeat) -> {
          while (shown.size() < directories && !next.isEmpty()) {
            BytePath way = next.remove();
            shown.put(way, new HashSet<>(namesAt(top, way, false, heartbeat)));
            if (shown.size() + next.size() < directories) {
              namesAt(top, way, true, heartbeat).forEach(name -> next.add(way.resolve(name)));
            }
          }
          return true;
        });
    return shown;
  }

  private static List<BytePath> namesAt(
      Directory top, BytePath way, boolean onlyDirectories, Heartbeat heartbeat)
      throws SystemException {
    List<BytePath> names =
        LayerSearch.searchAt(
            top, way.components(), open -> open.list(onlyDirectories, any -> true, heartbeat));
    return names == null ? List.of() : names;
  }
}
