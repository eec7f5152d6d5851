package sandboxgc.it.socket;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.SocketClient;
import sandboxgc.it.rig.SocketDaemon;

/** The routes, on one daemon. Each answer is also held against the OpenAPI file. */
@Timeout(120)
class SocketCallsTest {
  private static final Rig HOME = new Rig();
  private static final byte[] NO_BODY = {};
  private static SocketDaemon daemon;

  @RegisterExtension final Rig rig = new Rig();
  @RegisterExtension final CgroupRig cgroups = new CgroupRig(rig);

  @BeforeAll
  static void startDaemon() throws Exception {
    HOME.beforeEach(null);
    daemon = new SocketDaemon(HOME, "");
  }

  @AfterAll
  static void stopDaemon() throws Exception {
    try {
      daemon.stop();
      assertThat(daemon.log()).doesNotContain("internal error", "jetty", "Authority");
    } finally {
      HOME.afterEach(null);
    }
  }

  private static Run post(String route, Map<String, ?> fields) throws IOException {
    Run answer = call("POST", route, SocketClient.json(fields).getBytes(UTF_8));
    if (answer.code() == 200) {
      OpenApi.checkRequest(route, SocketClient.json(fields));
    }
    return answer;
  }

  private static Run get(String route) throws IOException {
    return call("GET", route, NO_BODY);
  }

  private static Run call(String method, String route, byte[] body) throws IOException {
    try (SocketClient client = daemon.connect()) {
      return OpenApi.checkAnswer(route, client.call(method, route, body));
    }
  }

  private SocketClient follow(String query) throws IOException {
    SocketClient stream = daemon.connect();
    rig.afterwards(stream);
    stream.call("GET", "events?" + query, NO_BODY).exits(200);
    return stream;
  }

  private static Run next(SocketClient stream) throws IOException {
    return OpenApi.checkAnswer("events", stream.nextLine());
  }

  /** Posts with curl, after a script in a new mount namespace. */
  private String postFromNamespace(String script, String route, Map<String, ?> fields)
      throws Exception {
    Needs.program("curl");
    rig.file("body", SocketClient.json(fields));
    String curl =
        "curl -s --unix-socket " + daemon.socket + " -d @body http://localhost/v1/" + route;
    return rig.finish(rig.start(List.of("unshare", "-m", "sh", "-ec", script + "\n" + curl)))
        .exits(0)
        .out();
  }

  /** Returns the first block of a language in the manual's page. */
  private static String example(String language) throws IOException {
    String page = Files.readString(Installation.CHECKOUT.resolve("docs/agents.md"));
    return page.split("```" + language + "\n", -1)[1].split("```", -1)[0];
  }

  private Run python(String script, Object... arguments) throws Exception {
    Needs.program("python3");
    rig.environment.put("PYTHONPATH", Installation.CHECKOUT.resolve("clients").toString());
    List<String> command =
        new ArrayList<>(List.of("python3", "-B", "-c", script, daemon.socket.toString()));
    Arrays.stream(arguments).map(String::valueOf).forEach(command::add);
    return rig.finish(rig.start(command)).exits(0);
  }

  @Test
  void theDescriptionHasExactlyTheRoutesAndFieldsThatTheDaemonTakes() throws Exception {
    try (SocketClient client = daemon.connect()) {
      String known = (String) client.call("GET", "nothing", NO_BODY).exits(404).json("error");
      assertThat(known.replaceAll(".*\\[|]|/v1/", "").split(", "))
          .containsExactlyInAnyOrderElementsOf(OpenApi.routes().keySet());
    }
    for (String route : OpenApi.routes().keySet()) {
      Run refusal =
          OpenApi.routes().get(route).equals("GET")
              ? get(route + "?x=1")
              : post(route, Map.of("x", 1));
      List<String> fields = OpenApi.fields(route);
      assertThat((String) refusal.exits(400).json("error"))
          .endsWith(" takes " + (fields.isEmpty() ? "none" : String.join(", ", fields)));
      call("DELETE", route, NO_BODY).exits(405);
    }
  }

  @Test
  void aLeaseIsMadeRenewedListedAndReleased() throws Exception {
    Path job = rig.path("work/job");
    Map<String, Object> terms =
        new HashMap<>(
            Map.of(
                "root",
                rig.dir("work"),
                "name",
                "job",
                "key",
                "a",
                "cgroup_parent",
                cgroups.top(CgroupRig.Kind.V2)));
    post("leases/create", terms).exits(400);
    terms.put("pid", ProcessHandle.current().pid());
    Run lease = post("leases/create", terms).exits(200);
    assertThat(post("leases/create", terms)).isEqualTo(lease);
    terms.put("key", "b");
    post("leases/create", terms).exits(409);
    cgroups.job(CgroupRig.BURN, Path.of((String) lease.json("cgroup")));

    assertThat(post("leases/renew", Map.of("path", job, "ttl", "1h")).json("expires")).isNotNull();
    assertThat(get("leases").row("leases", job)).containsEntry("key", "a");
    assertThat(post("unschedule", Map.of("path", job)).json("reusable")).isEqualTo(false);
    assertThat(post("unmount", Map.of("paths", List.of(job))).verdict(job)).isEqualTo("kept/live");
    post("leases/release", Map.of("path", job, "key", "b")).exits(400);
    assertThat((Long) post("leases/release", Map.of("path", job)).json("usage", "cpu_usec"))
        .isPositive();
    assertThat(job).doesNotExist();
  }

  @Test
  void unmountRestoreAndDuAnswerAsTheCommandsDo() throws Exception {
    Path job = rig.sandbox("work/job");
    rig.gc("sweep", "work", "--older-than", "0s", "--grace", "1d").exits(0);
    assertThat(post("restore", Map.of("paths", List.of(job))).verdict(job)).isEqualTo("restored");

    rig.bind(rig.volume("data"), "work/job/data");
    assertThat(post("unmount", Map.of("paths", List.of(job))).verdict(job)).isEqualTo("unmounted");
    assertThat(rig.names("work/job/data")).isEmpty();
    assertThat(
            (Long) get("du?root=" + job.getParent()).exits(200).row("sandboxes", job).get("bytes"))
        .isPositive();
  }

  @Test
  void anAnswerThatDepartsFromTheDescriptionFailsTheseTests() throws Exception {
    Run answer = post("remove", Map.of("paths", List.of(rig.sandbox("a"))));
    for (String key : List.of("\"schema\"", "\"outcome\"")) {
      Run extended = new Run(200, answer.out().replace(key, "\"new\":1," + key), "");
      assertThatThrownBy(() -> OpenApi.checkAnswer("remove", extended))
          .hasMessageContaining("'new'");
    }
  }

  @Test
  void aDeadlineIsSharedWithTheCommandsAndCanBeCancelled() throws Exception {
    Path job = rig.guard(rig.sandbox("job"));
    Run scheduled = post("schedule", Map.of("paths", List.of(job), "in", "7d")).exits(200);
    assertThat(get("pending").row("pending", job))
        .isEqualTo(scheduled.row("pending", job))
        .isEqualTo(HOME.gc("pending", "--json").row("pending", job));
    assertThat(get("explain?path=" + job).json("reason")).isEqualTo("scheduled");

    assertThat(post("unschedule", Map.of("path", job)).out())
        .contains("\"cancelled\":true,\"reusable\":true");
    assertThat(post("unschedule", Map.of("path", job)).out())
        .contains("\"cancelled\":false,\"reusable\":true");
  }

  @Test
  void aRemovalUnmountsFirstAndReportsWhatStays() throws Exception {
    Path done = rig.sandbox("work/done");
    rig.bind(rig.volume("v"), "work/done/data");
    Path live = rig.guard(rig.sandbox("work/live"));
    rig.holder("cd work/live");

    assertThat(post("remove", Map.of("paths", List.of(done), "dry_run", true)).verdict(done))
        .isEqualTo("would-remove");
    assertThat(done).exists();
    Run report = post("remove", Map.of("paths", List.of(done, live))).exits(200);

    assertThat(List.of(report.verdict(done), report.verdict(live)))
        .containsExactly("removed", "kept/in-use");
    assertThat(rig.names("work")).containsExactly("live");
    assertThat(get("history?limit=1&path=" + done).row("history", done))
        .containsEntry("cause", "rm")
        .containsEntry("command", "POST /v1/remove from pid " + ProcessHandle.current().pid());
    assertThat(get("history?since=0s&path=" + done).rows("history")).isEmpty();
    assertThat(get("history?after=0&path=" + done).json("trimmed")).isEqualTo(false);
    assertThat(get("explain?path=" + done).json("history", "outcome")).isEqualTo("removed");
  }

  @Test
  void sweepsFollowTheConfigurationAndADryRunChangesNothing() throws Exception {
    Path staged = rig.age(rig.sandbox("staged"), Duration.ofDays(2));
    Path root = rig.dir("work");
    assertThat(post("sweep", Map.of("root", root)).exits(400).out())
        .contains("nothing says what goes");
    assertThat(post("sweep", Map.of("root", root, "dry_run", true)).exits(400).out())
        .contains("nothing says what goes");
    Path metrics = rig.path("gc.prom");
    daemon.reload(
        "metrics-file = '%s'\n[[root]]\npath = '%s'\nolder-than = '1d'\ntrust-mtime = true"
            .formatted(metrics, root));
    rig.afterwards(() -> daemon.reload(""));
    Rig.until(
        () ->
            Files.exists(metrics)
                && Files.readString(metrics).contains("\nsandbox_gc_last_success"));
    Path old = Files.move(staged, root.resolve("old"));
    rig.guard(rig.sandbox("work/young"));

    assertThat(get("explain?path=" + old).json("outcome")).isEqualTo("would-remove");
    get("status").exits(200);
    assertThat(daemon.log()).doesNotContain("would-remove " + old);
    assertThat(post("sweep", Map.of("dry_run", true)).verdict(old)).isEqualTo("would-remove");
    assertThat(daemon.log()).contains("would-remove " + old);
    assertThat(post("sweep", Map.of("root", root, "dry_run", true)).verdict(old))
        .isEqualTo("would-remove");
    assertThat(get("status").row("roots", root)).containsKey("sandboxes");
    assertThat(old).exists();
    assertThat(call("POST", "sweep", NO_BODY).verdict(old)).isEqualTo("removed");
    assertThat(post("remove", Map.of("paths", List.of(root))).exits(400).out())
        .contains("refusing");
  }

  @Test
  void badInputIsRefusedByItsCauseAndTouchesNothing() throws Exception {
    String job = "\"" + rig.guard(rig.sandbox("job?")) + "\"";
    String[][] cases = {
      {"{", "not JSON"},
      {"x", "not JSON: it goes wrong near line 1"},
      {"[]", "must be a JSON object"},
      {"", "needs at least one path"},
      {"{'paths': JOB}", "an array of strings"},
      {"{'paths': [JOB, 1]}", "an array of strings"},
      {"{'paths': [JOB, 'job']}", "not an absolute path"},
      {"{'paths': [JOB, '']}", "not an absolute path"},
      {"{'paths': [JOB, '/a\\u0000']}", "not an absolute path"},
      {"{'paths': [" + job.replace("?", "\\udcff") + "]}", "paths_base64"},
      {"{'paths': [" + job.replace("?", "\u00c0\u00bf") + "]}", "not UTF-8"},
      {"{'paths': [JOB], 'paths_base64': ['*']}", "paths_base64: "},
      {"{'paths': [JOB], 'dry_run': 'true'}", "true or false"},
      {"{'paths': [JOB], 'dry_run': true, 'dry_run': false}", "twice"},
      {"{'paths': [JOB], 'dryrun': true}", "unknown field"},
      {"{'paths': [JOB]} {'dry_run': true}", "goes on after"},
      {"{'paths': [JOB], 'kill': true}", "goes with cgroup"},
      {"{'paths': [JOB, '" + HOME.path("state") + "']}", "refusing"},
      {"{'paths': " + "[".repeat(5000), "not JSON"}
    };
    for (String[] bad : cases) {
      byte[] body = bad[0].replace('\'', '"').replace("JOB", job).getBytes(ISO_8859_1);
      assertThat(call("POST", "remove", body).exits(400).out()).contains(bad[1]);
    }
    call("POST", "remove?dry_run=true", ("{\"paths\": [" + job + "]}").getBytes(UTF_8)).exits(400);
    assertThat(post("schedule", Map.of("paths", List.of("/a"), "in", 60)).exits(400).out())
        .contains("such as");
    assertThat(get("events?after=-1").exits(400).out()).contains("less than 0");
    assertThat(get("explain?path=/%FF").exits(400).out()).contains("path_base64");
    try (SocketClient client = daemon.connect()) {
      client.write("nonsense\r\n\r\n");
      OpenApi.checkAnswer("remove", client.receive().exits(400));
    }
  }

  @Test
  void theSocketKeepsItsOwnDirectory() throws Exception {
    Path directory = daemon.socket.getParent();
    assertThat(post("remove", Map.of("paths", List.of(directory))).verdict(directory))
        .isEqualTo("kept/in-use");
  }

  @Test
  void aBodyMayHaveAByteOrderMarkAndComeInChunks() throws Exception {
    Path job = rig.sandbox("job");
    String body = "\u00ef\u00bb\u00bf" + SocketClient.json(Map.of("paths", List.of(job))) + "\r\n";
    try (SocketClient client = daemon.connect()) {
      client.write(chunked(body) + "0\r\n\r\n");
      assertThat(client.receive().verdict(job)).isEqualTo("removed");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"HTTP/1.0", "HTTP/1.1\r\nHost: /run/api.sock"})
  void theHostDoesNotMatter(String head) throws Exception {
    try (SocketClient client = daemon.connect()) {
      client.write("GET /v1/pending " + head + "\r\n\r\n");
      client.receive().exits(200);
    }
  }

  private static String chunked(String chunk) {
    return "POST /v1/remove HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n"
        .formatted(chunk.length(), chunk);
  }

  @Test
  void aBodyOverTheLimitIsRefusedBeforeItEnds() throws Exception {
    for (String start :
        List.of(
            "POST /v1/remove HTTP/1.1\r\nHost: a\r\nContent-Length: 1048577\r\n\r\n{",
            chunked(" ".repeat((1 << 20) + 1)))) {
      try (SocketClient client = daemon.connect()) {
        client.write(start);
        OpenApi.checkAnswer("remove", client.receive().exits(413));
      }
    }
  }

  @Test
  void aStreamHasOtherProcessesEventsAndOutlivesAReload() throws Exception {
    SocketClient stream = follow("path=" + rig.dir("work"));
    HOME.gc("rm", rig.sandbox("elsewhere"), rig.sandbox("work/a")).exits(0);
    Run first = next(stream);
    assertThat(first.json("path")).isEqualTo(rig.path("work/a").toString());

    assertThat(daemon.reload("")).isTrue();
    post("schedule", Map.of("paths", List.of(rig.sandbox("work/b")), "in", "0s")).exits(200);

    Run second = next(stream);
    assertThat(second.out()).contains("work/b", "removed", "deadline");
    assertThat(next(follow("path=" + rig.path("work") + "&after=" + first.json("id"))))
        .isEqualTo(second);
  }

  @Test
  void aStreamSaysSoIfTheLedgerDoesNotHaveItsId() throws Exception {
    assertThat(next(follow("after=999999")).out()).contains("\"trimmed\":true,\"after\":999999");
  }

  @Test
  void aCallerWithOtherMountsMayNameOnlyWhatBothSeeAlike() throws Exception {
    Path hidden = rig.guard(rig.sandbox("hidden/job"));
    Files.createSymbolicLink(rig.path("link"), rig.path("hidden"));
    Path shared = rig.sandbox("shared/job");
    String hide = "mount -t tmpfs own hidden; mkdir hidden/job hidden/own";

    for (String name :
        List.of("hidden/job", "link/job", "hidden/own", "hidden/absent", "hidden/job/stdout")) {
      assertThat(
              postFromNamespace(hide, "remove", Map.of("paths", List.of(shared, rig.path(name)))))
          .contains(name + " is not the same directory");
    }
    assertThat(postFromNamespace(hide, "sweep", Map.of("root", rig.path("link"))))
        .contains("is not the same directory");
    assertThat(postFromNamespace(hide, "schedule", Map.of("paths", List.of(hidden), "in", "0s")))
        .contains("is not the same directory");
    assertThat(shared).exists();
    assertThat(
            postFromNamespace(hide, "remove", Map.of("paths", List.of(shared, rig.path("absent")))))
        .contains("\"removed\":1", "\"absent\":1");
  }

  @Test
  void aCallerInAChrootIsRefusedItsOwnPaths() throws Exception {
    Path job = rig.guard(rig.sandbox("job"));
    rig.sandbox("jail" + job);
    String script =
        """
        import os, sys, sandbox_gc
        connection = sandbox_gc._Connection(sys.argv[1], None)
        connection.connect()
        os.chroot("jail")
        try:
            connection.ask("POST", "remove", {"paths": [sys.argv[2]]})
        except sandbox_gc.Error as refusal:
            print(refusal.status, refusal)
        """;
    assertThat(python(script, job).out()).startsWith("400 " + job + " is not the same directory");
  }

  @Test
  void anotherUserIsRefusedEvenIfTheModeLetsItIn() throws Exception {
    Needs.realRoot();
    assertThat(rig.sh("stat -c %a " + daemon.socket)).isEqualTo("600\n");
    rig.sh("chmod 755 " + daemon.socket.getParent() + "; chmod 666 " + daemon.socket);
    rig.afterwards(() -> rig.sh("chmod 600 " + daemon.socket));
    String asNobody = "curl() { setpriv --reuid 65534 curl \"$@\"; }";
    assertThat(
            postFromNamespace(
                asNobody, "remove", Map.of("paths", List.of(rig.guard(rig.sandbox("job"))))))
        .contains("only root and the daemon's own user");
  }

  @Test
  void aCgroupIsMadeReadAndReapedWithItsSandbox() throws Exception {
    Map<String, ?> create = Map.of("parent", cgroups.top(CgroupRig.Kind.V2), "name", "job");
    Path cgroup = Path.of((String) post("cgroups/create", create).json("path"));
    Path sandbox = rig.sandbox("job");
    Process job = cgroups.job("cd job", cgroup);

    assertThat((Long) get("cgroups/usage?path=" + cgroup).json("usage", "cpu_usec")).isPositive();
    assertThat(get("cgroups/usage?pid=" + job.pid()).json("state")).isEqualTo("ok");
    assertThat(post("cgroups/reap", Map.of("paths", List.of(cgroup))).row("cgroups", cgroup))
        .containsEntry("outcome", "kept");
    post("schedule", Map.of("paths", List.of(sandbox), "in", "1h", "cgroup", cgroup)).exits(200);
    assertThat(post("prune", Map.of("within", "1h")).verdict(sandbox)).isEqualTo("kept/live");
    assertThat(
            post("remove", Map.of("paths", List.of(sandbox), "cgroup", cgroup, "kill", true))
                .verdict(sandbox))
        .isEqualTo("removed");

    assertThat(get("cgroups/usage?path=" + cgroup).json("state")).isEqualTo("gone");
  }

  @Test
  void theManualsPrologueAndEpilogueWork() throws Exception {
    Needs.program("curl");
    Needs.program("jq");
    Path job = rig.path("a \"job\"");
    rig.environment.putAll(Map.of("SOCKET", daemon.socket.toString(), "JOB", job.toString()));

    rig.sh(example("sh") + "prologue \"$JOB\"; epilogue \"$JOB\"");
    assertThat(get("pending").row("pending", job)).containsKey("due");
    rig.sh(example("sh") + "prologue \"$JOB\"");
    assertThat(get("pending").out()).doesNotContain(job.getParent() + "/");
    rig.sh(example("sh") + "SOCKET=$PWD/none; if prologue \"$JOB\"; then exit 1; fi");
  }

  @Test
  void theManualsPythonAgentRunsAJobInItsOwnCgroupAndKeepsAFailure() throws Exception {
    Needs.program("python3");
    rig.file("agent.py", example("python"));
    rig.dir("work");
    rig.environment.put("PYTHONPATH", Installation.CHECKOUT.resolve("clients").toString());
    Run run =
        cgroups.inOwnNamespace(
            CgroupRig.Kind.V2,
            """
            $gc daemon --socket $PWD/api.sock & trap "kill $!; wait" EXIT
            python3 -B agent.py api.sock $PWD/work grep ^0:: /proc/self/cgroup
            python3 -B agent.py api.sock $PWD/work sh -c 'touch $SANDBOX_PATH/log; false' 2>&- || ls work/*
            """);
    assertThat(run.out()).matches("0::/job-\\S+\nremoved \\{'cpu_usec': [1-9].*\nlog\n");
  }

  @Test
  void thePythonClientKeepsAFailureAlsoIfTheAgentCrashes() throws Exception {
    String script =
        """
        import os, sys
        from sandbox_gc import Client, Error

        gc, root, cgroup = Client(sys.argv[1]), sys.argv[2], sys.argv[3]
        try:
            with gc.lease(root, "typo", cgroup_parent=cgroup, keep_on_failure="1 dy"):
                print("ran")
        except Error as refusal:
            print(refusal.status)
        if os.fork() == 0:
            with gc.lease(root, "job", cgroup_parent=cgroup, keep_on_failure="1d"):
                os._exit(1)
        os.wait()
        gc.prune("0s")
        print(os.listdir(root))
        gc.remove([root + "/job"])
        """;
    assertThat(python(script, rig.dir("work"), cgroups.top(CgroupRig.Kind.V2)).out())
        .isEqualTo("400\n['job']\n");
  }

  @Test
  void thePythonClientWaitsForOnePath() throws Exception {
    String script =
        """
        import os, sys
        from sandbox_gc import Client

        gc, job = Client(sys.argv[1]), sys.argv[2]
        try:
            gc.wait(job, timeout=0.2)
        except TimeoutError:
            print("there")
        gc.schedule([job + "/d0"], "0s")
        gc.schedule([job], "1s")
        event = gc.wait(job)
        assert not os.path.exists(job) and gc.wait(job + "/stdout")["id"] == event["id"]
        print(event["outcome"], event["path"], gc.wait(job + "-never"))
        """;
    Path job = rig.sandbox("job");
    assertThat(python(script, job).out()).isEqualTo("there\nremoved " + job + " None\n");
  }

  @Test
  void thePythonClientDoesNotTakeAPurgeAroundAPathForItsRemoval() throws Exception {
    String script =
        """
        import os, subprocess, sys
        from sandbox_gc import Client

        class Busy(Client):
            def _stream(self, *arguments):
                subprocess.run(sys.argv[3:], check=True, stdout=subprocess.DEVNULL)
                for event in super()._stream(*arguments):
                    yield event
                    self.remove([sys.argv[2]])

        print(Busy(sys.argv[1]).wait(sys.argv[2])["path"])
        """;
    rig.trustMtime();
    rig.age(rig.file("work/alice/old", ""), Duration.ofDays(9));
    Path job = rig.sandbox("work/alice/job");
    List<Object> arguments = new ArrayList<>(List.of(job));
    arguments.addAll(
        rig.command(
            "sweep", "work", "--unit=file", "--older-than=7d", "--state-dir", HOME.path("state")));

    assertThat(python(script, arguments.toArray()).out()).isEqualTo(job + "\n");
  }

  @Test
  void thePythonClientMakesEveryCallWithNamesThatAreNotUtf8() throws Exception {
    String script =
        """
        import os, sys
        from datetime import timedelta
        from sandbox_gc import Client, Error, HistoryTrimmed

        def raised(call):
            try:
                call()
            except (Error, HistoryTrimmed, TypeError) as failure:
                return getattr(failure, "status", type(failure))

        gc = Client(sys.argv[1])
        job = os.path.abspath(os.fsdecode(b"job\\xff+ \\n"))
        os.mkdir(job)
        assert [row["path"] for row in gc.schedule([job], timedelta(hours=3))] == [job]
        assert job in [row["path"] for row in gc.pending()]
        assert gc.explain(job)["reason"] == "scheduled"
        assert gc.status()["pending"] > 0
        assert gc.sweep(dry_run=True)["dry_run"]
        assert job not in [row["path"] for row in gc.prune("0s")["sandboxes"]]
        assert gc.unschedule(os.fsencode(job))["cancelled"]
        assert gc.unmount([job])["unmounts"] == [] and gc.restore([job + "x"])["totals"]["absent"] == 1
        assert job in [row["path"] for row in gc.du(os.getcwd())["sandboxes"]]
        with gc.lease(job, "a", cgroup_parent=sys.argv[2], ttl="1h") as lease:
            gc.renew(lease, "2h")
            assert lease in gc.leases() and os.listdir(job) == ["a"]
        assert gc.remove([job])["sandboxes"][0]["outcome"] == "removed" and not os.path.exists(job)
        assert gc.history(job)[-1]["path"] == job
        cgroup = gc.create_cgroup(sys.argv[2], "job")
        assert gc.cgroup_usage(cgroup)["cpu_usec"] == 0
        assert gc.reap_cgroups([cgroup])[0]["outcome"] == "removed"
        assert raised(lambda: gc.remove(["relative"])) == 400
        assert raised(lambda: gc.remove([job] * 200_000)) == 413
        assert raised(lambda: gc.remove(job)) is TypeError
        assert raised(lambda: next(gc.events(after=999999))) is HistoryTrimmed
        print("done")
        """;
    assertThat(python(script, cgroups.top(CgroupRig.Kind.V2)).out()).isEqualTo("done\n");
  }

  @Test
  void aRootWhoseLinkHasMovedOnIsNotSweptWithoutItsTable() throws Exception {
    rig.sh("mkdir first second; ln -s first current");
    Path root = rig.path("current");
    daemon.reload("older-than = '0s'\n[[root]]\npath = '%s'\nolder-than = '30d'".formatted(root));
    rig.afterwards(() -> daemon.reload(""));
    rig.guard(rig.sandbox("second/job"));
    rig.sh("ln -sfn second current");

    assertThat(post("sweep", Map.of("root", root)).exits(400).out()).contains("reload");
  }
}
