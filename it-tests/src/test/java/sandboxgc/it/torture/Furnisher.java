package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;

/** Makes the volumes, and fills sandboxes with files and with mounts of those volumes. */
final class Furnisher {
  private enum Fitting {
    BIND,
    FILE,
    TMPFS,
    STACKED,
    HIDDEN,
    SHARED
  }

  private final Dice dice;
  private final Counts counts;
  private final Path home;
  private final Path sameFilesystem;
  private final Path otherFilesystem;
  private final Path sharedTree;

  Furnisher(Path home, Dice dice, Counts counts) throws IOException {
    this.home = home;
    this.dice = dice;
    this.counts = counts;
    sameFilesystem = withCanaries(home.resolve("same"));
    otherFilesystem = withCanaries(tmpfs(home.resolve("other")));
    sharedTree = sharedVolume("shared");
    withCanaries(tmpfs(sharedTree.resolve("inner")));
    withCanaries(tmpfs(sharedTree.resolve("inner/innermost")));
  }

  Path anyVolume(Dice chooser) {
    return chooser.pick(List.of(sameFilesystem, otherFilesystem, sharedTree));
  }

  /** Makes a sandbox, and returns its directories that nothing is mounted on. */
  List<Path> furnish(Path top) throws IOException {
    List<Path> rooms = new ArrayList<>(List.of(Files.createDirectory(top)));
    for (int i = dice.between(0, 6); i > 0; i--) {
      rooms.add(Files.createDirectory(newPathIn(rooms)));
    }
    // Deeper than the remover keeps descriptors for.
    for (int i = dice.oneIn(6) ? 14 : 0; i > 0; i--) {
      rooms.add(Files.createDirectory(rooms.get(rooms.size() - 1).resolve("deep")));
    }
    for (int i = dice.between(0, 10); i > 0; i--) {
      switch (dice.between(0, 5)) {
        case 0 -> Files.createSymbolicLink(newPathIn(rooms), anyVolume(dice));
        case 1 -> Files.createLink(newPathIn(rooms), sameFilesystem.resolve("canary"));
        default -> Files.writeString(newPathIn(rooms), "x");
      }
    }
    // Wide enough for workers to share it.
    for (int i = dice.oneIn(40) ? 100 : 0; i > 0; i--) {
      Files.createFile(top.resolve("w".repeat(200) + i));
    }
    for (int i = dice.between(0, 3); i > 0; i--) {
      fit(dice.pick(List.of(Fitting.values())), newPathIn(rooms));
    }
    return rooms;
  }

  Path newPathIn(List<Path> rooms) {
    return dice.pick(rooms).resolve(dice.name());
  }

  private void fit(Fitting fitting, Path point) throws IOException {
    counts.add("scene: mounts, " + fitting.name().toLowerCase(Locale.ROOT));
    switch (fitting) {
      case BIND -> bind(dice.oneIn(2) ? sameFilesystem : otherFilesystem, point);
      case FILE -> bind(sameFilesystem.resolve("canary"), Files.createFile(point));
      case TMPFS -> bind(sameFilesystem, withCanaries(tmpfs(point)).resolve(dice.name()));
      case SHARED -> bind(sharedTree, point);
      case STACKED -> {
        for (int i = dice.between(2, 5); i > 0; i--) {
          // Private, or the next layer would spread to the volume: see entangle.
          Kernel.change(
              dice.oneIn(2) ? tmpfs(point) : bind(anyVolume(dice), point), Kernel.PRIVATE);
        }
      }
      case HIDDEN -> {
        bind(anyVolume(dice), point.resolve(dice.name()));
        bind(anyVolume(dice), point);
      }
    }
  }

  /**
   * Stacks a mount on a bind of a shared volume. The volume gets a copy, which an unmount would
   * take along, and no path leads to the bind to make it private.
   */
  void entangle(Path point) throws IOException {
    withCanaries(tmpfs(bind(sharedVolume("entangled-" + dice.between(0, 1 << 30)), point)));
  }

  private Path sharedVolume(String name) throws IOException {
    Path volume = withCanaries(tmpfs(home.resolve(name)));
    Kernel.change(volume, Kernel.SHARED);
    return volume;
  }

  private static Path withCanaries(Path volume) throws IOException {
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
