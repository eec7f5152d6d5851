package sandboxgc.cli.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;

import java.util.Map;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;

class ExpositionTest {
  @Test
  void whatIsWrittenIsReadBack() {
    Map<Series, Double> values =
        Map.of(
            Series.of(Metric.REMOVALS_TOTAL, "removed"), 12_345_678_901.0,
            Series.of(Metric.ENTRIES_REMOVED_TOTAL), 0.0,
            Series.of(Metric.DISK_USED_RATIO, BytePath.of("/w/\"a\",b}\\\né")), 0.00001,
            Series.of(Metric.SANDBOXES, "/w", "young"), 3.0);

    assertThat(Exposition.read(Exposition.write(values))).isEqualTo(values);
  }

  @Test
  void aCounterHasItsTypeAndLabels() {
    byte[] text = Exposition.write(Map.of(Series.of(Metric.REMOVALS_TOTAL, "failed"), 2.0));

    assertThat(new String(text, UTF_8))
        .contains(
            "# TYPE sandbox_gc_removals_total counter\n",
            "sandbox_gc_removals_total{outcome=\"failed\"} 2");
  }

  @Test
  void foreignAndDamagedLinesArePassedOver() {
    String text =
        """
        sandbox_gc_unknown 1
        sandbox_gc_removals_total{colour="red"} 1
        sandbox_gc_entries_removed_total -1
        sandbox_gc_overdue 1e
        sandbox_gc_pending 4
        """;

    assertThat(Exposition.read(text.getBytes(UTF_8)))
        .containsOnly(entry(Series.of(Metric.PENDING), 4.0));
  }
}
