package sandboxgc.internal.policy;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.model.DiskUsage;

class PolicyTest {
  private static final Instant NOW = Instant.parse("2030-01-01T00:00:00Z");

  private static Policy policy(@Nullable Double headroom) {
    return Policy.of(Root.at(BytePath.ROOT).olderThan(ofDays(7)).headroom(headroom).build());
  }

  @Test
  void anMtimeInTheFutureCountsAsTheCtime() {
    FileStatus file =
        new FileStatus(
            1,
            1,
            0,
            1,
            0,
            0,
            0,
            Instant.EPOCH,
            NOW.plus(ofDays(1)),
            NOW.minus(ofDays(9)),
            Instant.EPOCH);

    assertThat(policy(null).lastUse(file, NOW)).isEqualTo(file.changed());
  }

  @Test
  void watermarksTripAboveHighAndRestAtLow() {
    Watermarks marks = new Watermarks(0.85, 0.75);

    assertThat(marks.isTripped(new DiskUsage(85, 100, 0, 0))).isFalse();
    assertThat(marks.isTripped(new DiskUsage(0, 0, 86, 100))).isTrue();
    assertThat(marks.needsRoom(new DiskUsage(75, 100, 76, 100))).isTrue();
    assertThat(marks.needsRoom(new DiskUsage(75, 100, 0, 0))).isFalse();
  }
}
