package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.mockito.AdditionalAnswers.delegatesTo;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyBoolean;
import static org.mockito.Mockito.doAnswer;
import static org.mockito.Mockito.doReturn;
import static org.mockito.Mockito.mock;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Mounts;
import sandboxgc.it.rig.Actor;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Services;
import sandboxgc.linux.internal.LinuxHost;

/** A tree that a process uses stays whole, by whatever path it knows it. */
class InUseTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  /** Makes the working directory a root in which {@code sleep} runs. */
  private static final String FURNISH =
      """
    for d in bin lib lib64 usr; do
      if [ -d /$d ]; then mkdir $d; mount -n --rbind /$d $d; fi
    done
    """;

  @BeforeEach
  void makeSandbox() throws IOException {
    rig.sandbox("work/a");
    rig.bind(rig.volume("v"), "work/a/data");
  }

  private void isKeptFor(Process holder) throws Exception {
    Map<String, Object> row = rm.keeps("work/a", "in-use");
    assertThat(row).containsEntry("pids", List.of(holder.pid()));
    assertThat(row.get("detail")).asString().contains("pid " + holder.pid());
  }

  private Process inNamespace(String script) throws Exception {
    rig.file("script", script + "\nexec sleep 600");
    return rig.holder("exec unshare -m sh -e script");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cd work/a",
        "cd work/a/data/db",
        "exec 3>>work/a/stdout",
        "exec 3<work/a/d0",
        "exec 3<work/a/data/db/table",
        "exec 3>work/a/gone; rm work/a/gone",
        "exec 3>log; mv log work/a",
        "cp /bin/sleep work/a; exec work/a/sleep 600",
        "mkdir view; mount -n --bind work view; cd view/a/d0"
      })
  void aProcessKeepsTheTree(String script) throws Exception {
    isKeptFor(rig.holder(script));
  }

  @ParameterizedTest
  @EnumSource
  void aMappingOrASingleThreadKeepsTheTree(Actor.Hold hold) throws Exception {
    isKeptFor(Actor.start(rig, hold, rig.path("work/a/d0/f0")));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cd work/a/d0",
        "cd work/a/data",
        "mkdir view; mount -n --bind work view; mount -n -t tmpfs none work; cd view/a",
        "mount -n -t tmpfs none work/a/d0; cd work/a/d0",
        "mkdir view; mount -n --bind work/a/d0 view; cd view; umount -n -c -l ."
      })
  void aProcessInAnotherNamespaceKeepsTheTree(String script) throws Exception {
    isKeptFor(inNamespace(script));
  }

  @Test
  void aProcessChrootedInTheTreeKeepsIt() throws Exception {
    Needs.program("chroot");
    isKeptFor(
        inNamespace("cd work/a\n" + FURNISH + "PATH=$PATH:/usr/sbin exec chroot . sleep 600"));
  }

  @Test
  void aProcessChrootedAboveTheTreeKeepsItByUsingIt() throws Exception {
    isKeptFor(inNamespace("cd work\n" + FURNISH + "exec unshare --root=. --wd=/a/d0 sleep 600"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"mount -n --bind work/a/d0 work/a/d0; cd work/a/d0", "cd work/a/rootfs"})
  void aContainerThatHasPivotedIntoTheTreeKeepsIt(String entry) throws Exception {
    rig.tmpfs("work/a/rootfs", "");
    isKeptFor(
        inNamespace(
            entry
                + "\n"
                + FURNISH
                + "mkdir old proc; mount -n --rbind /proc proc; /sbin/pivot_root . old; umount -n -l /old"));
  }

  @Test
  void aProcessInADetachedViewKeepsTheTree() throws Exception {
    Path view = rig.bind(rig.path("work"), "view");
    Process holder = rig.holder("exec 3<view/a/d0/f1");
    Kernel.unmount(view, Kernel.DETACH);
    isKeptFor(holder);
  }

  @Test
  void aProcessBeneathASandboxThatIsBoundOnItselfKeepsItsFiles() throws Exception {
    Path view = rig.bind(rig.path("work"), "view");
    rig.holder("exec 3<view/a/d0/f1");
    Kernel.unmount(view, Kernel.DETACH);
    rig.guard(rig.bind(rig.path("work/a"), "work/a"));
    rm.keeps("work/a", "in-use");
  }

  @Test
  void aProcessBeyondPathMaxKeepsTheTree() throws Exception {
    String name = "n".repeat(200);
    rig.holder("cd work/a; for i in $(seq 25); do mkdir %1$s; cd -P %1$s; done".formatted(name));
    rm.leaves("work/a", "kept/in-use");
  }

  @Test
  void aProcessBeyondPathMaxInAMountOfTheTreeKeepsIt() throws Exception {
    rig.tmpfs("work/a/tmp", "");
    rig.guardMount(rig.path("work/a/data"));
    rig.holder(
        "cd work/a/tmp; for i in $(seq 25); do mkdir %1$s; cd -P %1$s; done"
            .formatted("n".repeat(200)));
    rm.leaves("work/a", "kept/in-use");
  }

  @Test
  void aDoomedFileThatIsOpenIsKept() throws Exception {
    rig.holder("exec 3<work/a/stdout");
    rm.keeps("work/a/stdout", "in-use");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cd work",
        "exec 3<work/a",
        "cd volumes/v/db",
        "mkdir work/ab; cd work/ab",
        "ln work/a/stdout link; exec 3<link"
      })
  void aProcessOutsideTheTreeIsNoSignOfLife(String script) throws Exception {
    rig.holder(script);
    rm.removes("work/a");
  }

  @Test
  void theSamePathInAnotherNamespaceIsNoSignOfLife() throws Exception {
    inNamespace("mount -n -t tmpfs none work; mkdir work/a; cd work/a");
    rm.removes("work/a");
  }

  @Test
  void theCollectorsOwnDirectoryIsNoSignOfLife() throws Exception {
    rm.under("env", "-C", "work/a/data").removes(rig.path("work/a").toString());
  }

  @Test
  void forceOverlooksAProcess() throws Exception {
    rig.holder("cd work/a");
    rm.with("--force").removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"-s", "-x"})
  void aLockKeepsTheTreeEvenAgainstForce(String kind) throws Exception {
    Process holder = rig.holder("exec 3<work/a; flock " + kind + " 3");
    assertThat(rm.with("--force", "--lazy").keeps("work/a", "locked"))
        .containsEntry("pids", List.of(holder.pid()));
  }

  @Test
  void aLockCountsOnASandboxThatIsAMount() throws Exception {
    rig.holder("exec 3<work/a/data; flock 3");
    rm.with("--force", "--lazy").keeps("work/a/data", "locked");
  }

  @Test
  void aLockOnANestedDoomedPathKeepsItsAncestor() throws Exception {
    rig.guard(rig.path("work/a"));
    rig.holder("exec 3<work/a/d0; flock 3");
    assertThat(rm.with("--force").run("work/a", "work/a/d0").exits(1).rows("sandboxes"))
        .extracting("reason")
        .containsOnly("locked");
  }

  @Test
  void processesThatComeAndGoDoNotDisturbTheScanOfProc() throws Exception {
    rig.start(List.of("sh", "-c", "while :; do unshare -m true; done"));
    rm.removes("work/a");
  }

  @Test
  void aLongBatchScansForProcessesAgain() throws Exception {
    rig.sandbox("work/slow", 500);
    rig.guard(rig.path("work/a"));
    Process run = rm.with("--threads", "1", "--rate", "100").start("work/slow", "work/a");
    rm.awaitTrash("work");
    rig.holder("cd work/a");
    assertThat(rig.finish(run).verdict(rig.path("work/a"))).isEqualTo("kept/in-use");
  }

  @Test
  void aJobThatEntersDuringASlowUnmountKeepsItsFiles() throws Exception {
    Path tree = rig.path("work/a");
    rig.guard(tree.resolve("d0"));
    Host real = LinuxHost.create();
    Mounts slow = mock(Mounts.class, delegatesTo(real.mounts()));
    Host host = mock(Host.class, delegatesTo(real));
    doReturn(slow).when(host).mounts();
    List<Integer> job = new ArrayList<>();
    long start = System.nanoTime();
    doAnswer(
            call -> {
              job.add((int) rig.holder("cd work/a/d0").pid());
              // The delay outlasts the time for which a scan of /proc is reused.
              Heartbeat heartbeat = call.getArgument(2);
              heartbeat.sleep(2_000_000_000L + 4 * (System.nanoTime() - start));
              return real.mounts().unmount(call.getArgument(0), false, heartbeat);
            })
        .when(slow)
        .unmount(any(), anyBoolean(), any());

    Result result =
        Services.on(host)
            .collect(List.of(BytePath.of(tree)), Options.builder().build())
            .results()
            .get(0);

    assertThat(result)
        .extracting(Result::outcome, Result::reason, Result::pids)
        .containsExactly(Outcome.FAILED, Reason.BUSY, job);
  }

  @Test
  void aContainersFileIsNamedByItsPathOnTheHost() throws Exception {
    rig.sandbox("work/box");
    rig.dir("inside");
    rig.holder(
        "exec unshare -m sh -c 'mount -n --bind work/box inside; cd inside/d0; exec sleep 600'");

    assertThat(rig.gc("rm", "work/box").exits(1).out())
        .contains("has " + rig.path("work/box/d0") + " as its working directory");
  }

  @Test
  void aLockOnTheTopBeneathAMountKeepsThatMountToo() throws Exception {
    rig.sandbox("work/covered");
    rig.holder("exec 3<work/covered; flock 3");
    rig.tmpfs("work/covered", "");
    Path canary = rig.file("work/covered/canary", "precious");

    new Rm(rig).keeps("work/covered", "locked");

    assertThat(canary).exists();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "unshare -m"})
  void oneDescriptorAmongThousandsThatLeadElsewhereKeepsTheTree(String namespace) throws Exception {
    rig.sandbox("work/a");
    rig.holder(
        "ulimit -n 2000; exec "
            + namespace
            + " bash -c 'for i in $(seq 1100); do exec {fd}<work; done; exec {fd}<work/a/stdout; exec sleep 600'");

    rm.keeps("work/a", "in-use");
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "unshare -m"})
  void aJobThatIsInTheTreeThroughAnOverlayOfItsRootKeepsIt(String namespace) throws Exception {
    rig.sandbox("work/a");
    rig.sandbox("work/b");
    rig.dir("empty");
    rig.dir("merged");
    rig.holder(
        "exec "
            + namespace
            + " sh -ec 'mount -n -t overlay -o lowerdir=$PWD/work:$PWD/empty none merged; cd merged/a/d0; exec sleep 600'");

    rm.keeps("work/a", "in-use");
    rm.removes("work/b");
  }
}
