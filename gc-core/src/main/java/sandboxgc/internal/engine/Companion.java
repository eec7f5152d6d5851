package sandboxgc.internal.engine;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.Result;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;

/** A cgroup that goes before its sandbox does. */
public interface Companion {
  /**
   * Returns the verdict on the sandbox if the cgroup has processes that may not be killed, and
   * otherwise null.
   */
  @Nullable Verdict veto(Pulse pulse) throws SystemException;

  /** Returns those of the processes that will be gone once the cgroup is reaped. */
  List<Integer> doomedAmong(List<Integer> pids, Pulse pulse) throws SystemException;

  /** Reaps the cgroup. The result has the cgroup's path and its final usage. */
  Result reap(Pulse pulse) throws SystemException;
}
