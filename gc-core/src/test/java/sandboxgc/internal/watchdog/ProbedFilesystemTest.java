package sandboxgc.internal.watchdog;

import static org.assertj.core.api.Assertions.assertThat;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyLong;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import java.time.Duration;
import org.junit.jupiter.api.Test;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.Probe;

class ProbedFilesystemTest {
  @Test
  void aProbeThatNeverEndsIsLookedUpAgainAfterAMinute() {
    Probe lost = mock(Probe.class);
    when(lost.await(anyLong())).thenReturn(Probe.State.WAITING);
    Probe next = mock(Probe.class);
    when(next.await(anyLong())).thenReturn(Probe.State.ANSWERED);
    Mounts mounts = mock(Mounts.class);
    when(mounts.probe(any(), any())).thenReturn(lost, next);
    ProbedFilesystem share = new ProbedFilesystem(mounts);

    for (int seconds : new int[] {1, 30}) {
      when(lost.age()).thenReturn(Duration.ofSeconds(seconds));
      assertThat(share.unanswered(null, Duration.ZERO, Heartbeat.UNWATCHED)).isSameAs(lost);
    }
    when(lost.age()).thenReturn(Duration.ofMinutes(2));
    assertThat(share.unanswered(null, Duration.ZERO, Heartbeat.UNWATCHED)).isNull();
  }
}
