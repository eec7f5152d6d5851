package sandboxgc.it.rig;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SelectionKey;
import java.nio.channels.Selector;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import tools.jackson.databind.json.JsonMapper;

/** One connection to the daemon's socket. An answer is a {@link Run} whose code is the status. */
public final class SocketClient implements AutoCloseable {
  private final SocketChannel channel;
  private final InputStream in;
  private final Deque<String> streamed = new ArrayDeque<>();

  public SocketClient(Path socket) throws IOException {
    channel = SocketChannel.open(UnixDomainSocketAddress.of(socket));
    in = new BufferedInputStream(Channels.newInputStream(channel));
  }

  /** Returns the JSON of a map, with each path in it as a string. */
  public static String json(Map<String, ?> fields) {
    Map<String, Object> plain = new TreeMap<>();
    fields.forEach((name, value) -> plain.put(name, withoutPaths(value)));
    return JsonMapper.shared().writeValueAsString(plain);
  }

  private static Object withoutPaths(Object value) {
    if (value instanceof List<?> items) {
      return items.stream().map(SocketClient::withoutPaths).toList();
    }
    return value instanceof Path ? value.toString() : value;
  }

  public Run post(String route, Map<String, ?> fields) throws IOException {
    return call("POST", route, json(fields).getBytes(UTF_8));
  }

  public Run call(String method, String route, byte[] body) throws IOException {
    send(method, route, body);
    return receive();
  }

  public void send(String method, String route, byte[] body) throws IOException {
    String head = " HTTP/1.1\r\nHost: localhost\r\nContent-Length: " + body.length + "\r\n\r\n";
    write(method + " /v1/" + route + head + new String(body, ISO_8859_1));
  }

  /** Writes one byte for each character. */
  public void write(String raw) throws IOException {
    channel.write(ByteBuffer.wrap(raw.getBytes(ISO_8859_1)));
  }

  /** Returns whether something has arrived. It does not wait. */
  public boolean hasAnswer() throws IOException {
    try (Selector selector = Selector.open()) {
      channel.configureBlocking(false).register(selector, SelectionKey.OP_READ);
      return selector.selectNow() > 0;
    } finally {
      channel.configureBlocking(true);
    }
  }

  /** Reads an answer; of a stream, only its head. */
  public Run receive() throws IOException {
    int status = Integer.parseInt(line().split(" ", -1)[1]);
    int length = 0;
    for (String header = line(); !header.isEmpty(); header = line()) {
      if (header.startsWith("Content-Length: ")) {
        length = Integer.parseInt(header.split(" ", -1)[1]);
      }
    }
    return new Run(status, read(length), "");
  }

  /** Waits for the next line of a stream. */
  public Run nextLine() throws IOException {
    while (streamed.isEmpty()) {
      String size = line();
      if (!size.isEmpty()) {
        read(Integer.parseInt(size, 16)).lines().forEach(streamed::add);
      }
    }
    return new Run(200, streamed.remove(), "");
  }

  private String read(int length) throws IOException {
    byte[] bytes = in.readNBytes(length);
    if (bytes.length < length) {
      throw new EOFException();
    }
    return new String(bytes, UTF_8);
  }

  private String line() throws IOException {
    StringBuilder line = new StringBuilder();
    for (int next = in.read(); next != '\n'; next = in.read()) {
      if (next < 0) {
        throw new EOFException();
      }
      line.append((char) next);
    }
    return line.toString().strip();
  }

  @Override
  public void close() throws IOException {
    channel.close();
  }
}
