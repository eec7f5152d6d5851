package sandboxgc;

import java.io.UncheckedIOException;
import java.util.List;

/**
 * Reads, creates and reaps cgroups, on v1, v2 and hybrid hosts. Thread-safe. A path that is not in
 * a cgroup filesystem is a {@link RefusedException}; a cgroup or process that has vanished is an
 * ordinary result.
 */
public interface Cgroups extends AutoCloseable {
  /** Opens a monitor on a cgroup's directory. */
  CgroupMonitor monitor(BytePath cgroup);

  /**
   * Opens a monitor on the cgroups that a process is in now, taking each figure from the hierarchy
   * that has it.
   */
  CgroupMonitor monitor(long pid);

  /** Takes one reading of a cgroup's directory. */
  default CgroupReading usage(BytePath cgroup) {
    try (CgroupMonitor monitor = monitor(cgroup)) {
      return monitor.read();
    }
  }

  /** Takes one reading of a process's cgroups. */
  default CgroupReading usage(long pid) {
    try (CgroupMonitor monitor = monitor(pid)) {
      return monitor.read();
    }
  }

  /**
   * Makes a cgroup that never existed before, named {@code name} with a random suffix, and returns
   * its directory.
   *
   * @throws UncheckedIOException if the kernel refuses
   */
  BytePath create(BytePath parent, String name);

  /**
   * Reads each cgroup's final usage and removes it, with all below it. One that has processes is
   * kept, unless {@code kill} is set. If they outlast the timeout, it is {@link Reason#UNKILLABLE},
   * and is quarantined.
   *
   * @throws RefusedException for a hierarchy's root, a top-level slice, or a cgroup that holds pid
   *     1 or this process
   */
  Report reap(List<BytePath> cgroups, boolean kill, Options options);

  /**
   * Tries to remove every quarantined cgroup now. Kills nothing: another job may have been put
   * there.
   */
  Report reapQuarantined(Options options);

  /** Closes the ledger. */
  @Override
  void close();
}
