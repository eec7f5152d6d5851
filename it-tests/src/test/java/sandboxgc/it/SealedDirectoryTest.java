package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** An owner's sweep of directories that the owner may not search or read. */
class SealedDirectoryTest {
  @RegisterExtension final Rig rig = new Rig();

  @BeforeEach
  void makeSandbox() throws Exception {
    Needs.realRoot();
    rig.file("work/a/usr/lib/x/file", "x");
    rig.age(rig.path("work/a"), Duration.ofDays(2));
    rig.sh("chown -R 65534 work");
  }

  private Run asOwner(String verb, String... flags) throws Exception {
    List<String> command =
        new ArrayList<>(List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"));
    command.addAll(rig.command(verb, "--json", "work", "--older-than", "1d"));
    command.addAll(List.of(flags));
    return rig.finish(rig.start(command));
  }

  private String sweep(String... flags) throws Exception {
    return asOwner("sweep", flags).verdict(rig.path("work/a"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"chmod 0 x", "chmod 644 x", "chown 0 x; chmod 700 x"})
  void duNamesADirectoryThatItCannotMeasure(String seal) throws Exception {
    rig.sh("cd work/a/usr/lib; " + seal);
    assertThat(asOwner("du").exits(1).json("problems").toString()).contains("a/usr/lib/x");
  }

  @ParameterizedTest
  @ValueSource(strings = {"644", "0", "100"})
  void aDryRunChangesNoModeAndASweepRemovesTheTree(String mode) throws Exception {
    rig.sh("chmod -R " + mode + " work/a/usr");
    String modes = rig.sh("find work -printf '%p %m %C@\\n'");
    assertThat(sweep("--dry-run")).doesNotStartWith("failed").doesNotStartWith("kept");
    assertThat(rig.sh("find work -printf '%p %m %C@\\n'")).isEqualTo(modes);
    assertThat(sweep()).isEqualTo("removed");
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aSealedDirectoryThatIsYoungKeepsTheTree() throws Exception {
    rig.sh("chmod 644 work/a/usr/lib/x; touch work/a/usr/lib/x");
    rig.guard(rig.path("work/a"));
    assertThat(sweep()).isEqualTo("kept/young");
  }

  @ParameterizedTest
  @CsvSource({"lib/x/file, kept/young", "-d 2020-01-01 .gc-keep, kept/pinned"})
  void whatASealedDirectoryHidesIsJudgedAndItsModeStays(String file, String verdict)
      throws Exception {
    rig.sh("cd work/a/usr; touch " + file + "; touch -d '2 days ago' .; chmod 333 lib; chmod 0 .");
    rig.guard(rig.path("work/a"));
    assertThat(sweep()).isEqualTo(verdict);
  }

  @Test
  void aStrangersEmptyDirectoryThatCannotBeReadGoesWithTheTree() throws Exception {
    rig.sh("mkdir -m 700 work/a/empty");
    rig.age(rig.path("work/a"), Duration.ofDays(2));
    assertThat(sweep()).isEqualTo("removed");
  }

  @ParameterizedTest
  @ValueSource(strings = {"744", "700"})
  void aStrangersDirectoryThatCannotBeSearchedHasNoAge(String mode) throws Exception {
    rig.sh("chown 0 work/a/usr; chmod " + mode + " work/a/usr");
    rig.guard(rig.path("work/a"));
    assertThat(sweep()).isEqualTo("failed/permission");
  }

  @Test
  void aStrangersDirectoryInTheMountThatCoversASandboxDoesNotKeepItMounted() throws Exception {
    rig.sh("chmod 700 work/a/usr; mv work/a volume; chown 0 work");
    rig.bind(rig.guard(rig.path("volume")), "work/a");
    List<String> command =
        new ArrayList<>(List.of("setpriv", "--bounding-set=-dac_override,-dac_read_search"));
    command.addAll(rig.command("sweep", "--json", "work", "--older-than=0s", "--partial-view"));

    assertThat(rig.finish(rig.start(command)).verdict(rig.path("work/a"))).isEqualTo("removed");
  }
}
