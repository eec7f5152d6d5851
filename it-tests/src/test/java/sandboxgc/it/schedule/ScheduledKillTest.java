package sandboxgc.it.schedule;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;
import static sandboxgc.it.schedule.Schedulers.await;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

/** What a scheduler may do to the cgroup of a job that still runs. */
class ScheduledKillTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private final Schedulers time = new Schedulers(rig);

  private Path work;
  private Path sandbox;
  private Path cgroup;
  private Process job;

  @BeforeEach
  void startAJob() throws Exception {
    work = rig.tmpfs("work", "size=1m,nr_inodes=100");
    sandbox = rig.sandbox("work/a");
    cgroup = cgroups.create("job");
    job = cgroups.job("cd work/a", cgroup);
  }

  private CompletableFuture<Result> scheduleKill(GcScheduler gc) {
    return gc.schedule(BytePath.of(sandbox), ofHours(1), BytePath.of(cgroup), true);
  }

  /** Only a deadline whose cgroup is empty can be cancelled. The next job may get that cgroup. */
  private <T> T betweenJobs(Callable<T> unschedule) throws Exception {
    CgroupRig.move(job.pid(), cgroup.getParent());
    T answer = unschedule.call();
    CgroupRig.move(job.pid(), cgroup);
    return answer;
  }

  @ParameterizedTest(name = "by headroom: {0}")
  @ValueSource(booleans = {true, false})
  void aFullDiskDoesNotBringTheKillForward(boolean byHeadroom) throws Exception {
    GcScheduler gc =
        time.open(
            builder ->
                byHeadroom
                    ? builder.headroom(work, ofDays(1), 1)
                    : builder.watermarks(work, 0, 0, ZERO));
    var done = scheduleKill(gc);

    assertThat(await(gc.collectDue()).results())
        .extracting(Result::reason)
        .containsExactly(Reason.LIVE);
    assertThat(job.isAlive()).isTrue();

    time.pass(ofHours(1), gc);
    assertThat(await(done).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(job.waitFor()).isEqualTo(137);
  }

  @ParameterizedTest(name = "made anew: {0}")
  @ValueSource(booleans = {false, true})
  void theVetoSparesAJobWhoseSandboxIsGone(boolean madeAnew) throws Exception {
    AtomicBoolean live = new AtomicBoolean(true);
    GcScheduler gc = time.open(builder -> builder.veto(path -> live.get()));
    var done = scheduleKill(gc);
    Files.move(sandbox, rig.path("work/moved"));
    if (madeAnew) {
      rig.guard(rig.sandbox("work/a"));
    }

    time.pass(ofHours(1), gc);
    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.LIVE);
    assertThat(job.isAlive()).isTrue();

    live.set(false);
    time.pass(ofHours(1), gc);
    assertThat(await(done).outcome()).isEqualTo(Outcome.ABSENT);
    assertThat(cgroup).doesNotExist();
  }

  @Test
  void theVetoSparesAJobWhoseDirectoryIsGoneFromATreeThatASweepDooms() throws Exception {
    BytePath inner = BytePath.of(rig.dir("work/a/task"));
    try (GcScheduler gc = time.open()) {
      var unused = gc.schedule(inner, ofHours(1), BytePath.of(cgroup), true);
    }
    Files.delete(rig.path("work/a/task"));
    time.move(ofHours(2));
    AtomicBoolean live = new AtomicBoolean(true);
    Root root = Root.at(work).olderThan(ZERO).build();
    try (GcService service =
        Swept.service(rig).clock(time).veto(path -> live.get() && path.equals(inner)).build()) {
      assertThat(new Swept(rig, service.sweep(root)).verdict("work/a")).isEqualTo("kept/live");
      assertThat(job.isAlive()).isTrue();

      live.set(false);
      assertThat(new Swept(rig, service.sweep(root)).verdict("work/a")).isEqualTo("removed");
      assertThat(job.waitFor()).isEqualTo(137);
    }
  }

  @Test
  void aPauseOfTheNodeStopsTheRetriesOfTheQuarantine() throws Exception {
    cgroups.freeze(job);
    Options brief = Options.builder().timeout(ofSeconds(1)).build();
    assertThat(cgroups.reap(cgroup, true, brief).reason()).isEqualTo(Reason.UNKILLABLE);
    cgroups.thaw();
    job.waitFor();
    Path pause = rig.file("state/.gc-pause", "");
    GcScheduler gc = time.open();

    time.pass(ofHours(1), gc);
    assertThat(cgroup).exists();

    Files.delete(pause);
    await(gc.collectDue());
    assertThat(cgroup).doesNotExist();
  }

  @Test
  void theCgroupOfASandboxThatMovedBehindALinkIsReapedOnceItIsEmpty() throws Exception {
    GcScheduler gc = time.open();
    BytePath run = BytePath.of(rig.sandbox("work/executor/runs/1"));
    var done = gc.schedule(run, ofHours(1), BytePath.of(cgroup), true);
    rig.sh("mv work/executor work/moved; ln -s moved work/executor");
    rig.guard(rig.path("work/moved"));

    time.pass(ofHours(1), gc);
    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.LIVE);
    assertThat(job.isAlive()).isTrue();

    job.destroyForcibly().waitFor();
    Path pause = rig.file("work/.gc-pause", "");
    time.pass(ofHours(1), gc);
    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.PAUSED);

    Files.delete(pause);
    time.pass(ofHours(1), gc);
    assertThat(await(done).outcome()).isEqualTo(Outcome.ABSENT);
    assertThat(cgroup).doesNotExist();
  }

  @Test
  void reschedulingKeepsTheCgroupAndTheRightToKillMustBeGivenAgain() throws Exception {
    GcScheduler gc = time.open();
    var unused = scheduleKill(gc);
    unused = gc.schedule(sandbox, ofHours(2));
    assertThat(gc.deadlines())
        .extracting(Deadline::cgroup, Deadline::kill)
        .containsExactly(tuple(BytePath.of(cgroup), false));
    assertThat(await(gc.prune(ofHours(2))).results())
        .extracting(Result::reason)
        .containsExactly(Reason.LIVE);
    assertThat(job.isAlive()).isTrue();

    assertThat(
            rig.gc("schedule", sandbox, "--in", "1h", "--kill", "--json")
                .exits(0)
                .row("pending", sandbox))
        .containsEntry("cgroup", cgroup.toString())
        .containsEntry("kill", true);
    await(gc.prune(ofHours(2)));
    assertThat(job.waitFor()).isEqualTo(137);
    assertThat(cgroup).doesNotExist();
  }

  @ParameterizedTest(name = "the directory is gone: {0}")
  @ValueSource(booleans = {false, true})
  void reschedulingThroughABindKeepsTheCgroupAndWithdrawsTheRightToKill(boolean gone)
      throws Exception {
    GcScheduler gc = time.open();
    var first = scheduleKill(gc);
    rig.bind(work, "view");
    if (gone) {
      Files.move(sandbox, rig.path("work/moved"));
    }

    var unused = gc.schedule(rig.path("view/a"), ofHours(2));

    assertThat(first).isCancelled();
    assertThat(gc.deadlines())
        .extracting(Deadline::cgroup, Deadline::kill)
        .containsOnly(tuple(BytePath.of(cgroup), false));
    time.pass(ofHours(3), gc);
    assertThat(job.isAlive()).isTrue();
  }

  @Test
  void aPathKeepsItsCgroupWhenItsDirectoryHasADeadlineWithoutOneByAnotherPath() throws Exception {
    GcScheduler gc = time.open();
    Path view = rig.bind(work, "view");
    var unused = gc.schedule(view.resolve("a"), ofHours(1));
    Kernel.unmount(view, 0);
    unused = scheduleKill(gc);
    rig.bind(work, "view");

    unused = gc.schedule(sandbox, ofHours(2));

    assertThat(gc.deadlines())
        .extracting(Deadline::path, Deadline::cgroup)
        .contains(tuple(BytePath.of(sandbox), BytePath.of(cgroup)));
  }

  @Test
  void unschedulingADirectoryThatIsGoneWithdrawsTheKillAndStillReapsTheCgroup() throws Exception {
    GcScheduler gc = time.open();
    var unused = scheduleKill(gc);
    Files.move(sandbox, rig.path("work/moved"));

    assertThat(betweenJobs(() -> await(gc.unschedule(sandbox)))).isFalse();
    time.pass(ofHours(1), gc);
    assertThat(job.isAlive()).isTrue();

    job.destroyForcibly().waitFor();
    time.pass(ofHours(1), gc);
    assertThat(cgroup).doesNotExist();
  }

  @Test
  void aKillAloneIsRefusedForANewDirectoryOfTheSameName() throws Exception {
    GcScheduler gc = time.open();
    var unused = gc.schedule(BytePath.of(sandbox), ofHours(1), BytePath.of(cgroup), false);
    Files.move(sandbox, rig.path("work/moved"));

    assertThat(rig.gc("schedule", rig.sandbox("work/a"), "--in", "0s", "--kill").exits(2).err())
        .contains("name the cgroup");
    assertThat(gc.deadlines()).extracting(Deadline::kill).containsExactly(false);
  }

  @Test
  void aListedJobIsSparedAlsoOnceItsSandboxIsGone() throws Exception {
    try (GcService service =
        Swept.service(rig)
            .clock(time)
            .root(Root.at(work).olderThan(ofDays(1)).liveCommand("echo a").build())
            .build()) {
      service.schedule(List.of(BytePath.of(sandbox)), ofHours(1), BytePath.of(cgroup), true);
      Files.move(sandbox, rig.path("work/moved"));
      time.move(ofHours(2));

      assertThat(service.prune(ZERO).results())
          .extracting(Result::reason)
          .containsExactly(Reason.LIVE);
    }
    assertThat(job.isAlive()).isTrue();
  }

  @Test
  void unschedulingBetweenThePlanAndItsTurnSparesTheJob() throws Exception {
    BytePath importer = BytePath.of(rig.bind(sandbox.resolve("d0"), "work/b/in").getParent());
    Checkpoint inImporter = new Checkpoint(2);
    GcScheduler gc =
        time.open(builder -> builder.veto(path -> path.equals(importer) && inImporter.test(path)));
    var unused = scheduleKill(gc);
    var importerDone = gc.schedule(importer, ofHours(1));
    time.move(ofHours(1));
    var round = gc.collectDue();
    inImporter.awaitArrival();

    // Both are planned, and the sandbox waits for the importer.
    assertThat(betweenJobs(() -> await(gc.unschedule(sandbox)))).isTrue();
    inImporter.open();
    await(round);

    assertThat(await(importerDone).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(job.isAlive()).isTrue();
    assertThat(cgroup).exists();
  }

  @Test
  void aPinOnTheSandboxSparesAJobWhoseScheduledDirectoryInItIsGone() throws Exception {
    try (GcService service =
        Swept.service(rig).clock(time).root(Root.at(work).olderThan(ofDays(1)).build()).build()) {
      Path tmp = rig.dir("work/a/tmp");
      service.schedule(List.of(BytePath.of(tmp)), ofHours(1), BytePath.of(cgroup), true);
      rig.file("work/a/.gc-keep", "");
      Files.delete(tmp);
      time.move(ofHours(2));

      assertThat(service.prune(ZERO).results())
          .extracting(Result::reason)
          .containsExactly(Reason.PINNED);
    }
    assertThat(job.isAlive()).isTrue();
  }

  @Test
  void aJobInTheCgroupOfACompanionKeepsTheMainDirectory() throws Exception {
    Path main = rig.guard(rig.sandbox("work/b"));
    Path companion = rig.sandbox("work/b@tmp");
    Root root = Root.at(work).olderThan(ofDays(1)).companions(List.of("@tmp")).build();
    try (GcService service = Swept.service(rig).clock(time).build()) {
      service.schedule(List.of(BytePath.of(companion)), ofHours(1), BytePath.of(cgroup), false);
      time.move(ofDays(2));

      Result row = new Swept(rig, service.sweep(root)).row("work/" + main.getFileName());

      assertThat(row.reason()).isEqualTo(Reason.LIVE);
      assertThat(row.detail()).contains("its companion b@tmp", cgroup.toString());
    }
  }

  @Test
  void noJobIsKilledBehindALinkThatHasReplacedAScheduledAncestor() throws Exception {
    GcScheduler gc = time.open();
    BytePath run = BytePath.of(rig.sandbox("work/executor/run"));
    var unused = gc.schedule(run, ofHours(1), BytePath.of(cgroup), true);
    rig.sh("mv work/executor work/moved; ln -s moved work/executor");
    rig.guard(rig.path("work/moved"));
    unused = gc.schedule(rig.path("work/executor"), ofHours(1));

    time.pass(ofHours(1), gc);

    assertThat(gc.pending()).extracting(Deadline::reason).contains(Reason.LIVE);
    assertThat(job.isAlive()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(strings = {"unschedule", "unschedule what is gone", "reschedule"})
  void aKillIsWithdrawnAlsoForABindThatIsAway(String how) throws Exception {
    GcScheduler gc = time.open();
    Path view = rig.bind(work, "view");
    var unused = gc.schedule(view.resolve("a"), ofHours(1));
    unused = scheduleKill(gc);
    Kernel.unmount(view, 0);
    if (how.endsWith("gone")) {
      Files.move(sandbox, rig.path("work/moved"));
    }

    if (how.equals("reschedule")) {
      unused = gc.schedule(sandbox, ofHours(1));
    } else {
      betweenJobs(() -> await(gc.unschedule(sandbox)));
    }
    rig.bind(work, "view");
    time.pass(ofHours(2), gc);

    assertThat(gc.deadlines()).noneMatch(Deadline::kill);
    assertThat(job.isAlive()).isTrue();
  }

  @Test
  void aKillIsWithdrawnWhileARemovalAboveTheGoneDirectoryIsStuck() throws Exception {
    Checkpoint checkpoint = new Checkpoint(1);
    rig.afterwards(checkpoint::open);
    GcService gc = Swept.service(rig).veto(checkpoint).build();
    rig.afterwards(gc);
    Path task = rig.dir("work/a/task");
    gc.schedule(List.of(BytePath.of(task)), ofHours(1), BytePath.of(cgroup), true);
    Files.delete(task);
    var removal = CompletableFuture.supplyAsync(() -> gc.collect(sandbox));
    checkpoint.awaitArrival();

    betweenJobs(() -> rig.gc("unschedule", task, "--timeout", "1s").exits(1));

    assertThat(gc.pending()).extracting(Deadline::kill).containsExactly(false);
    checkpoint.open();
    await(removal);
  }

  @ParameterizedTest
  @ValueSource(strings = {"postponed", "pinned", "unscheduled"})
  void aJobIsNotKilledForOneOfItsDirectoriesWhileAnotherHasToStay(String how) throws Exception {
    GcScheduler gc = time.open();
    var unused = scheduleKill(gc);
    var scratch =
        gc.schedule(BytePath.of(rig.sandbox("work/tmp")), ofHours(1), BytePath.of(cgroup), true);
    switch (how) {
      case "postponed" ->
          unused = gc.schedule(BytePath.of(sandbox), ofDays(1), BytePath.of(cgroup), true);
      case "pinned" -> rig.file("work/a/.gc-keep", "");
      default -> betweenJobs(() -> await(gc.unschedule(sandbox)));
    }

    await(gc.prune(ofHours(2)));
    time.pass(ofHours(2), gc);
    assertThat(job.isAlive()).isTrue();

    job.destroyForcibly().waitFor();
    time.pass(ofHours(2), gc);
    assertThat(await(scratch).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(sandbox).exists();
  }

  @Test
  void aJobIsKilledOnceAllItsDirectoriesAreDue() throws Exception {
    GcScheduler gc = time.open();
    var first = scheduleKill(gc);
    var unused =
        gc.schedule(BytePath.of(rig.sandbox("work/tmp")), ofHours(3), BytePath.of(cgroup), true);
    time.pass(ofHours(2), gc);
    assertThat(job.isAlive()).isTrue();

    time.pass(ofHours(2), gc);

    assertThat(await(first).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(job.waitFor()).isEqualTo(137);
  }

  @Test
  void aPinSparesAJobWhoseScheduledCompanionIsGone() throws Exception {
    Root root = Root.at(work).olderThan(ofDays(7)).companions(List.of("@tmp")).build();
    try (GcService gc = Swept.service(rig).root(root).build()) {
      Path companion = rig.dir("work/a@tmp");
      gc.schedule(List.of(BytePath.of(companion)), ofHours(1), BytePath.of(cgroup), true);
      Files.delete(companion);
      rig.file("work/a/.gc-keep", "");

      assertThat(gc.prune(ofHours(2)).results())
          .extracting(Result::reason)
          .containsExactly(Reason.PINNED);
    }
    assertThat(job.isAlive()).isTrue();
  }

  @ParameterizedTest(name = "{0}")
  @ValueSource(strings = {"jobs/one", "jobs"})
  void aRenamedCgroupKeepsItsSandboxUntilItIsEmpty(String renamed) throws Exception {
    Path old = cgroups.make(CgroupRig.Kind.PIDS, "jobs/one");
    Path quiet = rig.sandbox("work/quiet");
    Process running = cgroups.job("true", old);
    rig.gc("schedule", quiet, "--in", "0s", "--cgroup", old).exits(0);
    Path top = cgroups.top(CgroupRig.Kind.PIDS);
    Files.move(top.resolve(renamed), top.resolve(renamed + "-held"));
    assertThat(rig.gc("rm", "--json", quiet).verdict(quiet)).isEqualTo("kept/live");
    Files.createDirectories(old);
    assertThat(rig.gc("prune", "--json", "--within", "0s").verdict(quiet)).isEqualTo("kept/live");
    running.destroyForcibly().waitFor();
    assertThat(rig.gc("rm", "--json", quiet).verdict(quiet)).isEqualTo("removed");
  }

  @Test
  void aPinOnTheMovedSandboxHoldsTheKillBack() throws Exception {
    for (Path directory : List.of(sandbox, rig.dir("work/temp"))) {
      rig.gc("schedule", directory, "--in", "1h", "--cgroup", cgroup, "--kill").exits(0);
    }
    rig.sh("mv work/a work/moved");
    rig.gc("pin", "work/moved").exits(0);

    rig.gc("prune", "--within", "2h");

    assertThat(job.isAlive()).isTrue();
  }

  @Test
  void rmKillsNoJobWhileOneOfTheNamedDirectoriesIsKept() throws Exception {
    rig.file("work/a/.gc-keep", "");

    rig.gc("rm", sandbox, rig.dir("work/temp"), "--cgroup", cgroup, "--kill").exits(1);

    assertThat(job.isAlive()).isTrue();
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/a", "work/absent"})
  void theRowAndItsDryRunTellOfTheKill(String path) throws Exception {
    assertThat(rig.gc("rm", path, "--cgroup", cgroup, "--kill", "--dry-run").exits(0).out())
        .contains("would be killed");
    assertThat(rig.gc("rm", path, "--cgroup", cgroup, "--kill").exits(0).out())
        .contains("was killed");
  }
}
