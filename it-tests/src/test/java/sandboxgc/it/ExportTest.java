package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;

/** A tree stays while a mount outside it is built on its files. */
class ExportTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @BeforeEach
  void makeSandbox() throws Exception {
    rig.sandbox("work/a");
    rig.sh("mkdir served lower upper scratch work/a/upper work/a/scratch");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/a", "work/a/d0", "work/a/stdout"})
  void aBindKeepsTheTreeEvenAgainstForce(String source) throws Exception {
    Path bind = rig.bind(rig.path(source), "bound");
    assertThat(rm.with("--force").keeps("work/a", "exported").get("detail"))
        .asString()
        .contains(bind.toString());
  }

  @Test
  void aBindInAnotherNamespaceKeepsTheTreeUnlessForced() throws Exception {
    rig.holder("exec unshare -m sh -ec 'mount -n --bind work/a/d0 served; exec sleep 600'");
    rm.keeps("work/a", "exported");
    rm.with("--force").removes("work/a");
  }

  @Test
  void aBindInANamespaceThatOnlyADescriptorHoldsKeepsTheTree() throws Exception {
    Process first =
        rig.holder("exec unshare -m sh -ec 'mount -n --bind work/a/d0 served; exec sleep 600'");
    rig.holder("exec 3</proc/" + first.pid() + "/ns/mnt");
    first.destroyForcibly().waitFor();
    rm.keeps("work/a", "exported");
  }

  @Test
  void aBindInANamespaceThatOnlyAMountHoldsKeepsTheTree() throws Exception {
    // The kernel pins only a namespace with a higher id, and each processor has its own range of
    // ids.
    rig.sh(
        """
    touch pin
    for cpu in $(seq 0 $(($(nproc --all) - 1))); do
      taskset -c $cpu unshare --mount=pin mount -n --bind work/a/d0 served && exit
    done
    false
    """);
    rm.keeps("work/a", "exported");
  }

  @Test
  void aBindThatTheNamespacesFirstProcessCannotSeeKeepsTheTree() throws Exception {
    rig.file(
        "script",
        """
    mount -n --bind work/a/d0 served
    mount -n --rbind / lower
    sh -c 'until [ "$(cat /proc/$PPID/comm)" = sleep ]; do :; done; umount -n -l lower; : >detached' &
    exec unshare --root=lower sleep 600
    """);
    rig.holder("exec unshare -m sh -e script");
    Rig.until(() -> Files.exists(rig.path("detached")));
    rm.keeps("work/a", "exported");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "lowerdir=$PWD/lower:$PWD/work/a/d0",
        "lowerdir=$PWD/lower,upperdir=$PWD/work/a/upper,workdir=$PWD/work/a/scratch",
        "lowerdir=lower:work/a/d0",
        "lowerdir=$PWD/lower:$PWD/link/d0",
        "lowerdir=$PWD/lower:$PWD/work/a/x\\\\:y"
      })
  void anOverlayLayerKeepsTheTree(String options) throws Exception {
    rig.sh(
        "ln -s work/a link; mkdir work/a/x:y; mount -n -t overlay -o " + options + " none served");
    rm.with("--force").keeps("work/a", "exported");
  }

  @Test
  void anOverlayLayerInAnotherNamespaceKeepsTheTree() throws Exception {
    rig.holder(
        "exec unshare -m sh -ec 'mount -n -t overlay -o lowerdir=$PWD/lower:$PWD/work/a/d0 none served; exec sleep 600'");
    rm.keeps("work/a", "exported");
  }

  @Test
  void anOverlayInsideTheTreeGoesWithIt() throws Exception {
    rig.volume("image");
    rig.sh(
        "cd work/a; mkdir root; mount -n -t overlay -o lowerdir=$PWD/../../volumes/image,upperdir=$PWD/upper,workdir=$PWD/scratch none root; rm root/db/table");
    rm.removes("work/a");
  }

  @Test
  void theImageOfAMountedLoopDeviceKeepsTheTree() throws Exception {
    Disk.mount(rig, "ext4", "work/a/image", "served");
    rm.leaves("work/a", "kept/exported");
  }

  @Test
  void aLoopImageKeepsTheTreeWhateverNameItsDeviceWasMountedBy() throws Exception {
    Disk.mount(rig, "ext4", "work/a/image", "served");
    rig.sh(
        "ln -s $(findmnt -no SOURCE served) alias; mount -n -c -t ext4 $PWD/alias lower; umount -n served");
    rm.leaves("work/a", "kept/exported");
  }

  @Test
  void aLoopMountInsideTheTreeGoesWithIt() throws Exception {
    Disk.mount(rig, "ext4", "work/a/image", "work/a/disk");
    rm.removes("work/a");
  }

  @Test
  void aViewOfAnAncestorIsNoExport() throws Exception {
    rig.guardMount(rig.bind(rig.path("work"), "served"));
    rm.removes("work/a");
  }

  @Test
  void aVolumeThatIsAlsoMountedElsewhereIsNoExport() throws Exception {
    rig.guardMount(rig.bind(rig.bind(rig.volume("v"), "work/a/data"), "served"));
    rm.removes("work/a");
  }

  @Test
  void anExportIntoAnotherDoomedTreeEndsWithThatTree() throws Exception {
    rig.bind(rig.path("work/a/d0"), "work/b/input");
    assertThat(rm.with("--dry-run").run("work/a", "work/b").exits(0).rows("sandboxes"))
        .extracting("outcome")
        .containsOnly("would-remove");
    rm.removes("work/a", "work/b");
  }

  @Test
  void anExportIntoADoomedTreeThatStaysKeepsBoth() throws Exception {
    rig.bind(rig.guard(rig.path("work/a/d0")), "work/b/input");
    rig.holder("cd work/b");
    assertThat(rm.run("work/a", "work/b").exits(1).rows("sandboxes"))
        .extracting("reason")
        .containsExactly("exported", "in-use");
  }
}
