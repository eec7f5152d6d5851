package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static sandboxgc.it.rig.CgroupRig.BURN;
import static sandboxgc.it.rig.CgroupRig.Kind.FREEZER;
import static sandboxgc.it.rig.CgroupRig.Kind.V2;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.CgroupRig.Kind;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.SandboxGc;

/** Killing and removing cgroups, and what is never reaped. */
class CgroupReapTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  @ParameterizedTest
  @EnumSource
  void aPopulatedCgroupIsKeptWholeWithoutKill(Kind kind) throws Exception {
    Path idle = cgroups.make(kind, "job/idle");
    Process task = cgroups.job("", cgroups.make(kind, "job/step/task"));
    Result result = cgroups.reap(idle.getParent(), false);
    assertThat(result.reason()).isEqualTo(Reason.LIVE);
    assertThat(result.pids()).containsExactly((int) task.pid());
    assertThat(task.isAlive()).isTrue();
    assertThat(idle).exists();
  }

  /** Only v2 has cgroup.kill, and of the v1 hierarchies only the freezer can freeze. */
  @ParameterizedTest
  @EnumSource
  void aJobThatKeepsForkingIsKilledAndItsNeighbourIsNot(Kind kind) throws Exception {
    Process neighbour = cgroups.job("", cgroups.make(kind, "job2"));
    Path step = cgroups.make(kind, "job/step");
    rig.file("relay", "sh relay &");
    Process task =
        cgroups.job(
            "for i in $(seq 40); do sleep 600 & done\n"
                + "for i in 1 2 3; do while :; do sleep 0.1 & sleep 0.002; done & done\nsh relay",
            step);
    assertThat(cgroups.reap(step.getParent(), true).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(task.waitFor()).isEqualTo(137);
    assertThat(step.getParent()).doesNotExist();
    assertThat(neighbour.isAlive()).isTrue();
  }

  @Test
  void aChildThatTheJobFrozeIsThawedSoThatItDies() throws Exception {
    cgroups.freeze(cgroups.job("", cgroups.make(FREEZER, "ice")));
    assertThat(cgroups.reap(cgroups.top(FREEZER).resolve("ice"), true).outcome())
        .isEqualTo(Outcome.REMOVED);
    Path inner = cgroups.make(FREEZER, "job/inner");
    cgroups.job("", inner);
    Files.writeString(inner.resolve("freezer.state"), "FROZEN");
    assertThat(cgroups.reap(inner.getParent(), true).outcome()).isEqualTo(Outcome.REMOVED);
  }

  @Test
  void aCgroupThatStaysIsNeverLeftFrozen() throws Exception {
    Path inner = cgroups.make(FREEZER, "ice/job");
    cgroups.job("", inner);
    cgroups.freeze(rig.holder(""));
    Options brief = Options.builder().timeout(Duration.ofSeconds(1)).build();
    assertThat(cgroups.reap(inner, true, brief).reason()).isEqualTo(Reason.UNKILLABLE);
    assertThat(inner.resolve("freezer.self_freezing")).hasContent("0");
  }

  @ParameterizedTest
  @ValueSource(strings = {"job", "job/threads"})
  void threadedCgroupsAreSeenAndReaped(String doomed) throws Exception {
    Path threads = cgroups.make(V2, "job/threads");
    Files.writeString(threads.resolve("cgroup.type"), "threaded");
    Process task = cgroups.job("", threads);
    Path cgroup = cgroups.top(V2).resolve(doomed);
    assertThat(cgroups.reap(cgroup, false).pids()).containsExactly((int) task.pid());
    assertThat(cgroups.reap(cgroup, true).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(task.waitFor()).isEqualTo(137);
  }

  @Test
  void aDryRunKillsAndRemovesNothing() throws Exception {
    Path job = cgroups.make(V2, "job");
    Process task = cgroups.job("", job);
    assertThat(cgroups.reap(job, true, Options.builder().dryRun(true).build()).outcome())
        .isEqualTo(Outcome.WOULD_REMOVE);
    assertThat(task.isAlive()).isTrue();
    assertThat(rig.path("state")).doesNotExist();
  }

  @Test
  void finalUsageIsInTheReportAndTheHistoryForInnerCgroupsToo() throws Exception {
    Path step = cgroups.make(V2, "job/step");
    cgroups.job(BURN, step);
    Run report =
        rig.gc("cgroup", "reap", "--json", "--kill", step.getParent(), step, step + "/").exits(0);
    Run history = rig.gc("history", "--json").exits(0);
    for (Path cgroup : List.of(step, step.getParent())) {
      Map<?, ?> usage = (Map<?, ?>) report.row("cgroups", cgroup).get("usage");
      assertThat((Long) usage.get("cpu_usec")).isGreaterThan(5000);
      assertThat(history.row("history", cgroup)).containsEntry("usage", usage);
    }
  }

  @Test
  void aCgroupWithoutFiguresGetsNoLineForThem() throws Exception {
    Run run = rig.gc("cgroup", "reap", cgroups.make(FREEZER, "job").toString()).exits(0);
    assertThat(run.out().lines()).isNotEmpty().noneMatch(String::isBlank);
  }

  @Test
  void ofTwoCollectorsOnlyOneReportsTheFinalUsage() throws Exception {
    List<BytePath> jobs = new ArrayList<>();
    for (int i = 0; i < 200; i++) {
      jobs.add(BytePath.of(cgroups.make(V2, "job" + i)));
    }
    Options options = Options.builder().build();
    try (Cgroups one = SandboxGc.cgroups();
        Cgroups other = SandboxGc.cgroups()) {
      CompletableFuture<Report> first =
          CompletableFuture.supplyAsync(() -> one.reap(jobs, false, options));
      List<Result> all = new ArrayList<>(other.reap(jobs, false, options).results());
      all.addAll(first.get().results());
      assertThat(all).extracting(Result::outcome).isSubsetOf(Outcome.REMOVED, Outcome.ABSENT);
      assertThat(all)
          .filteredOn(row -> row.usage() != null)
          .extracting(Result::path)
          .containsExactlyInAnyOrderElementsOf(jobs);
    }
  }

  /** A child that outlives SIGKILL for a while lets the test be quicker, as systemd is. */
  @Test
  void aKilledCgroupThatItsManagerRemovesFirstIsReportedOnceWithItsUsage() throws Exception {
    Path job = cgroups.make(V2, "job.scope");
    Process stuck = cgroups.job(BURN, job);
    cgroups.freeze(stuck);
    Process witness = cgroups.job("", job);

    Process collector = rig.start(rig.command("cgroup", "reap", "--json", "--kill", job));
    witness.waitFor();
    rig.sh("kill -STOP " + collector.pid());
    CompletableFuture<Result> second = CompletableFuture.supplyAsync(() -> cgroups.reap(job, true));
    cgroups.thaw();
    stuck.waitFor();
    Rig.until(() -> job.toFile().delete() || !Files.exists(job));
    rig.sh("kill -CONT " + collector.pid());

    Map<String, Object> row = rig.finish(collector).exits(0).row("cgroups", job);
    assertThat(row).containsEntry("outcome", "removed");
    assertThat((Long) ((Map<?, ?>) row.get("usage")).get("cpu_usec")).isGreaterThan(5000);
    assertThat(second.get().outcome()).isEqualTo(Outcome.ABSENT);
  }

  @Test
  void aLockThatAnAgentHoldsOnACgroupDoesNotKeepIt() throws Exception {
    Path job = cgroups.make(V2, "job");
    rig.holder("exec 9<" + job + "; flock 9");
    assertThat(cgroups.reap(job, false).outcome()).isEqualTo(Outcome.REMOVED);
  }

  @Test
  void anActiveSliceIsLeftToSystemdAndDoesNotKeepItsSandbox() throws Exception {
    Path active = cgroups.make(V2, "active.slice");
    Files.setAttribute(active, "user:invocation_id", new byte[32]);
    assertThat(cgroups.reap(active, false).detail()).contains("systemctl stop active.slice");
    rig.sandbox("work/a");
    new Rm(rig).with("--cgroup", active.toString()).removes("work/a");
    assertThat(active).exists();
    assertThat(cgroups.reap(cgroups.make(V2, "leaked.slice"), false).outcome())
        .isEqualTo(Outcome.REMOVED);
  }

  @Test
  void aDryRunDoesNotPromiseToRemoveAnActiveSliceThatHasProcesses() throws Exception {
    Path active = cgroups.make(V2, "active.slice");
    Files.setAttribute(active, "user:invocation_id", new byte[32]);
    cgroups.job("", active);
    for (boolean dryRun : List.of(true, false)) {
      Options options = Options.builder().dryRun(dryRun).build();
      assertThat(cgroups.service().reap(List.of(BytePath.of(active)), true, options).results())
          .extracting(Result::reason)
          .containsExactly(Reason.EXCLUDED);
    }
  }

  @Test
  void whatIsNotACgroupIsRefusedBeforeAnythingIsTouched() throws Exception {
    Path job = cgroups.make(V2, "job");
    Path fake = rig.guard(rig.file("fake/cgroup.procs", "").getParent());
    for (Object bad :
        List.of(fake, job + "/cgroup.procs", job + "/..", job + "/.", "", rig.path("none"))) {
      List<BytePath> paths = List.of(BytePath.of(job), BytePath.of(bad.toString()));
      assertThatThrownBy(() -> cgroups.service().reap(paths, true, Options.builder().build()))
          .isInstanceOf(RefusedException.class);
    }
    assertThat(job).exists();
  }

  @ParameterizedTest
  @CsvSource({
    "V2, '', root of its hierarchy",
    "CPUACCT, '', root of its hierarchy",
    "V2, system.slice, top-level unit",
    "V2, init.scope/, top-level unit"
  })
  void aRootAndSystemdsTopLevelAreRefused(Kind kind, String name, String why) throws Exception {
    Process bystander = cgroups.job("", cgroups.make(kind, name));
    assertThat(cgroups.inOwnNamespace(kind, "$gc cgroup reap --kill cg/" + name).exits(2).err())
        .contains(why);
    assertThat(bystander.isAlive()).isTrue();
  }

  @Test
  void aCgroupThatHoldsPidOneIsRefused() throws Exception {
    cgroups.make(V2, "job/init");
    cgroups.make(V2, "collector");
    rig.file(
        "init",
        "echo 0 > cg/job/init/cgroup.procs\n(echo 0 > cg/collector/cgroup.procs; $gc cgroup reap --kill cg/job)\nexit");
    Run run = cgroups.inOwnNamespace(V2, "unshare --pid --fork --mount-proc sh -e init");
    assertThat(run.exits(2).err()).contains("holds pid 1");
  }

  @Test
  void aCgroupThatHoldsTheCollectorIsRefused() throws Exception {
    cgroups.make(V2, "job/epilogue");
    Run run =
        cgroups.inOwnNamespace(
            V2, "echo 0 > cg/job/epilogue/cgroup.procs; $gc cgroup reap --kill cg/job");
    assertThat(run.exits(2).err()).contains("the collector itself");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "a/b", "../x", "two\nlines"})
  void createRefusesANameThatIsNotOneComponent(String name) throws Exception {
    BytePath parent = BytePath.of(cgroups.top(V2));
    assertThatThrownBy(() -> cgroups.service().create(parent, name))
        .isInstanceOf(RefusedException.class);
  }
}
