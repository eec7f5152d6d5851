package sandboxgc.it.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import sandboxgc.it.bench.Site.Timing;

/** The timings of one trial, as rows of a Markdown table. */
final class Results {
  static final String HEADER =
      "| work | command | median | range | peak memory | our time ÷ its | target |\n"
          + "|---|---|--:|--:|--:|--:|---|";

  private static final long MOST_MEGABYTES = 128;

  private final Trial trial;
  private final List<List<Timing>> timings = new ArrayList<>();

  Results(Trial trial) {
    this.trial = trial;
    trial.contenders().forEach(any -> timings.add(new ArrayList<>()));
  }

  void add(int contender, Timing timing) {
    timings.get(contender).add(timing);
  }

  double median(int contender) {
    double[] sorted = seconds(contender);
    return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
  }

  private double[] seconds(int contender) {
    return timings.get(contender).stream().mapToDouble(Timing::seconds).sorted().toArray();
  }

  private double peakMegabytes(int contender) {
    return timings.get(contender).stream().mapToLong(Timing::peakBytes).max().orElseThrow() / 1e6;
  }

  /** Takes our median in the workload's first trial, for the remark. */
  List<String> rows(double firstSeconds) {
    String remark = trial.remark().on(median(0), firstSeconds);
    String memory = MOST_MEGABYTES + " MB: " + verdict(peakMegabytes(0) <= MOST_MEGABYTES);
    String title =
        trial.title() + ", " + trial.filesystem().name().toLowerCase(Locale.ROOT).replace('_', ' ');
    List<String> rows = new ArrayList<>();
    rows.add(row(0, title, "", remark.isEmpty() ? memory : memory + "; " + remark));
    for (int peer = 1; peer < timings.size(); peer++) {
      double ratio = median(0) / median(peer);
      double target = trial.contenders().get(peer).target();
      String judged = target == 0 ? "" : target + ": " + verdict(ratio <= target);
      rows.add(row(peer, "", String.format("%.2f", ratio), judged));
    }
    return rows;
  }

  private String row(int contender, String title, String ratio, String target) {
    double[] sorted = seconds(contender);
    return String.format(
        "| %s | %s | %.2f s | %.2f–%.2f | %.0f MB | %s | %s |",
        title,
        trial.contenders().get(contender).name(),
        median(contender),
        sorted[0],
        sorted[sorted.length - 1],
        peakMegabytes(contender),
        ratio,
        target);
  }

  static String verdict(boolean met) {
    return met ? "met" : "**missed**";
  }
}
