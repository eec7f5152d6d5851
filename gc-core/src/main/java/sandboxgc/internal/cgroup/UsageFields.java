package sandboxgc.internal.cgroup;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.CgroupUsage;

/**
 * The figures of a {@link CgroupUsage} in their fixed order, under the names that JSON gives them.
 */
public final class UsageFields {
  private UsageFields() {}

  public static Map<String, @Nullable Long> of(CgroupUsage usage) {
    Map<String, @Nullable Long> fields = new LinkedHashMap<>();
    fields.put("cpu_usec", usage.cpuUsec());
    fields.put("cpu_user_usec", usage.cpuUserUsec());
    fields.put("cpu_system_usec", usage.cpuSystemUsec());
    fields.put("memory_bytes", usage.memoryBytes());
    fields.put("memory_peak_bytes", usage.memoryPeakBytes());
    fields.put("working_set_bytes", usage.workingSetBytes());
    fields.put("oom_kills", usage.oomKills());
    fields.put("tasks", usage.tasks());
    fields.put("io_read_bytes", usage.ioReadBytes());
    fields.put("io_write_bytes", usage.ioWriteBytes());
    return fields;
  }

  public static CgroupUsage from(List<@Nullable Long> figures) {
    return new CgroupUsage(
        figures.get(0),
        figures.get(1),
        figures.get(2),
        figures.get(3),
        figures.get(4),
        figures.get(5),
        figures.get(6),
        figures.get(7),
        figures.get(8),
        figures.get(9));
  }
}
