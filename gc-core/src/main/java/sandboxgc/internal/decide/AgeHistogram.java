package sandboxgc.internal.decide;

import java.time.Instant;
import java.util.Map;
import java.util.TreeMap;

/** How much there is of each age. Its spans widen, so that its size is bounded. */
public final class AgeHistogram {
  private static final int MOST_SPANS = 4096;

  /** The amounts, by their milliseconds shifted right. */
  private TreeMap<Long, Long> spans = new TreeMap<>();

  private int shift;

  public void add(Instant used, long amount) {
    spans.merge(used.toEpochMilli() >> shift, amount, Long::sum);
    while (spans.size() > MOST_SPANS) {
      Map<Long, Long> narrower = spans;
      spans = new TreeMap<>();
      shift++;
      narrower.forEach((span, sum) -> spans.merge(span >> 1, sum, Long::sum));
    }
  }

  /** Returns a time such that all that was last used before it is less than an amount. */
  public Instant allNeededBefore(long amount) {
    long sum = 0;
    for (Map.Entry<Long, Long> span : spans.entrySet()) {
      sum += span.getValue();
      if (sum >= amount) {
        return Instant.ofEpochMilli(span.getKey() << shift);
      }
    }
    return Instant.MAX;
  }
}
