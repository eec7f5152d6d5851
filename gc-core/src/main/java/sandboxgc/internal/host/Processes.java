package sandboxgc.internal.host;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.mount.MountTable;

/** The processes that the collector may see. */
public interface Processes {
  /** Makes one pass over {@code /proc}. A process that exits meanwhile is left out. */
  ProcessSnapshot snapshot(MountTable own, Heartbeat heartbeat) throws SystemException;

  /** Returns the command name of a process, or null if there is no such process. */
  @Nullable BytePath name(int pid) throws SystemException;

  /** Returns "pid 42 (java)", or as much of it as is known. */
  default String describe(int pid) {
    try {
      BytePath name = name(pid);
      return "pid " + pid + (name == null ? "" : " (" + name + ")");
    } catch (SystemException unreadable) {
      return "pid " + pid;
    }
  }
}
