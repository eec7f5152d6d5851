package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** A sandbox goes for the sake of others only while they are as the plan has found them. */
class RivalsTest {
  @RegisterExtension final Rig rig = new Rig();

  /** Makes four builds of 64 KiB. The command writes in the oldest two, and waits there. */
  private void configure(String policy, String write) throws Exception {
    for (int i = 1; i <= 4; i++) {
      rig.file("work/b" + i + "/data", "x".repeat(65536));
      rig.age(rig.path("work/b" + i), Duration.ofDays(30 - i));
    }
    String command =
        "case $PWD in */b[12]) %s; touch ../../begun; until [ -e ../../go ]; do sleep .05; done;; esac"
            .formatted(write);
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\ntrust-mtime = true\nbefore-delete = '%s'\n%s\n"
            .formatted(rig.path("work"), command, policy.replace(';', '\n')));
  }

  private Process startAndAwaitTheCommand(Object... arguments) throws Exception {
    Process process = rig.start(rig.command(arguments));
    Rig.until(() -> Files.exists(rig.path("begun")));
    return process;
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "older-than = \"1d\";keep-newest = 2|rm -r work/b3 work/b4|b1 b2",
        "older-than = \"1d\";keep-newest = 2|mv work/b4 away|b2 b3",
        "max-count = 2|rm -r work/b4|b2 b3",
        "max-count = 2;exclude = 'x'|rm -r work/b4; mkdir work/x|b2 b3 x",
        "max-count = 2;companion = '@'|rm -r work/b[34]; mkdir work/n work/n@|b2 n n@",
        "max-count = 2|rm -r work/b4; mkdir work/new|b3 new",
        "max-size = \"150K\"|mv work/b4/data work/b3/more|b3 b4",
        "max-size = \"150K\"|rm work/b4/data|b2 b3 b4",
        "max-size = \"150K\"|true|b3 b4"
      })
  void aSweepSparesWhatIsNeededOnceOthersHaveGone(String policy, String change, String left)
      throws Exception {
    configure(policy, "true");
    Process sweep = startAndAwaitTheCommand("sweep", "--json", "--config", "gc.toml");

    rig.sh(change + "; sleep 1; touch go");
    Run run = rig.finish(sweep).exits(0);

    assertThat(rig.names("work")).containsExactly(left.split(" ", -1));
    assertThat(run.out().contains("work/b4")).isEqualTo(left.contains("b4"));
  }

  @Test
  void aSandboxInWhichAnotherCollectorsCommandWritesIsNotTheNewest() throws Exception {
    configure("older-than = '1d';keep-newest = 2", "touch manifest");
    rig.sh("rm -r work/b2");
    rig.gc("pin", rig.dir("elsewhere"), "--config", "gc.toml").exits(0);
    Process rm = startAndAwaitTheCommand("rm", "work/b1", "--config", "gc.toml");

    rig.gc("sweep", "--config", "gc.toml").exits(0);
    rig.file("go", "");
    rig.finish(rm);

    assertThat(rig.names("work")).contains("b3", "b4");
  }

  @Test
  void theNewestStaysIfAnotherCollectorFailsToRemoveIt() throws Exception {
    configure("older-than = '1d';keep-newest = 1", "true");
    // Only its first run in b1 waits, and then fails. Those in the others let it go on.
    rig.sh("sed -i 's|^before-delete.*||; 1i threads = 1' gc.toml");
    String command =
        "case $PWD in */b1) if mkdir ../../begun; then until [ -e ../../go ]; do sleep .05; done; false; fi;;"
            + " *) touch ../../go; sleep 1;; esac";
    rig.age(rig.path("work/b1"), Duration.ofDays(2));
    rig.file(
        "gc.toml", Files.readString(rig.path("gc.toml")) + "before-delete = '" + command + "'\n");
    rig.gc("pin", rig.dir("elsewhere"), "--config", "gc.toml").exits(0);
    Process rm = startAndAwaitTheCommand("rm", "work/b1", "--config", "gc.toml");

    rig.gc("sweep", "--config", "gc.toml").exits(0);
    rig.finish(rm).exits(1);

    assertThat(rig.names("work")).contains("b1");
  }
}
