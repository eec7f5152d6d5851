package sandboxgc.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static sandboxgc.it.rig.CgroupRig.BURN;
import static sandboxgc.it.rig.CgroupRig.Kind.CPUACCT;
import static sandboxgc.it.rig.CgroupRig.Kind.PIDS;
import static sandboxgc.it.rig.CgroupRig.Kind.V2;
import static sandboxgc.it.rig.CgroupRig.join;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.CgroupMonitor;
import sandboxgc.CgroupReading;
import sandboxgc.CgroupReading.State;
import sandboxgc.CgroupUsage;
import sandboxgc.Cgroups;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.it.rig.Actor;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.CgroupRig.Kind;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.SandboxGc;

/** A reading on the real kernel is complete and of the job's own cgroup, or there is none. */
class CgroupUsageTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private static final CgroupReading GONE = new CgroupReading(State.GONE, null);
  private final Cgroups api = SandboxGc.cgroups();

  private long cpu(Path cgroup) {
    return api.usage(BytePath.of(cgroup)).usage().cpuUsec();
  }

  /** Returns the pid of a zombie that has burnt CPU time in the cgroups. Its parent is outside. */
  private int zombie(Path... where) throws Exception {
    rig.file("job", join(where) + BURN + "\nuntil grep -q sleep /proc/$PPID/comm; do :; done");
    rig.holder("sh -e job & echo $! > pid");
    String pid = Files.readString(rig.path("pid")).strip();
    Rig.until(() -> Files.readString(Path.of("/proc", pid, "stat")).contains(") Z "));
    return Integer.parseInt(pid);
  }

  @ParameterizedTest
  @ValueSource(longs = {0, -1, (1L << 32) + 1})
  void aNumberTooLargeForAPidIsNotTruncatedToAPid(long number) {
    assertThatThrownBy(() -> api.usage(number))
        .isInstanceOf(RefusedException.class)
        .hasMessage(number + " is not a process id");
  }

  /** MESOS-2767. */
  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void usageIncludesExitedChildrenAndRemovedCgroups(Kind kind) throws Exception {
    Path step = cgroups.make(kind, "job/step");
    rig.sh(join(step) + BURN);
    long spent = cpu(step);
    Files.delete(step);
    Process idle = cgroups.job("", step.getParent());
    assertThat(spent).isGreaterThan(5000);
    assertThat(cpu(step.getParent())).isGreaterThanOrEqualTo(spent);
    CgroupUsage byPid = api.usage(idle.pid()).usage();
    assertThat(byPid.cpuUsec()).isBetween(spent, cpu(step.getParent()));
  }

  /** MESOS-8480. */
  @Test
  void aZombieIsNotGivenTheUsageOfTheRootCgroup() throws Exception {
    int pid = zombie(cgroups.make(CPUACCT, "job"));
    assertThat(Files.readString(Path.of("/proc/" + pid + "/cgroup")))
        .containsPattern("cpuacct[^:]*:/\n");
    assertThat(api.usage(pid)).isEqualTo(new CgroupReading(State.ROOT, null));
  }

  @Test
  void aZombieHasTheUsageOfItsV2CgroupButNeverOfANewOneWithThatName() throws Exception {
    Path job = cgroups.make(V2, "job");
    int pid = zombie(job);
    assertThat(api.usage(pid).usage().cpuUsec()).isBetween(5000L, cpu(job));
    Files.delete(job);
    cgroups.make(V2, "job");
    cgroups.make(V2, "job (deleted)");
    assertThat(api.usage(pid)).isEqualTo(GONE);
  }

  /** MESOS-434. */
  @Test
  void aSamplingLoopOutlivesAThousandExitingProcesses() throws Exception {
    Path job = cgroups.make(V2, "job");
    String script =
        "i=0; while [ $i -lt 1000 ]; do i=$((i+1)); sleep 0.001 & echo $!; wait; read _; done";
    Process spawner = new ProcessBuilder("sh", "-ec", join(job) + script).start();
    rig.afterwards(spawner::destroyForcibly);
    Set<State> seen = new HashSet<>();
    for (int i = 0; i < 1000; i++) {
      int pid = Integer.parseInt(spawner.inputReader(UTF_8).readLine());
      CgroupReading reading;
      do {
        reading = api.usage(pid);
        seen.add(reading.state());
        if (reading.state() == State.OK) {
          assertWhole(reading.usage());
        }
      } while (reading.state() != State.GONE);
      spawner.getOutputStream().write('\n');
      spawner.getOutputStream().flush();
    }
    assertThat(seen).contains(State.OK, State.GONE);
  }

  private static void assertWhole(CgroupUsage usage) {
    assertThat(new Long[] {usage.cpuUsec(), usage.cpuUserUsec(), usage.cpuSystemUsec()})
        .doesNotContainNull();
  }

  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void aCgroupThatIsBeingRemovedNeverGivesAPartialFigure(Kind kind) throws Exception {
    for (int i = 0; i < 300; i++) {
      Path job = cgroups.make(kind, "job");
      try (CgroupMonitor monitor = api.monitor(BytePath.of(job))) {
        CgroupReading reading = monitor.read();
        CompletableFuture<Boolean> removal = CompletableFuture.supplyAsync(job.toFile()::delete);
        for (; reading.state() == State.OK; reading = monitor.read()) {
          assertWhole(reading.usage());
          assertThat(removal.getNow(true)).isTrue();
        }
        assertThat(reading).isEqualTo(GONE);
        assertThat(removal.get()).isTrue();
      }
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void aMonitorOutlivesItsTaskAndIgnoresARecreatedName(Kind kind) throws Exception {
    Path job = cgroups.make(kind, "job");
    Process task = cgroups.job(BURN, job);
    try (CgroupMonitor byPid = api.monitor(task.pid());
        CgroupMonitor byPath = api.monitor(BytePath.of(job))) {
      task.destroyForcibly().waitFor();
      assertThat(byPid.read().usage().cpuUsec()).isBetween(5000L, cpu(job));
      Files.delete(job);
      cgroups.job("", cgroups.make(kind, "job"));
      assertThat(List.of(byPid.read(), byPath.read())).containsOnly(GONE);
    }
  }

  @Test
  void aZombieLeaderIsReadThroughItsLivingThreads() throws Exception {
    Path job = cgroups.make(CPUACCT, "job");
    rig.sh(join(job) + BURN);
    Process actor = Actor.start(rig, Actor.Hold.DESCRIPTOR_UNDER_ZOMBIE_LEADER, rig.file("f", ""));
    CgroupRig.move(actor.pid(), job);
    assertThat(api.usage(actor.pid()).usage().cpuUsec()).isBetween(5000L, cpu(job));
    assertThat(cgroups.reap(job, false).detail())
        .contains("pid " + actor.pid())
        .doesNotContain("state Z");
    assertThat(cgroups.reap(job, true).outcome()).isEqualTo(Outcome.REMOVED);
  }

  @ParameterizedTest
  @ValueSource(strings = {"a:b:c", "job (deleted)", "..x", ".hidden", " two  blanks "})
  void anAwkwardNameIsFoundByPidAndByPath(String name) throws Exception {
    cgroups.make(V2, "job");
    Path job = cgroups.make(V2, name);
    Process task = cgroups.job(BURN, job);
    assertThat(api.usage(task.pid()).usage().cpuUsec()).isBetween(5000L, cpu(job));
    assertThat(api.usage(BytePath.of(job + "//")).state()).isEqualTo(State.OK);
  }

  @Test
  void eachFigureComesFromTheHierarchyThatHasIt() throws Exception {
    Path v1 = cgroups.make(CPUACCT, "job");
    Path pids = cgroups.make(PIDS, "job");
    rig.sh(join(v1) + BURN);
    long spent = cpu(v1);
    Process task = cgroups.job("sleep 600 &", v1, pids, cgroups.make(V2, "job"));
    CgroupUsage usage = api.usage(task.pid()).usage();
    assertThat(usage.cpuUsec()).isGreaterThan(spent);
    assertThat(usage.tasks()).isEqualTo(2);
    assertThat(api.usage(BytePath.of(pids)).usage())
        .isEqualTo(new CgroupUsage(null, null, null, null, null, null, null, 2L, null, null));
  }

  @Test
  void theCommandPrintsAReadingOrSaysWhyThereIsNone() throws Exception {
    Path job =
        Path.of(
            rig.gc("cgroup", "create", cgroups.top(V2), "--name", "slot1").exits(0).out().strip());
    assertThat(rig.gc("cgroup", "usage", job).exits(0).out())
        .containsPattern("cpu +0.000 s")
        .contains("unknown");
    Run gone = rig.gc("cgroup", "usage", "--json", job + "x").exits(1);
    assertThat(gone.json("state")).isEqualTo("gone");
    assertThat(gone.json("usage")).isNull();
    assertThat(cgroups.inOwnNamespace(V2, "$gc cgroup usage --json cg").exits(1).json("state"))
        .isEqualTo("root");
  }
}
