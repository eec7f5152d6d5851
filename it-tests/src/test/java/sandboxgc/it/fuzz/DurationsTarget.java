package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import sandboxgc.internal.model.Durations;

/** A duration is in range, and what is written of it reads back as nearly the same. */
public final class DurationsTarget {
  private DurationsTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    Refusal.unless(() -> Durations.parse(new String(input, UTF_8)))
        .ifPresent(
            duration -> {
              assertThat(duration).isBetween(Duration.ZERO, Duration.ofDays(36_500));
              String written = Durations.format(duration);
              Duration read = Durations.parse(written);
              assertThat(read).isBetween(duration.dividedBy(2).minusMillis(1), duration);
              assertThat(Durations.format(read)).isEqualTo(written);
            });
  }
}
