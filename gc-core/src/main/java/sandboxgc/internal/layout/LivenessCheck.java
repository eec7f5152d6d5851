package sandboxgc.internal.layout;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/** One way in which an agent shows that a sandbox is live. Thread-safe. */
interface LivenessCheck {
  /** Each root around a sandbox is asked, and a flag changes only the one that is swept. */
  String ADVICE = "; see --trust-processes, which a configured root needs in its own file";

  /** Returns why the sandbox is live, or null if this check does not show it to be. */
  @Nullable String whyLive(Host host, BytePath sandbox, Position position) throws SystemException;
}
