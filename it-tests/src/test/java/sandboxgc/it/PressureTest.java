package sandboxgc.it;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

class PressureTest {
  @RegisterExtension final Rig rig = Rig.warm();

  private void blob(String name, long bytes, int hours) throws Exception {
    rig.sh("mkdir -p work/%1$s; fallocate -l %2$d work/%1$s/blob".formatted(name, bytes));
    rig.age(rig.path("work/" + name), ofHours(hours));
  }

  private Run sweep(String flags) throws Exception {
    return rig.gc((Object[]) ("sweep --json work " + flags).split(" ", 0));
  }

  private Run sweepTwoRoots(double lowOfA, double lowOfB) throws Exception {
    String table = "[[root]]\npath = '%s'\nhigh = 0.85\nlow = %s\n";
    String tables =
        table.formatted(rig.path("work/a"), lowOfA) + table.formatted(rig.path("work/b"), lowOfB);
    return rig.gc("sweep", "--config", rig.file("gc.toml", tables));
  }

  private static List<Object> paths(Run run, String outcome) throws IOException {
    return run.rows("sandboxes").stream()
        .filter(row -> outcome.equals(row.get("outcome")))
        .map(row -> row.get("path"))
        .toList();
  }

  /**
   * The three oldest would free nothing: a mount, a holder of one, and a link to a file outside.
   */
  @ParameterizedTest
  @ValueSource(strings = {"tmpfs", "ext4", "xfs", "btrfs"})
  void pressureRemovesTheOldestSandboxesThatFreeSpaceAsTheDryRunSaid(String type) throws Exception {
    Path work =
        type.equals("tmpfs") ? rig.tmpfs("work", "size=200m") : Disk.mount(rig, type, "work");
    for (int hours = 1; hours <= 8; hours++) {
      blob("h" + hours, 16 << 20, hours);
    }
    rig.sh("mkdir -p work/linked work/holder/data; seq 9999 >work/file; ln work/file work/linked");
    rig.age(rig.path("work/linked"), ofDays(2));
    rig.age(rig.path("work/holder"), ofDays(2));
    rig.guardMount(rig.bind(rig.age(rig.volume("v"), ofDays(2)), "work/bound"));
    rig.guardMount(rig.bind(rig.volume("w"), "work/holder/data"));
    String[] df =
        rig.sh("sync -f work; df -B1 --output=used,avail work | tail -1").strip().split(" +", 0);
    double used = Double.parseDouble(df[0]);
    double low = (used - (40 << 20)) / (used + Double.parseDouble(df[1]));
    String marks = "--high " + (low + 0.05) + " --low " + low;

    Run plan = sweep(marks + " --dry-run").exits(0);
    Run run = sweep(marks).exits(0);

    assertThat(paths(run, "removed"))
        .containsExactly(work + "/h6", work + "/h7", work + "/h8")
        .isEqualTo(paths(plan, "would-remove"));
    assertThat(run.row("sandboxes", work.resolve("linked")).get("detail"))
        .asString()
        .contains("free nothing");
  }

  @Test
  void sandboxesThatShareTheirFilesGoTogetherBeforeYoungerOnesAsTheDryRunSaid() throws Exception {
    rig.tmpfs("work", "size=20m");
    blob("first", 12 << 20, 9);
    rig.sh("cp -al work/first work/retry");
    blob("young", 6 << 20, 1);

    Run plan = sweep("--high 85% --low 50% --dry-run").exits(0);
    Run run = sweep("--high 85% --low 50%").exits(0);

    assertThat(rig.names("work")).containsExactly("young");
    assertThat(paths(plan, "would-remove")).isEqualTo(paths(run, "removed"));
  }

  @Test
  void aSandboxThatHasOnlyABindOfAnotherGoesSoThatTheOtherCan() throws Exception {
    rig.tmpfs("work", "size=20m");
    blob("source", 12 << 20, 9);
    rig.dir("work/user/in");
    rig.age(rig.path("work/user"), ofHours(8));
    rig.bind(rig.path("work/source"), "work/user/in");
    blob("young", 6 << 20, 1);

    sweep("--high 85% --low 50%").exits(0);

    assertThat(rig.names("work")).containsExactly("young");
  }

  @Test
  void aSandboxThatSharesItsFilesWithALiveOneStays() throws Exception {
    rig.tmpfs("work", "size=20m");
    blob("first", 18 << 20, 9);
    rig.sh("cp -al work/first work/retry");
    rig.holder("cd work/retry");

    sweep("--high 85% --low 50%").exits(1);

    assertThat(rig.names("work")).containsExactly("first", "retry");
  }

  @Test
  void aSandboxThatIsBoundOnItselfStillFreesItsFiles() throws Exception {
    rig.tmpfs("work", "size=20m");
    blob("a", 18 << 20, 9);
    rig.bind(rig.path("work/a"), "work/a");

    sweep("--high 85% --low 50%").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void pressureStopsAndSaysSoWhenASnapshotKeepsTheBlocks() throws Exception {
    Disk.mount(rig, "btrfs", "work");
    for (int hours = 1; hours <= 8; hours++) {
      blob("h" + hours, 16 << 20, hours);
    }
    rig.sh("btrfs subvolume snapshot -r work work/.backup");

    Run run = sweep("--high 30% --low 1%").exits(1);

    assertThat(rig.names("work")).containsExactly(".backup", "h1", "h2", "h3", "h4", "h5");
    assertThat(run.err()).contains("stopped, since removing 3 sandboxes freed");

    assertThat(paths(sweep("--high 30% --low 1%").exits(1), "removed"))
        .as("the next sweep")
        .isEmpty();
    rig.bind(rig.path("work"), "other");
    assertThat(paths(rig.gc("sweep", "--json", "other", "--high=30%", "--low=1%"), "removed"))
        .as("a sweep of another root on that disk")
        .isEmpty();
    rig.sh("btrfs subvolume delete -c work/.backup; btrfs subvolume sync -s 1 work; sync -f work");
    sweep("--high 10% --low 1%");
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aPurgeOfFilesStopsEarlyWhenASnapshotKeepsTheBlocks() throws Exception {
    Disk.mount(rig, "btrfs", "work");
    rig.sh(
        "cd work; head -c 100M /dev/zero | split -b 1M -a 3; touch -d yesterday x*;"
            + " btrfs subvolume snapshot -r . .backup");

    Run run = sweep("--unit file --trust-mtime --high 10% --low 1%").exits(1);

    assertThat(rig.names("work")).hasSizeBetween(92, 98);
    sweep("--unit file --trust-mtime --high 10% --low 1%").exits(1);
    assertThat(rig.names("work")).hasSizeBetween(92, 98);
    assertThat(run.err()).contains("freed next to nothing");
  }

  /** A slow writer moves the usage enough to blur the small steps, but not the large ones. */
  @ParameterizedTest
  @ValueSource(strings = {"14K", "20K"})
  void aWriterUnderASnapshotCostsAPurgeOfFilesOnlyTheMissingSpace(String chunk) throws Exception {
    Disk.mount(rig, "btrfs", "work");
    rig.sh(
        "cd work; head -c 150M /dev/zero | split -b 1M -a 3; touch -d yesterday x*;"
            + " btrfs subvolume snapshot -r . .backup");
    String writer = "while sleep 0.02; do head -c " + chunk + " /dev/zero; done >>work/log";
    Process job = rig.start(List.of("sh", "-c", writer));

    sweep("--unit file --trust-mtime --high 50% --low 40%").exits(1);
    job.destroy();

    assertThat(rig.names("work")).hasSizeGreaterThan(70);
  }

  /** The reflink is a part of what is missing, or more than all of it. */
  @ParameterizedTest
  @ValueSource(strings = {"4M", "40M"})
  void oneReflinkDoesNotStopAPurgeOfFiles(String size) throws Exception {
    Disk.mount(rig, "btrfs", "work");
    rig.sh(
        "cd work; head -c 100M /dev/zero | split -b 4M; head -c %s /dev/zero >xaa;".formatted(size)
            + " touch -d yesterday x*; cp --reflink xaa copy; sync -f .");
    int percent = Integer.parseInt(rig.sh("df --output=pcent work | tr -dc 0-9"));

    sweep("--unit file --trust-mtime --high %1$d%% --low %1$d%%".formatted(percent - 8)).exits(0);

    assertThat(rig.names("work")).contains("copy", "xay").doesNotContain("xaa", "xab");
  }

  /** XFS counts only the free inodes that fit in its free blocks. */
  @ParameterizedTest
  @ValueSource(strings = {"file", "directory"})
  void aFullXfsIsNotShortOfInodes(String unit) throws Exception {
    Disk.mount(rig, "xfs", "work");
    rig.sh(
        """
        cd work; mkdir other; seq -f other/%.0f 3000 | xargs touch
        for job in $(seq 10 29); do mkdir $job; fallocate -l 10M $job/blob; done
        touch -d yesterday ?? ??/blob; cat /dev/zero >other/rest || sync -f .
        """);
    String flags = "--unit " + unit + " --trust-mtime --exclude other --high 90% --low 80%";

    Run plan = sweep(flags + " --dry-run").exits(0);
    Run run = sweep(flags).exits(0);

    assertThat(paths(run, "removed")).hasSizeBetween(5, 7).isEqualTo(paths(plan, "would-remove"));
  }

  @Test
  void anXfsWithFreeBlocksCanBeShortOfInodes() throws Exception {
    Disk.mount(rig, "xfs", "work");
    rig.sh(
        """
        cd work; xfs_growfs -m 1 . >/dev/null
        for job in $(seq 10 29); do mkdir $job; seq -f $job/%.0f 240 | xargs touch; done
        fallocate -l 225M 10/blob; find ?? -exec touch -d yesterday {} +
        """);

    Run plan = sweep("--trust-mtime --high 90% --low 40% --dry-run").exits(0);

    assertThat(paths(plan, "would-remove")).hasSizeGreaterThan(5);
  }

  @ParameterizedTest
  @ValueSource(strings = {"file", "directory"})
  void inodesAboveTheLowMarkDoNotHideThatDeletingFreesNoBlocks(String unit) throws Exception {
    Path work = rig.tmpfs("work", "size=100m,nr_inodes=1000");
    rig.sh(
        """
        cd work; mkdir other; seq -f other/%.0f 600 | xargs touch
        for job in $(seq 10 29); do mkdir $job; fallocate -l 4M $job/blob; done
        touch -d yesterday ?? ??/blob
        """);
    // Descriptors in transit are out of sight.
    rig.holder(
        """
        cd work; exec python3 -c 'import glob, os, socket
        ours, theirs = socket.socketpair()
        files = [os.open(name, os.O_RDONLY) for name in glob.glob("??/blob")]
        socket.send_fds(ours, [b"x"], files); list(map(os.close, files)); os.chdir("/")
        ours.set_inheritable(True); theirs.set_inheritable(True); os.execlp("sleep", "sleep", "600")'
        """);
    String flags = "--unit " + unit + " --trust-mtime --exclude other --high 75% --low 40%";

    assertThat(paths(sweep(flags).exits(1), "removed")).hasSize(3);
    assertThat(paths(sweep(flags).exits(1), "removed")).isEmpty();
    assertThat(work.resolve("13/blob")).exists();
  }

  /** A bindfs of two filesystems gives two sets of figures for one device, as project quotas do. */
  @ParameterizedTest
  @ValueSource(strings = {"size=10m", "nr_inodes=21"})
  void eachQuotaIsADiskOfItsOwn(String limit) throws Exception {
    Needs.program("bindfs");
    rig.tmpfs("source", "");
    StringBuilder config = new StringBuilder("trust-mtime = true\nhigh = 0.85\nlow = 0.75\n");
    for (String quota : List.of("a", "b")) {
      rig.tmpfs("source/" + quota, limit);
      rig.sh(
          "cd source/%s; for job in $(seq 9); do mkdir $job; fallocate -l 1M $job/blob; done"
                  .formatted(quota)
              + "; touch -d yesterday */blob *");
      config.append("[[root]]\npath = '%s'\n".formatted(rig.path("work/" + quota)));
    }
    rig.dir("work");
    rig.start(List.of("bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0", "source", "work"));
    Rig.until(() -> Files.exists(rig.path("work/a")));

    rig.gc("sweep", "--config", rig.file("gc.toml", config.toString())).exits(0);

    assertThat(rig.names("source/a")).hasSize(7);
    assertThat(rig.names("source/b")).hasSize(7);
  }

  @Test
  void whatOneRootSparesDoesNotMakeAnothersFewBytesWorthTaking() throws Exception {
    rig.tmpfs("work", "size=400m");
    rig.sh("fallocate -l 359M work/other");
    blob("a/job", 1 << 20, 9);
    blob("b/job", 8192, 8);

    sweepTwoRoots(0.5, 0.8).exits(1);

    assertThat(rig.names("work/b")).containsExactly("job");
  }

  @Test
  void aMarkThatOneRootCannotReachDoesNotStopAnother() throws Exception {
    rig.tmpfs("work", "size=400m");
    rig.sh("fallocate -l 338M work/other");
    blob("a/old", 2 << 20, 9);
    blob("a/new", 1 << 20, 8);
    rig.dir("work/b/job");
    rig.age(rig.path("work/b"), ofHours(5));

    sweepTwoRoots(0.85, 0.3).exits(1);

    assertThat(rig.names("work/a")).containsExactly("new");
  }

  @Test
  void aSteadyWriterDoesNotStopTheNextPurgeOfFiles() throws Exception {
    rig.tmpfs("work", "size=400m");
    rig.sh("cd work; head -c 100M /dev/zero | split -b 8K -a 4; touch -d yesterday x*");
    String writer = "while sleep 0.005; do head -c 40K /dev/zero; done >>work/log";
    Process job = rig.start(List.of("sh", "-c", writer));

    sweep("--unit file --trust-mtime --high 22% --low 20%");
    job.destroy();

    sweep("--unit file --trust-mtime --high 15% --low 15%").exits(0);
  }

  @Test
  void aRemovalThatIsPlannedForABudgetDoesNotPassToPressure() throws Exception {
    rig.tmpfs("work", "size=4m");
    rig.age(rig.dir("work/empty"), ofHours(9));
    blob("a", 1100 << 10, 5);
    blob("b", 1100 << 10, 4);
    blob("c", 1100 << 10, 3);
    String flags = "--trust-mtime --max-count 3 --grace 1d --high 70% --low 30% --max-removals 2";

    Run plan = sweep(flags + " --dry-run").exits(1);
    Run run = sweep(flags).exits(1);

    assertThat(paths(run, "kept")).hasSize(2).isEqualTo(paths(plan, "kept"));
    assertThat(paths(run, "set-aside")).containsExactly(rig.path("work/empty").toString());
  }

  @Test
  void nothingIsRemovedBetweenTheWatermarks() throws Exception {
    rig.tmpfs("work", "size=10m");
    blob("a", 8 << 20, 5);

    assertThat(sweep("--high 85% --low 50%").exits(0).verdict(rig.path("work/a")))
        .isEqualTo("kept/young");
  }

  @Test
  void inodePressureRespectsMinAgeAndSaysWhatHoldsTheRest() throws Exception {
    rig.tmpfs("work", "nr_inodes=1000");
    rig.age(rig.sandbox("work/old", 90), ofHours(5));
    rig.guard(rig.age(rig.sandbox("work/new", 820), ofMinutes(30)));

    Run run = sweep("--high 85% --low 50% --min-age 1h").exits(1);

    assertThat(rig.names("work")).containsExactly("new");
    assertThat(run.err())
        .contains("inodes are at 83", "1 sandbox (1 young): new (831 entries, root, young)");
  }

  @Test
  void aFullDiskThatCountsNoInodesIsRelievedAroundLiveWork() throws Exception {
    rig.tmpfs("work", "size=9m,nr_inodes=0");
    rig.environment.put("SANDBOX_GC_STATE_DIR", rig.path("work/.state").toString());
    blob("busy", 3 << 20, 3);
    blob("dead", 3 << 20, 2);
    blob("newer", 3 << 20, 1);
    rig.holder("cd work/busy");

    sweep("--high 90% --low 70%").exits(0);

    assertThat(rig.names("work")).containsExactly(".state", "busy", "newer");
  }

  @Test
  void headroomShrinksTheAgeAsInMesos() throws Exception {
    rig.tmpfs("work", "size=10m");
    blob("fill", 5 << 20, 0);
    blob("gone", 1, 72);
    blob("stays", 1, 60);

    sweep("--older-than 1weeks --headroom 0.1").exits(0);

    assertThat(rig.names("work")).containsExactly("fill", "stays");
  }

  @Test
  void pressureStopsOnceThreeRemovalsInARowHaveFailedAfterTheirUnmounts() throws Exception {
    rig.tmpfs("work", "size=6m");
    for (int hours = 1; hours <= 5; hours++) {
      blob("h" + hours, 1 << 20, hours);
      rig.tmpfs("work/h" + hours + "/tmp", "");
    }

    Run run = sweep("--high 50% --low 10% --min-age 0s --before-delete false").exits(1);

    assertThat(paths(run, "failed")).hasSize(3);
    assertThat(Kernel.mountPoints())
        .filteredOn(
            point ->
                point.name().text().equals("tmp")
                    && point.startsWith(BytePath.of(rig.path("work"))))
        .hasSize(2);
  }
}
