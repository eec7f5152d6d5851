package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Rig;

/** A deadline that has passed, on a directory that contains the sandboxes of a swept root. */
class DueParentTest {
  @RegisterExtension final Rig rig = Rig.warm();

  private static Object[] words(String line) {
    return (line + " --match */* --older-than 10d").split(" ", -1);
  }

  @Test
  void aSweepFollowsItsFlagsThere() throws Exception {
    rig.sandbox("work/done/1");
    rig.guard(rig.sandbox("work/excluded/2"));
    rig.guard(rig.sandbox("work/listed/3"));
    rig.gc("schedule", "work/done", "work/excluded", "work/listed", "--in", "0s").exits(0);
    rig.environment.put("SANDBOX_GC_LIVE_COMMAND", "echo 3");

    rig.gc(words("sweep work --grace 1d --exclude */2")).exits(0);

    assertThat(rig.names("work")).contains("excluded", "listed").doesNotContain("done");
    rig.gc("restore", "work/done").exits(0);
  }

  @Test
  void itsDateIsThatOfTheSandboxThatItWaitsFor() throws Exception {
    rig.sandbox("work/project/first");
    rig.gc("schedule", "work/project", "--in", "0s").exits(0);
    Thread.sleep(20);
    rig.sandbox("work/project/later");

    assertThat(rig.gc(words("explain work/project --root work")).exits(0).out())
        .containsPattern("removal +after .*\\(in (9d23h|10d)\\)");
    assertThat(rig.gc(words("du work")).exits(0).out())
        .containsPattern("in (9d23h|10d) .*/project\n");
  }
}
