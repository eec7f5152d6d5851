package sandboxgc.internal.select;

import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.mount.Views;
import sandboxgc.internal.remove.Selector;

/** Proposes the trees that somebody has named, and never withdraws one. */
final class ByHand implements Selector {
  private static final Duration LOCK_PATIENCE = Duration.ofSeconds(1);

  private final List<BoundCgroup> cgroups;
  private final Views views;
  private final Consumer<List<Result>> early;
  private volatile @Nullable Ledger ledger;

  ByHand(
      List<BoundCgroup> cgroups,
      @Nullable Ledger ledger,
      Views views,
      Consumer<List<Result>> early) {
    this.cgroups = cgroups;
    this.ledger = ledger;
    this.views = views;
    this.early = early;
  }

  /** Keeps an unschedule from calling the path reusable. No fault of the ledger stops a removal. */
  @Override
  public void opened(OpenTree tree, Heartbeat heartbeat) {
    Ledger usable = ledger;
    try {
      if (usable != null) {
        tree.onClose(usable.lockShared(views.pathsOf(tree.path()), LOCK_PATIENCE, heartbeat));
      }
    } catch (SystemException stuckOrReadOnly) {
      ledger = null;
    }
  }

  @Override
  public List<BoundCgroup> cgroups(BytePath proposed, OpenTree tree, Heartbeat heartbeat) {
    return tree.isTrash() ? List.of() : cgroups;
  }

  /** The trash of an earlier run is reported with the tree that it came from. */
  @Override
  public void removedEarly(List<Result> rows) {
    early.accept(rows.stream().filter(row -> !Trash.isTrash(row.path().name())).toList());
  }
}
