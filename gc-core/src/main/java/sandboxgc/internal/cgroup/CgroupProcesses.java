package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeSet;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/** The processes in a cgroup and below it. */
record CgroupProcesses(Host host, Cgroup cgroup, Heartbeat heartbeat) {
  private static final int MOST_ROUNDS = 50;
  private static final int FREEZING_POLLS = 40;
  private static final long POLL_NANOS = 5_000_000;

  /** Returns their pids. One in another pid namespace is 0 in v2, and is left out in v1. */
  Set<Integer> pids() throws SystemException {
    Set<Integer> pids = new TreeSet<>();
    for (BytePath relative : cgroup.subtree(heartbeat)) {
      cgroup.visit(
          relative,
          directory -> {
            String processes = cgroup.read(directory, "cgroup.procs");
            pids.addAll(CgroupFigures.ids(processes));
            // A threaded cgroup lists only threads.
            for (int id :
                CgroupFigures.ids(
                    processes == null ? cgroup.read(directory, "cgroup.threads") : null)) {
              try (Task thread = Task.open(host, id)) {
                pids.add(thread == null ? 0 : thread.process());
              }
            }
          });
    }
    return pids;
  }

  /** Returns the pids that mean something here. */
  List<Integer> visiblePids() throws SystemException {
    return pids().stream().filter(pid -> pid > 0).toList();
  }

  boolean arePresent() throws SystemException {
    Long populated =
        cgroup.isUnified() ? CgroupFigures.keyed(cgroup.read("cgroup.events"), "populated") : null;
    return populated != null ? populated != 0 : !pids().isEmpty();
  }

  /** Gives each one's command, state and wait channel. Those that are alike share a clause. */
  String describe(List<Integer> pids) throws SystemException {
    Map<String, List<String>> alike = new LinkedHashMap<>();
    for (int pid : pids) {
      heartbeat.beat();
      try (Task task = Task.openLiving(host, pid)) {
        alike
            .computeIfAbsent(
                task == null ? "(gone by now)" : task.describe(), any -> new ArrayList<>())
            .add(String.valueOf(pid));
      }
    }
    StringJoiner all = new StringJoiner("; ").setEmptyValue("processes that are out of sight");
    alike.forEach(
        (state, ids) ->
            all.add((ids.size() == 1 ? "pid " : "pids ") + String.join(", ", ids) + " " + state));
    return all.toString();
  }

  /** Sends SIGKILL to all of them, once. They die later. */
  void kill() throws SystemException {
    if (cgroup.isUnified() && cgroup.write(cgroup.directory(), "cgroup.kill", "1")) {
      return;
    }
    // Frozen, they cannot fork between the listing and the kill.
    String control = cgroup.isUnified() ? "cgroup.freeze" : "freezer.state";
    boolean froze = cgroup.write(cgroup.directory(), control, cgroup.isUnified() ? "1" : "FROZEN");
    try {
      for (int polls = 0; froze && polls < FREEZING_POLLS && !isFrozen(); polls++) {
        heartbeat.sleep(POLL_NANOS);
      }
      // Without a freezer they can still fork, so repeat until no new process appears.
      Set<Integer> signalled = new HashSet<>();
      for (int rounds = 0; rounds < MOST_ROUNDS; rounds++) {
        List<Integer> fresh = pids().stream().filter(signalled::add).toList();
        if (fresh.isEmpty()) {
          break;
        }
        host.controls().kill(fresh, this::pids);
      }
    } finally {
      if (froze) {
        thaw(control);
      }
    }
  }

  private boolean isFrozen() throws SystemException {
    return cgroup.isUnified()
        ? Objects.equals(CgroupFigures.keyed(cgroup.read("cgroup.events"), "frozen"), 1L)
        : "FROZEN\n".equals(cgroup.read("freezer.state"));
  }

  /**
   * Thaws the whole subtree, also after a timeout. A child that the job froze itself would keep its
   * processes from dying.
   */
  private void thaw(String control) throws SystemException {
    String thawed = cgroup.isUnified() ? "0" : "THAWED";
    cgroup.write(cgroup.directory(), control, thawed);
    for (BytePath relative : cgroup.subtree(Heartbeat.UNWATCHED)) {
      cgroup.visit(relative, directory -> cgroup.write(directory, control, thawed));
    }
  }
}
