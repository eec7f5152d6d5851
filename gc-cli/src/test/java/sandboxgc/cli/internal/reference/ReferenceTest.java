package sandboxgc.cli.internal.reference;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What is generated from the commands. */
class ReferenceTest {
  private static final Page TOP = Reference.topPage();

  @Test
  void theCommandReferenceIsUpToDate() throws Exception {
    assertThat(Files.readString(Path.of("../docs/commands.md")))
        .withFailMessage("docs/commands.md is stale; run: %s", Markdown.REGENERATE)
        .isEqualTo(Markdown.of(TOP));
  }

  @Test
  void aManPageHasTheFlagsThatAreAddedInCodeAndTheCommonOnes() {
    Page sweep =
        TOP.all().stream()
            .filter(page -> page.slug().equals("sandbox-gc-sweep"))
            .findAny()
            .orElseThrow();
    assertThat(ManPage.of(sweep, TOP, "1.0"))
        .contains(".B \\-\\-older\\-than D\n", ".B \\-\\-json\n")
        .doesNotContain("%%", "\n..");
  }

  @ParameterizedTest
  @CsvSource({
    "sw, sweep",
    "--json cgroup re, reap",
    "cgroup reap --qua, --quarantined",
    "sweep /scratch --older, --older-than",
    "sweep --layout no, nomad",
    "sweep --age-by = t, tree",
    "sweep --older-than 7, ''",
    "rm sweep --older, ''",
    "rm /wor, files",
    "--config /et, files"
  })
  void bashCompletesTheLastWord(String typed, String offered) throws Exception {
    String script =
        Completion.bash(TOP)
            + "compopt() { echo files; }; COMP_WORDS=(sandbox-gc "
            + typed
            + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sandbox_gc; echo ${COMPREPLY[*]}";
    Process bash = new ProcessBuilder("bash", "-c", script).redirectErrorStream(true).start();
    assertThat(new String(bash.getInputStream().readAllBytes(), UTF_8).strip()).isEqualTo(offered);
  }
}
