package sandboxgc.it.bench;

import java.util.List;
import sandboxgc.it.bench.Site.Timing;

/** Measures costs that could grow faster than the work: at size 1, a usual size, and ten times. */
final class Growth {
  static final String NAME = "growth";

  /** A smaller difference in CPU time is noise. */
  private static final double LEAST_SECONDS = 0.1;

  private static final String IN_THE_CAGE = "export SANDBOX_GC_PARTIAL_VIEW=true; ";
  private static final String RM_ONE = "mkdir \"$WORK/a\"; \"$GC\" rm --quiet \"$WORK/a\"";
  private static final String ALL_GONE = "[ -z \"$(find disk/all -name job -print -quit)\" ]";

  /** A job that descends so many levels, and maps so many files there. */
  private static final String MAPPING_JOB =
      """
      cd disk; python3 -c '
      import ctypes, os, signal
      for level in range(%d): os.mkdir("d"); os.chdir("d")
      for name in range(%d):
          file = os.open(str(name), os.O_CREAT)
          assert ctypes.CDLL(None).mmap(None, 1, 1, 1, file, ctypes.c_long(0)) != -1
          os.close(file)
      print(flush=True); signal.pause()' & wait
      """;

  private static final String ROOTS =
      """
      for i in $(seq %d); do
        echo "disk/all/$i/job" >&3
        printf '[[root]]\\npath = "%%s"\\nolder-than = "0s"\\n' "$PWD/disk/all/$i"
      done >gc.toml 3>jobs; xargs mkdir -p <jobs
      """;

  private static final String TREES = "seq -f disk/all/%%.0f %d >jobs; xargs mkdir -p <jobs; ";

  private interface Scene {
    void build(Site site, int size) throws Exception;
  }

  /** The script is measured. It has the size in {@code $N}, and fails if work is left undone. */
  private record Cost(String title, int usual, Scene scene, String script) {}

  private static final List<Cost> COSTS =
      List.of(
          new Cost(
              "`rm` beside a job with N mapped files",
              3_000,
              (site, size) -> site.keepRunning(MAPPING_JOB.formatted(0, size)),
              RM_ONE),
          new Cost(
              "`rm` beside a job with 5 mapped files, N directories deep",
              3_000,
              (site, size) -> site.keepRunning(MAPPING_JOB.formatted(size, 5)),
              RM_ONE),
          new Cost(
              "an idle `sweep` of N sandboxes with deadlines",
              5_000,
              shell(TREES + "xargs -s 1000000 \"$GC\" schedule --quiet --in 7d <jobs"),
              "\"$GC\" sweep --quiet --older-than 30d disk/all"),
          new Cost(
              "`sweep` of N roots, each with an expired sandbox",
              200,
              shell(ROOTS),
              "\"$GC\" sweep --quiet --config gc.toml; " + ALL_GONE),
          new Cost(
              "the daemon's first round of such roots",
              50,
              shell(ROOTS),
              """
              "$GC" daemon --quiet --config gc.toml --metrics-file "$PWD/gc.prom" &
              while read -r job; do while [ -e "$job" ]; do kill -0 $!; sleep 0.1; done; done <jobs
              kill $!; wait $!
              """),
          new Cost(
              "`restore` of N trees",
              500,
              shell(TREES + "\"$GC\" sweep --quiet --older-than 0s --grace 1h disk/all"),
              "xargs -s 1000000 \"$GC\" restore --quiet <jobs; [ $(ls disk/all | wc -l) = $N ]"),
          new Cost(
              "`sweep` of a chain of N bind mounts, beside 15,000 descriptors",
              40,
              Growth::chain,
              "\"$GC\" sweep --quiet --older-than 0s disk/all; " + ALL_GONE),
          new Cost(
              "`rm` of a missing path of N components",
              200,
              shell("printf '/d%%.0s' $(seq %d) >path"),
              "\"$GC\" rm --quiet \"$WORK$(cat path)\""));

  private Growth() {}

  private static Scene shell(String script) {
    return (site, size) -> site.sh(IN_THE_CAGE + script.formatted(size));
  }

  /** Each sandbox has a directory of the one before it mounted. */
  private static void chain(Site site, int size) throws Exception {
    site.crowd(15, 1_000);
    site.sh(
        """
        for i in $(seq %d); do
          mkdir -p disk/all/$i/job disk/all/$((i + 1))/in
          mount --bind disk/all/$i/job disk/all/$((i + 1))/in
        done
        """
            .formatted(size));
  }

  /** Prints a table of its own, from one run of each size. */
  static void print(double scale) throws Exception {
    System.out.println(
        "\n| CPU time and peak memory of | N | at 1 | at N | at 10 N | at most linear |");
    System.out.println("|---|--:|--:|--:|--:|---|");
    for (Cost cost : COSTS) {
      int size = (int) Math.max(1, cost.usual() * scale);
      Timing least = measure(cost, 1);
      Timing usual = measure(cost, size);
      Timing large = measure(cost, 10 * size);
      double allowed = 10 * Math.max(LEAST_SECONDS, usual.cpuSeconds() - least.cpuSeconds());
      System.out.printf(
          "| %s | %,d | %s | %s | %s | %s |%n",
          cost.title(),
          size,
          cell(least),
          cell(usual),
          cell(large),
          Results.verdict(large.cpuSeconds() - least.cpuSeconds() <= allowed));
    }
  }

  private static Timing measure(Cost cost, int size) throws Exception {
    Site site = new Site(Site.Filesystem.TMPFS, empty -> cost.scene().build(empty, size));
    try {
      return site.time(
          Contender.keeping(cost.title(), IN_THE_CAGE + "N=" + size + "; " + cost.script()));
    } finally {
      site.dismantle();
    }
  }

  private static String cell(Timing timing) {
    return String.format("%.2f s, %.0f MB", timing.cpuSeconds(), timing.peakBytes() / 1e6);
  }
}
