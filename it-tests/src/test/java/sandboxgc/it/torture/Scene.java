package sandboxgc.it.torture;

import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.URI;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.internal.host.Host;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;

/** A random forest of sandboxes on a tmpfs of its own, and the knowledge of which must stay. */
final class Scene implements AutoCloseable {
  final Path base;
  final Path work;
  final Path volumes;
  final Path state;

  /** Where {@link #work} may be seen a second time, as a peer, a slave or a private bind. */
  final Path view;

  /**
   * Whether collectors have a configured root and a ledger. Without them they only remove by hand.
   */
  final boolean hasPolicy;

  /** The path by which the configuration knows {@link #work}. */
  Path configuredRoot;

  /** Whether a prune finds every doomed sandbox, since each has a deadline. */
  boolean allScheduled;

  /** The sandboxes that must go. */
  final List<Path> doomed = new ArrayList<>();

  /** The sandboxes that must stay, each with its reason. */
  final Map<Path, Reason> kept = new LinkedHashMap<>();

  /** The main tree of each companion. */
  final Map<Path, Path> mainOf = new LinkedHashMap<>();

  /** What an {@code rm} is asked for, with duplicates and nested paths. */
  final List<Path> asked = new ArrayList<>();

  final LoopDevices loopDevices = new LoopDevices();

  private final Choices random;
  private final Counts counts;
  private final List<Path> pathsToWork = new ArrayList<>();
  private final List<Path> due = new ArrayList<>();
  private final List<Path> dueLater = new ArrayList<>();
  private final List<Callable<?>> lastMounts = new ArrayList<>();
  private final Deque<AutoCloseable> holders = new ArrayDeque<>();
  private final SandboxBuilder builder;
  private String layout = "private";

  private boolean peerView;

  /** Makes the work directory and the volumes. */
  Scene(Path base, Choices random, Counts counts) throws IOException {
    this.base = SandboxBuilder.tmpfs(base);
    this.random = random;
    this.counts = counts;
    work = Files.createDirectory(base.resolve("work"));
    volumes = base.resolve("volumes");
    state = base.resolve("state");
    view = base.resolve("view");
    hasPolicy = !random.oneIn(3);
    pathsToWork.addAll(List.of(work, Files.createSymbolicLink(base.resolve("link"), work)));
    choosePropagation();
    counts.add("scene: work directory " + layout);
    configuredRoot = anyPathToWork(random);
    builder = new SandboxBuilder(volumes, random, counts);
    Files.writeString(work.resolve("canary"), "precious");
  }

  /** Makes the sandboxes. */
  void fill(Host host) throws Exception {
    allScheduled = hasPolicy && random.oneIn(2);
    new Garbage(this, builder, random, counts).add();
    for (int i = random.between(0, 2); i > 0; i--) {
      new KeptAlive(this, builder, random, counts).add();
    }
    for (int i = hasPolicy ? random.between(1, 2) : 0; i > 0; i--) {
      new KeptByRule(this, builder, random, counts).add();
    }
    if (hasPolicy) {
      setDeadlines(host);
    }
    for (Callable<?> mount : lastMounts) {
      mount.call();
    }
    if (random.oneIn(8)) {
      addNamespace();
    }
  }

  private void choosePropagation() throws IOException {
    boolean shared = random.oneIn(2);
    if (shared) {
      Kernel.change(base, Kernel.SHARED);
      layout = "shared";
      if (random.oneIn(5)) {
        // Every later mount gets a copy that is hidden beneath this bind.
        SandboxBuilder.bind(work, work);
        layout += ", bound on itself";
      }
    }
    if (random.oneIn(shared ? 2 : 4)) {
      String kind = shared ? random.pick(List.of("peer", "slave", "private")) : "private";
      Kernel.change(
          SandboxBuilder.bind(work, view),
          Map.of("peer", Kernel.SHARED, "slave", Kernel.SLAVE, "private", Kernel.PRIVATE)
              .get(kind));

      peerView = kind.equals("peer");
      pathsToWork.add(view);
      layout += ", with a " + kind + " view";
    }
  }

  Path anyVolume(Choices chooser) {
    return builder.anyVolume(chooser);
  }

  /** Returns the work directory, a link to it or its view. */
  Path anyPathToWork(Choices chooser) {
    return chooser.pick(pathsToWork);
  }

  /** Returns whether this path shows, and an unmount by it reaches, what the jobs have mounted. */
  boolean reachesAllMounts(Path pathToWork) throws IOException {
    return !pathToWork.equals(view) || (peerView && devicesIn(view).containsAll(devicesIn(work)));
  }

  private static List<String> devicesIn(Path directory) throws IOException {
    return Baseline.mountTable().stream()
        .map(row -> row.split(" ", -1))
        .filter(fields -> fields[4].startsWith(directory + "/"))
        .map(fields -> fields[2])
        .toList();
  }

  BytePath seenThrough(Path pathToWork, Path inWork) {
    return Calls.bytes(pathToWork).resolve(Calls.bytes(inWork).relativeTo(Calls.bytes(work)));
  }

  /** Returns the real path of what a collector may have reached through the view. */
  BytePath real(BytePath path) {
    BytePath top = Calls.bytes(view);
    return path.startsWith(top) ? Calls.bytes(work).resolve(path.relativeTo(top)) : path;
  }

  /** Returns whether an entry of the work directory must stay. */
  boolean mustStay(Path entry) {
    return kept.containsKey(entry) || entry.equals(work.resolve("canary"));
  }

  /** Has an {@code rm} ask for a path, and mostly a prune too. */
  void ask(Path path) {
    asked.add(random.between(0, asked.size()), path);
    if (allScheduled || random.oneIn(2)) {
      scheduleNow(path);
    }
  }

  /** Makes a companion that has nothing but canaries. */
  Path addCompanion(Path top) throws IOException {
    // Only a URI keeps the bytes of a name.
    Path companion =
        Path.of(URI.create(top.toUri().toString().replaceFirst("/?$", Task.COMPANION)));
    mainOf.put(SandboxBuilder.withCanaries(companion), top);
    return companion;
  }

  void scheduleNow(Path path) {
    due.add(path);
  }

  /** Sets a deadline that no prune reaches. */
  void scheduleLater(Path path) {
    dueLater.add(path);
  }

  /** Puts off a mount that hides paths, until nothing needs them any more. */
  void mountLast(Callable<?> mount) {
    lastMounts.add(mount);
  }

  private void setDeadlines(Host host) throws IOException {
    Path through = anyPathToWork(random);
    allScheduled &= reachesAllMounts(through);
    layout +=
        ", configured as "
            + configuredRoot.getFileName()
            + ", scheduled through "
            + through.getFileName();
    try (GcService service = Task.service(this, host, Options.builder().build())) {
      Map.of(Duration.ZERO, due, Duration.ofDays(30), dueLater)
          .forEach(
              (delay, paths) -> {
                if (!paths.isEmpty()) {
                  service.schedule(
                      paths.stream().map(path -> seenThrough(through, path)).toList(), delay);
                }
              });
    }
    counts.add("scene: deadlines, due", due.size());
    counts.add("scene: deadlines, later", dueLater.size());
  }

  /** Copies of the sandboxes' mounts in another namespace are no sign of life. */
  private void addNamespace() throws Exception {
    String propagation = random.pick(List.of("private", "slave", "unchanged"));
    Process process =
        start(new ProcessBuilder("unshare", "-m", "--propagation", propagation, "sleep", "600"));
    Path name = Path.of("/proc/" + process.pid() + "/comm");
    Rig.until(() -> Files.readString(name).equals("sleep\n"));
    counts.add("scene: copied into another namespace");
    layout += ", and a " + propagation + " namespace";
  }

  /** Starts a process that ends with the scene. */
  Process start(ProcessBuilder command) throws IOException {
    Process process = command.start();
    hold(() -> process.destroyForcibly().waitFor());
    return process;
  }

  /** Has something closed together with the scene. */
  void hold(AutoCloseable holder) {
    holders.push(holder);
  }

  /** Returns a link to a path, for calls that take only short names that are text. */
  Path alias(Path path) throws IOException {
    return Files.createSymbolicLink(base.resolve(random.plainName("alias-")), path);
  }

  /** Binds a socket in a directory. Its file stays when the result is closed. */
  ServerSocketChannel listenIn(Path directory) throws IOException {
    return ServerSocketChannel.open(StandardProtocolFamily.UNIX)
        .bind(UnixDomainSocketAddress.of(alias(directory).resolve(random.plainName("socket-"))));
  }

  @Override
  public void close() throws Exception {
    try (loopDevices) {
      for (AutoCloseable holder : holders) {
        holder.close();
      }
      Kernel.change(base, Kernel.PRIVATE | Kernel.REC);
      Kernel.unmount(base, Kernel.DETACH);
    }
  }

  @Override
  public String toString() {
    return "work directory " + layout;
  }
}
