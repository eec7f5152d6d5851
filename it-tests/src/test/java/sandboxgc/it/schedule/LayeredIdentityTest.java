package sandboxgc.it.schedule;

import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.Reason;
import sandboxgc.Root;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.SandboxGc;
import sandboxgc.linux.internal.LinuxHost;

/** A deadline on FUSE or on an overlay, where a directory's handle or birth time can change. */
class LayeredIdentityTest {
  @RegisterExtension final Rig rig = Rig.warm();
  private final Schedulers time = new Schedulers(rig);

  private void mountFuse() throws Exception {
    Needs.program("bindfs");
    Disk.mount(rig, "ext4", "disk");
    rig.sandbox("disk/backing/a");
    rig.start(List.of("bindfs", "-f", "disk/backing", rig.dir("work").toString()));
    Rig.until(() -> Files.exists(rig.path("work/a")));
  }

  /** A remount evicts the filesystem's unused entries, as a shortage of memory does. */
  private void evictUntilTheHandleChanges(Fingerprint before) throws Exception {
    evictUntilTheHandleChanges(rig.path("work/a"), before);
  }

  private void evictUntilTheHandleChanges(Path tree, Fingerprint before) throws Exception {
    Rig.until(
        () -> {
          Kernel.change(rig.path("work"), Kernel.REMOUNT);
          return !fingerprint(tree).handle().equals(before.handle());
        });
  }

  private void mountOverlay(String upper) throws Exception {
    String layers =
        "lowerdir=%s,upperdir=%s,workdir=%s"
            .formatted(
                rig.dir("disk/lower"),
                rig.dir("disk/" + upper),
                rig.dir("disk/" + upper + ".work"));
    Kernel.mount(BytePath.of("overlay"), rig.dir("work"), "overlay", 0, layers);
  }

  private void mountOverlay() throws Exception {
    Disk.mount(rig, "ext4", "disk");
    rig.sandbox("disk/lower/a");
    mountOverlay("upper");
  }

  private Fingerprint fingerprint() throws Exception {
    return fingerprint(rig.path("work/a"));
  }

  private static Fingerprint fingerprint(Path tree) throws Exception {
    try (Directory parent = LinuxHost.create().files().open(BytePath.of(tree.getParent()))) {
      return parent.fingerprint(BytePath.of(tree).name());
    }
  }

  /** Release 0.1.0 put no mark after the ctime. */
  private static Fingerprint asFirstStored(Fingerprint taken) {
    return Fingerprint.parse(taken.toString().replaceFirst(" \\w+$", ""));
  }

  private GcScheduler scheduled() {
    GcScheduler gc = time.open();
    var unused = gc.schedule(rig.path("work/a"), ofHours(1));
    return gc;
  }

  private void isLeftAlone(GcScheduler gc) throws Exception {
    time.pass(ofHours(1), gc);
    assertThat(rig.path("work/a")).isDirectory();
    assertThat(gc.pending()).isEmpty();
  }

  @Test
  void aDeadlineOnFuseOutlivesTheCache() throws Exception {
    mountFuse();
    GcScheduler gc = scheduled();
    Fingerprint before = fingerprint();
    evictUntilTheHandleChanges(before);
    assertThat(asFirstStored(before).matches(fingerprint())).isTrue();
    time.pass(ofHours(1), gc);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void theDeadlineOfAGraceOnFuseOutlivesTheCache() throws Exception {
    mountFuse();
    Root root = Root.at(rig.path("work")).olderThan(ofHours(99)).grace(ofHours(1)).build();
    try (GcService gc =
        SandboxGc.service()
            .stateDirectory(rig.path("state"))
            .partialView(true)
            .clock(time)
            .root(root)
            .build()) {
      gc.schedule(List.of(BytePath.of(rig.path("work/a/d0"))), Duration.ZERO);
      gc.prune(Duration.ZERO);
      Path aside = Path.of(gc.pending().get(0).path().text());
      evictUntilTheHandleChanges(aside, fingerprint(aside));

      time.move(ofHours(2));
      gc.prune(Duration.ZERO);

      assertThat(aside).doesNotExist();
    }
  }

  @Test
  void aNewDirectoryOnFuseIsLeftAloneThoughItHasTheSameInodeNumber() throws Exception {
    mountFuse();
    GcScheduler gc = scheduled();
    Fingerprint before = fingerprint();
    rig.sh("rm -r work/a; mkdir work/a");
    evictUntilTheHandleChanges(before);
    assertThat(fingerprint().inode()).isEqualTo(before.inode());
    time.pass(ofHours(1), gc);
    assertThat(rig.path("work/a")).isDirectory();
    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.UNREACHABLE);
  }

  @Test
  void aDeadlineOnFuseThatIsInDoubtStaysAndHoldsASweepBack() throws Exception {
    mountFuse();
    GcScheduler gc = scheduled();
    Fingerprint before = fingerprint();
    rig.file("work/a/late", "x");
    evictUntilTheHandleChanges(before);

    assertThat(rig.gc("sweep", "work", "--older-than", "0s", "-v").exits(0).out())
        .contains("scheduled");
    time.pass(ofHours(1), gc);

    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.UNREACHABLE);
  }

  @Test
  void aDeadlineOnAnOverlayOutlivesACopyUp() throws Exception {
    mountOverlay();
    GcScheduler gc = scheduled();
    Fingerprint before = fingerprint();
    rig.file("work/a/late", "x");
    assertThat(fingerprint().born()).isNotEqualTo(before.born());
    assertThat(asFirstStored(before).matches(fingerprint())).isTrue();
    time.pass(ofHours(1), gc);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aNewDirectoryOverALowerOneIsLeftAlone() throws Exception {
    mountOverlay();
    GcScheduler gc = scheduled();
    rig.sh("rm -r work/a; mkdir work/a");
    isLeftAlone(gc);
  }

  @Test
  void aCopyUpIntoAnotherUpperLayerIsLeftAlone() throws Exception {
    mountOverlay();
    rig.file("work/a/first", "x");
    GcScheduler gc = scheduled();
    Kernel.unmount(rig.path("work"), 0);
    mountOverlay("next");
    rig.file("work/a/second", "x");

    time.pass(ofHours(1), gc);
    assertThat(rig.path("work/a")).isDirectory();
    // The first upper layer may be mounted again.
    assertThat(gc.pending()).extracting(Deadline::reason).containsExactly(Reason.UNREACHABLE);
  }
}
