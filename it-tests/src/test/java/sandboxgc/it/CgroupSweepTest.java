package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.it.rig.CgroupRig.Kind.V2;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.cgroup.CgroupRoot;
import sandboxgc.internal.policy.Glob;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** Sweeps of a cgroup-root. */
class CgroupSweepTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private static final Duration HOUR = Duration.ofHours(1);

  private List<Result> sweep(String match, String... exclude) throws Exception {
    CgroupRoot root =
        new CgroupRoot(
            BytePath.of(cgroups.top(V2)),
            List.of(Glob.choosing(match)),
            Stream.of(exclude).map(Glob::sparing).toList(),
            HOUR);
    return cgroups.service().sweep(root, List.of(root), Options.builder().build()).results();
  }

  @Test
  void onlyCgroupsThatMatchAndHaveStayedEmptyAreRemoved() throws Exception {
    Path leaked = cgroups.make(V2, "a/job1/step").getParent();
    Path other = cgroups.make(V2, "a/service");
    Process task = cgroups.job("", cgroups.make(V2, "a/job2"));
    assertThat(sweep("*/job*"))
        .extracting(Result::reason)
        .containsExactlyInAnyOrder(Reason.YOUNG, Reason.LIVE);
    cgroups.pass(HOUR.minusSeconds(1));
    sweep("*/job*");
    assertThat(leaked).exists();
    cgroups.pass(Duration.ofSeconds(1));
    sweep("*/job*");
    assertThat(leaked).doesNotExist();
    assertThat(other).exists();
    assertThat(task.isAlive()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"echo $$ > job/cgroup.procs; /bin/true", "rmdir job; mkdir job", "mkdir job/next"})
  void aSignOfUseBetweenTwoSweepsRestartsTheWait(String use) throws Exception {
    cgroups.make(V2, "job");
    sweep("*");
    rig.sh("cd " + cgroups.top(V2) + "; " + use);
    cgroups.pass(HOUR);
    assertThat(sweep("*")).extracting(Result::reason).containsExactly(Reason.YOUNG);
  }

  @Test
  void anExcludedCgroupStaysWithItsAncestors() throws Exception {
    List<Path> spared = List.of(cgroups.make(V2, "a/keep"), cgroups.make(V2, "b"));
    Path leaked = cgroups.make(V2, "c");
    sweep("*", "*/keep", "b");
    cgroups.pass(HOUR);
    sweep("*", "*/keep", "b");
    assertThat(spared).allMatch(Files::exists);
    assertThat(leaked).doesNotExist();
  }

  private Path configure(String tables) throws Exception {
    return rig.file(
        "gc.toml",
        tables.replace("@", "[[cgroup-root]]\nempty-for = '0s'\npath = '" + cgroups.top(V2)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"*", "*/*"})
  void thePathAndTheExcludesOfOneRootHoldAgainstAnother(String outer) throws Exception {
    Path spared = cgroups.make(V2, "team/keep");
    Path leaked = cgroups.make(V2, "other/job");
    Path config =
        configure("@'\nmatch = '" + outer + "'\n@/team'\nmatch = '*'\nexclude = 'keep'\n");

    rig.gc("sweep", "--config", config).exits(0);

    assertThat(spared).exists();
    assertThat(leaked).doesNotExist();
  }

  @Test
  void theDeepestRootRulesACgroupAndOfOnePathTheFirstThatNamesIt() throws Exception {
    List<Path> waiting = List.of(cgroups.make(V2, "team/slot"), cgroups.make(V2, "slow/job"));
    List<Path> leaked = List.of(cgroups.make(V2, "gpu/job"), cgroups.make(V2, "other/job"));
    String table =
        "[[cgroup-root]]\npath = '" + cgroups.top(V2) + "%s'\nmatch = '%s'\nempty-for = '%s'\n";
    Path config =
        rig.file(
            "gc.toml",
            table.formatted("", "{slow,gpu}/*", "1h")
                + "exclude = 'gpu'\n"
                + table.formatted("", "*/*", "0s")
                + table.formatted("/team", "*", "1h"));

    Run plan = rig.gc("sweep", "-n", "--json", "--config", config).exits(0);
    rig.gc("sweep", "--config", config).exits(0);

    assertThat(waiting).allMatch(Files::exists);
    assertThat(leaked).noneMatch(Files::exists);
    assertThat(plan.rows("cgroups")).hasSize(4);
  }

  /** A reader of the ledger holds the sweep up between its search and its removals. */
  @Test
  void aCgroupThatIsUsedAfterTheSearchStays() throws Exception {
    Path job = cgroups.make(V2, "job");
    rig.gc("schedule", rig.dir("later"), "--in", "1d").exits(0);
    String reader =
        """
        import os, sqlite3, sys, time
        ledger = sqlite3.connect("state/ledger.db")
        ledger.execute("begin"); ledger.execute("select * from cgroups").fetchall()
        os.mkdir("reading")
        file = os.stat("state/ledger.db")
        inode = " %02x:%02x:%d " % (os.major(file.st_dev), os.minor(file.st_dev), file.st_ino)
        while not any("WRITE" in lock and inode in lock for lock in open("/proc/locks")): time.sleep(0.01)
        os.mkdir(sys.argv[1])
        """;
    rig.start(List.of("python3", "-c", reader, job + "/next"));
    Rig.until(() -> Files.exists(rig.path("reading")));

    Run sweep = rig.gc("sweep", "-v", "--config", configure("@'\nmatch = '*'\n")).exits(0);

    assertThat(sweep.out()).contains("it has just been used");
    assertThat(job.resolve("next")).exists();
  }

  @Test
  void twoRootsWithOnePathDoNotResetEachOthersWait() throws Exception {
    List<Path> leaked = List.of(cgroups.make(V2, "a"), cgroups.make(V2, "b"));
    for (int round = 0; round < 2; round++) {
      sweep("a");
      sweep("b");
      cgroups.pass(HOUR);
    }
    assertThat(leaked).noneMatch(Files::exists);
  }

  @Test
  void theCommandSweepsConfiguredRootsUnlessDryOrPaused() throws Exception {
    Path leaked = cgroups.make(V2, "job");
    Path config =
        rig.file(
            "gc.toml",
            "[[cgroup-root]]\npath = '%s'\nmatch = 'job*'\nempty-for = '0s'\n"
                .formatted(cgroups.top(V2)));
    assertThat(rig.gc("sweep", "-n", "--json", "--config", config).exits(0).row("cgroups", leaked))
        .containsEntry("outcome", "would-remove");
    Path pause = rig.file("state/.gc-pause", "");
    rig.gc("sweep", "--config", config).exits(0);
    assertThat(leaked).exists();
    Files.delete(pause);
    assertThat(rig.gc("cgroup", "reap", "-n", leaked).out())
        .contains("cgroups: 1 to remove (dry run)");
    assertThat(rig.gc("sweep", "--config", config).exits(0).out()).contains("cgroups: 1 removed");
    assertThat(leaked).doesNotExist();
  }
}
