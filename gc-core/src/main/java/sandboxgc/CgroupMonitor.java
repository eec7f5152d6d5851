package sandboxgc;

/**
 * Reads the cgroups that it was opened on, and never others: not after the task exits, its pid is
 * reused, or a cgroup's name is made anew. It holds a descriptor for each hierarchy. Thread-safe.
 */
public interface CgroupMonitor extends AutoCloseable {
  /**
   * Takes a reading. Once a cgroup has been removed, every reading is {@link
   * CgroupReading.State#GONE}.
   */
  CgroupReading read();

  @Override
  void close();
}
