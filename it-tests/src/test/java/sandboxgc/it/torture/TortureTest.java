package sandboxgc.it.torture;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatNoException;

import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TortureTest {
  @Test
  void disturbedRunsHarmNothingAndOneCalmRunFinishesTheJob() throws Exception {
    Counts counts = new Counts();
    Torture torture = new Torture();
    torture.rounds = 100;

    assertThat(torture.play(counts)).isEmpty();
    // Whether a kill strikes depends on which thread makes which call, so it may take more
    // processes.
    torture.rounds = 1;
    for (torture.seed = 120;
        torture.seed < 400 && counts.of("faults: processes killed by SIGKILL") == 0;
        torture.seed += Round.PROCESS_EVERY) {
      assertThat(torture.play(counts)).isEmpty();
    }

    assertThat(
            List.of(
                "changes: mount appeared",
                "changes: directory swapped for a link",
                "faults: host calls failed",
                "faults: processes killed by SIGKILL",
                "scene: kept alive by socket",
                "scene: kept alive by relative layers",
                "scene: kept by pin beneath a mount",
                "scene: rings of doomed sandboxes",
                "scene: mounts, doubled on a shared volume",
                "collectors: through view",
                "calm runs: prune",
                "calm runs: sweep",
                "calm runs: by a plan",
                "grace: trees found whole",
                "grace: trees restored",
                "rounds with a quota",
                "collectors: for a budget",
                "scene: companions, doomed",
                "scene: companions, kept",
                "outcomes, calm: kept/pinned",
                "outcomes, calm: kept/excluded",
                "outcomes, calm: kept/scheduled"))
        .allSatisfy(what -> assertThat(counts.of(what)).as(what).isPositive());
  }

  @Test
  void underAnyPolicyThePlanIsTheResultAlsoAfterAKill() throws Exception {
    Counts counts = new Counts();
    Torture torture = new Torture();
    torture.policy = true;
    torture.rounds = 80;

    assertThat(torture.play(counts)).isEmpty();
    assertThat(
            List.of(
                "faults: processes killed by SIGKILL",
                "faults: collectors cut off",
                "grace: trees restored",
                "policy: fates, delete for budget",
                "policy: fates, delete for deadline",
                "policy: fates, delete for pressure",
                "policy: fates, set-aside for age",
                "policy: fates, kept/excluded",
                "policy: fates, kept/exported",
                "policy: fates, kept/in-use",
                "policy: fates, kept/limit"))
        .allSatisfy(what -> assertThat(counts.of(what)).as(what).isPositive());
  }

  @Tag("slow")
  @ParameterizedTest
  @EnumSource(names = {"MOUNT_CHECK", "PROPAGATION_GUARD", "PINS"})
  void harmIsReportedOnceASafeguardIsTakenOut(Mutant mutant) throws Exception {
    Process run =
        mutant
            .torture("--seed=21", "--rounds=300", "--until-harm")
            .redirectErrorStream(true)
            .start();

    assertThat(new String(run.getInputStream().readAllBytes(), UTF_8)).contains("HARM with --seed");
    assertThat(run.waitFor()).isOne();
  }

  @ParameterizedTest
  @EnumSource
  void thePatchOfEveryMutantStillApplies(Mutant mutant) {
    assertThatNoException().isThrownBy(mutant::patchedSource);
  }
}
