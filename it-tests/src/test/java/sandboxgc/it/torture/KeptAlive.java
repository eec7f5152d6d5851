package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import sandboxgc.Reason;

/** Adds a sandbox with a sign of life, which stays whoever asks for it. */
record KeptAlive(Scene scene, SandboxBuilder builder, Choices random, Counts counts) {
  private enum Holder {
    WORKING_DIRECTORY,
    OPEN_FILE,
    PROCESS_IN_A_MOUNT,
    SOCKET,
    LOCK,
    BIND,
    RELATIVE_LAYERS,
    LAYERS_OF_CONTAINERD,
    MOUNTED_IMAGE,
    OPEN_LOOP_DEVICE
  }

  void add() throws Exception {
    Holder holder = random.pick(List.of(Holder.values()));
    if (!LoopDevices.AVAILABLE
        && (holder == Holder.MOUNTED_IMAGE || holder == Holder.OPEN_LOOP_DEVICE)) {
      return;
    }
    counts.add("scene: kept alive by", holder);
    // A mount option cannot hold every name.
    Path top =
        holder == Holder.LAYERS_OF_CONTAINERD
            ? scene.work.resolve(random.plainName(""))
            : scene.work.resolve(random.name());
    List<Path> directories = builder.build(top);
    Path inside = random.pick(directories);
    keep(top, hold(holder, top, inside));
    if (random.oneIn(3)) {
      counts.add("scene: holders hidden by a mount");
      Path covered = random.pick(List.of(top, inside));
      scene.mountLast(() -> SandboxBuilder.bind(builder.anyVolume(random), covered));
    }
    if (random.oneIn(8)) {
      // Without an unmount to fail, only the look for life keeps it.
      builder.doubleSharedBind(directories);
    }
    if (random.oneIn(6)) {
      addRingMember(directories);
    }
  }

  /** One live member keeps all that it needs. */
  private void addRingMember(List<Path> live) throws IOException {
    counts.add("scene: rings with a live member");
    List<Path> other = builder.build(scene.work.resolve(random.name()));
    builder.bindPartOf(other, live);
    builder.bindPartOf(live, other);
    keep(other.get(0), Reason.EXPORTED);
  }

  private void keep(Path top, Reason reason) {
    scene.kept.put(top, reason);
    scene.ask(top);
  }

  private Reason hold(Holder holder, Path top, Path inside) throws Exception {
    Path unused = inside.resolve(random.name());
    Path canary = Files.writeString(inside.resolve(random.name()), "precious");
    ProcessBuilder sleep = new ProcessBuilder("sleep", "600");
    switch (holder) {
      case WORKING_DIRECTORY -> scene.start(sleep.directory(scene.alias(inside).toFile()));
      case OPEN_FILE -> scene.start(sleep.redirectInput(scene.alias(canary).toFile()));
      case PROCESS_IN_A_MOUNT ->
          scene.start(
              sleep.directory(
                  scene.alias(SandboxBuilder.bind(builder.anyVolume(random), unused)).toFile()));
      case SOCKET ->
          scene.hold(scene.listenIn(random.oneIn(3) ? SandboxBuilder.tmpfs(unused) : inside));
      case LOCK -> scene.hold(Calls.lock(top));
      case BIND -> SandboxBuilder.bind(Files.createDirectory(unused), outside());
      case RELATIVE_LAYERS ->
          Calls.overlay(inside, "lowerdir=" + layerIn(inside) + ":" + layerIn(inside), outside());
      case LAYERS_OF_CONTAINERD -> overlayAsContainerdDoes(top);
      case MOUNTED_IMAGE -> LoopDevices.mount(scene.loopDevices.attach(unused, true), outside());
      case OPEN_LOOP_DEVICE ->
          scene.start(sleep.redirectInput(scene.loopDevices.attach(unused, true).toFile()));
    }
    return switch (holder) {
      case WORKING_DIRECTORY, OPEN_FILE, PROCESS_IN_A_MOUNT, SOCKET, OPEN_LOOP_DEVICE ->
          Reason.IN_USE;
      case LOCK -> Reason.LOCKED;
      case BIND, RELATIVE_LAYERS, LAYERS_OF_CONTAINERD, MOUNTED_IMAGE -> Reason.EXPORTED;
    };
  }

  /** Each layer is a sandbox of its own, and only the upper one is given by its whole path. */
  private void overlayAsContainerdDoes(Path lower) throws Exception {
    Path upper = scene.work.resolve(random.plainName(""));
    SandboxBuilder.withCanaries(lower.resolve("fs"));
    SandboxBuilder.withCanaries(upper.resolve("fs"));
    Files.createDirectory(upper.resolve("work"));
    Calls.overlay(
        scene.work,
        "lowerdir=%s/fs,upperdir=%2$s/fs,workdir=%2$s/work".formatted(lower.getFileName(), upper),
        outside());
    keep(upper, Reason.EXPORTED);
  }

  private String layerIn(Path directory) throws IOException {
    String name = random.plainName("layer-");
    SandboxBuilder.withCanaries(directory.resolve(name));
    return name;
  }

  private Path outside() throws IOException {
    return Files.createDirectory(scene.base.resolve(random.name()));
  }
}
