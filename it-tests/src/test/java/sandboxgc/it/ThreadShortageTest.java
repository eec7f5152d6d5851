package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** A run gets fewer threads than it asks for. */
class ThreadShortageTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  // The limit on processes counts all of a user's, so each test has a user of its own.
  private final int user = 100_000 + ThreadLocalRandom.current().nextInt(1_000_000);

  private String[] sandboxes() throws Exception {
    Needs.realRoot();
    String[] paths = IntStream.range(0, 40).mapToObj(i -> "work/" + i).toArray(String[]::new);
    for (String path : paths) {
      rig.sandbox(path);
    }
    rig.sh("chown -R " + user + " work");
    return paths;
  }

  private String asUser() {
    return "setpriv --reuid=%1$d --regid=%1$d --clear-groups".formatted(user);
  }

  @Test
  void theWorkersThatCouldBeStartedDoAllTheWork() throws Exception {
    String[] paths = sandboxes();
    rm.under(asUser().split(" "))
        .under("prlimit", "--nproc=20")
        .with("--threads", "32")
        .removes(paths);
  }

  @Test
  void withNoWorkerAtAllTheCauseIsNamedAndNothingIsTouched() throws Exception {
    sandboxes();
    rig.guard(rig.path("work"));
    rig.sh("mkfifo list");
    Process run =
        rm.under(asUser().split(" "))
            .under("sh", "-c", "exec \"$@\" <list", "sh")
            .with("--from", "-")
            .start();
    try (OutputStream list = Files.newOutputStream(rig.path("list"))) {
      Rig.until(() -> rig.sh("cat /proc/" + run.pid() + "/task/*/wchan || true").contains("pipe"));
      rig.sh(asUser() + " prlimit --nproc=1 --pid " + run.pid());
      list.write((rig.path("work/0") + "\n").getBytes(StandardCharsets.UTF_8));
    }
    Run ended = rig.finish(run);
    assertThat(ended.code()).isIn(1, 2);
    assertThat(ended.out() + ended.err()).contains("cannot start a thread").doesNotContain("\tat ");
  }
}
