package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;

/** No unmount spreads to a mount outside the tree. */
class PropagationTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Rm rm = new Rm(rig);

  /** Makes the shared mount {@code host}, with a guarded mount in it. */
  private Path host() throws IOException {
    Kernel.change(rig.tmpfs("host", ""), Kernel.SHARED);
    rig.guardMount(rig.bind(rig.volume("pts"), "host/pts"));
    return rig.path("host");
  }

  private void sharedWork() throws IOException {
    Kernel.change(rig.tmpfs("work", ""), Kernel.SHARED);
  }

  @Test
  void aRecursiveBindOfASharedTreeLeavesTheOriginal() throws Exception {
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rm.removes("work/a");
  }

  @Test
  void aLazyUnmountDoesNotSpreadOutsideTheTree() throws Exception {
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rig.holder("cd work/a/dev/pts");
    rm.with("--force", "--lazy").removes("work/a");
  }

  @Test
  void aPeerInAnotherSandboxKeepsItsMounts() throws Exception {
    sharedWork();
    Path host = host();
    for (String job : List.of("a", "b", "c")) {
      rig.bind(host, "work/" + job + "/dev", Kernel.REC);
    }

    rig.guardMount(rig.path("work/c/dev/pts"));
    rm.removes("work/a", "work/b");
  }

  @Test
  void aSlaveOutsideTheTreeKeepsTheMountsThatItReceived() throws Exception {
    Kernel.change(rig.tmpfs("work/a/pod", ""), Kernel.SHARED);
    Kernel.change(rig.bind(rig.path("work/a/pod"), "slave"), Kernel.SLAVE);
    rig.bind(rig.volume("v"), "work/a/pod/data");
    rig.guardMount(rig.path("slave/data"));
    rm.removes("work/a");
  }

  @Test
  void aHiddenSharedBindIsIsolatedOnceItIsUncovered() throws Exception {
    rig.bind(host(), "work/a/root/dev", Kernel.REC);
    rig.tmpfs("work/a/root", "");
    rm.removes("work/a");
  }

  @Test
  void theOriginalOfASharedBindStaysMountedInAnotherNamespace() throws Exception {
    rig.bind(host(), "work/a/dev", Kernel.REC);
    Process other = rig.holder("exec unshare -m --propagation unchanged sleep 600");
    rm.removes("work/a");
    assertThat(Path.of("/proc/" + other.pid() + "/root" + rig.path("host/pts/db/table"))).exists();
  }

  @Test
  void aMountAndItsPropagatedCopyGoWithOneUnmount() throws Exception {
    sharedWork();
    rig.guardMount(rig.bind(rig.dir("work/agent"), "work/agent"));
    rig.bind(rig.volume("v"), "work/agent/a/data");
    rig.bind(rig.volume("w"), "work/agent/a/data");
    rm.removes("work/agent/a");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4})
  void copiesInASlaveViewStillBelongToTheTreeAfterARunWasCutShort(int call) throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rm.injecting("umount2", "error=EIO:when=" + call).leaves("work/a", "failed/io");
    rm.removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(longs = {Kernel.SHARED, Kernel.SLAVE})
  void copiesInAnotherViewOfTheTreeGoWithIt(long propagation) throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), propagation);
    rig.tmpfs("work/a/tmp", "");
    rig.bind(rig.volume("v"), "work/a/tmp/data");
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rm.removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3})
  void aRunThroughASlaveViewThatIsCutShortIsFinishedByTheRealPath(int call) throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rm.injecting("umount2", "error=EIO:when=" + call).leaves("view/a", "failed/io");

    rm.removes("work/a");
  }

  @Test
  void aCopyThatOnlyTheSlaveViewOfAPrivateBindHasReceivedGoesWithTheTree() throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(rig.dir("work/other/out"), "work/a/in");
    Kernel.change(rig.path("work/a/in"), Kernel.PRIVATE);
    rig.guardMount(rig.bind(rig.volume("v"), "work/other/out/data"));
    assertThat(rig.path("view/a/in/data/db")).exists();
    assertThat(rig.path("work/a/in/data/db")).doesNotExist();

    rm.removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"out", "out/data"})
  void aCopyInASlaveViewThatHasOutlastedItsOriginalGoesWithTheTree(String point) throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(rig.dir("work/other/out"), "work/a/out");
    Kernel.change(rig.path("work/a/out"), Kernel.PRIVATE);
    rig.guardMount(rig.bind(rig.volume("v"), "work/other/" + point));
    rig.sh("umount work/a/out");
    assertThat(rig.path("view/a/" + point + "/db")).exists();

    rm.removes("work/a");
  }

  @Test
  void aMountThatWasMadeThroughASlaveViewKeepsTheTree() throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(rig.volume("v"), "view/a/d0");
    rm.keeps("work/a", "exported");
  }

  @Test
  void anUnrelatedMountOnTheTreeThroughAnotherViewKeepsIt() throws Exception {
    rig.sandbox("work/a");
    rig.bind(rig.path("work"), "view");
    rig.bind(rig.volume("v"), "view/a/d0");
    rm.keeps("work/a", "exported");
  }

  @ParameterizedTest
  @ValueSource(strings = {"private", "slave", "shared"})
  void copiesInOtherNamespacesAreNoSignOfLife(String propagation) throws Exception {
    sharedWork();
    rig.bind(rig.volume("v"), "work/a/data");
    rig.bind(rig.dir("work/a/own"), "work/a/again");
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rig.holder("exec unshare -m --propagation " + propagation + " sleep 600");
    rm.removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 3, 4})
  void hiddenCopiesInASlaveViewStillBelongToTheTreeAfterARunWasCutShort(int call) throws Exception {
    sharedWork();
    Kernel.change(rig.guardMount(rig.bind(rig.path("work"), "view")), Kernel.SLAVE);
    rig.bind(host(), "work/a/dev", Kernel.REC);
    rig.tmpfs("work/a", "");
    rm.injecting("umount2", "error=EIO:when=" + call).leaves("work/a", "failed/io");
    rm.removes("work/a");
  }

  @Test
  void aMountInAnotherDoomedTreesBindOfThisOneDoesNotKeepIt() throws Exception {
    sharedWork();
    rig.guardMount(rig.bind(rig.path("work"), "view"));
    rig.bind(rig.dir("work/a/out"), "work/b/in");
    Kernel.change(rig.path("work/b/in"), Kernel.PRIVATE);
    rig.tmpfs("work/b/in/tmp", "");
    assertThat(rig.gc("rm", "--json", "--dry-run", "work/a", "work/b").verdict(rig.path("work/a")))
        .isEqualTo("would-remove");
    rm.with("--threads", "1").removes("work/b", "work/a");
  }
}
