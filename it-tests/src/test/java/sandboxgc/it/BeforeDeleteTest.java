package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.Root;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

/** The operator's command, in a tree that a job wrote. */
class BeforeDeleteTest {
  @RegisterExtension final Rig rig = new Rig();

  private Root.Builder root(String command) {
    return Root.at(rig.path("work")).olderThan(ofDays(7)).trustMtime(true).beforeDelete(command);
  }

  private Path old(String name) throws IOException {
    return rig.age(rig.sandbox("work/" + name), ofDays(30));
  }

  @Test
  void itRunsOnceInTheUnmountedTreeAndWhatItChangesStaysUntilTheNextRun() throws Exception {
    rig.dir("work/$(a b)/data");
    Path tree = old("$(a b)");
    rig.bind(rig.volume("v"), "work/$(a b)/data");
    Root.Builder root =
        root(
            "echo \"$SANDBOX_PATH $PWD\" >>"
                + rig.path("runs")
                + "; rm -f stdout; ls data; printf 'saved\\e[2J' >&2");

    try (GcService service = Swept.service(rig).build()) {
      service.plan(root.build());
    }
    assertThat(Swept.of(rig, root).verdict("work/$(a b)")).isEqualTo("failed/before-delete");
    assertThat(rig.path("runs")).hasContent(tree + " " + tree);
    assertThat(tree.resolve("d0/f0")).exists();

    Swept swept = Swept.of(rig, root);

    assertThat(swept.verdict("work/$(a b)")).isEqualTo("removed");
    assertThat(swept.row("work/$(a b)").detail())
        .contains("printed: saved")
        .doesNotContain("\u001b");
  }

  @Test
  void whatAJobWritesBetweenTwoRunsOfTheCommandMakesItsSandboxYoung() throws Exception {
    Path tree = old("a");
    Root failing = root("sleep 0.05; date +%N >log; false").build();

    try (GcService service = Swept.service(rig).root(failing).build()) {
      service.collect(tree);
      rig.sh("sleep 0.05; echo new >work/a/result");
      service.collect(tree);
    }

    assertThat(Swept.of(rig, root("true")).verdict("work/a")).isEqualTo("kept/young");
  }

  @Test
  void aFailureInAPipelineKeepsEveryFileAndIsReportedWithTheEndOfTheOutput() throws Exception {
    rig.guard(old("a"));

    Swept swept =
        Swept.of(rig, root("seq 100000; (echo no room >&2; exit 3) | cat").grace(ofDays(1)));

    assertThat(swept.verdict("work/a")).isEqualTo("failed/before-delete");
    assertThat(swept.row("work/a").detail())
        .contains("exited with 3", "no room")
        .hasSizeLessThan(2500);
  }

  @Test
  void itRunsAsTheOwnerWithoutTheTreesGroupOrOurVariablesUnlessAUserIsNamed() throws Exception {
    Needs.realRoot();
    old("a");
    rig.sh("chown 54321:6 work/a; chmod 700 work");
    String command = "echo $(id -u) $(id -G) $(ls) $(env | cut -d= -f1 | sort); false";

    assertThat(Swept.of(rig, root(command)).row("work/a").detail())
        .endsWith(": 54321 65534 d0 stdout HOME PATH PWD SANDBOX_PATH SANDBOX_RUN_ID SHLVL USER _");
    assertThat(Swept.of(rig, root(command).beforeDeleteUser("root")).row("work/a").detail())
        .contains(": 0 0 ");
    assertThat(Swept.of(rig, root("true").beforeDeleteUser("no-such")).row("work/a").detail())
        .contains("there is no user no-such");
  }

  @Test
  void theTimeoutEndsEvenAProcessThatHasMadeItselfADaemon() throws Exception {
    rig.guard(old("a"));
    Path pid = rig.path("pid");

    Swept swept =
        Swept.of(
            rig,
            root("(setsid sleep 600 &>/dev/null & echo $! >" + pid + "); sleep 600")
                .beforeDeleteTimeout(Duration.ofMillis(1500)));

    assertThat(swept.verdict("work/a")).isEqualTo("failed/before-delete");
    // A zombie has no executable.
    Rig.until(() -> !Files.exists(Path.of("/proc", Files.readString(pid).strip(), "exe")));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"touch .gc-keep", "exec 3<stdout; sleep 600 &>/dev/null & echo $! >../pid"})
  void aPinOrAUserThatTurnsUpMeanwhileSavesTheTree(String command) throws Exception {
    rig.guard(old("a").resolve("d0"));

    assertThat(Swept.of(rig, root(command)).verdict("work/a")).matches("kept/pinned|failed/busy");
    rig.sh("! test -e work/pid || kill $(cat work/pid)");
  }

  /** After an unmount, a tree that is in use gets a second attempt, once the others have ended. */
  @ParameterizedTest(name = "written {0} the command")
  @ValueSource(strings = {"during", "after"})
  void aSecondAttemptDeletesNothingThatTheCommandHasNotSeen(String when) throws Exception {
    rig.dir("work/a/data");
    old("a");
    old("b");
    rig.bind(rig.volume("v"), "work/a/data");
    String write = "echo new >" + rig.path("work/a/result") + ";";
    rig.file(
        "a.sh",
        (when.equals("during") ? write : "") + "sleep 600 &>/dev/null & echo $! >../../pid");
    rig.file(
        "b.sh",
        "until [ -s ../../pid ]; do sleep 0.05; done; sleep 1; until flock -n ../a true; do sleep 0.05; done;"
            + (when.equals("after") ? write : "")
            + "kill -9 $(cat ../../pid); sleep 0.1");
    Root root = root(". ../../${SANDBOX_PATH##*/}.sh").build();

    try (GcService service = Swept.service(rig).root(root).build()) {
      service.collect(rig.path("work/a"), rig.path("work/b"));
    }

    assertThat(rig.names("work")).containsExactly("a");
    assertThat(rig.path("work/a/result")).hasContent("new");
  }

  @Test
  void aRemovalAboveTheSandboxesRunsItInEachAndTheLastDeletionDoesNot() throws Exception {
    old("u/a");
    old("u/b");
    Root.Builder root =
        root("echo ${SANDBOX_PATH##*/} >>" + rig.path("runs")).match(List.of("*/*"));
    try (GcService service = Swept.service(rig).root(root.build()).build()) {
      assertThat(service.collect(rig.path("work/u")).count(Outcome.REMOVED)).isOne();
    }
    old("v/c");
    Swept.of(rig, root.grace(ofDays(1)));
    try (GcService service = Swept.service(rig).root(root.build()).build()) {
      service.collect(rig.path("work/v/" + rig.names("work/v").get(0)));
    }
    old("v/d");
    Swept.of(rig, root);
    Swept.of(rig, root.grace(Duration.ZERO));

    assertThat(rig.names("work/v")).isEmpty();
    assertThat(Files.readAllLines(rig.path("runs"))).containsExactlyInAnyOrder("a", "b", "c", "d");
  }

  @Test
  void theManualsRecipeArchivesTheLogsAndFollowsNoLink() throws Exception {
    Needs.realRoot();
    String manual = Files.readString(Installation.CHECKOUT.resolve("docs/policy.md"));
    String recipe = manual.split("before-delete = '''", -1)[1].split("'''", -1)[0];
    rig.sandbox("work/a");
    Files.createSymbolicLink(rig.path("work/a/stderr"), rig.volume("v").resolve("db/table"));
    rig.age(rig.path("work/a"), ofDays(30));
    rig.sh("chown -R 65534 work/a; install -d -m 1733 logs");

    Root.Builder root = root(recipe.replace("/srv/job-logs", rig.path("logs").toString()));
    rig.sh("chmod 0 work/a/stdout");
    assertThat(Swept.of(rig, root).verdict("work/a")).isEqualTo("failed/before-delete");
    assertThat(rig.names("logs")).isEmpty();
    rig.sh("chmod 600 work/a/stdout");

    Swept swept = Swept.of(rig, root);

    assertThat(swept.verdict("work/a")).as(swept.row("work/a").detail()).isEqualTo("removed");
    assertThat(rig.sh("tar -tf logs/a.*.tar.gz")).isEqualTo("./stdout\n");
  }

  @Test
  void itDoesNotRunAsRootInADirectoryOfRootsThatAUserMayHaveRenamed() throws Exception {
    Needs.realRoot();
    old("alice/job");
    rig.sh("chown 65534 work/alice; chmod 700 work/alice/job");

    Swept swept = Swept.of(rig, root("touch " + rig.path("ran")).match(List.of("*/*")));

    assertThat(swept.verdict("work/alice/job")).isEqualTo("failed/before-delete");
    assertThat(rig.path("ran")).doesNotExist();
  }

  @Test
  void aSandboxStaysIfADirectoryAboveIsMovedWhileItRuns() throws Exception {
    old("project/job");
    String move = "mv " + rig.path("work/project") + " " + rig.path("saved");

    Swept.of(rig, root(move).match(List.of("*/*")));

    assertThat(rig.names("saved")).containsExactly("job");
  }
}
