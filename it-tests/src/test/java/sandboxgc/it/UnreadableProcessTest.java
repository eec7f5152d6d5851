package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.internal.host.Processes;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.internal.LinuxHost;

/** A process that cannot be read is neither taken for dead nor a reason to collect nothing. */
class UnreadableProcessTest {
  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private final Rm rm = new Rm(rig);

  @Test
  void processesWhoseMappingsHangAreJudgedByTheRestAndNamedInAWarning() throws Exception {
    rig.sandbox("work/dead");
    rig.guard(rig.sandbox("work/live"));
    List<Process> stuck = List.of(rig.holder("cd work/live"), rig.holder(":"), rig.holder(":"));
    // Opening a FIFO blocks as reading the mappings does while the memory lock is held.
    StringBuilder script = new StringBuilder("mkfifo never\n");
    for (Process process : stuck) {
      script.append("mount -n --bind never /proc/%d/maps\n".formatted(process.pid()));
    }
    Run run =
        rm.under("unshare", "-m", "sh", "-ec", script + "exec \"$@\"", "sh")
            .with("--timeout", "1s")
            .run("work/dead", "work/live")
            .exits(1);
    assertThat(run.verdict(rig.path("work/dead"))).isEqualTo("removed");
    assertThat(run.verdict(rig.path("work/live"))).isEqualTo("kept/in-use");
    for (Process process : stuck) {
      assertThat(run.err()).containsOnlyOnce("the mappings of pid " + process.pid() + " ");
    }
  }

  @Test
  void duListsWhatTheOthersHoldBesideAProcessWhoseMappingsHang() throws Exception {
    rig.sandbox("work/a");
    rig.file("work/log", "x");
    rig.holder("exec 3<work/log; rm work/log");
    long stuck = rig.holder(":").pid();
    String script = "mkfifo never; mount -n --bind never /proc/" + stuck + "/maps; exec \"$@\"";
    List<String> command = new ArrayList<>(List.of("unshare", "-m", "sh", "-ec", script, "sh"));
    command.addAll(rig.command("du", "work", "--timeout", "1s"));

    Run run = rig.finish(rig.start(command)).exits(0);

    assertThat(run.out()).contains("work/log");
    assertThat(run.err()).containsOnlyOnce("the mappings of pid " + stuck + " ");
  }

  @Test
  void aHiddenMemberOfACgroupIsNotReportedAsGone() throws Exception {
    Needs.realRoot();
    Path cgroup = cgroups.make(CgroupRig.Kind.V2, "job");
    Process job = cgroups.job("", cgroup);
    List<String> command =
        new ArrayList<>(
            List.of(
                "unshare",
                "-m",
                "sh",
                "-ec",
                "mount -n -t proc -o hidepid=2,gid=4242 proc /proc;"
                    + " exec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"",
                "sh"));
    command.addAll(rig.command("cgroup", "reap", "--dry-run", cgroup));
    assertThat(rig.finish(rig.start(command)).exits(1).out())
        .contains("pid " + job.pid() + " (" + Processes.HIDDEN + ")");
  }

  /** Prints what the host says of each pid. */
  public static void main(String[] pids) throws Exception {
    Processes processes = LinuxHost.create().processes();
    for (String pid : pids) {
      System.out.println(processes.name(Integer.parseInt(pid)));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void aPidThatHidepidHidesExistsAndOneThatHasExitedDoesNot(int hidepid) throws Exception {
    Needs.realRoot();
    Process hidden = rig.holder(":");
    Process dead = rig.holder(":");
    dead.destroyForcibly().waitFor();
    rig.file(
        "script",
        """
        mount -n -t proc -o hidepid=%d,gid=4242 proc /proc
        exec setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_read_search \\
          --ambient-caps=+dac_read_search %s/bin/java -XX:TieredStopAtLevel=1 -XX:-UsePerfData \\
          -Djna.tmpdir=$PWD/jna -cp '%s' %s %d %d
        """
            .formatted(
                hidepid,
                System.getProperty("java.home"),
                System.getProperty("java.class.path"),
                getClass().getName(),
                hidden.pid(),
                dead.pid()));
    assertThat(rig.sh("mkdir -m 777 jna; unshare -m sh -e script").lines())
        .containsExactly(Processes.HIDDEN.toString(), "null");
  }
}
