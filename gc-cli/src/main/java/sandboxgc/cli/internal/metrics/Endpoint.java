package sandboxgc.cli.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import sandboxgc.RefusedException;

/** Serves {@code /metrics} and {@code /healthz}. Nothing can be changed through it. */
public final class Endpoint implements AutoCloseable {
  private static final int THREADS = 8;
  private static final String REQUEST_SECONDS = "5";

  private final InetSocketAddress address;
  private final HttpServer server;
  private final ExecutorService threads = Executors.newFixedThreadPool(THREADS);

  private Endpoint(InetSocketAddress address, HttpServer server) {
    this.address = address;
    this.server = server;
  }

  /**
   * Starts listening. {@code illness} gives why the daemon cannot work, if it cannot.
   *
   * @throws RefusedException if the address cannot be bound
   */
  public static Endpoint open(
      InetSocketAddress address, Supplier<byte[]> metrics, Supplier<Optional<String>> illness) {
    // A client that stalls must not keep a thread for ever.
    System.setProperty("sun.net.httpserver.maxReqTime", REQUEST_SECONDS);
    System.setProperty("sun.net.httpserver.maxRspTime", REQUEST_SECONDS);
    try {
      InetSocketAddress local =
          new InetSocketAddress(
              InetAddress.getAllByName(address.getHostString())[0], address.getPort());
      Endpoint endpoint = new Endpoint(address, HttpServer.create(local, 0));
      endpoint.server.setExecutor(endpoint.threads);
      endpoint.server.createContext(
          "/",
          exchange -> {
            try (exchange) {
              answer(exchange, metrics, illness);
            }
          });
      endpoint.server.start();
      return endpoint;
    } catch (IOException failure) {
      throw new RefusedException(
          "cannot listen on "
              + address.getHostString()
              + ":"
              + address.getPort()
              + ": "
              + failure.getMessage(),
          failure);
    }
  }

  private static void answer(
      HttpExchange exchange, Supplier<byte[]> metrics, Supplier<Optional<String>> illness)
      throws IOException {
    String path = exchange.getRequestURI().getPath();
    if (!List.of("GET", "HEAD").contains(exchange.getRequestMethod())) {
      exchange.getResponseHeaders().set("Allow", "GET, HEAD");
      send(exchange, 405, "read-only\n".getBytes(UTF_8));
    } else if ("/metrics".equals(path)) {
      send(exchange, 200, metrics.get());
    } else if ("/healthz".equals(path)) {
      Optional<String> ill = illness.get();
      send(exchange, ill.isPresent() ? 503 : 200, (ill.orElse("ok") + "\n").getBytes(UTF_8));
    } else {
      send(exchange, 404, "try /metrics or /healthz\n".getBytes(UTF_8));
    }
  }

  private static void send(HttpExchange exchange, int status, byte[] body) throws IOException {
    boolean head = exchange.getRequestMethod().equals("HEAD");
    exchange.getResponseHeaders().set("Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    exchange.sendResponseHeaders(status, head ? -1 : body.length);
    if (!head) {
      exchange.getResponseBody().write(body);
    }
  }

  /** Returns the address as it was configured. */
  public InetSocketAddress address() {
    return address;
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdownNow();
  }
}
