package sandboxgc.it.torture;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/**
 * A known limit. If mounts change during a run, a copy in a slave view can outlive its original. No
 * mount table tells it from a stranger's mount, so the tree is kept until somebody unmounts it.
 */
record SlaveView(Scene scene) {
  boolean hasOrphanedCopy() throws IOException {
    List<String> unmatched = mountsUnder(scene.view.toString());
    mountsUnder(scene.work.toString()).forEach(unmatched::remove);
    return !unmatched.isEmpty();
  }

  /** Returns the device, root and relative target of each mount. */
  private static List<String> mountsUnder(String directory) throws IOException {
    List<String> mounts = new ArrayList<>();
    for (String row : Baseline.mountTable()) {
      String[] fields = row.split(" ", 6);
      if (fields[4].startsWith(directory + "/")) {
        mounts.add(fields[2] + " " + fields[3] + " " + fields[4].substring(directory.length()));
      }
    }
    return mounts;
  }

  /** Does what an operator would. Nothing spreads from a slave. */
  void unmountDoomedCopies() throws IOException {
    for (Optional<BytePath> next = topmostCopy(); next.isPresent(); next = topmostCopy()) {
      Kernel.check(Kernel.LIBC.umount2(Kernel.cString(next.get()), Kernel.DETACH), "umount");
    }
  }

  private Optional<BytePath> topmostCopy() throws IOException {
    BytePath view = Calls.bytes(scene.view);
    List<BytePath> spared =
        scene.kept.keySet().stream()
            .map(top -> Calls.bytes(scene.view.resolve(top.getFileName())))
            .toList();
    return Kernel.mountPoints().stream()
        .filter(point -> point.startsWith(view) && !point.equals(view))
        .filter(point -> spared.stream().noneMatch(point::startsWith))
        .min(Comparator.comparing(BytePath::length));
  }
}
