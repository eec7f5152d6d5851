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
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/** Remembers every file and mount of a scene that must stay, and tells what has changed. */
final class Witness {
  private final Scene scene;
  private final Set<String> files;
  private final Set<String> outsideMounts = new LinkedHashSet<>();

  Witness(Scene scene) throws IOException {
    this.scene = scene;
    files = files();
    List<BytePath> doomed =
        scene.doomed.stream()
            .flatMap(top -> Stream.of(top, scene.view.resolve(top.getFileName())))
            .map(Calls::bytes)
            .toList();
    List<String> rows = mountTable();
    List<BytePath> points = Kernel.mountPoints();
    for (int i = 0; i < rows.size(); i++) {
      if (doomed.stream().noneMatch(points.get(i)::startsWith)) {
        outsideMounts.add(rows.get(i));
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
    return harm;
  }

  /** Returns what should be gone, trash included, and is not. */
  List<String> leftovers() throws IOException {
    List<String> left = new ArrayList<>();
    for (Path entry : list(scene.work)) {
      if (!scene.spared.contains(entry)) {
        left.add("still there: " + Calls.bytes(entry));
      }
    }
    missing(new LinkedHashSet<>(mountTable()), outsideMounts)
        .forEach(row -> left.add("still mounted: " + row));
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
    describe(scene.volumes, found);
    for (Path top : scene.spared) {
      describe(top, found);
    }
    return found;
  }

  private static void describe(Path path, Set<String> found) throws IOException {
    PosixFileAttributes file;
    try {
      file = Files.readAttributes(path, PosixFileAttributes.class, NOFOLLOW_LINKS);
    } catch (NoSuchFileException lost) {
      return;
    }
    found.add(
        BytePath.of(path.toString())
            + " "
            + List.of(
                file.fileKey(),
                file.size(),
                file.lastModifiedTime(),
                PosixFilePermissions.toString(file.permissions())));
    for (Path entry : file.isDirectory() ? list(path) : List.<Path>of()) {
      describe(entry, found);
    }
  }

  static List<Path> list(Path directory) throws IOException {
    try (Stream<Path> entries = Files.list(directory)) {
      return entries.sorted().toList();
    }
  }
}
