package sandboxgc.it.schedule;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcService;
import sandboxgc.Lease;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.SandboxGc;

/** Leases, through the library. */
class LeaseTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private volatile Instant now = Instant.now();
  private GcService gc;
  private Lease.Terms terms;
  private Path parent;
  private Path sandbox;

  @BeforeEach
  void open() throws Exception {
    gc = service(true);
    parent = cgroups.top(CgroupRig.Kind.V2);
    sandbox = rig.path("work/job");
    terms =
        Lease.Terms.in(BytePath.of(rig.dir("work")))
            .withName(BytePath.of("job"))
            .withCgroupParent(BytePath.of(parent));
  }

  private GcService service(boolean partialView) {
    GcService service =
        SandboxGc.service()
            .stateDirectory(rig.path("state"))
            .options(Options.builder().timeout(Duration.ofSeconds(5)).build())
            .clock(() -> now)
            .partialView(partialView)
            .build();
    rig.afterwards(service);
    return service;
  }

  private static Path cgroupOf(Lease lease) {
    return Path.of(lease.cgroup().text());
  }

  private void assertNothingIsLeft() throws Exception {
    assertThat(rig.names("work")).isEmpty();
    assertThat(parent.toFile().listFiles(File::isDirectory)).isEmpty();
    assertThat(gc.leases()).isEmpty();
    assertThat(gc.pending()).isEmpty();
  }

  @Test
  void theDeadlineOfAPartCanBeCancelledWhileTheLeaseStands() throws Exception {
    gc.lease(terms);
    BytePath part = BytePath.of(rig.sandbox("work/job/part"));
    gc.schedule(List.of(part), Duration.ofSeconds(1));

    assertThat(gc.unschedule(part).detail()).endsWith("which is leased");
    now = now.plusSeconds(60);
    gc.prune(Duration.ZERO);

    assertThat(rig.names("work/job")).containsExactly("part");
    assertThat(gc.leases()).hasSize(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {":", "mv work/job results"})
  void aLeaseThatHasLapsedDoesNotGetTheAnswerOfAnEarlierRelease(String job) throws Exception {
    Lease first = gc.lease(terms);
    rig.sh(job);
    gc.release(first, Duration.ZERO);
    Lease second =
        gc.lease(
            terms.withKey("second").withTtl(Duration.ofSeconds(1)).withKeep(Duration.ofDays(1)));
    now = now.plusSeconds(60);
    gc.prune(Duration.ZERO);

    assertThatThrownBy(() -> gc.release(second, Duration.ZERO))
        .hasMessageContaining("has no lease");
    assertThat(sandbox).exists();
  }

  @Test
  void explainGivesTheDeadlineOfAPartOfALeasedSandbox() throws Exception {
    gc.lease(terms);
    rig.gc("schedule", rig.dir("work/job/part"), "--in", "1h").exits(0);

    String out =
        rig.gc("explain", "work/job/part", "--root=work", "--older-than=30d").exits(0).out();

    assertThat(out).containsPattern("removal +after 2");
  }

  @Test
  void aSweepTakesWhatIsDueInALeasedSandboxAsAPruneWould() throws Exception {
    gc.lease(terms);
    rig.dir("work/job/kept");
    rig.gc("schedule", rig.dir("work/job/due"), "--in", "0s").exits(0);

    rig.gc("sweep", "work", "--older-than", "0s").exits(0);

    assertThat(rig.names("work/job")).containsExactly("kept");
  }

  @Test
  void aLeaseFollowsTheRenameOfItsRoot() throws Exception {
    gc.lease(terms);
    rig.sh("mv work renamed");

    rig.gc("sweep", "renamed", "--older-than", "0s").exits(0);

    assertThat(rig.names("renamed")).containsExactly("job");
  }

  @Test
  void theDeadlineOfAReleasedSandboxSaysWhatKeptIt() throws Exception {
    Lease lease = gc.lease(terms);
    rig.file("work/job/.gc-keep", "");

    gc.release(lease, Duration.ZERO);

    assertThat(gc.pending()).extracting("reason").containsExactly(Reason.PINNED);
  }

  @Test
  void anIdleLeasedSandboxIsLiveByEveryWayIn() throws Exception {
    Lease lease = gc.lease(terms);
    rig.guardMount(rig.bind(rig.volume("data"), "work/job/data"));
    List<BytePath> path = List.of(lease.path());
    Options options = Options.builder().build();
    gc.schedule(path, ZERO);
    now = now.plus(ofDays(30));

    assertThat(
            List.of(
                gc.collect(path, options),
                gc.collect(path, options.toBuilder().force(true).build()),
                gc.collect(rig.path("work")),
                gc.collect(rig.bind(rig.path("work"), "alias").resolve("job")),
                gc.unmount(path, options),
                gc.sweep(Root.at(terms.root()).olderThan(ofHours(1)).build()).report()))
        .allSatisfy(
            report ->
                assertThat(report.results())
                    .extracting(Result::reason)
                    .containsExactly(Reason.LIVE));
    assertThat(gc.explain(lease.path()).verdict().reason()).isEqualTo(Reason.LIVE);
    assertThat(gc.prune(ofDays(365)).results()).isEmpty();
    assertThat(gc.unschedule(lease.path()).reusable()).isFalse();
    assertThat(gc.pending()).isEmpty();
    assertThat(service(true).leases()).containsExactly(lease);
  }

  @ParameterizedTest
  @CsvSource({"7, 0, false", "7, 1, false", "1, 7, false", "7, 0, true"})
  void theLaterOfADeadlineAndTheTimeToKeepHolds(int deadline, int keep, boolean isRenewed)
      throws Exception {
    Lease lease = gc.lease(terms);
    rig.bind(rig.volume("data"), "work/job/data");
    gc.schedule(List.of(lease.path()), ofDays(deadline));
    if (isRenewed) {
      gc.renew(lease, ofDays(30));
    }

    assertThat(gc.release(lease, ofDays(keep)).outcome()).isEqualTo(Outcome.UNMOUNTED);

    assertThat(gc.pending()).extracting(Deadline::due).containsExactly(now.plus(ofDays(7)));
  }

  @Test
  void aTimeToLiveIsNoDeadline() throws Exception {
    Lease lease = gc.lease(terms.withTtl(ofDays(7)));
    gc.renew(lease, ofDays(1));

    gc.release(lease, ZERO);

    assertNothingIsLeft();
  }

  @Test
  void onlyTheSameKeyGetsTheSameName() throws Exception {
    Lease lease = gc.lease(terms);
    Path other = rig.guard(rig.sandbox("work/other"));

    assertThat(gc.lease(terms)).isEqualTo(lease);
    for (Lease.Terms taken :
        List.of(
            terms.withKey("next"), terms.withName(BytePath.of(other.getFileName().toString())))) {
      assertThatThrownBy(() -> gc.lease(taken)).isInstanceOf(Lease.NameTakenException.class);
    }
    for (String name : List.of("", "..", "a/b", ".gc-pause")) {
      assertThatThrownBy(() -> gc.lease(terms.withName(BytePath.of(name))))
          .hasMessageContaining("cannot name a sandbox");
    }
    assertThat(parent.toFile().listFiles(File::isDirectory)).hasSize(1);
  }

  @Test
  void itIsDueOnceItsHolderHasEndedAndItsCgroupIsEmpty() throws Exception {
    Process agent = rig.holder(":");
    Lease lease = gc.lease(terms.withPid(agent.pid()));
    rig.bind(rig.volume("data"), "work/job/data");
    Process job = lease.command("sh", "-c", "echo; exec sleep 600").start();
    assertThat(job.getInputStream().read()).isEqualTo('\n');
    agent.destroyForcibly().waitFor();

    assertThat(gc.prune(ofDays(1)).results()).isEmpty();
    assertThat(gc.leases()).containsExactly(lease);
    assertThat(job.isAlive()).isTrue();

    job.destroyForcibly().waitFor();
    Lease next = gc.lease(terms.withKey("next"));
    assertThat(next.cgroup()).isNotEqualTo(lease.cgroup());
    assertThat(rig.names("work/job")).isEmpty();
    gc.release(next, ZERO);
    assertNothingIsLeft();
  }

  @Test
  void aHolderWithTheSamePidAfterARebootIsAnother() throws Exception {
    gc.lease(terms);
    rig.file("boot_id", "another\n");
    String script = "mount --bind boot_id /proc/sys/kernel/random/boot_id; exec \"$@\"";
    List<String> prune = new ArrayList<>(List.of("unshare", "-m", "sh", "-ec", script, "sh"));
    prune.addAll(rig.command("prune", "--within", "0s"));

    rig.finish(rig.start(prune)).exits(0);
    assertThat(sandbox).doesNotExist();
  }

  @Test
  void itsTimeCanBeRenewed() throws Exception {
    Lease lease = gc.lease(terms.withTtl(ofHours(1)));
    gc.renew(lease, ofHours(3));
    now = now.plus(ofHours(2));
    assertThat(gc.prune(ofDays(1)).results()).isEmpty();

    now = now.plus(ofHours(2));
    assertThat(gc.prune(ZERO).count(Outcome.REMOVED)).isEqualTo(1);
    assertNothingIsLeft();
    assertThatThrownBy(() -> gc.renew(lease, ofHours(1))).hasMessageContaining("no lease");
  }

  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void aReleaseKillsTheJobAndTellsItsUsageInOneEvent(CgroupRig.Kind kind) throws Exception {
    parent = cgroups.top(kind);
    // An empty cgroup is proof enough, also where other processes are out of sight.
    gc = service(false);
    Lease lease = gc.lease(terms.withCgroupParent(BytePath.of(parent)));
    rig.file("work/job/out", "x");
    rig.bind(rig.volume("data"), "work/job/data");
    Process job = cgroups.job("cd work/job/data\n" + CgroupRig.BURN, cgroupOf(lease));

    Result result = gc.release(lease, ZERO);

    assertThat(result.outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(result.usage().cpuUsec()).isPositive();
    assertThat(result.bytes()).isPositive();
    assertThat(job.waitFor()).isEqualTo(137);
    assertThat(gc.history(lease.path(), 10))
        .extracting(event -> event.result().usage())
        .containsExactly(result.usage());
    assertThat(gc.release(lease, ZERO).usage()).isEqualTo(result.usage());
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aReleaseInADryRunLeavesTheLeaseForARealOne(int keptHours) throws Exception {
    Lease lease = gc.lease(terms);
    Process job = cgroups.job("cd work/job", cgroupOf(lease));
    Options dry = Options.builder().dryRun(true).build();
    try (GcService onTrial =
        SandboxGc.service()
            .stateDirectory(rig.path("state"))
            .partialView(true)
            .options(dry)
            .build()) {
      onTrial.release(lease, Duration.ofHours(keptHours));
    }
    assertThat(gc.leases()).hasSize(1);

    assertThat(gc.release(lease, ZERO).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(job.waitFor()).isEqualTo(137);
  }

  @ParameterizedTest(name = "paused: {0}")
  @ValueSource(booleans = {false, true})
  void whatIsKeptIsUnmountedAndHasADeadline(boolean paused) throws Exception {
    Lease lease = gc.lease(terms);
    Path log = rig.file("work/job/log", "x");
    Path mount = rig.bind(rig.volume("data"), "work/job/data");
    cgroups.job("cd work/job", cgroupOf(lease));
    if (paused) {
      rig.file("work/.gc-pause", "");
    }

    Result result = gc.release(lease, paused ? ZERO : ofDays(1));

    assertThat(result.outcome()).isEqualTo(paused ? Outcome.KEPT : Outcome.UNMOUNTED);
    assertThat(result.usage()).isNotNull();
    assertThat(result.bytes()).isPositive();
    assertThat(log).exists();
    assertThat(Kernel.mountPoints()).doesNotContain(BytePath.of(mount));
    assertThat(gc.pending())
        .extracting(Deadline::due)
        .containsExactly(paused ? now : now.plus(ofDays(1)));
    assertThatThrownBy(() -> gc.lease(terms)).isInstanceOf(Lease.NameTakenException.class);

    Files.deleteIfExists(rig.path("work/.gc-pause"));
    gc.prune(ofDays(1));
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void aReleaseLeavesWhatTheJobPutInItsSandboxsPlace(int days) throws Exception {
    Lease lease = gc.lease(terms);
    Files.delete(sandbox);
    rig.sandbox("work/job");
    rig.guardMount(rig.bind(rig.volume("data"), "work/job/data"));
    rig.guard(sandbox);

    assertThat(gc.release(lease, ofDays(days)).outcome()).isEqualTo(Outcome.ABSENT);
    assertThat(cgroupOf(lease)).doesNotExist();
  }

  @Test
  void aCollectorBetweenTheKillAndTheUnmountLeavesWhatIsToBeKept() throws Exception {
    Process agent = rig.holder(":");
    Lease lease = gc.lease(terms.withPid(agent.pid()));
    Path log = rig.file("work/job/log", "x");
    cgroups.job(":", cgroupOf(lease));
    agent.destroyForcibly().waitFor();
    Checkpoint beforeUnmount = new Checkpoint(1);
    rig.afterwards(beforeUnmount::open);
    GcService slow =
        SandboxGc.service().stateDirectory(rig.path("state")).veto(beforeUnmount).build();
    rig.afterwards(slow);
    var release = CompletableFuture.supplyAsync(() -> slow.release(lease, ofDays(1)));
    beforeUnmount.awaitArrival();

    assertThat(gc.prune(ZERO).results()).isEmpty();
    beforeUnmount.open();
    assertThat(release.get().outcome()).isEqualTo(Outcome.UNMOUNTED);
    assertThat(log).exists();
  }

  @Test
  void aJobThatCannotBeKilledIsQuarantinedAndKeepsItsSandbox() throws Exception {
    Lease lease = gc.lease(terms);
    Process job = cgroups.job("cd work/job", cgroupOf(lease));
    cgroups.freeze(job);

    assertThat(gc.release(lease, ZERO).reason()).isEqualTo(Reason.UNKILLABLE);
    assertThat(gc.status().quarantined()).hasSize(1);
    assertThat(sandbox).exists();

    cgroups.thaw();
    job.waitFor();
    gc.prune(ZERO);
    assertNothingIsLeft();
  }

  @Test
  void aSandboxIsNotReusableWhileItsDeadlinesCgroupHasAProcess() throws Exception {
    BytePath path = BytePath.of(rig.sandbox("work/job"));
    Path cgroup = cgroups.create("job");
    Process job = cgroups.job(":", cgroup);
    gc.schedule(List.of(path), ofDays(7), BytePath.of(cgroup), true);

    assertThat(gc.unschedule(path).reusable()).isFalse();
    assertThat(gc.pending()).extracting(Deadline::kill).containsExactly(true);

    job.destroyForcibly().waitFor();
    assertThat(gc.unschedule(path).reusable()).isTrue();
    assertThat(gc.pending()).isEmpty();
  }

  @Test
  void aLeaseIsRenewedOnAFullDisk() throws Exception {
    rig.tmpfs("state", "size=1m,mode=700");
    Lease lease = gc.lease(terms);
    rig.sh("cat /dev/zero >state/filler 2>/dev/null || :");

    Lease renewed = gc.renew(lease, Duration.ofDays(1));

    assertThat(gc.leases()).containsExactly(renewed);
  }

  @Test
  void aFullRootIsNoFaultOfTheRequest() throws Exception {
    rig.tmpfs("work", "nr_inodes=1");

    assertThatThrownBy(() -> gc.lease(terms))
        .isInstanceOf(UncheckedIOException.class)
        .hasMessageContaining("no space");
  }
}
