package sandboxgc.cli.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Prometheus's text format. It is read back too, because the textfile is what carries counters from
 * run to run.
 */
final class Exposition {
  private static final Pattern SAMPLE =
      Pattern.compile("sandbox_gc_(\\w+)(?:\\{(.*)})? (\\d[\\d.eE+-]*)", Pattern.DOTALL);
  private static final Pattern LABEL = Pattern.compile("(\\w+)=\"((?:[^\"\\\\]++|\\\\.)*+)\"");

  private Exposition() {}

  static byte[] write(Map<Series, Double> values) {
    List<MetricSnapshot> snapshots = new ArrayList<>();
    for (Metric metric : Metric.values()) {
      CounterSnapshot.Builder counter =
          CounterSnapshot.builder()
              .name(metric.exposedName().replace("_total", ""))
              .help(metric.help);
      GaugeSnapshot.Builder gauge =
          GaugeSnapshot.builder().name(metric.exposedName()).help(metric.help);
      values.forEach(
          (series, value) -> {
            if (series.metric() == metric) {
              Labels labels = Labels.of(metric.labels, series.labels());
              counter.dataPoint(
                  CounterSnapshot.CounterDataPointSnapshot.builder()
                      .labels(labels)
                      .value(value)
                      .build());
              gauge.dataPoint(
                  GaugeSnapshot.GaugeDataPointSnapshot.builder()
                      .labels(labels)
                      .value(value)
                      .build());
            }
          });
      snapshots.add(metric.isCounter() ? counter.build() : gauge.build());
    }
    ByteArrayOutputStream text = new ByteArrayOutputStream();
    try {
      PrometheusTextFormatWriter.create().write(text, new MetricSnapshots(snapshots));
    } catch (IOException impossibleInMemory) {
      throw new UncheckedIOException(impossibleInMemory);
    }
    return text.toByteArray();
  }

  /** Skips the lines that it does not know. */
  static Map<Series, Double> read(byte[] text) {
    Map<Series, Double> values = new HashMap<>();
    for (String line : new String(text, UTF_8).split("\n", 0)) {
      Matcher sample = SAMPLE.matcher(line.strip());
      try {
        if (sample.matches()) {
          Metric metric = Metric.valueOf(sample.group(1).toUpperCase(Locale.ROOT));
          Map<String, String> labels = new HashMap<>();
          LABEL
              .matcher(Objects.requireNonNullElse(sample.group(2), ""))
              .results()
              .forEach(
                  label -> labels.put(label.group(1), label.group(2).replaceAll("\\\\(.)", "$1")));
          if (labels.keySet().equals(Set.copyOf(metric.labels))) {
            values.put(
                new Series(metric, metric.labels.stream().map(labels::get).toList()),
                Double.valueOf(sample.group(3)));
          }
        }
      } catch (IllegalArgumentException foreign) {
        // Another release's metric, or a damaged number.
      }
    }
    return values;
  }
}
