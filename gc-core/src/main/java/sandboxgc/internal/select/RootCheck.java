package sandboxgc.internal.select;

import java.util.List;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.select.Sweeper.Checked;

/** Finds out whether a root may be swept as it is configured, and looks like its layout. */
record RootCheck(Host host, MountTable table, Roots estate) {
  Checked of(Root given, Heartbeat heartbeat) throws SystemException {
    Root root = given.at(new Resolver(host.files()).resolve(given.path(), heartbeat));
    String refusal =
        Sweeper.objectionToRoot(root.path(), new ProtectedPaths(host, table, List.of(), heartbeat));
    String neverOurs = estate.objection(root.path());
    if (refusal != null || neverOurs != null) {
      return new Checked(
          root, null, refusal != null ? refusal : root.path() + ": " + neverOurs, List.of());
    }
    LayoutCheck check = LayoutCheck.of(host, root.layout(), root.path(), heartbeat);
    return new Checked(
        new Root(root.path(), check.layout(), root.policy(), root.options()),
        check.fault(),
        check.refusal(),
        check.warnings());
  }
}
