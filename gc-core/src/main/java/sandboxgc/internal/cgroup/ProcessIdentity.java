package sandboxgc.internal.cgroup;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ProcessView;
import sandboxgc.internal.host.SystemException;

/**
 * Tells a process from any other that has its pid: later, after a reboot, or in another namespace.
 *
 * @param started in clock ticks since the boot
 */
public record ProcessIdentity(String boot, String namespace, int pid, String started) {
  /** Throws {@link RefusedException} unless the process runs. */
  public static ProcessIdentity of(Host host, long pid) throws SystemException {
    try (Task task = pid < 1 || pid > Integer.MAX_VALUE ? null : Task.openLiving(host, (int) pid)) {
      String started = task == null || task.isDying() ? null : startOf(host, (int) pid);
      if (started == null) {
        throw new RefusedException("there is no process " + pid);
      }
      return new ProcessIdentity(CgroupBindings.boot(host), ownNamespace(host), (int) pid, started);
    }
  }

  /** Reads what {@link #toString} wrote. The ledger stores that form. */
  public static ProcessIdentity parse(String text) {
    String[] parts = text.split("/", -1);
    return new ProcessIdentity(parts[0], parts[1], Integer.parseInt(parts[2]), parts[3]);
  }

  /** Returns false only if it is known to have ended. */
  public boolean mayLive(Host host, Heartbeat heartbeat) throws SystemException {
    if (!boot.equals(CgroupBindings.boot(host))) {
      return false;
    }
    if (namespace.equals(ownNamespace(host))) {
      return mayBe(host, pid);
    }
    if (host.processView() != ProcessView.WHOLE) {
      return true;
    }
    BytePath name = BytePath.of(namespace);
    for (int member :
        host.processes().inNamespaces(Set.of(name), heartbeat).getOrDefault(name, List.of())) {
      if (mayBe(host, member)) {
        return true;
      }
    }
    return false;
  }

  private boolean mayBe(Host host, int candidate) throws SystemException {
    try (Task living = Task.openLiving(host, candidate)) {
      String start = living == null || living.isDying() ? null : startOf(host, candidate);
      // The start time of a hidden process is unknown.
      return start != null && (start.equals(started) || start.isEmpty() || started.isEmpty());
    }
  }

  private static @Nullable String startOf(Host host, int pid) throws SystemException {
    try (Task leader = Task.open(host, pid)) {
      return leader == null ? null : leader.started();
    }
  }

  private static String ownNamespace(Host host) throws SystemException {
    return String.valueOf(host.files().readLink(BytePath.of("/proc/self/ns/pid")));
  }

  @Override
  public String toString() {
    return String.join("/", boot, namespace, String.valueOf(pid), started);
  }
}
