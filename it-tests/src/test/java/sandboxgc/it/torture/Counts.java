package sandboxgc.it.torture;

import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;

/** How often each thing really happened. */
final class Counts {
  private final Map<String, Long> counts = new ConcurrentSkipListMap<>();

  void add(String what) {
    add(what, 1);
  }

  void add(String what, Enum<?> kind) {
    add(what + " " + kind.name().toLowerCase(Locale.ROOT).replace('_', ' '));
  }

  void add(String what, long more) {
    counts.merge(what, more, Long::sum);
  }

  long of(String what) {
    return counts.getOrDefault(what, 0L);
  }

  @Override
  public String toString() {
    StringBuilder table = new StringBuilder();
    counts.forEach((what, count) -> table.append(String.format("%,11d  %s%n", count, what)));
    return table.toString();
  }
}
