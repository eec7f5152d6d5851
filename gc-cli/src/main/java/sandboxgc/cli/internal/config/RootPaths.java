package sandboxgc.cli.internal.config;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.watchdog.Workers;

/** Resolves the paths of roots, so that a share which hangs holds up no command for another. */
final class RootPaths {
  /** The objection says why the directory must never be a root. */
  record Resolved(BytePath path, @Nullable String objection) {}

  private final Host host;
  private final Workers workers;
  private final Resolver resolver;

  // These are read once, since there may be as many mounts and users as roots.
  private @Nullable MountTable table;
  private volatile @Nullable ProtectedPaths system;

  RootPaths(Host host, Workers workers) {
    this.host = host;
    this.workers = workers;
    resolver = new Resolver(host.files());
  }

  /**
   * Follows no link on a share. A root that a user's link misleads stays as it was written: so it
   * fails in its turn, and stops no other.
   */
  Resolved resolve(BytePath root) {
    if (root.length() == 0) {
      throw new RefusedException("ROOT is empty");
    }
    MountTable mounts = table();
    Resolved asWritten = new Resolved(resolver.absolute(root), null);
    return workers
        .call(
            heartbeat -> {
              BytePath path = resolver.resolveLocally(asWritten.path(), mounts, heartbeat);
              ProtectedPaths known = system;
              known =
                  known != null ? known : new ProtectedPaths(host, mounts, List.of(), heartbeat);
              system = known;
              String objection = known.objectionToRoot(path);
              Map<BytePath, Integer> links =
                  RootCheck.usersLinks(asWritten.path(), path, host, this::isLocal);
              return links.isEmpty()
                      || (objection == null
                          && RootCheck.misleading(links, path, host, heartbeat) == null)
                  ? new Resolved(path, objection)
                  : asWritten;
            })
        .orElse(stuck -> asWritten);
  }

  /**
   * Spells a chosen directory on a share as the configured root around it is spelt, so that it gets
   * that root's policy. The command is about to enter this share anyway.
   */
  BytePath asConfigured(BytePath chosen, List<BytePath> configured) {
    if (configured.isEmpty() || isLocal(chosen)) {
      return chosen;
    }
    String share = table().shownAt(chosen).device();
    List<BytePath> roots =
        configured.stream()
            .map(root -> resolve(root).path())
            .filter(root -> isLocal(root) || table().shownAt(root).device().equals(share))
            .toList();
    return roots.stream().anyMatch(chosen::startsWith)
        ? chosen
        : workers
            .call(heartbeat -> respell(chosen, roots, heartbeat))
            .orElse(reportedInItsTurn -> chosen);
  }

  private BytePath respell(BytePath chosen, List<BytePath> roots, Heartbeat heartbeat)
      throws SystemException {
    BytePath real = resolver.resolve(chosen, heartbeat);
    Map<BytePath, Integer> links = RootCheck.usersLinks(chosen, real, host, any -> true);
    for (BytePath root :
        RootCheck.misleading(links, real, host, heartbeat) == null ? roots : List.<BytePath>of()) {
      BytePath top = resolver.resolve(root, heartbeat);
      if (real.startsWith(top)) {
        return root.resolve(real.relativeTo(top));
      }
    }
    return chosen;
  }

  private boolean isLocal(BytePath place) {
    return !table().visibleAt(place).row().mayHang();
  }

  private synchronized MountTable table() {
    if (table == null) {
      table = host.mountTable();
    }
    return table;
  }
}
