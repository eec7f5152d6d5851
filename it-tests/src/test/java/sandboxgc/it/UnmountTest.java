package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** Every mount is unmounted once, before anything is deleted. */
class UnmountTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Rm rm = new Rm(rig);

  @Test
  void aVolumeOnTheSameFilesystemIsUnmountedAndNotEmptied() throws Exception {
    rig.sandbox("work/a");
    Path data = rig.bind(rig.volume("v"), "work/a/data");
    assertThat(rm.removes("work/a").rows("unmounts"))
        .extracting("target", "result")
        .containsExactly(tuple(data.toString(), "unmounted"));
  }

  @Test
  void aMountUnderSeveralDoomedPathsIsUnmountedOnce() throws Exception {
    rig.bind(rig.volume("v"), "work/fw/task/runs/1/data");
    Run run =
        rm.tracing("umount2")
            .removes("work/fw/task", "work/fw", "work/fw/task/runs/1/", "work//fw");
    assertThat(run.rows("sandboxes")).hasSize(3);
    assertThat(rm.calls("umount2(")).hasSize(1);
  }

  @Test
  void oneTreeNamedThroughTwoViewsIsCollectedOnce() throws Exception {
    rig.bind(rig.dir("work"), "view");
    rig.bind(rig.volume("v"), "work/a/data");
    assertThat(rm.removes("view/a", "work/a").rows("unmounts")).hasSize(1);
  }

  @Test
  void fiveMountsOnOnePathGetFiveUnmountCalls() throws Exception {
    for (int layer = 0; layer < 5; layer++) {
      rig.bind(rig.volume("v" + layer), "work/a/data");
    }

    rm.tracing("umount2").removes("work/a");
    assertThat(rm.calls("umount2(")).hasSize(5);
  }

  @Test
  void aMountIsUncoveredBeforeItIsUnmounted() throws Exception {
    rig.bind(rig.volume("under"), "work/a/x/y/z");
    rig.tmpfs("work/a/x/y", "");
    rig.bind(rig.volume("between"), "work/a/x/y/z");
    rig.bind(rig.volume("over"), "work/a/x");
    rm.removes("work/a");
  }

  @Test
  void aMountMovedUnderAYoungerOneGoesFirst() throws Exception {
    rig.bind(rig.volume("v"), "elsewhere");
    rig.tmpfs("work/a/tmp", "");
    rig.sh("mkdir work/a/tmp/data; mount -n --move elsewhere work/a/tmp/data");
    rm.removes("work/a");
  }

  @Test
  void aMountedFileIsUnmounted() throws Exception {
    Path table = rig.volume("v").resolve("db/table");
    rig.bind(table, "work/a/resolv.conf");
    rig.bind(table, "work/b");
    rm.removes("work/a", "work/b");
  }

  @Test
  void aSandboxThatIsAMountIsUnmountedAndNotEmptied() throws Exception {
    rig.guardMount(rig.tmpfs("work", ""));
    rig.sandbox("work/a");
    rig.bind(rig.volume("under"), "work/a/data");
    rig.bind(rig.volume("over"), "work/a");
    rm.removes("work/a");
  }

  @Test
  void aSandboxBoundOnItselfGoes() throws Exception {
    rig.bind(rig.sandbox("work/a"), "work/a");
    rig.bind(rig.path("work/a/d0"), "work/a/again");
    rm.removes("work/a");
  }

  @Test
  void anAncestorBoundIntoTheSandboxStaysWhole() throws Exception {
    rig.guard(rig.sandbox("work/b"));
    rig.guardMount(rig.bind(rig.volume("v"), "work/b2/data"));
    rig.bind(rig.path("work"), "work/a/host", Kernel.REC);
    rm.removes("work/a");
  }

  @Test
  void mountsWithAnEmptyOrDeletedSourceGo() throws Exception {
    Kernel.mount(BytePath.of(""), rig.dir("work/a/secrets"), "tmpfs", 0, "");
    rig.bind(rig.dir("old"), "work/a/data");
    Files.delete(rig.path("old"));
    rm.removes("work/a");
  }

  @Test
  void aContainersProcAndPinnedNamespaceGo() throws Exception {
    rig.sandbox("work/a");
    rig.sh("cd work/a; mkdir proc; touch net; mount -n --rbind /proc proc; unshare --net=net true");
    rm.removes("work/a");
  }

  @Test
  void mountsAreFoundThroughALinkedWorkDirectory() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rig.sh("ln -s work link");
    assertThat(rm.run("link/a").exits(0).verdict(rig.path("work/a"))).isEqualTo("removed");
  }

  @Test
  void aSiblingWithTheSamePrefixKeepsItsMount() throws Exception {
    rig.guardMount(rig.bind(rig.volume("v"), "work/run-10/data"));
    rig.sandbox("work/run-1");
    rm.removes("work/run-1");
  }

  @Test
  void aHiddenMountThatOnlySharesThePathIsLeftAlone() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rig.tmpfs("work", "");
    rig.sandbox("work/a");
    rig.guardMount(rig.path("work/a/data"));
    rm.removes("work/a");
  }

  @Test
  void aMountBeyondPathMaxIsUnmounted() throws Exception {
    rig.volume("v");
    rig.sh(
        """
    top=$PWD; mkdir -p work/a; cd work/a
    for i in $(seq 25); do mkdir %1$s; cd -P %1$s; done
    mkdir data; mount -n -c --bind $top/volumes/v data
    """
            .formatted("n".repeat(200)));
    rm.removes("work/a");
  }

  @Test
  void aBusyMountKeepsItsTreeWholeAndTheOthersGoOn() throws Exception {
    rig.guard(rig.sandbox("work/a").resolve("d0"));
    rig.guardMount(rig.bind(rig.volume("v"), "work/a/data"));
    rig.sandbox("work/b");
    Process holder = rig.holder("cd work/a/data");
    Run run = rm.with("--force").run("work/a", "work/b").exits(1);
    assertThat(run.verdict(rig.path("work/a"))).isEqualTo("failed/busy");
    assertThat(run.row("sandboxes", rig.path("work/a")))
        .containsEntry("pids", List.of(holder.pid()));
    assertThat(rig.names("work")).containsExactly("a");
  }

  @Test
  void lazyDetachesABusyMount() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rig.holder("cd work/a/data");
    assertThat(rm.with("--force", "--lazy").removes("work/a").rows("unmounts"))
        .extracting("result")
        .containsExactly("detached");
  }

  @Test
  void aMountThatIsBusyForAMomentIsTriedAgain() throws Exception {
    rig.bind(rig.volume("v"), "work/a/data");
    rm.injecting("umount2", "error=EBUSY:when=1..2").removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"error=EPERM", "error=EINVAL", "error=EIO", "retval=0"})
  void whateverUmountAnswersAVolumeThatStaysIsNotEmptied(String fault) throws Exception {
    rig.guardMount(rig.bind(rig.volume("v"), "work/a/data"));
    Run run = rm.injecting("umount2", fault).run("work/a");
    assertThat(run.exits(1).verdict(rig.path("work/a"))).startsWith("failed/");
    // A false success lets the rename happen, and the mount moves with it.
    rig.sh("[ -d work/a ] || mv work/.gc-trash-* work/a");
  }

  @Test
  void theMountTableIsNotReadOncePerMount() throws Exception {
    Path volume = rig.volume("v");
    for (int i = 0; i < 300; i++) {
      rig.bind(volume, "work/a/m" + i);
    }

    rm.tracing("openat").removes("work/a");
    assertThat(rm.calls("mountinfo")).hasSizeLessThan(20);
  }

  @Test
  void aNamedFileInAVolumeOfANamedSandboxIsNotCalledRemoved() throws Exception {
    Path volume = rig.dir("volume");
    rig.guard(rig.file("volume/file", "x"));
    Path point = rig.bind(volume, "work/job/data");

    Run run = rig.gc("rm", "--json", "work/job/data/file", point, "work/job").exits(0);

    assertThat(run.verdict(point.resolve("file"))).isEqualTo("absent");
    assertThat(run.verdict(point)).isEqualTo("removed");
  }
}
