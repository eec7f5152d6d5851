package sandboxgc;

import org.jspecify.annotations.Nullable;

/**
 * One reading of a cgroup, with its descendants and the processes that have exited. A figure that
 * the cgroup's controllers do not give is null.
 *
 * @param cpuUsec CPU time in microseconds
 * @param cpuUserUsec the part of it in user mode
 * @param cpuSystemUsec the part of it in the kernel
 * @param memoryBytes memory in use, page cache included
 * @param memoryPeakBytes the most memory ever in use
 * @param workingSetBytes memory in use, less inactive page cache
 * @param oomKills processes killed for lack of memory
 * @param tasks threads that exist now
 * @param ioReadBytes bytes read from block devices
 * @param ioWriteBytes bytes written to block devices
 */
public record CgroupUsage(
    @Nullable Long cpuUsec,
    @Nullable Long cpuUserUsec,
    @Nullable Long cpuSystemUsec,
    @Nullable Long memoryBytes,
    @Nullable Long memoryPeakBytes,
    @Nullable Long workingSetBytes,
    @Nullable Long oomKills,
    @Nullable Long tasks,
    @Nullable Long ioReadBytes,
    @Nullable Long ioWriteBytes) {}
