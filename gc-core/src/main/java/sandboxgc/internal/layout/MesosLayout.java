package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Glob;

/**
 * A Mesos agent's work directory. Only runs are sandboxes, because the agent reuses their parents.
 */
final class MesosLayout implements Layout {
  private static final BytePath CONTAINERS = BytePath.of("/var/run/mesos/containers");
  private static final int MOST_PID_BYTES = 64;

  private final boolean trustProcesses;

  MesosLayout(boolean trustProcesses) {
    this.trustProcesses = trustProcesses;
  }

  @Override
  public String name() {
    return "mesos";
  }

  @Override
  public Glob sandboxes() {
    return Glob.choosing("slaves/*/frameworks/*/executors/{*,.*}/runs/*");
  }

  @Override
  public List<String> neverOurs() {
    return List.of("volumes", "provisioner", "csi", "containers", "meta");
  }

  @Override
  public String landmark() {
    return "slaves";
  }

  @Override
  public boolean recognises(Host host, BytePath root, Heartbeat heartbeat) throws SystemException {
    try (Directory top = host.files().open(root);
        Directory slaves = top.enter(BytePath.of("slaves"))) {
      boolean found =
          !top.list(true, name -> neverOurs().contains(name.text()), heartbeat).isEmpty();
      for (BytePath agent :
          found ? List.<BytePath>of() : slaves.list(true, name -> true, heartbeat)) {
        found =
            found
                || host.files().statusIfPresent(slaves.path().resolve(agent).resolve("frameworks"))
                    != null;
      }
      return found;
    }
  }

  @Override
  public @Nullable String liveness(Host host, BytePath root, BytePath run) throws SystemException {
    Integer pid = containerPid(host, run.name());
    if (pid != null && host.processes().name(pid) != null) {
      return "its container is running as pid " + pid;
    }
    HostFiles files = host.files();
    BytePath relative = run.relativeTo(root);
    BytePath currentAgent = linkName(files, root.resolve("meta/slaves/latest"));
    boolean finished =
        !run.name().equals(linkName(files, run.parent().resolve("latest")))
            || (currentAgent != null && !currentAgent.equals(relative.components().get(1)))
            || files.statusIfPresent(
                    root.resolve("meta").resolve(relative).resolve("executor.sentinel"))
                != null;
    // Docker tasks have no pid file, and frameworks that do not checkpoint write no sentinel.
    return finished || trustProcesses
        ? null
        : "it is its executor's latest run and has no sentinel; see --trust-processes";
  }

  private static @Nullable Integer containerPid(Host host, BytePath container)
      throws SystemException {
    try {
      String pid =
          new String(
                  host.files().read(CONTAINERS.resolve(container).resolve("pid"), MOST_PID_BYTES),
                  ISO_8859_1)
              .strip();
      return pid.matches("\\d{1,9}") ? Integer.valueOf(pid) : null;
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }

  /** The links are absolute, and may date from when the work directory had another path. */
  private static @Nullable BytePath linkName(HostFiles files, BytePath link)
      throws SystemException {
    try {
      BytePath target = files.readLink(link);
      List<BytePath> names = target == null ? List.of() : target.components();
      return names.isEmpty() ? null : names.get(names.size() - 1);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }
}
