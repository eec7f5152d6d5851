package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SecureDirectoryStream;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/**
 * Mounts that umount2(2) cannot reach, or cannot take without harm outside, go with the deletion of
 * their mount points.
 */
class TangledMountTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @BeforeEach
  void shareEverythingAsSystemdDoes() throws Exception {
    Kernel.change(rig.path(""), Kernel.SHARED);
    rig.sandbox("work/a");
  }

  /**
   * The second bind also puts a copy on the volume itself, which an unmount in the tree would take
   * along.
   */
  private void bindTwice(String target) throws Exception {
    Path volume = rig.volume("v");
    rig.bind(volume, target);
    rig.bind(volume, target);
    rig.guardMount(volume);
  }

  private static List<Object> statuses(Run run) throws IOException {
    return run.rows("unmounts").stream().map(unmount -> unmount.get("result")).toList();
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/a/data", "work/a"})
  void aVolumeThatWasBoundTwiceIsDetachedAsTheDryRunSays(String target) throws Exception {
    bindTwice(target);
    Path tree = rig.path("work/a");

    assertThat(statuses(rm.with("--dry-run").run("work/a").exits(0)))
        .containsExactly("planned", "planned");
    assertThat(statuses(rm.removes("work/a"))).containsExactly("detached", "detached");
    assertThat(Kernel.mountPoints()).noneMatch(point -> point.startsWith(BytePath.of(tree)));
  }

  @Test
  void aFileThatWasBoundTwiceIsDetached() throws Exception {
    Path file = rig.guard(rig.file("hosts", "precious"));
    rig.bind(file, "work/hosts");
    rig.bind(file, "work/hosts");
    rig.guardMount(file);

    rm.removes("work/hosts");
  }

  @Test
  void theHiddenCopyOfARecursiveBindUnderASelfBoundRootGoes() throws Exception {
    rig.guardMount(rig.bind(rig.dir("work"), "work"));
    rig.tmpfs("host", "");
    rig.guardMount(rig.bind(rig.volume("pts"), "host/pts"));
    rig.bind(rig.path("host"), "work/a/dev", Kernel.REC);

    rm.removes("work/a");
  }

  @Test
  void aMountThatALaterBindOfTheRootHidesGoes() throws Exception {
    Kernel.change(rig.path(""), Kernel.PRIVATE);
    rig.bind(rig.volume("v"), "work/a/token");
    rig.guardMount(rig.bind(rig.path("work"), "work"));

    rm.removes("work/a");
  }

  @ParameterizedTest
  @CsvSource({
    "out, mount --make-rprivate .; mount --bind work work",
    "out, mount --bind v work/a/out; mount --bind v work/a/out",
    "., mount --bind v work/a; mount --bind v work/a"
  })
  void aHiddenTmpfsOfItsOwnIsJudgedBeforeItIsDetached(String point, String hide) throws Exception {
    Path tree = rig.path("work/a");
    rig.sh("mkdir -p v work/a/out; mount -t tmpfs none work/a/" + point);
    rig.sh("cd work/a/" + point + "; touch .gc-keep model.ckpt");
    try (var hidden = Files.newDirectoryStream(tree.resolve(point))) {
      rig.sh(hide);
      String table = Files.readString(Path.of("/proc/self/mountinfo"));

      assertThat(rm.with("--dry-run").run("work/a").verdict(tree)).isEqualTo("kept/pinned");
      rm.with("--force").keeps("work/a", "pinned");
      ((SecureDirectoryStream<Path>) hidden).deleteFile(Path.of(".gc-keep"));
      Run sweep = rig.gc("sweep", "--json", "work", "--older-than", "0s", "--exclude", "**/*.ckpt");
      assertThat(sweep.verdict(tree)).isEqualTo("kept/excluded");
      assertThat(Path.of("/proc/self/mountinfo")).hasContent(table);
    }
    rm.removes("work/a");
  }

  @ParameterizedTest
  @CsvSource({"1, kept/pinned", "2, kept/propagates"})
  void withoutANamespaceAHiddenTmpfsIsNotLost(int binds, String verdict) throws Exception {
    rig.tmpfs("work/a/out", "");
    rig.file("work/a/out/.gc-keep", "");
    rig.sh("mkdir v; for i in $(seq " + binds + "); do mount --bind v work/a/out; done");

    Run run = rm.injecting("unshare", "error=EPERM").run("work/a");

    assertThat(run.verdict(rig.path("work/a"))).isEqualTo(verdict);
  }

  @Test
  void aTmpfsUnderADeepStackOfMountsIsReadInTime() throws Exception {
    rig.tmpfs("work/a/out", "");
    rig.file("work/a/out/.gc-keep", "");
    rig.sh("mkdir v; for i in $(seq 11); do mount --bind v work/a/out; done");

    rm.with("--timeout=2s").keeps("work/a", "pinned");
  }

  @Test
  void aTmpfsOfItsOwnThatShowsOnlyAtAnotherPathGoesOnlyByForce() throws Exception {
    rig.tmpfs("work/a/out", "");
    rig.file("work/a/out/.gc-keep", "");
    rig.bind(rig.path("work"), "view");

    rm.keeps("view/a", "propagates");
    rm.with("--force").removes("view/a");
  }

  @Test
  void anOrdinaryTreeGetsNoNamespace() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    Rm traced = rm.tracing("unshare,umount2");

    traced.removes("work/a");

    assertThat(traced.calls("umount2")).hasSize(1);
    assertThat(traced.calls("CLONE_NEWNS")).isEmpty();
  }

  @Test
  void aBusyMountIsDetachedOnlyWithLazy() throws Exception {
    bindTwice("work/a/data");
    rig.holder("cd work/a/data");

    rm.with("--force").keeps("work/a", "in-use");
    rm.with("--force", "--lazy").removes("work/a");
  }

  @Test
  void aStrangersMountThroughAnotherViewStillKeepsTheTree() throws Exception {
    bindTwice("work/a/data");
    Kernel.change(rig.bind(rig.path("work"), "view"), Kernel.PRIVATE);
    rig.tmpfs("view/a/d0", "");

    rm.keeps("work/a", "exported");
  }

  @Test
  void aPinBeneathTheMountsStillKeepsTheTree() throws Exception {
    rig.file("work/a/.gc-keep", "");
    bindTwice("work/a");

    assertThat(rig.gc("sweep", "--json", "work", "--older-than", "0s").verdict(rig.path("work/a")))
        .isEqualTo("kept/pinned");
  }

  /**
   * A call that only seems to succeed leaves the thread in our namespace, or in a copy that is
   * still shared.
   */
  @ParameterizedTest
  @CsvSource({
    "open_tree, error=ENOSYS",
    "unshare, error=EPERM",
    "unshare, retval=0",
    "mount, error=EINVAL",
    "mount, retval=0"
  })
  void unlessTheNamespaceIsProvedNewAndPrivateNothingChanges(String call, String fault)
      throws Exception {
    bindTwice("work/a/data");
    String table = Files.readString(Path.of("/proc/self/mountinfo"));
    Rm faulty = rm.injecting(call, fault);

    faulty.keeps("work/a", "propagates");

    assertThat(faulty.calls("INJECTED")).isNotEmpty();
    assertThat(Path.of("/proc/self/mountinfo")).hasContent(table);
  }

  @Test
  void aVolumeThatTheNodeUnmountsDuringTheDeletionIsReleased() throws Exception {
    Path disk = Disk.mount(rig, "ext4", "disk");
    String device = rig.sh("findmnt -n -o source disk").strip();
    String attachment = Disk.attachment(device);
    rig.sandbox("work/a", 1000);
    bindTwice("work/a/data");
    Process slow = rm.with("--rate", "10").start("work/a");
    rm.awaitTrash("work");

    Kernel.unmount(disk, 0);

    Rig.until(() -> !Disk.attachment(device).equals(attachment));
    assertThat(slow.isAlive()).isTrue();
  }

  @Test
  void aDeletionThatWasCutShortIsFinishedByTheSameCommand() throws Exception {
    bindTwice("work/a/data");

    rm.injecting("unlinkat", "error=EIO").leaves("work/a", "failed/io");
    rm.removes("work/a");
  }
}
