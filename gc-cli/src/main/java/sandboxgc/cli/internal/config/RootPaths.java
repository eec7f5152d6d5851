package sandboxgc.cli.internal.config;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.KeepSettings;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.watchdog.Watchdog;

/** Resolves the paths of roots, so that a share which hangs holds up no command for another. */
final class RootPaths {

  /**
   * A path, as far as it can be resolved without entering a share, unless ".." backs out of one.
   *
   * @param objection why the directory must never be a root
   * @param share the device of the share on its way, or null
   */
  record Resolved(BytePath path, @Nullable String objection, @Nullable String share) {}

  private final Watchdog watchdog;
  private final Host host;
  private final Options options;
  private final Resolver resolver;

  /** Read once for all roots, since there may be as many mounts and users as roots. */
  private record Machine(MountTable table, ProtectedPaths system) {}

  private volatile @Nullable Machine machine;

  RootPaths(Watchdog watchdog, Options options) {
    this.watchdog = watchdog;
    this.options = options;
    host = watchdog.host();
    resolver = new Resolver(host.files());
  }

  /**
   * A root behind a user's link stays as it was written, unless that link is found to be in order.
   * So it fails in its turn, and stops no other.
   */
  Resolved resolve(BytePath root) {
    if (root.length() == 0) {
      throw new RefusedException("ROOT is empty");
    }
    BytePath written = resolver.absolute(root);
    Machine before = machine;
    MountTable table = before == null ? host.mountTable() : before.table();
    return watchdog
        .workers(options)
        .call(heartbeat -> resolve(written, table, heartbeat))
        .orElse(stuck -> new Resolved(written, null, null));
  }

  private Resolved resolve(BytePath written, MountTable table, Heartbeat heartbeat)
      throws SystemException {
    boolean entersShares = resolver.backsOutOfShare(written, table, heartbeat);
    BytePath path =
        entersShares
            ? resolver.resolve(written, heartbeat)
            : resolver.resolveLocally(written, table, heartbeat);
    Machine known = machine;
    known =
        known != null
            ? known
            : new Machine(table, new ProtectedPaths(host, table, List.of(), heartbeat));
    machine = known;
    String objection = known.system().objectionToRoot(path);
    String share =
        Ancestors.andSelf(path)
            .filter(place -> table.visibleAt(place).row().mayHang())
            .map(place -> table.shownAt(place).device())
            .findFirst()
            .orElse(null);
    Map<BytePath, Integer> links =
        RootCheck.usersLinks(
            written, path, host, place -> entersShares || !table.visibleAt(place).row().mayHang());
    return links.isEmpty()
            || (objection == null
                && share == null
                && RootCheck.misleading(links, path, host, heartbeat) == null)
        ? new Resolved(path, objection, share)
        : new Resolved(written, null, share);
  }

  /**
   * Follows the links on a share too, for a command that is about to enter the chosen directory.
   * Returns the path as it is if that fails, or if a user's link misleads.
   */
  BytePath real(Resolved root, Resolved chosen) {
    String share = root.share();
    if (share == null) {
      return root.path();
    }
    return watchdog
        .workers(share.equals(chosen.share()) ? options : KeepSettings.forOtherShares(options))
        .call(
            heartbeat -> {
              BytePath real = resolver.resolve(root.path(), heartbeat);
              Map<BytePath, Integer> links =
                  RootCheck.usersLinks(root.path(), real, host, any -> true);
              return RootCheck.misleading(links, real, host, heartbeat) == null
                  ? real
                  : root.path();
            })
        .orElse(reportedInItsTurn -> root.path());
  }
}
