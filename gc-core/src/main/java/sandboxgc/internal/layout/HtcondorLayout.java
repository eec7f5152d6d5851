package sandboxgc.internal.layout;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Glob;

/** HTCondor's EXECUTE directory, where a sandbox is named after its starter's pid. */
final class HtcondorLayout implements Layout {
  private static final String PREFIX = "dir_";
  private static final BytePath STARTER = BytePath.of("condor_starter");

  @Override
  public String name() {
    return "htcondor";
  }

  @Override
  public Glob sandboxes() {
    return Glob.choosing(PREFIX + "*");
  }

  @Override
  public boolean isSandbox(BytePath name) {
    return name.text().matches(PREFIX + "\\d{1,9}");
  }

  @Override
  public @Nullable String liveness(Host host, BytePath root, BytePath sandbox)
      throws SystemException {
    int pid = Integer.parseInt(sandbox.name().text().substring(PREFIX.length()));
    return STARTER.equals(host.processes().name(pid))
        ? "its condor_starter, pid " + pid + ", is running"
        : null;
  }
}
