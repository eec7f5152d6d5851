package sandboxgc.internal.cgroup;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupReading;
import sandboxgc.CgroupUsage;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/** One reading of the cgroups that account for a job. It is whole, or it is {@code gone}. */
final class Sample {
  static final CgroupReading GONE = new CgroupReading(CgroupReading.State.GONE, null);
  static final CgroupReading ROOT = new CgroupReading(CgroupReading.State.ROOT, null);

  private static final int MOST_TRIES = 20;
  private static final long RETRY_NANOS = 500_000;
  // USER_HZ is 100 on both supported processors.
  private static final long USEC_PER_TICK = 10_000;

  private final Map<Resource, List<@Nullable Long>> figures = new EnumMap<>(Resource.class);
  private boolean lacksFile;

  private Sample() {}

  static CgroupReading of(Cgroup cgroup) throws SystemException {
    return cgroup.isRoot()
        ? ROOT
        : of(Map.of(cgroup.path(), EnumSet.allOf(Resource.class)), List.of(cgroup));
  }

  /** Reads from each cgroup the resources that are listed under its path. */
  static CgroupReading of(Map<BytePath, Set<Resource>> wanted, List<Cgroup> cgroups)
      throws SystemException {
    for (int tries = 1; ; tries++) {
      Sample sample = new Sample();
      for (Cgroup cgroup : cgroups) {
        if (!sample.read(cgroup, wanted.getOrDefault(cgroup.path(), Set.of()))) {
          return GONE;
        }
      }
      // rmdir(2) takes a controller's files away a moment before the cgroup's own.
      if (!sample.lacksFile || tries == MOST_TRIES) {
        return new CgroupReading(CgroupReading.State.OK, sample.usage());
      }
      LockSupport.parkNanos(RETRY_NANOS);
    }
  }

  /** Returns false if the cgroup is gone. */
  private boolean read(Cgroup cgroup, Set<Resource> resources) throws SystemException {
    Set<String> controllers = cgroup.controllers();
    for (Resource resource : controllers == null ? Set.<Resource>of() : resources) {
      String controller = cgroup.isUnified() ? resource.inV2 : resource.inV1;
      if (controller == null || requireNonNull(controllers).contains(controller)) {
        figures.put(
            resource,
            switch (resource) {
              case CPU -> cgroup.isUnified() ? cpuV2(cgroup) : cpuV1(cgroup);
              case MEMORY -> memory(cgroup);
              case TASKS ->
                  Collections.singletonList(CgroupFigures.number(always(cgroup, "pids.current")));
              case IO -> io(cgroup);
            });
      }
    }
    return controllers != null && cgroup.controllers() != null;
  }

  /**
   * Reads a file that the controller always has. It is the first to be taken away, so it is read
   * last.
   */
  private @Nullable String always(Cgroup cgroup, String file) throws SystemException {
    String text = cgroup.read(file);
    lacksFile |= text == null;
    return text;
  }

  /** Reads a file that a kernel may lack. ENODEV shows that it was there a moment ago. */
  private @Nullable String optional(Cgroup cgroup, String file) throws SystemException {
    try {
      return cgroup.files().read(cgroup.directory(), file);
    } catch (SystemException failure) {
      if (!Cgroup.hasVanished(failure)) {
        throw failure;
      }
      lacksFile |= failure.errno() != Errno.ENOENT;
      return null;
    }
  }

  private List<@Nullable Long> cpuV2(Cgroup cgroup) throws SystemException {
    String stat = always(cgroup, "cpu.stat");
    return Arrays.asList(
        CgroupFigures.keyed(stat, "usage_usec"),
        CgroupFigures.keyed(stat, "user_usec"),
        CgroupFigures.keyed(stat, "system_usec"));
  }

  private List<@Nullable Long> cpuV1(Cgroup cgroup) throws SystemException {
    String ticks = optional(cgroup, "cpuacct.stat");
    Long user = CgroupFigures.keyed(ticks, "user");
    Long system = CgroupFigures.keyed(ticks, "system");
    Long nanos = CgroupFigures.number(always(cgroup, "cpuacct.usage"));
    return Arrays.asList(
        nanos == null ? null : nanos / 1000,
        user == null ? null : user * USEC_PER_TICK,
        system == null ? null : system * USEC_PER_TICK);
  }

  private List<@Nullable Long> memory(Cgroup cgroup) throws SystemException {
    boolean v2 = cgroup.isUnified();
    Long peak =
        CgroupFigures.number(optional(cgroup, v2 ? "memory.peak" : "memory.max_usage_in_bytes"));
    Long inactive =
        CgroupFigures.keyed(
            optional(cgroup, "memory.stat"), v2 ? "inactive_file" : "total_inactive_file");
    Long kills =
        CgroupFigures.keyed(
            optional(cgroup, v2 ? "memory.events" : "memory.oom_control"), "oom_kill");
    Long usage =
        CgroupFigures.number(always(cgroup, v2 ? "memory.current" : "memory.usage_in_bytes"));
    return Arrays.asList(
        usage,
        peak,
        usage == null || inactive == null ? null : Math.max(0, usage - inactive),
        kills);
  }

  private List<@Nullable Long> io(Cgroup cgroup) throws SystemException {
    boolean v2 = cgroup.isUnified();
    // A kernel without throttling lacks the v1 file.
    String stat =
        v2
            ? always(cgroup, "io.stat")
            : optional(cgroup, "blkio.throttle.io_service_bytes_recursive");
    return Arrays.asList(
        CgroupFigures.sum(stat, v2 ? " rbytes=" : " Read "),
        CgroupFigures.sum(stat, v2 ? " wbytes=" : " Write "));
  }

  private CgroupUsage usage() {
    List<@Nullable Long> all = new ArrayList<>();
    for (Resource resource : Resource.values()) {
      all.addAll(figures.getOrDefault(resource, Collections.nCopies(resource.figures, null)));
    }
    return UsageFields.from(all);
  }
}
