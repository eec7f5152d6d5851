package sandboxgc.it.bench;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.SocketClient;

/** Measures durable schedules over the daemon's socket, with the ledger on ext4. */
final class SocketLoad {
  private static final int SANDBOXES = 1024;
  private static final int CLIENTS = 16;
  private static final int COMMANDS = 11;
  private static final int CALLS = 500;
  private static final int TICKS_PER_SECOND = 100;
  private static final long SECONDS = 5;
  private static final String FLAGS = " --quiet --state-dir \"$PWD/disk/state\"";

  private final Site site;
  private final Path socket;
  private final List<byte[]> bodies = new ArrayList<>();

  private SocketLoad(Site site) {
    this.site = site;
    socket = site.file("api.sock");
    for (int i = 0; i < SANDBOXES; i++) {
      Path sandbox = Trees.directory(site.sandbox(i), 0);
      bodies.add(SocketClient.json(Map.of("paths", List.of(sandbox), "in", "7d")).getBytes(UTF_8));
    }
  }

  /** Returns rows of the table. */
  static List<String> rows() throws Exception {
    Site site = new Site(Site.Filesystem.EXT4, any -> {});
    SocketLoad load = new SocketLoad(site);
    Process daemon =
        site.start("exec \"$GC\" daemon --partial-view --socket \"$PWD/api.sock\"" + FLAGS);
    try {
      Rig.until(() -> Files.exists(load.socket));
      return load.measure(daemon);
    } finally {
      daemon.destroy();
      daemon.waitFor();
      site.dismantle();
    }
  }

  private List<String> measure(Process daemon) throws Exception {
    TimeUnit.SECONDS.sleep(SECONDS);
    long fresh = LedgerLoad.peakKilobytes(daemon) * 1024 / 1_000_000;
    Cost command =
        costOf(
            COMMANDS,
            daemon,
            i -> site.sh("exec \"$GC\" schedule --in 7d " + site.sandbox(i) + FLAGS));
    Cost call =
        costOf(
            CALLS,
            daemon,
            i -> {
              try (SocketClient client = new SocketClient(socket)) {
                schedule(client, i);
              }
            });
    double cheaper = command.cpuMillis() / call.cpuMillis();
    double one = schedulesPerSecond(1);
    double many = schedulesPerSecond(CLIENTS);
    long loaded = LedgerLoad.peakKilobytes(daemon) * 1024 / 1_000_000;
    return List.of(
        String.format(
            "| one schedule, ext4 | over the socket, with a new connection | %.1f ms; %.1f ms of CPU | | | | |",
            call.millis(), call.cpuMillis()),
        String.format(
            "| | `sandbox-gc schedule` | %.0f ms; %.0f ms of CPU | | | %.3f | %.0f times the CPU, at least 30: %s |",
            command.millis(),
            command.cpuMillis(),
            call.millis() / command.millis(),
            cheaper,
            Results.verdict(cheaper >= 30)),
        String.format("| durable schedules, ext4 | 1 client | %,.0f a second | | | | |", one),
        String.format(
            "| | %d clients | %,.0f a second | | %d MB | | %.1f times as many, at least 5: %s |",
            CLIENTS, many, loaded, many / one, Results.verdict(many / one >= 5)),
        String.format(
            "| an idle daemon | with its socket | | | %d MB | | under 150 MB: %s |",
            fresh, Results.verdict(fresh < 150)));
  }

  private interface Step {
    void run(int number) throws Exception;
  }

  /** The median wall time, and the mean CPU time of the caller and the daemon together. */
  private record Cost(double millis, double cpuMillis) {}

  private static double cpuSeconds(Process daemon) throws IOException {
    double ticks = 0;
    for (String process : List.of("self", String.valueOf(daemon.pid()))) {
      // The user and system time of the process, and of the children that it has reaped.
      String[] fields = Files.readString(Path.of("/proc", process, "stat")).split(" ", -1);
      ticks += Arrays.stream(fields, 13, 17).mapToDouble(Double::parseDouble).sum();
    }
    return ticks / TICKS_PER_SECOND;
  }

  private static Cost costOf(int runs, Process daemon, Step step) throws Exception {
    double before = cpuSeconds(daemon);
    long[] nanos = new long[runs];
    for (int i = 0; i < runs; i++) {
      long start = System.nanoTime();
      step.run(i);
      nanos[i] = System.nanoTime() - start;
    }
    Arrays.sort(nanos);
    return new Cost(nanos[runs / 2] / 1e6, (cpuSeconds(daemon) - before) * 1000 / runs);
  }

  /** Each client waits for one answer before its next call. */
  private double schedulesPerSecond(int clients) throws Exception {
    AtomicInteger count = new AtomicInteger();
    long start = System.nanoTime();
    Callable<Void> agent =
        () -> {
          try (SocketClient client = new SocketClient(socket)) {
            while (System.nanoTime() - start < TimeUnit.SECONDS.toNanos(SECONDS)) {
              schedule(client, count.getAndIncrement() % SANDBOXES);
            }
          }
          return null;
        };
    Callers.runAll(clients, agent);
    return count.get() * 1e9 / (System.nanoTime() - start);
  }

  private void schedule(SocketClient client, int sandbox) throws IOException {
    Run answer = client.call("POST", "schedule", bodies.get(sandbox));
    assertThat(answer.out()).contains("\"due\"");
  }
}
