package sandboxgc.internal.watchdog;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class WorkerCountTest {
  private static final long SPELL = 50_000_000;

  private final WorkerCount count = new WorkerCount(8, 64, 2);

  private int after(int working, long microsPerStep, boolean remote) {
    count.follow(working, working * SPELL / (microsPerStep * 1000), SPELL, remote);
    return count.now();
  }

  @Test
  void slowStepsOnAShareAddWorkersUpToTheMostAndFastOnesTakeThemAway() {
    assertThat(List.of(after(8, 5000, true), after(64, 5000, true))).containsExactly(64, 64);
    assertThat(
            List.of(after(64, 9, true), after(32, 9, true), after(16, 9, true), after(8, 9, true)))
        .containsExactly(32, 16, 8, 8);
  }

  @Test
  void aLocalDiskMustStaySlowBeforeWorkersAreAdded() {
    assertThat(
            List.of(
                after(8, 1000, false),
                after(8, 9, false),
                after(8, 1000, false),
                after(8, 1000, false),
                after(8, 1000, false)))
        .containsExactly(8, 8, 8, 8, 40);
  }

  @Test
  void noneAreAddedWhileMostAreIdleOrStuck() {
    assertThat(List.of(after(3, 1000, true), after(0, 1000, true))).containsOnly(8);
  }

  @Test
  void workersThatWaitForTheCoresAddNoMore() {
    assertThat(List.of(after(8, 1000, true), after(40, 2500, true))).containsExactly(40, 40);
  }
}
