package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Fuse;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** Rule 7: one stuck tree stops no other, and the command ends. */
class StuckTest {
  private static final int O_PATH = 0x200000;

  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @Test
  void aDeadMountIsUnmounted() throws Exception {
    rig.hungFuse("work/a/bucket").close();
    rig.hungFuse("work/b").close();
    rm.removes("work/a", "work/b");
  }

  @ParameterizedTest
  @ValueSource(strings = {"--bytes", "--lazy"})
  void aHungMountIsUnmountedWithoutALookInside(String flag) throws Exception {
    rig.hungFuse("work/a/cvmfs");
    rig.hungFuse("work/b");
    rm.with(flag, "--dry-run").run("work/a", "work/b").exits(0);
    rm.with(flag).removes("work/a", "work/b");
  }

  @Test
  void aHungMountIsUnmountedAlsoWithoutOpenat2AndStatx() throws Exception {
    rig.hungFuse("work/a/cvmfs");
    rig.hungFuse("work/b");
    rm.injecting("openat2,statx", "error=ENOSYS").removes("work/a", "work/b");
  }

  @Test
  void pathsInAHungMountTimeOutAndTheOthersGo() throws Exception {
    rig.hungFuse("nfs");
    rig.sandbox("work/b");
    List<String> paths =
        new ArrayList<>(IntStream.range(0, 200).mapToObj(i -> "nfs/" + i + "/a").toList());
    paths.addAll(List.of("nfs/a", "work/b"));
    Run run = rm.with("--timeout", "1s").run(paths.toArray(String[]::new)).exits(1);
    assertThat(run.verdict(rig.path("nfs/a"))).isEqualTo("failed/timeout");
    assertThat(run.json("totals", "failed")).isEqualTo(201L);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aMountInsideAHungMountTimesOutUnlessLazy() throws Exception {
    rig.sandbox("work/a");
    rig.sandbox("work/b");
    Fuse.hungAround(rig, "work/a/cvmfs", rig.volume("v"));
    Run run = rm.with("--timeout", "1s", "--threads", "1").run("work/a", "work/b").exits(1);
    assertThat(run.verdict(rig.path("work/a"))).isEqualTo("failed/timeout");
    assertThat(run.verdict(rig.path("work/b"))).isEqualTo("removed");
    assertThat(rig.path("work/a/stdout")).exists();
    rm.with("--lazy").removes("work/a");
  }

  @Test
  void aMountInsideADeadMountGoesWhenLazy() throws Exception {
    Fuse.hungAround(rig, "work/a/cvmfs", rig.volume("v")).close();
    rm.with("--lazy").removes("work/a");
  }

  @Test
  void aProcessStuckInAHungMountElsewhereStopsNothing() throws Exception {
    rig.hungFuse("nfs");
    rig.sandbox("work/a");
    Process stuck = rig.start(List.of("stat", "nfs/x"));
    Rig.until(
        () ->
            Files.readString(Path.of("/proc/" + stuck.pid() + "/stat"))
                .matches("(?s).*\\(stat\\) [DS] .*"));
    rm.removes("work/a");
  }

  @Test
  void aDescriptorInAHungMountIsJudgedWithoutALookInside() throws Exception {
    rig.hungFuse("work/a/cvmfs");
    int pinned = Kernel.LIBC.open(Kernel.cString(BytePath.of(rig.path("work/a/cvmfs"))), O_PATH, 0);
    rig.afterwards(() -> Kernel.LIBC.close(pinned));
    rm.leaves("work/a", "kept/in-use");
    Kernel.unmount(rig.path("work/a/cvmfs"), Kernel.DETACH);
    rm.removes("work/a");
  }

  @Test
  void aLargeTreeIsNotCutShortByTheTimeout() throws Exception {
    rig.sandbox("work/a", 30);
    rm.with("--timeout", "1s", "--rate", "15").removes("work/a");
  }
}
