package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Trash;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** Roots and tables with different policies, in one plan. */
class UnlikeRootsTest {
  private static final Duration WEEK = Duration.ofDays(7);

  @RegisterExtension final Rig rig = Rig.warm();

  private final StringBuilder config = new StringBuilder();

  private void table(String path, String... lines) throws Exception {
    config.append("[[root]]\npath = '%s'\n%s\n".formatted(rig.dir(path), String.join("\n", lines)));
    rig.environment.put("SANDBOX_GC_CONFIG", rig.file("gc.toml", config.toString()).toString());
  }

  /** Fills 9 of 10 MiB: 4 in the sandbox work/jobs/a, and 5 in files of work/cache/p. */
  private Path fill() throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.file("work/jobs/a/big", "x".repeat(4 << 20));
    for (int i = 0; i < 5; i++) {
      rig.file("work/cache/p/" + i, "x".repeat(1 << 20));
    }
    return rig.age(rig.path("work"), WEEK).resolve("jobs/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"mv project due", "mkdir due; mv project/job due"})
  void aDeadlineWaitsForAScheduledDirectoryThatWasMovedIntoItsTree(String move) throws Exception {
    rig.gc("schedule", rig.sandbox("work/project/job"), "--in", "30d").exits(0);
    rig.sh("cd work; " + move);
    rig.guard(rig.path("work/due/job"));
    rig.gc("schedule", "work/due", "--in", "0s").exits(0);

    assertThat(rig.gc("prune", "--within", "0s", "--json").verdict(rig.path("work/due")))
        .isEqualTo("kept/scheduled");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aDeadlineThatHasNotComeExposesNoPartOfAKeptDirectoryToPressure(boolean isMoved)
      throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.age(rig.file("work/job/later/big", "x".repeat(9 << 20)).getParent(), WEEK);
    table("work", "older-than = '30d'");
    if (isMoved) {
      rig.gc("schedule", "work/job", "--in", "30d").exits(0);
      rig.sh("mv work/job work/moved");
    } else {
      rig.holder("exec 3<work/job; flock 3");
    }
    Path later = rig.guard(rig.path(isMoved ? "work/moved/later" : "work/job/later"));
    rig.gc("schedule", later, "--in", "7d").exits(0);

    rig.gc("sweep", later.getParent(), "--high=80%", "--low=50%").exits(1);
  }

  @Test
  void aSandboxOutlastsTheGraceOfAPartThatWasSetAsideByHand() throws Exception {
    rig.age(rig.sandbox("work/project/run"), WEEK);
    table("work", "older-than = '0s'");
    rig.gc("sweep", "work/project", "--older-than=1d", "--grace=30d").exits(0);
    rig.gc("sweep", "--older-than=60d", "--headroom=1", "--min-age=0s").exits(0);
    assertThat(rig.gc("sweep", "--max-size=1B", "--min-age=0s", "--dry-run").out())
        .contains("would-remove");

    rig.gc("sweep").exits(0);

    assertThat(rig.gc("du", "--json", "--due-within=29d").rows("sandboxes")).isEmpty();
    assertThat(rig.names("work/project")).hasSize(1);
    rig.gc("sweep", "work/project", "--older-than=1d", "--grace=0s").exits(0);
    assertThat(rig.names("work/project")).isEmpty();
    assertThat(rig.gc("pending", "--json").rows("pending")).isEmpty();
  }

  @Test
  void aRestoreLeavesTheDeadlineOfADirectoryThatHadTheName() throws Exception {
    table("work", "older-than = '1d'", "grace = '1d'");
    rig.gc("schedule", rig.age(rig.sandbox("work/job"), WEEK), "--in", "30d").exits(0);
    rig.sh("mv work/job work/earlier");
    rig.age(rig.sandbox("work/job"), WEEK);
    rig.gc("sweep").exits(0);

    rig.gc("restore", "work/job").exits(0);
    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("earlier", "job");
  }

  @Test
  void explainsAFileWhoseNameAnEarlierTableOfDirectoriesMatches() throws Exception {
    Path file = rig.age(rig.file("work/cache-log", "x"), WEEK);
    table("work", "match = 'cache-*'", "older-than = '30d'");
    table("work", "unit = 'file'", "match = '*.dat'", "older-than = '20d'");
    table("work", "unit = 'file'", "older-than = '1d'");

    assertThat(rig.gc("explain", file).exits(0).out()).contains("would-remove", "older-than 1d");

    rig.gc("sweep").exits(0);
    assertThat(file).doesNotExist();
  }

  @Test
  void aCompanionThatAnEarlierTableNamesDoesNotTakeItsMainDirectoryAlong() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/job"), WEEK));
    rig.age(rig.sandbox("work/job@tmp"), WEEK);
    table("work", "match = '*@tmp'", "older-than = '1d'");
    table("work", "companion = '@tmp'", "older-than = '30d'");

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("job");
  }

  @Test
  void aSandboxInADirectoryThatIsDueTakesNoPlaceAmongTheNewest() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/a/older"), WEEK.multipliedBy(2)));
    rig.age(rig.sandbox("work/b/newer"), WEEK);
    table("work", "match = '*/*'", "older-than = '1d'", "keep-newest = 1");
    rig.gc("schedule", "work/b", "--in", "0s").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("a");
  }

  @Test
  void aDryRunCountsTheExpiredSandboxesOfOtherRootsBeforeItTakesFiles() throws Exception {
    fill();
    table("work/jobs", "older-than = '1d'");
    table("work/cache", "unit = 'file'", "high = '80%'", "low = '60%'");

    Run dry = rig.gc("sweep", "--json", "--dry-run").exits(0);

    assertThat(dry.verdict(rig.path("work/cache/p"))).isEqualTo("kept/young");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void noPlanCountsOnWhatARootOnTrialWouldFree(boolean byDeadline) throws Exception {
    rig.tmpfs("work", "size=3m");
    Path job = megabyte("work/jobs/job", 5);
    Path spared = rig.guard(megabyte("work/builds/old", byDeadline ? 6 : 100));
    table("work/jobs", "high = '60%'", "low = '50%'");
    table("work/builds", "older-than = '1d'", "dry-run = true");
    if (byDeadline) {
      rig.gc("schedule", spared, "--in", "0s").exits(0);
    }

    for (String command : List.of("sweep --dry-run", "sweep --save-plan plan.json", "du")) {
      Run shown = rig.gc((Object[]) (command + " --json").split(" ", 0));
      assertThat(shown.verdict(job)).as(command).isEqualTo("would-remove");
      assertThat(shown.verdict(spared)).as(command).isEqualTo("would-remove");
    }
    assertThat(rig.gc("explain", "--json", job).json("outcome")).isEqualTo("would-remove");
    Path idle = rig.file("idle.toml", "");
    assertThat(rig.gc("diff", idle).out()).contains("jobs/job");
    assertThat(rig.gc("sweep", "--json").verdict(job)).isEqualTo("removed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/team", "work/team/job", "work/team/job/out"})
  void explainAndDuKnowOfADeadlineThatComesBeforeTheAgeLimit(String scheduled) throws Exception {
    Path file = rig.file("work/team/job/out/result", "");
    rig.sandbox("work/team/job@tmp");
    table("work", "match = '*/*'", "older-than = '30d'", "companion = '@tmp'");
    Object due =
        rig.gc("schedule", "--json", scheduled, "--in", "1h").rows("pending").get(0).get("due");

    assertThat(rig.gc("explain", "--json", file).json("goes_at")).isEqualTo(due);
    assertThat(rig.gc("du", "--json", "--due-within", "1d").out().contains("team/job\""))
        .isEqualTo(!scheduled.endsWith("out"));

    rig.gc("prune", "--within", "1h").exits(0);
    assertThat(file).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(strings = {"older-than = '30d'", "max-count = 9"})
  void aParentsDeadlineIsShownToWaitForASandboxThatWasMadeLater(String limit) throws Exception {
    Path old = rig.sandbox("work/team/old");
    table("work", "match = '*/*'", limit);
    rig.gc("schedule", "work/team", "--in", "1h").exits(0);
    Path later = rig.sandbox("work/team/later");

    for (Path path : List.of(old, later, old.getParent())) {
      Object goesAt = rig.gc("explain", "--json", path).exits(0).json("goes_at");
      if (limit.startsWith("older-than")) {
        assertThat(Instant.parse((String) goesAt)).isAfter(Instant.now().plus(Duration.ofDays(29)));
      } else {
        assertThat(goesAt).isNull();
      }
    }
    assertThat(rig.gc("du", "--json", "--due-within", "1d").rows("sandboxes")).isEmpty();

    rig.gc("prune", "--within", "1h").exits(0);
    assertThat(rig.names("work/team")).containsExactly("later", "old");
  }

  @Test
  void duListsALooseFileOnceUnderSeveralTables() throws Exception {
    Path core = rig.file("work/core", "");
    rig.sandbox("work/job/cache");
    rig.file("work/job/log", "");
    table("work", "match = '*/cache'", "older-than = '30d'");
    table("work", "older-than = '1d'");

    assertThat(rig.gc("du", "--json").exits(0).rows("loose"))
        .map(row -> row.get("path"))
        .containsExactly(core.toString());
  }

  @Test
  void duCountsANestedSandboxOnce() throws Exception {
    megabyte("work/job/cache", 5);
    megabyte("work/job/cache/linked", 5);
    rig.sh("cd work/job/cache/linked; ln big twin");
    megabyte("work/job", 5);
    table("work", "match = '*/cache'", "older-than = '30d'");
    table("work", "older-than = '1d'");

    assertThat(rig.gc("du", "--json").exits(0).rows("sandboxes"))
        .map(row -> ((Number) row.get("bytes")).longValue() >> 20)
        .containsExactly(2L, 1L);

    rig.gc("schedule", "work/job", "--in", "0s").exits(0);
    rig.gc("schedule", "work/job/cache", "--in", "0s").exits(0);
    Object freed = rig.gc("du", "--json").exits(0).json("reclaimable_bytes");
    assertThat(((Number) freed).longValue() >> 20).isEqualTo(3);
  }

  @Test
  void explainAppliesItsFlagsToTheRootThatItGuesses() throws Exception {
    Path job = rig.sandbox("work/job");

    assertThat(rig.gc("explain", job, "--older-than=1d", "--companion=@tmp").exits(0).out())
        .doesNotContain("held");
    assertThat(rig.gc("explain", job, "--older-than=1d", "--live-command=echo job").out())
        .contains("the live-command lists it");
  }

  @Test
  void explainCountsTheExpiredFilesOfOtherRoots() throws Exception {
    Path job = fill();
    table("work/jobs", "high = '80%'", "low = '60%'");
    table("work/cache", "unit = 'file'", "older-than = '1d'");

    assertThat(rig.gc("explain", job).exits(0).out()).doesNotContain("would-remove");
  }

  /** Makes a sandbox with a file of 1 MiB. */
  private Path megabyte(String name, int hoursOld) throws Exception {
    rig.file(name + "/big", "x".repeat(1 << 20));
    return rig.age(rig.path(name), Duration.ofHours(hoursOld));
  }

  @Test
  void aBudgetForSandboxesInsideOthersTakesOnlyTheOldest() throws Exception {
    Path oldest = megabyte("work/a/cache", 5);
    rig.guard(megabyte("work/b/cache", 4));
    rig.guard(megabyte("work/cache", 3));
    table("work", "match = ['cache', '*/cache']", "max-size = '2500K'");
    table("work", "older-than = '30d'");

    rig.gc("sweep").exits(0);

    assertThat(oldest).doesNotExist();
  }

  @Test
  void aBudgetInsideASandboxTakesOnlyTheOldest() throws Exception {
    megabyte("work/job/a", 5);
    megabyte("work/job/b", 4);
    table("work", "older-than = '30d'");

    rig.gc("sweep", "work/job", "--max-size", "1500K").exits(0);

    assertThat(rig.names("work/job")).containsExactly("b");
  }

  @Test
  void aDryRunInsideASandboxHeedsTheDeadlineOfItsCompanion() throws Exception {
    Path part = rig.guard(rig.sandbox("work/job/part"));
    rig.sandbox("work/job@tmp");
    table("work", "companion = '@tmp'", "older-than = '30d'");
    rig.gc("schedule", "work/job@tmp", "--in", "1d").exits(0);

    for (String how : List.of("--yes", "--dry-run")) {
      Run run = rig.gc("sweep", "work/job", "--older-than", "0s", "--json", how).exits(0);
      assertThat(run.verdict(part)).as(how).isEqualTo("kept/scheduled");
    }
  }

  @Test
  void pressureBringsNoDeadlineForwardAroundOrInAnotherTablesSandbox() throws Exception {
    rig.tmpfs("work", "size=3m");
    rig.guard(megabyte("work/job/cache", 5));
    rig.guard(megabyte("work/cache/part", 5));
    rig.age(rig.path("work"), WEEK);
    table("work", "match = ['cache', '*/cache']", "older-than = '90d'");
    table("work", "high = '10%'", "low = '10%'");
    rig.gc("schedule", "work/job", "work/cache/part", "--in", "30d").exits(0);

    Run run = rig.gc("sweep", "--json").exits(1);

    assertThat(run.verdict(rig.path("work/job"))).isEqualTo("kept/excluded");
  }

  @Test
  void aDirectoryAroundAnEarlierTablesSandboxKeepsItsCompanionAndSaysWhy() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/job@tmp"), WEEK));
    rig.guard(rig.sandbox("work/job/cache"));
    table("work", "match = '*/cache'", "older-than = '90d'");
    table("work", "companion = '@tmp'", "older-than = '1d'");

    rig.gc("sweep").exits(0);

    assertThat(rig.gc("explain", "work/job").exits(0).out()).contains("cache", "another table");
  }

  @Test
  void aVolumeIsNoSandboxOfAnEarlierTableButItsOwnTmpfsMayContainOne() throws Exception {
    rig.bind(rig.volume("data"), "work/job/data");
    rig.tmpfs("work/other/memory", "size=1m");
    rig.guard(rig.sandbox("work/other/memory/cache"));
    rig.age(rig.path("work/other"), WEEK);
    table("work", "match = '*/*/cache'", "older-than = '90d'");
    table("work", "older-than = '0s'");

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("other");
  }

  @Test
  void eachTableRunsItsCommandInItsOwnSandboxes() throws Exception {
    for (String name : List.of("job/cache", "ci/notes", "ci/group/a/.git", "ci/group/b/.git")) {
      rig.sandbox("work/" + name);
    }
    Path log = rig.file("log", "");
    String command = "older-than = '1d'\nbefore-delete = 'echo %s ${SANDBOX_PATH##*/} >>%s'";
    table("work", "match = 'ci'", "landmark = '.git'", command.formatted("checkout", log));
    table("work", "match = '*/cache'", command.formatted("cache", log));
    table("work", command.formatted("rest", log));

    rig.gc("rm", "work/job", "work/ci/group", "work/ci/notes").exits(0);

    assertThat(Files.readAllLines(log))
        .containsExactlyInAnyOrder(
            "cache cache", "rest job", "checkout a", "checkout b", "checkout notes");
  }

  @Test
  void aTableInADryRunKeepsItsOwnSandboxesAndNoOthers() throws Exception {
    rig.guard(rig.sandbox("work/due/cache"));
    rig.age(rig.sandbox("work/job"), WEEK);
    rig.sandbox("work/.gc-trash-0123456789abcdef-0123456789abcdef");
    table("work", "match = '*/cache'", "older-than = '1d'", "dry-run = true");
    table("work", "older-than = '1d'", "grace = '1d'");
    rig.gc("schedule", "work/due", "--in", "0s").exits(0);

    rig.gc("sweep").exits(0);
    rig.gc("sweep", "--grace", "0s").exits(0);

    assertThat(rig.names("work")).containsExactly("due");
  }

  @Test
  void whatIsSetAsideInsideACheckoutGetsADeadlineToEndItsGrace() throws Exception {
    rig.sandbox("work/project/.git");
    Path build = rig.sandbox("work/project/build");
    table("work", "landmark = '.git'", "older-than = '30d'", "grace = '1d'");
    rig.gc("schedule", build, "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "--json").exits(0).verdict(build)).isEqualTo("set-aside");

    assertThat(rig.gc("pending").exits(0).out()).contains(".gc-aside-");
  }

  @Test
  void theLiveListKeepsWhatWasSetAsideInAGroupOrInAnotherTablesSandbox() throws Exception {
    List<Path> trees = List.of(rig.sandbox("work/ci/project"), rig.sandbox("work/job/cache"));
    rig.file("work/ci/project/.git", "");
    rig.age(rig.path("work"), WEEK);
    table("work", "match = 'ci'", "landmark = '.git'", "older-than = '1d'");
    table("work", "match = '*/cache'", "older-than = '1d'");
    table("work", "older-than = '90d'");
    rig.gc("sweep", "--grace", "1d").exits(0);
    assertThat(trees).noneMatch(Files::exists);

    rig.gc("sweep", "--grace", "0s", "--live-command", "echo ci/project job/cache").exits(0);

    assertThat(rig.gc("restore", "--list").exits(0).out()).contains("ci/project", "job/cache");
  }

  @Test
  void aSweepOfOneRootTakesNothingYoungWhileGarbageInAnotherWouldDo() throws Exception {
    rig.tmpfs("work", "size=5m");
    megabyte("work/jobs/older", 5);
    rig.guard(megabyte("work/jobs/newer", 4));
    rig.guard(megabyte("work/jobs/newest", 3));
    Path expired = megabyte("work/builds/expired", 100);
    table("work/jobs", "high = '70%'", "low = '50%'");
    table("work/builds", "older-than = '1d'");

    for (String how : List.of("--dry-run", "--yes")) {
      Run run = rig.gc("sweep", "work/jobs", "--json", how).exits(1);
      assertThat(run.verdict(rig.path("work/jobs/newer"))).isEqualTo("kept/young");
      assertThat(run.out()).contains("sweep all of " + expired.getParent());
    }
    assertThat(rig.names("work/jobs")).containsExactly("newer", "newest");
    assertThat(expired).exists();
  }

  @Test
  void aFileThatIsADryRunAsAWholeCountsTheGarbageOfItsOtherRoots() throws Exception {
    rig.tmpfs("work", "size=5m");
    Path older = megabyte("work/jobs/older", 5);
    Path newer = megabyte("work/jobs/newer", 4);
    megabyte("work/jobs/newest", 3);
    megabyte("work/builds/expired", 100);
    config.append("dry-run = true\n");
    table("work/jobs", "high = '70%'", "low = '50%'");
    table("work/builds", "older-than = '1d'");

    Run run = rig.gc("sweep", "work/jobs", "--json");

    assertThat(run.verdict(older)).isEqualTo("would-remove");
    assertThat(run.verdict(newer)).isEqualTo("kept/young");
  }

  @ParameterizedTest
  @ValueSource(strings = {"older-than = '1d'\ndry-run = true", "older-than = '30d'"})
  void whatAnotherRootsOwnSweepWouldKeepIsNoGarbage(String policy) throws Exception {
    rig.tmpfs("work", "size=3m");
    Path job = megabyte("work/jobs/job", 5);
    rig.guard(megabyte("work/builds/old", 100));
    table("work/jobs", "high = '60%'", "low = '50%'");
    table("work/builds", policy);

    assertThat(rig.gc("sweep", "work/jobs", "--json", "--older-than=2d", "--dry-run").verdict(job))
        .isEqualTo("would-remove");
    rig.gc("sweep", "work/jobs", "--older-than=2d").exits(0);

    assertThat(job).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource({
    "job/other, none, after 2",
    "none, job/other/.gc-keep, after 2",
    "job/part, none, never",
    "none, job/.gc-pause, not while"
  })
  void explainHoldsAScheduledPartOnlyByWhatKeepsThatPart(
      String exclude, String marker, String removal) throws Exception {
    rig.dir("work/job/other");
    rig.file("work/" + marker, "");
    rig.gc("schedule", rig.dir("work/job/part"), "--in", "1h").exits(0);

    String out =
        rig.gc("explain", "work/job/part", "--root=work", "--older-than=0s", "--exclude", exclude)
            .exits(0)
            .out();

    assertThat(out).containsPattern("removal +" + removal);
  }

  @Test
  void aSweepWithANarrowerMatchTakesNothingYoungWhereTheRestOfTheRootWouldDo() throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.age(rig.file("work/bob/big", "x".repeat(5 << 20)).getParent(), WEEK);
    rig.guard(
        rig.age(rig.file("work/ann-1/big", "x".repeat(3 << 20)).getParent(), Duration.ofHours(1)));
    rig.age(rig.file("work/ann-2/big", "x".repeat(1 << 20)).getParent(), WEEK);
    table("work", "older-than = '1d'", "trust-mtime = true", "high = '80%'", "low = '40%'");

    Run run = rig.gc("sweep", "work", "--match", "ann-*").exits(1);

    assertThat(run.err()).contains("sweep all of " + rig.path("work") + ", where 5");
    assertThat(rig.names("work")).containsExactly("ann-1", "bob");
  }

  @ParameterizedTest
  @CsvSource({
    "unit = 'file', work --match */new",
    "unit = 'file', work/project/new",
    "max-size = '4M', work --match project",
    "max-size = '4M', work --match */new"
  })
  void aSweepOfAPartCountsTheGarbageInTheRestOfItsRoot(String setting, String part)
      throws Exception {
    rig.tmpfs("work", "size=10m");
    Path old =
        rig.file(
            setting.contains("file") ? "work/project/old/big" : "work/old/big",
            "x".repeat(5 << 20));
    Path young = rig.file("work/project/new/big", "x".repeat(3500 << 10));
    rig.age(rig.path("work"), Duration.ofHours(1));
    rig.age(old.getParent(), WEEK);
    table(
        "work",
        setting,
        "older-than = '" + (setting.contains("file") ? 1 : 30) + "d'",
        "trust-mtime = true",
        "high = '80%'",
        "low = '40%'");

    Run run = rig.gc((Object[]) ("sweep --verbose " + part).split(" ")).exits(1);

    assertThat(run.err())
        .contains("sweep all of " + rig.path("work"))
        .doesNotContain("would remove");
    assertThat(young).exists();
  }

  @Test
  void aSandboxThatADeeperMatchReachesIntoIsNoGarbageOfOthers() throws Exception {
    rig.tmpfs("work", "size=10m");
    for (String name : List.of("a", "b", "c")) {
      rig.file("work/" + name + "/target/big", "x".repeat(3 << 20));
      rig.age(
          rig.path("work/" + name),
          Duration.ofDays(name.equals("a") ? 10 : name.equals("b") ? 3 : 2));
    }
    table("work", "older-than = '7d'", "trust-mtime = true", "high = '80%'", "low = '50%'");

    rig.gc("sweep", "work", "--match", "*/target").exits(0);

    assertThat(rig.names("work/b")).isEmpty();
    assertThat(rig.names("work/c")).containsExactly("target");
  }

  @Test
  void aPurgeTakesNoYoungFileInPlaceOfTheTrashOfAPart() throws Exception {
    rig.guard(rig.age(rig.file("work/b/file", "x".repeat(200_000)), Duration.ofDays(2)));
    rig.file("work/a/part/file", "x".repeat(400_000));
    table("work", "unit = 'file'", "trust-mtime = true", "max-size = '300K'");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);
    rig.sh("cd work/a; mv part " + Trash.nameFor(BytePath.of("part")));

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
  }

  @Test
  void aDryRunThatHasNotCountedADueDirectorySaysAtLeast() throws Exception {
    rig.file("work/b/file", "x");
    rig.gc("schedule", rig.sandbox("work/a/part"), "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "work", "--unit=file", "--older-than=0s", "-n").out())
        .contains("at least 1 entry");
  }

  @Test
  void aDeadlineThatPressureEndsStillKeepsTheFilesOfItsMatchAsTheDryRunSays() throws Exception {
    rig.tmpfs("work", "size=10m");
    rig.file("work/a/part/big", "x".repeat(1 << 20));
    Path rest = rig.file("work/a/rest/big", "x".repeat(7 << 20));
    rig.age(rig.path("work"), Duration.ofHours(1));
    table("work", "unit = 'file'", "trust-mtime = true", "high = '50%'", "low = '30%'");
    rig.gc("schedule", "work/a/part", "--in", "7d").exits(0);

    rig.gc("sweep", "--dry-run").exits(1);
    rig.gc("sweep").exits(1);

    assertThat(rest).exists();
    assertThat(rig.names("work/a")).containsExactly("rest");
  }

  @Test
  void aPurgeLeavesADirectoryThatHeadroomMakesDueToThePlan() throws Exception {
    rig.file("work/a/part/old", "x");
    rig.file("work/a/part/new", "x");
    rig.age(rig.path("work"), Duration.ofHours(1));
    rig.age(rig.path("work/a/part/old"), WEEK);
    table("work", "unit = 'file'", "trust-mtime = true", "older-than = '2d'", "headroom = 0.1");
    rig.gc("schedule", "work/a/part", "--in", "1h").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
  }
}
