package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** The files of a tmpfs that is mounted nowhere else die with the unmount, so they are judged. */
class OwnTmpfsTest {
  @RegisterExtension final Rig rig = Rig.warm();

  /** Mounts a tmpfs with the file {@code result}, and makes all of its sandbox old. */
  private Path oldTmpfs(String sandbox, String inside) throws Exception {
    rig.dir("work/" + sandbox + inside);
    rig.age(rig.path("work/" + sandbox), ofDays(30));
    rig.tmpfs("work/" + sandbox + inside, "");
    Path result = rig.file("work/" + sandbox + inside + "/result", sandbox);
    rig.age(rig.path("work/" + sandbox), ofDays(30));
    return result;
  }

  private Run sweep(String... flags) throws Exception {
    List<String> words = new ArrayList<>(List.of("sweep", "--json", "work", "--older-than", "7d"));
    words.addAll(List.of(flags));
    return rig.gc(words.toArray());
  }

  @Test
  void itsFilesCountForAgeExcludesAndPinsAndThoseOfASharedTmpfsDoNot() throws Exception {
    for (String name : List.of("fresh", "excluded", "pinned", "dead", "shared", "empty")) {
      oldTmpfs(name, "/out");
    }
    rig.sh("cd work; touch excluded/out/model.ckpt pinned/out/.gc-keep");
    rig.age(rig.path("work"), ofDays(30));
    rig.sh("cd work; touch fresh/out/result shared/out/result; rm empty/out/result");
    rig.guard(rig.bind(rig.path("work/shared/out"), "volume"));

    sweep("--exclude", "**/*.ckpt").exits(0);

    assertThat(rig.names("work")).containsExactly("excluded", "fresh", "pinned");
    assertThat(rig.path("work/fresh/out/result")).hasContent("fresh");
  }

  @ParameterizedTest
  @ValueSource(strings = {"a@tmp", "b"})
  void oneThatOnlySandboxesShareBelongsToTheFirst(String other) throws Exception {
    rig.age(rig.dir("work/" + other + "/in").getParent(), ofDays(30));
    Path result = oldTmpfs("a", "/out");
    rig.bind(result.getParent(), "work/" + other + "/in");

    sweep("--companion", "@tmp", "--grace", "1d").exits(0);
    assertThat(rig.names("work")).hasSize(2).allMatch(name -> name.startsWith(".gc-aside-"));
    rig.gc("restore", "work/a").exits(0);

    assertThat(result).hasContent("a");
  }

  @Test
  void aNewFileOnOneThatSandboxesShareIsNotLost() throws Exception {
    rig.age(rig.dir("work/b/in").getParent(), ofDays(30));
    rig.bind(oldTmpfs("a", "/out").getParent(), "work/b/in");
    rig.file("work/b/in/result", "fresh");

    sweep().exits(0);

    assertThat(rig.names("work")).containsExactly("a");
    assertThat(rig.path("work/a/out/result")).hasContent("fresh");
  }

  @Test
  void aNewFileOnOneThatSandboxesOfTwoRootsShareIsNotLost() throws Exception {
    rig.age(rig.dir("other/b/in").getParent(), ofDays(30));
    rig.bind(oldTmpfs("a", "/out").getParent(), "other/b/in");
    rig.file("other/b/in/result", "fresh");
    String roots = "[[root]]\npath = '%s'\n[[root]]\npath = '%s'\n";
    rig.file(
        "gc.toml", "older-than = '7d'\n" + roots.formatted(rig.path("work"), rig.path("other")));

    rig.gc("sweep", "--config", "gc.toml").exits(0);

    assertThat(rig.names("other")).isEmpty();
    assertThat(rig.path("work/a/out/result")).hasContent("fresh");
  }

  @Test
  void eachSandboxAnswersForThePartOfOneThatOnlyItShows() throws Exception {
    rig.sh("mkdir -p work/a/in work/b/in made");
    rig.age(rig.path("work"), ofDays(30));
    rig.sh(
        """
        mount -t tmpfs none made
        for job in a b; do mkdir made/$job; mount --bind made/$job work/$job/in; done
        umount made
        """);
    rig.file("work/b/in/result", "fresh");

    sweep().exits(0);

    assertThat(rig.names("work")).containsExactly("b");
    assertThat(rig.path("work/b/in/result")).hasContent("fresh");
  }

  @Test
  void aPinFollowsARenameOnASandboxThatIsARamfs() throws Exception {
    rig.sh("mkdir -p work/a; mount -t ramfs none work/a; echo kept > work/a/old");
    rig.gc("pin", "work/a/old").exits(0);
    rig.sh("mv work/a/old work/a/new");

    rig.gc("rm", "work/a");

    assertThat(rig.path("work/a/new")).hasContent("kept");
  }

  private Path configure(String keys) throws Exception {
    return rig.file(
        "gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\nolder-than = '7d'\n" + keys);
  }

  @ParameterizedTest
  @CsvSource({
    "match = '*/*', work/team",
    "landmark = '.git', work/team",
    "landmark = '.git', work/team/job"
  })
  void aListedSandboxOnOneKeepsTheDirectoryAroundIt(String key, String point) throws Exception {
    rig.tmpfs(point, "");
    Path canary = rig.file("work/team/job/.git", "live");
    Path config = configure(key + "\nlive-command = 'echo team/job'\n");

    Run run = rig.gc("rm", "--json", "--config", config, "work/team");

    assertThat(run.verdict(rig.path("work/team"))).isEqualTo("kept/live");
    assertThat(canary).hasContent("live");
  }

  @Test
  void aListedVolumeInARootWithLandmarksStaysMounted() throws Exception {
    rig.bind(rig.file("volume/.git", "live").getParent(), "work/job");
    Path config = configure("landmark = '.git'\nlive-command = 'echo job'\n");

    rig.gc("rm", "--config", config, "work/job");

    assertThat(rig.path("work/job/.git")).hasContent("live");
  }

  @Test
  void beforeDeleteRunsOnceInEachSandboxOfAParentThatIsOne() throws Exception {
    rig.tmpfs("work/team/job", "");
    rig.file("work/team/job/result", "");
    Path log = rig.path("log");
    Path config = configure("match = '*/*'\nbefore-delete = 'echo has $(ls) >> " + log + "'\n");

    rig.gc("rm", "--config", config, "work/team").exits(0);

    assertThat(rig.names("work")).isEmpty();
    assertThat(log).hasContent("has result");
  }

  @Test
  void aMarkerOnOneThatSandboxesShareCountsWithoutARoot() throws Exception {
    Path result = oldTmpfs("a", "/out");
    rig.bind(result.getParent(), "work/b/in");
    rig.file("work/a/out/.gc-keep", "");

    rig.gc("rm", "work/a", "work/b").exits(1);

    assertThat(rig.names("work")).containsExactly("a");
    assertThat(result).hasContent("a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"rm work/a other/b", "prune --within 2h"})
  void aMarkerOnOneThatNamedTreesShareCountsWhereverTheyAre(String command) throws Exception {
    Path result = oldTmpfs("a", "/out");
    rig.bind(result.getParent(), "other/b/in");
    rig.gc("schedule", "work/a", "other/b", "--in", "1h").exits(0);
    rig.file("work/a/out/.gc-keep", "");

    rig.gc((Object[]) command.split(" ", -1));

    assertThat(rig.names("other")).isEmpty();
    assertThat(result).hasContent("a");
  }

  @Test
  void twoCollectorsDoNotEachRelyOnTheOthersMount() throws Exception {
    rig.bind(oldTmpfs("a", "/out").getParent(), "other/b/out");
    rig.file("work/a/out/.gc-keep", "");
    Rm slow = new Rm(rig).injecting("umount2", "delay_enter=2s");
    Process first = slow.start("work/a");
    slow.run("other/b");
    rig.finish(first);
    assertThat(Stream.of("work/a", "other/b").map(tree -> rig.path(tree + "/out/result")))
        .filteredOn(Files::exists)
        .hasSize(1);
  }

  @ParameterizedTest
  @CsvSource({
    "--grace=1d, mount --bind volume work/a/in; mount -t tmpfs none work/a/in/out",
    "--before-delete=true, mount --bind volume work/a/in; mount -t tmpfs none work/a/in/out",
    "--grace=1d, mount -t overlay -o lowerdir=volume:empty none work/a/in/out; mount -t tmpfs none work/a/in/out",
    "--before-delete=true, >work/a/in/out/covered; mount -t tmpfs none work/a/in/out",
    "--before-delete=true, mount -t tmpfs none work/a/in; mkdir work/a/in/out; >work/a/in/out/covered; mount -t tmpfs none work/a/in/out",
    "--before-delete=true, >work/a/covered; mount -t tmpfs none work/a; mkdir -p work/a/in/out"
  })
  void filesThatACommandOrAGraceWouldMissKeepTheSandbox(String flags, String script)
      throws Exception {
    rig.sh(
        "mkdir -p work/a/in/out volume/out empty; " + script + "; echo 42 >work/a/in/out/result");
    String sweep = "sweep --json work --older-than 0s " + flags;
    for (String command : List.of(sweep + " --dry-run", sweep)) {
      assertThat(rig.gc((Object[]) command.split(" ", -1)).verdict(rig.path("work/a")))
          .isEqualTo("kept/propagates");
    }
    assertThat(rig.path("work/a/in/out/result")).exists();
    Path config = configure("before-delete = 'true'\n");
    rig.gc("rm", "--force", "--config", config, "work/a").exits(0);
  }

  @Test
  void oneInAVolumeThatHasOnlyLinksAndMountPointsKeepsNothing() throws Exception {
    rig.sh(
        """
        mkdir -p work/a/root volume/dev; mount --bind volume work/a/root
        mount -t tmpfs none work/a/root/dev; ln -s /proc/self/fd work/a/root/dev/fd
        >work/a/root/dev/null; mount --bind /dev/null work/a/root/dev/null
        # An interrupted run has unmounted this one.
        >work/a/root/dev/console
        """);
    rig.gc("sweep", "work", "--older-than", "0s", "--before-delete", "true").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({"work/team/job, ro", "work/team, ro", "work/team, rw"})
  void aSandboxThatIsOneIsRestoredAndYoungAgain(String tree, String mode) throws Exception {
    Path result = oldTmpfs("team/job", "");
    rig.sh("mount -o remount," + mode + " work/team/job");
    Path config = configure("match = '*/*'\ngrace = '1d'\ntrust-mtime = true\n");
    rig.gc("schedule", "--config", config, tree, "--in", "0s").exits(0);
    rig.gc("prune", "--config", config, "--within", "0s").exits(0);
    assertThat(result).doesNotExist();
    rig.gc("restore", "--config", config, tree).exits(0);
    rig.gc("sweep", "--config", config).exits(0);
    assertThat(result).hasContent("team/job");
  }

  /** Returns an rm that has been killed once, after its before-delete. */
  private Rm killedAfterListingTo(Path list) throws Exception {
    oldTmpfs("a", "/out");
    Path config = configure("before-delete = 'find . -type f > " + list + "'\n");
    Rm rm = new Rm(rig).with("--config", config.toString());
    rm.injecting("renameat2", "signal=KILL").run("work/a");
    return rm;
  }

  @Test
  void afterAKillBeforeDeleteDoesNotRunAgainWithoutIt() throws Exception {
    Path list = rig.path("list");
    Rm rm = killedAfterListingTo(list);
    rm.run("work/a").exits(0);
    assertThat(list).hasContent("./out/result");
  }

  @Test
  void afterAKillBeforeDeleteRunsAgainForANewFile() throws Exception {
    Path list = rig.path("list");
    Rm rm = killedAfterListingTo(list);
    rig.file("work/a/later", "");
    rm.run("work/a").exits(0);
    assertThat(list).hasContent("./later");
  }

  @Test
  void theUnmountOfAnImageDoesNotMakeItsSandboxYoung() throws Exception {
    oldTmpfs("a", "/out");
    rig.sh(
        "cd work/a; mkdir m; truncate -s 4M image; PATH=$PATH:/usr/sbin mkfs.ext4 -q image;"
            + " mount -o loop image m");
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void explainDoesNotCallOneThatSandboxesShareAVolume() throws Exception {
    Path result = oldTmpfs("a", "/out");
    rig.bind(result.getParent(), "work/b/in");
    Path config =
        rig.file("gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\nolder-than = '0s'\n");

    assertThat(rig.gc("explain", "--config", config, result).out())
        .contains("would-remove")
        .doesNotContain("never emptied");
  }

  @Test
  void aTmpfsThatIsMountedOnTheRootIsNoSandboxsOwn() throws Exception {
    rig.tmpfs("work", "");
    rig.age(rig.dir("work/a/cache").getParent(), ofDays(30));
    rig.bind(rig.file("work/.cache/entry", "fresh").getParent(), "work/a/cache");

    sweep().exits(0);

    assertThat(rig.names("work")).containsExactly(".cache");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "/out"})
  void itsFilesCountAlsoBeneathItsOwnMounts(String inside) throws Exception {
    List<String> names = List.of(".gc-keep", "fresh", "model.ckpt");
    for (int i = 0; i < names.size(); i++) {
      Path covered = oldTmpfs("job" + i, inside).resolveSibling("cover");
      rig.sh("mkdir " + covered + "; touch " + covered.resolve(names.get(i)));
      rig.age(rig.path("work/job" + i), ofDays(30));
      rig.sh("cd " + covered + "; touch -c fresh; mount -t tmpfs none " + covered);
      rig.age(covered, ofDays(30));
    }

    sweep("--exclude", "**/*.ckpt").exits(0);

    assertThat(rig.names("work")).contains("job1", "job2");
    assertThat(rig.names("work").contains("job0")).isEqualTo(inside.isEmpty());
  }

  @Test
  void theDepthOfAMountCostsNoDescriptors() throws Exception {
    Path result = oldTmpfs("a", "/d".repeat(400));

    new Rm(rig).under("prlimit", "--nofile=256").removes("work/a");

    assertThat(result).doesNotExist();
  }

  @Test
  void itCountsInAChrootWhoseRootIsNoMount() throws Exception {
    Run run =
        new Rm(rig)
            .inChroot("mkdir -p jobs/a/out; mount -t tmpfs none jobs/a/out; >jobs/a/out/.gc-keep")
            .run("/jobs/a");

    assertThat(run.verdict(Path.of("/jobs/a"))).isEqualTo("kept/pinned");
  }

  @Test
  void onAnOldKernelWhatAnInnerTmpfsHidIsJudgedOnceItIsUncovered() throws Exception {
    oldTmpfs("a", "");
    Path marker = rig.file("work/a/cover/.gc-keep", "");
    oldTmpfs("a", "/cover");

    new Rm(rig).injecting("open_tree", "error=ENOSYS").leaves("work/a", "failed/pinned");

    assertThat(marker).exists();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "/out"})
  void aHiddenTmpfsKeepsWhatHidesItAsTheDryRunSays(String inside) throws Exception {
    oldTmpfs("a", inside);
    rig.file("work/a" + inside + "/.gc-keep", "");
    rig.tmpfs("work/a" + inside, "");
    Path cover = rig.file("work/a" + inside + "/cover", "x");
    Rm rm = new Rm(rig);

    assertThat(rm.with("--dry-run").run("work/a").verdict(rig.path("work/a")))
        .isEqualTo("kept/pinned");
    assertThat(rm.run("work/a").verdict(rig.path("work/a"))).isEqualTo("kept/pinned");

    assertThat(cover).hasContent("x");
  }

  private void hideTooManyToJudgeBeforeAnUnmount() throws Exception {
    rig.sh("mkdir work/a/more; for i in $(seq 5); do mount -t tmpfs none work/a/more; done");
  }

  @Test
  void aHiddenTmpfsIsJudgedOnceItIsUncovered() throws Exception {
    oldTmpfs("a", "/out");
    hideTooManyToJudgeBeforeAnUnmount();
    rig.file("work/a/out/result", "fresh");
    rig.tmpfs("work/a/out", "");
    rig.file("work/a/out/cover", "");
    rig.age(rig.path("work/a"), ofDays(30));

    sweep();

    assertThat(rig.path("work/a/out/result")).hasContent("fresh");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mount -t tmpfs none work/a/out",
        "mount -t ramfs none work/a/out",
        "mount -t tmpfs none made; mkdir made/part; mount --bind made/part work/a/out; umount made"
      })
  void aSandboxThatHasLostFilesByAnUnmountIsNotReportedAsKept(String cover) throws Exception {
    oldTmpfs("a", "/out");
    hideTooManyToJudgeBeforeAnUnmount();
    rig.age(rig.file("work/a/out/.gc-keep", "").getParent(), ofDays(30));
    rig.sh("mkdir made; " + cover + "; touch work/a/out/lost");
    rig.age(rig.path("work/a"), ofDays(30));

    assertThat(sweep().exits(1).verdict(rig.path("work/a"))).isEqualTo("failed/pinned");
    assertThat(rig.names("work/a/out")).containsExactly(".gc-keep", "result");
  }

  @Test
  void beforeDeleteSeesItButNoVolumeAndAFailureKeepsIt() throws Exception {
    rig.dir("work/inner/data");
    oldTmpfs("inner", "/out");
    oldTmpfs("top", "");
    Path kept = oldTmpfs("failing", "/out");
    rig.bind(rig.volume("v"), "work/inner/data");
    String list = "find . -type f >" + rig.dir("lists") + "/${SANDBOX_PATH##*/}";

    sweep("--before-delete", "[[ $SANDBOX_PATH != */failing ]] && " + list).exits(1);

    assertThat(rig.names("work")).containsExactly("failing");
    assertThat(kept).hasContent("failing");
    assertThat(rig.path("lists/inner")).hasContent("./out/result");
    assertThat(rig.path("lists/top")).hasContent("./result");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"", "mount --bind work work; mount --make-shared work; mount --bind work view"})
  void itIsSetAsideAndRestoredWithItsTreeAndUnmountedAfterTheGrace(String setUp) throws Exception {
    rig.sh("mkdir work view; " + setUp);
    Path inner = oldTmpfs("inner", "/out");
    Path top = oldTmpfs("top", "");

    sweep("--grace", "1d").exits(0);
    assertThat(rig.names("work")).hasSize(2).allMatch(name -> name.startsWith(".gc-aside-"));
    rig.gc("restore", "work/inner", "work/top").exits(0);
    assertThat(inner).hasContent("inner");
    assertThat(top).hasContent("top");

    rig.age(rig.path("work"), ofDays(30));
    sweep("--grace", "1d").exits(0);
    sweep("--grace", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }
}
