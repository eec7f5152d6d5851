package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/** A Mesos run lives as long as the process that the containerizer recorded for it. */
final class MesosContainer implements LivenessCheck {
  private static final BytePath CONTAINERS = BytePath.of("/var/run/mesos/containers");
  private static final int MOST_PID_BYTES = 64;

  @Override
  public @Nullable String whyLive(Host host, BytePath run, Position position)
      throws SystemException {
    String pid = readPid(host.files(), CONTAINERS.resolve(run.name()).resolve("pid"));
    return pid.matches("\\d{1,9}") && ProcessState.of(host, Integer.parseInt(pid)).alive()
        ? "its container is running as pid " + pid
        : null;
  }

  private static String readPid(HostFiles files, BytePath file) throws SystemException {
    try {
      return new String(files.read(file, MOST_PID_BYTES), ISO_8859_1).strip();
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return "";
      }
      throw failure;
    }
  }
}
