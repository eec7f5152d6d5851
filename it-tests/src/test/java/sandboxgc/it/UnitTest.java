package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** What counts as a sandbox: entries, landmarks, and several tables for one path. */
class UnitTest {
  private static final Duration MONTH = Duration.ofDays(30);

  @RegisterExtension final Rig rig = new Rig();

  /** Each text is the rest of a table for the directory "work". */
  private Run sweep(String... tables) throws Exception {
    StringBuilder text = new StringBuilder();
    for (String table : tables) {
      text.append("[[root]]\npath = '%s'\n%s\n".formatted(rig.dir("work"), table));
    }
    rig.file("gc.toml", text.toString());
    return rig.gc("sweep", "work", "--json", "--config", "gc.toml");
  }

  @Test
  void filesThatNoUnitTakesGetAWarning() throws Exception {
    rig.guard(rig.age(rig.file("work/old.log", "x"), MONTH));

    assertThat(sweep("older-than = '1d'").exits(0).err()).contains("unit", "old.log");
  }

  @Test
  void anyEntryGoesButNoMarkerNorWhatIsHeldNorWhereALinkLeads() throws Exception {
    for (String name : List.of("file", ".hidden", "open", "dir/file", ".gc-lock", ".gc-keep")) {
      rig.file("work/" + name, "x");
    }
    rig.volume("data");
    rig.sh("ln -s ../volumes/data work/link; mkfifo work/fifo; mv work/.gc-keep work/dir");
    rig.sh("touch -h -d '30 days ago' work/* work/.[a-z]*");
    rig.trustMtime();
    rig.file("work/young", "x");
    rig.holder("exec 3<work/open");

    Run run = sweep("unit = 'entry'\nolder-than = '1d'").exits(0);

    assertThat(run.verdict(rig.path("work/open"))).isEqualTo("kept/in-use");
    assertThat(rig.names("work")).containsExactly(".gc-lock", "dir", "open", "young");
  }

  @Test
  void entriesThatAreLinksOfOneFileGoInOneSweep() throws Exception {
    rig.sh("mkdir work; cd work; echo x >a; ln a b; ln a c; sleep 0.1");

    sweep("unit = 'entry'\nolder-than = '0s'\nthreads = 1").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"echo 1 >$b", "mkdir $b; echo 1 >../$b; ln ../$b $b/dump"})
  void aRestoredBuildWithoutFilesOfItsOwnDisplacesNoNewerOne(String build) throws Exception {
    rig.sh("mkdir work; cd work; for b in 1 2 3; do " + build + "; sleep 0.02; done");
    Object[] sweep =
        "sweep work --unit entry --older-than 0s --keep-newest 2 --grace 1d".split(" ");
    rig.gc(sweep).exits(0);
    rig.gc("restore", "work/1").exits(0);
    rig.sh("mv work/1 work/0");

    rig.gc(sweep).exits(0);

    assertThat(rig.names("work")).containsExactly("0", "2", "3");
  }

  @Test
  void aRestoredFileDisplacesNoneThatWasBornEarlierButWrittenLater() throws Exception {
    rig.sh("mkdir work; cd work; for b in a b c c b a; do echo >$b; sleep 0.02; done");
    Object[] sweep =
        "sweep work --unit entry --older-than 0s --keep-newest 1 --grace 1d".split(" ");
    rig.gc(sweep).exits(0);
    rig.gc("restore", "work/b").exits(0);

    rig.gc(sweep).exits(0);

    assertThat(rig.names("work")).contains("a", "b");
  }

  @Test
  void aFileIsSetAsideAndRestoredAndThenDeleted() throws Exception {
    Path file = rig.age(rig.file("work/archive", "content"), MONTH);
    String table = "unit = 'entry'\nolder-than = '1d'\ngrace = ";

    assertThat(sweep(table + "'1d'").exits(0).verdict(file)).isEqualTo("set-aside");
    rig.gc("restore", file, "--config", "gc.toml").exits(0);
    assertThat(sweep(table + "'1d'").exits(0).verdict(file)).isEqualTo("kept/young");
    assertThat(file).hasContent("content");
    rig.age(file, MONTH);
    sweep(table + "'1d'").exits(0);
    sweep(table + "'0s'").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void landmarksFindTheOutermostSandboxesAndTheLiveListKeepsThemByEveryWayIn() throws Exception {
    for (String name : List.of("top", "a/b/old", "a/listed", "a/active", "a/active/vendor/lib")) {
      rig.file("work/" + name + "/.git/HEAD", "x");
    }
    for (String name : List.of("a/notes", "a/build", "a/build.tmp", "a/listed/out")) {
      rig.sandbox("work/" + name);
    }
    rig.age(rig.path("work"), MONTH);
    rig.file("work/a/active/new", "x");
    for (String name : List.of("notes", "listed", "active")) {
      rig.guard(rig.path("work/a/" + name));
    }

    sweep(
            "landmark = ['.hg', '.git']\ncompanion = '.tmp'\nolder-than = '1d'\nlive-command = 'echo listed'")
        .exits(0);

    assertThat(rig.names("work")).containsExactly("a");
    assertThat(rig.names("work/a")).containsExactly("active", "b", "listed", "notes");
    assertThat(rig.names("work/a/b")).isEmpty();
    for (String part : List.of("work/a/active", "work/a/active/vendor")) {
      assertThat(rig.gc("sweep", part, "--config", "gc.toml").exits(0).err()).contains("landmarks");
    }
    for (String name : List.of("work/a", "work/a/listed/out")) {
      assertThat(rig.gc("rm", name, "--json", "--config", "gc.toml").verdict(rig.path(name)))
          .isEqualTo("kept/live");
    }
  }

  @Test
  void maxSizeCutsShortOnlyTheGraceOfWhatWasASandbox() throws Exception {
    rig.file("work/repo/.git/HEAD", "x");
    for (String name : List.of("notes", "build", "build.tmp")) {
      rig.file("work/" + name + "/file", "x");
    }
    rig.age(rig.path("work"), MONTH);
    rig.gc("schedule", "work/notes", "--in", "0s").exits(0);
    String table = "landmark = '.git'\ncompanion = '.tmp'\nolder-than = '1d'\ngrace = '1d'\n";
    sweep(table).exits(0);
    assertThat(rig.names("work")).hasSize(4).allMatch(name -> name.startsWith(".gc-aside-"));

    sweep(table + "max-size = '1B'").exits(0);

    assertThat(rig.names("work")).hasSize(1);
    rig.gc("restore", "work/notes", "--config", "gc.toml").exits(0);
    assertThat(rig.names("work/notes")).containsExactly("file");
  }

  @Test
  void whatADeadlineHasSetAsideStaysWithTheTableThatRuledIt() throws Exception {
    rig.file("work/group/notes/file", "x");
    rig.gc("schedule", "work/group/notes", "--in", "0s").exits(0);
    String caches = "match = '*/cache'\nolder-than = '1d'\n";
    String checkouts = "landmark = '.git'\nolder-than = '1d'\ngrace = '1d'";
    sweep(caches, checkouts).exits(0);

    sweep(caches + "min-free = '1PiB'\ntarget-free = '1PiB'\nmin-age = '0s'", checkouts);

    assertThat(rig.names("work/group")).singleElement().asString().startsWith(".gc-aside-");
  }

  @Test
  void aSweepOfAPartTakesOnlyWhatTheSweepOfTheRootWould() throws Exception {
    for (String name : List.of("a/job-1/input", "a/job-2", "a/other/input", "b/job-1")) {
      rig.sandbox("work/" + name);
    }
    rig.age(rig.path("work"), MONTH);
    rig.file("work/a/job-1/new", "x");
    for (String name : List.of("a/job-1", "a/other", "b")) {
      rig.guard(rig.path("work/" + name));
    }
    String table = "[[root]]\npath = '%s'\n".formatted(rig.path("work"));
    String policy = "match = '*/job-*'\nolder-than = '1d'\n";

    for (String text : List.of(policy + table, table + policy)) {
      rig.file("gc.toml", text);
      rig.gc("sweep", "work/a", "--config", "gc.toml").exits(0);
      assertThat(rig.names("work/a")).containsExactly("job-1", "other");
      for (String part : List.of("work/a/job-1", "work/a/other")) {
        assertThat(rig.gc("sweep", part, "--config", "gc.toml").exits(2).err())
            .contains("older-than");
      }
    }
  }

  @Test
  void aLaterTableWaitsForTheGraceOfWhatAnEarlierOneHasSetAside() throws Exception {
    Path cache = rig.sandbox("work/job/cache");
    String caches = "match = '*/cache'\nolder-than = '1d'\ngrace = '90d'";
    for (int sweeps = 0; sweeps < 2; sweeps++) {
      rig.age(rig.path("work"), MONTH);
      sweep(caches, "older-than = '1d'").exits(0);
      assertThat(cache).doesNotExist();
    }

    rig.gc("restore", cache, "--config", "gc.toml").exits(0);

    assertThat(cache).isNotEmptyDirectory();
  }

  @Test
  void theFirstTableThatNamesASandboxRulesItAndWhatAnyKeepsStays() throws Exception {
    for (String name : List.of("cache-1", "job", "job-listed", "job-spared", "deep/cache")) {
      rig.sandbox("work/" + name);
    }
    rig.file("work/cache-file", "is no sandbox of the first table");
    rig.age(rig.path("work"), MONTH);

    Run run =
        sweep(
                "match = ['cache-*', '*/cache']\nolder-than = '90d'\nexclude = '*-spared'\nlive-command = 'echo job-listed'\ngrace = '1d'\nbefore-delete = 'false'",
                "unit = 'entry'\nolder-than = '1d'")
            .exits(0);

    assertThat(run.verdict(rig.path("work/cache-1"))).isEqualTo("kept/young");
    assertThat(rig.names("work")).containsExactly("cache-1", "deep", "job-listed", "job-spared");
    assertThat(rig.gc("explain", "work/job-listed", "--config", "gc.toml").exits(0).out())
        .contains("older-than 1d");
    assertThat(rig.gc("sweep", "work/deep", "--config", "gc.toml").exits(2).err())
        .contains("several tables");
  }

  @Test
  void aLinkIsNoCompanionAndSoMakesNoSandbox() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/a/notes"), MONTH));
    rig.sh("ln -s nowhere work/a/notes.tmp");

    sweep("landmark = '.git'\ncompanion = '.tmp'\nolder-than = '1d'").exits(0);
  }

  @Test
  void aLaterTableTakesAFileOnlyOnceItIsNoLongerACompanion() throws Exception {
    for (String unit : List.of("file", "entry")) {
      rig.sandbox("work/job-1");
      rig.file("work/job-1.lock", "");
      rig.file("work/job-2.lock", "");
      rig.age(rig.path("work"), MONTH);

      sweep(
              "match = 'job-*'\ncompanion = '.lock'\nolder-than = '90d'",
              "unit = '%s'\nolder-than = '1d'".formatted(unit))
          .exits(0);

      assertThat(rig.names("work")).containsExactly("job-1", "job-1.lock");
    }
  }

  @Test
  void aLaterTableTakesNoFileOutOfAnEarlierTablesSandbox() throws Exception {
    for (String landmark : List.of("", "landmark = '.git'")) {
      for (String unit : List.of("file", "entry")) {
        for (String name : List.of("job-1/.git", "job-1/out.log", "other/out.log")) {
          rig.file("work/" + name, "x");
        }
        rig.age(rig.path("work"), MONTH);
        sweep(
                "match = 'job-*'\nolder-than = '90d'\n" + landmark,
                "match = '*/*.log'\nunit = '%s'\nolder-than = '1d'".formatted(unit))
            .exits(0);
        assertThat(rig.names("work/job-1")).containsExactly(".git", "out.log");
        assertThat(rig.names("work/other")).isEmpty();
      }
    }
  }

  @Test
  void aFileKeepsItsGraceThoughATableOfDirectoriesMatchesItsName() throws Exception {
    Path file = rig.age(rig.file("work/cache-file", "content"), MONTH);
    String[] tables = {
      "match = 'cache-*'\nolder-than = '1d'\ngrace = '0s'",
      "unit = 'entry'\nolder-than = '1d'\ngrace = '7d'"
    };

    assertThat(sweep(tables).exits(0).verdict(file)).isEqualTo("set-aside");
    sweep(tables).exits(0);

    rig.gc("restore", file, "--config", "gc.toml").exits(0);
    assertThat(file).hasContent("content");
  }

  @Test
  void severalTablesHaveMetricsAndNoMatchPutsASandboxUnderAnotherTable() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/cache-1"), MONTH));
    sweep("match = 'job-*'\nolder-than = '1d'", "match = 'cache-*'\nolder-than = '90d'").exits(0);

    rig.gc("sweep", "--config", "gc.toml", "--metrics-file", rig.path("gc.prom")).exits(0);
    assertThat(rig.path("gc.prom")).content().contains("sandbox_gc_info{");
    assertThat(rig.gc("sweep", "work", "--config", "gc.toml", "--match", "cache-*").exits(2).err())
        .contains("--match", "several tables");
  }

  @Test
  void aTableThatCouldNeverSpareItsSandboxesIsRefused() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/cache-1"), MONTH));

    assertThat(sweep("older-than = '1d'", "match = 'cache-*'\nolder-than = '90d'").exits(2).err())
        .contains("gc.toml:5: this table would never apply");
    String logs = "unit = 'file'\nolder-than = '1d'\nmatch = ";
    assertThat(sweep("older-than = '90d'", logs + "'*/*.log'").exits(2).err())
        .contains("gc.toml:5: this table would never apply");
    sweep("older-than = '90d'", logs + "'*.log'").exits(0);
    sweep("older-than = '90d'", "match = '{.a,.b}'\nolder-than = '1d'").exits(0);
  }

  @Test
  void settingsThatMakeNoSenseTogetherAreRefusedWithTheirLines() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/old"), MONTH));

    Run run =
        sweep(
            "unit = 'file'\ngrace = '1d'\nbefore-delete = 'true'\ncompanion = '.tmp'\nage-by = 'dir'\nlandmark = '.git'\nkeep-newest = 1\nolder-than = '1d'",
            "older-than = '2d'",
            "layout = 'mesos'\nlandmark = 'a/b'\nunit = 'entry'\nolder-than = '1d'");

    for (int line : List.of(4, 5, 6, 7, 8, 9, 12, 16, 17)) {
      assertThat(run.exits(2).err()).contains("gc.toml:" + line + ": ");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cd work/build", "exec 3<work/build; flock -s 3"})
  void aBuildThatWorksInAFolderKeepsTheCheckoutsInIt(String use) throws Exception {
    for (String checkout : List.of("build/tools", "team/idle", "team/busy")) {
      rig.file("work/" + checkout + "/.git/HEAD", "x");
    }
    rig.holder(use);
    rig.holder("cd work/team/busy");
    rig.holder("cd work");

    sweep("landmark = '.git'\nolder-than = '0s'").exits(0);
    rig.gc("sweep", "work/build", "--config", "gc.toml").exits(0);

    assertThat(rig.names("work/build")).containsExactly("tools");
    assertThat(rig.names("work/team")).containsExactly("busy");
  }

  @ParameterizedTest
  @ValueSource(strings = {"entry", "file"})
  void aSocketOrFileThatIsHeldUnderAnotherNameThanItsFirstStays(String unit) throws Exception {
    Path first = rig.dir("work").resolve("control.new");
    try (ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      server.bind(UnixDomainSocketAddress.of(first));
      rig.sh("cd work; ln control.new control; rm control.new; touch dead");
      rig.holder("exec 3>log.new; ln log.new work/log; rm log.new");

      sweep("unit = '" + unit + "'\nolder-than = '0s'").exits(0);
    }

    assertThat(rig.names("work")).containsExactly("control", "log");
  }

  @Test
  void explainNamesTheLimitsThatAPurgeHas() throws Exception {
    rig.file("work/user/file", "x");
    Object[] explain = {"explain", "work/user/file", "--config", "gc.toml"};

    sweep("unit = 'file'\nmax-size = '1G'").exits(0);
    assertThat(rig.gc(explain).out()).contains("file by file, if the root exceeds its budget");
    sweep("unit = 'file'\nmax-size = '1G'\nolder-than = '1d'").exits(0);
    assertThat(rig.gc(explain).out()).contains("as each gets old, or sooner if the root");
  }
}
