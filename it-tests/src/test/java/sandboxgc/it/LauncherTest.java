package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** The installed launcher starts wherever it is called from. */
class LauncherTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private final Rm rm = new Rm(rig);

  @Test
  void itStartsThroughALinkWithAnEmptyEnvironment() throws Exception {
    rig.sandbox("work/a");
    Files.createSymbolicLink(rig.path("gc"), Installation.launcher());
    rig.sh("env -i ./gc rm --partial-view work/a");
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void inADeletedDirectoryOnlyRelativePathsAreRefused() throws Exception {
    Path sandbox = rig.sandbox("work/a");
    Rm homeless = rm.under("sh", "-ec", "mkdir gone; cd gone; rmdir ../gone; exec \"$@\"", "sh");
    assertThat(homeless.with("--dry-run").run(sandbox.toString().substring(1)).exits(2).err())
        .contains("deleted");
    homeless.removes(sandbox.toString());
  }

  @Test
  void aSmallHeapSuitsTheDaemonAndALimitOnMemoryToo() throws Exception {
    rig.environment.put("SANDBOX_GC_JAVA_OPTS", "-Xmx40m");
    rig.gc("daemon", "--help").exits(0);
    rm.under("prlimit", "--data=4294967296").removes(rig.sandbox("work/a").toString());
  }

  @Test
  void aClosedInputIsAnEmptyList() throws Exception {
    Rm deaf = rm.under("sh", "-c", "exec \"$@\" <&-", "sh");
    assertThat(deaf.with("--dry-run", "-0", "--from", "-").run().exits(0).rows("sandboxes"))
        .isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "--as=536870912",
        "--as=2147483648",
        "--as=4294967296",
        "--data=167772160",
        "--nofile=64",
        "--fsize=10000",
        "--stack=131072"
      })
  void itWorksUnderATightLimit(String limit) throws Exception {
    rig.sandbox("work/a");
    rm.under("prlimit", limit).removes("work/a");
  }

  @ParameterizedTest
  @CsvSource({
    "--as=300000000, ulimit -v",
    "--data=50000000, ulimit -d",
    "--nofile=16, ulimit -n",
    "--stack=49152, ulimit -s",
    "--nproc=8:100, ulimit -u"
  })
  void aLimitThatIsTooTightIsNamedAndNothingIsLeftBehind(String limit, String name)
      throws Exception {
    rig.guard(rig.sandbox("work/a"));
    rig.sh("chmod 777 .");
    Run run = rm.asNobody().under("prlimit", limit).run("work/a").exits(2);
    assertThat(run.err()).startsWith("sandbox-gc: ").contains(name).hasLineCount(1);
    assertThat(run.out()).isEmpty();
    assertThat(rig.names(".")).containsExactly("work");
  }

  @Test
  void aCgroupAboveItThatAllowsTooFewProcessesIsNamed() throws Exception {
    rig.sandbox("work/a");
    String join = CgroupRig.join(cgroups.make(CgroupRig.Kind.PIDS, "job/step"));
    Rm inJob = rm.under("sh", "-ec", join + "exec \"$@\"", "sh");
    Path limit = cgroups.top(CgroupRig.Kind.PIDS).resolve("job/pids.max");
    Files.writeString(limit, "8");
    assertThat(inJob.run("work/a").exits(2).err()).contains("job/pids.max").hasLineCount(1);
    Files.writeString(limit, "20");
    inJob.removes("work/a");
  }

  @Test
  void aJvmThatCannotStartSaysSoOnStandardError() throws Exception {
    rig.environment.put("SANDBOX_GC_JAVA_OPTS", "-Xmx8g");
    Run run = rm.under("prlimit", "--as=2147483648").run("work/a").exits(1);
    assertThat(run.err()).contains("Could not reserve enough space");
    assertThat(run.out()).isEmpty();
  }

  @Test
  void theHeapIsSmallerOnlyUnderALimit() throws Exception {
    rig.environment.put("SANDBOX_GC_JAVA_OPTS", "-XX:MaxRAM=16g -XX:+PrintCommandLineFlags");
    assertThat(rm.run("work/a").err()).contains("-XX:MaxHeapSize=" + (8L << 30));
    assertThat(rm.under("prlimit", "--as=2147483648").run("work/a").err())
        .contains("-XX:MaxHeapSize=" + (832L << 20));
  }
}
