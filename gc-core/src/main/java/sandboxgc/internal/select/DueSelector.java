package sandboxgc.internal.select;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.Deadlines;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.remove.Selector;

/**
 * Proposes a scheduled tree as long as its deadline stands, is its own, and the disk needs it if
 * that is why.
 */
final class DueSelector implements Selector {
  private static final Verdict NO_LONGER_DUE =
      Verdict.kept(Reason.SCHEDULED, "it is no longer due");

  private final Node node;
  private final Ledger ledger;
  private final DueSelection selection;
  private final Options options;
  private final Map<BytePath, Entry> entries = new HashMap<>();
  private final Set<BytePath> withdrawn = ConcurrentHashMap.newKeySet();

  DueSelector(
      Node node, Ledger ledger, DueSelection selection, Options options, List<Entry> batch) {
    this.node = node;
    this.ledger = ledger;
    this.selection = selection;
    this.options = options;
    batch.forEach(entry -> entries.put(entry.path(), entry));
  }

  /** Returns whether a deadline is in this batch, or has passed and has no cgroup to wait for. */
  boolean mayTake(Entry entry) {
    Entry batched = entries.get(entry.path());
    return batched != null
        ? batched.id() == entry.id()
        : entry.cgroup() == null && !entry.due().isAfter(node.clock().instant());
  }

  /**
   * Returns whether the tree, or one that it was folded into, lost its deadline or was not needed.
   */
  boolean wasWithdrawn(BytePath path) {
    return Ancestors.andSelf(path).anyMatch(withdrawn::contains);
  }

  private Verdict withdraw(BytePath path) {
    withdrawn.add(path);
    return NO_LONGER_DUE;
  }

  @Override
  public @Nullable Verdict hasEnough(BytePath tree, Heartbeat heartbeat) throws SystemException {
    return selection.pressure == null || selection.pressure.needsRoom(heartbeat)
        ? null
        : withdraw(tree);
  }

  @Override
  public @Nullable Verdict absence(OpenTree tree) throws SystemException {
    Entry entry = entries.get(tree.path());
    if (entry != null && !ledger.entries().contains(entry)) {
      return withdraw(tree.path());
    }
    if (tree.isAbsent()) {
      return tree.isBehindLink()
          ? Verdict.of(Outcome.ABSENT, "a link stands where its parent was")
          : Verdict.ABSENT;
    }
    // Without an entry, it is the trash of an earlier attempt.
    return entry == null || Deadlines.isSetOn(entry, tree)
        ? null
        : Verdict.of(Outcome.ABSENT, "another file has taken its name, and is left alone");
  }

  @Override
  public @Nullable Verdict withdrawal(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return selection.pressure == null
            || tree.isTrash()
            || selection.pressure.isEasedBy(tree, heartbeat)
        ? null
        : withdraw(tree.path());
  }

  /**
   * Behind a link, the markers of the job's real directory cannot be read, which is too little to
   * kill on.
   */
  @Override
  public List<BoundCgroup> cgroups(BytePath proposed, OpenTree tree) {
    Entry entry = entries.get(proposed);
    return entry == null
            || wasWithdrawn(proposed)
            || (entry.cgroup() != null && !ledger.entries().contains(entry))
        ? List.of()
        : node.cgroupOf(
            entry,
            !tree.isBehindLink() && selection.mayKill(entry, node.clock().instant()),
            options);
  }

  @Override
  public void gone(BytePath tree) {
    if (selection.pressure != null) {
      selection.pressure.gone(tree);
    }
  }
}
