package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchService;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Pods;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;
import sandboxgc.linux.SandboxGc;

class KubeletTest {
  private static final String CSI = "/volumes/kubernetes.io~csi/pvc-1";
  private static final String STAGED = "kubelet/plugins/kubernetes.io/csi/disk.example.com/";

  @RegisterExtension
  @Order(1)
  final Rig rig = Rig.warm();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private Root.Builder root() {
    return Root.at(rig.path("kubelet"))
        .layout(Root.Layout.KUBELET)
        .olderThan(Duration.ZERO)
        .liveCommand("echo " + Pods.uid(1));
  }

  private String pod(int number) throws IOException {
    return Pods.make(rig, Pods.uid(number));
  }

  private Path staged(String hash) throws IOException {
    Path point = rig.guardMount(rig.tmpfs(STAGED + hash + "/globalmount", ""));
    Files.writeString(point.resolve("table"), "precious");
    return rig.guard(point);
  }

  @Test
  void onlyPodsThatAreNeitherListedNorStaticGo() throws Exception {
    String waiting = pod(1);
    String fixed = Pods.make(rig, "0123456789abcdef0123456789abcdef");
    String orphan = pod(2);
    rig.file(orphan + CSI + "/vol_data.json", "{\"driverName\":");
    rig.file(orphan + "/volumes/kubernetes.io~git-repo/source/README", "x");
    rig.dir(orphan + CSI + "/mount");
    rig.file(orphan + "/volume-subpaths/config/app/0", "");
    // An empty file may take a block, as for a label that does not fit into its inode.
    rig.sh("fallocate --keep-size --length 4096 " + orphan + "/volume-subpaths/config/app/0");
    Path local = rig.bind(rig.volume("pv"), orphan + "/volumes/kubernetes.io~local-volume/pv");
    rig.bind(local.resolve("db"), orphan + "/volume-subpaths/pv/app/0");
    for (Path kept :
        List.of(rig.path(waiting), rig.path(fixed), rig.sandbox("kubelet/pods/notes"))) {
      rig.guard(kept);
    }

    Swept swept = Swept.of(rig, root());

    assertThat(swept.verdict(waiting)).isEqualTo("kept/live");
    assertThat(swept.verdict(fixed)).isEqualTo("kept/live");
    assertThat(swept.verdict(orphan)).isEqualTo("removed");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"kubepods/burstable/pod%s/c1", "kubepods.slice/kubepods-pod%2$s.slice/c1.scope"})
  void aPodWithAProcessInItsCgroupStaysThoughItIsNotListed(String shape) throws Exception {
    String running = pod(2);
    String stopped = pod(3);
    rig.guard(rig.path(running));
    IntFunction<String> name =
        number -> shape.formatted(Pods.uid(number), Pods.uid(number).replace('-', '_'));
    cgroups.job("cd /", cgroups.make(CgroupRig.Kind.V2, name.apply(2)));
    cgroups.make(CgroupRig.Kind.V2, name.apply(3));

    Swept swept = Swept.of(rig, root());

    assertThat(swept.row(running).detail()).contains("is in its cgroup");
    assertThat(swept.verdict(stopped)).isEqualTo("removed");
  }

  @ParameterizedTest
  @CsvSource({
    "volumes/kubernetes.io~csi/pvc-1/mount/db/table,",
    "volumes/kubernetes.io~csi/pvc-1/mount/vol_data.json,",
    "volumes/kubernetes.io~csi/pvc-1/stray,",
    "volumes/kubernetes.io~nfs/share/vol_data.json,",
    "volumes/example.com~flex/disk/a/b/c,",
    "volume-subpaths/pv/app/0/table,",
    "volume-subpaths/pv/app/0,",
    "volumes/kubernetes.io~nfs/share/table,volumes/kubernetes.io~nfs/share"
  })
  void aFileInAVolumesDirectoryKeepsThePodWithAllItsMounts(String file, String covered)
      throws Exception {
    String orphan = pod(2);
    rig.file(orphan + "/" + file, "the only copy");
    if (covered != null) {
      rig.tmpfs(orphan + "/" + covered, "");
    }
    rig.guard(rig.path(orphan));
    List<BytePath> mounts = Kernel.mountPoints();

    assertThat(Swept.of(rig, root().unmountCsi(true)).verdict(orphan))
        .isEqualTo("kept/volume-data");
    assertThat(Kernel.mountPoints()).isEqualTo(mounts);
  }

  @Test
  void aPublishedCsiVolumeIsUnmountedOnlyWhenAllowedAndAStagedOneNever() throws Exception {
    String orphan = pod(2);
    String ofBlock = pod(3);
    rig.bind(staged("a1"), orphan + CSI + "/mount");
    rig.guardMount(
        rig.bind(
            rig.file("device", ""),
            "kubelet/plugins/kubernetes.io/csi/volumeDevices/publish/pvc-2/" + Pods.uid(3)));

    Swept swept = Swept.of(rig, root());

    assertThat(List.of(swept.verdict(orphan), swept.verdict(ofBlock)))
        .containsOnly("kept/volume-data");
    swept = Swept.of(rig, root().unmountCsi(true));
    assertThat(swept.verdict(orphan)).isEqualTo("removed");
    assertThat(swept.row(orphan).detail()).contains("by hand", "a1/globalmount");
  }

  @Test
  void aPodStaysWhileKubeletNeedsItToTearAVolumeDown() throws Exception {
    String record = "{\"driverName\":\"disk.example.com\",\"volumeHandle\":\"vol-1\"}\n";
    String blocks = "kubelet/plugins/kubernetes.io/csi/volumeDevices/";
    List<String> pods = List.of(pod(2), pod(3), pod(4), pod(5));
    rig.guard(rig.file(pods.get(0) + CSI + "/vol_data.json", record));
    Path lun = rig.tmpfs("kubelet/plugins/kubernetes.io/iscsi/iface-default/lun-0", "");
    rig.guardMount(rig.bind(lun, pods.get(1) + "/volumes/kubernetes.io~iscsi/pv"));
    rig.bind(rig.file("device", ""), blocks + "pvc-2/dev/" + Pods.uid(4));
    rig.file(blocks + "pvc-3/data/vol_data.json", record);
    Files.createSymbolicLink(
        rig.dir(pods.get(3) + "/volumeDevices/kubernetes.io~csi").resolve("pvc-3"),
        rig.path("device"));

    assertThat(pods).map(Swept.of(rig, root())::verdict).containsOnly("kept/volume-data");
  }

  @Test
  void kubeletsOwnMountNamespaceCountsAndAContainersPrivateCopyDoesNot() throws Exception {
    String published = pod(2);
    String copied = pod(3);
    rig.dir(published + CSI + "/mount");
    Path stale = rig.tmpfs(copied + CSI + "/mount", "");
    Process container =
        rig.start(List.of("unshare", "--mount", "sh", "-c", "touch copied; cd /; exec sleep 600"));
    Rig.until(() -> Files.exists(rig.path("copied")));
    Kernel.unmount(stale, 0);
    String script =
        "mount -n --make-rshared /; mount -n -t tmpfs disk %s/mount; touch mounted; cd /; exec sleep 600";
    rig.start(List.of("unshare", "--mount", "sh", "-ec", script.formatted(published + CSI)));
    Rig.until(() -> Files.exists(rig.path("mounted")));

    Swept swept = Swept.of(rig, root());

    assertThat(swept.verdict(published)).isEqualTo("kept/volume-data");
    assertThat(swept.verdict(copied)).isEqualTo("removed");
    assertThat(container.isAlive()).isTrue();
  }

  @Test
  void kubeletHasOlderThanFromWhenThePodWasFirstSeenToBeAnOrphan() throws Exception {
    String orphan = "kubelet/pods/" + Pods.uid(2);
    String relisted = "kubelet/pods/" + Pods.uid(3);
    rig.age(rig.sandbox(orphan), Duration.ofDays(30));
    rig.age(rig.sandbox(relisted), Duration.ofDays(30));
    Root.Builder root = root().olderThan(Duration.ofHours(1));
    assertThat(Swept.of(rig, root).verdict(orphan)).isEqualTo("kept/young");
    Swept.of(rig, root.liveCommand("echo " + Pods.uid(3)));

    rig.sh("sed -i 's/^[0-9]* /1 /' state/orphans");
    Swept swept = Swept.of(rig, root.liveCommand("echo " + Pods.uid(1)));

    assertThat(swept.verdict(orphan)).isEqualTo("removed");
    assertThat(swept.verdict(relisted)).isEqualTo("kept/young");
  }

  @Test
  void whereNothingCanBeRecordedAStartedServiceCountsInMemoryAndACommandGoesByAge()
      throws Exception {
    Path orphan = rig.age(rig.sandbox("kubelet/pods/" + Pods.uid(2)), Duration.ofDays(30));
    rig.dir("state/orphans");
    Root.Builder root = root().olderThan(Duration.ofHours(1)).trustMtime(true);
    try (GcService service = Swept.service(rig).build()) {
      service.start();
      service.sweep(root.build());
    }
    assertThat(orphan).exists();

    Swept.of(rig, root);

    assertThat(orphan).doesNotExist();
  }

  @Test
  void statusNamesTheStagedVolumesThatNoPodUses() throws Exception {
    rig.bind(staged("a1"), pod(1) + CSI + "/mount");
    Path unused = staged("b2");

    Run run =
        rig.gc("status", "kubelet", "--layout", "kubelet", "--live-command", "echo " + Pods.uid(1));

    assertThat(run.exits(0).out()).contains("b2/globalmount").doesNotContain("a1/globalmount");
    try (GcService service = Swept.service(rig).build()) {
      assertThat(service.status(root().build()).roots().get(0).unusedVolumes())
          .containsExactly(BytePath.of(unused));
    }
  }

  @Test
  void aPodIsDeletedUnderItsOwnName() throws Exception {
    pod(2);
    try (WatchService watch = FileSystems.getDefault().newWatchService()) {
      rig.path("kubelet/pods").register(watch, StandardWatchEventKinds.ENTRY_CREATE);

      Swept.of(rig, root());
      rig.dir("kubelet/pods/end");

      assertThat(rig.names("kubelet/pods")).containsExactly("end");
      assertThat(watch.take().pollEvents().get(0).context()).hasToString("end");
    }
  }

  @Test
  void nothingButAPodCanBeRemovedFromAConfiguredRoot() throws Exception {
    pod(2);
    rig.file("kubelet/cpu_manager_state", "");
    rig.guard(rig.path("kubelet"));
    try (GcService service = Swept.service(rig).root(root().build()).build()) {
      for (String name : List.of("pods", "pki", "cpu_manager_state")) {
        assertThatThrownBy(() -> service.collect(rig.path("kubelet/" + name)))
            .isInstanceOf(RefusedException.class);
      }
    }
  }

  @Test
  void aPlainSweepIsRefusedAndSoIsTheLayoutWithoutAList() throws Exception {
    String pod = pod(2);
    rig.bind(rig.path("kubelet/pods"), "alias");
    rig.guard(rig.path("kubelet"));

    for (String root : List.of("kubelet", "kubelet/pods", pod + "/volumes", "alias")) {
      assertThatThrownBy(() -> Swept.of(rig, Root.at(rig.path(root)).olderThan(Duration.ZERO)))
          .hasMessageContaining("use the layout kubelet");
    }
    assertThat(
            rig.gc("sweep", "kubelet", "--layout", "kubelet", "--older-than", "0s").exits(2).err())
        .contains("kube-node or live-command");
  }

  @Test
  void podsOnADiskOfTheirOwnAreARootWithTheLayout() throws Exception {
    Path disk = rig.tmpfs("kubelet/pods", "");
    rig.guard(rig.path(pod(1)));
    pod(2);

    Swept.of(
        rig,
        Root.at(disk)
            .layout(Root.Layout.KUBELET)
            .olderThan(Duration.ZERO)
            .liveCommand("echo " + Pods.uid(1)));

    assertThat(rig.names("kubelet/pods")).containsExactly(Pods.uid(1));
  }

  @Test
  void aPublishedBlockVolumeKeepsItsPodThroughAnotherViewOfPods() throws Exception {
    Path disk = rig.dir("ssd/data");
    rig.bind(disk, "kubelet/pods");
    pod(2);
    rig.guardMount(
        rig.bind(
            rig.file("device", ""),
            "kubelet/plugins/kubernetes.io/csi/volumeDevices/publish/pvc-2/" + Pods.uid(2)));
    Root.Builder root =
        Root.at(disk).layout(Root.Layout.KUBELET).olderThan(Duration.ZERO).liveCommand("echo none");

    assertThat(Swept.of(rig, root).verdict("ssd/data/" + Pods.uid(2)))
        .isEqualTo("kept/volume-data");
  }

  private Run sweepInAnotherNamespace(String propagation) throws Exception {
    List<String> wrapper = List.of("unshare", "--mount", "--propagation", propagation);
    return Pods.sweep(rig, wrapper, "--older-than", "0s", "--live-command", "echo none");
  }

  @Test
  void aContainerIsRefusedUnlessItsUnmountsReachTheHostAndItSeesAllProcesses() throws Exception {
    Kernel.change(rig.path(""), Kernel.SHARED);
    Path orphan = rig.path(pod(2));

    for (String propagation : List.of("private", "slave")) {
      assertThat(sweepInAnotherNamespace(propagation).exits(2).err())
          .contains("mountPropagation: Bidirectional");
    }
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    assertThat(sweepInAnotherNamespace("unchanged").exits(2).err()).contains("hostPID: true");
    rig.environment.put("SANDBOX_GC_PARTIAL_VIEW", "true");

    assertThat(sweepInAnotherNamespace("unchanged").exits(0).verdict(orphan)).isEqualTo("removed");
    assertThat(Kernel.mountPoints()).noneMatch(point -> point.startsWith(BytePath.of(orphan)));
  }

  @Test
  void anEmbeddedSchedulerLeavesAConfiguredPodToTheDaemonAndRunsNoCommand() throws Exception {
    Path orphan = rig.guard(rig.path(pod(2)));
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nlayout = 'kubelet'\nlive-command = 'touch %s; echo none'\n"
            .formatted(rig.path("kubelet"), rig.path("asked")));
    rig.gc("prune", "--within", "0s", "--config", "gc.toml").exits(0);

    try (GcScheduler scheduler =
        SandboxGc.scheduler().partialView(true).stateDirectory(rig.path("state")).build()) {
      var unused = scheduler.schedule(orphan, Duration.ofHours(1));
      Report report = scheduler.prune(Duration.ofHours(2)).get(60, TimeUnit.SECONDS);

      assertThat(report.results().get(0).detail()).contains("live-command", "left to the daemon");
    }
    assertThat(rig.path("asked")).doesNotExist();
  }
}
