package sandboxgc.internal.observe;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.roots.RootPosition;

/** Searches a tree for the sandboxes of a table that does not rule the tree itself. */
record OtherTables(int user, Heartbeat heartbeat) {
  /** Takes the tree's position in that table. Returns the first of them, or null. */
  @Nullable BytePath sandboxIn(OpenTree tree, RootPosition position) throws SystemException {
    BytePath found = tree.search(top -> search(top, position), heartbeat);
    return found != null
        ? found
        : tree.searchOwnTmpfs(
            (top, way) -> {
              RootPosition below = position;
              for (BytePath name : way) {
                below = below.down(name);
              }
              return below.mayHoldSandboxes() ? search(top, below) : null;
            });
  }

  private @Nullable BytePath search(Directory directory, RootPosition position)
      throws SystemException {
    for (BytePath name :
        directory.list(!position.root().takesFiles(), Discovery::mayBeSandbox, heartbeat)) {
      RootPosition below = position.down(name);
      if (below.isChosen() || holdsSetAside(directory, name)) {
        return below.path();
      }
      BytePath deeper =
          below.mayHoldSandboxes()
              ? directory.searchChild(name, child -> search(child, below))
              : null;
      if (deeper != null) {
        return deeper;
      }
    }
    return null;
  }

  /** A sandbox in its grace period is still its table's. */
  private boolean holdsSetAside(Directory parent, BytePath name) throws SystemException {
    List<BytePath> entries =
        AsideDirectory.isName(name)
            ? AsideDirectory.entriesOf(parent, name, user, ignored -> {}, heartbeat)
            : null;
    return entries != null && !entries.isEmpty();
  }
}
