package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.layout.Layout;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Pods;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.internal.LinuxHost;

/** Which roots are taken for a part of an agent's directory, and so get no plain sweep. */
class AgentDirectoryTest {
  private static final String RUN = "S1/frameworks/F0/executors/e/runs/c1";
  private static final String ALLOCATION = "0b7e3f52-1c9d-4e6a-8f20-5d4c3b2a1901";

  @RegisterExtension final Rig rig = new Rig();

  private @Nullable String refusal(String root) throws IOException {
    Layout plain = Layout.all(false).get(0);
    return LayoutCheck.of(
            LinuxHost.create(), plain, BytePath.of(rig.path(root)), Heartbeat.UNWATCHED)
        .refusal();
  }

  @ParameterizedTest
  @ValueSource(strings = {"client/state.db", "client/client-id", "server/raft/raft.db"})
  void nomadsDirectoryIsKnownWithoutAlloc(String mark) throws Exception {
    rig.file("data/" + mark, "");

    assertThat(refusal("data")).contains("use the layout nomad");
    for (String child : List.of("host_volumes", "host_volume_plugins", "common_plugins")) {
      rig.dir("data/" + child);
      assertThat(refusal("data/" + child)).contains("never ours");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "engine-id",
        "io.containerd.metadata.v1.bolt/meta.db",
        "db.sql",
        "libpod/bolt_state.db"
      })
  void anEngineIsKnownByItsOwnRecordsAlone(String mark) throws Exception {
    rig.dir("engine/volumes/db/_data");
    rig.dir("engine/overlay2/0123/diff");
    assertThat(refusal("engine")).isNull();

    rig.file("engine/" + mark, "");

    assertThat(refusal("engine")).contains("ours to remove");
    assertThat(refusal("engine/volumes/db")).contains("ours to remove");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "server/raft/node.go",
        "libpod/runtime.go",
        "libpod/alive",
        "engine-id/log",
        "db.sql/log"
      })
  void aDirectoryThatOnlyHasTheNameOfAMarkIsASandboxLikeAnyOther(String file) throws Exception {
    rig.file("work/" + file, "");
    rig.file("work/checkout/" + file, "");
    rig.sandbox("work/named");

    rig.gc("rm", "work/named").exits(0);
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "touch engine-id",
        "touch libpod",
        "touch pods plugins",
        "ln -s x io.containerd.metadata.v1.bolt",
        "mkdir -m 777 meta; touch meta/boot_id"
      })
  void whatAJobCanMoveIntoASharedRootIsNoMark(String plant) throws Exception {
    rig.sandbox("work/named");
    rig.sandbox("work/old");
    rig.sh("cd work; chmod 1777 .; " + plant);

    rig.gc("rm", "work/named").exits(0);
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);

    assertThat(rig.names("work")).doesNotContain("named", "old");
  }

  @Test
  void dockersDirectoryIsKnownIfItIsSticky() throws Exception {
    rig.file("work/engine-id", "id");
    rig.file("work/volumes/metadata.db", "x");
    rig.guard(rig.file("work/volumes/v/_data/table", "precious"));
    rig.sh("chmod 1777 work");

    rig.gc("rm", "work/volumes/v").exits(2);
    rig.gc("sweep", "work", "--older-than", "0s").exits(2);
  }

  @Test
  void podmansStorageIsKnownWhereItsDatabaseLiesElsewhere() throws Exception {
    rig.dir("new/libpod");
    rig.file("used/libpod/defaultCNINetExists", "");
    rig.file("used/storage.lock", "");

    assertThat(refusal("new")).contains("Podman");
    assertThat(refusal("used")).contains("Podman");
  }

  @Test
  void aTreeThatHoldsAnAgentsDirectoryStaysUnlessRmIsForced() throws Exception {
    Needs.realRoot();
    rig.dir("work/mesos/meta/slaves");
    rig.file("work/node/lib/docker/engine-id", "");
    rig.dir("work/disk/allocs/" + ALLOCATION + "/alloc");
    rig.file("work/of-a-user/docker/engine-id", "");
    rig.sh("chown -R 1500 work/of-a-user");
    rig.file("work/checkout/db.sql", "CREATE TABLE t (a int);");
    rig.dir("work/checkout/pods");
    rig.dir("work/checkout/plugins");

    rig.gc("sweep", "work", "--older-than", "0s").exits(0);
    assertThat(rig.names("work")).containsExactly("disk", "mesos", "node");
    rig.gc("rm", "work/mesos", "work/node").exits(1);
    assertThat(rig.names("work")).containsExactly("disk", "mesos", "node");
    rig.gc("rm", "--force", "work/mesos", "work/node").exits(0);

    assertThat(rig.names("work")).containsExactly("disk");
  }

  @Test
  void insideAnAgentsDirectoryItsRulesApplyWithoutAConfiguration() throws Exception {
    Path orphan = rig.path(Pods.make(rig, Pods.uid(1)));
    String withData = Pods.make(rig, Pods.uid(2));
    rig.guard(rig.file(withData + "/volumes/kubernetes.io~nfs/share/table", "the only copy"));
    rig.file("nomad/client/client-id", "");
    Path allocation = rig.guard(rig.sandbox("nomad/alloc/" + ALLOCATION));
    rig.file("docker/engine-id", "");
    rig.guard(rig.sandbox("docker/volumes/db"));
    rig.bind(rig.path("docker/volumes"), "alias");

    rig.gc("rm", "--force", "alias/db").exits(2);
    Run sweep =
        rig.gc(
            "sweep",
            "--json",
            rig.path(""),
            "--match",
            "{kubelet/pods,docker/volumes}/*",
            "--older-than",
            "0s");
    assertThat(sweep.verdict(orphan)).isEqualTo("kept/live");
    Run run = rig.gc("rm", "--json", orphan, withData, allocation);

    assertThat(run.verdict(orphan)).isEqualTo("removed");
    assertThat(run.verdict(rig.path(withData))).isEqualTo("kept/volume-data");
    assertThat(run.verdict(allocation)).isEqualTo("kept/live");
  }

  @Test
  void aPlainSweepOfSlavesOnItsOwnDiskIsRefused() throws Exception {
    rig.tmpfs("mesos/slaves", "");
    rig.guard(rig.sandbox("mesos/slaves/" + RUN));

    assertThat(rig.gc("sweep", "mesos/slaves", "--older-than", "0s").exits(2).err())
        .contains("the slaves/ of a mesos data directory", "use the layout mesos");
  }

  @Test
  void everyDirectoryInSlavesIsRefusedThroughEveryMount() throws Exception {
    rig.bind(rig.tmpfs("disk", ""), "mesos/slaves");
    rig.dir("mesos/meta");
    rig.bind(rig.dir("mesos/slaves/agent/frameworks/F0"), "alias");
    rig.bind(rig.dir("mesos/isolators/network"), "other");

    for (String root : List.of("mesos/slaves/agent", "disk", "disk/agent/frameworks", "alias")) {
      assertThat(refusal(root)).as(root).contains("use the layout mesos");
    }
    assertThat(refusal("other")).contains("isolators/ is never ours");
  }

  @Test
  void aLandmarkWithNoDataDirectoryInSightIsKnownByWhatItHolds() throws Exception {
    rig.dir("a/" + RUN);
    rig.dir("b/" + ALLOCATION + "/alloc");
    rig.dir("c/" + ALLOCATION + "/output");

    assertThat(refusal("a")).contains("use the layout mesos");
    assertThat(refusal("a/S1/frameworks/F0")).contains("use the layout mesos");
    assertThat(refusal("b")).contains("use the layout nomad");
    assertThat(refusal("b/" + ALLOCATION)).contains("use the layout nomad");
    assertThat(refusal("c")).isNull();
  }

  @Test
  void aJobsOwnVolumesDirectoryDoesNotPassForAPods() throws Exception {
    rig.dir("jobs/" + ALLOCATION + "/volumes/postgres");
    rig.dir("disk/" + ALLOCATION + "/volumes/kubernetes.io~projected");
    rig.dir("pods/" + ALLOCATION + "/volumes");

    assertThat(refusal("jobs")).isNull();
    assertThat(refusal("disk")).contains("use the layout kubelet");
    assertThat(refusal("pods")).contains("use the layout kubelet");
  }

  @Test
  void aDirectoryThatIsBoundIntoASandboxIsNotTheAgents() throws Exception {
    rig.bind(rig.dir("scratch"), "mesos/slaves/" + RUN + "/scratch");

    assertThat(refusal("scratch")).isNull();
  }

  @Test
  void aHungMountWithAnAllocationsNameIsNotEntered() throws Exception {
    rig.hungFuse("scratch/" + ALLOCATION);

    assertThat(refusal("scratch")).isNull();
  }

  @ParameterizedTest
  @CsvSource({"1777,65534", "1777,33", "2775,1000"})
  void aUsersDirectoriesDoNotPassForAnAgents(String mode, int user) throws Exception {
    Needs.realRoot();
    for (String name :
        List.of(
            "slaves/" + RUN, RUN, "meta/slaves", "alloc/" + ALLOCATION, ALLOCATION + "/alloc")) {
      rig.dir("scratch/" + name);
    }
    rig.file("real/client/state.db", "");
    rig.sh("ln -s ../real/client scratch/client; chown -hR " + user + " scratch/*");
    rig.sh("chmod " + mode + " scratch");
    rig.dir("scratch/volumes");

    assertThat(refusal("scratch")).isNull();
    assertThat(refusal("scratch/volumes")).isNull();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "chown -R 1500 work",
        "chown -R 1500 work/*",
        "chown -R 120 work/*; chmod 775 work",
        "chown 1500 work; chmod 1777 work"
      })
  void anAgentIsKnownWhicheverUserItRunsAs(String setUp) throws Exception {
    Needs.realRoot();
    rig.dir("work/slaves/" + RUN);
    rig.dir("work/meta/slaves");
    rig.sh("chmod 755 work; " + setUp);

    assertThat(refusal("work")).contains("use the layout mesos");
  }

  @Test
  void nothingIsScheduledOrRunWhereNothingCouldBeRemoved() throws Exception {
    rig.file("engine/engine-id", "");
    Path volume = rig.dir("engine/volumes/db/_data");

    rig.gc("schedule", volume, "--in", "1d").exits(2);
    rig.gc("run", "--root", volume, "--", "true").exits(125);

    assertThat(volume).isEmptyDirectory();
  }

  @Test
  void aPurgeSparesAllocationsAtAnyDepthAndUnderAnyName() throws Exception {
    String allocation = "work/a/b/allocs/11111111-2222-3333-4444-555555555555";
    rig.dir(allocation + "/alloc/logs");
    rig.guard(rig.file(allocation + "/task/local/data", "x"));

    rig.gc("sweep", "work", "--unit", "file", "--older-than", "0s").exits(0);
  }
}
