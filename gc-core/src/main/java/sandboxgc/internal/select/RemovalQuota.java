package sandboxgc.internal.select;

import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.remove.Quota;

/**
 * What one sweep may touch: its {@code max-removals} and a confirmed plan. It also keeps the
 * budget's count.
 */
final class RemovalQuota implements Quota {
  private final Policy policy;
  private final @Nullable Map<BytePath, Result> confirmed;
  private final CompanionGroups groups;
  private final Set<BytePath> reserved = new HashSet<>();
  private final Set<BytePath> plannedTrashStems = new HashSet<>();

  /** The sandboxes that count against the budget, each with its size. */
  private final Map<BytePath, Long> sizes = new HashMap<>();

  private long count;
  private long bytes;

  /** If a plan was confirmed, nothing goes that it does not doom. */
  RemovalQuota(Policy policy, @Nullable Map<BytePath, Result> confirmed, CompanionGroups groups) {
    this.groups = groups;
    this.policy = policy;
    this.confirmed = confirmed;
  }

  @Override
  public synchronized @Nullable Verdict refusal(BytePath tree) {
    Long most = policy.maxRemovals();
    if (most != null && reserved.size() >= most && !reserved.contains(tree) && counts(tree)) {
      return Verdict.kept(Reason.LIMIT, "max-removals is " + most);
    }
    Result planned = confirmed == null ? null : confirmed.get(tree);
    if (confirmed == null
        || (planned != null && planned.outcome() == Outcome.WOULD_REMOVE)
        || isTrashOfPlanned(tree, confirmed)) {
      return null;
    }
    return planned != null && Reports.isOverdue(planned)
        ? Verdict.of(planned)
        : Verdict.kept(Reason.LIMIT, "it was not in the plan that was confirmed");
  }

  /** An earlier run of the same plan may have been cut short. */
  private boolean isTrashOfPlanned(BytePath tree, Map<BytePath, Result> plan) {
    if (!Trash.isTrash(tree.name())) {
      return false;
    }
    if (plannedTrashStems.isEmpty()) {
      plan.values().stream()
          .filter(row -> row.outcome() == Outcome.WOULD_REMOVE)
          .map(row -> row.path().parent().resolve(Trash.stemFor(row.path().name())))
          .forEach(plannedTrashStems::add);
    }
    return plannedTrashStems.contains(tree.parent().resolve(Trash.stemOf(tree.name())));
  }

  @Override
  public synchronized @Nullable Verdict reserve(BytePath tree) {
    Verdict refusal = refusal(tree);
    if (refusal == null && counts(tree) && reserved.add(tree)) {
      adjustBudget(tree, -1);
    }
    return refusal;
  }

  @Override
  public synchronized void giveBack(BytePath tree) {
    if (reserved.remove(tree)) {
      adjustBudget(tree, 1);
    }
  }

  private boolean counts(BytePath tree) {
    return !Trash.isTrash(tree.name())
        && !AsideDirectory.isLocation(tree)
        && !groups.isCompanion(tree);
  }

  /**
   * Counts a sandbox against the budget, unless its removal has begun. A companion adds its size to
   * its main directory's.
   */
  synchronized void addToBudget(BytePath sandbox, long size) {
    BytePath main = groups.mainOf(sandbox);
    if (!reserved.contains(main)) {
      adjustBudget(main, -1);
      sizes.merge(main, size, Long::sum);
      adjustBudget(main, 1);
    }
  }

  /** Takes a sandbox that somebody else has removed out of the budget. */
  synchronized void vanished(BytePath sandbox) {
    if (!reserved.contains(sandbox)) {
      adjustBudget(sandbox, -1);
    }
    sizes.remove(sandbox);
  }

  private void adjustBudget(BytePath sandbox, int sign) {
    Long size = sizes.get(sandbox);
    if (size != null) {
      count += sign;
      bytes += sign * size;
    }
  }

  synchronized boolean isOverBudget() {
    return isOverCount() || isOverSize();
  }

  /** Returns whether the budget is exceeded, and removing this sandbox would help. */
  synchronized boolean budgetWants(BytePath sandbox) {
    Long size = sizes.get(sandbox);
    return size != null && (isOverCount() || (isOverSize() && size > 0));
  }

  private boolean isOverCount() {
    Long most = policy.maxCount();
    return most != null && count > most;
  }

  private boolean isOverSize() {
    Long most = policy.maxSize();
    return most != null && bytes > most;
  }
}
