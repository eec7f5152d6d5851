package sandboxgc.internal.layout;

import java.util.List;
import java.util.stream.Stream;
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

/** What a pod's directory holds of volumes that outlive the pod. It looks into no mount. */
public final class PodVolumes {
  /** The plugins whose volumes end with their pod. */
  private static final String DISPOSABLE =
      "kubernetes\\.io~(empty-dir|configmap|secret|projected|downward-api)";

  private static final String CSI = "volumes/kubernetes.io~csi";
  private static final String CSI_PLUGIN = "plugins/kubernetes.io/csi";

  /**
   * Of {@code volumes/<plugin>/<volume>/<entry>} and {@code
   * volume-subpaths/<volume>/<container>/<n>}.
   */
  private static final int DEPTH = 4;

  private PodVolumes() {}

  /** Returns why the pod must stay for a volume's sake, or null. */
  public static @Nullable String whyKept(
      OpenTree pod,
      BytePath dataDirectory,
      MountTable table,
      boolean unmountCsi,
      Heartbeat heartbeat)
      throws SystemException {
    BytePath data = pod.searchOwnFiles(top -> findData(top, BytePath.of(""), heartbeat));
    if (data != null) {
      return "what was written to "
          + data
          + " while the volume was not mounted may be the only copy";
    }
    BytePath published = unmountCsi ? null : publishedCsiVolume(pod.path(), dataDirectory, table);
    return published == null
        ? null
        : "the CSI volume at "
            + published
            + " is mounted, and its driver should unpublish it; see --unmount-csi";
  }

  private static @Nullable BytePath publishedCsiVolume(
      BytePath pod, BytePath data, MountTable table) {
    // A raw block volume is published outside the pod's directory, which has only a link to it.
    BytePath blocks = data.resolve(CSI_PLUGIN + "/volumeDevices/publish");
    return Stream.concat(
            table.mountPointsIn(pod.resolve(CSI)).stream(),
            table.mountPointsIn(blocks).stream().filter(point -> point.name().equals(pod.name())))
        .findFirst()
        .orElse(null);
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
      // What could not be seen beneath a mount is looked at again once that is gone.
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
            : way.startsWith(BytePath.of("volume-subpaths")));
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
