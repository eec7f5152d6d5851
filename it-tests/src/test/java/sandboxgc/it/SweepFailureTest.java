package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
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
