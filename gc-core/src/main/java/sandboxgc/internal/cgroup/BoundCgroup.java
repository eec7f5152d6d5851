package sandboxgc.internal.cgroup;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/** A cgroup that goes before its sandbox does. */
public interface BoundCgroup {
  /**
   * Returns the verdict on the sandbox if the cgroup has processes that may not be killed, and
   * otherwise null.
   */
  @Nullable Verdict veto(Heartbeat heartbeat) throws SystemException;

  /** Returns those of the processes that will be gone once the cgroup is reaped. */
  List<Integer> doomedAmong(List<Integer> pids, Heartbeat heartbeat) throws SystemException;

  /** Reaps the cgroup. The result has the cgroup's path and its final usage. */
  Result reap(Heartbeat heartbeat) throws SystemException;
}
