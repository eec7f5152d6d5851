package sandboxgc.linux.internal.kube;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.SocketTimeoutException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLEncoder;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.net.ssl.HttpsURLConnection;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocketFactory;
import javax.net.ssl.TrustManagerFactory;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Verdict;

/**
 * One question to the cluster's API server, from inside a pod: which pods has this node? It needs
 * the right to list pods, and no other.
 */
public final class ApiServer {
  /** Where kubelet puts a pod's token and the cluster's certificate. */
  public static final BytePath SERVICE_ACCOUNT =
      BytePath.of("/var/run/secrets/kubernetes.io/serviceaccount");

  /** Only metadata is asked for, since a pod's spec is large and may hold secrets. */
  private static final String ACCEPT =
      "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1, application/json";

  private static final int PAGE_ITEMS = 500;
  private static final int MOST_PAGE_BYTES = 32 << 20;
  private static final int MOST_FILE_BYTES = 1 << 20;
  private static final int MOST_RESTARTS = 2;
  private static final int TOO_MANY_REQUESTS = 429;

  private final HostFiles files;
  private final Map<String, BytePath> environment;
  private final BytePath account;
  private final Duration timeout;
  private final Heartbeat heartbeat;
  private final long start = System.nanoTime();

  /** The whole question, with its pages and waits, gets {@code timeout}. */
  public ApiServer(
      HostFiles files,
      Map<String, BytePath> environment,
      BytePath account,
      Duration timeout,
      Heartbeat heartbeat) {
    this.files = files;
    this.environment = environment;
    this.account = account;
    this.timeout = timeout;
    this.heartbeat = heartbeat;
  }

  /** Returns the names of the pods' directories, one to a line. */
  public Shell.Ended podsOn(String node, boolean cached) {
    Verdict failure;
    try {
      return new Shell.Ended(
          String.join("\n", directories(list(node, cached), node)).getBytes(UTF_8), null);
    } catch (SocketTimeoutException late) {
      failure = Verdict.failed(Reason.TIMEOUT, "gave no list within " + Durations.format(timeout));
    } catch (JsonProcessingException malformed) {
      failure = Verdict.failed(Reason.IO, "gave no list: its answer is not JSON, or is cut short");
    } catch (IOException | GeneralSecurityException | URISyntaxException error) {
      failure =
          Verdict.failed(
              Reason.IO, "gave no list: " + BytePath.of(String.valueOf(error.getMessage())));
    }
    return new Shell.Ended(new byte[0], failure);
  }

  /** A wrong node name is no error to the server: it gives an empty list, or another node's. */
  private Set<String> directories(List<Object> pods, String node) throws IOException {
    String own = ownUid();
    boolean listed = false;
    Set<String> names = new HashSet<>();
    for (Object pod : pods) {
      String uid = JsonValues.text(pod, "metadata", "uid");
      if (uid.isEmpty()) {
        throw new IOException("a pod in its answer has no uid");
      }
      listed |= uid.equals(own);
      names.add(uid);
      // A static pod's directory is not named after its mirror pod.
      names.add(JsonValues.text(pod, "metadata", "annotations", "kubernetes.io/config.mirror"));
    }
    if (!listed) {
      throw new IOException(
          "the collector's own pod is not among the pods of "
              + node
              + "; is kube-node this node's name?");
    }
    return names;
  }

  /** The server has vouched for the token by accepting it. */
  private String ownUid() throws IOException {
    String[] parts = token().split("\\.", -1);
    String uid =
        parts.length == 3 && parts[1].length() % 4 != 1 && parts[1].matches("[\\w-]+")
            ? JsonValues.text(
                JsonValues.read(Base64.getUrlDecoder().decode(parts[1])),
                "kubernetes.io",
                "pod",
                "uid")
            : "";
    if (uid.isEmpty()) {
      throw new IOException(
          "the token names no pod, so the list cannot be checked; use the one that kubelet projects");
    }
    return uid;
  }

  /**
   * Without a resourceVersion, the server gives the most recent state, in pages that are one list.
   * With 0, it answers from its cache.
   */
  private List<Object> list(String node, boolean cached)
      throws IOException, GeneralSecurityException, URISyntaxException {
    String first =
        address()
            + "/api/v1/pods?limit="
            + PAGE_ITEMS
            + "&fieldSelector="
            + URLEncoder.encode("spec.nodeName=" + node, UTF_8);
    SSLSocketFactory sockets = trustingOnlyTheCluster();
    List<Object> pods = new ArrayList<>();
    String next = "";
    int restarts = 0;
    while (true) {
      String token = token();
      Answer answer =
          get(
              next.isEmpty()
                  ? first + (cached ? "&resourceVersion=0" : "")
                  : first + "&continue=" + URLEncoder.encode(next, UTF_8),
              token,
              sockets);
      if (answer.status() == HttpURLConnection.HTTP_OK) {
        next = addPage(JsonValues.read(answer.body()), pods);
        if (next.isEmpty()) {
          return pods;
        }
      } else if (answer.status() == TOO_MANY_REQUESTS
          && answer.retryAfter().toMillis() < millisLeft()) {
        heartbeat.sleep(answer.retryAfter().toNanos());
      } else if (answer.status() == HttpURLConnection.HTTP_GONE && restarts++ < MOST_RESTARTS) {
        // The error has a token to continue with, but the pages would then be of different moments.
        next = "";
        pods.clear();
      } else if (answer.status() != HttpURLConnection.HTTP_UNAUTHORIZED || token.equals(token())) {
        throw new IOException(answer.complaint());
      }
    }
  }

  /** Returns the token of the next page, or "". */
  private static String addPage(Map<?, ?> page, List<Object> pods) throws IOException {
    // The server writes null for an empty page.
    Object found = page.get("items");
    if (!JsonValues.text(page, "kind").matches("PodList|PartialObjectMetadataList")
        || !((found == null ? List.of() : found) instanceof List<?> items)) {
      throw new IOException("its answer is not a list of pods");
    }
    pods.addAll(items);
    return JsonValues.text(page, "metadata", "continue");
  }

  @SuppressWarnings("ArrayRecordComponent") // It is read once, and may be large.
  private record Answer(int status, Duration retryAfter, byte[] body) {
    String complaint() {
      return "it answered with status "
          + status
          + switch (status) {
            case HttpURLConnection.HTTP_UNAUTHORIZED -> ": it does not accept the token";
            case HttpURLConnection.HTTP_FORBIDDEN ->
                ": the service account needs a ClusterRole that may list pods";
            case TOO_MANY_REQUESTS -> ", and asks to wait for longer than the timeout allows";
            default -> "";
          };
    }
  }

  private Answer get(String url, String token, SSLSocketFactory sockets)
      throws IOException, URISyntaxException {
    HttpsURLConnection connection =
        (HttpsURLConnection) new URI(url).toURL().openConnection(Proxy.NO_PROXY);
    try {
      connection.setSSLSocketFactory(sockets);
      connection.setInstanceFollowRedirects(false);
      connection.setUseCaches(false);
      connection.setConnectTimeout(millisLeft());
      connection.setReadTimeout(millisLeft());
      connection.setRequestProperty("Authorization", "Bearer " + token);
      connection.setRequestProperty("Accept", ACCEPT);
      connection.setRequestProperty("User-Agent", "sandbox-gc");
      int status = connection.getResponseCode();
      byte[] body =
          status == HttpURLConnection.HTTP_OK
              ? connection.getInputStream().readNBytes(MOST_PAGE_BYTES + 1)
              : new byte[0];
      if (body.length > MOST_PAGE_BYTES) {
        throw new IOException("a page has more than " + Sizes.format(MOST_PAGE_BYTES));
      }
      heartbeat.beat();
      return new Answer(
          status,
          Duration.ofSeconds(Math.max(1, connection.getHeaderFieldInt("Retry-After", 1))),
          body);
    } finally {
      connection.disconnect();
    }
  }

  private int millisLeft() throws SocketTimeoutException {
    long left = timeout.toMillis() - (System.nanoTime() - start) / 1_000_000;
    if (left <= 0) {
      throw new SocketTimeoutException();
    }
    return (int) Math.min(left, Integer.MAX_VALUE);
  }

  private String address() throws IOException, URISyntaxException {
    BytePath host = environment.get("KUBERNETES_SERVICE_HOST");
    BytePath port = environment.get("KUBERNETES_SERVICE_PORT");
    if (host == null
        || port == null
        || !port.text().matches("\\d{1,5}")
        || Integer.parseInt(port.text()) > 0xffff) {
      throw new IOException(
          "KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT do not name it; outside a pod, use live-command");
    }
    return new URI("https", null, host.text(), Integer.parseInt(port.text()), null, null, null)
        .toString();
  }

  /** Read for each request, because kubelet replaces it while the pod runs. */
  private String token() throws IOException {
    BytePath file = account.resolve("token");
    String token = new String(files.read(file, MOST_FILE_BYTES), ISO_8859_1).strip();
    if (!token.matches("\\p{Graph}+")) {
      throw new IOException(file + " holds no token");
    }
    return token;
  }

  private SSLSocketFactory trustingOnlyTheCluster() throws IOException, GeneralSecurityException {
    BytePath file = account.resolve("ca.crt");
    KeyStore trusted = KeyStore.getInstance(KeyStore.getDefaultType());
    trusted.load(null, null);
    for (Certificate certificate :
        CertificateFactory.getInstance("X.509")
            .generateCertificates(new ByteArrayInputStream(files.read(file, MOST_FILE_BYTES)))) {
      trusted.setCertificateEntry("cluster-" + trusted.size(), certificate);
    }
    if (trusted.size() == 0) {
      throw new IOException(file + " holds no certificate");
    }
    TrustManagerFactory trust =
        TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
    trust.init(trusted);
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(null, trust.getTrustManagers(), null);
    return tls.getSocketFactory();
  }
}
