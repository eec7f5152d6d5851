package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** What fills a node that has no configuration. */
class ScanTest {
  private static final long MIB = 1 << 20;
  private static final String UUID = "11111111-2222-4333-8444-555555555555";

  @RegisterExtension final Rig rig = new Rig();

  private void blob(String name, int mebibytes) throws Exception {
    rig.sh("fallocate -l %dM '%s'".formatted(mebibytes, rig.file(name, "")));
  }

  /** Returns each row as its path in the test's directory, and one more field. */
  private List<String> rows(Run scan, String table, String field) throws Exception {
    return scan.rows(table).stream()
        .map(
            row ->
                rig.path("").relativize(Path.of((String) row.get("path"))) + " " + row.get(field))
        .toList();
  }

  @Test
  void aFullDiskIsAccountedForAndEachFileCountsOnce() throws Exception {
    rig.tmpfs("node", "size=40m");
    blob("node/var/crash/core", 10);
    rig.sh("ln node/var/crash/core node/var/crash/link");
    blob("node/mnt/forgotten", 12);
    rig.tmpfs("node/mnt", "size=4m");
    blob("node/mnt/shown", 1);
    blob("node/self/file", 8);
    rig.bind(rig.path("node/self"), "node/self");
    rig.bind(rig.path("node/var"), "node/again");
    blob("node/log", 10);
    Process holder = rig.holder("exec 3<node/log; rm node/log");

    Run scan = rig.gc("scan", "--json", "node").exits(0);

    assertThat(rows(scan, "filesystems", "type")).containsExactly("node tmpfs", "node/mnt tmpfs");
    assertThat(rows(scan, "largest_files", "bytes"))
        .containsExactly(
            "node/var/crash/core " + 10 * MIB,
            "node/self/file " + 8 * MIB,
            "node/mnt/shown " + MIB);
    assertThat(rows(scan, "largest_directories", "bytes"))
        .containsExactly("node/var/crash " + 10 * MIB, "node/self " + 8 * MIB);
    assertThat(rows(scan, "hidden", "bytes")).containsExactly("node/mnt " + 12 * MIB);
    assertThat(rows(scan, "deleted", "pids")).containsExactly("node/log [" + holder.pid() + "]");
    assertThat(rig.path("state")).doesNotExist();
  }

  @Test
  void withoutRootAScanSaysThatItCannotSeeBeneathMounts() throws Exception {
    Needs.realRoot();
    blob("node/mnt/forgotten", 1);
    rig.tmpfs("node/mnt", "size=4m");
    List<String> command =
        new ArrayList<>(List.of("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"));
    command.addAll(rig.command("scan", "node"));

    assertThat(rig.run(command).exits(0).out()).contains("files hidden beneath 1 mount");
    assertThat(rig.gc("scan", "node").exits(0).out()).doesNotContain("files hidden beneath");
  }

  @Test
  void noMountWithAServerIsEnteredEvenWhereAnAgentWouldHaveItsFiles() throws Exception {
    rig.hungFuse("node/a/client");
    rig.hungFuse("node/a/pods");
    rig.hungFuse("node/condor/execute/dir_4194304/share");
    blob("node/a/file", 1);

    // A look into any of them would outlast the test.
    Run scan = rig.gc("scan", "--json", "--timeout", "10m", "node").exits(0);

    assertThat(scan.rows("skipped")).hasSize(3);
    assertThat(rows(scan, "largest_files", "bytes")).containsExactly("node/a/file " + MIB);
    assertThat(rig.gc("scan", "--timeout", "10m", "node/a/pods/x").exits(2).err())
        .contains("is on fuse");
  }

  @Test
  void aTreeDeeperThanAnyPathCountsAndPushesNoOtherOffTheList() throws Exception {
    rig.sh(
        """
        mkdir -p node/deep node/small; echo x >node/small/file
        python3 -c 'import os
        os.chdir("node/deep")
        for _ in range(3000): os.mkdir("l"); os.chdir("l")
        open("last", "wb").write(bytes(1 << 20))'
        """);

    Run scan = rig.gc("scan", "--json", "node").exits(0);

    assertThat(scan.rows("largest_directories").get(0))
        .containsEntry("bytes", MIB)
        .matches(row -> ((String) row.get("path")).contains("/node/deep/l/"));
    assertThat(rows(scan, "largest_directories", "entries")).contains("node/small 2");
  }

  @Test
  void sandboxesOnADiskOfTheirOwnAreProposedAsTheRoot() throws Exception {
    rig.file("node/mesos/meta/boot_id", "");
    rig.tmpfs("node/mesos/slaves", "mode=755");
    rig.file("node/mesos/slaves/a-S0/frameworks/f/executors/e/runs/r/out", "x".repeat(8192));
    rig.age(rig.path("node/mesos/slaves"), ofDays(8));

    Run scan = rig.gc("scan", "--json", "node").exits(0);

    assertThat(rows(scan, "agents", "reclaimable_bytes")).containsExactly("node/mesos 8192");
    assertThat(rig.gc("scan", "--print-config", "node").exits(0).out())
        .contains("path = \"" + rig.path("node/mesos/slaves") + "\"");
  }

  @Test
  void anAgentWhoseSandboxesAreBoundFromAnotherDiskIsListedOnce() throws Exception {
    rig.file("node/mesos/meta/boot_id", "");
    rig.tmpfs("node/disk", "mode=755");
    rig.file("node/disk/slaves/a-S0/frameworks/f/executors/e/runs/r/out", "x".repeat(8192));
    rig.age(rig.path("node/disk/slaves"), ofDays(8));
    rig.bind(rig.path("node/disk/slaves"), "node/mesos/slaves");

    Run scan = rig.gc("scan", "--json", "node").exits(0);

    assertThat(rows(scan, "agents", "reclaimable_bytes")).containsExactly("node/mesos 8192");
  }

  private void oldMesosRun() throws Exception {
    rig.file("node/mesos/meta/boot_id", "");
    rig.file("node/mesos/slaves/a-S0/frameworks/f/executors/e/runs/r/out", "x".repeat(8192));
    rig.age(rig.path("node/mesos/slaves"), ofDays(30));
  }

  private Path configure(Path root, String keys) throws Exception {
    return rig.file("gc.toml", "[[root]]\npath = '%s'\n%s\n".formatted(root, keys));
  }

  @Test
  void theAdviceRepeatsTheConfigurationAndTheStateThatItWasWorkedOutWith() throws Exception {
    oldMesosRun();
    Path config = rig.file("gc.toml", "exclude = '**/*.ckpt'");

    Run scan =
        rig.gc("scan", "--json", "node", "--config", config, "--state-dir", "other").exits(0);

    assertThat((List<?>) scan.json("next"))
        .isNotEmpty()
        .allSatisfy(
            command ->
                assertThat((String) command)
                    .endsWith(" --config " + config + " --state-dir " + rig.path("other")));
  }

  @Test
  void noAgeIsProposedForAnAgentThatARootRulesByAnotherPathOrConfiguration() throws Exception {
    oldMesosRun();
    Path config =
        configure(
            rig.bind(rig.path("node/mesos"), "bound"), "layout = 'mesos'\nolder-than = '90d'");

    assertThat(rig.gc("scan", "node", "--config", config).exits(0).out())
        .contains("its configured sweep would free nothing")
        .doesNotContain("--older-than");

    rig.gc("sweep", "--config", config).exits(0);
    assertThat(rig.gc("scan", "node").exits(0).out())
        .contains("left to the configuration of the root")
        .doesNotContain("--older-than");
  }

  @Test
  void explainDoesNotDenyTheRootOfAnotherConfiguration() throws Exception {
    Path job = rig.sandbox("work/job");
    rig.gc("sweep", "--config", configure(rig.path("work"), "older-than = '30d'")).exits(0);

    assertThat(rig.gc("explain", job).out())
        .contains("a root of another configuration")
        .doesNotContain("only rm");
  }

  @Test
  void aRootBesideAnAgentsSandboxesIsNotItsSweep() throws Exception {
    oldMesosRun();
    Path config = configure(rig.dir("node/mesos/tmp"), "older-than = '7d'");

    Run scan = rig.gc("scan", "--json", "node", "--config", config).exits(0);

    assertThat(rows(scan, "agents", "reclaimable_bytes")).containsExactly("node/mesos 8192");
    assertThat(rig.gc("scan", "--print-config", "node", "--config", config).out())
        .contains("path = \"" + rig.path("node/mesos/slaves") + "\"");
  }

  @Test
  void aPlainRootOfAnAgentsSandboxesIsItsSweep() throws Exception {
    rig.file("node/execute/dir_4194304/out", "x".repeat(8192));
    rig.age(rig.path("node/execute"), ofDays(8));
    Path config = configure(rig.path("node/execute"), "older-than = '7d'");

    assertThat(rig.gc("scan", "node", "--config", config).exits(0).out())
        .contains("its configured sweep would free 8.0 KiB");
  }

  @Test
  void aDryRunOfOneTableIsNotSaidOfAll() throws Exception {
    oldMesosRun();
    String table = "[[root]]\npath = '%s'\n".formatted(rig.path("node/mesos"));
    rig.file("node/mesos/slaves/b/frameworks/f/executors/e/runs/r/out", "x");
    rig.age(rig.path("node/mesos/slaves"), ofDays(30));
    String dry = "dry-run = true\nmatch = 'slaves/b/frameworks/*/executors/*/runs/*'\n";
    Path config =
        rig.file("gc.toml", "layout = 'mesos'\nolder-than = '7d'\n" + table + dry + table);

    assertThat(rig.gc("scan", "node", "--config", config).out()).contains("Free 8.0 KiB");
    for (String command : List.of("du", "status", "doctor")) {
      assertThat(rig.gc(command, "--config", config).out()).contains("only some of its tables");
    }
  }

  @Test
  void aRootAroundAnAgentIsNotItsSweep() throws Exception {
    oldMesosRun();
    rig.age(rig.file("node/scratch/job/out", "x").getParent(), ofDays(30));
    Path config = configure(rig.path("node"), "match = 'scratch/*'\nolder-than = '7d'");

    Run scan = rig.gc("scan", "--json", "node", "--config", config).exits(0);

    assertThat(rows(scan, "agents", "reclaimable_bytes")).containsExactly("node/mesos null");
  }

  @Test
  void everyTableCountsAndADryRunIsNotSaidToFreeAnything() throws Exception {
    oldMesosRun();
    String table = "[[root]]\npath = '%s'\n".formatted(rig.path("node/mesos"));
    Path config =
        rig.file(
            "gc.toml",
            "dry-run = true\nlayout = 'mesos'\nolder-than = '7d'\n"
                + table
                + "match = 'slaves/b/frameworks/*/executors/*/runs/*'\n"
                + table);

    assertThat(rig.gc("scan", "node", "--config", config).exits(0).out())
        .contains("would free 8.0 KiB without dry-run")
        .doesNotContain("asks first");
  }

  @Test
  void theProposedSweepFreesWhatItPromisesAndTheConfigurationDeletesNothing() throws Exception {
    String odd = "node/it's \"é\\\n/condor/execute";
    rig.file(odd + "/dir_4194304/out", "x".repeat(8192));
    rig.age(rig.path(odd), ofDays(1));
    rig.file("node/nomad/client/client-id", "");
    rig.file("node/nomad/alloc/" + UUID + "/alloc/data/docker/engine-id", "");
    rig.file("node/kubelet/pki/kubelet.crt", "");
    rig.dir("node/kubelet/pods");
    rig.file("node/docker/engine-id", "");
    rig.file("node/checkout/pods/client/x", "");

    rig.sh("mkdir bin; echo 'echo " + UUID + "' >bin/kubectl; chmod +x bin/kubectl");
    rig.environment.put("PATH", rig.path("bin") + ":/usr/bin:/bin");

    Run scan = rig.gc("scan", "--json", "node").exits(0);
    rig.file("gc.toml", rig.gc("scan", "--print-config", "node").exits(0).out());
    List<Map<String, Object>> roots =
        rig.gc("sweep", "--json", "--config", "gc.toml").exits(0).rows("roots");

    assertThat(scan.rows("agents"))
        .extracting(row -> row.get("layout"), row -> row.get("reclaimable_bytes"))
        .containsExactly(
            tuple("Docker", null),
            tuple("htcondor", 8192L),
            tuple("kubelet", null),
            tuple("nomad", 0L));
    assertThat(roots)
        .extracting(row -> row.get("layout"))
        .containsExactly("htcondor", "kubelet", "nomad");
    assertThat(rig.names(odd)).containsExactly("dir_4194304");

    String first = (String) ((List<?>) scan.json("next")).get(0);
    rig.finish(
            rig.start(
                List.of("bash", "-c", first.replaceFirst("sandbox-gc", rig.command().get(0)))))
        .exits(0);
    assertThat(rig.names(odd)).isEmpty();
  }
}
