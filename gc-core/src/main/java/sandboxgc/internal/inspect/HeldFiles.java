package sandboxgc.internal.inspect;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.SpaceReport.HeldFile;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.LoopDevice;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/**
 * Finds the files of one filesystem that no removal frees, as a process or a loop device has them
 * open.
 */
record HeldFiles(Host host, MountTable table, BytePath root) {
  private static final String DELETED = " (deleted)";

  /** Returns the files that have lost their last name, each once. */
  List<HeldFile> deleted(ProcessSnapshot processes, Heartbeat heartbeat) throws SystemException {
    Map<Integer, Mount> mounts = new HashMap<>();
    Stream.concat(
            processes.namespaces().stream().map(ProcessSnapshot.Namespace::table), Stream.of(table))
        .flatMap(each -> each.root().subtree().stream())
        .forEach(mount -> mounts.put(mount.id(), mount));
    Map<List<Long>, Deleted> files = new HashMap<>();
    for (ProcessSnapshot.Reference reference : processes.references()) {
      BytePath printed = reference.path();
      Mount mount = mounts.get(reference.mountId());
      if ((printed != null && !printed.text().endsWith(DELETED))
          || (mount != null && !writesHere(mount))) {
        continue;
      }
      heartbeat.at("examine", reference.link());
      FileStatus file = statusOrNull(reference.link());
      if (file != null
          && file.links() == 0
          && file.allocated() > 0
          && (mount != null || disk().row().isOn(file.device()))) {
        List<Long> key = List.of(file.device(), file.inode());
        BytePath path = printed == null ? reference.link() : onHost(withoutSuffix(printed), mount);
        files
            .computeIfAbsent(key, any -> new Deleted(path, file.allocated(), new TreeSet<>()))
            .pids()
            .add(reference.pid());
      }
    }
    return files.values().stream().map(this::describe).toList();
  }

  private record Deleted(BytePath path, long bytes, SortedSet<Integer> pids) {}

  private HeldFile describe(Deleted file) {
    int others = file.pids().size() - 1;
    String holder =
        host.processes().describe(file.pids().first())
            + (others == 0 ? "" : " and " + others + " more");
    return new HeldFile(file.path(), file.bytes(), List.copyOf(file.pids()), holder, false);
  }

  /** Returns the images, each once, with all their devices. */
  List<HeldFile> images(
      List<LoopDevice> devices, Predicate<BytePath> isInSandbox, Heartbeat heartbeat)
      throws SystemException {
    Map<Object, HeldFile> images = new HashMap<>();
    for (LoopDevice device : devices) {
      LoopDevice.Inode image = device.image();
      BytePath name = device.imageName();
      FileStatus file = null;
      if (name.isAbsolute() && isHere(name)) {
        heartbeat.inside("examine", name);
        file = statusOrNull(name);
      }
      // The name may be out of date, or from another namespace.
      if (file != null
          && image != null
          && !image.equals(new LoopDevice.Inode(file.device(), file.inode()))) {
        file = null;
      }
      if (file != null || (image != null && disk().row().isOn(image.device()))) {
        images.merge(
            image == null ? name : image,
            new HeldFile(
                name,
                file == null ? null : file.allocated(),
                List.of(),
                device.node().toString(),
                file != null && isInSandbox.test(name)),
            (one, other) ->
                new HeldFile(
                    one.path(),
                    one.bytes(),
                    List.of(),
                    one.holder() + ", " + other.holder(),
                    one.inSandbox()));
      }
    }
    return List.copyOf(images.values());
  }

  private Mount disk() {
    return table.visibleAt(root);
  }

  private boolean isHere(BytePath path) {
    return table.shownAt(path).device().equals(disk().row().source().device());
  }

  /** What a container writes to its overlay goes to the filesystem of the upper layer. */
  private boolean writesHere(Mount mount) {
    BytePath upper = mount.row().upperLayer();
    return (upper != null && upper.isAbsolute())
        ? isHere(upper)
        : mount.row().source().device().equals(disk().row().source().device());
  }

  /** Returns the path through the root's own mount, where that shows the place. */
  private BytePath onHost(BytePath path, @Nullable Mount mount) {
    if (mount == null || !path.startsWith(mount.target())) {
      return path;
    }
    Location place = mount.locate(path);
    Location shown = disk().row().source();
    return place.isWithin(shown)
        ? disk().target().resolve(place.path().relativeTo(shown.path()))
        : path;
  }

  private static BytePath withoutSuffix(BytePath printed) {
    return BytePath.of(printed.bytes(), 0, printed.length() - DELETED.length());
  }

  /** A file may be closed meanwhile, or not be ours to stat. */
  private @Nullable FileStatus statusOrNull(BytePath path) throws SystemException {
    try {
      return host.files().cachedStatus(path);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENOMEM) {
        throw failure;
      }
      return null;
    }
  }
}
