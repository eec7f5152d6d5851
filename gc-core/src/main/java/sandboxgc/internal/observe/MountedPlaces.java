package sandboxgc.internal.observe;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.liveness.IdleLoopDevice;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;

/** What the mounts of any namespace show or lie on, and the loop images in one root. */
final class MountedPlaces {
  private final MachineSnapshot machine;
  private final MountTable table;
  private final Map<Location, Mount> sources = new HashMap<>();
  private final Map<BytePath, String> needed = new HashMap<>();

  /** Takes a snapshot of each entry in the root. Overlays are left to {@link FileLayers}. */
  MountedPlaces(MachineSnapshot machine) {
    this.machine = machine;
    MountIndex mounts = machine.mountIndex();
    table = mounts.table();
    for (Mount mount : mounts.all()) {
      sources.put(mount.row().source(), mount);
      Location covered = mount.coveredPlace();
      BytePath entry = covered == null ? null : mounts.treeHolding(covered);
      if (entry != null) {
        needed.put(entry, mount + " is mounted on " + entry);
      }
    }
    for (IdleLoopDevice idle : machine.idleDevices()) {
      idle.trees().forEach(image -> needed.put(image, idle.device().node() + " needs " + image));
    }
  }

  MachineSnapshot machine() {
    return machine;
  }

  /**
   * Returns the verdict if a directory is the source of a bind mount or of a FUSE mount. Only a
   * bind mount of a directory below the top of the root's own mount counts.
   */
  @Nullable Verdict shows(BytePath directory, BytePath root) {
    Location place = table.shownAt(directory);
    Mount bind = sources.get(place);
    Location own = table.visibleAt(root).row().source();
    return bind != null && place.isWithin(own) && !place.equals(own)
        ? verdict(bind + " shows the files of " + directory)
        : machine.serversOf(directory);
  }

  /** Returns the verdict if an entry is a mount point in another namespace, or a device's image. */
  @Nullable Verdict needs(BytePath entry) {
    return verdict(needed.get(entry));
  }

  private static @Nullable Verdict verdict(@Nullable String detail) {
    return detail == null ? null : Verdict.kept(Reason.EXPORTED, detail);
  }
}
