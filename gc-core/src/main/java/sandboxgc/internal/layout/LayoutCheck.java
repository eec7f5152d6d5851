package sandboxgc.internal.layout;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * Whether a directory may be swept with a layout.
 *
 * @param layout the layout to sweep it with
 * @param fault why it cannot be swept now: it does not look like its layout
 * @param refusal why it must never be swept with this layout
 */
public record LayoutCheck(
    Layout layout, @Nullable Verdict fault, @Nullable String refusal, List<String> warnings) {
  public static final BytePath LOST_AND_FOUND = BytePath.of("lost+found");

  /** Looks at a resolved root. */
  public static LayoutCheck of(Host host, Layout layout, BytePath root, Heartbeat heartbeat)
      throws SystemException {
    String neverOurs = objectionOfAgent(host, root, heartbeat);
    if (neverOurs != null) {
      return new LayoutCheck(layout, null, root + ": " + neverOurs, List.of());
    }
    heartbeat.inside("list", root);
    List<BytePath> children;
    try (Directory top = host.files().open(root)) {
      children = top.list(false, name -> !name.equals(LOST_AND_FOUND), heartbeat);
    }
    for (Layout other : layout.sandboxes() == null ? Layout.all(false) : List.<Layout>of()) {
      if (hasLandmark(other, children) && recognises(host, other, root, heartbeat)) {
        return new LayoutCheck(
            layout,
            null,
            root
                + " is a "
                + other.name()
                + " data directory, which a plain sweep would destroy; use the layout "
                + other.name(),
            List.of());
      }
    }
    String landmark = layout.landmark();
    if (landmark == null || hasLandmark(layout, children)) {
      return new LayoutCheck(layout, null, null, List.of());
    }
    String unlike =
        root
            + " does not look like a "
            + layout.name()
            + " data directory: it has no "
            + landmark
            + "/";
    // An agent that has not started yet has made nothing.
    return children.isEmpty()
        ? new LayoutCheck(layout, null, null, List.of(unlike))
        : new LayoutCheck(layout, Verdict.kept(Reason.EXCLUDED, unlike), null, List.of());
  }

  private static boolean hasLandmark(Layout layout, List<BytePath> children) {
    String landmark = layout.landmark();
    return landmark != null && children.contains(BytePath.of(landmark));
  }

  /** An agent's volumes are no root, whether or not its data directory is configured. */
  private static @Nullable String objectionOfAgent(Host host, BytePath root, Heartbeat heartbeat)
      throws SystemException {
    for (BytePath part = root; !part.equals(BytePath.ROOT); part = part.parent()) {
      for (Layout layout : Layout.all(false)) {
        if (layout.neverOurs().contains(part.name().text())
            && recognises(host, layout, part.parent(), heartbeat)) {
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

  private static boolean recognises(Host host, Layout layout, BytePath root, Heartbeat heartbeat)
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
