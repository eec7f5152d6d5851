package sandboxgc.internal.layout;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/** An HTCondor sandbox is named after the pid of its starter, and lives as long as that does. */
final class HtcondorStarter implements LivenessCheck {
  @Override
  public @Nullable String whyLive(Host host, BytePath sandbox, Position position)
      throws SystemException {
    int pid = Integer.parseInt(sandbox.name().text().substring("dir_".length()));
    ProcessState process = ProcessState.of(host, pid);
    if (process.alive() && process.name() == null) {
      return "pid " + pid + " is hidden from this user, and may be its condor_starter";
    }
    return "condor_starter".equals(process.name())
        ? "its condor_starter, pid " + pid + ", is running"
        : null;
  }
}
