package sandboxgc.cli.internal.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import sandboxgc.RefusedException;

/** Serves {@code /metrics} and {@code /healthz}. Nothing can be changed through it. */
public final class Endpoint implements AutoCloseable {
  private static final int THREADS = 8;
  private static final String REQUEST_SECONDS = "5";
  private static final String MOST_CONNECTIONS = "128";

  private final Supplier<byte[]> metrics;
  private final Supplier<Optional<String>> fault;
  private final ExecutorService threads = Executors.newFixedThreadPool(THREADS);
  private @Nullable InetSocketAddress address;
  private @Nullable HttpServer server;

  /** Listens nowhere yet. {@code fault} gives why the daemon cannot work, if it cannot. */
  public Endpoint(Supplier<byte[]> metrics, Supplier<Optional<String>> fault) {
    this.metrics = metrics;
    this.fault = fault;
  }

  /**
   * Listens on this address alone, or with null on none.
   *
   * @throws RefusedException if it cannot be bound; the one before then stays
   */
  public void moveTo(@Nullable InetSocketAddress next) {
    InetSocketAddress before = address;
    if (Objects.equals(next, before)) {
      return;
    }
    // The old socket goes first, because the new one may need its port.
    stop();
    try {
      start(next);
    } catch (RefusedException unusable) {
      start(before);
      throw unusable;
    }
  }

  private void start(@Nullable InetSocketAddress wanted) {
    if (wanted != null) {
      server = serve(wanted);
      address = wanted;
    }
  }

  private void stop() {
    if (server != null) {
      server.stop(0);
    }
    server = null;
    address = null;
  }

  private HttpServer serve(InetSocketAddress address) {
    // A client that stalls must not keep a thread for ever.
    System.setProperty("sun.net.httpserver.maxReqTime", REQUEST_SECONDS);
    System.setProperty("sun.net.httpserver.maxRspTime", REQUEST_SECONDS);
    // Clients must leave descriptors for the removals.
    System.setProperty("jdk.httpserver.maxConnections", MOST_CONNECTIONS);
    try {
      InetSocketAddress local =
          new InetSocketAddress(
              InetAddress.getAllByName(address.getHostString())[0], address.getPort());
      HttpServer bound = HttpServer.create(local, 0);
      bound.setExecutor(threads);
      bound.createContext(
          "/",
          exchange -> {
            try (exchange) {
              answer(exchange);
            }
          });
      bound.start();
      return bound;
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

  private void answer(HttpExchange exchange) throws IOException {
    String path = exchange.getRequestURI().getPath();
    if (!List.of("GET", "HEAD").contains(exchange.getRequestMethod())) {
      exchange.getResponseHeaders().set("Allow", "GET, HEAD");
      send(exchange, 405, "read-only\n".getBytes(UTF_8));
    } else if ("/metrics".equals(path)) {
      send(exchange, 200, metrics.get());
    } else if ("/healthz".equals(path)) {
      Optional<String> problem = fault.get();
      send(
          exchange, problem.isPresent() ? 503 : 200, (problem.orElse("ok") + "\n").getBytes(UTF_8));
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

  @Override
  public void close() {
    stop();
    threads.shutdownNow();
  }
}
