package sandboxgc.it.keep;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.SocketClient;
import sandboxgc.it.rig.SocketDaemon;

/** The one daemon behind the table's socket. A reload gives it each new scene. */
final class SharedDaemon {
  private static Rig home;
  private static SocketDaemon daemon;

  private SharedDaemon() {}

  /**
   * Returns after the daemon's own sweep of each root, so that it never meets the scene's trees.
   */
  static void moveTo(Scene scene) throws Exception {
    if (daemon == null) {
      home = new Rig();
      home.beforeEach(null);
      home.environment.remove("SANDBOX_GC_STATE_DIR");
      daemon = new SocketDaemon(home, "state-dir = '" + home.path("state") + "'");
    }
    Path metrics = scene.rig.path("gc.prom");
    String roots = Files.readString(scene.rig.path("gc.toml"));
    String node =
        "state-dir = '%s'\nmetrics-file = '%s'\n".formatted(scene.stateDirectory(), metrics);
    assertThat(daemon.reload(node + roots)).as(daemon.log()).isTrue();
    long count = roots.lines().filter("[[root]]"::equals).count();
    String swept = "sandbox_gc_sweep_succeeded{root=\"" + metrics.getParent() + "/";
    Rig.until(
        () ->
            Files.exists(metrics)
                && Files.readAllLines(metrics).stream()
                        .filter(line -> line.startsWith(swept))
                        .count()
                    == count);
  }

  /** Returns the answer as if a command had given it: status 400 is exit code 2. */
  static Run post(String route, Map<String, ?> fields) throws IOException {
    try (SocketClient client = daemon.connect()) {
      Run answer = client.post(route, fields);
      return answer.code() == 400 ? new Run(2, "", answer.out()) : answer.exits(200);
    }
  }

  static void stop() throws Exception {
    if (daemon != null) {
      daemon = null;
      home.afterEach(null);
    }
  }
}
