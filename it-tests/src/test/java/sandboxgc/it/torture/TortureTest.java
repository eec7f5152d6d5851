package sandboxgc.it.torture;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TortureTest {
  @Test
  void stormsHarmNothingAndOneCalmRunFinishesTheJob() throws Exception {
    Counts counts = new Counts();

    assertThat(Torture.play(1, 120, counts)).isEmpty();

    assertThat(counts.of("meddling: mount appeared")).isPositive();
    assertThat(counts.of("meddling: directory swapped for a link")).isPositive();
    assertThat(counts.of("faults: host calls failed")).isPositive();
    assertThat(counts.of("faults: processes killed by SIGKILL")).isPositive();
  }

  @ParameterizedTest
  @EnumSource
  void harmIsReportedOnceASafeguardIsTakenOut(Mutant mutant) throws Exception {
    Process run = mutant.torture("--seed=41", "--rounds=19").redirectErrorStream(true).start();

    assertThat(new String(run.getInputStream().readAllBytes(), UTF_8)).contains("HARM with --seed");
    assertThat(run.waitFor()).isOne();
  }
}
