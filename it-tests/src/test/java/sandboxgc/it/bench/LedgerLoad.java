package sandboxgc.it.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;
import sandboxgc.it.rig.Rig;

/**
 * Measures the daemon with many pending entries: how soon it is ready, and what it costs while
 * idle.
 */
final class LedgerLoad {
  private static final long IDLE_SECONDS = 20;
  private static final int TICKS_PER_SECOND = 100;

  private LedgerLoad() {}

  /** Gives each sandbox a deadline in a week. */
  static Trial.Work scheduled(Trial.Work sandboxes) {
    return site -> {
      sandboxes.generate(site);
      site.sh(
          "find \"$WORK\" -mindepth 1 -maxdepth 1 -print0 | xargs -0 -s 1000000 \"$GC\" schedule --quiet --in 7d");
    };
  }

  /**
   * Returns a row of the table. The interval is five seconds, twelve times as busy as the default.
   */
  static String idleDaemon(int entries, Trial.Work sandboxes) throws Exception {
    Site site = new Site(Site.Filesystem.TMPFS, scheduled(sandboxes));
    long start = System.nanoTime();
    Process daemon =
        site.start(
            "exec \"$GC\" daemon --quiet --partial-view --interval 5s --metrics-file \"$PWD/gc.prom\"");
    try {
      Path metrics = site.file("gc.prom");
      Rig.until(
          () ->
              Files.exists(metrics)
                  && Files.readString(metrics).contains("sandbox_gc_pending " + entries));
      double ready = (System.nanoTime() - start) / 1e9;
      TimeUnit.SECONDS.sleep(5);
      long before = cpuTicks(daemon);
      TimeUnit.SECONDS.sleep(IDLE_SECONDS);
      double percent = 100.0 * (cpuTicks(daemon) - before) / TICKS_PER_SECOND / IDLE_SECONDS;
      long megabytes = peakKilobytes(daemon) * 1024 / 1_000_000;
      return String.format(
          "| %,d pending entries | `sandbox-gc daemon`, until its first metrics | %.2f s | | %d MB | | under 2 s: %s; idle at %.2f%% of a core, under 1%% and 150 MB: %s |",
          entries,
          ready,
          megabytes,
          Results.verdict(ready < 2),
          percent,
          Results.verdict(percent < 1 && megabytes < 150));
    } finally {
      daemon.destroy();
      daemon.waitFor();
      site.dismantle();
    }
  }

  private static long cpuTicks(Process process) throws IOException {
    String[] fields = Files.readString(Path.of("/proc/" + process.pid() + "/stat")).split(" ", -1);
    return Long.parseLong(fields[13]) + Long.parseLong(fields[14]);
  }

  static long peakKilobytes(Process process) throws IOException {
    return Long.parseLong(
        Files.readString(Path.of("/proc/" + process.pid() + "/status"))
            .replaceAll("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
  }
}
