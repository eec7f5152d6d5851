package sandboxgc.internal.layout;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Glob;

/** The shape of one kind of agent's work directory. */
public interface Layout {
  /**
   * Returns every layout. {@code trustProcesses} leaves to the process checks what a layout cannot
   * tell.
   */
  static List<Layout> all(boolean trustProcesses) {
    return List.of(
        new PlainLayout(),
        new MesosLayout(trustProcesses),
        new HtcondorLayout(),
        new NomadLayout());
  }

  String name();

  /** Returns where the sandboxes lie, or null if the operator's patterns say that. */
  @Nullable Glob sandboxes();

  /** Returns whether a directory in such a place has a sandbox's name. */
  default boolean isSandbox(BytePath name) {
    return true;
  }

  /** Returns the root's children that hold what is never ours to remove. */
  default List<String> neverOurs() {
    return List.of();
  }

  /** Returns the directory that every root of this layout has, or null if there is none. */
  default @Nullable String landmark() {
    return null;
  }

  /** Returns whether a root is surely of this layout, so that a plain sweep would destroy it. */
  default boolean recognises(Host host, BytePath root, Heartbeat heartbeat) throws SystemException {
    return false;
  }

  /** Returns why the agent's records show the sandbox as live, or null if they do not. */
  default @Nullable String liveness(Host host, BytePath root, BytePath sandbox)
      throws SystemException {
    return null;
  }
}
