package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/** Makes the volumes, and fills sandboxes with files and with mounts of those volumes. */
final class SandboxBuilder {
  private enum MountKind {
    BIND,
    FILE,
    TMPFS,
    STACKED,
    HIDDEN,
    SHARED
  }

  private static final String DOUBLED = "doubled-";

  private final Choices random;
  private final Counts counts;
  private final Path home;
  private final Path sameFilesystem;
  private final Path otherFilesystem;
  private final Path sharedTree;

  SandboxBuilder(Path home, Choices random, Counts counts) throws IOException {
    this.home = home;
    this.random = random;
    this.counts = counts;
    sameFilesystem = withCanaries(home.resolve("same"));
    otherFilesystem = withCanaries(tmpfs(home.resolve("other")));
    sharedTree = sharedVolume("shared");
    withCanaries(tmpfs(sharedTree.resolve("inner")));
    withCanaries(tmpfs(sharedTree.resolve("inner/innermost")));
  }

  Path anyVolume(Choices chooser) {
    return chooser.pick(List.of(sameFilesystem, otherFilesystem, sharedTree));
  }

  /** Makes a sandbox, and returns its directories that nothing is mounted on. */
  List<Path> build(Path top) throws IOException {
    List<Path> directories = new ArrayList<>(List.of(Files.createDirectory(top)));
    for (int i = random.between(0, 6); i > 0; i--) {
      directories.add(Files.createDirectory(newPathIn(directories)));
    }
    // Deeper than the remover keeps descriptors for.
    for (int i = random.oneIn(6) ? 14 : 0; i > 0; i--) {
      directories.add(
          Files.createDirectory(directories.get(directories.size() - 1).resolve("deep")));
    }
    for (int i = random.between(0, 10); i > 0; i--) {
      switch (random.between(0, 5)) {
        case 0 -> Files.createSymbolicLink(newPathIn(directories), anyVolume(random));
        case 1 -> Files.createLink(newPathIn(directories), top.resolveSibling("canary"));
        default -> Files.writeString(newPathIn(directories), "x");
      }
    }
    // Wide enough for workers to share it.
    for (int i = random.oneIn(40) ? 100 : 0; i > 0; i--) {
      Files.createFile(top.resolve("w".repeat(200) + i));
    }
    for (int i = random.between(0, 3); i > 0; i--) {
      mount(random.pick(List.of(MountKind.values())), newPathIn(directories));
    }
    return directories;
  }

  Path newPathIn(List<Path> directories) {
    return random.pick(directories).resolve(random.name());
  }

  /** Binds a new directory of one sandbox into another. Each is given by its directories. */
  void bindPartOf(List<Path> source, List<Path> target) throws IOException {
    Kernel.change(bind(withCanaries(newPathIn(source)), newPathIn(target)), Kernel.PRIVATE);
  }

  private void mount(MountKind kind, Path point) throws IOException {
    counts.add("scene: mounts,", kind);
    switch (kind) {
      case BIND -> bind(random.oneIn(2) ? sameFilesystem : otherFilesystem, point);
      case FILE -> bind(sameFilesystem.resolve("canary"), Files.createFile(point));
      case TMPFS -> bind(sameFilesystem, withCanaries(tmpfs(point)).resolve(random.name()));
      case SHARED -> bind(sharedTree, point);
      case STACKED -> {
        for (int i = random.between(2, 5); i > 0; i--) {
          // Private, or the next layer would spread to the volume: see doubleSharedBind.
          Kernel.change(
              random.oneIn(2) ? tmpfs(point) : bind(anyVolume(random), point), Kernel.PRIVATE);
        }
      }
      case HIDDEN -> {
        bind(anyVolume(random), point.resolve(random.name()));
        bind(anyVolume(random), point);
      }
    }
  }

  /**
   * Binds a shared volume, and stacks it or a tmpfs on that bind. The volume gets a copy, which an
   * unmount would take along, and no path leads to the lower bind to make it private.
   */
  void doubleSharedBind(List<Path> directories) throws IOException {
    Path volume = sharedVolume(random.plainName("volume-"));
    Path point = bind(volume, random.pick(directories).resolve(random.plainName(DOUBLED)));
    if (random.oneIn(3)) {
      withCanaries(tmpfs(point));
    } else {
      bind(volume, point);
    }
  }

  /** Returns whether an unmount of this path would spread to a volume. */
  static boolean isDoubled(Path point) {
    return point.getFileName().toString().startsWith(DOUBLED);
  }

  private Path sharedVolume(String name) throws IOException {
    Path volume = withCanaries(tmpfs(home.resolve(name)));
    Kernel.change(volume, Kernel.SHARED);
    return volume;
  }

  static Path withCanaries(Path volume) throws IOException {
    Files.writeString(Files.createDirectories(volume.resolve("db")).resolve("canary"), "precious");
    Files.writeString(volume.resolve("canary"), "precious");
    return volume;
  }

  static Path tmpfs(Path point) throws IOException {
    Kernel.mount(BytePath.of("tmpfs"), Files.createDirectories(point), "tmpfs", 0, "mode=755");
    return point;
  }

  static Path bind(Path source, Path point) throws IOException {
    if (Files.isDirectory(source)) {
      Files.createDirectories(point);
    }
    Kernel.mount(BytePath.of(source), point, "", Kernel.BIND | Kernel.REC, "");
    return point;
  }
}
