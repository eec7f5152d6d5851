package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static sandboxgc.it.rig.CgroupRig.BURN;
import static sandboxgc.it.rig.CgroupRig.Kind.V2;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.GcScheduler;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.CgroupRig.Kind;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.linux.SandboxGc;

/** A sandbox and its cgroup go together, now or at a deadline. */
class CgroupLifecycleTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private Path sandbox;
  private Path job;
  private Rm rm;

  @BeforeEach
  void makeASandboxAndItsCgroup() throws Exception {
    sandbox = rig.sandbox("work/a");
    rig.bind(rig.volume("v"), "work/a/data");
    job = cgroups.create("job");
    rm = new Rm(rig).with("--cgroup", job.toString());
  }

  @Test
  void withoutKillAPopulatedCgroupKeepsTheTreeAndAnEmptyOneGoesWithIt() throws Exception {
    Process task = cgroups.job(BURN, job);
    assertThat(rm.with("--force").keeps("work/a", "live"))
        .containsEntry("pids", List.of(task.pid()));
    task.destroyForcibly().waitFor();
    Object usage = rm.removes("work/a").row("sandboxes", sandbox).get("usage");
    assertThat((Long) ((Map<?, ?>) usage).get("cpu_usec")).isGreaterThan(5000);
    assertThat(rig.gc("history", "--json").row("history", sandbox)).containsEntry("usage", usage);
    assertThat(job).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cd work/a/data",
        "exec 9< work/a; flock 9; sleep 600 &",
        "exec unshare --mount sh -ec 'mount --bind work/a/d0 view; exec sleep 600'"
      })
  void filesThatTheJobItselfHoldsDoNotPreventTheKill(String hold) throws Exception {
    rig.dir("view");
    Process task = cgroups.job(hold, job);
    rm.with("--kill").removes("work/a");
    assertThat(task.waitFor()).isEqualTo(137);
    assertThat(job).doesNotExist();
  }

  @ParameterizedTest
  @CsvSource(
      quoteCharacter = '"',
      value = {
        "in-use, cd work/a",
        "locked, exec 9< work/a; flock -s 9",
        "exported, exec unshare --mount sh -ec 'mount --bind work/a/d0 view; exec sleep 600'"
      })
  void anOutsideHolderPreventsTheKill(String reason, String hold) throws Exception {
    rig.dir("view");
    Process task = cgroups.job(hold, job);
    rig.holder(hold);
    rm.with("--kill").keeps("work/a", reason);
    assertThat(task.isAlive()).isTrue();
  }

  @Test
  void anOutsiderInAMembersNamespacePreventsTheKill() throws Exception {
    rig.dir("view");
    Process task =
        cgroups.job(
            "exec unshare --mount sh -ec 'mount --bind work/a/d0 view; exec sleep 600'", job);
    rig.holder("exec nsenter --mount --target " + task.pid() + " sleep 600");
    rm.with("--kill").keeps("work/a", "exported");
    assertThat(task.isAlive()).isTrue();
  }

  @Test
  void aDryRunForeseesTheKillAndTouchesNothing() throws Exception {
    Process task = cgroups.job("exec 9< work/a; flock 9; cd work/a/data", job);
    rig.guard(sandbox);
    assertThat(rm.with("--kill", "-n").run("work/a").exits(0).verdict(sandbox))
        .isEqualTo("would-remove");
    assertThat(task.isAlive()).isTrue();
  }

  @Test
  void whileTheCgroupCannotGoTheTreeStaysWhole() throws Exception {
    cgroups.freeze(cgroups.job("", job));
    rm.with("--kill", "--timeout", "2s").spares("work/a", "failed/unkillable");
    assertThat(cgroups.service().quarantined()).hasSize(1);
  }

  @Test
  void theCgroupOfAnAbsentTreeIsStillReaped() throws Exception {
    cgroups.job("", job);
    assertThat(rm.with("--kill").run("work/b").exits(0).verdict(rig.path("work/b")))
        .isEqualTo("absent");
    assertThat(job).doesNotExist();
  }

  @Test
  void theCommandSchedulesAKillOnlyForACgroupThatCreateMade() throws Exception {
    Process task = cgroups.job("cd work/a", job);
    Path foreign = cgroups.make(V2, "foreign");
    assertThat(
            rig.gc("schedule", sandbox, "--in", "1h", "--cgroup", foreign, "--kill").exits(2).err())
        .contains("cgroup create");
    rig.gc("schedule", sandbox, "--in", "1h", "--cgroup", job, "--kill").exits(0);
    assertThat(task.isAlive()).isTrue();
    assertThat(rig.gc("prune", "--within", "2h", "--json").exits(0).verdict(sandbox))
        .isEqualTo("removed");
    assertThat(task.waitFor()).isEqualTo(137);
  }

  private GcScheduler scheduler(Duration timeout) {
    GcScheduler scheduler =
        SandboxGc.scheduler()
            .partialView(true)
            .options(Options.builder().timeout(timeout).build())
            .build();
    rig.afterwards(scheduler);
    return scheduler;
  }

  private CompletableFuture<Result> scheduleKill(GcScheduler scheduler, Path cgroup) {
    return scheduler.schedule(BytePath.of(sandbox), Duration.ofHours(1), BytePath.of(cgroup), true);
  }

  private static Result prune(GcScheduler scheduler) throws Exception {
    return scheduler.prune(Duration.ofHours(2)).get(1, TimeUnit.MINUTES).results().get(0);
  }

  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void theSchedulerKillsOnlyInACgroupThatCreateMade(Kind kind) throws Exception {
    GcScheduler scheduler = scheduler(Duration.ofSeconds(30));
    Path made = Path.of(cgroups.service().create(BytePath.of(cgroups.top(kind)), "job").text());
    Path child = Files.createDirectory(made.resolve("child"));
    cgroups.job(BURN + "; cd work/a", child);
    assertThatThrownBy(() -> scheduleKill(scheduler, child)).isInstanceOf(RefusedException.class);
    CompletableFuture<Result> done = scheduleKill(scheduler, made);
    assertThat(prune(scheduler).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(done.get().usage().cpuUsec()).isGreaterThan(5000);
    assertThat(made).doesNotExist();
  }

  @Test
  void aScheduledKillSparesANewCgroupOfTheSameName() throws Exception {
    GcScheduler scheduler = scheduler(Duration.ofSeconds(30));
    CompletableFuture<Result> done = scheduleKill(scheduler, job);
    Files.delete(job);
    Process newcomer = cgroups.job("", Files.createDirectory(job));
    assertThat(prune(scheduler).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(done.get().usage()).isNull();
    assertThat(newcomer.isAlive()).isTrue();
  }

  @Test
  void aScheduledKillThatFailedIsNotRepeated() throws Exception {
    GcScheduler scheduler = scheduler(Duration.ofSeconds(2));
    Process stuck = cgroups.job("", job);
    cgroups.freeze(stuck);
    CompletableFuture<Result> done = scheduleKill(scheduler, job);
    assertThat(prune(scheduler).reason()).isEqualTo(Reason.UNKILLABLE);
    cgroups.thaw();
    stuck.waitFor();
    Process newcomer = cgroups.job("", job);
    assertThat(prune(scheduler).reason()).isEqualTo(Reason.LIVE);
    assertThat(newcomer.isAlive()).isTrue();
    assertThat(done).isNotDone();
  }

  @Test
  void aDeadlineEndsWhenRmHasTakenItsSandboxAndCgroup() throws Exception {
    rig.sandbox("work/b");
    rig.gc("schedule", "work/b", "--in", "2d", "--cgroup", job).exits(0);
    rig.gc("rm", "work/b", "--cgroup", job).exits(0);
    assertThat(rig.gc("pending", "--json").rows("pending")).isEmpty();
  }

  @Test
  void schedulingWithAMistypedCgroupWarns() throws Exception {
    Path typo = job.resolveSibling("jbo");
    assertThat(rig.gc("schedule", sandbox, "--in", "1h", "--cgroup", typo).exits(0).err())
        .contains(typo + " does not exist");
  }

  @Test
  void aRemovalThatFailsAfterTheKillTellsOfIt() throws Exception {
    cgroups.job("", job);
    Path config =
        rig.file(
            "gc.toml",
            "[[root]]\npath = '%s'\nmax-count = 9\nbefore-delete = 'false'"
                .formatted(rig.path("work")));

    assertThat(rm.with("--kill", "--config=" + config).run("work/a").exits(1).out())
        .contains("been killed");
  }
}
