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
import java.time.Clock;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.GcScheduler;
import sandboxgc.it.rig.Needs;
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
      text.append(
          "[[root]]\npath = \"%s\"\nolder-than = \"1d\"\ntrust-mtime = true\n"
              .formatted(rig.path(root)));
    }
    rig.file("gc.toml", text.toString());
  }

  private void start(String... roots) throws Exception {
    configure(roots);
    launch(rig.command("daemon", "--config", "gc.toml"));
  }

  private void launch(List<String> command) throws Exception {
    daemon = rig.start(command);
    awaitLog("watching");
  }

  /** Sends SIGHUP, and returns whether the daemon took the configuration. */
  private boolean reloads() throws Exception {
    int before = log().length();
    rig.sh("kill -HUP " + daemon.pid());
    Rig.until(() -> log().substring(before).matches("(?s).*(watching|stays as it was).*"));
    return log().substring(before).contains("watching");
  }

  private void edit(String file, String from, String to) throws IOException {
    assertThat(rig.path(file)).content().contains(from);
    rig.file(file, Files.readString(rig.path(file)).replace(from, to));
  }

  /** Writes NAME.xml, which logs to NAME.log, and returns its path. */
  private String logConfig(String name) throws IOException {
    String xml =
        """
        <configuration>
          <appender name="file" class="ch.qos.logback.core.FileAppender">
            <file>%s</file>
            <encoder><pattern>%%msg%%n</pattern></encoder>
          </appender>
          <root><appender-ref ref="file"/></root>
        </configuration>
        """;
    return rig.file(name + ".xml", xml.formatted(rig.path(name + ".log"))).toString();
  }

  /** Returns once a removal in the root "work" has been logged. */
  private void awaitRemovalOf(String name) throws Exception {
    Files.move(rig.age(rig.sandbox("staged"), ofDays(2)), rig.path("work/" + name));
    awaitLog("work/" + name);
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
  void theDaemonCollectsWhatOthersScheduleAndServesItsMetrics() throws Exception {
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
    assertThat(reloads()).isFalse();
    assertThat(log()).contains("gc.toml:1:");
    awaitSweep("first");

    configure("second");
    assertThat(reloads()).isTrue();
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
  void aTerminationEndsTheDaemonWhileARootAndTheMetricsFileHang() throws Exception {
    rig.dir("work");
    rig.hungFuse("hung");
    configure("hung", "work");
    edit("gc.toml", "gc.prom", "hung/gc.prom");
    launch(rig.command("daemon", "--config", "gc.toml", "--timeout", "1h"));
    stop();
  }

  @Test
  void aTerminationWhileTheDaemonStartsIsClean() throws Exception {
    rig.sh("mkfifo -m 600 gc.toml");
    daemon = rig.start(rig.command("daemon", "--config", "gc.toml"));
    // This returns once the daemon has opened the FIFO too.
    rig.holder("exec 3>gc.toml");
    assertThat(stop()).contains("stopping").doesNotContain("warning");
  }

  @Test
  void theLogChangesOnlyWithAConfigurationThatIsTaken() throws Exception {
    rig.dir("work");
    configure("work");
    String first = "log-config = '" + logConfig("first") + "'\n";
    String second = "log-config = '" + logConfig("second") + "'\n";
    String rest = Files.readString(rig.path("gc.toml"));
    rig.file("gc.toml", first + rest);
    launch(rig.command("daemon", "--config", "gc.toml"));

    edit("first.xml", "</configuration>", "");
    assertThat(reloads()).isFalse();
    awaitRemovalOf("a");
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      rig.file("gc.toml", second + rest.replace(":" + port, ":" + taken.getLocalPort()));
      assertThat(reloads()).isFalse();
    }
    awaitRemovalOf("b");
    rig.file("gc.toml", rest);
    assertThat(reloads()).isTrue();
    awaitRemovalOf("c");

    assertThat(http("GET /healthz")).startsWith("HTTP/1.1 200");
    stop();
    assertThat(rig.path("first.log"))
        .content()
        .contains("work/a", "work/b")
        .doesNotContain("work/c");
    assertThat(rig.path("second.log")).doesNotExist();
  }

  @Test
  void aHangUpFindsAFileThatTheVariableNamesByARelativePath() throws Exception {
    configure();
    rig.environment.put("SANDBOX_GC_CONFIG", "gc.toml");
    launch(rig.command("daemon"));
    assertThat(reloads()).isTrue();
    stop();
  }

  @Test
  void aHangUpCanChangeTheHostAndKeepThePort() throws Exception {
    start();
    edit("gc.toml", "127.0.0.1", "localhost");
    assertThat(reloads()).isTrue();
    assertThat(http("GET /healthz")).startsWith("HTTP/1.1 200");
    stop();
  }

  @Test
  void hangUpsWhileTheDaemonStartsDoNotEndIt() throws Exception {
    configure();
    daemon = rig.start(rig.command("--config", "gc.toml", "daemon"));
    Path name = Path.of("/proc/" + daemon.pid() + "/comm");
    Rig.until(() -> Files.readString(name).equals("java\n"));
    assertThat(log()).doesNotContain("watching");
    while (daemon.isAlive() && !log().contains("watching")) {
      rig.sh("kill -HUP " + daemon.pid());
    }
    assertThat(reloads()).isTrue();
    stop();
  }

  @ParameterizedTest
  @ValueSource(strings = {"@", ""})
  void systemdHearsThatTheDaemonIsReadyReloadsAndStops(String namespace) throws Exception {
    String address = namespace + rig.path("notify-" + port);
    String listen =
        """
        import socket, sys
        manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        manager.bind(sys.argv[1].replace("@", chr(0)))
        print("listening", flush=True)
        for _ in range(4):
            print(manager.recv(4096).decode())
        """;
    Process manager = rig.start(List.of("python3", "-c", listen, address));
    Rig.until(() -> rig.output(manager, "out").contains("listening"));
    rig.environment.put("NOTIFY_SOCKET", address);
    start();
    rig.file("gc.toml", "bad");
    assertThat(reloads()).isFalse();
    stop();
    assertThat(rig.finish(manager).exits(0).out())
        .matches("listening\nREADY=1\nRELOADING=1\nMONOTONIC_USEC=\\d+\nREADY=1\nSTOPPING=1\n");
  }

  /** Returns the rest of the line of a metric, or "" if it is absent. */
  private String metric(String name) throws IOException {
    String start = "sandbox_gc_" + name;
    return http("GET /metrics")
        .lines()
        .filter(line -> line.startsWith(start))
        .map(line -> line.substring(start.length()).strip())
        .collect(Collectors.joining("\n"));
  }

  @Test
  void aTrialShowsWhatWouldGoAndSwitchingItOnFreesJustThat() throws Exception {
    rig.file("work/a/large", "x".repeat(1 << 20));
    rig.sandbox("work/b");
    rig.file("work/pinned/.gc-keep", "");
    rig.age(rig.path("work"), ofDays(2));
    configure("work");
    edit("gc.toml", "interval", "dry-run = true\ninterval");
    launch(rig.command("daemon", "--config", "gc.toml"));
    String root = "{root=\"" + rig.path("work") + "\"}";

    Rig.until(() -> metric("would_remove_trees" + root).equals("2.0"));
    String bytes = metric("would_remove_bytes" + root);
    assertThat(Double.parseDouble(bytes)).isGreaterThanOrEqualTo(1 << 20);
    assertThat(metric("freed_bytes_total")).isEqualTo("0.0");
    assertThat(metric("sandboxes{reason=\"pinned\"")).endsWith(" 1.0");
    Rig.until(() -> rig.sh("cat gc.prom || true").contains("would_remove_trees" + root + " 2"));

    edit("gc.toml", "dry-run = true", "");
    assertThat(reloads()).isTrue();

    Rig.until(() -> metric("removals_total{outcome=\"removed\"}").equals("2.0"));
    assertThat(metric("freed_bytes_total")).isEqualTo(bytes);
    assertThat(metric("would_remove")).isEmpty();
    stop();
  }

  @Test
  void theMetricsNameTheConfigurationInUseAndShowARejectedReload() throws Exception {
    rig.dir("work");
    start("work");
    String first = metric("info");
    assertThat(first).matches("\\{config=\"[0-9a-f]{8}\",version=\"\\d[^\"]+\"} 1.0");

    edit("gc.toml", "\"1d\"", "\"24 parsecs\"");
    assertThat(reloads()).isFalse();
    assertThat(metric("reload_succeeded")).isEqualTo("0.0");
    assertThat(metric("info")).isEqualTo(first);

    edit("gc.toml", "\"24 parsecs\"", "'24h' # the same");
    assertThat(reloads()).isTrue();
    assertThat(metric("reload_succeeded")).isEqualTo("1.0");
    assertThat(metric("info")).isEqualTo(first);

    edit("gc.toml", "24h", "25h");
    assertThat(reloads()).isTrue();
    assertThat(metric("info")).isNotEqualTo(first).hasLineCount(1);
    stop();
  }

  @Test
  void everyTableOfAPathIsSweptByItsOwnPolicyAlsoAfterAReload() throws Exception {
    Path cache = rig.age(rig.sandbox("work/cache-1"), ofDays(2));
    configure("work");
    String caches =
        "[[root]]\npath = '%s'\nmatch = 'cache-*'\nolder-than = '90d'\ntrust-mtime = true\n";
    edit("gc.toml", "[[root]]", caches.formatted(rig.path("work")) + "[[root]]");
    launch(rig.command("daemon", "--config", "gc.toml"));

    awaitSweep("work");
    assertThat(cache).isNotEmptyDirectory();

    edit("gc.toml", "90d", "1h");
    assertThat(reloads()).isTrue();
    Rig.until(() -> !Files.exists(cache));
    awaitSweep("work");
    stop();
  }

  @Test
  void noRoundSucceedsBeforeEachRootHasBeenSwept() throws Exception {
    rig.hungFuse("hung");
    start("hung");
    awaitLog("no progress");
    assertThat(http("GET /metrics"))
        .contains("sandbox_gc_pending")
        .doesNotContain("\nsandbox_gc_last_success");
    stop();
  }

  @Test
  void theLastSuccessIsNoLaterThanTheStartOfASweepThatIsUnderWay() throws Exception {
    rig.dir("work");
    configure("work");
    edit("gc.toml", "trust-mtime", "before-delete = 'echo >../../begun; sleep 60'\ntrust-mtime");
    launch(rig.command("daemon", "--config", "gc.toml"));
    Rig.until(() -> http("GET /metrics").contains("\nsandbox_gc_last_success"));
    Files.move(rig.age(rig.sandbox("staged"), ofDays(2)), rig.path("work/slow"));
    Rig.until(() -> Files.exists(rig.path("begun")));
    long begun = Instant.now().getEpochSecond();
    Thread.sleep(2000);

    String success = http("GET /metrics").split("\nsandbox_gc_last_success\\w+ ", -1)[1];

    assertThat(Double.parseDouble(success.lines().findFirst().orElseThrow()))
        .isLessThanOrEqualTo((double) begun);
    stop();
  }

  @Test
  void aHangUpKeepsTheTimeOfTheLastSuccessWithoutAMetricsFile() throws Exception {
    rig.dir("work");
    configure("work");
    edit("gc.toml", "metrics-file", "# metrics-file");
    launch(rig.command("daemon", "--config", "gc.toml"));
    Rig.until(() -> http("GET /metrics").contains("\nsandbox_gc_last_success"));
    edit("gc.toml", "/work\"", "/missing\"");
    edit("gc.toml", "50ms", "1h");
    assertThat(reloads()).isTrue();
    assertThat(http("GET /metrics")).contains("\nsandbox_gc_last_success");
    stop();
  }

  @Test
  void aLedgerThatGoesBadStopsSweepsAndShowsInTheHealthUntilItIsMovedAway() throws Exception {
    rig.dir("work");
    rig.gc("schedule", rig.dir("other/a"), "--in", "1d").exits(0);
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

  @Test
  void theDaemonsSweepDoesNotCompeteWithItsDeadlinesForATree() throws Exception {
    try (GcScheduler gc =
        new Schedulers(rig)
            .open(builder -> builder.clock(Clock.offset(Clock.systemUTC(), ofDays(-2))))) {
      for (int i = 0; i < 20; i++) {
        var unused = gc.schedule(rig.sandbox("work/" + i), ofDays(1));
      }
    }
    configure("work");
    edit("gc.toml", "50ms", "1m");
    launch(rig.command("daemon", "--config", "gc.toml"));
    Rig.until(() -> http("GET /metrics").contains("\nsandbox_gc_last_success"));

    assertThat(log()).doesNotContain("kept");
    assertThat(rig.gc("history", "--json").rows("history"))
        .extracting(row -> row.get("outcome") + " by " + row.get("cause"))
        .hasSize(20)
        .containsOnly("removed by deadline");
  }

  @Test
  @Tag("slow")
  void itGoesOnAfterReadErrorsThatPassedForDamage() throws Exception {
    Needs.program("strace");
    rig.gc("schedule", rig.dir("later"), "--in", "1d").exits(0);
    rig.dir("work");
    start("work");
    String faults =
        "exec strace -fqq -o /dev/null -p %d -P state/ledger.db -e trace=pread64 -e inject=pread64:error=EIO:when=3+";
    Process tracer = rig.start(List.of("sh", "-c", faults.formatted(daemon.pid())));
    awaitLog("is damaged");
    tracer.destroy();
    tracer.waitFor();

    Files.move(rig.age(rig.sandbox("staged"), ofDays(2)), rig.path("work/old"));

    Rig.until(() -> !Files.exists(rig.path("work/old")));
  }

  @Test
  void aReloadDoesNotTakeADrainedPipeForAnEmptyFile() throws Exception {
    configure();
    List<String> command =
        new ArrayList<>(List.of("bash", "-c", "exec \"$@\" --config <(cat gc.toml)", "bash"));
    command.addAll(rig.command("daemon"));
    launch(command);

    assertThat(reloads()).isFalse();
    assertThat(stop()).contains("is a pipe");
  }

  @Test
  void aReloadDoesNotTakeAMissingDefaultFileForAnEmptyOne() throws Exception {
    configure();
    Path file = Files.move(rig.path("gc.toml"), rig.dir("etc/sandbox-gc").resolve("config.toml"));
    String script =
        "mount -n -t overlay -o lowerdir=$PWD/etc:/etc none /etc; mount -n --bind etc/sandbox-gc /etc/sandbox-gc; unset SANDBOX_GC_CONFIG; exec \"$@\"";
    List<String> command = new ArrayList<>(List.of("unshare", "-m", "sh", "-ec", script, "sh"));
    command.addAll(rig.command("daemon"));
    launch(command);

    Files.delete(file);

    assertThat(reloads()).isFalse();
    assertThat(stop()).contains("config.toml is gone");
  }

  @Test
  void deadlinesThatHangInOneRootHoldUpNoOtherAndShowInTheHealth() throws Exception {
    rig.dir("work");
    configure("work");
    edit(
        "gc.toml",
        "older-than",
        "before-delete = \"until [ -e %s ]; do sleep 0.2; done\"\nolder-than"
            .formatted(rig.path("release")));
    edit("gc.toml", "until", "echo >>" + rig.path("started") + "; until");
    launch(rig.command("daemon", "--config", "gc.toml"));
    // A sweep would take them too, so it is kept busy first.
    Files.move(rig.age(rig.sandbox("staged"), ofDays(2)), rig.path("work/old"));
    Rig.until(() -> Files.exists(rig.path("started")));
    for (int i = 1; i <= 5; i++) {
      rig.gc("schedule", rig.sandbox("work/" + i), "--in", "0s").exits(0);
      int hooks = 1 + Math.min(i, 4);
      Rig.until(() -> Files.size(rig.path("started")) == hooks);
    }

    rig.gc("schedule", rig.sandbox("elsewhere/a"), "--in", "0s").exits(0);

    Rig.until(() -> rig.names("elsewhere").isEmpty());
    Rig.until(() -> http("GET /healthz").matches("(?s)HTTP/1.1 503.*before-delete.*/work/old .*"));
    assertThat(rig.path("started")).hasSize(5);
    rig.file("release", "");
    Rig.until(() -> rig.names("work").isEmpty());
    Rig.until(() -> http("GET /healthz").startsWith("HTTP/1.1 200"));
    stop();
  }

  @Test
  void aLogThatNobodyReadsLosesLinesAndStopsNoSweep() throws Exception {
    rig.sh(
        "mkfifo log; mkdir work; cd work; seq -f %0200g 1600 | xargs mkdir; touch -d '3 days ago' ./*");
    configure("work");
    List<String> command = new ArrayList<>(List.of("sh", "-c", "exec \"$@\" 2<>log", "-"));
    command.addAll(rig.command("daemon", "--config", "gc.toml"));
    daemon = rig.start(command);

    Rig.until(() -> rig.names("work").isEmpty());

    Rig.until(
        () -> http("GET /metrics").matches("(?s).*\nsandbox_gc_log_lines_dropped_total [1-9].*"));
    assertThat(rig.sh("grep -m1 dropped log")).containsPattern("dropped [\\d,]+ log lines");
    stop();
  }

  @Test
  void aReloadDuringARemovalIsNoFailure() throws Exception {
    rig.dir("work");
    configure("work");
    edit("gc.toml", "older-than", "rate = 10\nolder-than");
    launch(rig.command("daemon", "--config", "gc.toml"));
    Files.move(rig.age(rig.sandbox("staged", 2000), ofDays(2)), rig.path("work/a"));
    Rig.until(() -> !Files.exists(rig.path("work/a")));

    edit("gc.toml", "rate = 10\n", "");
    assertThat(reloads()).isTrue();

    Rig.until(() -> http("GET /metrics").contains("removals_total{outcome=\"removed\"} 1"));
    assertThat(rig.names("work")).isEmpty();
    assertThat(http("GET /metrics")).contains("removals_total{outcome=\"failed\"} 0");
    assertThat(log()).contains("stopped removing").doesNotContain("failed");
    stop();
  }

  @Test
  void aLongSweepThatMakesProgressIsHealthy() throws Exception {
    rig.age(rig.sandbox("work/a", 2000), ofDays(2));
    configure("work");
    edit("gc.toml", "older-than", "rate = 20\nolder-than");
    launch(rig.command("daemon", "--config", "gc.toml"));

    // At this rate, 100 files take more than twice the timeout.
    Rig.until(
        () -> Integer.parseInt(rig.sh("find work -type f 2>/dev/null | wc -l").strip()) < 1900);

    assertThat(http("GET /healthz")).startsWith("HTTP/1.1 200");
    stop();
  }

  @Test
  void stuckRootsThatHaveEveryTurnStopNoOther() throws Exception {
    String[] roots =
        IntStream.rangeClosed(0, 16)
            .mapToObj(i -> i < 16 ? "users/" + i + "/stuck" : "users/last")
            .toArray(String[]::new);
    for (String root : roots) {
      rig.age(rig.dir(root + "/old"), ofDays(2));
    }
    configure(roots);
    edit("gc.toml", "50ms", "1d");
    edit("gc.toml", "\"2s", "\"2m");
    edit("gc.toml", "/stuck\"", "/stuck\"\nbefore-delete = 'sleep 600'");

    launch(rig.command("daemon", "--config", "gc.toml"));

    awaitLog("users/last/old");
    assertThat(rig.path("users/last/old")).doesNotExist();
    assertThat(rig.path("users/15/stuck/old")).exists();
    stop();
  }

  @Test
  void amongManyRootsEachIsSweptAndReportedWhileOneIsStuck() throws Exception {
    String[] roots = IntStream.range(0, 20).mapToObj(i -> "users/" + i).toArray(String[]::new);
    for (String root : roots) {
      rig.guard(rig.sandbox(root + "/young", 1));
    }
    rig.age(rig.dir("users/0/old"), ofDays(2));
    configure(roots);
    edit("gc.toml", "50ms", "500ms");
    edit(
        "gc.toml", "/0\"", "/0\"\nbefore-delete = 'echo >>" + rig.path("started") + "; sleep 600'");
    launch(rig.command("daemon", "--config", "gc.toml"));
    Rig.until(() -> Files.exists(rig.path("started")));

    awaitSweep("users/7");
    awaitSweep("users/19");

    Rig.until(() -> metric("sandboxes{reason=\"young\"").lines().count() == 19);
    Rig.until(() -> http("GET /healthz").matches("(?s)HTTP/1.1 503.*users/0/.*"));
    assertThat(rig.path("started")).hasSize(1);
    assertThat(stop()).doesNotContain("kept", "failed");
  }
}
