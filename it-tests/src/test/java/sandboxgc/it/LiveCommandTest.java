package sandboxgc.it;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

class LiveCommandTest {
  @RegisterExtension final Rig rig = new Rig();

  private Root.Builder root(String command) {
    return Root.at(rig.path("work")).olderThan(Duration.ZERO).liveCommand(command);
  }

  @ParameterizedTest
  @CsvSource({"--landmark=.git, absolute/repo named/repo", "--match=*/*, absolute/repo"})
  void aListedDirectoryKeepsTheSandboxesInIt(String depth, String left) throws Exception {
    for (String job : List.of("named", "absolute", "parent", "ended")) {
      rig.dir("work/" + job + "/repo/.git");
    }
    String list =
        "--live-command=echo pod/named %s parent/other".formatted(rig.path("work/absolute"));

    rig.gc("sweep", "work", "--older-than=0s", depth, list).exits(0);

    assertThat(rig.sh("cd work; echo */repo").strip()).isEqualTo(left);
  }

  @Test
  void aSandboxIsListedByItsNameOrByAnyPathToItOrIntoIt() throws Exception {
    List<String> live =
        List.of(
            "name", "relative", "dotted", "absolute", "linked", "bound", "inner", " odd\nname ");
    for (String name : live) {
      rig.guard(rig.sandbox("work/a/" + name));
    }
    rig.sandbox("work/a/nam");
    rig.sandbox("work/b/relative");
    Files.createSymbolicLink(rig.path("link"), rig.path("work"));
    rig.bind(rig.path("work/a"), "view");
    Path list =
        rig.file(
            "list",
            """
            \uFEFF name \r

            a/relative
            ./a//dotted/
            %1$s/work/a/absolute
            %1$s/link/a/linked/
            %1$s/view/bound
            %1$s/work/a/inner/d0
            %1$s/elsewhere/nam
            %2$s
            """
                .formatted(rig.path(""), " odd\nname "));

    Swept swept = Swept.of(rig, root("cat " + list).match(List.of("*/*")));

    assertThat(live).allMatch(name -> swept.verdict("work/a/" + name).equals("kept/live"));
    assertThat(swept.verdict("work/a/nam")).isEqualTo("removed");
    assertThat(swept.verdict("work/b/relative")).isEqualTo("removed");
  }

  @Test
  void aSweepTakesNothingOutOfAListedDirectoryThatItsRootDoesNotMatch() throws Exception {
    rig.guard(rig.sandbox("work/other/results"));
    Path running = rig.sandbox("work/cache/running");
    rig.sandbox("work/cache/done");
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nmatch = 'job*'\nolder-than = '1d'\nlive-command = 'echo other %s'\n"
            .formatted(rig.path("work"), running));
    rig.environment.put("SANDBOX_GC_CONFIG", rig.path("gc.toml").toString());

    rig.gc("sweep", "work/other", "--older-than", "0s").exits(0);
    rig.gc("sweep", "work/cache", "--older-than", "0s").exits(0);

    assertThat(rig.names("work/other")).containsExactly("results");
    assertThat(rig.names("work/cache")).containsExactly("running");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      value = {
        "echo 7; exit 3 # failed/io # exited with 3",
        "false | echo 7 # failed/io # exited with 1",
        "echo ' [] ' # failed/io # allow-empty-list",
        "echo {} # failed/io # allow-empty-list",
        "echo null; echo null # failed/io # allow-empty-list",
        "printf '\\e[1;30mnull\\e[0m' # failed/io # allow-empty-list",
        "false; echo 7 # failed/io # exited with 1",
        "jobs=$(false; echo 7); echo 7 # failed/io # exited with 1",
        "printf '1\\0002\\000' # failed/io # NUL",
        "echo 7; sleep 600 # failed/timeout # did not end within 3s"
      })
  void aListThatCannotBeTrustedKeepsAllAndIsAskedForOnce(
      String command, String verdict, String detail) throws Exception {
    rig.guard(rig.sandbox("work/1"));
    rig.guard(rig.sandbox("work/2"));
    Duration timeout = verdict.equals("failed/timeout") ? Duration.ofSeconds(3) : Rig.PATIENCE;
    Options options = Options.builder().timeout(timeout).build();

    Swept swept =
        Swept.of(rig, root("echo >>" + rig.path("asked") + "; " + command).options(options));

    assertThat(swept.sweep().succeeded()).isFalse();
    assertThat(List.of(swept.verdict("work/1"), swept.verdict("work/2"))).containsOnly(verdict);
    assertThat(swept.row("work/1").detail()).contains("live-command", detail);
    assertThat(rig.path("asked")).hasSize(1);
  }

  @Test
  void eachWordIsANameToo() throws Exception {
    List<String> live = List.of("a", "b", "c", "d", "e", "f", "g h", "i,j", "k l", "vnone", "last");
    for (String name : live) {
      rig.guard(rig.sandbox("work/" + name));
    }
    rig.sandbox("work/dead");
    rig.sandbox("work/g dead");
    Path list =
        rig.file(
            "list",
            "a b\n[\"c\",'d']\n7\te\tRUNNING\nx;f\ng h 9\n\"i,j\"\n1,\"%s/k l/d0\"\nvnone\nlast"
                .formatted(rig.path("work")));

    Swept.of(rig, root("cat " + list + " && echo none"));

    assertThat(rig.names("work")).containsExactlyInAnyOrderElementsOf(live);
  }

  @Test
  void aNameIsFoundInWhatCommonToolsPrint() throws Exception {
    List<String> live =
        List.of("41", "42", "43", "44", "bound", "pod", "container", "café", "r&d", "php", "blue");
    for (String name : live) {
      rig.guard(rig.sandbox("work/" + name));
    }
    rig.sandbox("work/4");
    Path list =
        rig.file(
            "list",
            """
            [{"id":41}]
            JobId=42 JobState=RUNNING
            (43,)
            44:RUNNING
            %s/bound:/data:rw
            job.batch/pod
            /container
            ["caf\\u00e9", "r\\u0026d", ".\\/php\\/d0", "nul/\\u0000"]
            \033[01;34mblue\033[0m
            """
                .formatted(rig.path("work")));

    Swept.of(rig, root("cat " + list));

    assertThat(rig.names("work")).containsExactlyInAnyOrderElementsOf(live);
  }

  @ParameterizedTest
  @ValueSource(strings = {"u0000", "n", "r", "t", "b", "f"})
  void anEscapedControlCharacterInJsonEndsAName(String escape) throws Exception {
    rig.guard(rig.sandbox("work/a"));
    rig.guard(rig.sandbox("work/b"));
    rig.sandbox("work/c");
    Path list = rig.file("list", "[\"a@b@\"]".replace("@", "\\" + escape));

    Swept.of(rig, root("cat " + list));

    assertThat(rig.names("work")).containsExactly("a", "b");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"Name=@ State=R", "WorkDir=$PWD/@/d0", "$PWD/@:/data:rw", "@:RUNNING", "{@}"})
  void aNameThatHasSeparatorsItselfIsFoundThereToo(String form) throws Exception {
    List<String> live = List.of("run-05:30:00", "lr=0.1", "copy(2)");
    for (String name : live) {
      rig.guard(rig.sandbox("work/" + name));
    }
    rig.sandbox("work/run-05:31:00");
    String line = form.replace("$PWD", rig.path("work").toString()) + "\n";
    Path list =
        rig.file("list", live.stream().map(name -> line.replace("@", name)).collect(joining()));

    Swept.of(rig, root("cat " + list));

    assertThat(rig.names("work")).containsExactlyInAnyOrderElementsOf(live);
  }

  @Test
  void aNameIsNotPutTogetherFromOtherNamesAndColumns() throws Exception {
    for (String name : List.of("app:1", "app:57", "db:9", "db:57")) {
      rig.sandbox("work/" + name);
    }

    Swept.of(rig, root("echo app:57 RUNNING 1; echo db:9:RUNNING"));

    assertThat(rig.names("work")).containsExactly("app:57", "db:9");
  }

  @Test
  void aNameMayBeSpeltOtherwiseThanItsDirectory() throws Exception {
    List<String> live =
        List.of("3f2a", "Build", "pod", "caf\u00e9", "ne\u0301e", "m\u00fcller", "pasted", "green");
    for (String name : live) {
      rig.guard(rig.sandbox("work/" + name));
    }
    rig.sandbox("work/cafe");
    Path list =
        rig.file(
            "list",
            "3F2A build JOB/POD cafe\u0301 n\u00e9e pasted\u00a0 \"\\u001b[32mgreen\\u001b[0m\"\n");

    Swept.of(rig, root("cat " + list + "; printf 'm\\374ller'"));

    assertThat(rig.names("work")).containsExactlyInAnyOrderElementsOf(live);
  }

  @Test
  void aFailureOnAnEarlierLineCountsWhereBashWarnsAtEachStart() throws Exception {
    rig.guard(rig.sandbox("work/job"));
    String command = "cat /missing && echo none\necho 7";
    List<String> sweep = new ArrayList<>(List.of("env", "LD_PRELOAD=/missing.so"));
    sweep.addAll(rig.command("sweep", "work", "--older-than", "0s", "--live-command", command));

    assertThat(rig.start(sweep).waitFor()).isEqualTo(1);
  }

  @Test
  void anEmptyListCanBeAllowedAndAFailureOnAnEarlierLineStillCounts() throws Exception {
    rig.sandbox("work/job");
    for (String command : List.of("false\ntrue", "cat /missing && echo none\n\n# then\necho 7\n")) {
      assertThat(Swept.of(rig, root(command).allowEmptyList(true)).verdict("work/job"))
          .isEqualTo("failed/io");
      assertThat(Swept.of(rig, root("echo 7").beforeDelete(command)).verdict("work/job"))
          .isEqualTo("failed/before-delete");
    }

    assertThat(Swept.of(rig, root("true").allowEmptyList(true)).verdict("work/job"))
        .isEqualTo("removed");
  }

  @Test
  void aScriptMayHandleItsFailuresAndSpreadACommandOverLines() throws Exception {
    List<String> live = List.of("a", "b", "c", "d", "e");
    for (String name : live) {
      rig.guard(rig.sandbox("work/" + name));
    }
    rig.sandbox("work/dead");
    String script =
        """
        false ||
          echo a
        if false; then :
        else echo \\
        b
        fi
        cat <<END
        c
        END
        echo 'x
        d'
        set +e
        false
        [ $? = 1 ] && echo e
        """;

    Swept.of(rig, root(script));

    assertThat(rig.names("work")).containsExactlyInAnyOrderElementsOf(live);
  }

  @Test
  void theCommandIsNotRunWhileNothingWouldGo() throws Exception {
    rig.sandbox("work/young");

    Swept swept = Swept.of(rig, root("touch " + rig.path("asked")).olderThan(Duration.ofDays(1)));

    assertThat(swept.verdict("work/young")).isEqualTo("kept/young");
    assertThat(rig.path("asked")).doesNotExist();
  }

  @Test
  void aJobThatStartsAfterTheListWasMadeIsNotSwept() throws Exception {
    rig.sandbox("work/old");

    Swept.of(rig, root("mkdir " + rig.path("work/new") + "; echo none"));

    assertThat(rig.names("work")).containsExactly("new");
  }

  @Test
  void statusCallsNoMountDanglingWhileTheListCannotBeHad() throws Exception {
    rig.tmpfs("work/job/secrets", "");
    try (GcService service = Swept.service(rig).build()) {
      assertThat(service.status(root("false").build()).roots().get(0).danglingMounts()).isEmpty();
      assertThat(service.status(root("echo none").build()).roots().get(0).danglingMounts())
          .hasSize(1);
    }
  }

  @Test
  void afterAFailureNoYoungerSandboxGoesForABudgetInThePlaceOfTheOld() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/old"), Duration.ofDays(9)));
    rig.guard(rig.age(rig.sandbox("work/young"), Duration.ofDays(1)));
    String failsOnce =
        "test -e %1$s && echo none || { touch %1$s; false; }".formatted(rig.path("asked"));

    Swept swept = Swept.of(rig, root(failsOnce).olderThan(Duration.ofDays(7)).maxCount(0L));

    assertThat(swept.verdict("work/old")).isEqualTo("failed/io");
    assertThat(swept.verdict("work/young")).isEqualTo("failed/io");
  }
}
