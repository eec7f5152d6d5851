package sandboxgc.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.time.Duration;
import java.util.Base64;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Shell;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Pods;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Stage;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.kube.ApiServer;

/** {@code kube-node}, against a TLS server on loopback that answers as the API server does. */
class KubeApiTest {
  private static final String ACCOUNT = "run/secrets/kubernetes.io/serviceaccount";
  private static final String OWN = Pods.uid(9);
  private static final String QUERY = "limit=500&fieldSelector=spec.nodeName=node-1";
  private static final String CACHED = QUERY + "&resourceVersion=0";
  private static Path keys;

  @RegisterExtension final Rig rig = new Rig();
  private final Deque<HttpHandler> answers = new ConcurrentLinkedDeque<>();
  private final List<String> queries = new CopyOnWriteArrayList<>();
  private final List<String> tokens = new CopyOnWriteArrayList<>();

  @BeforeAll
  static void makeCertificates() throws Exception {
    Needs.program("openssl");
    keys = Stage.newDirectory("keys");
    String script =
        """
        for name in cluster stranger; do
          openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$name \
            -addext subjectAltName=IP:127.0.0.1 -keyout $name.key -out $name.crt
        done
        openssl pkcs12 -export -inkey cluster.key -in cluster.crt -passout pass:test -out cluster.p12
        """;
    assertThat(new ProcessBuilder("sh", "-ec", script).directory(keys.toFile()).start().waitFor())
        .isZero();
  }

  @BeforeEach
  void serve() throws Exception {
    char[] password = "test".toCharArray();
    KeyManagerFactory identity = KeyManagerFactory.getInstance("PKIX");
    identity.init(KeyStore.getInstance(keys.resolve("cluster.p12").toFile(), password), password);
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(identity.getKeyManagers(), null, null);
    HttpsServer server =
        HttpsServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.setHttpsConfigurator(new HttpsConfigurator(tls));
    server.createContext(
        "/api/v1/pods",
        exchange -> {
          queries.add(exchange.getRequestURI().getQuery());
          tokens.add(exchange.getRequestHeaders().getFirst("Authorization"));
          answers.remove().handle(exchange);
        });
    server.start();
    rig.afterwards(() -> server.stop(0));
    rig.environment.put("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    rig.environment.put("KUBERNETES_SERVICE_PORT", "" + server.getAddress().getPort());
    trust("cluster");
    token("first");
  }

  private void trust(String name) throws IOException {
    rig.file(ACCOUNT + "/ca.crt", Files.readString(keys.resolve(name + ".crt")));
  }

  private void token(String signature) throws IOException {
    byte[] claims =
        "{\"kubernetes.io\": {\"pod\": {\"uid\": \"%s\"}}}".formatted(OWN).getBytes(UTF_8);
    rig.file(
        ACCOUNT + "/token",
        "e30." + Base64.getUrlEncoder().withoutPadding().encodeToString(claims) + "." + signature);
  }

  private static HttpHandler reply(int status, String body) {
    return exchange -> {
      try (exchange) {
        exchange.sendResponseHeaders(status, 0);
        exchange.getResponseBody().write(body.replace('\'', '"').getBytes(UTF_8));
      }
    };
  }

  private static HttpHandler page(String next, String... uids) {
    String items =
        Stream.of(uids)
            .map("{'metadata': {'uid': '%s'}}"::formatted)
            .collect(Collectors.joining(","));
    return reply(
        200,
        "{'kind': 'PartialObjectMetadataList', 'metadata': {'continue': '%s'}, 'items': [%s]}"
            .formatted(next, items));
  }

  private static HttpHandler busy(int seconds) {
    return exchange -> {
      exchange.getResponseHeaders().set("Retry-After", "" + seconds);
      reply(429, "").handle(exchange);
    };
  }

  private Shell.Ended ask(Duration timeout, HttpHandler... handlers) {
    answers.addAll(List.of(handlers));
    Map<String, BytePath> environment = new HashMap<>();
    rig.environment.forEach((name, value) -> environment.put(name, BytePath.of(value)));
    return new ApiServer(
            LinuxHost.create().files(),
            environment,
            BytePath.of(rig.path(ACCOUNT)),
            timeout,
            Heartbeat.UNWATCHED)
        .podsOn("node-1", false);
  }

  private List<String> pods(HttpHandler... handlers) {
    Shell.Ended answer = ask(Duration.ofSeconds(30), handlers);
    assertThat(answer.failure()).isNull();
    return new String(answer.output(), UTF_8).lines().filter(line -> !line.isEmpty()).toList();
  }

  private String failure(HttpHandler... handlers) {
    Shell.Ended answer = ask(Duration.ofSeconds(30), handlers);
    assertThat(answer.output()).isEmpty();
    return answer.failure().detail();
  }

  @Test
  void everyPageIsReadEvenAfterAnEmptyOneAndNoneFromACache() {
    assertThat(pods(page("a+/=", "u1"), page("b"), page("", OWN)))
        .containsExactlyInAnyOrder("u1", OWN);
    assertThat(queries).containsExactly(QUERY, QUERY + "&continue=a+/=", QUERY + "&continue=b");
  }

  @Test
  void aListThatHasExpiredIsReadAgainFromItsStart() {
    assertThat(
            pods(page("a", "stale"), reply(410, "{'metadata': {'continue': 'b'}}"), page("", OWN)))
        .containsExactly(OWN);
    assertThat(queries).last().isEqualTo(QUERY);
  }

  @Test
  void aTokenThatIsReplacedDuringARequestIsReadAgain() {
    HttpHandler rotate =
        exchange -> {
          token("second");
          reply(401, "").handle(exchange);
        };

    assertThat(pods(rotate, page("", OWN))).containsExactly(OWN);
    assertThat(tokens)
        .map(token -> token.replaceAll("Bearer .*\\.", ""))
        .containsExactly("first", "second");
  }

  @Test
  void aBusyServerIsAskedAgainNoSoonerThanItSays() {
    // A permit that an earlier wait has left must not shorten this one.
    LockSupport.unpark(Thread.currentThread());
    long start = System.nanoTime();

    assertThat(pods(busy(1), page("", OWN))).containsExactly(OWN);
    assertThat(Duration.ofNanos(System.nanoTime() - start)).isGreaterThan(Duration.ofSeconds(1));
    assertThat(failure(busy(3600))).contains("429");
  }

  @Test
  void aMirrorPodListsItsStaticPodsDirectory() {
    String pod =
        "{'metadata': {'uid': '%s', 'annotations': {'kubernetes.io/config.mirror': 'own-uid'}}}"
            .formatted(OWN);

    assertThat(pods(reply(200, "{'kind': 'PodList', 'items': [" + pod + "]}"))).contains("own-uid");
  }

  @Test
  void everyErrorGivesNoListAndNamesItsCause() {
    assertThat(failure(page(""))).contains("own pod");
    assertThat(failure(page("", "another-node"))).contains("own pod");
    assertThat(failure(page("a", OWN), reply(500, ""))).contains("500");
    assertThat(failure(reply(401, ""))).contains("token");
    assertThat(failure(reply(403, ""))).contains("list pods");
    assertThat(failure(reply(302, ""))).contains("302");
    assertThat(failure(reply(200, "<html>"))).contains("not JSON");
    assertThat(
            failure(
                reply(200, "{'kind': 'PodList', 'items': [{'metadata': {'uid': '" + OWN + "'}}")))
        .contains("cut short");
    assertThat(failure(reply(200, "{'kind': 'Status'}"))).contains("not a list of pods");
    assertThat(failure(page("a", OWN), reply(200, "{'kind': 'PodList', 'items': {}}")))
        .contains("not a list of pods");
    assertThat(failure(page("", OWN, ""))).contains("no uid");
    assertThat(ask(Duration.ofMillis(300), exchange -> {}).failure().reason())
        .isEqualTo(Reason.TIMEOUT);
  }

  @Test
  void theTokenGoesOnlyToAServerWithTheClustersCertificateForItsAddress() throws Exception {
    trust("stranger");
    assertThat(failure()).contains("PKIX");
    trust("cluster");
    rig.environment.put("KUBERNETES_SERVICE_HOST", "localhost");
    assertThat(failure()).contains("localhost");
    rig.environment.remove("KUBERNETES_SERVICE_HOST");
    assertThat(failure()).contains("KUBERNETES_SERVICE_HOST");
    assertThat(tokens).isEmpty();
  }

  private Run sweepInAPod(String olderThan) throws Exception {
    String script = "mount -n --bind run /var/run; exec \"$@\"";
    List<String> pod =
        List.of("unshare", "--mount", "--propagation", "unchanged", "sh", "-ec", script, "sh");
    return Pods.sweep(rig, pod, "--kube-node", "node-1", "--older-than", olderThan);
  }

  @Test
  void theCommandAsksOnlyWhenAPodWouldGoAndRemovesNothingAfterAnError() throws Exception {
    Kernel.change(rig.path(""), Kernel.SHARED);
    Path waiting = rig.guard(rig.path(Pods.make(rig, Pods.uid(1))));
    Path orphan = rig.path(Pods.make(rig, Pods.uid(2)));
    answers.addAll(List.of(reply(503, ""), page("", OWN), page("", OWN, Pods.uid(1))));

    sweepInAPod("1h").exits(0);
    assertThat(queries).isEmpty();
    assertThat(sweepInAPod("0s").exits(1).verdict(orphan)).isEqualTo("failed/io");
    assertThat(orphan.resolve("etc-hosts")).exists();
    Run run = sweepInAPod("0s").exits(0);

    assertThat(run.verdict(waiting)).isEqualTo("kept/live");
    assertThat(run.verdict(orphan)).isEqualTo("removed");
    assertThat(queries).containsExactly(CACHED, CACHED, QUERY);
  }

  @Test
  void onlyADeathTakesAnUncachedListAndOnlyOnce() throws Exception {
    Kernel.change(rig.path(""), Kernel.SHARED);
    rig.guard(rig.path(Pods.make(rig, Pods.uid(1))));
    String orphan = Pods.make(rig, Pods.uid(2));
    rig.guard(rig.file(orphan + "/volumes/kubernetes.io~nfs/share/table", "the only copy"));
    answers.addAll(Collections.nCopies(3, page("", OWN, Pods.uid(1))));

    sweepInAPod("0s").exits(0);
    sweepInAPod("0s").exits(0);

    assertThat(queries).containsExactly(CACHED, QUERY, CACHED);
  }
}
