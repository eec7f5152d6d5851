package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** A removal that fails part-way has still cost a sandbox. */
class SweepFailureTest {
  @RegisterExtension final Rig rig = new Rig();

  private Path oldest;

  @BeforeEach
  void makeThreeSandboxes() throws Exception {
    Disk.mount(rig, "ext4", "disk");
    oldest = rig.age(rig.sandbox("disk/work/a"), ofDays(30));
    rig.guard(rig.age(rig.sandbox("disk/work/b"), ofDays(20)));
    rig.guard(rig.age(rig.sandbox("disk/work/c"), ofDays(10)));
  }

  /** A removal that has freed nothing also stops the next sweep. */
  @ParameterizedTest
  @CsvSource({"1K, 1", "8M, 2"})
  void pressureGivesUpAfterThreeHalfDeletedSandboxes(String immutable, int sweeps)
      throws Exception {
    rig.sh(
        "cd disk; for n in 1 2 3 4 5; do mkdir -p full/$n; head -c 512K /dev/urandom >full/$n/log; head -c "
            + immutable
            + " /dev/urandom >full/$n/kept; chattr +i full/$n/kept; done; sync -f .");
    List<String> command = rig.command("sweep", "disk/full", "--min-age", "0s");
    command.addAll(List.of("--min-free", "320M", "--target-free", "320M"));

    for (int i = 0; i < sweeps; i++) {
      assertThat(rig.finish(rig.start(command)).exits(1).err()).contains("stopped, since");
    }

    assertThat(rig.names("disk/full")).filteredOn(name -> name.length() == 1).hasSize(2);
  }

  @Test
  void oneUndeletableSandboxDoesNotStopPressure() throws Exception {
    rig.tmpfs("small", "size=100m");
    rig.sh(
        "cd small; mkdir 0; fallocate -l 80M 0/kept; chattr +i 0/kept;"
            + " for n in 1 2 3 4 5; do sleep 0.05; mkdir $n; fallocate -l 2M $n/log; done");

    rig.gc("sweep", "small", "--min-age", "0s", "--high", "85%", "--low", "83%").exits(1);

    assertThat(rig.names("small")).filteredOn(name -> name.length() == 1).containsExactly("5");
  }

  @Test
  void aShortfallNamesTheTrashThatTheSweepLeft() throws Exception {
    rig.tmpfs("small", "size=10m");
    rig.sh("cd small; mkdir a; fallocate -l 8M a/kept; touch a/log; chattr +i a/kept");

    assertThat(
            rig.gc("sweep", "small", "--min-age", "0s", "--high", "50%", "--low", "10%")
                .exits(1)
                .err())
        .contains("(8.0 MiB, root, immutable)")
        .doesNotContain("outside the sandboxes");
  }

  /** In an append-only root, a sandbox cannot become trash and is emptied in place. */
  @ParameterizedTest
  @CsvSource({
    "+i a/stdout, --max-count 2",
    "+a ., --max-count 2",
    "+i a/stdout, --older-than 25d --max-count 2",
    "+i a/stdout, --older-than 7d --max-removals 1",
    "+i a/stdout, --older-than 25d --max-count 0 --max-removals 1"
  })
  void aRemovalThatFailsMidwayCountsTowardsTheBudgetAndMaxRemovals(String flag, String policy)
      throws Exception {
    rig.sh("cd disk/work; chattr " + flag);
    List<String> command = rig.command("sweep", "--json", "disk/work");
    command.addAll(List.of(policy.split(" ", -1)));

    Run run = rig.finish(rig.start(command)).exits(1);

    assertThat(run.verdict(oldest)).isEqualTo("failed/immutable");
    assertThat(run.json("totals", "kept")).isEqualTo(2L);
  }
}
