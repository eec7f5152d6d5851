package sandboxgc.it.schedule;

import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.it.schedule.Schedulers.await;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.LoggerFactory;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.model.Warnings;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** Collectors that share a state directory heed each other's vetoes and the node's keep rules. */
class SharedLedgerTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Schedulers time = new Schedulers(rig);
  private final AtomicBoolean live = new AtomicBoolean(true);

  private GcScheduler agent() {
    return time.open(builder -> builder.veto(path -> live.get()));
  }

  private Path configure(String name, String keys) throws Exception {
    return rig.file(name, "[[root]]\npath = '" + rig.dir("work") + "'\nolder-than = '7d'\n" + keys);
  }

  private static List<String> details(Report report) {
    return report.results().stream().map(Result::detail).toList();
  }

  @Test
  void anAgentsDeadlinesAreLeftToItWhileItRunsAndAgainAfterItsRestart() throws Exception {
    GcScheduler agent = agent();
    Path sandbox = rig.sandbox("work/a");
    var unused = agent.schedule(sandbox, ofHours(1));
    GcScheduler other = time.open();

    assertThat(details(await(other.prune(ofHours(1)))))
        .singleElement()
        .asString()
        .contains("left to the agent with pid " + ProcessHandle.current().pid());
    agent.close();
    agent = agent();
    assertThat(await(other.prune(ofHours(1))).count(Outcome.KEPT)).isOne();

    agent.close();
    assertThat(await(other.prune(ofHours(1))).count(Outcome.REMOVED)).isOne();
  }

  @Test
  void anotherCollectorsLookDoesNotDelayTheAgent() throws Exception {
    live.set(false);
    GcScheduler agent = agent();
    var future = agent.schedule(rig.sandbox("work/a"), ofHours(1));
    Schedulers ahead = new Schedulers(rig);
    ahead.pass(ofHours(2), ahead.open());
    assertThat(agent.pending()).extracting(Deadline::reason).containsExactly(Reason.LIVE);

    time.pass(ofHours(1), agent);
    assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);
  }

  @Test
  void aDeadlineThatAnotherHasSetIsTheAgentsOnceItHasVetoedIt() throws Exception {
    GcScheduler other = time.open();
    GcScheduler agent = agent();
    var unused = other.schedule(rig.guard(rig.sandbox("work/a")), ofHours(1));

    await(agent.prune(ofHours(1)));

    assertThat(details(await(other.prune(ofHours(1)))))
        .singleElement()
        .asString()
        .contains("left to the agent");
  }

  @Test
  void aConfigurationThatLayInItsRootEndsWithItsDirectory() throws Exception {
    Path job = rig.sandbox("work/job");
    rig.gc("sweep", "--config", configure("work/own/secrets/gc.toml", "exclude = 'job'")).exits(0);
    Object[] sweep = {"sweep", "--json", "work", "--match", "job", "--older-than", "0s"};
    assertThat(rig.gc(sweep).verdict(job)).isEqualTo("kept/excluded");

    rig.gc("rm", "work/own").exits(0);

    assertThat(rig.gc(sweep).verdict(job)).isEqualTo("removed");
  }

  @Test
  void aConfigurationThatLayInOneOfItsRootsEndsForAllOfThem() throws Exception {
    Path job = rig.sandbox("more/job");
    String second =
        "[[root]]\npath = '" + job.getParent() + "'\nolder-than = '7d'\nexclude = 'job'";
    rig.gc("sweep", "--config", configure("work/own/secrets/gc.toml", second)).exits(0);
    Object[] sweep = {"sweep", "--json", "more", "--older-than", "0s"};
    assertThat(rig.gc(sweep).verdict(job)).isEqualTo("kept/excluded");

    rig.gc("rm", "work/own").exits(0);

    assertThat(rig.gc(sweep).verdict(job)).isEqualTo("removed");
  }

  @Test
  void aConfigurationEndsWithItsDirectoryUnlessThatIsOnlyOutOfSight() throws Exception {
    Path job = rig.sandbox("work/job");
    rig.tmpfs("mounted", "size=1m");
    rig.gc("sweep", "--config", configure("mounted/etc/gc.toml", "exclude = 'job'")).exits(0);
    rig.gc("sweep", "--config", configure("checkout/etc/gc.toml", "grace = '1d'")).exits(0);

    rig.sh("rm -r checkout; umount mounted");

    Path other = rig.sandbox("work/other");
    Run run = rig.gc("sweep", "--json", "work", "--older-than", "0s");
    assertThat(run.verdict(other)).isEqualTo("removed");
    assertThat(run.verdict(job)).isEqualTo("kept/excluded");
  }

  @Test
  void aDaemonWhoseFileWasDeletedStillHeedsOneThatIsOutOfSight() throws Exception {
    Path job = rig.guard(rig.sandbox("work/job"));
    rig.tmpfs("mounted", "size=1m");
    rig.gc("sweep", "--config", configure("mounted/etc/gc.toml", "exclude = 'job'")).exits(0);
    rig.sh("umount mounted");
    Path own = rig.file("gc.toml", "[[root]]\npath = '" + job.getParent() + "'\nolder-than = '0s'");
    Process daemon = rig.start(rig.command("daemon", "--interval", "1s", "--config", own));
    Path first = rig.dir("work/first");
    Rig.until(() -> !Files.exists(first));

    Files.delete(own);

    for (String name : List.of("work/second", "work/third")) {
      Path next = rig.dir(name);
      Rig.until(() -> !Files.exists(next));
    }
    daemon.destroy();
    rig.finish(daemon).exits(0);
    assertThat(job).exists();
  }

  @Test
  void whatAFileOnceSaidUnderAnotherOfItsPathsDoesNotOutliveAnEdit() throws Exception {
    Path job = rig.sandbox("work/job");
    configure("etc/gc.toml", "grace = '1d'");
    rig.sh("ln -s etc link");
    rig.gc("sweep", "--config", "link/gc.toml").exits(0);
    rig.gc("sweep", "--config", "./etc/../etc/gc.toml").exits(0);

    Path edited = configure("etc/gc.toml", "");

    assertThat(rig.gc("sweep", "--json", "--config", edited, "--older-than", "0s").verdict(job))
        .isEqualTo("removed");
  }

  @Test
  void aSchedulerHeedsWhatEachConfigurationFileExcludesAndNoFlag() throws Exception {
    GcScheduler gc = time.open();
    for (String name : List.of("a & b", "c", "d")) {
      var unused = gc.schedule(rig.sandbox("work/" + name), ofHours(1));
    }
    Path second = configure("second.toml", "exclude = 'c'");
    rig.gc("sweep", "--config", configure("first.toml", "exclude = 'a & *'"), "--exclude", "d")
        .exits(0);
    rig.gc("prune", "--within", "0s", "--config", second).exits(0);

    time.pass(ofHours(1), gc);
    assertThat(gc.pending()).extracting(Deadline::reason).containsOnly(Reason.EXCLUDED);
    assertThat(rig.names("work")).containsExactly("a & b", "c");

    Files.delete(second);
    rig.gc("schedule", "missing", "--in", "0s").exits(0);
    time.pass(ofHours(1), gc);
    assertThat(rig.names("work")).containsExactly("a & b");
  }

  @Test
  void anAgentRunsNoRecordedCommandAndHandsOverWhatItDoesNotVeto() throws Exception {
    Path config =
        configure("gc.toml", "live-command = 'touch " + rig.path("asked") + "; echo none'");
    GcScheduler agent = agent();
    var future = agent.schedule(rig.sandbox("work/a"), ofHours(1));
    time.pass(ofHours(1), agent);
    assertThat(rig.gc("prune", "--within", "2h", "--config", config).exits(0).out())
        .contains("live");
    assertThat(rig.path("state/roots")).content().contains("live-command").doesNotContain("touch");

    live.set(false);
    time.pass(ofHours(1), agent);
    assertThat(agent.pending().get(0).detail())
        .contains("has live-command, so it is left to the daemon");
    assertThat(rig.path("asked")).doesNotExist();

    rig.gc("prune", "--within", "2h", "--config", config).exits(0);
    await(agent.collectDue());
    assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(rig.path("asked")).exists();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        "config=BASE/gc.toml&root=BASE/work\n",
        "config=BASE/gc.toml&root=BASE/work&a-later-key\nend\n",
        "config=BASE/gc.toml&root=BASE/work&layout=later\nend\n"
      })
  void aRecordThatIsDamagedOrFromALaterReleaseKeepsTheTree(String record) throws Exception {
    GcScheduler gc = time.open();
    rig.file("gc.toml", "");
    rig.file("state/roots", record.replace("BASE", rig.path("").toString()));
    var unused = gc.schedule(rig.guard(rig.sandbox("work/a")), ofHours(1));

    time.pass(ofHours(1), gc);

    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.LIVE);
  }

  @Test
  void theDaemonRecordsItsRootsAgainOnceTheRecordIsLost() throws Exception {
    Path record = rig.path("state/roots");
    Process daemon =
        rig.start(
            rig.command(
                "daemon", "--interval", "1s", "--config", configure("gc.toml", "exclude = 'a'")));
    Rig.until(() -> !daemon.isAlive() || Files.exists(record));
    String recorded = Files.readString(record);

    Files.delete(record);

    Rig.until(() -> Files.exists(record));
    assertThat(record).hasContent(recorded).content().contains("exclude=a");
  }

  @Test
  void anAgentIsWarnedOnceOfALinkThatItsVetoCannotMatch() throws Exception {
    GcScheduler agent = agent();
    rig.sandbox("work/jobs/a");
    rig.sandbox("work/other/b");
    Path link = Files.createSymbolicLink(rig.path("link"), rig.path("work"));
    ListAppender<ILoggingEvent> log = new ListAppender<>();
    log.start();
    var logger = (ch.qos.logback.classic.Logger) LoggerFactory.getLogger(Warnings.class);
    logger.addAppender(log);
    rig.afterwards(() -> logger.detachAppender(log));

    for (Path path :
        List.of(rig.path("work/jobs/a"), link.resolve("jobs/a"), link.resolve("other/b"))) {
      var unused = agent.schedule(path, ofHours(1));
    }

    assertThat(log.list)
        .singleElement()
        .asString()
        .contains("paths in " + rig.path("work") + ",", link + ";");
  }

  @Test
  void anAgentLeavesGraceAndBeforeDeleteToTheDaemonAndHearsOfARemoval() throws Exception {
    live.set(false);
    GcScheduler agent = agent();
    var future = agent.schedule(rig.sandbox("work/a"), ofHours(1));
    Path config = rig.path("gc.toml");
    for (String key :
        List.of("before-delete = 'cp stdout " + rig.path("saved") + "'", "grace = '1d'")) {
      rig.gc("prune", "--within", "0s", "--config", configure("gc.toml", key)).exits(0);
      time.pass(ofHours(2), agent);
      assertThat(agent.pending().get(0).detail()).contains("left to the daemon");
      assertThat(rig.names("work")).containsExactly("a");
    }
    assertThat(rig.path("saved")).doesNotExist();

    Run prune = rig.gc("prune", "--json", "--within", "2h", "--config", config).exits(0);
    await(agent.collectDue());

    assertThat(prune.verdict(rig.path("work/a"))).isEqualTo("set-aside");
    assertThat(await(future).outcome()).isEqualTo(Outcome.SET_ASIDE);
  }
}
