package sandboxgc.internal.select;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Obstacle;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.select.Sweeper.Checked;

/** Finds out whether a root may be swept as it is configured, and looks like its layout. */
record RootCheck(Host host, MountTable table, Roots estate) {
  Checked of(Root given, Heartbeat heartbeat) throws SystemException {
    Root root = given.at(new Resolver(host.files()).resolve(given.path(), heartbeat));
    String refusal =
        Sweeper.objectionToRoot(root.path(), new ProtectedPaths(host, table, List.of(), heartbeat));
    String neverOurs = estate.objection(root.path());
    neverOurs = neverOurs != null ? neverOurs : objectionOfAgent(root.path(), heartbeat);
    if (refusal != null || neverOurs != null) {
      return new Checked(
          root, null, refusal != null ? refusal : root.path() + ": " + neverOurs, List.of());
    }
    heartbeat.inside("list", root.path());
    List<BytePath> children;
    try (Directory top = host.files().open(root.path())) {
      children = top.list(false, name -> !name.equals(Discovery.LOST_AND_FOUND), heartbeat);
    }
    for (Layout other : root.layout().sandboxes() == null ? Layout.all(false) : List.<Layout>of()) {
      if (hasLandmark(other, children) && recognises(other, root.path(), heartbeat)) {
        return new Checked(
            root,
            null,
            root.path()
                + " is a "
                + other.name()
                + " data directory, which a plain sweep would destroy; use the layout "
                + other.name(),
            List.of());
      }
    }
    String landmark = root.layout().landmark();
    if (landmark == null || hasLandmark(root.layout(), children)) {
      return new Checked(root, null, null, List.of());
    }
    String unlike =
        root.path()
            + " does not look like a "
            + root.layout().name()
            + " data directory: it has no "
            + landmark
            + "/";
    // An agent that has not started yet has made nothing.
    return children.isEmpty()
        ? new Checked(root, null, null, List.of(unlike))
        : new Checked(root, new Obstacle(Reason.EXCLUDED, unlike), null, List.of());
  }

  private static boolean hasLandmark(Layout layout, List<BytePath> children) {
    String landmark = layout.landmark();
    return landmark != null && children.contains(BytePath.of(landmark));
  }

  /** An agent's volumes are no root, whether or not its data directory is configured. */
  private @Nullable String objectionOfAgent(BytePath root, Heartbeat heartbeat)
      throws SystemException {
    for (BytePath part = root; !part.equals(BytePath.ROOT); part = part.parent()) {
      for (Layout layout : Layout.all(false)) {
        if (layout.neverOurs().contains(part.name().text())
            && recognises(layout, part.parent(), heartbeat)) {
          return "in the "
              + layout.name()
              + " data directory "
              + part.parent()
              + ", "
              + part.name()
              + "/ is never ours to remove";
        }
      }
    }
    return null;
  }

  private boolean recognises(Layout layout, BytePath root, Heartbeat heartbeat)
      throws SystemException {
    try {
      return layout.recognises(host, root, heartbeat);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return false;
      }
      throw failure;
    }
  }
}
