package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.FileSystems;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchService;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** Work that holds no file in its tree open still keeps the tree. */
class QuietLifeTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Rm rm = new Rm(rig);

  @Test
  void aLockOfAnyKindOnACompanionFileKeepsTheSandbox() throws Exception {
    for (String job : List.of("dead", "flock", "posix", "unseen")) {
      rig.sandbox("work/" + job);
      rig.file("work/" + job + ".lock", "");
    }
    // Held by another name, a lock shows in no process, as one of another node does not.
    rig.sh("ln work/posix.lock posix; ln work/unseen.lock unseen");
    rig.holder("exec 8<work/flock.lock 9<unseen; flock 8; flock --shared 9");
    rig.holder(
        "exec python3 -c \"import fcntl, os; file = os.open('posix', os.O_RDWR);"
            + " os.set_inheritable(file, True); fcntl.lockf(file, fcntl.LOCK_EX);"
            + " os.execlp('sleep', 'sleep', '600')\"");

    Run run = rig.gc("sweep", "--json", "work", "--older-than", "0s", "--companion", ".lock");

    for (String job : List.of("flock", "posix", "unseen")) {
      assertThat(run.verdict(rig.path("work/" + job))).as(job).isEqualTo("kept/locked");
    }
    assertThat(rig.names("work"))
        .contains("flock", "flock.lock", "posix", "posix.lock", "unseen", "unseen.lock")
        .doesNotContain("dead");
  }

  private Process pin(String kind, String flag, String... targets) throws Exception {
    Process process = rig.holder("exec unshare " + flag + " sleep 600");
    for (String target : targets) {
      rig.file(target, "");
      rig.sh("mount -n --bind /proc/%d/ns/%s %s".formatted(process.pid(), kind, target));
    }
    return process;
  }

  @Test
  void onlyTheLastPinOfANamespaceWithAProcessStays() throws Exception {
    pin("net", "--net", "work/net");
    pin("uts", "--uts", "work/pod/uts");
    pin("ipc", "--ipc", "work/first", "work/second");
    pin("net", "--net", "work/spare", "elsewhere");
    pin("net", "--net", "work/leaked").destroyForcibly().waitFor();
    pin("net", "", "work/ours");

    Run run = rm.run(rig.names("work").stream().map(name -> "work/" + name).toArray(String[]::new));

    assertThat(rig.names("work")).containsExactly("first", "net", "pod");
    assertThat(run.verdict(rig.path("work/pod"))).isEqualTo("kept/in-use");
    rm.with("--force").removes("work/net");
  }

  @Test
  void aWatchKeepsOnlyATreeWithoutFiles() throws Exception {
    rig.dir("work/unwatched/in");
    rig.sandbox("work/logs");
    try (WatchService watcher = FileSystems.getDefault().newWatchService()) {
      for (String directory : List.of("work/top", "work/deep/spool/in", "work/logs")) {
        rig.dir(directory).register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
      }

      Run run = rig.gc("sweep", "--json", "work", "--older-than", "0s");

      assertThat(rig.names("work")).containsExactly("deep", "top");
      assertThat(run.verdict(rig.path("work/deep"))).isEqualTo("kept/in-use");
      rm.with("--force").removes("work/top");
    }
  }

  @Test
  void aWatchOnItsOwnTmpfsKeepsOnlyATreeWithoutFiles() throws Exception {
    try (WatchService watcher = FileSystems.getDefault().newWatchService()) {
      for (String point : List.of("work/top", "work/deep/in", "work/logs/in", "work/beside/in")) {
        rig.tmpfs(point, "").register(watcher, StandardWatchEventKinds.ENTRY_CREATE);
      }
      rig.tmpfs("work/unwatched", "");
      rig.file("work/logs/in/log", "x");
      rig.file("work/beside/log", "x");

      rig.gc("sweep", "work", "--older-than", "0s").exits(0);

      assertThat(rig.names("work")).containsExactly("deep", "top");
      rm.with("--force").removes("work/top");
    }
  }

  @Test
  void aContainerThatHasBoundItsOwnTmpfsKeepsATree() throws Exception {
    for (String point : List.of("work/top", "work/inner/tmp", "work/twice/tmp", "work/copied")) {
      rig.tmpfs(point, "");
    }
    rig.bind(rig.dir("work/twice/tmp/out"), "work/twice/out");
    rig.bind(rig.path("work/inner/tmp"), "work/sharing/tmp");
    rig.file(
        "container",
        """
        mkdir a b c
        mount -n --bind work/top a; mount -n --bind work/inner/tmp b; mount -n --bind work/twice/out c
        exec sleep 600
        """);
    Process container = rig.holder("exec unshare -m sh -e container");

    Run run = rig.gc("sweep", "--json", "work", "--older-than", "0s").exits(0);

    assertThat(rig.names("work")).containsExactly("inner", "sharing", "top", "twice");
    assertThat(run.verdict(rig.path("work/top"))).isEqualTo("kept/exported");
    container.destroyForcibly().waitFor();
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aFileThatOnlyARingHoldsKeepsItsTree() throws Exception {
    rig.file("work/a job/data", "x");
    rig.file(
        "ring.py",
        """
        import ctypes, os
        call = ctypes.CDLL(None).syscall
        ring = call(425, 1, ctypes.create_string_buffer(120))
        file = ctypes.c_int(os.open('work/a job/data', os.O_RDWR))
        assert call(427, ring, 2, ctypes.byref(file), 1) == 0
        os.set_inheritable(ring, True)
        os.execlp('sleep', 'sleep', '600')
        """);
    Process holder = rig.holder("exec python3 ring.py");

    rm.keeps("work/a job", "in-use");
    holder.destroyForcibly().waitFor();
    rm.removes("work/a job");
  }

  @Test
  void whatOnlyAContainerHasMountedOrPinnedKeepsItsTrees() throws Exception {
    rig.file("work/image/lib", "x");
    rig.sandbox("work/bound");
    rig.sandbox("work/dead");
    // The kernel pins only a namespace with a higher id, and each processor has its own range.
    rig.file(
        "container",
        """
        mkdir served up scratch root; touch pin
        for cpu in $(seq 0 $(($(nproc --all) - 1))); do
          taskset -c $cpu unshare --mount=pin mount -n --bind work/bound/d0 served && break
        done
        mount -n -t overlay -o lowerdir=$PWD/work/image,upperdir=$PWD/up,workdir=$PWD/scratch none root
        mv work/image work/renamed
        exec sleep 600
        """);
    rig.holder("exec unshare -m sh -e container");

    Run run = rm.run("work/bound", "work/renamed", "work/dead");

    assertThat(rig.names("work")).as(run.out()).containsExactly("bound", "renamed");
  }

  @Test
  void layersStayWhoseOldPathsLeadToNewDirectories() throws Exception {
    rig.file("work/image/lib", "x");
    rig.tmpfs("other", "");
    rig.sh(
        """
        overlay() {
          mkdir -p work/$1/fs work/$1/work root/$1
          mount -n -t overlay none root/$1 \\
            -o xino=off,lowerdir=$PWD/$2,upperdir=$PWD/work/$1/fs,workdir=$PWD/work/$1/work
        }
        mkdir base
        overlay same base; overlay across other; overlay user work/image
        sleep 0.05
        for name in same across image; do
          mv work/$name work/$name.1; mkdir -p work/$name/fs work/$name/work
        done
        """);
    rig.sandbox("work/dead");

    Run run = rm.run("work/same.1", "work/across.1", "work/image.1", "work/dead");

    for (String name : List.of("same.1", "across.1", "image.1")) {
      assertThat(run.verdict(rig.path("work/" + name))).as(name).isEqualTo("kept/exported");
    }
    assertThat(run.verdict(rig.path("work/dead"))).isEqualTo("removed");
  }
}
