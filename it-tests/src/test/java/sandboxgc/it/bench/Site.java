package sandboxgc.it.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Stage;

/** A new filesystem for one timed run, with a volume to bind and a state directory. */
final class Site {
  enum Filesystem {
    TMPFS("mount -t tmpfs -o nr_inodes=0,mode=755 work disk"),
    EXT4(onImage("mkfs.ext4 -q -i 4096 -E lazy_itable_init=0,lazy_journal_init=0")),
    XFS(onImage("mkfs.xfs -q")),
    /** Mounted anew once it is filled, with the image read past the page cache. */
    COLD_EXT4(
        EXT4.mount,
        "device=$(findmnt -no SOURCE disk); exec 9<\"$device\"; umount disk; blockdev --flushbufs \"$device\";"
            + " losetup --direct-io=on \"$device\"; mount \"$device\" disk"),
    SHARE(
        TMPFS.mount,
        "gcc -O2 -o slow-share \"$IMAGES/../src/test/c/slow-share.c\""
            + " $(pkg-config --cflags --libs fuse3); ./slow-share \"$PWD/disk\"");

    private final String mount;

    private final String onceFilled;

    Filesystem(String mount) {
      this(mount, ":");
    }

    Filesystem(String mount, String onceFilled) {
      this.mount = mount;
      this.onceFilled = onceFilled;
    }

    /** The image has no name, and the loop device goes with the mount: nothing can be left. */
    private static String onImage(String mkfs) {
      return "image=$(mktemp -p \"$IMAGES\"); trap 'rm \"$image\"' EXIT; truncate -s 8G \"$image\"; "
          + (mkfs + " \"$image\"; mount -o loop \"$image\" disk");
    }
  }

  /** A run's wall time, its CPU time, and the peak resident memory of its largest process. */
  record Timing(double seconds, double cpuSeconds, long peakBytes) {}

  private final Path base = Stage.newDirectory("site");
  private final Path work = base.resolve("disk/work");
  private final Path volume = base.resolve("volume");
  private final List<Process> crowds = new ArrayList<>();
  private final int sandboxes;

  Site(Filesystem filesystem, Trial.Work generator) throws Exception {
    Kernel.mount(BytePath.of("site"), base, "tmpfs", 0, "mode=755");
    // The volume is a mount of its own, as a bind costs a step for each mount on its source's.
    sh("mkdir disk volume; mount -t tmpfs volume volume; echo precious >volume/canary");
    sh(filesystem.mount + "; mkdir \"$WORK\"");
    generator.generate(this);
    List<Path> paths = entries();
    sandboxes = paths.size();
    Files.writeString(base.resolve("list"), paths.stream().map(p -> p + "\0").collect(joining()));
    sh("sync -f \"$WORK\"; " + filesystem.onceFilled);
  }

  Path sandbox(int number) {
    return work.resolve("job-" + number);
  }

  void bindVolume(Path point) {
    Kernel.mount(BytePath.of(volume), Trees.directory(point, 0), "", Kernel.BIND, "");
  }

  /** Starts idle processes, which last as long as the site. */
  void crowd(int processes, int descriptorsEach) throws Exception {
    keepRunning(
        ("exec bash -ec 'for i in $(seq %d); do exec {file}<volume/canary; done;"
                + " for i in $(seq %d); do sleep 3600 & done; echo; wait'")
            .formatted(descriptorsEach, processes));
  }

  /**
   * Starts a script that prints an empty line once it is ready, and then waits for its children.
   */
  void keepRunning(String script) throws Exception {
    Process crowd = shell(List.of(), script).start();
    crowds.add(crowd);
    assertThat(crowd.getInputStream().read()).as("the crowd has started").isEqualTo('\n');
  }

  /** Runs a script, which must succeed, with the variables that a {@link Contender} has. */
  void sh(String script) throws Exception {
    run(shell(List.of(), script));
  }

  /** Starts a script, which the caller ends. */
  Process start(String script) throws Exception {
    return shell(List.of(), script).redirectOutput(ProcessBuilder.Redirect.INHERIT).start();
  }

  /** Returns a file in the directory that scripts run in. */
  Path file(String name) {
    return base.resolve(name);
  }

  /** Times a contender, and checks that it did its job and no more. */
  Timing time(Contender contender) throws Exception {
    ProcessBuilder command = shell(List.of("time", "-f%U %S %M", "-opeak"), contender.script());
    long start = System.nanoTime();
    run(command);
    double seconds = (System.nanoTime() - start) / 1e9;
    assertThat(entries().size())
        .as("entries left by %s", contender.name())
        .isEqualTo(contender.removes() ? 0 : sandboxes);
    assertThat(volume.resolve("canary")).exists();
    String[] usage = Files.readString(base.resolve("peak")).strip().split(" ", -1);
    return new Timing(
        seconds,
        Double.parseDouble(usage[0]) + Double.parseDouble(usage[1]),
        Long.parseLong(usage[2]) << 10);
  }

  private List<Path> entries() throws IOException {
    try (Stream<Path> entries = Files.list(work)) {
      return entries.sorted().toList();
    }
  }

  private ProcessBuilder shell(List<String> prefix, String script) throws Exception {
    List<String> command = new ArrayList<>(prefix);
    command.addAll(List.of("sh", "-ec", script));
    ProcessBuilder builder =
        new ProcessBuilder(command).directory(base.toFile()).redirectErrorStream(true);
    builder
        .environment()
        .putAll(
            Map.of(
                "PATH", System.getProperty("java.home") + "/bin:/usr/bin:/bin:/usr/sbin:/sbin",
                "GC", Installation.launcher().toString(),
                "WORK", work.toString(),
                "LIST", base.resolve("list").toString(),
                "IMAGES", Installation.CHECKOUT.resolve("it-tests/target").toString(),
                "SANDBOX_GC_STATE_DIR", base.resolve("state").toString()));
    return builder;
  }

  private static void run(ProcessBuilder command) throws Exception {
    Process process = command.start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    assertThat(process.waitFor()).as("exit code of %s: %s", command.command(), output).isZero();
  }

  void dismantle() throws InterruptedException {
    for (Process crowd : crowds) {
      crowd.descendants().forEach(ProcessHandle::destroyForcibly);
      crowd.waitFor();
    }
    Kernel.unmount(base, Kernel.DETACH);
  }
}
