package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.InstantSource;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.keep.Deadlines;
import sandboxgc.internal.keep.KeepRules;
import sandboxgc.internal.ledger.Cause;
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

  private volatile @Nullable TreesThatFreeTogether sharers;
  private volatile @Nullable KeepRules keepRules;
  private final Node node;
  private final Ledger ledger;
  private final DueSelection selection;
  private final Options options;
  private final Reachability reachability;
  private final Consumer<List<Result>> early;
  private final Map<BytePath, Entry> entries = new HashMap<>();
  private final Set<BytePath> withdrawn = ConcurrentHashMap.newKeySet();

  /** {@code early} hears the rows of trees that are gone while the batch goes on. */
  DueSelector(
      Node node,
      Ledger ledger,
      DueSelection selection,
      Options options,
      List<Entry> batch,
      Reachability reachability,
      Consumer<List<Result>> early) {
    this.reachability = reachability;
    this.early = early;
    this.node = node;
    this.ledger = ledger;
    this.selection = selection;
    this.options = options;
    batch.forEach(entry -> entries.put(entry.path(), entry));
  }

  /**
   * Returns whether a deadline is in this batch, by any of its paths, or has passed and has no
   * cgroup to wait for.
   */
  boolean mayTake(Entry entry) {
    if (entries.containsKey(entry.path())) {
      return isInBatch(entry);
    }
    return (entry.cgroup() == null && !entry.due().isAfter(node.clock().instant()))
        || ledger.entries().withTwins(entry).stream().anyMatch(this::isInBatch);
  }

  private boolean isInBatch(Entry entry) {
    Entry batched = entries.get(entry.path());
    return batched != null && batched.id() == entry.id();
  }

  /**
   * Returns whether the tree, or one that it was folded into, lost its deadline or was not needed.
   */
  boolean wasWithdrawn(BytePath path) {
    return Ancestors.andSelf(path).anyMatch(withdrawn::contains);
  }

  /** Takes the trees that are proposed next. */
  void propose(List<BytePath> trees, KeepRules keepRules) {
    this.keepRules = keepRules;
    sharers = new TreesThatFreeTogether(node.watchdog(), trees, options, keepRules);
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
    // Without an entry, it is the trash of an earlier attempt.
    if (entry == null ? !tree.isAbsent() : Deadlines.isSetOn(entry, tree)) {
      return entry != null && selection.takesOnlyTrash() ? withdraw(tree.path()) : null;
    }
    Verdict doubt = entry == null ? null : reachability.doubt(ledger, entry, tree);
    if (doubt != null) {
      return doubt;
    }
    if (!tree.isAbsent()) {
      return Verdict.of(Outcome.ABSENT, "another file has taken its name, and is left alone");
    }
    return tree.isBehindLink()
        ? Verdict.of(Outcome.ABSENT, "a link stands where its parent was")
        : Verdict.ABSENT;
  }

  @Override
  public @Nullable Verdict withdrawal(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    if (selection.pressure == null || tree.isTrash()) {
      return null;
    }
    if (!selection.pressure.isEasedBy(tree, requireNonNull(sharers), heartbeat)) {
      return withdraw(tree.path());
    }
    markBroughtForward(List.of(tree.path()));
    return null;
  }

  /**
   * Marks those of these paths that are not due, so that their trash is found if we are stopped.
   */
  void markBroughtForward(Collection<BytePath> paths) {
    Instant now = node.clock().instant();
    List<Entry> notDue =
        paths.stream()
            .map(entries::get)
            .filter(entry -> entry != null && entry.due().isAfter(now))
            .toList();
    if (!notDue.isEmpty() && !options.dryRun()) {
      node.recorder()
          .write(
              false,
              same -> notDue.forEach(entry -> same.entries().markBroughtForward(entry, now)));
    }
  }

  @Override
  public @Nullable InstantSource clockOfGrace(BytePath tree, Heartbeat heartbeat) {
    return selection.pressure == null && selection.cause != Cause.HEADROOM ? node.clock() : null;
  }

  @Override
  public void removedEarly(List<Result> rows) {
    early.accept(rows);
  }

  /**
   * Behind a link, the markers of the job's real directory cannot be read, so nothing may be
   * killed.
   */
  @Override
  public List<BoundCgroup> cgroups(BytePath proposed, OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    Entry entry = entries.get(proposed);
    boolean behindLink =
        tree.isBehindLink()
            || (!proposed.equals(tree.path()) && tree.status() != null && tree.top() == null);
    return entry == null
            || wasWithdrawn(proposed)
            || (entry.cgroup() != null && !ledger.entries().contains(entry))
        ? List.of()
        : new ScheduledCgroups(
                node,
                requireNonNull(keepRules),
                any -> !behindLink && selection.mayKill(any, node.clock().instant()),
                options)
            .of(entry, tree, heartbeat);
  }

  @Override
  public void gone(BytePath tree) {
    if (selection.pressure != null) {
      selection.pressure.gone(tree);
    }
  }

  @Override
  public void failedMidway(Verdict why) {
    if (selection.pressure != null) {
      selection.pressure.failedMidway(why);
    }
  }
}
