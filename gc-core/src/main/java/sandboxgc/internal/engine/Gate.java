package sandboxgc.internal.engine;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;

/**
 * The caller's last word on each tree, just before the engine looks for life and acts. Called on
 * the workers.
 */
public interface Gate {
  /** Lets every tree through. */
  Gate OPEN = (claim, pulse) -> null;

  /**
   * Returns the verdict that spares the tree, or null to go on. May be asked again about one tree.
   */
  @Nullable Verdict admit(Claim claim, Pulse pulse) throws SystemException;

  /** Hears that a tree is gone, or in a dry run would be, before its worker takes the next one. */
  default void gone(Result result) {}

  /** Returns why a resolved path is protected, beside the built-in reasons, or null. */
  default @Nullable String objection(BytePath path) {
    return null;
  }

  /** Returns the cgroups that must be reaped before this path is removed. */
  default List<Companion> companions(BytePath path) {
    return List.of();
  }
}
