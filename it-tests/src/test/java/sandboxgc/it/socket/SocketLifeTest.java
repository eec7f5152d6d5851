package sandboxgc.it.socket;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.SocketClient;
import sandboxgc.it.rig.SocketDaemon;

/** The socket across starts, stops, kills and overload. */
@Timeout(180)
class SocketLifeTest {
  private static final byte[] NO_BODY = {};

  @RegisterExtension final Rig rig = new Rig();

  private SocketClient connect(SocketDaemon daemon) throws IOException {
    SocketClient client = daemon.connect();
    rig.afterwards(client);
    return client;
  }

  @Test
  void theLogMissesNoRemovalDuringAReload() throws Exception {
    rig.environment.put("SANDBOX_GC_LOG_DIR", rig.dir("log").toString());
    String audit = Files.readString(Installation.CHECKOUT.resolve("config/logback.xml"));
    Path xml = rig.file("log.xml", audit.replace("<appender-ref ref=\"syslog\"/>", ""));
    String configuration = "log-config = '" + xml + "'\n";
    SocketDaemon daemon = new SocketDaemon(rig, configuration);
    SocketClient client = connect(daemon);
    ExecutorService thread = Executors.newSingleThreadExecutor();
    rig.afterwards(thread::shutdownNow);

    Future<?> reloads =
        thread.submit(
            () -> {
              for (int i = 0; i < 30; i++) {
                assertThat(daemon.reload(configuration)).isTrue();
              }
              return null;
            });
    int removals = 0;
    while (!reloads.isDone()) {
      client.post("remove", Map.of("paths", List.of(rig.dir("work/" + removals++)))).exits(200);
    }
    reloads.get();
    daemon.stop();

    rig.sh("cat log/* >audit");
    assertThat(Files.readAllLines(rig.path("audit")))
        .filteredOn(line -> line.contains(" removed "))
        .hasSize(removals);
  }

  @Test
  void aKillUnderLoadLosesNoAcknowledgedDeadlineAndNoEvent() throws Exception {
    Needs.program("python3");
    SocketDaemon daemon = new SocketDaemon(rig, "");
    rig.environment.put("PYTHONPATH", Installation.CHECKOUT.resolve("clients").toString());
    String follow =
        """
        import sys, sandbox_gc
        for event in sandbox_gc.Client(sys.argv[1]).events(after=0):
            print(event["path"], flush=True)
        """;
    Process reader = rig.start(List.of("python3", "-B", "-c", follow, daemon.socket.toString()));
    StringBuilder removed = new StringBuilder();
    Set<Object> acknowledged = ConcurrentHashMap.newKeySet();
    ExecutorService threads = Executors.newCachedThreadPool();
    rig.afterwards(threads::shutdownNow);

    for (int kill = 1; kill <= 2; kill++) {
      Path job = rig.sandbox("removed/" + kill);
      connect(daemon).post("remove", Map.of("paths", List.of(job))).exits(200);
      removed.append(job).append('\n');
      Rig.until(() -> rig.output(reader, "out").contentEquals(removed));
      List<Future<?>> agents = new ArrayList<>();
      for (int agent = 0; agent < 16; agent++) {
        SocketClient client = connect(daemon);
        String prefix = "work/" + kill + "-" + agent + "-";
        agents.add(threads.submit(() -> scheduleUntilCutOff(client, prefix, acknowledged)));
      }
      int enough = acknowledged.size() + 200;
      Rig.until(() -> acknowledged.size() > enough);
      assertThat(agents).noneMatch(Future::isDone);
      daemon.process.destroyForcibly().waitFor();
      for (Future<?> agent : agents) {
        agent.get();
      }

      assertThat(daemon.socket).as("the dead daemon's socket").exists();
      daemon = new SocketDaemon(rig, "");
      assertThat(connect(daemon).call("GET", "pending", NO_BODY).rows("pending"))
          .extracting(row -> row.get("path"))
          .containsAll(acknowledged);
    }
  }

  private void scheduleUntilCutOff(SocketClient client, String prefix, Set<Object> acknowledged) {
    try {
      for (int i = 0; ; i++) {
        Path job = rig.dir(prefix + i);
        client.post("schedule", Map.of("paths", List.of(job), "in", "7d")).exits(200);
        acknowledged.add(job.toString());
      }
    } catch (IOException killed) {
      // This call was not acknowledged, so it may or may not have a deadline.
    }
  }

  @Test
  void aLiveSocketOrAnotherFileIsNeverReplacedAndAReloadCanMoveTheSocket() throws Exception {
    SocketDaemon daemon = new SocketDaemon(rig, "");
    SocketClient before = connect(daemon);
    assertThat(rig.gc("daemon", "--socket", daemon.socket).exits(2).err())
        .contains("another process listens");

    assertThat(daemon.reload("socket = '" + rig.guard(rig.file("data", "precious")) + "'"))
        .isFalse();
    try (ServerSocketChannel other = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
      other.bind(UnixDomainSocketAddress.of(rig.path("other.sock")));
      assertThat(daemon.reload("socket = '" + rig.path("other.sock") + "'")).isFalse();
    }
    assertThat(daemon.reload("socket = '" + rig.path("x".repeat(100)) + "'")).isFalse();
    assertThat(daemon.log()).contains("is not a socket", "another process listens", "100 bytes");
    before.call("GET", "pending", NO_BODY).exits(200);
    connect(daemon).call("GET", "pending", NO_BODY).exits(200);

    assertThat(daemon.reload("socket = '" + rig.path("other.sock") + "'")).isTrue();
    assertThat(daemon.socket).doesNotExist();
    try (SocketClient moved = new SocketClient(rig.path("other.sock"))) {
      moved.call("GET", "pending", NO_BODY).exits(200);
    }
    daemon.stop();
    assertThat(rig.path("other.sock")).doesNotExist();
  }

  @Test
  void callsPastALimitAreRefusedAtOnceAndAStopAnswersTheRest() throws Exception {
    SocketDaemon daemon = new SocketDaemon(rig, "timeout = '1h'\nrate = 1");
    List<SocketClient> slow = new ArrayList<>();
    for (int i = 0; i < 16; i++) {
      Path job = rig.sandbox("work/" + i, 200);
      slow.add(connect(daemon));
      slow.get(i)
          .send("POST", "remove", SocketClient.json(Map.of("paths", List.of(job))).getBytes(UTF_8));
      Rig.until(() -> !Files.exists(job));
    }
    byte[] waiting =
        SocketClient.json(Map.of("paths", List.of(rig.guard(rig.sandbox("waits")))))
            .getBytes(UTF_8);
    List<SocketClient> queued = new ArrayList<>();
    for (int i = 0; i < 1025; i++) {
      queued.add(connect(daemon));
      queued.get(i).send("POST", "remove", waiting);
    }
    Rig.until(
        () -> {
          for (SocketClient client : queued) {
            if (client.hasAnswer()) {
              return true;
            }
          }
          return false;
        });
    connect(daemon)
        .post("schedule", Map.of("paths", List.of(rig.sandbox("later")), "in", "1d"))
        .exits(200);
    SocketClient stream = connect(daemon);
    stream.call("GET", "events?path=/none", NO_BODY).exits(200);

    daemon.stop();

    Map<Object, Integer> errors = new HashMap<>();
    for (SocketClient client : queued) {
      errors.merge(client.receive().exits(503).json("error"), 1, Integer::sum);
    }
    assertThat(errors)
        .isEqualTo(
            Map.of(
                "the daemon is stopping",
                1024,
                "1040 calls of this route are under way already",
                1));
    for (SocketClient client : slow) {
      assertThat(client.receive().exits(200).out()).contains("interrupted");
    }
    assertThat(stream.nextLine().json("error")).isEqualTo("the daemon is stopping");
  }

  @Test
  void aFloodOfClientsLeavesDescriptorsAndAShortageBeforeTheFirstAnswerPasses() throws Exception {
    SocketDaemon daemon = new SocketDaemon(rig, "", "prlimit", "--nofile=400");
    String limit = "prlimit --pid " + daemon.process.pid() + " --nofile=";
    String count = "ls /proc/" + daemon.process.pid() + "/fd | wc -l";
    List<SocketClient> flood = new ArrayList<>();
    for (int i = 0; i < 500; i++) {
      flood.add(connect(daemon));
    }
    Rig.until(() -> Integer.parseInt(rig.sh(count).strip()) > 100);
    assertThat(Integer.parseInt(rig.sh(count).strip())).isLessThan(300);

    rig.sh(limit + "3:400");
    flood.get(0).call("GET", "none", NO_BODY).exits(404);
    rig.sh(limit + "400");
    for (SocketClient client : flood) {
      client.close();
    }

    Rig.until(() -> Integer.parseInt(rig.sh(count).strip()) < 100);
    Rig.until(
        () -> {
          try (SocketClient client = daemon.connect()) {
            return client.call("GET", "pending", NO_BODY).code() == 200;
          }
        });
  }

  @Test
  void readersThatStallOrVanishHoldNothingUpAndConnectionsHaveALimit() throws Exception {
    SocketDaemon daemon = new SocketDaemon(rig, "", "prlimit", "--nofile=400");
    SocketClient agent = connect(daemon);
    List<SocketClient> readers = new ArrayList<>();
    for (int i = 0; i < 64; i++) {
      readers.add(connect(daemon));
      readers.get(i).call("GET", i == 0 ? "events" : "events?path=/none", NO_BODY).exits(200);
    }
    assertThat(agent.call("GET", "events", NO_BODY).exits(503).out()).contains("64 calls");
    for (int i = 65; i < 100; i++) {
      connect(daemon).call("GET", "pending", NO_BODY).exits(200);
    }
    assertThat(connect(daemon).call("GET", "pending", NO_BODY).exits(503).out())
        .contains("100 connections");
    for (SocketClient reader : readers.subList(1, 64)) {
      reader.close();
    }
    Rig.until(
        () -> {
          try (SocketClient reader = daemon.connect()) {
            return reader.call("GET", "events?path=/none", NO_BODY).code() == 200;
          }
        });

    // Their events are more than the socket of the first reader can hold.
    List<Path> jobs = new ArrayList<>();
    for (int i = 0; i < 400; i++) {
      jobs.add(rig.dir(("x".repeat(200) + "/").repeat(10) + i));
    }
    agent.post("remove", Map.of("paths", jobs)).exits(200);
    Path last = rig.sandbox("last");
    agent.post("schedule", Map.of("paths", List.of(last), "in", "0s")).exits(200);
    Rig.until(() -> !Files.exists(last));

    Set<Object> heard = new HashSet<>();
    for (int i = 0; i <= jobs.size(); i++) {
      heard.add(readers.get(0).nextLine().json("path"));
    }
    assertThat(heard).hasSize(jobs.size() + 1).contains(last.toString());
  }

  @Test
  void aUsersDaemonTakesCallsFromRoot() throws Exception {
    Needs.realRoot();
    Path job = rig.sandbox("job");
    rig.sh("chown -R 65534 .");
    SocketDaemon daemon =
        new SocketDaemon(rig, "", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups");
    assertThat(connect(daemon).post("remove", Map.of("paths", List.of(job))).verdict(job))
        .isEqualTo("removed");
  }

  @Test
  void withoutASocketTheDaemonLoadsNoneOfTheServer() throws Exception {
    rig.environment.put("SANDBOX_GC_JAVA_OPTS", "-Xlog:class+load");
    Process daemon = rig.start(rig.command("daemon"));
    Rig.until(() -> rig.output(daemon, "err").contains("watching"));
    daemon.destroy();
    assertThat(rig.finish(daemon).exits(0).out())
        .contains("daemon.Daemon")
        .doesNotContain("org.eclipse.jetty");
  }
}
