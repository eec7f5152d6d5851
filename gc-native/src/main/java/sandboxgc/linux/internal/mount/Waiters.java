package sandboxgc.linux.internal.mount;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.WorkerName;
import sandboxgc.internal.mount.Mount;
import sandboxgc.linux.internal.proc.ProcFiles;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Self;

/**
 * Finds in {@code /proc} the probes and the workers of all collectors, this one included. Only
 * root's processes and this user's are believed. Thread-safe.
 */
final class Waiters {
  private static final BytePath PROC = BytePath.of("/proc");
  private static final String JVM = "java";
  private static final int MOST_BYTES = 1 << 20;
  private static final long RECHECK_NANOS = 2_000_000_000L;
  private static final long STILL_NANOS = 1_000_000_000;
  private static final Pattern SLEEPER =
      Pattern.compile("(?s)\nState:\t[SD].*\nvoluntary_ctxt_switches:\t(\\d+)");

  /**
   * With a mount for each sandbox there are many searches, which need to read only new processes.
   */
  private final Set<BytePath> unrelated = new HashSet<>();

  private long unrelatedSince = System.nanoTime();

  /** The directories in {@code /proc} of the workers that outlived their process, by name. */
  private volatile Map<String, String> leftBehind = Map.of();

  /** Returns the probes that are running, and notes the workers that were left behind. */
  synchronized List<FoundProbe> search(Heartbeat heartbeat) throws SystemException {
    if (System.nanoTime() - unrelatedSince > RECHECK_NANOS) {
      unrelated.clear();
      unrelatedSince = System.nanoTime();
    }
    List<FoundProbe> probes = new ArrayList<>();
    Map<String, String> workers = new HashMap<>();
    for (BytePath process : ProcFiles.numbered(PROC, heartbeat)) {
      if (unrelated.contains(process)) {
        continue;
      }
      String pid = process.text();
      // The name comes first: to read a command line, the kernel waits for that process's memory.
      String name = read(pid + "/comm").strip();
      FoundProbe probe =
          name.equals(StartedProbe.PROGRAM) && isRootsOrOurs(pid)
              ? FoundProbe.at(Long.parseLong(pid))
              : null;
      if (probe != null) {
        probes.add(probe);
      } else if (name.equals(JVM) && read(pid + "/status").contains("\nState:\tZ")) {
        workers.putAll(workersOf(pid, heartbeat));
      } else {
        unrelated.add(process);
      }
    }
    leftBehind = workers;
    return probes;
  }

  /** Returns the pid of the ended process in which the last search found this worker, or 0. */
  int endedCollectorWith(String workerName) {
    String task = leftBehind.get(workerName);
    return task != null && read(task + "/comm").strip().equals(workerName)
        ? Integer.parseInt(task, 0, task.indexOf('/'), 10)
        : 0;
  }

  /** Returns whether a probe or a worker in this mount's filesystem stands still for a second. */
  boolean anyStuckIn(Mount mount, Heartbeat heartbeat) throws SystemException {
    Map<String, String> before = new HashMap<>();
    for (String task : tasksIn(mount, heartbeat)) {
      before.put(task, switches(task));
    }
    before.values().removeIf(String::isEmpty);
    if (!before.isEmpty()) {
      heartbeat.sleep(STILL_NANOS);
    }
    return before.entrySet().stream()
        .anyMatch(task -> switches(task.getKey()).equals(task.getValue()));
  }

  /** Returns how often a sleeping thread has given up the processor; nothing for any other. */
  private static String switches(String task) {
    Matcher sleeper = SLEEPER.matcher(read(task + "/status"));
    return sleeper.find() ? sleeper.group(1) : "";
  }

  private List<String> tasksIn(Mount mount, Heartbeat heartbeat) throws SystemException {
    List<String> tasks = new ArrayList<>();
    for (FoundProbe probe : search(heartbeat)) {
      if (probe.device().equals(mount.row().device())) {
        tasks.add(Long.toString(probe.pid()));
      }
    }
    for (BytePath process : ProcFiles.numbered(PROC, heartbeat)) {
      if (read(process.text() + "/comm").strip().equals(JVM)) {
        workersOf(process.text(), heartbeat)
            .forEach(
                (name, task) -> {
                  if (name.startsWith(WorkerName.prefixIn(mount))) {
                    tasks.add(task);
                  }
                });
      }
    }
    return tasks;
  }

  private static Map<String, String> workersOf(String pid, Heartbeat heartbeat) {
    Map<String, String> workers = new HashMap<>();
    try {
      for (BytePath thread : ProcFiles.numbered(PROC.resolve(pid).resolve("task"), heartbeat)) {
        String task = pid + "/task/" + thread.text();
        String name = read(task + "/comm").strip();
        if (name.startsWith(WorkerName.PREFIX) && isRootsOrOurs(task)) {
          workers.put(name, task);
        }
      }
    } catch (SystemException gone) {
      return Map.of();
    }
    return workers;
  }

  /**
   * Checks the real user id, since anybody can give a setuid program the name and arguments of a
   * probe.
   */
  private static boolean isRootsOrOurs(String task) {
    String status = read(task + "/status");
    return status.contains("\nUid:\t0\t")
        || status.contains("\nUid:\t" + Integer.toUnsignedString(Self.userId()) + "\t");
  }

  /** Reads a file below {@code /proc}. That of a process that is gone is empty. */
  static String read(String file) {
    try {
      return new String(Descriptor.read(PROC.resolve(file), MOST_BYTES), ISO_8859_1);
    } catch (SystemException gone) {
      return "";
    }
  }
}
