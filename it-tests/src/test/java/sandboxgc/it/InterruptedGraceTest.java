package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Trash;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** A kill or an error in the middle of setting a sandbox aside. */
class InterruptedGraceTest {
  @RegisterExtension final Rig rig = new Rig();

  private void configure(String settings) throws Exception {
    rig.file("gc.toml", "[[root]]\npath = \"" + rig.path("work") + "\"\n" + settings);
    rig.environment.put("SANDBOX_GC_CONFIG", rig.path("gc.toml").toString());
  }

  /** Runs a command, with a fault in a system call on one directory. */
  private Run withFault(String fault, String directory, Object... arguments) throws Exception {
    Needs.program("strace");
    List<String> command =
        new ArrayList<>(List.of("strace", "-f", "-qq", "-o", "/dev/null", "-e", "inject=" + fault));
    command.addAll(List.of("-P", rig.path(directory).toString()));
    command.addAll(rig.command(arguments));
    return rig.run(command);
  }

  private void scheduleWhatNoSweepLists() throws Exception {
    rig.sandbox("work/other/tree");
    configure("older-than = \"7d\"\nmatch = [\"job*\"]\ngrace = \"1d\"\n");
    rig.gc("schedule", "work/other/tree", "--in", "0s").exits(0);
  }

  @Test
  void aTreeThatNoSweepListsHasADeadlineFromTheMomentOfItsMove() throws Exception {
    scheduleWhatNoSweepLists();

    withFault("unlinkat:signal=KILL", "work/other", "prune", "--within", "0s").exits(137);

    assertThat(rig.path("work/other/tree")).doesNotExist();
    assertThat(rig.gc("pending", "--json").exits(0).out()).contains(rig.names("work/other").get(0));
  }

  @Test
  void aRestoreThatIsRepeatedAfterAKillLeavesNoEmptyDirectory() throws Exception {
    scheduleWhatNoSweepLists();
    rig.gc("prune", "--within", "0s").exits(0);
    withFault("unlinkat:signal=KILL", "work/other", "restore", "work/other/tree").exits(137);
    assertThat(rig.names("work/other")).hasSize(2);

    rig.gc("restore", "work/other/tree");

    assertThat(rig.names("work/other")).containsExactly("tree");
  }

  @Test
  void aRestoreThatFailsLeavesTheDeadlineThatEndsTheGrace() throws Exception {
    scheduleWhatNoSweepLists();
    rig.gc("prune", "--within", "0s").exits(0);

    withFault("renameat2:error=ENOSPC", "work/other", "restore", "work/other/tree").exits(1);
    assertThat(rig.gc("pending", "--json").exits(0).out()).contains(".gc-aside-");

    rig.gc("restore", "work/other/tree").exits(0);
    assertThat(rig.gc("pending", "--json").exits(0).out()).doesNotContain(".gc-aside-");
  }

  @Test
  void aMoveThatFailsLeavesNoSuchDeadline() throws Exception {
    scheduleWhatNoSweepLists();

    withFault("renameat2:error=EIO", "work/other", "prune", "--within", "0s").exits(1);

    assertThat(rig.names("work/other")).containsExactly("tree");
    assertThat(rig.gc("pending", "--json").exits(0).out()).doesNotContain(".gc-aside");
  }

  @Test
  void companionsComeBackTogetherAfterAKillBetweenTheirMoves() throws Exception {
    rig.sandbox("work/job");
    rig.sandbox("work/job@tmp");
    configure("older-than = \"0s\"\ncompanion = [\"@tmp\"]\ngrace = \"1d\"\n");
    withFault("renameat2:when=2:signal=KILL", "work", "sweep").exits(137);
    assertThat(rig.names("work")).contains("job").doesNotContain("job@tmp");
    rig.gc("sweep").exits(0);

    rig.gc("restore", "work/job").exits(0);

    assertThat(rig.names("work")).containsExactly("job", "job@tmp");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/job", "work/job@tmp"})
  void companionsComeBackTogetherAfterAKillWithoutAConfiguration(String named) throws Exception {
    rig.sandbox("work/job");
    rig.sandbox("work/job@tmp");
    Object[] sweep = {
      "sweep", "work", "--older-than", "0s", "--companion", "@tmp", "--grace", "1d"
    };
    withFault("renameat2:when=2:signal=KILL", "work", sweep).exits(137);
    rig.sandbox("work/job-2");
    rig.gc(sweep).exits(0);

    rig.gc("restore", named).exits(0);

    assertThat(rig.names("work")).hasSize(3).contains("job", "job@tmp");
  }

  @Test
  void aKillBetweenTheMovesOfACheckoutAndItsCompanionStrandsNeither() throws Exception {
    rig.file("work/job/.git/HEAD", "x");
    rig.sandbox("work/job@tmp");
    configure("older-than = '0s'\ncompanion = '@tmp'\nlandmark = '.git'\ngrace = '1s'\n");
    withFault("renameat2:when=2:signal=KILL", "work", "sweep").exits(137);
    rig.gc("sweep").exits(0);
    Thread.sleep(1100);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void theCompanionOfAnEarlierJobDoesNotComeBack() throws Exception {
    rig.sandbox("work/job@tmp");
    configure("older-than = '0s'\ncompanion = '@tmp'\ngrace = '1d'\n");
    rig.gc("sweep").exits(0);
    rig.sandbox("work/job");
    rig.gc("sweep").exits(0);

    rig.gc("restore", "work/job").exits(0);

    assertThat(rig.names("work")).contains("job").doesNotContain("job@tmp");
  }

  @Test
  void aKillBetweenTheRenamesOfACheckoutAndItsCompanionLeavesNeither() throws Exception {
    rig.file("work/job/.git/HEAD", "x");
    rig.sandbox("work/job@tmp");
    configure("older-than = \"0s\"\ncompanion = [\"@tmp\"]\nlandmark = \".git\"\n");
    withFault("renameat2:when=2:signal=KILL", "work", "sweep").exits(137);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aDirectoryWithoutTheLandmarkStaysOnceItsMainDirectoryIsSetAside() throws Exception {
    rig.sandbox("work/job");
    configure("older-than = '0s'\ncompanion = '@tmp'\nlandmark = '.git'\ngrace = '1d'\n");
    rig.gc("schedule", "work/job", "--in", "0s").exits(0);
    rig.gc("sweep").exits(0);
    rig.sandbox("work/job@tmp");

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).contains("job@tmp").doesNotContain("job");
  }

  @Test
  void theCompanionOfALaterJobDoesNotComeBack() throws Exception {
    rig.sandbox("work/job");
    configure("older-than = \"0s\"\ncompanion = [\"@tmp\"]\ngrace = \"1d\"\n");
    rig.gc("sweep").exits(0);
    rig.sandbox("work/job@tmp");
    rig.gc("sweep").exits(0);

    rig.gc("restore", "work/job").exits(0);

    assertThat(rig.names("work")).contains("job").doesNotContain("job@tmp");
  }

  @Test
  void aKillDoesNotStrandAWorkspaceThatOnlyItsCompanionMakesASandbox() throws Exception {
    rig.sandbox("work/job");
    rig.sandbox("work/job@tmp");
    configure("older-than = '0s'\ncompanion = '@tmp'\nlandmark = '.git'\n");
    withFault("renameat2:when=2:signal=KILL", "work", "sweep").exits(137);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("job@tmp");
  }

  @Test
  void theCheckoutsInARestoredFolderAreYoung() throws Exception {
    rig.file("work/team/job/.git/HEAD", "x");
    rig.age(rig.path("work/team"), Duration.ofDays(30));
    configure("older-than = '7d'\ntrust-mtime = true\nlandmark = '.git'\ngrace = '1d'\n");
    rig.gc("schedule", "work/team", "--in", "0s").exits(0);
    rig.gc("prune", "--within", "0s").exits(0);
    rig.gc("restore", "work/team").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work/team")).containsExactly("job");
  }

  @ParameterizedTest
  @CsvSource({"*/*, work/user", "*/*, work/user/.gc-aside-*", "*, work/.gc-aside-*"})
  void whatKeepsASandboxThatIsSetAsideKeepsTheDirectoriesAroundIt(String match, String around)
      throws Exception {
    rig.file("work/user/job/logs/out", "x");
    rig.file("live", "none");
    configure(
        "older-than = '0s'\ngrace = '1d'\nmatch = '%s'\nlive-command = 'cat %s'\n"
            .formatted(match, rig.path("live")));
    rig.gc("sweep").exits(0);
    Path path = rig.path(rig.sh("echo " + around).strip());

    rig.file("live", match.equals("*") ? "user" : "job");
    assertThat(rig.gc("rm", "--json", path).verdict(path)).isEqualTo("kept/live");
    rig.file("live", "none");
    String second = match.equals("*") ? "job" : "logs";
    rig.sh("touch $(find work -name " + second + ")/.gc-keep");
    assertThat(rig.gc("rm", "--json", path).verdict(path)).isEqualTo("kept/pinned");
  }

  @Test
  void anExcludeThatComesDuringTheGraceKeepsTheParentAndTheParts() throws Exception {
    rig.file("work/user/job/out/model", "x");
    String policy = "older-than = '0s'\ngrace = '1d'\nmatch = '*/*'\n";
    configure(policy);
    rig.gc("sweep").exits(0);
    configure(policy + "exclude = '*/job'\n");
    Path part = rig.path(rig.sh("echo work/user/.gc-aside-*/job/out").strip());

    for (Path path : List.of(part, rig.path("work/user"))) {
      rig.gc("schedule", path, "--in", "0s").exits(0);
      assertThat(rig.gc("prune", "--within", "0s", "--json").verdict(path))
          .isEqualTo("kept/excluded");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "work/.gc-aside-*",
        "work/.gc-aside-*/job",
        "work/.gc-aside-*/*",
        "work/.gc-aside-*/job/d0"
      })
  void aPinOnACompanionThatIsSetAsideKeepsTheSandboxFromRm(String pattern) throws Exception {
    rig.sandbox("work/job");
    rig.sandbox("work/job@tmp");
    configure("older-than = '0s'\ngrace = '1d'\ncompanion = '@tmp'\n");
    rig.gc("sweep").exits(0);
    Object[] rm = ("rm " + rig.sh("echo " + pattern).strip()).split(" ", -1);
    String companion = rig.sh("echo work/.gc-aside-*/job@tmp").strip();
    rig.gc("pin", companion).exits(0);

    rig.gc(rm).exits(1);
    assertThat(rig.sh("ls work/.gc-aside-*/job")).contains("d0");
    rig.gc("unpin", companion).exits(0);
    rig.gc(rm).exits(0);
    assertThat(rig.sh("find work -path '*/job/d0'")).isEmpty();
  }

  @Test
  void aListedPathKeepsAPartOfASandboxThatIsSetAside() throws Exception {
    rig.file("work/job/out/model", "x");
    configure("older-than = '0s'\ngrace = '1d'\n");
    rig.gc("sweep").exits(0);
    configure("older-than = '0s'\nlive-command = 'echo " + rig.path("work/job") + "'\n");
    Path part = rig.path(rig.sh("echo work/.gc-aside-*/job/out").strip());

    assertThat(rig.gc("rm", "--json", part).verdict(part)).isEqualTo("kept/live");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/user", "work/user/.gc-aside-*"})
  void explainPromisesNoRestoreOfWhatWentWithTheDirectoryAroundIt(String around) throws Exception {
    rig.sandbox("work/user/job");
    configure("older-than = '0s'\ngrace = '1d'\nmatch = '*/*'\n");
    rig.gc("sweep").exits(0);

    rig.gc("rm", rig.sh("echo " + around).strip()).exits(0);

    assertThat(rig.gc("explain", "work/user/job").out())
        .contains("removed")
        .doesNotContain("bring it back");
  }

  @ParameterizedTest
  @ValueSource(strings = {"high = '70%'\nlow = '50%'", "max-size = '700K'"})
  void aNeedForSpaceTakesAPartThatIsSetAsideBeforeAnyYoungSandbox(String need) throws Exception {
    rig.tmpfs("work", "size=1m");
    rig.file("work/a/part/file", "x".repeat(400_000));
    rig.guard(
        rig.age(rig.file("work/b/file", "x".repeat(200_000)).getParent(), Duration.ofDays(2)));
    configure("older-than = '7d'\ntrust-mtime = true\ngrace = '1d'\n" + need + "\n");
    rig.age(rig.path("work/a"), Duration.ofDays(1));
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);
    rig.gc("sweep").exits(0);
    rig.file("work/c/file", "x".repeat(200_000));

    Run sweep = rig.gc("sweep", "--verbose").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
    assertThat(sweep.out()).contains("goes in this run");
  }

  @Test
  void aBudgetCutsTheGraceOfADuePartBeforeItTakesAYoungSandbox() throws Exception {
    rig.file("work/a/part/file", "x".repeat(400_000));
    rig.guard(
        rig.age(rig.file("work/b/file", "x".repeat(200_000)).getParent(), Duration.ofDays(2)));
    configure("older-than = '7d'\ntrust-mtime = true\ngrace = '1d'\nmax-size = '300K'\n");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
  }

  @Test
  void aPartThatIsSetAsideKeepsItsOwnGraceAndIsReported() throws Exception {
    rig.file("work/a/part/file", "x");
    configure("older-than = '7d'\ngrace = '1d'\n");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);
    rig.gc("sweep").exits(0);

    Run sweep = rig.gc("sweep", "work", "--grace", "0s", "--json").exits(0);

    Path part = rig.path("work/a/" + rig.names("work/a").get(0) + "/part");
    assertThat(sweep.verdict(part)).isEqualTo("kept/scheduled");
  }

  @Test
  void aPartThatIsSetAsideIsListedAlthoughAKillCostItsEvent() throws Exception {
    rig.file("work/a/part/file", "x");
    configure("older-than = '7d'\ngrace = '1d'\n");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);
    withFault("unlinkat:signal=KILL", "work/a", "sweep").exits(137);

    assertThat(rig.gc("restore", "--list").out()).contains("work/a/part");
  }

  @Test
  void aTreeThatIsMovedAsASignalComesIsReportedSo() throws Exception {
    scheduleWhatNoSweepLists();
    String signal = "renameat2:signal=TERM";

    assertThat(withFault(signal, "work/other", "prune", "--within", "0s", "--json").out())
        .contains("\"set-aside\"");
    assertThat(withFault(signal, "work/other", "restore", "work/other/tree").out())
        .contains("restored");
  }

  @Test
  void aPartWhoseFilesAreLinkedInItsSandboxDoesNotCountAsFreed() throws Exception {
    rig.file("work/a/src/file", "x".repeat(400_000));
    rig.sh("cp -al work/a/src work/a/part");
    rig.age(rig.file("work/b/file", "x".repeat(500_000)).getParent(), Duration.ofDays(2));
    configure("older-than = '7d'\ntrust-mtime = true\nmax-size = '600K'\n");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly("a");
  }

  @ParameterizedTest
  @CsvSource({"0s, 0s", "1d, 0s", "0s, 1d"})
  void theTrashOfAPartGoesBeforeAnyYoungSandbox(String grace, String delay) throws Exception {
    rig.file("work/a/part/file", "x".repeat(400_000));
    rig.guard(
        rig.age(rig.file("work/b/file", "x".repeat(200_000)).getParent(), Duration.ofDays(2)));
    configure(
        "older-than = '7d'\ntrust-mtime = true\nmax-size = '300K'\ngrace = '" + grace + "'\n");
    rig.gc("schedule", "work/a/part", "--in", delay).exits(0);
    if (grace.equals("1d")) {
      rig.gc("prune", "--within", "0s").exits(0);
    }
    rig.sh(
        "cd work/a; cd $(dirname $(find . -name part)); mv part "
            + Trash.nameFor(BytePath.of("part")));

    rig.gc("sweep", "work").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
    assertThat(rig.gc("history", "work/a/part/file").out())
        .contains(grace.equals("0s") ? "removed" : "set-aside");
  }

  @ParameterizedTest
  @CsvSource({
    "cp -al p other, other, a b",
    "mkdir p/q; mv p/file p/q; head -c 200K /dev/zero >own, p/q, a"
  })
  void eachByteOfTwoDuePartsCountsOnceAsFreed(String change, String second, String left)
      throws Exception {
    rig.file("work/a/p/file", "x".repeat(400_000));
    rig.sh("cd work/a; " + change);
    rig.age(rig.file("work/b/file", "x".repeat(400_000)).getParent(), Duration.ofDays(2));
    configure("older-than = '7d'\ntrust-mtime = true\nmax-size = '500K'\n");
    rig.gc("schedule", "work/a/p", "work/a/" + second, "--in", "0s").exits(0);

    rig.gc("sweep").exits(0);

    assertThat(rig.names("work")).containsExactly(left.split(" "));
  }

  @Test
  void theTrashOfAPrunedPartIsShownOnceAndFoundByEverySweep() throws Exception {
    rig.file("work/a/part/file", "x");
    configure("older-than = '7d'\n");
    rig.gc("schedule", "work/a/part", "--in", "1d").exits(0);
    Needs.program("strace");
    List<String> killed =
        new ArrayList<>(
            List.of("strace", "-fqq", "-o/dev/null", "-Pfile", "--inject=unlinkat:signal=KILL"));
    killed.addAll(rig.command("prune", "--within", "2d"));
    rig.run(killed).exits(137);

    assertThat(rig.gc("sweep", "--dry-run", "--json").rows("sandboxes"))
        .extracting(row -> row.get("path") + " " + row.get("reason"))
        .containsExactly(rig.path("work/a/part") + " null", rig.path("work/a") + " young");
    assertThat(rig.gc("explain", "work/a/part").out()).contains("would-remove");
    assertThat(
            rig.gc("sweep", "work", "-n", "--older-than=0s", "--json").verdict(rig.path("work/a")))
        .isEqualTo("would-remove");
    rig.gc("sweep", "work").exits(0);

    assertThat(rig.names("work/a")).isEmpty();
    assertThat(rig.gc("explain", "work/a/part").out()).contains("removed");
  }

  @Test
  void theHistoryTellsOfTheTrashOfATreeThatWasSetAside() throws Exception {
    rig.sandbox("work/a");
    configure("older-than = '0s'\ngrace = '1d'\n");
    rig.gc("sweep").exits(0);
    rig.sh("cd work/.gc-aside-*; mv a " + Trash.nameFor(BytePath.of("a")));

    rig.gc("sweep").exits(0);

    assertThat(rig.gc("history", "work/a").out()).contains("removed");
    assertThat(rig.gc("explain", "work/a").out()).doesNotContain("bring it back");
  }

  @Test
  void trashThatStaysHasOneRowThoughItsDeadlineFindsItToo() throws Exception {
    rig.file("work/a/part/file", "x");
    configure("older-than = '7d'\n");
    rig.gc("schedule", "work/a/part", "--in", "0s").exits(0);
    String trash = "work/a/" + Trash.nameFor(BytePath.of("part"));
    rig.sh("mv work/a/part " + trash);
    rig.holder("cd " + trash);

    assertThat(rig.gc("sweep", "--json").rows("sandboxes"))
        .filteredOn(row -> "in-use".equals(row.get("reason")))
        .hasSize(1);
  }

  @Test
  void theTrashThatRmLeftOfAScheduledPartDoesNotKeepItsSandbox() throws Exception {
    rig.file("work/a/part/file", "x");
    rig.gc("schedule", "work/a/part", "--in", "1d").exits(0);
    rig.sh("cd work/a; mv part " + Trash.nameFor(BytePath.of("part")));

    rig.gc("sweep", "work", "--older-than=0s").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }
}
