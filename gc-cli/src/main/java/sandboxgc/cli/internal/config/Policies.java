package sandboxgc.cli.internal.config;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import sandboxgc.Options;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.model.Shares;
import sandboxgc.internal.policy.AgeLimit;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.policy.Watermarks;

/** Turns settings into gc-core's values, and finds the keys that do not go together. */
final class Policies {
  private Policies() {}

  static Options.Builder options(Settings settings) {
    Options.Builder options =
        Options.builder()
            .dryRun(settings.isOn(Keys.DRY_RUN))
            .lazy(settings.isOn(Keys.LAZY))
            .clearImmutable(settings.isOn(Keys.CLEAR_IMMUTABLE))
            .countBytes(settings.isOn(Keys.BYTES));
    settings.all(Keys.TIMEOUT).forEach(options::timeout);
    settings.all(Keys.THREADS).forEach(threads -> options.threads(threads.intValue()));
    settings.all(Keys.RATE).forEach(options::rate);
    return options;
  }

  static Layout layout(Settings settings) {
    String name = settings.get(Keys.LAYOUT, "plain");
    return Layout.all(settings.isOn(Keys.TRUST_PROCESSES)).stream()
        .filter(layout -> layout.name().equals(name))
        .findAny()
        .orElseThrow();
  }

  static Policy policy(Settings settings) {
    Duration olderThan = settings.get(Keys.OLDER_THAN);
    Double high = settings.get(Keys.HIGH);
    Double low = settings.get(Keys.LOW);
    return new Policy(
        settings.all(Keys.MATCH),
        settings.all(Keys.EXCLUDE),
        olderThan == null ? null : new AgeLimit(olderThan, settings.get(Keys.HEADROOM)),
        settings.get(Keys.AGE_BY, "tree").equals("tree"),
        settings.isOn(Keys.TRUST_MTIME),
        high == null || low == null || low > high ? null : new Watermarks(high, low),
        settings.get(Keys.MAX_SIZE),
        settings.get(Keys.MAX_COUNT),
        settings.get(Keys.MIN_AGE, Duration.ofMinutes(10)),
        settings.get(Keys.MAX_REMOVALS));
  }

  /** Returns a fault for each key that is set without its partner. */
  static List<String> gaps(Settings settings) {
    List<String> gaps = new ArrayList<>();
    for (List<Key<?>> pair :
        List.<List<Key<?>>>of(
            List.of(Keys.HIGH, Keys.LOW),
            List.of(Keys.LOW, Keys.HIGH),
            List.of(Keys.HEADROOM, Keys.OLDER_THAN))) {
      if (settings.has(pair.get(0)) && !settings.has(pair.get(1))) {
        gaps.add(
            settings.origin(pair.get(0))
                + ": "
                + pair.get(0).name()
                + " needs "
                + pair.get(1).name()
                + " too");
      }
    }
    return gaps;
  }

  /** Returns a fault for each pair of values that contradict each other. */
  static List<String> conflicts(Settings settings) {
    List<String> conflicts = new ArrayList<>();
    Double high = settings.get(Keys.HIGH);
    Double low = settings.get(Keys.LOW);
    if (high != null && low != null && low > high) {
      conflicts.add(
          settings.origin(Keys.LOW)
              + ": low ("
              + Shares.format(low)
              + ") is above high ("
              + Shares.format(high)
              + ")");
    }
    return conflicts;
  }

  static boolean hasLimit(Settings settings) {
    return Stream.of(Keys.OLDER_THAN, Keys.HIGH, Keys.LOW, Keys.MAX_SIZE, Keys.MAX_COUNT)
        .anyMatch(settings::has);
  }
}
