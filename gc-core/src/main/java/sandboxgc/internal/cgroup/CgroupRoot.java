package sandboxgc.internal.cgroup;

import java.time.Duration;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.internal.policy.Glob;

/**
 * A place where an agent leaks cgroups.
 *
 * @param emptyFor how long a cgroup must have been seen empty
 */
public record CgroupRoot(BytePath path, List<Glob> match, List<Glob> exclude, Duration emptyFor) {}
