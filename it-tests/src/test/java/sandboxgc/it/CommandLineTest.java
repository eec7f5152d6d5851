package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** Flags, variables and streams as scripts give them, and files of the command's own that hang. */
class CommandLineTest {
  @RegisterExtension final Rig rig = new Rig();

  /** An @ stands for the test's directory. */
  private void configure(String text) throws IOException {
    rig.file("gc.toml", text.replace("@", rig.path("").toString()));
    rig.environment.put("SANDBOX_GC_CONFIG", "gc.toml");
  }

  /** Runs a script in which "$@" is sandbox-gc. */
  private Run script(String text) throws Exception {
    List<String> command = new ArrayList<>(List.of("bash", "-o", "pipefail", "-c", text, "bash"));
    command.addAll(rig.command());
    return rig.finish(rig.start(command));
  }

  @ParameterizedTest
  @ValueSource(strings = {"--json", "--json=false"})
  void aPipeThatItsReaderClosesEarlyIsNoFailure(String format) throws Exception {
    rig.sandbox("work/a");
    // The report is far larger than a pipe's buffer.
    rig.file(
        "list",
        IntStream.range(0, 2000)
            .mapToObj(i -> "work/" + "x".repeat(200) + i + "\n")
            .collect(Collectors.joining()));
    Run run = script("\"$@\" rm " + format + " work/a --from list | head -c 1").exits(0);
    assertThat(run.err()).isEmpty();
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aReportThatCannotBeWrittenIsAFailure() throws Exception {
    rig.sandbox("work/a");
    assertThat(script("\"$@\" rm work/a >/dev/full").exits(1).err())
        .contains("cannot write to standard output");
  }

  @Test
  void aFlagAmongThePathsCountsForAllOfThem() throws Exception {
    List<Path> trees = new ArrayList<>();
    for (String name : List.of("a", "b", "c", "-d", "e")) {
      trees.add(rig.guard(rig.sandbox(name)));
    }

    Run run =
        rig.gc("rm", "a", "b", "--timeout", "9s", "c", "-n", "--json", "--", "-d", "e").exits(0);

    assertThat(run.rows("sandboxes")).hasSameSizeAs(trees);
    for (Path tree : trees) {
      assertThat(run.verdict(tree)).isEqualTo("would-remove");
    }
    assertThat(rig.gc("rm", "a", "b", "--dry-rn").exits(2).err()).contains("--dry-rn");
  }

  @Test
  void aSwitchBeforeAndAfterTheCommandIsOn() throws Exception {
    assertThat(rig.gc("--json", "pending", "--json").exits(0).rows("pending")).isEmpty();
    assertThat(rig.gc("--json", "pending").exits(0).rows("pending")).isEmpty();
    assertThat(rig.gc("-q", "pending", "-q").exits(0).out()).isEmpty();
    assertThat(rig.gc("-v", "rm", "-v", rig.sandbox("work/a")).exits(0).err()).contains("removed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"mounts", "history", "explain", "unschedule"})
  void theEmptyPathIsRefused(String command) throws Exception {
    assertThat(rig.gc(command, "").exits(2).err()).contains("empty");
  }

  @ParameterizedTest
  @ValueSource(strings = {",", "$'caf\\xe9'"})
  void aPatternVariableThatWouldMatchMoreThanItSaysIsRefused(String value) throws Exception {
    rig.guard(rig.age(rig.sandbox("work/a"), ofDays(2)));
    assertThat(
            script("SANDBOX_GC_MATCH=" + value + " \"$@\" sweep work --older-than 1d")
                .exits(2)
                .err())
        .contains("SANDBOX_GC_MATCH");
  }

  @Test
  void aRootsDryRunDoesNotAllowCollectingDeadlinesWithAPartialView() throws Exception {
    rig.dir("work");
    rig.gc("schedule", rig.guard(rig.sandbox("other/a")), "--in", "0s").exits(0);
    configure("[[root]]\npath = '@/work'\nolder-than = '1d'\ndry-run = true\n");
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    assertThat(rig.gc("sweep").exits(2).err()).contains("--partial-view");
    rig.gc("sweep", "work").exits(0);
    rig.gc("sweep", "--dry-run").exits(0);
  }

  @Test
  void explainDoesNotApplyTheDefaultsOfRootsToAPathOutsideThem() throws Exception {
    rig.dir("work");
    rig.age(rig.sandbox("other/a"), ofDays(2));
    configure("older-than = '1d'\n[[root]]\npath = '@/work'\n");
    assertThat(rig.gc("explain", "--json", "other/a").exits(0).json("rule"))
        .isEqualTo("only rm removes it");
    assertThat(rig.gc("explain", "--json", "other/a", "--older-than", "1d").json("outcome"))
        .isEqualTo("would-remove");
  }

  @ParameterizedTest
  @ValueSource(strings = {"other", "work/a"})
  void explainRefusesARootThatIsNotAboveThePath(String root) throws Exception {
    rig.sandbox("work/a");
    rig.dir("other");
    assertThat(rig.gc("explain", "work/a", "--root", root, "--older-than", "1d").exits(2).err())
        .contains("is not below");
  }

  @Test
  void aConfigurationOnAHungMountTimesOut() throws Exception {
    rig.hungFuse("nfs");
    rig.environment.put("SANDBOX_GC_TIMEOUT", "1s");
    assertThat(rig.gc("pending", "--config", "nfs/gc.toml").exits(2).err()).contains("nfs/gc.toml");
    configure("log-config = '@/nfs/logback.xml'");
    assertThat(rig.gc("pending").exits(2).err()).contains("nfs/logback.xml");
  }

  @Test
  void doctorReportsAMetricsFileOnAHungMount() throws Exception {
    rig.hungFuse("nfs");
    configure("metrics-file = '@/nfs/metrics/gc.prom'\ntimeout = '1s'");
    assertThat(rig.gc("doctor", "--json").exits(1).rows("checks"))
        .filteredOn(check -> "metrics".equals(check.get("name")))
        .singleElement()
        .asString()
        .contains("status=fail", "no progress");
  }

  @Test
  void aHungMetricsFileDoesNotCostAnInterruptedRunItsReport() throws Exception {
    rig.hungFuse("nfs");
    rig.sandbox("work/a", 1000);
    configure("metrics-file = '@/nfs/gc.prom'");
    Rm rm = new Rm(rig);
    Process run = rm.with("--rate", "5").start("work/a");
    rm.awaitTrash("work");
    run.destroy();
    assertThat(rig.finish(run).exits(143).verdict(rig.path("work/a")))
        .isEqualTo("failed/interrupted");
  }

  @Test
  void theHelpCommandPrintsTheSameAsTheHelpFlag() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    assertThat(rig.gc("help", "rm", "--", "work/a").exits(0).out())
        .isEqualTo(rig.gc("rm", "--help").out());
    assertThat(rig.gc("help", "run", "true").exits(0).out()).contains("--keep-on-failure");
    assertThat(rig.gc("help").exits(0).out()).contains("unschedule");
  }

  @ParameterizedTest
  @CsvSource({
    "rm -rf work/a, always removed with all",
    "sweep work --older-than 1d --match a b, Put quotes",
    "rm --dryrun work/a, --dry-run"
  })
  void aCommonUsageMistakeGetsAHintThatFitsIt(String words, String hint) throws Exception {
    rig.guard(rig.sandbox("work/a"));
    assertThat(script("\"$@\" " + words).exits(2).err()).contains(hint);
  }

  @Test
  void aMetricsFileOnTheCommandLineMayBeRelative() throws Exception {
    rig.dir("work");
    rig.gc("sweep", "work", "--older-than", "1d", "--metrics-file", "gc.prom").exits(0);
    assertThat(rig.path("gc.prom")).content().contains("last_success_timestamp_seconds");
  }

  @Test
  void theTopCommandListsTheExitCodesAndNamesAnUnknownCommand() throws Exception {
    assertThat(rig.gc("--help").exits(0).out()).contains("Exit codes:", "Bad usage");
    assertThat(rig.gc("swep").exits(2).err()).contains("unknown command 'swep'", "sweep");
  }
}
