package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static sandboxgc.it.rig.CgroupRig.BURN;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.ledger.CgroupNotes.Note;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Rig;

/** Cgroups that cannot be removed. The v1 freezer stands in for a dead filesystem. */
class CgroupQuarantineTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private static final Options BRIEF = Options.builder().timeout(Duration.ofSeconds(1)).build();

  private Path slot;
  private Process stuck;
  private Result first;

  @BeforeEach
  void quarantineASlot() throws Exception {
    slot = cgroups.create("slot1");
    stuck = cgroups.job(BURN, slot);
    cgroups.freeze(stuck);
    first = cgroups.reap(slot, true, BRIEF);
  }

  private void release() throws Exception {
    cgroups.thaw();
    stuck.waitFor();
  }

  private List<Result> retry() {
    return cgroups.service().retryQuarantined(Options.builder().build()).results();
  }

  private CgroupNotes notes() {
    return cgroups.node().ledgers().create().cgroups();
  }

  /** HTCondor billed a job of 10 seconds for 170,000. */
  @Test
  void theNextJobDoesNotInheritAnUnkillableCgroup() throws Exception {
    assertThat(first.reason()).isEqualTo(Reason.UNKILLABLE);
    assertThat(first.pids()).containsExactly((int) stuck.pid());
    assertThat(first.detail())
        .containsPattern("pid " + stuck.pid() + " \\(sleep\\), state D, wait channel \\w+");
    assertThat(first.usage().cpuUsec()).isPositive();
    Path next = cgroups.create("slot1");
    assertThat(next).isNotEqualTo(slot);
    assertThat(cgroups.service().usage(BytePath.of(next)).usage().cpuUsec()).isZero();
  }

  @Test
  void eachOfManyStuckProcessesIsNamed() throws Exception {
    for (int i = 0; i < 24; i++) {
      cgroups.freeze(cgroups.job("", slot));
    }
    Result result = cgroups.reap(slot, true, BRIEF);
    assertThat(result.pids())
        .hasSize(25)
        .allSatisfy(pid -> assertThat(result.detail()).containsPattern(" " + pid + "\\b"));
  }

  @Test
  void aQuarantinedCgroupShowsInStatusAndTheMetricsUntilItIsRemoved() throws Exception {
    rig.environment.put("SANDBOX_GC_METRICS_FILE", rig.path("gc.prom").toString());
    rig.gc("cgroup", "reap", "--quarantined").exits(1);
    assertThat(rig.path("gc.prom"))
        .content()
        .containsPattern("(?m)^sandbox_gc_quarantined_cgroups 1");
    assertThat((String) rig.gc("status", "--json").row("quarantined", slot).get("detail"))
        .contains("pid " + stuck.pid(), "state D");
    release();
    rig.gc("cgroup", "reap", "--quarantined").exits(0);
    assertThat(slot).doesNotExist();
    assertThat(rig.path("gc.prom"))
        .content()
        .containsPattern("(?m)^sandbox_gc_quarantined_cgroups 0");
  }

  @Test
  void retriesOfAQuarantinedCgroupBackOff() throws Exception {
    for (int minutes : List.of(1, 2, 4)) {
      cgroups.pass(Duration.ofMinutes(minutes).minusSeconds(1));
      assertThat(retry()).isEmpty();
      cgroups.pass(Duration.ofSeconds(1));
      assertThat(retry()).extracting(Result::reason).containsExactly(Reason.LIVE);
    }
    release();
    cgroups.pass(Duration.ofMinutes(8));
    assertThat(retry()).extracting(Result::outcome).containsExactly(Outcome.REMOVED);
    assertThat(notes().all(CgroupNotes.Kind.QUARANTINED)).isEmpty();
  }

  @Test
  void aRetryNeverKills() throws Exception {
    release();
    Process newcomer = cgroups.job("", slot);
    assertThat(cgroups.service().reapQuarantined(BRIEF).results())
        .extracting(Result::outcome)
        .containsExactly(Outcome.KEPT);
    assertThat(newcomer.isAlive()).isTrue();
  }

  @Test
  void anEntryWhoseNameIsReusedIsDroppedAtOnce() throws Exception {
    release();
    Files.delete(slot);
    Files.createDirectory(slot);
    assertDropped();
  }

  @Test
  void anEntryFromAnotherBootIsDroppedWhateverItsPathIsNow() throws Exception {
    release();
    Note note = notes().all(CgroupNotes.Kind.QUARANTINED).get(0);
    Path link = Files.createSymbolicLink(rig.path("link"), slot);
    for (Path path : List.of(slot, link, rig.guard(rig.dir("plain")))) {
      String identity = note.identity().replaceFirst("[^/]+", "earlier");
      notes()
          .put(
              CgroupNotes.Kind.QUARANTINED,
              new Note(BytePath.of(path), identity, note.since(), 1, note.retry(), ""));
    }
    assertDropped();
  }

  private void assertDropped() {
    assertThat(cgroups.service().quarantined()).isEmpty();
    assertThat(retry()).extracting(Result::outcome).containsOnly(Outcome.ABSENT);
    assertThat(notes().all(CgroupNotes.Kind.QUARANTINED)).isEmpty();
    assertThat(slot).exists();
  }
}
