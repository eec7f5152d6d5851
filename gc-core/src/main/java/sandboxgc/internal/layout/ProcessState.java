package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/**
 * What {@code /proc/PID/stat} says of a pid that an agent has recorded.
 *
 * @param name the command name, or null if it is hidden or the process is dead
 */
record ProcessState(boolean alive, @Nullable String name) {
  private static final ProcessState DEAD = new ProcessState(false, null);
  private static final ProcessState HIDDEN = new ProcessState(true, null);
  private static final int MOST_STAT_BYTES = 4096;
  private static final int THREADS_AFTER_NAME = 17;

  static ProcessState of(Host host, int pid) throws SystemException {
    if (pid == 0) {
      return DEAD;
    }
    try {
      byte[] stat = host.files().read(BytePath.of("/proc/" + pid + "/stat"), MOST_STAT_BYTES);
      return parse(new String(stat, ISO_8859_1));
    } catch (SystemException failure) {
      if (failure.errno().isDenied()) {
        return HIDDEN;
      }
      if (failure.errno() == Errno.ENOENT || failure.errno() == Errno.ESRCH) {
        // With hidepid=2, a stranger's pid gives ENOENT too.
        return host.processes().name(pid) == null ? DEAD : HIDDEN;
      }
      throw failure;
    }
  }

  private static ProcessState parse(String stat) {
    int nameEnd = stat.lastIndexOf(") ");
    String[] fields = stat.substring(nameEnd + 1).strip().split(" ", -1);
    if (nameEnd < 0 || fields.length <= THREADS_AFTER_NAME) {
      return HIDDEN;
    }
    // A process whose first thread has ended shows as a zombie while its other threads run.
    boolean ended =
        (fields[0].equals("Z") || fields[0].equals("X"))
            && Integer.parseInt(fields[THREADS_AFTER_NAME]) <= 1;
    return ended ? DEAD : new ProcessState(true, stat.substring(stat.indexOf('(') + 1, nameEnd));
  }
}
