package sandboxgc.it.schedule;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.GcScheduler;
import sandboxgc.it.rig.Rig;

/** The daemon as a process. */
class DaemonTest {
  @RegisterExtension final Rig rig = new Rig();
  private int port;
  private Process daemon;

  @BeforeEach
  void choosePort() throws IOException {
    try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      port = free.getLocalPort();
    }
  }

  private void configure(String... roots) throws IOException {
    StringBuilder text =
        new StringBuilder(
            """
        interval = "50ms"
        timeout = "2s"
        listen = "127.0.0.1:%d"
        metrics-file = "%s"
        """
                .formatted(port, rig.path("gc.prom")));
    for (String root : roots) {
      text.append("[[root]]\npath = \"%s\"\nolder-than = \"1d\"\n".formatted(rig.path(root)));
    }
    rig.file("gc.toml", text.toString());
  }

  private void start(String... roots) throws Exception {
    configure(roots);
    daemon = rig.start(rig.command("daemon", "--config", "gc.toml"));
    awaitLog("watching");
  }

  private String log() throws IOException {
    return rig.output(daemon, "err");
  }

  private void awaitLog(String words) throws Exception {
    Rig.until(() -> !daemon.isAlive() || log().contains(words));
    assertThat(log()).contains(words);
  }

  /** Returns once the daemon has swept an old sandbox from this root, which takes a round. */
  private void awaitSweep(String root) throws Exception {
    Path old = Files.move(rig.age(rig.sandbox("staged"), ofDays(2)), rig.path(root + "/old"));
    Rig.until(() -> !Files.exists(old));
  }

  private String http(String request) throws IOException {
    try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
      socket.setSoTimeout(60_000);
      socket.getOutputStream().write((request + " HTTP/1.0\r\n\r\n").getBytes(UTF_8));
      return new String(socket.getInputStream().readAllBytes(), UTF_8);
    }
  }

  /** Returns the lowest of some counts, so that a round in progress does not show. */
  private long fewest(String procDirectory) throws Exception {
    long fewest = Long.MAX_VALUE;
    for (int i = 0; i < 50; i++) {
      try (Stream<Path> entries = Files.list(Path.of("/proc/" + daemon.pid(), procDirectory))) {
        fewest = Math.min(fewest, entries.count());
      }
      Thread.sleep(7);
    }
    return fewest;
  }

  private String stop() throws Exception {
    daemon.destroy();
    return rig.finish(daemon).exits(0).err();
  }

  @Test
  void itCollectsWhatOthersScheduleAndServesItsFigures() throws Exception {
    start();
    GcScheduler agent =
        new Schedulers(rig).open(builder -> builder.veto(path -> true).interval(ofDays(1)));
    var unused = agent.schedule(rig.guard(rig.sandbox("work/later")), ofDays(1));
    agent.close();
    rig.file("work/pinned/.gc-keep", "");
    rig.gc("schedule", rig.sandbox("work/due"), "work/pinned", "--in", "0s").exits(0);
    for (String line :
        List.of("removals_total\\{outcome=\"removed\"} 1", "pending 2", "overdue 1")) {
      String pattern = "(?s).*\nsandbox_gc_" + line + "(\\.0)?\n.*";
      Rig.until(() -> http("GET /metrics").matches(pattern));
      Rig.until(
          () ->
              Files.exists(rig.path("gc.prom"))
                  && Files.readString(rig.path("gc.prom")).matches(pattern));
    }
    assertThat(rig.names("work")).containsExactly("later", "pinned");
    assertThat(http("GET /healthz")).startsWith("HTTP/1.1 200").endsWith("ok\n");
    assertThat(http("HEAD /metrics")).startsWith("HTTP/1.1 200").endsWith("\r\n\r\n");
    assertThat(http("POST /metrics")).startsWith("HTTP/1.1 405");
    assertThat(http("GET /metrics/more")).startsWith("HTTP/1.1 404");
    stop();
  }

  @Test
  void aHangUpTakesAGoodConfigurationAndKeepsTheOldOneOverABadOne() throws Exception {
    rig.dir("first");
    rig.dir("second");
    start("first");
    rig.file("gc.toml", "intervall = \"1s\"\n");
    rig.sh("kill -HUP " + daemon.pid());
    awaitLog("stays as it was");
    assertThat(log()).contains("gc.toml:1:");
    awaitSweep("first");

    configure("second");
    rig.sh("kill -HUP " + daemon.pid());
    Rig.until(() -> log().lines().filter(line -> line.contains("watching")).count() == 2);
    rig.guard(rig.age(rig.sandbox("first/spared"), ofDays(2)));
    awaitSweep("second");
    assertThat(http("GET /healthz")).startsWith("HTTP/1.1 200");
    stop();
  }

  @Test
  void aTerminationInTheMiddleOfARemovalIsCleanAndLosesNothing() throws Exception {
    rig.gc("schedule", rig.sandbox("work/a", 2000), "--in", "0s").exits(0);
    rig.environment.put("SANDBOX_GC_RATE", "10");
    start();
    Rig.until(() -> !Files.exists(rig.path("work/a")));
    assertThat(stop()).contains("stopping");
    assertThat(rig.names("work")).hasSize(1);
    rig.environment.remove("SANDBOX_GC_RATE");
    rig.gc("prune", "--within", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aLedgerThatGoesBadStopsSweepsAndShowsInTheHealthUntilItIsMovedAway() throws Exception {
    rig.dir("work");
    start("work");
    rig.sh("umask 077; echo garbage >state/bad; mv state/bad state/ledger.db");
    Rig.until(() -> http("GET /healthz").startsWith("HTTP/1.1 503"));
    assertThat(http("GET /healthz")).contains("damaged");
    Files.move(rig.path("state/ledger.db"), rig.path("ledger.bad"));
    Rig.until(() -> http("GET /healthz").startsWith("HTTP/1.1 200"));
    awaitSweep("work");
    stop();
  }

  @Test
  void manyRoundsWithAHungRootAndHeldTreesCostNoThreadsDescriptorsOrLogLines() throws Exception {
    rig.dir("work");
    rig.hungFuse("hung");
    rig.holder("cd " + rig.age(rig.sandbox("work/held"), ofDays(2)));
    rig.holder("cd " + rig.sandbox("other/held"));
    rig.gc("schedule", "other/held", "--in", "0s").exits(0);
    start("hung", "work");
    awaitLog("has stopped answering");
    awaitSweep("work");
    long threads = fewest("task");
    long descriptors = fewest("fd");
    for (int round = 0; round < 40; round++) {
      awaitSweep("work");
    }
    assertThat(fewest("task")).isLessThanOrEqualTo(threads + 3);
    assertThat(fewest("fd")).isLessThanOrEqualTo(descriptors + 3);
    assertThat(stop().lines().filter(line -> !line.contains("work/old"))).hasSizeLessThan(10);
  }
}
