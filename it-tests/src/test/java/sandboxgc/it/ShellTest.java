package sandboxgc.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.Reason;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Shell;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.internal.LinuxHost;

class ShellTest {
  @RegisterExtension final Rig rig = new Rig();

  private static Shell.Ended run(String command, Duration timeout) {
    return LinuxHost.create().shell().run(command, timeout, 1 << 20, Heartbeat.UNWATCHED);
  }

  private static Shell.Ended run(String command) {
    return run(command, Duration.ofMinutes(1));
  }

  @Test
  void aCommandRunsAtTheTopWithNoInputAndAFixedPath() {
    String output = new String(run("cat; pwd; echo 'é' \"${PATH%%:*}\"").output(), UTF_8);

    assertThat(output).isEqualTo("/\né /usr/local/sbin\n");
  }

  @Test
  void whatABackgroundProcessPrintsLaterIsPartOfTheOutput() {
    assertThat(run("(sleep 0.2; echo b) & echo a").output()).asString(UTF_8).isEqualTo("a\nb\n");
  }

  @Test
  void aFailureAnywhereInAPipelineIsReportedWithTheLastComplaintAndNoOutput() {
    Shell.Ended ended = run("(echo half; seq 100000 >&2; echo no route >&2; exit 3) | cat");

    assertThat(ended.failure().detail()).isEqualTo("exited with 3: no route");
    assertThat(ended.output()).isEmpty();
  }

  @Test
  void endlessOutputIsRefused() {
    assertThat(run("yes").failure().detail()).startsWith("printed more than 1");
  }

  @Test
  void theTimeoutEndsOrphansAndProcessesOfOtherSessionsToo() throws Exception {
    Path pids = rig.path("pids");
    String command = "exec >%s; (sleep 600 & echo $!); setsid sleep 600 & echo $! $$; wait";

    Shell.Ended ended = run(command.formatted(pids), Duration.ofSeconds(1));

    assertThat(ended.failure().reason()).isEqualTo(Reason.TIMEOUT);
    String[] started = Files.readString(pids).strip().split("\\s+", -1);
    assertThat(started).hasSize(3);
    for (String pid : started) {
      // A zombie has no executable.
      Rig.until(() -> !Files.exists(Path.of("/proc/" + pid + "/exe")));
    }
  }
}
