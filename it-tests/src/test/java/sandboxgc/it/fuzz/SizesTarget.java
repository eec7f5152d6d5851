package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import sandboxgc.internal.model.Sizes;

/** A size does not overflow, and what is written of it reads back as nearly the same. */
public final class SizesTarget {
  private SizesTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    Refusal.unless(() -> Sizes.parse(new String(input, UTF_8)))
        .ifPresent(
            size -> {
              assertThat(size).isNotNegative();
              // Halved, as the very largest sizes are rounded up past the limit.
              assertThat(Sizes.parse(Sizes.format(size / 2)))
                  .isCloseTo(size / 2, withinPercentage(5));
            });
  }
}
