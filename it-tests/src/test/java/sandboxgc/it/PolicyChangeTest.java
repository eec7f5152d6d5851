package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** A policy comes in several files, and is checked and compared before it is live. */
class PolicyChangeTest {
  @RegisterExtension final Rig rig = new Rig();

  private String root(String name, String more) {
    return "[[root]]\npath = \"" + rig.path(name) + "\"\ntrust-mtime = true\n" + more + "\n";
  }

  private Path old(String name, int days) throws Exception {
    return rig.age(rig.sandbox(name), ofDays(days));
  }

  @Test
  void dropInsAddUpAndBindSavedPlansAndOtherCollectors() throws Exception {
    for (String name : List.of("dead", "first", "second", "late")) {
      old("work/" + name, 10);
    }
    Path config = rig.file("gc.toml", "older-than = \"1000d\"\nexclude = \"first\"\n");
    rig.file("gc.toml.d/10-work.toml", "older-than = \"30d\"\n" + root("work", ""));
    rig.file("gc.toml.d/20-age.TOML", "\ufeffolder-than = \"7d\"\r\nexclude = \"second\"\r\n");
    rig.file("gc.toml.d/20-age.toml.dpkg-old", "not a configuration");
    rig.file("gc.toml.d/.#20-age.toml", "an editor's lock");
    rig.gc("sweep", "--config", config, "--save-plan", "plan.json").exits(0);
    rig.file("gc.toml.d/30-hold.toml", "exclude = \"late\"\n");

    rig.gc("apply", "--config", config, "plan.json").exits(0);
    Files.delete(config);
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);

    assertThat(rig.names("work")).containsExactly("first", "late", "second");
  }

  @Test
  void aLinkWhoseTargetIsAwayDoesNotEndItsKeepRules() throws Exception {
    Path job = rig.guard(rig.sandbox("work/job"));
    Path main = rig.file("main.toml", "[[root]]\npath = '" + job.getParent() + "'\nmax-count = 9");
    rig.file("share/gc.toml", Files.readString(main) + "\nexclude = 'job'");
    rig.file("share/d/keep.toml", "exclude = 'job'");
    rig.sh("ln -s share/d main.toml.d; ln -s share/gc.toml linked.toml");
    rig.gc("sweep", "--config", "linked.toml").exits(0);

    rig.sh("mv share away");

    assertThat(rig.gc("sweep", "--json", "work", "--older-than=0s").verdict(job))
        .isEqualTo("kept/excluded");
    rig.sh("rm linked.toml");
    assertThat(rig.gc("sweep", "--config", main, "--older-than=0s").exits(2).err())
        .contains("main.toml.d is a link to nothing");
  }

  @Test
  void aStateDirectoryWhoseTargetIsAwayDoesNotEndItsPins() throws Exception {
    Path job = rig.guard(rig.sandbox("work/job"));
    rig.sh("mkdir -p -m 700 disk/gc; ln -s disk/gc linked; ln -s disk above");
    rig.gc("pin", job, "--state-dir", "linked").exits(0);
    rig.sh("mkdir -m 700 around; ln -s ../disk/gc/ledger.db around");

    rig.sh("mv disk away");

    for (String state : List.of("linked", "above/gc", "around")) {
      rig.gc("pin", rig.dir("other"), "--state-dir", state).exits(1);
      assertThat(rig.gc("sweep", "work", "--older-than=0s", "--state-dir", state).exits(2).err())
          .contains("is a link to nothing");
      rig.gc("rm", job, "--state-dir", state).exits(1);
      assertThat(rig.gc("doctor", "--state-dir", state).exits(1).out()).contains("link to nothing");
    }
  }

  @Test
  void aDaemonReadsDropInsAgainAndKeepsItsPolicyIfOneIsBad() throws Exception {
    old("work/a", 10);
    Path config = rig.file("gc.toml", "interval = \"1s\"\n");
    Process daemon = rig.start(rig.command("daemon", "--config", config));
    Rig.until(() -> Files.exists(rig.path("state/ledger.db")));
    rig.file("gc.toml.d/work.toml", root("work", "older-than = 7"));
    rig.sh("kill -HUP " + daemon.pid());
    Rig.until(() -> rig.output(daemon, "err").contains("work.toml:4"));
    assertThat(rig.names("work")).containsExactly("a");

    rig.file("gc.toml.d/work.toml", root("work", "older-than = \"7d\""));
    rig.sh("kill -HUP " + daemon.pid());
    Rig.until(() -> rig.names("work").isEmpty());
  }

  @Test
  void aSweepWarnsOfADropInThatItDoesNotReadButNotOfABackup() throws Exception {
    rig.dir("work");
    Path config = rig.file("gc.toml", root("work", "older-than = \"7d\""));
    rig.file("gc.toml.d/hold.conf", "exclude = \"x\"");
    rig.file("gc.toml.d/backup.toml.dpkg-old", "");

    assertThat(rig.gc("sweep", "--config", config).exits(0).err())
        .contains("hold.conf is not read")
        .doesNotContain("backup.toml");
  }

  @Test
  void checkNeedsNoRootsAndTakesFilesThatASweepWouldNotTrust() throws Exception {
    Path config = rig.file("gc.toml", root("nowhere", "older-than = \"7d\""));
    rig.file("gc.toml.d/empty.toml", "\n");
    rig.file("gc.toml.d/hold.conf", "exclude = \"x\"");
    rig.sh("chown 9 gc.toml.d");
    assertThat(rig.gc("check", config).exits(0).err())
        .contains("empty.toml is empty", "hold.conf is not read", "another user");
    assertThat(rig.gc("sweep", "--config", config).exits(2).err()).contains("another user");

    rig.file("gc.toml.d/a.toml", "\nmin-age = \"7\"\n");
    rig.file("gc.toml.d/b.toml", "min-age = \"1h\"\n" + root("other", ""));
    assertThat(rig.gc("check", config).exits(2).err()).contains("a.toml:2", "b.toml:3");
    assertThat(rig.path("state")).doesNotExist();
  }

  @Test
  void diffShowsEveryOtherEndAndChangesNothing() throws Exception {
    old("work/d1", 1);
    old("work/d10", 10);
    old("work/held", 40);
    old("trial/a", 40);
    old("dropped/a", 40);
    Path now =
        rig.file(
            "now.toml",
            "older-than = \"30d\"\n"
                + root("work", "exclude = \"held\"")
                + root("trial", "dry-run = true")
                + root("dropped", ""));
    Path next =
        rig.file(
            "new.toml",
            "older-than = \"7d\"\n" + root("work", "") + root("trial", "grace = \"1d\""));
    // This records today's roots, whose exclude the new configuration would replace.
    rig.gc("prune", "--within", "0s", "--config", now).exits(0);
    for (String name : List.of("work", "trial", "dropped")) {
      rig.guard(rig.path(name));
    }

    assertThat(rig.gc("diff", "--json", "--config", now, next).exits(0).rows("changes"))
        .extracting("path", "from", "to")
        .containsExactly(
            tuple(rig.path("dropped/a").toString(), "delete", "keep"),
            tuple(rig.path("trial/a").toString(), "keep", "set-aside"),
            tuple(rig.path("work/d10").toString(), "keep", "delete"),
            tuple(rig.path("work/held").toString(), "keep", "delete"));
    assertThat(rig.gc("diff", "--config", now, now).exits(0).out()).startsWith("Nothing");
  }

  @Test
  void aLiveCommandThatFailsIsAProblemOfADiffAndOfDu() throws Exception {
    rig.guard(rig.age(rig.sandbox("work/a"), Duration.ofDays(10)));
    String root = "[[root]]\npath = '" + rig.path("work") + "'\n";
    rig.file("now.toml", root + "older-than = '30d'");
    rig.file("next.toml", root + "older-than = '7d'\nlive-command = 'misspelt-squeue'");

    Run diff = rig.gc("diff", "--config", "now.toml", "next.toml").exits(1);

    assertThat(diff.err()).contains("misspelt-squeue");
    assertThat(diff.out()).doesNotStartWith("Nothing");
    assertThat(rig.gc("du", "--config", "next.toml").exits(1).err()).contains("misspelt-squeue");
  }

  @Test
  void diffShowsThatAPurgeWouldDeleteMoreFiles() throws Exception {
    rig.file("work/user/new", "new");
    rig.age(rig.file("work/user/recent", "recent"), ofDays(3));
    rig.age(rig.file("work/user/old", "old"), ofDays(30));
    Path today = rig.file("gc.toml", root("work", "unit = \"file\"\nolder-than = \"7d\""));
    Path shorter = rig.file("new.toml", root("work", "unit = \"file\"\nolder-than = \"1d\""));

    assertThat(rig.gc("diff", "--json", "--config", today, today).rows("changes")).isEmpty();
    Run diff = rig.gc("diff", "--json", "--config", today, shorter).exits(0);
    assertThat(diff.row("changes", rig.path("work/user")).get("detail"))
        .asString()
        .containsSubsequence("2 entries", "1 entry");
  }

  @Test
  void diffComparesADirectoryWithWhatGoesFurtherDown() throws Exception {
    old("work/user/old", 30);
    rig.age(rig.path("work/user"), ofDays(30));
    Path whole = rig.file("gc.toml", root("work", "older-than = '7d'"));
    Path deeper = rig.file("new.toml", root("work", "older-than = '7d'\nmatch = '*/*'"));

    Run diff = rig.gc("diff", "--json", "--config", whole, deeper).exits(0);

    assertThat(diff.rows("changes")).hasSize(1);
    assertThat(diff.row("changes", rig.path("work/user")))
        .containsEntry("to", "delete")
        .containsEntry("detail", "1 sandbox in it instead of all of it");
  }

  @Test
  void diffDoesNotCompareOneDirectoryOfAPurgeWithTheTotalAboveIt() throws Exception {
    rig.age(rig.file("work/user/a/old", "old"), ofDays(30));
    rig.file("work/user/b/new", "new");
    String purge = "unit = 'file'\nolder-than = '7d'";
    Path today = rig.file("gc.toml", root("work", purge));
    Path deeper = rig.file("new.toml", root("work", purge + "\nmatch = '*/*'"));

    assertThat(rig.gc("diff", "--json", "--config", today, deeper).rows("changes")).isEmpty();
    assertThat(rig.gc("diff", "--json", "--config", deeper, today).rows("changes")).isEmpty();
  }

  @Test
  void aSweepFromAboveLeavesTheBuildsOfARootThatKeepsItsNewest() throws Exception {
    rig.guard(old("srv/builds/last", 30));
    Path other = old("srv/other/job", 30);
    Path config = rig.file("gc.toml", root("srv/builds", "older-than = '7d'\nkeep-newest = 1"));

    rig.gc("sweep", "srv", "--match", "*/*", "--older-than", "0s", "--config", config).exits(0);

    assertThat(other).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "3.10",
        "[3.10]",
        "['\ud83d\ude00', 2024_01,3.10]",
        "[\r\n  0x10, # 3.1\r\n\t3.10 ,\r\n]"
      })
  void aNameThatLooksLikeANumberIsReadAsItWasWritten(String names) throws Exception {
    old("work/3.1", 30);
    old("work/3.10", 30);
    Path config = rig.file("gc.toml", root("work", "older-than = '7d'\n 'exclude' = " + names));

    rig.gc("sweep", "--config", config).exits(0);

    assertThat(rig.names("work")).containsExactly("3.10");
  }

  @Test
  void aSweepOfARootThatHasLeftTheDryRunIsNotCalledOne() throws Exception {
    rig.dir("work");
    Path config =
        rig.file(
            "gc.toml", "dry-run = true\n" + root("work", "older-than = '7d'\ndry-run = false"));

    assertThat(rig.gc("sweep", "work", "--config", config).exits(0).out())
        .doesNotContain("dry run");
  }

  @Test
  void aUsersLinkLeadsASweepOnlyToThatUsersDirectory() throws Exception {
    Needs.realRoot();
    rig.guard(old("private/data", 30));
    Path own = old("disk/job", 30);
    rig.sh("ln -s private one; ln -s disk two; chown -h 4321 one two disk");
    Path config = rig.file("gc.toml", "older-than = '7d'\n" + root("one", "") + root("two", ""));

    assertThat(rig.gc("sweep", "--config", config).exits(1).err()).contains("does not own");

    rig.gc("sweep", "one", "--older-than", "0s").exits(2);

    assertThat(own).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource({"private, does not own", "later, does not exist", "/usr/nothing, does not exist"})
  void aMisleadingLinkFailsItsOwnRootByEveryWayIn(String target, String why) throws Exception {
    Needs.realRoot();
    rig.guard(old("private/data", 30));
    old("disk/job", 30);
    rig.sh("ln -s " + target + " one; chown -h 4321 one");
    Path config = rig.file("gc.toml", "older-than = '7d'\n" + root("one", "") + root("disk", ""));

    assertThat(rig.gc("sweep", "--dry-run", "--config", config).exits(1).out()).contains("job");

    for (String command : List.of("du", "status")) {
      assertThat(rig.gc(command, "one", "--config", config).exits(2).err()).contains(why);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 4321})
  void aRootBehindALinkToAHungShareHoldsUpNoOtherCommand(int owner) throws Exception {
    Needs.realRoot();
    rig.hungFuse("share");
    rig.sh("ln -s share/work work; chown -h " + owner + " work");
    Path config =
        rig.file(
            "gc.toml",
            "timeout = '1h'\n[[root]]\npath = '%s'\nolder-than = '7d'".formatted(rig.path("work")));

    rig.gc("pending", "--config", config).exits(0);
  }

  @ParameterizedTest
  @CsvSource({
    "users, share/real",
    "share/real, users",
    "share/real, share/inner",
    "share/inner, share/real",
    "share/out, back/real"
  })
  void aRootOnAShareHasItsPolicyByEveryPath(String configured, String swept) throws Exception {
    Needs.realRoot();
    Path newest = old("back/real/job", 30);
    rig.sh(
        "ln -s real back/inner; ln -s ../back/real back/out; ln -s share/real users; chown -h 4321 users back/real");
    shareBack("real");
    Path config = rig.file("gc.toml", root(configured, "older-than = '90d'\nkeep-newest = 1"));

    rig.gc("sweep", swept, "--older-than", "0s", "--config", config).exits(0);

    assertThat(newest).exists();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void dotsAfterALinkOnAShareLeadWhereTheKernelGoes(boolean isConfigured) throws Exception {
    Path other = old("back/work/job", 30);
    Path meant = old("back/releases/work/job", 30);
    rig.sh(
        "mkdir back/releases/1; ln -s releases/1 back/current; ln -s share/current/../work link");
    shareBack("work");
    String path = rig.path("") + (isConfigured ? "/link" : "/share/current/../work");
    Path config = rig.file("gc.toml", "[[root]]\npath = '" + path + "'\nolder-than = '0s'");

    (isConfigured ? rig.gc("sweep", "--config", config) : rig.gc("sweep", path, "--older-than=0s"))
        .exits(0);

    assertThat(other).exists();
    assertThat(meant).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource({
    "share/link, share/link/job",
    "share/work, share/link/job/file",
    "share/work, share/work/../work/job",
    "share/out, share/out/job/",
    "back/work, share/out/job/file"
  })
  void aLiveListIsReadThroughTheLinksOfAShare(String root, String listed) throws Exception {
    Path job = old("back/work/job", 30);
    rig.sh("ln -s work back/link; ln -s ../back/work back/out");
    shareBack("work");

    rig.gc("sweep", root, "--older-than=0s", "--live-command=echo " + rig.path("") + "/" + listed)
        .exits(0);

    assertThat(job).exists();
  }

  @Test
  void aTreeThatGoesWholeUnderBothIsNoChangeOfAPurge() throws Exception {
    rig.gc("schedule", rig.sandbox("work/job"), "--in", "0s").exits(0);

    assertThat(diffOfWork("older-than = '7d'", "older-than = '7d'\nunit = 'file'"))
        .contains("Nothing would change");
  }

  @Test
  void aCgroupRootThatIsNoneLeavesTheComparisonIncomplete() throws Exception {
    Path after =
        rig.file(
            "new.toml",
            "[[cgroup-root]]\npath = '%s'\nmatch = 'x'\nempty-for = '1h'"
                .formatted(rig.dir("plain")));

    assertThat(rig.gc("diff", after).exits(1).err()).contains("not a cgroup");
  }

  @Test
  void dotsDoNotHideAUsersLinkOnAShare() throws Exception {
    Needs.realRoot();
    rig.guard(old("back/private/job", 30));
    rig.sh("mkdir back/bin; ln -s private back/link; chown -h 4321 back/link");
    shareBack("bin");

    assertThat(rig.gc("sweep", "share/bin/../link", "--older-than=0s").exits(2).err())
        .contains("does not own");
  }

  @Test
  void aDueTreeIsNoPartOfAPurgesTotalAtAnyDepth() throws Exception {
    rig.file("work/job/file", "x");
    rig.gc("schedule", rig.sandbox("work/job/part"), "--in", "0s").exits(0);
    String purge = "older-than = '0s'\nunit = 'file'\n";

    assertThat(diffOfWork(purge, purge + "match = '*/*'")).contains("Nothing would change");
  }

  @Test
  void aListedDirectoryBehindALinkOnAShareKeepsTheSandboxesBelowIt() throws Exception {
    rig.guard(old("work/team/job", 30));
    rig.sh("mkdir back; ln -s ../work back/out");
    shareBack("out");
    String list = "--live-command=echo " + rig.path("share/out/team");

    assertThat(rig.gc("sweep", "share/out", "--match=*/*", "--older-than=0s", list).exits(0).out())
        .contains("live");
  }

  @Test
  void aDuePartOfASandboxThatGoesIsNoSecondSandbox() throws Exception {
    rig.gc("schedule", rig.sandbox("work/team/job/part"), "--in", "0s").exits(0);

    assertThat(diffOfWork("older-than = '0s'", "older-than = '0s'\nmatch = '*/*'"))
        .contains("1 sandbox in it");
  }

  @Test
  void aListedLinkKeepsTheSandboxThatItLeadsOutOf() throws Exception {
    rig.sh("mkdir -p work/job work/other; ln -s /dev/null work/job/stdout");

    rig.gc("sweep", "work", "--older-than=0s", "--live-command=echo " + rig.path("work/job/stdout"))
        .exits(0);

    assertThat(rig.names("work")).containsExactly("job");
  }

  @Test
  void aBareNameThatIsALinkKeepsTheSandboxThatItLeadsTo() throws Exception {
    rig.sh("mkdir -p work/job work/other; ln -s job work/current");

    rig.gc("sweep", "work", "--older-than=0s", "--live-command=echo current").exits(0);

    assertThat(rig.names("work")).containsExactly("current", "job");
  }

  /** Serves the directory "back" at "share", and waits until this entry shows there. */
  private void shareBack(String entry) throws Exception {
    Needs.program("bindfs");
    rig.start(List.of("bindfs", "-f", "back", rig.dir("share").toString()));
    Rig.until(() -> Files.exists(rig.path("share/" + entry)));
  }

  private String diffOfWork(String before, String after) throws Exception {
    Path inForce = rig.file("gc.toml", root("work", before));
    Path proposed = rig.file("new.toml", root("work", after));
    return rig.gc("diff", proposed, "--config", inForce).exits(0).out();
  }
}
