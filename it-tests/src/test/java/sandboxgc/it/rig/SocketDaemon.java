package sandboxgc.it.rig;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** A daemon with a socket, whose rounds are an hour apart. It ends with its rig. */
public final class SocketDaemon {
  public final Path socket;
  public final Process process;
  private final Rig rig;

  /** Takes the text of its configuration, and what to put before its command line. */
  public SocketDaemon(Rig rig, String configuration, String... prefix) throws Exception {
    this.rig = rig;
    socket = rig.path("run/api.sock");
    configure(configuration);
    List<String> command = new ArrayList<>(List.of(prefix));
    command.addAll(rig.command("daemon", "--config", rig.path("daemon.toml")));
    process = rig.start(command);
    awaitLoad(0);
  }

  private void configure(String text) throws IOException {
    String socketLine = text.contains("socket =") ? "" : "socket = '" + socket + "'\n";
    rig.file("daemon.toml", "interval = '1h'\n" + socketLine + text);
  }

  /** Returns whether the daemon took the new configuration. */
  public boolean reload(String configuration) throws Exception {
    configure(configuration);
    int before = log().length();
    rig.sh("kill -HUP " + process.pid());
    return awaitLoad(before);
  }

  private boolean awaitLoad(int logged) throws Exception {
    Rig.until(
        () ->
            !process.isAlive()
                || log().substring(logged).matches("(?s).*(watching|stays as it was).*"));
    assertThat(process.isAlive()).as(log()).isTrue();
    return log().substring(logged).contains("watching");
  }

  public SocketClient connect() throws IOException {
    return new SocketClient(socket);
  }

  public String log() throws IOException {
    return rig.output(process, "err");
  }

  /** Ends it with SIGTERM, which must be clean. */
  public void stop() throws Exception {
    process.destroy();
    rig.finish(process).exits(0);
  }
}
