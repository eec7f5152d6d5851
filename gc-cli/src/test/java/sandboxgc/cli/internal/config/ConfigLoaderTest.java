package sandboxgc.cli.internal.config;

import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.LinuxHost;

/** Loading only reads, so the roots here need not exist. */
class ConfigLoaderTest {
  private static final String ROOT = "[[root]]\npath = '/srv/gc/a'\n";
  private static final Path EXAMPLES = Path.of("../config");

  private final Map<String, BytePath> variables = new HashMap<>();
  private final Settings flags = new Settings();
  @TempDir Path directory = Path.of("");

  private Config load(byte[] content, @Nullable String chosen) throws IOException {
    Path file = Files.write(directory.resolve("gc.toml"), content);
    Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-------"));
    return new ConfigLoader(
            new Watchdog(LinuxHost.create()), variables, flags, ConfigLoader.Purpose.SWEEP)
        .load(BytePath.of(file), chosen == null ? null : BytePath.of(chosen));
  }

  private Config load(String text) throws IOException {
    return load(text.getBytes(UTF_8), null);
  }

  @Test
  void theNodesNameFromAPodConcernsOnlyKubeletsRootAndNotTheHash() throws IOException {
    String text =
        "older-than = '1d'\n" + ROOT + "[[root]]\npath = '/srv/gc/k'\nlayout = 'kubelet'\n";
    variables.put("SANDBOX_GC_KUBE_NODE", BytePath.of("one"));
    Config one = load(text);
    variables.put("SANDBOX_GC_KUBE_NODE", BytePath.of("two"));

    assertThat(one.roots()).map(Root::kubeNode).containsExactly(null, "one");
    assertThat(load(text).hash()).isEqualTo(one.hash());
    assertThat(load(text + "dry-run = true").hash()).isNotEqualTo(one.hash());
  }

  @Test
  void everyFaultIsReportedAtOnceWithItsLine() {
    String text =
        """
        interval = "0s"
        [[root]]
        path = "/srv/gc/a"
        older-than = "6M"
        exclde = ["a"]
        high = "70%"
        low = "80%"
        match = "/srv/*"
        [[root]]
        path = "/srv/gc/a/b"
        max-count = -1
        [[root]]
        path = "relative"
        [[root]]
        path = "/etc"
        [[root]]
        low = 0.5
        """;

    assertThatThrownBy(() -> load(text))
        .isInstanceOf(RefusedException.class)
        .hasMessageContainingAll(
            "gc.toml:1: interval",
            "gc.toml:4: older-than",
            "gc.toml:5: unknown key 'exclde'; did you mean 'exclude'?",
            "gc.toml:7: low (80%) is above high (70%)",
            "gc.toml:8: match",
            "gc.toml:10: the root /srv/gc/a/b overlaps",
            "gc.toml:11: max-count",
            "gc.toml:13: path",
            "gc.toml:15: what is in /etc is protected",
            "gc.toml:15: nothing says what goes",
            "gc.toml:16: this table has no path",
            "gc.toml:17: low needs high");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "older-than = 7d|write older-than = \"7d\"",
        "high = 85%|write high = \"85%\"",
        "older-than = 7|without a unit",
        "max-count =\u00a01|no-break space",
        "high = 0.8|high needs low",
        "headroom = 0.1|headroom needs older-than",
        "interval = \"1m\"|belongs at the top",
        "layout = \"k8s\"|plain, mesos, htcondor, nomad",
        "bad = 1|the keys here are path, layout",
        "match = []|match is empty",
        "max-count = [1]|a single value",
        "PATH = \"/srv/b\"|set twice"
      })
  void aSlipIsNamedWithItsFix(String line, String message) {
    assertThatThrownBy(() -> load(ROOT + line + "\n"))
        .isInstanceOf(RefusedException.class)
        .hasMessageContainingAll("gc.toml:3: ", message);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        ROOT + "older-than = 7d",
        ROOT + "high = 0.9\nlow = 80%",
        "[[root]]\nmax-count = 1\npath = /srv/gc/a",
        "[[cgroup-root]]\npath = '/sys/fs/cgroup/a'\nmatch = '*'\nempty-for = 1h"
      })
  void aLineThatCannotBeReadIsNotAlsoCalledMissing(String text) {
    assertThatThrownBy(() -> load(text + "\n"))
        .hasMessageContaining("; write ")
        .hasMessageNotContainingAny("nothing says", "needs", "has no path");
  }

  @Test
  void aRootFromTheCommandLineHasNoLineToName() {
    assertThatThrownBy(() -> load(new byte[0], "/srv/gc/a"))
        .hasMessageStartingWith("nothing says what goes from /srv/gc/a");
  }

  @Test
  void aFileOverOneMebibyteIsRefused() {
    assertThatThrownBy(() -> load("#".repeat((1 << 20) + 1))).hasMessageContaining("1 MiB");
  }

  @Test
  void whatEditorsAndHabitsChangeIsAccepted() throws IOException {
    String text = "[[root]]\r\npath = '/srv/gc/a//'\r\nOlder_Than = '7 DAYS'\r\n";
    for (byte[] content : List.of(("\ufeff" + text).getBytes(UTF_8), text.getBytes(UTF_16))) {
      Root root = load(content, null).roots().get(0);

      assertThat(root.path()).isEqualTo(BytePath.of("/srv/gc/a"));
      assertThat(root.olderThan()).isEqualTo(ofDays(7));
    }
  }

  @Test
  void aWideEncodingWithoutAByteOrderMarkIsOneFault() {
    assertThatThrownBy(() -> load(ROOT.getBytes(UTF_16LE), null))
        .hasMessageEndingWith("save the file as UTF-8")
        .hasMessageNotContaining("\n");
  }

  @Test
  void flagsOverrideVariablesOverrideTheRootOverridesTheTop() throws IOException {
    String top = "max-count = 1\n" + ROOT;
    assertThat(load(top).roots().get(0).maxCount()).isEqualTo(1);
    String both = top + "max-count = 2\n";
    assertThat(load(both).roots().get(0).maxCount()).isEqualTo(2);
    variables.put("SANDBOX_GC_MAX_COUNT", BytePath.of("3"));
    assertThat(load(both).roots().get(0).maxCount()).isEqualTo(3);
    flags.parse(Keys.MAX_COUNT, List.of("4"), "--max-count");
    assertThat(load(both).roots().get(0).maxCount()).isEqualTo(4);
  }

  @Test
  void excludesAddUp() throws IOException {
    variables.put("SANDBOX_GC_EXCLUDE", BytePath.of("c, {d,e}"));
    flags.parse(Keys.EXCLUDE, List.of("f"), "--exclude");

    Config config = load("exclude = 'a'\n" + ROOT + "max-count = 1\nexclude = ['b']\n");

    assertThat(config.roots().get(0).exclude()).containsExactly("a", "b", "c", "{d,e}", "f");
  }

  @Test
  void aChosenRootStartsFromItsConfigurationAndAloneGetsTheFlags() throws IOException {
    flags.parse(Keys.MAX_COUNT, List.of("4"), "--max-count");
    String text = ROOT + "min-age = '1h'\n[[root]]\npath = '/srv/gc/b'\nmax-count = 9\n";

    Config config = load(text.getBytes(UTF_8), "/srv/gc/a/");

    assertThat(config.chosen()).map(root -> root.minAge()).containsExactly(ofHours(1));
    assertThat(config.roots()).map(root -> root.maxCount()).containsExactly(4L, 9L);
  }

  @ParameterizedTest
  @CsvSource({"mesos,mesos", "htcondor,htcondor", "nomad,nomad", "plain,plain", "ci-runner,plain"})
  void eachExampleLoads(String name, String layout) throws IOException {
    assertThat(load(Files.readString(EXAMPLES.resolve(name + ".toml"))).roots())
        .map(root -> root.layout().toString())
        .containsExactly(layout);
  }

  @Test
  void theAnnotatedExampleRemovesNothingUntilItIsUncommented() throws IOException {
    String text = Files.readString(EXAMPLES.resolve("config.toml"));

    assertThat(text.lines()).allMatch(line -> line.isEmpty() || line.startsWith("#"));
    assertThat(load(text).roots()).isEmpty();
    Config uncommented = load(text.replaceAll("(?m)^#(?=[a-z\\[])", ""));
    assertThat(uncommented.roots()).hasSize(1);
    assertThat(uncommented.cgroupRoots()).hasSize(1);
  }

  @Test
  void theManualNamesEveryKey() throws IOException {
    assertThat(Files.readString(Path.of("../docs/policy.md")))
        .contains(
            Stream.of(Keys.OF_NODE, Keys.OF_ROOT, Keys.OF_CGROUP_ROOT)
                .flatMap(List::stream)
                .map(key -> "`" + key.name() + "`")
                .toList());
  }
}
