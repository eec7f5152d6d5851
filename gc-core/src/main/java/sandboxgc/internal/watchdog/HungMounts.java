package sandboxgc.internal.watchdog;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * The workers that are still stuck, by mount. It outlives a run, so one hung mount costs only a few
 * threads.
 */
public final class HungMounts {
  private static final int ENOUGH_IF_REMOTE = 3;
  // On a local filesystem a stall more likely concerns one file, so it takes more to condemn the
  // rest.
  private static final int ENOUGH_IF_LOCAL = 8;

  private record Stall(MountTable table, Mount mount) {}

  private final Host host;
  private final Map<Thread, Stall> stuck = new ConcurrentHashMap<>();

  public HungMounts(Host host) {
    this.host = host;
  }

  void add(Thread worker, BytePath place) {
    try {
      MountTable table = host.mountTable();
      stuck.put(worker, new Stall(table, table.visibleAt(place)));
    } catch (RefusedException unreadable) {
      // The next step in that mount then waits for its own timeout.
    }
  }

  /** Returns the mount that holds this path if it is hung, and otherwise null. */
  @Nullable Mount hungMountAt(BytePath path) {
    if (stuck.isEmpty()) {
      return null;
    }
    stuck.keySet().removeIf(worker -> !worker.isAlive());
    int count = 0;
    for (Stall stall : stuck.values()) {
      Mount mount = stall.mount();
      if (stall.table().visibleAt(path).equals(mount)
          && ++count >= (mount.row().mayHang() ? ENOUGH_IF_REMOTE : ENOUGH_IF_LOCAL)) {
        return mount;
      }
    }
    return null;
  }
}
