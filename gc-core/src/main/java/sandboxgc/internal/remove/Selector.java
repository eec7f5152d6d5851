package sandboxgc.internal.remove;

import java.time.InstantSource;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * Whoever proposed the trees of a batch. It can withdraw a tree, and has no way to pass a keep
 * rule. Called on the workers, and possibly more than once for one tree.
 */
public interface Selector {
  /** Returns the verdict on a tree that need not even be opened, as enough has gone; or null. */
  default @Nullable Verdict hasEnough(BytePath tree, Heartbeat heartbeat) throws SystemException {
    return null;
  }

  /** Returns the tree that must go before this one, and has not gone; or null. */
  default @Nullable BytePath goesAfter(BytePath tree) {
    return null;
  }

  /** Hears that an attempt has opened a tree, before anything is asked about it. */
  default void opened(OpenTree tree, Heartbeat heartbeat) {}

  /** Returns the verdict if what was proposed is not there, or null if it is. */
  default @Nullable Verdict absence(OpenTree tree) throws SystemException {
    return tree.isAbsent() ? Verdict.ABSENT : null;
  }

  /** Returns why the tree is no longer wanted, or null if it still is. */
  default @Nullable Verdict withdrawal(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    return null;
  }

  /**
   * Like {@link #withdrawal}, for files that could not be seen until the mounts on them were gone.
   */
  default @Nullable Verdict judgeUncovered(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    return null;
  }

  /**
   * Returns the cgroups that go before a proposed path, which is this tree or was folded into it.
   */
  default List<BoundCgroup> cgroups(BytePath proposed, OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    return List.of();
  }

  /**
   * Returns the clock by which a tree's grace is counted, or null if it gets none: somebody has
   * named it, or its space is needed. Asked only where a root has a grace.
   */
  default @Nullable InstantSource clockOfGrace(BytePath tree, Heartbeat heartbeat)
      throws SystemException {
    return null;
  }

  /** Hears that a tree is gone, or in a dry run would be, before its worker takes the next one. */
  default void gone(BytePath tree) {}

  /** Hears why a tree stays that has already lost a mount or its job. */
  default void failedMidway(Verdict why) {}

  /**
   * Hears the final rows of trees that have been removed while others are still under way. Unlike
   * the rest, this is called on the thread that runs the batch.
   */
  default void removedEarly(List<Result> rows) {}
}
