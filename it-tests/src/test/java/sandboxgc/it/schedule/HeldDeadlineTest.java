package sandboxgc.it.schedule;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Rig;

/** What keeps a tree from a sweep keeps it from a deadline, and the other way round. */
class HeldDeadlineTest {
  @RegisterExtension final Rig rig = new Rig();

  private void configureRoot(String keys) throws IOException {
    Path file =
        rig.file(
            "config.toml",
            "[[root]]\npath = '%s'\nolder-than = '7d'\n%s\n".formatted(rig.path("work"), keys));
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r--r--"));
    rig.environment.put("SANDBOX_GC_CONFIG", file.toString());
  }

  private String verdictAtDeadline(String tree) throws Exception {
    rig.gc("schedule", tree, "--in", "0s").exits(0);
    return rig.gc("prune", "--within", "0s", "--json").exits(0).verdict(rig.path(tree));
  }

  @ParameterizedTest
  @CsvSource({"runs/.gc-pause, kept/paused", "runs/c/.gc-keep, kept/pinned"})
  void aSweepWaitsForAScheduledDescendantThatAMarkerHolds(String marker, String verdict)
      throws Exception {
    configureRoot("");
    Path run = rig.sandbox("work/e/runs/c");
    rig.file("work/e/" + marker, "");
    Path parent = rig.guard(rig.path("work/e"));
    rig.gc("schedule", run, parent, "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "--json").exits(0).verdict(parent)).isEqualTo(verdict);
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/team", "work/team/job/d0"})
  void aPinnedSandboxOutlivesADeadlineAboveOrInIt(String scheduled) throws Exception {
    configureRoot("match = '*/*'");
    rig.file("work/team/job/.gc-keep", "");
    rig.guard(rig.sandbox("work/team/job"));

    assertThat(verdictAtDeadline(scheduled)).isEqualTo("kept/pinned");
  }

  @ParameterizedTest
  @ValueSource(strings = {"team/cache", "**/*.ckpt"})
  void anExcludedEntryKeepsTheScheduledTreeThatHoldsIt(String pattern) throws Exception {
    configureRoot("exclude = '" + pattern + "'");
    rig.guard(rig.file("work/team/cache/model.ckpt", "precious"));

    assertThat(verdictAtDeadline("work/team")).isEqualTo("kept/excluded");
  }

  @Test
  void aRunThatMatchLeavesOutIsStillLive() throws Exception {
    configureRoot("layout = 'mesos'\nmatch = 'slaves/*/frameworks/F0'");
    Path run = rig.guard(rig.sandbox("work/slaves/S1/frameworks/F1/executors/e/runs/c"));
    Files.createSymbolicLink(run.resolveSibling("latest"), run);

    assertThat(verdictAtDeadline("work/slaves/S1/frameworks/F1")).isEqualTo("kept/live");
    assertThat(rig.gc("rm", "--json", run).exits(1).verdict(run)).isEqualTo("kept/live");
  }

  @Test
  void aDeadMountInARootWithAnExcludeGoesAtItsDeadline() throws Exception {
    configureRoot("exclude = '**/*.ckpt'");
    rig.hungFuse("work/a").close();

    assertThat(verdictAtDeadline("work/a")).isEqualTo("removed");
  }
}
