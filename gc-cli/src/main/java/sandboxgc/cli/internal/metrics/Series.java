package sandboxgc.cli.internal.metrics;

import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A metric with a value for each of its labels. */
record Series(Metric metric, List<String> labels) {
  static Series of(Metric metric, Object... labels) {
    return new Series(metric, Arrays.stream(labels).map(Object::toString).toList());
  }

  // Written out because linking a record's generated methods adds some 30 ms to every start.
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Series that && metric == that.metric && labels.equals(that.labels);
  }

  @Override
  public int hashCode() {
    return 31 * metric.hashCode() + labels.hashCode();
  }
}
