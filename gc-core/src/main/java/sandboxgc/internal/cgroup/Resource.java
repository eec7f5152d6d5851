package sandboxgc.internal.cgroup;

import org.jspecify.annotations.Nullable;

/** What is measured, with the controller that does so in each version. */
enum Resource {
  CPU("cpuacct", null, 3),
  MEMORY("memory", "memory", 4),
  TASKS("pids", "pids", 1),
  IO("blkio", "io", 2);

  final String inV1;

  /** Null if every v2 cgroup has the figures. */
  final @Nullable String inV2;

  /** How many of the {@link UsageFields} it gives. */
  final int figures;

  Resource(String inV1, @Nullable String inV2, int figures) {
    this.inV1 = inV1;
    this.inV2 = inV2;
    this.figures = figures;
  }
}
