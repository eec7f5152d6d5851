package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import sandboxgc.Reason;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;

/** A random forest of sandboxes on a tmpfs of its own, and the knowledge of which must stay. */
final class Scene {
  final Path base;
  final Path work;
  final Path volumes;

  /** Where {@link #work} may be seen a second time, as a peer, a slave or a private bind. */
  final Path view;

  /** The sandboxes that must go. */
  final List<Path> doomed = new ArrayList<>();

  /** The sandboxes that a collector is asked for and must keep, each with its reason. */
  final Map<Path, Reason> kept = new LinkedHashMap<>();

  /** What lies in {@link #work} and must stay: those, and what no collector is asked for. */
  final List<Path> spared = new ArrayList<>();

  /** What a collector is asked for, with duplicates and nested paths. */
  final List<Path> asked = new ArrayList<>();

  private final Dice dice;
  private final Counts counts;
  private final List<Path> importable = new ArrayList<>();
  private final List<AutoCloseable> holders = new ArrayList<>();
  private final Furnisher furnisher;
  private String layout = "private";
  private boolean slaveView;

  Scene(Path base, Dice dice, Counts counts) throws Exception {
    this.base = Furnisher.tmpfs(base);
    this.dice = dice;
    this.counts = counts;
    work = Files.createDirectory(base.resolve("work"));
    volumes = base.resolve("volumes");
    view = base.resolve("view");
    choosePropagation();
    counts.add("scene: work directory " + layout);
    furnisher = new Furnisher(volumes, dice, counts);
    spared.add(Files.writeString(work.resolve("canary"), "precious"));
    for (int i = dice.between(1, 5); i > 0; i--) {
      addDoomed(work.resolve(dice.name()));
    }
    for (int i = dice.between(0, 2); i > 0; i--) {
      addSpared(work.resolve(dice.name()));
    }
    if (dice.oneIn(8)) {
      addNamespace();
    }
  }

  Path anyVolume(Dice chooser) {
    return furnisher.anyVolume(chooser);
  }

  boolean hasSlaveView() {
    return slaveView;
  }

  private void choosePropagation() throws IOException {
    if (dice.oneIn(2)) {
      return;
    }
    Kernel.change(base, Kernel.SHARED);
    layout = "shared";
    if (dice.oneIn(2)) {
      String kind = dice.pick(List.of("peer", "slave", "private"));
      Kernel.change(
          Furnisher.bind(work, view),
          Map.of("peer", Kernel.SHARED, "slave", Kernel.SLAVE, "private", Kernel.PRIVATE)
              .get(kind));
      slaveView = kind.equals("slave");
      layout += ", with a " + kind + " view";
    }
  }

  private void addDoomed(Path top) throws IOException {
    List<Path> rooms = furnisher.furnish(top);
    counts.add("scene: sandboxes, doomed");
    doomed.add(top);
    asked.add(top);
    if (dice.oneIn(4)) {
      asked.add(
          dice.between(0, asked.size()), dice.pick(rooms.subList(0, Math.min(2, rooms.size()))));
    }
    if (!importable.isEmpty() && dice.oneIn(8)) {
      counts.add("scene: mounts, of another doomed sandbox");
      Path source = dice.pick(importable);
      Kernel.change(Furnisher.bind(source, furnisher.newPathIn(rooms)), Kernel.PRIVATE);
    }
    if (dice.oneIn(8)) {
      counts.add("scene: mounts, on the sandbox itself");
      Furnisher.bind(anyVolume(dice), top);
    } else {
      importable.add(Files.createDirectory(furnisher.newPathIn(rooms)));
    }
  }

  private void addSpared(Path top) throws IOException {
    List<Path> rooms = furnisher.furnish(top);
    Path canary = Files.writeString(furnisher.newPathIn(rooms), "precious");
    Path fresh = furnisher.newPathIn(rooms);
    spared.add(top);
    switch (dice.between(0, 6)) {
      case 0 -> keep(top, Reason.IN_USE, sleeper().directory(alias(dice.pick(rooms)).toFile()));
      case 1 -> keep(top, Reason.IN_USE, sleeper().redirectInput(alias(canary).toFile()));
      case 2 -> {
        Furnisher.bind(anyVolume(dice), fresh);
        keep(top, Reason.IN_USE, sleeper().directory(alias(fresh).toFile()));
      }
      case 3 -> {
        holders.add(Calls.lock(top));
        keep(top, Reason.LOCKED);
      }
      case 4 -> {
        Furnisher.bind(Files.createDirectory(fresh), base.resolve(dice.name()));
        keep(top, Reason.EXPORTED);
      }
      case 5 -> {
        furnisher.entangle(fresh);
        keep(top, Reason.PROPAGATES);
      }
      default -> {
        Files.createFile(top.resolve(".gc-keep"));
        counts.add("scene: sandboxes, pinned and not asked for");
      }
    }
  }

  private void keep(Path top, Reason reason, ProcessBuilder holder) throws IOException {
    start(holder);
    keep(top, reason);
  }

  private void keep(Path top, Reason reason) {
    counts.add("scene: sandboxes, " + reason);
    kept.put(top, reason);
    asked.add(dice.between(0, asked.size()), top);
  }

  /** Copies of the sandboxes' mounts in another namespace are no sign of life. */
  private void addNamespace() throws Exception {
    String propagation = dice.pick(List.of("private", "slave", "unchanged"));
    Process process =
        start(new ProcessBuilder("unshare", "-m", "--propagation", propagation, "sleep", "600"));
    Path name = Path.of("/proc/" + process.pid() + "/comm");
    Rig.until(() -> Files.readString(name).equals("sleep\n"));
    counts.add("scene: copied into another namespace");
    layout += ", and a " + propagation + " namespace";
  }

  private static ProcessBuilder sleeper() {
    return new ProcessBuilder("sleep", "600");
  }

  private Process start(ProcessBuilder builder) throws IOException {
    Process process = builder.start();
    holders.add(() -> process.destroyForcibly().waitFor());
    return process;
  }

  /** {@link ProcessBuilder} takes only names that are text. */
  private Path alias(Path path) throws IOException {
    return Files.createSymbolicLink(base.resolve("alias-" + holders.size()), path);
  }

  void dismantle() throws Exception {
    for (AutoCloseable holder : holders) {
      holder.close();
    }
    Kernel.change(base, Kernel.PRIVATE | Kernel.REC);
    Kernel.unmount(base, Kernel.DETACH);
  }

  @Override
  public String toString() {
    return "work directory " + layout;
  }
}
