package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.it.rig.Rig;

/** Input that may mean something else than it says removes nothing. */
class MisreadInputTest {
  @RegisterExtension final Rig rig = Rig.warm();

  private Path configure(String lines) throws Exception {
    rig.guard(rig.sandbox("work/job"));
    return rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nolder-than = '0s'\n%s\n".formatted(rig.path("work"), lines));
  }

  @Test
  void aSizeNeedsAUnit() throws Exception {
    assertThat(rig.gc("sweep", "--config", configure("max-size = 500")).exits(2).err())
        .contains("gc.toml:4", "max-size", "unit");
  }

  @Test
  void aVariableThatIsCloseToAKnownOneIsRefusedAndAnotherIsNot() throws Exception {
    List<String> close =
        List.of(
            "SANDBOX_GC_DRYRUN",
            "SANDBOX_GC_DRY",
            "sandbox_gc_dry_run",
            "SANDBOXGC_EXCLUDE",
            "SANDBOX_GC_CONFIG_FILE",
            "SANDBOX_GC_HIHG");
    List<String> others = List.of("SANDBOX_GC_LOG_DIR", "SANDBOX_GC_PORT", "SANDBOX_GC_HOME");
    close.forEach(name -> rig.environment.put(name, "1"));
    others.forEach(name -> rig.environment.put(name, "1"));

    assertThat(rig.gc("sweep", "--config", configure("")).exits(2).err())
        .contains(close.stream().map(name -> name + ":").toList())
        .doesNotContain(others);
  }

  @Test
  void aSecondConfigurationOrCommandDoesNotDropTheFirst() throws Exception {
    Path main = configure("");
    Path hold = rig.file("hold.toml", "exclude = 'job'\n");

    assertThat(rig.gc("sweep", "--config", hold, "--config", main).exits(2).err()).contains("once");
    assertThat(rig.gc("--config", hold, "sweep", "--config", main).exits(2).err()).contains("once");
    assertThat(
            rig.gc("sweep", "--config", main, "--live-command=echo job", "--live-command=echo x")
                .exits(2)
                .err())
        .contains("once");
  }

  @Test
  void aFlagThatCouldKeepATreeIsNotIgnored() throws Exception {
    Path job = rig.guard(rig.sandbox("elsewhere/job"));
    rig.gc("schedule", job, "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "--grace", "1d").exits(2).err()).contains("--grace", "ROOT");
    assertThat(rig.gc("rm", job, "--cgroup", "a", "--cgroup", "b").exits(2).err()).contains("once");
  }

  @ParameterizedTest
  @CsvSource({
    "layout, htcondor, 1",
    "live-command, echo job, 1",
    "before-delete, false, 1",
    "companion, .lock, 1",
    "grace, 1d, 0",
    "exclude, job, 0"
  })
  void aRuleThatOnlyARootCanFollowKeepsWhatIsOutside(String key, String value, int exitOfRm)
      throws Exception {
    Path config =
        rig.file("gc.toml", "[[root]]\npath = '%s'\nmax-count = 9".formatted(rig.path("work")));
    rig.sandbox("work/other");
    Path job = rig.sandbox("elsewhere/job");
    String variable = "SANDBOX_GC_" + key.toUpperCase(Locale.ROOT).replace('-', '_');
    rig.gc("schedule", job, "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "--config", config, "--" + key, value).out()).contains("--" + key);
    rig.environment.put(variable, value);
    assertThat(rig.gc("sweep", "--config", config).out()).contains(variable);
    assertThat(rig.gc("prune", "--within", "0s").out()).contains(variable);
    assertThat(job).exists();
    rig.gc("rm", job).exits(exitOfRm);

    rig.environment.remove(variable);
    rig.gc("sweep", "--config", config, "--grace", "0s", "--layout", "plain").exits(0);
    assertThat(job).doesNotExist();
  }

  @Test
  void theLiveCommandAlsoKeepsWhatMatchLeavesOut() throws Exception {
    Path config = configure("match = 'run-*'\nlive-command = 'echo job'");
    Path job = rig.path("work/job");
    rig.gc("schedule", job, "--in", "0s").exits(0);

    assertThat(rig.gc("sweep", "--config", config).exits(0).out()).contains("lists it");
    assertThat(rig.gc("rm", "--config", config, job).exits(1).out()).contains("lists it");
    assertThat(rig.gc("rm", "--config", config, job.resolve("d0")).exits(1).out())
        .contains("lists it");
    rig.gc("rm", "--config", config, rig.sandbox("work/ended")).exits(0);
  }

  @Test
  void inPartOfARootTheCommandRunsOnlyAsTheGivenUser() throws Exception {
    Path config = configure("match = 'team/*'\nbefore-delete = 'test $(id -u) != 0'");
    Path job = rig.sandbox("work/team/job");

    rig.gc("sweep", job.getParent(), "--config", config, "--before-delete-user=nobody").exits(0);

    assertThat(job).doesNotExist();
  }

  @Test
  void aDryRunWarnsOfEachExcludeThatMatchesNothing() throws Exception {
    Path config =
        configure(
            "exclude = ['jbo', 'j*', 'job', '**/d0', '**/*.ckpt', '**/hidden', '*/db', '**/buried']");
    rig.file("work/covered/data/hidden", "x");
    rig.bind(rig.volume("a"), "work/covered/data");
    rig.bind(rig.volume("b"), "work/mounted");
    rig.tmpfs("work/other/shm", "");
    rig.file("work/other/shm/model.ckpt", "x");
    rig.tmpfs("work/stacked/shm", "");
    rig.file("work/stacked/shm/buried", "x");
    rig.tmpfs("work/stacked/shm", "");

    assertThat(rig.gc("sweep", "--dry-run", "--config", config).exits(0).err().lines())
        .singleElement()
        .asString()
        .contains("'jbo' matches nothing");
  }

  @Test
  void anExcludeThatKeepsWhatIsSetAsideDrawsNoWarning() throws Exception {
    rig.sandbox("work/a");
    rig.file("work/b/core", "x");
    rig.gc("sweep", "work", "--older-than", "0s", "--grace", "1d").exits(0);
    Path config = configure("exclude = ['a', 'b/core']");

    assertThat(rig.gc("sweep", "--dry-run", "--config", config).exits(0).err()).isEmpty();
  }

  @Test
  void anEndlessListIsRefusedBeforeItFillsTheHeap() throws Exception {
    rig.environment.put("SANDBOX_GC_JAVA_OPTS", "-Xmx48m");

    assertThat(rig.gc("rm", "--from", "/dev/zero").exits(2).err()).contains("is no path");
    assertThat(rig.gc("rm", "-0", "--from", "/dev/zero").exits(2).err()).contains("split the list");
  }

  @Test
  void aMissingPathOfThousandsOfComponentsIsAbsent() throws Exception {
    Path deep = rig.dir("work").resolve("d/".repeat(1900) + "a");

    assertThat(rig.gc("rm", "--json", deep).exits(0).verdict(deep)).isEqualTo("absent");
  }
}
