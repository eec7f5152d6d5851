package sandboxgc.internal.layout;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;

/** Finds the files of persistent volumes in a pod's directory. It enters no mount. */
public final class PodVolumes {
  /** The plugins whose volumes end with their pod. */
  private static final String DISPOSABLE =
      "kubernetes\\.io~(empty-dir|configmap|secret|projected|downward-api|git-repo)";

  static final String CSI = "volumes/kubernetes.io~csi";
  static final String CSI_PLUGIN = "plugins/kubernetes.io/csi";

  /**
   * The depth of {@code volumes/<plugin>/<volume>/<entry>} and {@code
   * volume-subpaths/<volume>/<container>/<n>}.
   */
  private static final int DEPTH = 4;

  private PodVolumes() {}

  /** Returns why the pod must stay for the sake of a volume's files, or null. */
  public static @Nullable String whyKept(OpenTree pod, Heartbeat heartbeat) throws SystemException {
    BytePath data = pod.searchOwnFiles(top -> findData(top, BytePath.of(""), heartbeat));
    return data == null
        ? null
        : "what was written to " + data + " while the volume was not mounted may be the only copy";
  }

  /** Returns the way from the pod's top to a file that is not kubelet's, or to its directory. */
  private static @Nullable BytePath findData(Directory directory, BytePath way, Heartbeat heartbeat)
      throws SystemException {
    if (way.components().size() == DEPTH) {
      boolean[] hasFile = {false};
      directory.walk(entry -> !(hasFile[0] |= !entry.isDirectory()), heartbeat);
      return hasFile[0] ? way : null;
    }
    BytePath found = null;
    for (BytePath name : directory.list(false, any -> mayHoldData(way.resolve(any)), heartbeat)) {
      found = found != null ? found : findData(directory, name, way.resolve(name), heartbeat);
    }
    return found;
  }

  private static @Nullable BytePath findData(
      Directory parent, BytePath name, BytePath way, Heartbeat heartbeat) throws SystemException {
    try {
      FileStatus entry = parent.status(name);
      if (entry == null || !entry.isDirectory()) {
        return entry == null || isKubelets(way, entry) ? null : way;
      }
      try (Directory child = parent.child(name)) {
        return findData(child, way, heartbeat);
      }
    } catch (SystemException failure) {
      // What could not be seen beneath a mount is checked again after the unmount.
      if (failure.errno() == Errno.EXDEV || failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }

  private static boolean mayHoldData(BytePath way) {
    List<BytePath> names = way.components();
    return switch (names.get(0).text()) {
      case "volumes" -> names.size() == 1 || !names.get(1).text().matches(DISPOSABLE);
      case "volume-subpaths" -> true;
      default -> false;
    };
  }

  /** kubelet writes a CSI volume's record, and an empty file as the mount point of a subPath. */
  private static boolean isKubelets(BytePath way, FileStatus file) {
    return file.isRegularFile()
        && way.components().size() == DEPTH
        && (way.startsWith(BytePath.of(CSI))
            ? way.name().text().equals("vol_data.json")
            : way.startsWith(BytePath.of("volume-subpaths")) && file.length() == 0);
  }

  /** Returns the mount points of the staged CSI volumes that are mounted in no pod. */
  static List<BytePath> unusedStaged(BytePath data, MountTable table) {
    List<Location> used =
        table.mountPointsIn(data.resolve("pods")).stream().map(table::shownAt).toList();
    return table.mountPointsIn(data.resolve(CSI_PLUGIN)).stream()
        .filter(point -> point.name().text().equals("globalmount"))
        .filter(point -> used.stream().noneMatch(place -> place.isWithin(table.shownAt(point))))
        .distinct()
        .toList();
  }
}
