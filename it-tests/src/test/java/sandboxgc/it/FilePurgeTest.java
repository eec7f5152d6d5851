package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.GcService;
import sandboxgc.Root;
import sandboxgc.SweepReport;
import sandboxgc.it.rig.Actor;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;

/** A root whose unit is the file. */
class FilePurgeTest {
  private static final Duration MONTH = Duration.ofDays(30);

  @RegisterExtension final Rig rig = new Rig();

  private Run gc(String command, String flags) throws Exception {
    return rig.gc((Object[]) (command + " --json --unit file " + flags).split(" ", -1));
  }

  private List<String> files() throws Exception {
    return rig.sh("cd work; find . ! -type d -printf '%P\\n'").lines().toList();
  }

  private void make(String... names) throws IOException {
    for (String name : names) {
      rig.file("work/" + name, "x");
    }
  }

  private void bind(String name, boolean listens) throws IOException {
    ServerSocketChannel socket = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    rig.afterwards(socket);
    socket.bind(UnixDomainSocketAddress.of(rig.path("work/" + name)));
    if (!listens) {
      socket.close();
    }
  }

  @Test
  void aDryRunSaysHowFullTheDiskIsNowAndWhatWouldBeLeft() throws Exception {
    rig.tmpfs("disk", "size=10m");
    rig.sh(
        "cd disk; mkdir -p w/p; fallocate -l 6M other; fallocate -l 3M w/p/old; fallocate -l 8K w/p/new; touch -d 2001-01-01 w/p/old");

    Run plan =
        rig.gc(
            "sweep",
            "disk/w",
            "--unit=file",
            "--older-than=1d",
            "--trust-mtime",
            "--high=80%",
            "--low=50%",
            "--dry-run");

    assertThat(plan.exits(1).err().replaceAll("\\s+", " "))
        .contains("are at 90.1%", "at 60.1%", "p (8.0 KiB");
  }

  @Test
  void aRecordOfMovesThatCannotBeReadStopsTheSweep() throws Exception {
    rig.guard(rig.file("work/p/file", "x"));
    rig.dir("state/moved-directories");

    Run run = rig.gc("sweep", "work", "--unit", "file", "--older-than", "0s").exits(1);

    assertThat(run.err()).contains("moved-directories");
  }

  @Test
  void aSweepRecordsNoMovesWhileAnotherDoes() throws Exception {
    Process holder = rig.holder("mkdir -p -m 700 state; exec 3>state/records.lock; flock 3");
    rig.sh(
        "mkdir -p home/results work/p; touch -d 2001-01-01 home/results; sleep 0.05; mv home/results work/p");

    rig.gc("sweep", "work", "--unit", "file", "--older-than", "1d").exits(0);
    assertThat(rig.names("state")).noneMatch(name -> name.matches("moved-.*|.*-seen-.*"));

    holder.destroyForcibly().waitFor();
    rig.gc("sweep", "work", "--unit", "file", "--older-than", "1d").exits(0);
    assertThat(rig.names("state")).contains("moved-directories");
  }

  @Test
  void aDeviceStays() throws Exception {
    rig.sh("mkdir -p work/a; mknod work/a/null c 1 3; mkfifo work/a/pipe");

    rig.gc("sweep", "work", "--unit", "file", "--older-than", "0s").exits(0);

    assertThat(rig.names("work/a")).containsExactly("null");
  }

  @Test
  void aLockedSandboxIsNotPurgedThroughABindMountOfIt() throws Exception {
    rig.file("work/job/out/result", "x");
    rig.bind(rig.path("work/job/out"), "alias");
    rig.file("gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\nolder-than = '0s'\n");
    List<String> command = new ArrayList<>(List.of("flock", "-o", rig.path("work/job").toString()));
    command.addAll(
        rig.command("sweep", "alias", "--config", "gc.toml", "--unit=file", "--older-than=0s"));

    rig.run(command).exits(0);

    assertThat(rig.path("alias/result")).exists();
  }

  @Test
  void whatIsHeldStaysAndTheDryRunSaysWhatGoes() throws Exception {
    make(
        "loose",
        "p/old",
        "p/a/b/old",
        "p/open",
        "p/mapped",
        "p/cwd/old",
        "p/m.ckpt",
        "p/bound/old",
        "p/source");
    bind("p/live", true);
    bind("p/dead", false);
    rig.dir("work/p/data");
    rig.dir("work/p/private");
    Files.createSymbolicLink(rig.path("work/p/link"), rig.age(rig.volume("linked"), MONTH));
    rig.sh("find work -exec touch -h -d '30 days ago' {} +");
    rig.guardMount(rig.bind(rig.age(rig.volume("data"), MONTH), "work/p/data"));
    rig.bind(rig.path("work/p/bound"), "elsewhere/directory");
    rig.bind(rig.path("work/p/source"), "elsewhere/file");
    make("p/young");
    rig.holder("exec 3<work/p/open; cd work/p/cwd");
    rig.holder("exec unshare -m sh -c 'mount -t tmpfs none work/p/private; exec sleep 600'");
    Actor.start(rig, Actor.Hold.MAPPING, rig.path("work/p/mapped"));
    List<String> before = files();
    String flags = "--older-than 7d --exclude **/*.ckpt";

    Run dry = gc("sweep work --dry-run --verbose", flags).exits(0);
    assertThat(files()).isEqualTo(before);
    assertThat(gc("explain work/p/old", flags + " --root work").exits(0).out())
        .contains("would-remove");
    gc("du work", flags).exits(0);
    Run run = gc("sweep work", flags).exits(0);

    assertThat(rig.names("work/p"))
        .containsExactly(
            "bound", "cwd", "data", "live", "m.ckpt", "mapped", "open", "private", "source",
            "young");
    assertThat(files()).contains("p/bound/old").doesNotContain("loose", "p/cwd/old");
    assertThat(dry.err()).contains("would remove " + rig.path("work/p/a/b/old"));
    assertThat(run.json("totals", "entries"))
        .isEqualTo(8L)
        .isEqualTo(dry.json("totals", "entries"));
    assertThat(rig.gc("history").out()).contains("work/p");
  }

  @Test
  void aJobsDirectoryIsPurgedWhateverItsName() throws Exception {
    Needs.realRoot();
    String aside = ".gc-aside-0123456789abcdef-1-1-01234567";
    String trash = ".gc-trash-0123456789abcdef-0123456789abcdef";
    for (String name : List.of("lost+found", ".gc-keep", ".gc-pause", ".gc-lock", aside, trash)) {
      make("job/" + name + "/f");
    }
    rig.sh("chown -R 1500 work/job");
    make("admin/lost+found/f", "admin/" + aside + "/f", "admin/" + trash + "/f");
    rig.sh("find work -exec touch -d '30 days ago' {} +");

    gc("sweep work", "--older-than 7d --trust-mtime").exits(0);

    assertThat(files()).containsExactlyInAnyOrder("admin/lost+found/f", "admin/" + aside + "/f");
  }

  @Test
  void aPinAPauseALockOrTheListKeepsAllBelowItAndNothingBesideIt() throws Exception {
    List<String> kept =
        List.of(
            "p/marked/.gc-keep",
            "p/marked/d/f",
            "p/a/paused/.gc-pause",
            "p/a/paused/f",
            "p/locked/d/f",
            "p/job/.gc-lock",
            "p/job/f",
            "p/moved/f",
            "p/pinned-file",
            "listed/f",
            "listed-file");
    make(kept.toArray(String[]::new));
    make("p/old", "p/a/old");
    rig.sh("mv work/p/moved work/p/pinned");
    rig.gc("pin", "work/p/pinned").exits(0);
    rig.gc("pin", "work/p/pinned-file").exits(0);
    rig.sh("mv work/p/pinned work/p/moved");
    rig.age(rig.path("work"), MONTH);
    rig.holder("exec 3<work/p/locked 4<work/p/job/.gc-lock; flock -s 3; flock 4");
    rig.environment.put("SANDBOX_GC_LIVE_COMMAND", "echo listed listed-file");

    Run run = gc("sweep work", "--older-than 7d").exits(0);

    rig.file("gc.toml", "[[root]]\npath = '%s'\nmatch = 'p/*'".formatted(rig.path("work")));
    gc("sweep work/p/locked/d", "--older-than 7d --config gc.toml").exits(0);
    rig.file("gc.toml", "[[root]]\npath = '%s'".formatted(rig.path("work")));
    gc("sweep work/p/locked/d", "--older-than 7d --config gc.toml").exits(0);

    assertThat(files()).containsExactlyInAnyOrderElementsOf(kept);
    assertThat(run.verdict(rig.path("work/listed"))).isEqualTo("kept/live");
  }

  @Test
  void aRootThatIsAMountKeepsALoopImageAnOverlaysLayerAndWhatAContainerHasOpen() throws Exception {
    Needs.realRoot();
    rig.tmpfs("work", "");
    make("p/old", "p/lower/f", "p/other/f", "p/held");
    rig.sh("truncate -s 1M work/p/image; mkdir merged view");
    rig.age(rig.path("work"), MONTH);
    Disk.attach(rig, "work/p/image");
    rig.sh("mount -t overlay -o lowerdir=$PWD/work/p/lower:$PWD/work/p/other none merged");
    rig.holder(
        "exec unshare -m sh -ec 'mount --bind work view; exec 3<view/p/held; exec sleep 600'");

    gc("sweep work", "--older-than 7d").exits(0);

    assertThat(files()).containsExactlyInAnyOrder("p/image", "p/lower/f", "p/other/f", "p/held");
  }

  @Test
  void aPurgeThatStartsAtALayerOrInTheSourceOfABindMountTakesNothing() throws Exception {
    List<String> kept = List.of("p/lower/f", "p/other/d/f", "p/bound/d/f");
    make(kept.toArray(String[]::new));
    make("p/own/old");
    rig.age(rig.path("work"), MONTH);
    rig.sh("mkdir m; mount -t overlay -o lowerdir=$PWD/work/p/lower:$PWD/work/p/other none m");
    rig.bind(rig.path("work/p/bound"), "elsewhere");
    rig.bind(rig.path("work/p/own"), "view");
    rig.file("gc.toml", "[[root]]\npath = '%s'\nunit = 'file'".formatted(rig.path("work")));

    gc("sweep work/p/lower", "--older-than 7d").exits(0);
    for (String part : List.of("work/p/other/d", "work/p/bound", "work/p/bound/d", "view")) {
      gc("sweep " + part, "--older-than 7d --config gc.toml").exits(0);
    }

    assertThat(files()).containsExactlyInAnyOrderElementsOf(kept);
  }

  @Test
  void aLayerStaysWhoseNameIsRelativeOrALinkOrHasChanged() throws Exception {
    List<String> layers =
        List.of(
            "relative/a/d/f", "relative/b/f", "linked/a/d/f", "linked/b/f", "old/a/d/f", "old/b/f");
    make(layers.toArray(String[]::new));
    make("other/garbage");
    rig.sh(
        """
        mkdir m1 m2 m3; ln -s work/linked link
        (cd work/relative; mount -t overlay -o lowerdir=a:b none ../../m1)
        mount -t overlay -o lowerdir=$PWD/link/a:$PWD/link/b none m2
        mount -t overlay -o lowerdir=$PWD/work/old/a:$PWD/work/old/b none m3
        mv work/old work/renamed
        """);
    rig.age(rig.path("work"), MONTH);
    rig.holder("cd work/renamed");

    gc("sweep work", "--older-than 7d").exits(0);

    assertThat(files())
        .containsExactlyInAnyOrderElementsOf(
            layers.stream().map(name -> name.replace("old", "renamed")).toList());
  }

  @Test
  void theRowOfADryRunIsThatOfTheSweepAndGivesEachReason() throws Exception {
    make(
        "p/old",
        "p/marked/.gc-keep",
        "p/marked/f",
        "p/paused/.gc-pause",
        "p/paused/f",
        "p/paused/g",
        "q/f.ckpt",
        "r.ckpt/f");
    rig.sh("ln work/p/old work/p/link");
    rig.age(rig.path("work"), MONTH);
    String flags = "--older-than 7d --exclude **/*.ckpt";

    Run dry = gc("sweep work --dry-run", flags).exits(0);
    Run run = gc("sweep work", flags).exits(0);

    assertThat(dry.json("totals", "bytes")).isEqualTo(run.json("totals", "bytes")).isNotEqualTo(0L);
    for (Run each : List.of(dry, run)) {
      assertThat(each.out())
          .contains("1 kept as pinned", "2 kept as paused", "any that are excluded");
      assertThat(each.verdict(rig.path("work/r.ckpt"))).isEqualTo("kept/excluded");
    }
  }

  @Test
  void aBudgetCountsNoFileOfADirectoryThatIsDue() throws Exception {
    rig.guard(rig.age(rig.file("work/stays/f", "x"), MONTH));
    rig.age(rig.sandbox("work/due"), Duration.ofDays(1));
    rig.gc("schedule", "work/due", rig.dir("work/replaced"), "--in", "0s").exits(0);
    rig.sh("mv work/replaced elsewhere");
    rig.age(rig.file("work/replaced/f", "x"), MONTH.multipliedBy(2));

    gc("sweep work", "--max-count 1").exits(0);

    assertThat(files()).containsExactly("stays/f");
  }

  @Test
  void pressureTakesNoSandboxWhereABudgetOfFilesMakesRoom() throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.file("work/jobs/a/big", "x".repeat(2 << 20));
    for (int i = 0; i < 7; i++) {
      rig.file("work/cache/p/" + i, "x".repeat(1 << 20));
    }
    rig.guard(rig.age(rig.path("work"), MONTH).resolve("jobs"));
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nhigh = '80%%'\nlow = '70%%'\n[[root]]\npath = '%s'\nunit = 'file'\nmax-size = '3M'"
            .formatted(rig.path("work/jobs"), rig.path("work/cache")));

    rig.gc("sweep", "--config", "gc.toml").exits(0);

    assertThat(rig.names("work/cache/p")).hasSize(3);
  }

  @Test
  void pressureTakesNothingIfOnlyPinnedFilesWouldHelp() throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.file("work/pinned/big", "x".repeat(9 << 20));
    make("pinned/.gc-keep", "p/small");
    rig.guard(rig.age(rig.path("work"), MONTH));

    gc("sweep work", "--high 50% --low 40%").exits(1);
  }

  @Test
  void aConfirmedPlanTakesAllItsLooseFilesAndNothingFromANewMatch() throws Exception {
    make(IntStream.range(0, 1100).mapToObj(i -> "f" + i).toArray(String[]::new));
    Root root =
        Root.at(rig.age(rig.path("work"), MONTH))
            .unit(Root.Unit.FILE)
            .trustMtime(true)
            .olderThan(Duration.ofDays(7))
            .build();

    try (GcService service = Swept.service(rig).build()) {
      SweepReport plan = service.plan(root);
      rig.age(rig.file("work/new/old", "x"), MONTH);
      service.apply(plan);
    }

    assertThat(files()).containsExactly("new/old");
  }

  @Test
  void byDefaultAFileThatWasJustCopiedWithOldTimesStays() throws Exception {
    make("p/copied");
    rig.sh("touch -d '1 year ago' work/p/copied");
    rig.guard(rig.path("work"));

    assertThat(gc("sweep work", "--older-than 1h").verdict(rig.path("work/p")))
        .isEqualTo("kept/young");
  }

  /** Returns a moment after all ctimes so far, and before all later ones, which follow a tick. */
  private static Instant moment() throws InterruptedException {
    Thread.sleep(30);
    Instant now = Instant.now();
    Thread.sleep(30);
    return now;
  }

  /** Purges what is older than the moment. The configured root is "work". */
  private void purge(String path, Instant moment, UnaryOperator<Root.Builder> more) {
    try (GcService service =
        Swept.service(rig)
            .clock(() -> moment.plus(MONTH))
            .root(Root.at(rig.path("work")).unit(Root.Unit.FILE).olderThan(MONTH).build())
            .build()) {
      service.sweep(
          more.apply(Root.at(rig.path(path)).unit(Root.Unit.FILE).olderThan(MONTH)).build());
    }
  }

  @Test
  void byDefaultWhatWasJustMovedHereStaysButABusyDirectoryKeepsNothing() throws Exception {
    make("p/old", "p/d/old");
    for (String name : List.of("results/a", "results/d/b", "q/d/c")) {
      rig.file("home/" + name, "x");
    }
    Instant moment = moment();
    rig.sh("mv home/results work/p; mv home/q work; touch work/p/d/new");

    purge("work/p/results/d", moment, root -> root);
    purge("work", moment, root -> root.match(List.of("*/*")));
    purge("work", moment, root -> root);
    assertThat(files())
        .containsExactlyInAnyOrder("p/d/new", "p/results/a", "p/results/d/b", "q/d/c");

    // Both a new entry and a deleted one erase the directory's own trace of the move.
    rig.sh("touch work/q/new; rm work/p/results/a");
    purge("work", moment, root -> root);
    assertThat(files()).containsExactlyInAnyOrder("p/d/new", "p/results/d/b", "q/d/c", "q/new");

    purge("work", moment(), root -> root);
    assertThat(files()).isEmpty();
  }

  @Test
  void aMoveWhoseTraceWasErasedIsFoundByWhatTheLastSweepSaw() throws Exception {
    make("p/busy/old", "p/inner/d/old", "q/old");
    rig.file("home/results/d/a", "x");
    purge("work", Instant.EPOCH, root -> root);
    moment();
    make("p/since/old");
    Instant moment = moment();
    rig.sh(
        """
        mv home/results work/p; mv work/p/inner work/q; cd work
        touch p/results/new q/inner/new p/busy/new p/since/new
        """);

    for (int sweeps = 0; sweeps < 2; sweeps++) {
      purge("work", moment, root -> root);
      assertThat(files())
          .filteredOn(name -> !name.endsWith("new"))
          .containsExactlyInAnyOrder("p/results/d/a", "q/inner/d/old");
    }

    purge("work", moment(), root -> root);
    assertThat(files()).isEmpty();
  }

  @Test
  void aMoveIsRememberedAlsoByASweepThatHasNoAgeLimit() throws Exception {
    make("p/old");
    rig.file("home/results/a", "x");
    purge("work", Instant.EPOCH, root -> root);
    Instant moment = moment();
    rig.sh("mv home/results work/p; touch work/p/results/new");

    purge("work", moment, root -> Root.at(rig.path("work")).unit(Root.Unit.FILE).maxCount(100L));
    purge("work", moment, root -> root);

    assertThat(files()).containsExactlyInAnyOrder("p/results/a", "p/results/new");
  }

  @Test
  void anotherUsersDirectoriesDoNotMakeAMoveForgotten() throws Exception {
    Needs.realRoot();
    make("p/old");
    rig.file("home/results/a", "x");
    purge("work", Instant.EPOCH, root -> root);
    Instant moment = moment();
    rig.sh("mv home/results work/p; touch work/p/results/new");
    purge("work", moment, root -> root);
    rig.sh("mkdir work/q; cd work/q; mkdir $(seq 2500); sleep 0.05; chown 1500 * .");

    purge("work", moment, root -> root);
    purge("work", moment, root -> root);

    assertThat(files()).containsExactlyInAnyOrder("p/results/a", "p/results/new");
  }

  @Test
  void aSweepWithOtherPatternsDoesNotMakeBusyDirectoriesLookMoved() throws Exception {
    make("p/d/old", "q/d/old");
    Instant moment = moment();
    rig.sh("touch work/new work/p/new work/q/new work/p/d/new work/q/d/new");

    purge("work", moment, root -> root.match(List.of("p")));
    purge("work", moment, root -> root.match(List.of("q")));

    assertThat(files()).allMatch(name -> name.endsWith("new"));
  }

  @Test
  void noFileIsOlderThanADirectoryAboveIt() throws Exception {
    make("p/old");
    rig.file("home/results/a", "x");
    Instant moment = moment();
    rig.sh("mkdir work/q; mv home/results work/q; touch work/q/results/new");

    purge("work", moment, root -> root);

    assertThat(files()).containsExactlyInAnyOrder("q/results/a", "q/results/new");
  }

  @Test
  void aDirectoryThatWasMadeWhileTheClockWasAheadKeepsNoFiles() throws Exception {
    Needs.program("debugfs");
    Disk.mount(rig, "ext4", "work");
    rig.sh(
        """
        mkdir work/p; umount work
        for d in / /p; do debugfs -w -R "set_inode_field $d crtime 20990101000000" ext4.img; done
        mount -n -o loop ext4.img work
        """);
    make("p/old");

    purge("work", moment(), root -> root);

    assertThat(files()).isEmpty();
  }

  @Test
  void aRecentBirthCountsThoughTheCtimeIsEarlier() throws Exception {
    Needs.program("debugfs");
    Disk.mount(rig, "ext4", "work");
    make("p/old", "q/old");
    Instant moment = moment();
    rig.sh(
        """
        umount work
        debugfs -w -R "set_inode_field /p crtime @%s" ext4.img
        mount -n -o loop ext4.img work
        """
            .formatted(moment.getEpochSecond() + 3600));

    purge("work", moment, root -> root);

    assertThat(files()).containsExactly("p/old");
  }

  @Test
  void theFilesOfABtrfsSnapshotAreAsOldAsTheSnapshot() throws Exception {
    Disk.mount(rig, "btrfs", "work");
    rig.sh("cd work; btrfs subvolume create template; mkdir p");
    make("template/d/f");
    rig.sh("cd work; btrfs subvolume snapshot template p/control");
    Instant moment = moment();
    rig.sh("cd work; for to in fresh p/fresh; do btrfs subvolume snapshot template $to; done");

    purge("work/fresh/d", moment, root -> root);
    purge("work", moment, root -> root);

    assertThat(files()).containsExactlyInAnyOrder("fresh/d/f", "p/fresh/d/f");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mount -t overlay -o lowerdir=$PWD/work/a:$PWD/work/b none m",
        "ln -s work link; mount -t overlay -o lowerdir=$PWD/link/a:$PWD/link/b none m",
        "(cd work; mount -t overlay -o lowerdir=a:b none ../m)",
        "(cd work/a; mount -t overlay -o lowerdir=.:../b none ../../m)",
        "mv work was; mount -t overlay -o lowerdir=$PWD/was/a:$PWD/was/b none m; mv was work",
        "mkdir v; exec unshare -m sh -ec 'mount --bind work v;"
            + " mount -t overlay -o lowerdir=$PWD/v/a:$PWD/v/b none m; exec sleep 600'"
      })
  void aPurgeThatStartsInALayerTakesNothingHoweverTheLayerWasNamed(String mount) throws Exception {
    make("a/d/f", "a/e/f", "b/d/f", "b/g/f", "beside/d/f");
    rig.dir("m");
    rig.holder(mount);
    rig.bind(rig.path("work/b/g"), "view");
    Instant moment = moment();

    try (GcService service = Swept.service(rig).clock(() -> moment.plus(MONTH)).build()) {
      for (String part : List.of("work/a", "work/a/d", "work/b", "view", "work/beside/d")) {
        service.sweep(Root.at(rig.path(part)).unit(Root.Unit.FILE).olderThan(MONTH).build());
      }
    }

    assertThat(files()).containsExactlyInAnyOrder("a/d/f", "a/e/f", "b/d/f", "b/g/f");
  }

  @Test
  void anOverlayThatCoversItsOwnLayerIsPurgedLikeAnyFilesystem() throws Exception {
    make("p/old");
    rig.sh(
        """
        mkdir rw; mount -t tmpfs none rw; mkdir rw/upper rw/work
        mount -t overlay -o lowerdir=$PWD/work,upperdir=$PWD/rw/upper,workdir=$PWD/rw/work none work
        """);

    purge("work", moment(), root -> root);

    assertThat(files()).isEmpty();
  }

  @Test
  void theDirectoryThatAFuseServerShowsStays() throws Exception {
    Needs.program("bindfs");
    make("p/served/d/f", "p/old");
    rig.start(List.of("bindfs", "-f", "work/p/served", rig.dir("share").toString()));
    Rig.until(() -> Files.exists(rig.path("share/d")));

    purge("work", moment(), root -> root);

    assertThat(files()).containsExactly("p/served/d/f");
  }

  @Test
  void whatKeepsASandboxOfARecordedRootKeepsItsCompanions() throws Exception {
    List<String> kept =
        Stream.of("busy", "locked", "marked", "pinned", "scheduled", "excluded")
            .flatMap(job -> Stream.of(job + "/f", job + ".out", job + ".tmp/f"))
            .toList();
    make(kept.toArray(String[]::new));
    make("marked/.gc-keep", "done/f", "done.out", "done.tmp/f");
    rig.file(
        "gc.toml",
        """
        [[root]]
        path = '%s'
        older-than = '30d'
        companion = ['.out', '.tmp']
        exclude = 'excluded'
        """
            .formatted(rig.path("work")));
    rig.gc("sweep", "--config", "gc.toml").exits(0);
    rig.gc("pin", "work/pinned").exits(0);
    rig.gc("schedule", "work/scheduled", "--in", "1d").exits(0);
    rig.holder("exec 3<work/locked; flock -s 3; cd work/busy");

    gc("sweep work/scheduled.tmp", "--older-than 0s").exits(0);
    gc("sweep work", "--older-than 0s").exits(0);

    assertThat(files())
        .filteredOn(name -> !name.endsWith(".gc-keep"))
        .containsExactlyInAnyOrderElementsOf(kept);
  }

  @Test
  void aFileThatWasPinnedThroughABindMountStaysAfterItWasSavedByARename() throws Exception {
    make("p/notes", "p/old");
    rig.bind(rig.path("work"), "view");
    rig.gc("pin", "view/p/notes").exits(0);
    rig.sh("sed -i s/x/y/ view/p/notes");

    gc("sweep work", "--older-than 0s").exits(0);

    assertThat(files()).containsExactly("p/notes");
  }

  @Test
  void aFileStaysThatAProcessOutOfSightHasLocked() throws Exception {
    make("p/locked", "p/old");
    rig.holder("exec 3<work/p/locked; flock -s 3");
    List<String> command = new ArrayList<>(List.of("unshare", "-pf", "--mount-proc"));
    command.addAll(
        rig.command("sweep", "work", "--unit=file", "--older-than=0s", "--partial-view"));

    rig.run(command).exits(0);

    assertThat(files()).containsExactly("p/locked");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/p", "work/p/.gc-lock"})
  void aLockThatIsTakenWhileThePurgeWaitsForItsRateStopsIt(String lock) throws Exception {
    rig.sh("mkdir -p work/p/d; cd work/p/d; touch ../.gc-lock $(seq 200)");
    Process purge =
        rig.start(rig.command("sweep", "work", "--unit=file", "--older-than=0s", "--rate=20"));
    Rig.until(() -> rig.names("work/p/d").size() < 200);

    rig.holder("exec 3<" + lock + "; flock 3; ls work/p/d >listed");
    rig.finish(purge).exits(0);

    // One file may have been checked already.
    assertThat(rig.names("work/p/d").size())
        .isGreaterThanOrEqualTo(Files.readAllLines(rig.path("listed")).size() - 1);
  }

  /** Starts a slow purge, and returns once it has deleted a file in this directory. */
  private Process purgeUntilItTouches(String directory, Object... flags) throws Exception {
    int before = rig.names(directory).size();
    List<String> command =
        new ArrayList<>(rig.command("sweep", "work", "--unit=file", "--rate=50", "--json"));
    Stream.of(flags).map(Object::toString).forEach(command::add);
    Process purge = rig.start(command);
    Rig.until(() -> rig.names(directory).size() < before);
    return purge;
  }

  @Test
  void filesThatLeaveTheRootDuringAPurgeStayAndNoLongerCountForItsBudget() throws Exception {
    rig.sh(
        "mkdir -p work/p/old; cd work/p; (cd old; touch -d 2001-01-01 $(seq 200)); touch -d yesterday a b c");
    Process purge =
        purgeUntilItTouches("work/p/old", "--trust-mtime", "--older-than=30d", "--max-count=5");

    int rescued = Integer.parseInt(rig.sh("mv work/p/old rescued; ls rescued | wc -l").strip());
    rig.finish(purge).exits(0);

    assertThat(rig.names("work/p")).containsExactly("a", "b", "c");
    // One file may have been checked already.
    assertThat(rig.names("rescued").size()).isGreaterThanOrEqualTo(rescued - 1);
  }

  @Test
  void aDirectoryThatTakesAListedNameDuringAPurgeCountsAsMoved() throws Exception {
    rig.sh("mkdir -p work/p/a work/p/b home/results; touch home/results/data");
    // The walk stops after a batch, in whichever of the two it meets first.
    rig.sh("for d in a b; do (cd work/p/$d; seq 10001 | xargs touch); done");
    Process purge =
        rig.start(rig.command("sweep", "work", "--unit=file", "--older-than=0s", "--rate=4000"));
    Rig.until(() -> rig.names("work/p/a").size() + rig.names("work/p/b").size() < 20_002);
    String next = rig.names("work/p/a").size() == 10_001 ? "work/p/a" : "work/p/b";

    rig.sh("mv " + next + " away; mv home/results " + next);
    rig.finish(purge).exits(0);

    assertThat(rig.names(next)).containsExactly("data");
  }

  @Test
  void whatAPurgeHasDeletedBeforeItIsStoppedIsNotCountedAsKept() throws Exception {
    rig.sh("mkdir -p work/p; cd work/p; touch $(seq 400)");
    Process purge = purgeUntilItTouches("work/p", "--older-than=0s");
    Rig.until(() -> rig.names("work/p").size() < 395);

    purge.destroy();
    Matcher kept = Pattern.compile("(\\d+) kept as").matcher(rig.finish(purge).out());

    assertThat(kept.find()).isTrue();
    assertThat(Integer.parseInt(kept.group(1))).isLessThanOrEqualTo(rig.names("work/p").size());
  }

  @Test
  void aTotalThatLeavesOutWholeDirectoriesSaysSo() throws Exception {
    make("p/old", "due/file");
    rig.gc("schedule", "work/due", "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "work", "--unit=file", "--older-than=0s").out())
        .contains("at least");
  }

  @Test
  void aFileStaysThatIsWrittenWhileThePurgeWaitsForItsRate() throws Exception {
    make("p/a", "p/b", "p/c", "p/d");
    Process purge =
        rig.start(rig.command("sweep", "work", "--unit=file", "--older-than=0s", "--rate=1"));
    Rig.until(() -> rig.names("work/p").size() <= 2);

    String written = rig.sh("sleep 0.5; cd work; touch -c p/*; ls p");
    rig.finish(purge).exits(0);

    assertThat(rig.names("work/p")).isEqualTo(written.lines().toList());
  }

  @Test
  void aBudgetTakesMovedFilesInTheirOrderAndDoesNotMakeTheOthersExpire() throws Exception {
    rig.file("home/results/first", "x");
    moment();
    rig.file("home/results/second", "x");
    Instant moment = moment();
    make("p/third");
    rig.sh("mv home/results work/p");

    for (int sweeps = 0; sweeps < 2; sweeps++) {
      purge("work", moment, root -> root.maxCount(2L));
      assertThat(files()).containsExactlyInAnyOrder("p/results/second", "p/third");
    }
  }

  @Test
  void noFileIsTakenOutOfALiveSandboxOfARootOfDirectories() throws Exception {
    make("busy/cache/f", "locked/cache/f", "locked.lock", "done/cache/f");
    rig.age(rig.path("work"), MONTH);
    rig.holder("exec 3<work/locked.lock; cd work/busy");
    Root jobs = Root.at(rig.path("work")).olderThan(MONTH).companions(List.of(".lock")).build();

    try (GcService service = Swept.service(rig).root(jobs).build()) {
      for (String part : List.of("work/busy", "work/locked/cache", "work")) {
        service.sweep(
            Root.at(rig.path(part))
                .unit(Root.Unit.FILE)
                .trustMtime(true)
                .olderThan(Duration.ofDays(7))
                .build());
      }
    }

    assertThat(files()).containsExactlyInAnyOrder("busy/cache/f", "locked/cache/f", "locked.lock");
  }

  @Test
  void anEnginesDirectoryStaysAtAnyDepth() throws Exception {
    Needs.realRoot();
    List<String> kept = List.of("p/a/b/c/docker/engine-id", "p/a/b/c/docker/volumes/v/_data/f");
    make(kept.toArray(String[]::new));
    make("p/a/b/c/old", "p/a/b/c/pods/old");
    rig.age(rig.path("work"), MONTH);

    assertThat(gc("sweep work", "--older-than 7d").exits(0).out()).contains("Docker");

    assertThat(files()).containsExactlyInAnyOrderElementsOf(kept);
  }

  @Test
  void aBudgetTakesExactlyTheOldestOfMoreFilesThanABatchAndPassesOverAnOpenOne() throws Exception {
    int all = 25_000;
    rig.trustMtime();
    Instant start = Instant.now().minus(MONTH);
    for (int i = 0; i < all; i++) {
      Files.setLastModifiedTime(
          rig.file("work/d" + i % 7 + "/" + i, ""), FileTime.from(start.plusSeconds(i / 2)));
    }
    rig.holder("exec 3<work/d0/0");

    Run dry = gc("sweep work --dry-run", "--max-count 1001").exits(0);
    gc("sweep work", "--max-count 1001").exits(0);

    assertThat(files().stream().sorted())
        .isEqualTo(
            Stream.concat(Stream.of(0), IntStream.range(all - 1000, all).boxed())
                .map(i -> "d" + i % 7 + "/" + i)
                .sorted()
                .toList());
    assertThat(dry.json("totals", "entries")).isEqualTo(all - 1001L);
  }

  @Test
  void pressureAndMaxRemovalsTakeNoMoreThanTheyMust() throws Exception {
    rig.tmpfs("work", "size=10m");
    for (int day = 1; day <= 9; day++) {
      rig.age(rig.file("work/p/" + day, "x".repeat(1 << 20)), Duration.ofDays(day));
    }

    gc("sweep work", "--high 85% --low 55%").exits(0);
    assertThat(rig.names("work/p")).containsExactly("1", "2", "3", "4", "5");
    gc("sweep work", "--max-size 1M --max-removals 2").exits(0);
    assertThat(rig.names("work/p")).containsExactly("1", "2", "3");
  }
}
