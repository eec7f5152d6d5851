package sandboxgc;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What became of one path.
 *
 * @param path the path, absolute and with its parents resolved
 * @param outcome what happened
 * @param reason why it stays; null if it does not
 * @param detail a sentence for people that names the pid, mount, file or rule; may be empty
 * @param pids the processes that hold it, where known
 * @param unmounts its mounts, in the order taken; a nested path's are listed under its ancestor
 * @param entries files and directories removed; null in a dry run that did not count them
 * @param bytes disk space freed; null unless {@link Options#countBytes} asked for it
 * @param usage the last reading of the cgroup that was reaped with it, if one was
 */
public record Result(
    BytePath path,
    Outcome outcome,
    @Nullable Reason reason,
    String detail,
    List<Integer> pids,
    List<Unmount> unmounts,
    @Nullable Long entries,
    @Nullable Long bytes,
    @Nullable CgroupUsage usage) {
  /** Copies the lists. */
  public Result {
    pids = List.copyOf(pids);
    unmounts = List.copyOf(unmounts);
  }
}
