package sandboxgc.it.torture;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/** Remembers every file and mount of a scene that must stay, and tells what has changed. */
final class Baseline {
  private final Scene scene;
  private final Set<String> files;
  private final Set<String> outsideMounts = new LinkedHashSet<>();
  private final Map<Path, Set<String>> doomedMountIds = new HashMap<>();

  Baseline(Scene scene) throws IOException {
    this.scene = scene;
    files = files();
    Map<BytePath, Set<String>> idsByTop = new HashMap<>();
    for (Path top : scene.doomed) {
      doomedMountIds.put(top, new HashSet<>());
      idsByTop.put(Calls.bytes(top), doomedMountIds.get(top));
    }
    List<String> rows = mountTable();
    List<BytePath> points = Kernel.mountPoints();
    for (int i = 0; i < rows.size(); i++) {
      BytePath top =
          idsByTop.keySet().stream()
              .filter(scene.real(points.get(i))::startsWith)
              .findAny()
              .orElse(null);
      if (top == null) {
        outsideMounts.add(rows.get(i));
      } else {
        idsByTop.get(top).add(id(rows.get(i)));
      }
    }
  }

  int canaries() {
    return files.size();
  }

  int outsideMounts() {
    return outsideMounts.size();
  }

  /** Returns what should have stayed as it was, and has not. */
  List<String> harm() throws IOException {
    List<String> harm = new ArrayList<>();
    Set<String> mountsNow = Set.copyOf(mountTable());
    Set<String> filesNow = files();
    missing(outsideMounts, mountsNow).forEach(row -> harm.add("mount lost or changed: " + row));
    missing(files, filesNow).forEach(file -> harm.add("file lost or changed: " + file));
    missing(filesNow, files).forEach(file -> harm.add("file new or changed: " + file));
    scene.loopDevices.lost().forEach(node -> harm.add("loop device detached: " + node));
    return harm;
  }

  /** Returns the doomed sandboxes that are gone or have lost a mount. */
  List<Path> touched() throws IOException {
    Set<String> ids = mountTable().stream().map(Baseline::id).collect(Collectors.toSet());
    return scene.doomed.stream()
        .filter(
            top -> !Files.exists(top, NOFOLLOW_LINKS) || !ids.containsAll(doomedMountIds.get(top)))
        .toList();
  }

  private static String id(String row) {
    return row.substring(0, row.indexOf(' '));
  }

  /** Returns what should be gone, trash included, and is not. Only {@code rm} takes a link. */
  List<String> leftovers(Task.Way way) throws IOException {
    List<String> left = new ArrayList<>();
    for (Path entry : list(scene.work)) {
      if (!scene.mustStay(entry) && (way == Task.Way.RM || !Files.isSymbolicLink(entry))) {
        left.add("still there: " + Calls.bytes(entry));
      }
    }
    missing(new LinkedHashSet<>(mountTable()), outsideMounts)
        .forEach(row -> left.add("still mounted: " + row));
    scene.loopDevices.leftOver().forEach(node -> left.add("still attached: " + node));
    return left;
  }

  private static Stream<String> missing(Set<String> these, Set<String> among) {
    return these.stream().filter(one -> !among.contains(one));
  }

  /** A row holds the mount's id, parent, flags and propagation, so a change of any shows. */
  static List<String> mountTable() throws IOException {
    return List.of(Files.readString(Path.of("/proc/self/mountinfo"), ISO_8859_1).split("\n", 0));
  }

  private Set<String> files() throws IOException {
    Set<String> found = new LinkedHashSet<>();
    describe(scene.volumes, scene.volumes, found);
    describe(scene.work.resolve("canary"), scene.work.resolve("canary"), found);
    int bare = Calls.openWithoutMounts(scene.work);
    try {
      for (Path top : scene.kept.keySet()) {
        describe(top, top, found);
        describe(Path.of("/proc/self/fd/" + bare).resolve(top.getFileName()), top, found);
      }
    } finally {
      Kernel.LIBC.close(bare);
    }
    return found;
  }

  /** Adds a line for each file at or below a path, under another name for that path. */
  private static void describe(Path path, Path name, Set<String> found) throws IOException {
    PosixFileAttributes file;
    try {
      file = Files.readAttributes(path, PosixFileAttributes.class, NOFOLLOW_LINKS);
    } catch (NoSuchFileException lost) {
      return;
    }
    found.add(
        BytePath.of(name.toString())
            + " "
            + List.of(
                file.fileKey(),
                file.size(),
                file.lastModifiedTime(),
                PosixFilePermissions.toString(file.permissions())));
    for (Path entry : file.isDirectory() ? list(path) : List.<Path>of()) {
      describe(entry, name.resolve(entry.getFileName()), found);
    }
  }

  static List<Path> list(Path directory) throws IOException {
    try (Stream<Path> entries = Files.list(directory)) {
      return entries.sorted().toList();
    }
  }
}
