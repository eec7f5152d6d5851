package sandboxgc.internal.observe;

import static sandboxgc.internal.roots.RootPosition.excludesAt;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Glob;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;

/**
 * What exclude patterns keep. A tree is deleted whole, so an excluded entry in it keeps all of it.
 */
public final class Excludes {
  private static final int DEEPEST = 32;

  private Excludes() {}

  /** Returns the verdict if an exclude matches the tree, a directory above it or an entry in it. */
  public static @Nullable Verdict find(OpenTree tree, RootPosition position, Heartbeat heartbeat)
      throws SystemException {
    Glob pattern = position.excludedBy();
    if (pattern == null && position.excludes().goesOn()) {
      pattern = tree.search(top -> search(top, position.excludes(), 0, heartbeat), heartbeat);
      if (pattern == null) {
        pattern = tree.searchOwnTmpfs(along(position.excludes(), heartbeat));
      }
    }
    return pattern == null ? null : verdict(pattern);
  }

  private static OwnTmpfs.Search<Glob> along(Glob.Cursor start, Heartbeat heartbeat) {
    return (top, way) -> search(top, down(start, way), 0, heartbeat);
  }

  private static Glob.Cursor down(Glob.Cursor start, List<BytePath> way) {
    Glob.Cursor excludes = start;
    for (BytePath name : way) {
      excludes = excludesAt(excludes, name);
    }
    return excludes;
  }

  static Verdict verdict(Glob pattern) {
    return Verdict.kept(Reason.EXCLUDED, "it matches the exclude pattern '" + pattern + "'");
  }

  /**
   * Returns a warning for each exclude that matches nothing, and so may be misspelt.
   *
   * @param excluded the trees that were kept so. Their match may lie beneath a mount, in the mount
   *     that covers them, or where they were before they were set aside.
   */
  public static List<String> unmatched(
      ManagedRoot root, List<BytePath> excluded, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    Host host = sources.host();
    List<String> warnings = new ArrayList<>();
    for (String text : root.given().exclude()) {
      Glob pattern = Glob.sparing(text);
      Glob.Cursor start = Glob.start(List.of(pattern));
      try (Directory top = host.files().open(root.path())) {
        if (search(top, start, 0, heartbeat) == null
            && new OwnTmpfs(host, root.path(), host.mountTable().ownTmpfsIn(root.path()), List.of())
                    .search(along(start, heartbeat))
                == null
            && !isInAny(excluded, root.path(), start, sources, heartbeat)) {
          warnings.add("the exclude '" + pattern + "' matches nothing in " + root.path());
        }
      }
    }
    return warnings;
  }

  private static boolean isInAny(
      List<BytePath> trees,
      BytePath root,
      Glob.Cursor start,
      KeepSources sources,
      Heartbeat heartbeat)
      throws SystemException {
    for (BytePath path : trees) {
      boolean isSetAside = AsideDirectory.isLocation(path);
      BytePath origin = isSetAside ? AsideDirectory.describe(path, null).path() : path;
      if (origin.startsWith(root)
          && (isSetAside || !sources.table().mountPointsIn(path).isEmpty())) {
        Glob.Cursor atTree = down(start, origin.relativeTo(root).components());
        try (OpenTree tree = sources.open(path, heartbeat)) {
          if (atTree.matched() != null
              || tree.search(top -> search(top, atTree, 0, heartbeat), heartbeat) != null
              || tree.searchOwnTmpfs(along(atTree, heartbeat)) != null) {
            return true;
          }
        }
      }
    }
    return false;
  }

  private static @Nullable Glob search(
      Directory directory, Glob.Cursor excludes, int depth, Heartbeat heartbeat)
      throws SystemException {
    if (!excludes.goesOn() || depth == DEEPEST) {
      return null;
    }
    List<BytePath> matches =
        directory.list(false, name -> excludesAt(excludes, name).matched() != null, heartbeat);
    if (!matches.isEmpty()) {
      return excludesAt(excludes, matches.get(0)).matched();
    }
    for (BytePath name :
        directory.list(true, next -> excludesAt(excludes, next).goesOn(), heartbeat)) {
      Glob deeper =
          directory.searchChild(
              name, child -> search(child, excludesAt(excludes, name), depth + 1, heartbeat));
      if (deeper != null) {
        return deeper;
      }
    }
    return null;
  }
}
