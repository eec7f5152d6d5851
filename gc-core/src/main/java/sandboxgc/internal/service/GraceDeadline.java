package sandboxgc.internal.service;

import java.io.UncheckedIOException;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.SetAside;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Pins;
import sandboxgc.internal.observe.Reachability;

/** The deadline that ends the grace of a tree which no sweep would find once it is set aside. */
final class GraceDeadline {
  private final Node node;
  private final SetAside aside;
  private final Origin origin;
  private final Heartbeat heartbeat;

  GraceDeadline(Node node, MountTable table, BytePath tree, BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    this.node = node;
    this.heartbeat = heartbeat;
    aside = AsideDirectory.describe(tree.parent().resolve(directory).resolve(tree.name()), null);
    origin = new Reachability(node, table).originOf(tree);
  }

  /** Stores it before the move. If it cannot be stored, this throws, and the tree must stay. */
  void store(Fingerprint tree) {
    heartbeat.excused(
        () -> {
          node.recorder().writeOrThrow(true, ledger -> put(ledger.entries(), tree));
          return aside;
        });
  }

  /**
   * Drops it if the tree was not moved. On overlayfs, a move gives the tree another identity, so it
   * is stored anew.
   */
  void settle(boolean wasMoved) {
    try {
      Fingerprint moved =
          wasMoved ? Pins.identify(node.files(), aside.location(), heartbeat) : null;
      if (moved == null) {
        heartbeat.excused(
            () -> {
              node.recorder().write(false, ledger -> drop(ledger.entries()));
              return aside;
            });
      } else if (!heartbeat.excused(() -> isStoredFor(moved))) {
        store(moved);
      }
    } catch (SystemException
        | UncheckedIOException
        | RefusedException
        | CancellationException failure) {
      // What became of the tree must still be reported. The first deadline stands.
    }
  }

  /** Without a birth time, the identity may come to rest on the ctime, which the move changed. */
  private boolean isStoredFor(Fingerprint tree) {
    DeadlineRow row = node.ledgers().create().entries().get(aside.location());
    return row != null && !tree.born().isEmpty() && row.fingerprint().matches(tree);
  }

  private void put(DeadlineTable deadlines, Fingerprint tree) {
    deadlines.put(aside.location(), tree, aside.at(), aside.until(), null, origin);
  }

  private void drop(DeadlineTable deadlines) {
    Optional.ofNullable(deadlines.get(aside.location())).ifPresent(deadlines::remove);
  }
}
