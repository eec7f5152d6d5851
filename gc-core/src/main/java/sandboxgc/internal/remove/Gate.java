package sandboxgc.internal.remove;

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
 * The caller's last word on each tree, just before the engine looks for life and acts. Called on
 * the workers.
 */
public interface Gate {
  /** Lets every tree through. */
  Gate OPEN = (claim, heartbeat) -> null;

  /**
   * Returns the verdict that spares the tree, or null to go on. May be asked again about one tree.
   */
  @Nullable Verdict admit(OpenTree claim, Heartbeat heartbeat) throws SystemException;

  /** Hears that a tree is gone, or in a dry run would be, before its worker takes the next one. */
  default void gone(Result result) {}

  /** Returns why a resolved path is protected, beside the built-in reasons, or null. */
  default @Nullable String objection(BytePath path) {
    return null;
  }

  /** Returns the cgroups that must be reaped before this path is removed. */
  default List<BoundCgroup> companions(BytePath path) {
    return List.of();
  }
}
