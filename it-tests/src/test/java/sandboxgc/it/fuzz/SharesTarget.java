package sandboxgc.it.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import sandboxgc.internal.model.Shares;

/** A share is at most the whole, and what is written of it reads back as nearly the same. */
public final class SharesTarget {
  private SharesTarget() {}

  public static void fuzzerTestOneInput(byte[] input) {
    Refusal.unless(() -> Shares.parse(new String(input, UTF_8)))
        .ifPresent(
            share -> {
              assertThat(share).isBetween(0.0, 1.0);
              assertThat(Shares.parse(Shares.format(share))).isCloseTo(share, within(0.000_501));
            });
  }
}
