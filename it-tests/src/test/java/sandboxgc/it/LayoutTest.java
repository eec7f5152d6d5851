package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

class LayoutTest {
  private static final String EXECUTORS = "slaves/S1/frameworks/F0/executors/";
  private static final String ALLOC = "work/alloc/0b7e3f52-1c9d-4e6a-8f20-5d4c3b2a190";

  @RegisterExtension final Rig rig = Rig.warm();

  private Run sweep(String root, String layout, String... more) throws Exception {
    List<String> command =
        rig.command("sweep", "--json", root, "--layout", layout, "--older-than", "0s");
    command.addAll(List.of(more));
    return rig.run(command);
  }

  private Path latestRun(String name) throws IOException {
    Path run = rig.sandbox("work/" + name);
    Files.createSymbolicLink(run.resolveSibling("latest"), run);
    return run;
  }

  @Test
  void ofMesosOnlyFinishedRunsGo() throws Exception {
    Path done = latestRun(EXECUTORS + "with space/runs/c1");
    rig.file("work/meta/" + EXECUTORS + "with space/runs/c1/executor.sentinel", "");
    Path earlier = rig.sandbox("work/" + EXECUTORS + "rerun/runs/c2");
    Path latest = latestRun(EXECUTORS + "rerun/runs/c3");
    Path ofOldAgent = latestRun("slaves/S0/frameworks/F0/executors/e/runs/c4");
    Files.createSymbolicLink(rig.path("work/meta/slaves/latest"), rig.path("work/meta/slaves/S1"));
    rig.file("work/volumes/roles/id1/table", "precious");
    rig.bind(rig.guard(rig.path("work/volumes")).resolve("roles/id1"), done + "/data");
    rig.guard(rig.path("work/meta"));

    assertThat(sweep("work", "plain").exits(2).err()).contains("use the layout mesos");
    assertThat(sweep("work/volumes/roles", "plain").exits(2).err()).contains("never ours");
    Run run = sweep("work", "mesos").exits(0);

    for (Path finished : List.of(done, earlier, ofOldAgent)) {
      assertThat(run.verdict(finished)).isEqualTo("removed");
      assertThat(finished).doesNotExist();
    }
    assertThat(rig.names("work/" + EXECUTORS)).containsExactly("rerun");
    assertThat(rig.names("work/" + EXECUTORS + "rerun/runs")).containsExactly("c3", "latest");
    assertThat(run.verdict(latest)).isEqualTo("kept/live");
    assertThat(sweep("work", "mesos", "--trust-processes").verdict(latest)).isEqualTo("removed");
  }

  @Test
  void anHtcondorSandboxLivesWhileItsPidIsAStarter() throws Exception {
    rig.sh("ln -s /bin/sleep condor_starter");
    Process starter = rig.start(List.of(rig.path("condor_starter").toString(), "600"));
    Path live = rig.guard(rig.sandbox("work/dir_" + starter.pid()));
    Path reused = rig.sandbox("work/dir_" + rig.holder("true").pid());
    Path dead = rig.sandbox("work/dir_4000000");
    rig.guard(rig.sandbox("work/dir_backup"));
    rig.guard(rig.sandbox("work/lost+found"));

    Run run = sweep("work", "htcondor").exits(0);

    assertThat(run.verdict(live)).isEqualTo("kept/live");
    assertThat(run.verdict(reused)).isEqualTo("removed");
    assertThat(run.verdict(dead)).isEqualTo("removed");
  }

  @Test
  void aMesosRunThatOutlivedItsRecordIsFinishedIfItsFrameworkCheckpoints() throws Exception {
    Path outlived = latestRun(EXECUTORS + "old/runs/c1");
    Path recorded = rig.guard(latestRun(EXECUTORS + "new/runs/c2"));
    Path unrecorded = rig.guard(latestRun("slaves/S1/frameworks/F1/executors/e/runs/c3"));
    rig.file("work/meta/slaves/S1/frameworks/F0/framework.info", "");
    rig.dir("work/meta/" + EXECUTORS + "new/runs/c2");

    Run run = sweep("work", "mesos").exits(0);

    assertThat(run.verdict(outlived)).isEqualTo("removed");
    assertThat(run.verdict(recorded)).isEqualTo("kept/live");
    assertThat(run.verdict(unrecorded)).isEqualTo("kept/live");
  }

  @ParameterizedTest
  @CsvSource({"work/slaves,work/slaves", "work/slaves/S1,work/slaves/S1", "work/slaves,alias"})
  void aDiskBelowMesosWorkDirectoryIsARootWithItsLayout(String disk, String root) throws Exception {
    rig.bind(rig.tmpfs(disk, ""), "alias");
    Path done = latestRun(EXECUTORS + "done/runs/c1");
    rig.file("work/meta/" + EXECUTORS + "done/runs/c1/executor.sentinel", "");
    Path live = rig.guard(latestRun(EXECUTORS + "live/runs/c2"));

    Run run = sweep(root, "mesos").exits(0);

    assertThat(done).doesNotExist();
    assertThat(run.verdict(rig.path(root).resolve(rig.path(disk).relativize(live))))
        .isEqualTo("kept/live");
  }

  @Test
  void htcondorsEncryptedSandboxesAreFoundAndAZombieStarterIsDead() throws Exception {
    rig.sh("ln -s /bin/sleep condor_starter");
    Process parent = rig.holder("./condor_starter 600 & ./condor_starter 600 &");
    List<ProcessHandle> starters = parent.children().toList();
    for (ProcessHandle starter : starters) {
      Rig.until(() -> stat(starter).contains("(condor_starter)"));
    }
    starters.get(1).destroyForcibly();
    Rig.until(() -> stat(starters.get(1)).contains("(condor_starter) Z"));
    Path live = rig.guard(rig.sandbox("work/encrypted0/dir_" + starters.get(0).pid()));
    Path dead = rig.sandbox("work/encrypted12/dir_" + starters.get(1).pid());

    Run run = sweep("work", "htcondor").exits(0);

    assertThat(run.verdict(live)).isEqualTo("kept/live");
    assertThat(run.verdict(dead)).isEqualTo("removed");
  }

  private static String stat(ProcessHandle process) throws IOException {
    return Files.readString(Path.of("/proc/" + process.pid() + "/stat"));
  }

  @Test
  void anHtcondorSandboxWhosePidIsHiddenIsLive() throws Exception {
    Needs.realRoot();
    Path hidden = rig.guard(rig.sandbox("work/dir_" + rig.holder("true").pid()));
    Path dead = rig.sandbox("work/dir_4000000");
    rig.dir("state");
    rig.sh("chown -R 65534 work state");
    List<String> command =
        rig.command("sweep", "--json", "work", "--layout", "htcondor", "--older-than", "0s");
    String script =
        "mount -t proc -o hidepid=1 proc /proc;"
            + " exec setpriv --reuid=65534 --regid=65534 --clear-groups \"$@\"";
    command.addAll(0, List.of("unshare", "--mount", "sh", "-ec", script, "sh"));

    Run run = rig.run(command).exits(0);

    assertThat(run.verdict(hidden)).isEqualTo("kept/live");
    assertThat(run.verdict(dead)).isEqualTo("removed");
  }

  @Test
  void aDeadNomadAllocationGoesWithItsSecrets() throws Exception {
    rig.tmpfs(ALLOC + "1/web/secrets", "");
    rig.guardMount(rig.tmpfs(ALLOC + "2/web/secrets", ""));
    rig.holder("exec 3>" + ALLOC + "2/web/executor.out");
    rig.guard(rig.sandbox("work/client"));
    rig.guard(rig.sandbox("work/alloc/notes"));

    assertThat(sweep("work", "plain").exits(2).err()).contains("use the layout nomad");
    Run run = sweep("work", "nomad", "--trust-processes").exits(0);

    assertThat(run.verdict(rig.path(ALLOC + "1"))).isEqualTo("removed");
    assertThat(run.verdict(rig.path(ALLOC + "2"))).isEqualTo("kept/in-use");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void nomadsAllocMountsGoAndStayWithTheirAllocation(boolean shared) throws Exception {
    Kernel.change(rig.path(""), shared ? Kernel.SHARED : Kernel.PRIVATE);
    rig.dir("work/client");
    List<Path> views = new ArrayList<>();
    for (String allocation : List.of(ALLOC + "1", ALLOC + "2", ALLOC + "3")) {
      Path secrets = rig.tmpfs(allocation + "/web/secrets", "");
      Path view =
          rig.bind(secrets.getParent(), allocation.replace("work/alloc", "alloc_mounts") + "-web");
      rig.bind(rig.sandbox(allocation + "/alloc"), view + "/alloc");
      rig.bind(secrets, view + "/secrets");
      views.add(view);
    }
    rig.holder("cd " + rig.guardMount(views.get(1)));
    rig.guardMount(views.get(2));
    rig.guardMount(rig.bind(rig.path(ALLOC + "3/web"), "alloc_mounts/debugging"));
    Path leftByReboot = rig.dir(views.get(0) + "-sidecar");
    rig.file(views.get(0) + "-written/file", "");
    Path ofAnother = rig.dir(views.get(1) + "-sidecar");

    Run run = sweep("work", "nomad", "--trust-processes").exits(0);

    assertThat(run.verdict(rig.path(ALLOC + "1"))).isEqualTo("removed");
    assertThat(Kernel.mountPoints())
        .noneMatch(point -> point.startsWith(BytePath.of(views.get(0))));
    assertThat(List.of(views.get(0), leftByReboot)).noneMatch(Files::exists);
    assertThat(List.of(Path.of(views.get(0) + "-written/file"), ofAnother)).allMatch(Files::exists);
    assertThat(run.verdict(rig.path(ALLOC + "2"))).isEqualTo("kept/in-use");
    assertThat(run.verdict(rig.path(ALLOC + "3"))).isEqualTo("kept/exported");
  }

  @ParameterizedTest
  @CsvSource({"live, false, true", "live, true, ls -d $BASE/work/alloc/*", "pinned, true, true"})
  void whatKeepsAnAllocationKeepsItsMountInAllocMounts(
      String reason, boolean byProcesses, String list) throws Exception {
    rig.dir("work/client");
    Path view =
        rig.bind(
            rig.sandbox(ALLOC + "1/web"), ALLOC.replace("work/alloc", "alloc_mounts") + "1-web");
    rig.guardMount(view);
    // Without its database, every allocation is live.
    String table =
        "[[root]]\npath = '%s'\nlayout = 'nomad'\ntrust-processes = %s\nallow-empty-list = true\nlive-command = '%s'";
    Path config =
        rig.file(
            "gc.toml",
            table.formatted(
                rig.path("work"), byProcesses, list.replace("$BASE", rig.path("").toString())));
    if (reason.equals("pinned")) {
      rig.gc("pin", ALLOC + "1").exits(0);
    }

    Run run = rig.gc("rm", view, "--config", config, "--json").exits(1);

    assertThat(run.verdict(view)).isEqualTo("kept/" + reason);
  }

  @Test
  void theLinkThatShowsAMesosRunToBeLiveStaysWithIt() throws Exception {
    Path link = latestRun(EXECUTORS + "e/runs/c1").resolveSibling("latest");
    Path config =
        rig.file("gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\nlayout = 'mesos'");

    Run run = rig.gc("rm", link, "--config", config, "--json").exits(1);

    assertThat(run.verdict(link)).isEqualTo("kept/live");
  }

  @Test
  void anExecutorWithoutRunsGoesOnceItIsOldUnlessSomethingKeepsIt() throws Exception {
    for (String executor : List.of("old", "noted", "spared")) {
      Files.createSymbolicLink(
          rig.dir("work/" + EXECUTORS + executor + "/runs").resolve("latest"), rig.path("gone"));
    }
    rig.file("work/" + EXECUTORS + "noted/notes", "x");
    rig.age(rig.path("work"), Duration.ofDays(2));
    rig.dir("work/" + EXECUTORS + "starting/runs");

    rig.gc(
            "sweep",
            "work",
            "--layout",
            "mesos",
            "--older-than",
            "1d",
            "--exclude",
            EXECUTORS + "spared")
        .exits(0);

    assertThat(rig.names("work/" + EXECUTORS)).containsExactly("noted", "spared", "starting");
    assertThat(rig.names("work/" + EXECUTORS + "noted/runs")).containsExactly("latest");
  }

  @Test
  void emptyMountPointsOfAnAllocationThatIsLongGoneGo() throws Exception {
    String id = ALLOC.replace("work/alloc/", "");
    String perAlloc = "work/client/csi/node/ebs/per-alloc/";
    rig.sandbox(ALLOC + "2");
    rig.holder("cd " + ALLOC + "2");
    for (String allocation : List.of(id + "1", id + "2")) {
      rig.dir("alloc_mounts/" + allocation + "-web");
      rig.dir(perAlloc + allocation + "/volume/rw-file-system-single-node-writer");
    }
    rig.guard(rig.file(perAlloc + id + "3/volume/rw/table", "precious"));
    rig.guard(rig.guardMount(rig.tmpfs(perAlloc + id + "4/volume/rw", "")));

    sweep("work", "nomad", "--trust-processes").exits(0);

    assertThat(rig.names("alloc_mounts")).containsExactly(id + "2-web");
    assertThat(rig.names(perAlloc)).containsExactly(id + "2", id + "3", id + "4");
  }

  @ParameterizedTest
  @CsvSource({"mesos,2", "nomad,2", "htcondor,0"})
  void aRootUnlikeItsLayoutGetsAMessage(String layout, int exit) throws Exception {
    rig.guard(rig.sandbox("work/job"));

    assertThat(sweep("work", layout).exits(exit).err()).contains(layout, "like a");
  }
}
