package sandboxgc.cli.internal.output;

import java.time.Duration;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import sandboxgc.internal.model.Durations;

/** Moments for people. */
public final class Times {
  private Times() {}

  /** Returns "in 2d3h" or "5m ago". */
  public static String relative(Instant time, Instant now) {
    Duration ahead = Duration.between(now, time);
    String amount = Durations.format(ahead.abs().plusMillis(500).truncatedTo(ChronoUnit.SECONDS));
    return ahead.isNegative() ? amount + " ago" : "in " + amount;
  }

  public static String exact(Instant time) {
    return time.truncatedTo(ChronoUnit.SECONDS).toString();
  }

  public static String both(Instant time, Instant now) {
    return exact(time) + " (" + relative(time, now) + ")";
  }
}
