package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;

/** An overlay keeps the trees with its layers, although the kernel's paths do not lead there. */
class OverlayLayerTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @BeforeEach
  void makeLayers() throws Exception {
    for (String layer : List.of("1", "2", "9")) {
      rig.file("work/" + layer + "/fs/lib" + layer, "x");
    }
    rig.sh("mkdir -p work/3/fs work/3/work run/task/rootfs");
    rig.environment.put("MOUNT", "mount -n -t overlay none " + rig.path("run/task/rootfs") + " -o");
  }

  private void mountAsContainerdDoes() throws Exception {
    rig.sh("cd work; $MOUNT lowerdir=2/fs:1/fs,upperdir=$PWD/3/fs,workdir=$PWD/3/work");
  }

  @Test
  void theRelativeLayersOfADeepImageStayAndAnOrphanGoes() throws Exception {
    mountAsContainerdDoes();
    rm.keeps("work/1", "exported");
    rm.keeps("work/2", "exported");
    rm.removes("work/9");
  }

  @Test
  void aTreeThatOnlyLooksLikeLayersThatWerePlacedGoes() throws Exception {
    mountAsContainerdDoes();
    rig.sh("mkdir -p other/a/1/fs other/a/2/fs");
    rm.removes("other/a");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "cd work; $MOUNT lowerdir=2/fs:1/fs",
        "cd work/1; $MOUNT lowerdir=$PWD/../2/fs:fs",
        "cd work/1/fs; $MOUNT lowerdir=$PWD/../../2/fs:.",
        "cd work/3; $MOUNT lowerdir=../2/fs:../1/fs",
        "mkdir -p work/1/x/y/empty; cd work/1/x/y; $MOUNT lowerdir=$PWD/../../../2/fs:empty",
        "mkdir l; ln -s ../work/1/fs l/A; ln -s ../work/2/fs l/B; cd l; $MOUNT lowerdir=B:A",
        "exec 7<work/1/fs 8<work/2/fs; $MOUNT lowerdir=/proc/self/fd/8:/proc/self/fd/7"
      })
  void aLayerThatCannotBePlacedKeepsWhatItMayBe(String script) throws Exception {
    rig.sh(script);
    rig.sandbox("work/unlike");
    rm.keeps("work/1", "exported");
    rm.removes("work/unlike");
  }

  @Test
  void aRelativeLayerInAnotherNamespaceKeepsItsTree() throws Exception {
    rig.holder("exec unshare -m sh -ec 'cd work; $MOUNT lowerdir=2/fs:1/fs; cd /; exec sleep 600'");
    rm.keeps("work/1", "exported");
    rm.removes("work/9");
  }

  @Test
  void aLayerThatAnotherNamespaceKnowsByItsOwnPathKeepsItsTree() throws Exception {
    rig.holder(
        "mkdir view; exec unshare -m sh -ec 'mount -n --bind work view;"
            + " $MOUNT lowerdir=$PWD/view/2/fs:$PWD/view/1/fs; exec sleep 600'");
    rm.keeps("work/1", "exported");
    rm.removes("work/9");
  }

  @ParameterizedTest
  @ValueSource(strings = {"1", "3"})
  void aLayerThatWasRenamedKeepsItsTree(String layer) throws Exception {
    rig.sh(
        "cd work; $MOUNT lowerdir=$PWD/2/fs:$PWD/1/fs,upperdir=$PWD/3/fs,workdir=$PWD/3/work;"
            + " mv %s renamed".formatted(layer));
    rm.keeps("work/renamed", "exported");
    rm.removes("work/9");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        // Another directory has its path.
        "$MOUNT $LOWER; mv 1 renamed; mkdir -p 1/fs",
        "mkdir -p old/fs; sleep .1; $MOUNT $LOWER,$UPPER; mv 1 renamed; mv old 1",
        "cp -al 1 old; sleep .1; $MOUNT $LOWER,$UPPER; mv 1 renamed; mv old 1",
        "mv 1 renamed; mkdir -p old/fs; ln -s renamed 1; sleep .1; $MOUNT $LOWER,$UPPER; ln -sfn old 1",
        // The path of the upper layer still leads there.
        "mv 1 renamed; mkdir -p old/fs; ln -s renamed 1; ln -s ../3 old; ln -s ../3 renamed; sleep .1;"
            + " $MOUNT $LOWER,upperdir=$PWD/1/3/fs,workdir=$PWD/1/3/work; ln -sfn old 1",
        "mkdir -p old/fs; mv 3 1; sleep .1; $MOUNT $LOWER,upperdir=$PWD/1/3/fs,workdir=$PWD/1/3/work;"
            + " mv 1 renamed; mv old 1; mv renamed/3 1",
        // It was given through a bind mount that is gone.
        "stage; $MOUNT $LOWER; umount 1/fs",
        "stage; $MOUNT $LOWER,$UPPER; umount 1/fs",
        "mkdir s; mount -t tmpfs none s; mkdir s/x; mv 1 renamed; mount --bind renamed/fs s/x;"
            + " sleep .1; $MOUNT lowerdir=$PWD/s/x,$UPPER; umount s/x",
        "cp -a 1 old; stage; $MOUNT $LOWER,$UPPER; umount 1/fs; mount --bind old/fs 1/fs",
        "mv 1 renamed; mkdir -p 1/fs; sleep .1; >1/fs/NOT_MOUNTED; mount --bind renamed/fs 1/fs;"
            + " sleep .1; $MOUNT $LOWER,$UPPER; umount 1/fs",
        "mkdir 1/fs/usr 2/fs/usr; mv 1/fs/lib1 1/fs/usr; stage; $MOUNT $LOWER,$UPPER; umount 1/fs",
        // Its path is missing, and lay on another filesystem.
        "mkdir s; mount -t tmpfs none s; mv 1 renamed; ln -s $PWD/renamed/fs s/x; sleep .1;"
            + " $MOUNT lowerdir=$PWD/s/x,$UPPER; rm s/x",
        // Its top-level entries are hidden, hard-linked, or have made-up inode numbers.
        "mkdir -p 1/fs/usr/lib 2/fs/usr/lib; mv 1/fs/lib1 1/fs/usr/lib; $MOUNT $LOWER; mv 1 renamed",
        "ln 1/fs/lib1 link; $MOUNT $LOWER; mv 1 renamed",
        "mount -t tmpfs none 2/fs; rm 1/fs/lib1; mkdir 1/fs/usr; $MOUNT $LOWER,xino=off; mv 1 renamed",
        // Its only file has had its metadata copied up.
        "$MOUNT $LOWER,$UPPER,metacopy=on; chown 7 ../run/task/rootfs/lib1; mv 1 renamed",
        // Only a part is mounted.
        "mkdir 1/fs/usr 2/fs/usr; >1/fs/usr/a; $MOUNT $LOWER; part usr; mv 1 renamed",
        "mkdir 1/fs/usr; $MOUNT $LOWER,$UPPER; part usr; >part/a; mv 3 renamed",
        "mkdir 1/fs/usr; $MOUNT $LOWER,$UPPER; part usr; >part/a; mv 3 renamed; mkdir -p 3/fs",
        ">part; $MOUNT $LOWER; part lib1; mv 1 renamed"
      })
  void aRenamedLayerIsFoundByAnyFileThatTheOverlayShows(String script) throws Exception {
    rig.sh(
        """
        sleep .1; cd work
        LOWER=lowerdir=$PWD/2/fs:$PWD/1/fs UPPER=upperdir=$PWD/3/fs,workdir=$PWD/3/work
        stage() {
          mv 1 renamed; mkdir -p 1/fs; sleep .1
          mount --bind renamed/fs 1/fs
        }
        part() {
          [ -e part ] || mkdir part
          mount --bind ../run/task/rootfs/$1 part; umount ../run/task/rootfs
        }
        """
            + script);
    rig.sh("sleep .1; mkdir -p work/9/fs/usr/lib; echo x > work/9/fs/lib1");
    rm.keeps("work/renamed", "exported");
    rm.removes("work/9");
  }

  /** Mounts an overlay as bubblewrap does: from below its old root, which it then drops. */
  private void contain(String oldRoot, String options, String job) throws Exception {
    rig.holder(
        """
        mkdir stage; exec unshare -m sh -ec 'OLD=/%1$s$PWD
        mount -n -t tmpfs none stage; cd stage; mkdir %1$s usr data proc up wk
        mount -n --rbind /usr usr; mount -n -t proc proc proc
        for top in bin sbin lib lib64; do ln -s usr/$top $top; done
        PATH=$PATH:/usr/sbin; pivot_root . %1$s; cd /
        mount -n -t overlay none data -o %2$s
        umount -n -l %1$s; %3$s; exec sleep 600'
        """
            .formatted(oldRoot, options, job));
  }

  @ParameterizedTest
  @CsvSource({"old, $OLD/work/1/fs", "old, /old/usr", "oldroot, $OLD/work/1/fs"})
  void aContainerThatHasLeftItsOldRootKeepsItsLayers(String old, String lower) throws Exception {
    contain(old, "lowerdir=" + lower + ",upperdir=$OLD/work/3/fs,workdir=$OLD/work/3/work", ":");

    rm.keeps("work/3", "exported");
    if (lower.contains("work")) {
      rm.keeps("work/1", "exported");
    }
    rm.removes("work/9");
  }

  @ParameterizedTest
  @ValueSource(strings = {"old", "oldroot"})
  void aLayerOnASandboxsOwnTmpfsKeepsItAndNoOtherThatWasFilledAlike(String old) throws Exception {
    for (String job : List.of("live", "dead")) {
      rig.tmpfs("work/" + job + "/t", "");
      rig.sh("sleep .1; cd work/" + job + "/t; mkdir u w; echo x >u/result");
    }
    contain(
        old, "lowerdir=$OLD/work/1/fs,upperdir=$OLD/work/live/t/u,workdir=$OLD/work/live/t/w", ":");

    rm.keeps("work/live", "exported");
    rm.removes("work/dead");
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/live/image", "deleted"})
  void aLayerInASandboxsOwnImageKeepsItAndOneInAVolumeKeepsNone(String image) throws Exception {
    rig.dir("work/live");
    Disk.mount(rig, "ext4", image, "work/live/m");
    rig.sh("rm -f deleted");
    Disk.mount(rig, "ext4", "volume");
    rig.sh("mkdir work/live/m/l volume/l; echo x >work/live/m/l/a; echo x >volume/l/b");
    rig.bind(rig.path("volume"), "work/dead/volume");
    contain("old", "lowerdir=$OLD/work/live/m/l:$OLD/volume/l", ":");

    // The mounted image changes by itself, so the tree cannot be compared.
    assertThat(rig.gc("rm", "--json", "work/live").exits(1).verdict(rig.path("work/live")))
        .isEqualTo("kept/exported");
    assertThat(rig.path("work/live/m/l/a")).exists();
    rm.removes("work/dead");
  }

  @Test
  void aRotatedLayerIsFoundBesideOneThatMayHang() throws Exception {
    Needs.program("bindfs");
    rig.dir("fuse");
    rig.start(List.of("bindfs", "-f", "work/2/fs", "fuse"));
    Rig.until(() -> Files.exists(rig.path("fuse/lib2")));
    contain("oldroot", "lowerdir=$OLD/work/1/fs:$OLD/fuse,upperdir=/up,workdir=/wk", ":");
    rig.sh("sleep .1; mv work/1 work/renamed; mkdir -p work/1/fs");

    rm.keeps("work/renamed", "exported");
  }

  @ParameterizedTest
  @CsvSource({"exec 3</data/1/fs/lib1, in-use", "exec 3</data/1; flock -s 3, locked"})
  void aJobIsFoundThroughBubblewrapsOverlayOfTheRoot(String job, String reason) throws Exception {
    contain("oldroot", "lowerdir=$OLD/work,upperdir=/up,workdir=/wk", job);

    rm.keeps("work/1", reason);
  }

  @Test
  void anUntouchedEmptyLayerIsNotTakenForRenamed() throws Exception {
    rig.sh(
        """
        cd work; mkdir -p empty/fs; sleep .1
        $MOUNT lowerdir=$PWD/empty/fs:$PWD/1/fs,upperdir=$PWD/3/fs,workdir=$PWD/3/work
        cp -al 1 copy
        """);
    rm.removes("work/copy");
    rm.keeps("work/empty", "exported");
  }

  @Test
  void aJobsOwnOverlayKeepsNoSandboxOfTheSameShape() throws Exception {
    for (String job : List.of("jobs/dead", "jobs/live")) {
      rig.sh("mkdir -p %1$s; cd %1$s; mkdir lower upper work root".formatted(job));
    }
    rig.sh(
        "cd jobs/live; mount -n -t overlay -o lowerdir=lower,upperdir=upper,workdir=work none root");
    rm.removes("jobs/dead");
    rm.removes("jobs/live");
  }

  @Test
  void aLayerIsResolvedOnceHoweverManyNamespacesShowIt() throws Exception {
    rig.sh("ln -s work/1 link; $MOUNT lowerdir=$PWD/work/2/fs:$PWD/link/fs");
    for (int copy = 0; copy < 3; copy++) {
      rig.holder("exec unshare -m sleep 600");
    }
    Rm traced = rm.tracing("readlinkat");
    traced.removes("work/9");
    assertThat(traced.calls(rig.path("link") + "\"")).hasSize(1);
  }
}
