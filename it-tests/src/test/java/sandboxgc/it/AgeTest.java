package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import sandboxgc.GcService;
import sandboxgc.Root;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;
import sandboxgc.linux.SandboxGc;

/** A sandbox is as young as its files really are, whatever their mtimes say. */
class AgeTest {
  @RegisterExtension final Rig rig = Rig.warm();

  /** Returns a moment that lies after all births so far, and before all later ones. */
  private static Instant moment() throws InterruptedException {
    // File times follow the kernel's tick.
    Thread.sleep(30);
    Instant now = Instant.now();
    Thread.sleep(30);
    return now;
  }

  /** Sweeps what is older than the moment. */
  private void sweep(String root, Root.AgeBy ageBy, Instant moment) {
    try (GcService gc =
        SandboxGc.service().partialView(true).clock(() -> moment.plus(ofDays(1))).build()) {
      gc.sweep(Root.at(rig.path(root)).olderThan(ofDays(1)).ageBy(ageBy).build());
    }
  }

  @Test
  void inputThatWasCopiedIntoAnOldDirectoryWithOldTimesKeepsIt() throws Exception {
    rig.age(rig.sandbox("archive"), ofDays(900));
    rig.dir("work/staged/input");
    rig.sandbox("work/control");
    Instant moment = moment();
    rig.sh("cp -a archive/. work/staged/input");

    sweep("work", Root.AgeBy.TREE, moment);

    assertThat(rig.names("work")).containsExactly("staged");
  }

  @Test
  void inputThatWasCopiedAgainOverItsOldFilesKeepsIt() throws Exception {
    rig.age(rig.sandbox("archive"), ofDays(900));
    rig.sandbox("work/control");
    rig.sh("cp -a archive work/staged");
    Instant moment = moment();
    rig.sh("cp -a archive/. work/staged");

    sweep("work", Root.AgeBy.TREE, moment);

    assertThat(rig.names("work")).containsExactly("staged");
  }

  @Test
  void whatWasMovedHereOrCopiedOverAFileWithOldTimesIsYoung() throws Exception {
    rig.sh("mkdir -p home/moved archive work/copied work/dead");
    rig.sh("echo 1 | tee archive/in home/moved/f work/copied/in work/dead/f");
    Instant moment = moment();
    rig.sh("mv home/moved work; cp -a archive/in work/copied");

    sweep("work", Root.AgeBy.TREE, moment);

    assertThat(rig.names("work")).containsExactly("copied", "moved");
  }

  @Test
  void theSandboxesInADirectoryThatWasMovedHereAreYoungAlsoOnceItHasChanged() throws Exception {
    rig.sh("mkdir -p home/moved/deep/job work/busy/deep/job");
    Instant moment = moment();
    rig.sh("mv home/moved work; touch work/busy/new");
    Root root = Root.at(rig.path("work")).olderThan(ofDays(1)).match(List.of("*/*/*")).build();

    try (GcService gc =
        Swept.service(rig)
            .stateDirectory(rig.path("state"))
            .clock(() -> moment.plus(ofDays(1)))
            .build()) {
      gc.sweep(root);
      rig.sh("touch work/moved/new");
      gc.sweep(root);
    }

    assertThat(rig.names("work/moved/deep")).containsExactly("job");
    assertThat(rig.names("work/busy/deep")).isEmpty();
  }

  @Test
  void aMoveWhoseTraceWasErasedBetweenTwoSweepsKeepsTheSandboxes() throws Exception {
    rig.sh("mkdir -p home/moved/deep/job work/busy/deep/job");
    Instant moment = moment();
    Root.Builder root = Root.at(rig.path("work")).match(List.of("*/*/*"));

    try (GcService gc = Swept.service(rig).clock(() -> moment.plus(ofDays(1))).build()) {
      gc.sweep(root.olderThan(ofDays(2)).build());
      rig.sh("mv home/moved work; touch work/moved/new work/busy/new");
      gc.sweep(root.olderThan(ofDays(1)).build());
    }

    assertThat(rig.names("work/moved/deep")).containsExactly("job");
    assertThat(rig.names("work/busy/deep")).isEmpty();
  }

  @Test
  void aSweepOfPartOfARootSeesThatThePartWasMovedHere() throws Exception {
    rig.sh("mkdir -p home/moved/deep/job work/old/deep/job");
    Instant moment = moment();
    rig.sh("mv home/moved work");
    Root root = Root.at(rig.path("work")).olderThan(ofDays(1)).match(List.of("*/*/*")).build();

    try (GcService gc = Swept.service(rig).root(root).clock(() -> moment.plus(ofDays(1))).build()) {
      for (String part : List.of("work/moved/deep", "work/old/deep")) {
        gc.sweep(Root.at(rig.path(part)).olderThan(ofDays(1)).build());
      }
    }

    assertThat(rig.names("work/moved/deep")).containsExactly("job");
    assertThat(rig.names("work/old/deep")).isEmpty();
  }

  @Test
  void aPrologThatSetsTheModeOfAUsersDirectoryKeepsNoOldJob() throws Exception {
    rig.sh("mkdir -p jobs/alice/old files/alice; touch files/alice/old");
    Instant moment = moment();
    rig.sh("mkdir jobs/alice/new; touch files/alice/new");
    moment();
    rig.sh("chmod 700 jobs/alice files/alice");

    try (GcService gc = Swept.service(rig).clock(() -> moment.plus(ofDays(1))).build()) {
      gc.sweep(Root.at(rig.path("jobs")).olderThan(ofDays(1)).match(List.of("*/*")).build());
      gc.sweep(Root.at(rig.path("files")).olderThan(ofDays(1)).unit(Root.Unit.FILE).build());
    }

    assertThat(rig.names("jobs/alice")).containsExactly("new");
    assertThat(rig.names("files/alice")).containsExactly("new");
  }

  @Test
  void theCommandKeepsByDefaultWhatHasJustArrivedWithOldTimes() throws Exception {
    rig.sh("mkdir -p home/a work; touch -d 2020-01-01 home/a/f home/a; mv home/a work");

    rig.gc("sweep", "work", "--older-than", "1d").exits(0);
    assertThat(rig.names("work")).containsExactly("a");

    rig.gc("sweep", "work", "--older-than", "1d", "--trust-mtime").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aCtimeDoesNotChangeWhichSandboxABudgetTakes() throws Exception {
    rig.sandbox("work/older");
    moment();
    rig.sandbox("work/newer");
    moment();
    rig.sh("chmod -R go-r work/older");

    rig.gc("sweep", "work", "--max-count", "1", "--min-age", "1h").exits(0);
    assertThat(rig.names("work")).containsExactly("newer", "older");
    rig.gc("sweep", "work", "--max-count", "1", "--min-age", "0s").exits(0);
    assertThat(rig.names("work")).containsExactly("newer");
  }

  @Test
  void removingOneSandboxDoesNotRenewTheLastThatSharesItsFiles() throws Exception {
    rig.sandbox("work/a");
    rig.sh("cp -al work/a work/b");
    moment();

    rig.gc("sweep", "work", "--older-than", "0s", "--threads", "1").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aFileWithSeveralLinksCountsOnlyIfAllAreInTheSandbox() throws Exception {
    rig.sh(
        "mkdir -p work/chroot work/own; touch hosts work/own/a; ln hosts work/chroot; ln work/own/a work/own/b");
    Instant moment = moment();
    rig.sh("echo 1 | tee hosts work/own/a");

    sweep("work", Root.AgeBy.TREE, moment);

    assertThat(rig.names("work")).containsExactly("own");
  }

  @Test
  void aNewSandboxIsYoungAlthoughAnOldDirectoryIsBoundOnIt() throws Exception {
    Path volume = rig.volume("v");
    rig.bind(volume, "work/control");
    Instant moment = moment();
    rig.guardMount(rig.bind(volume, "work/new"));

    sweep("work", Root.AgeBy.TREE, moment);

    assertThat(rig.names("work")).containsExactly("new");
  }

  @ParameterizedTest
  @EnumSource(names = {"TREE", "DIR"})
  void aBtrfsSnapshotIsAsOldAsItselfAndNotAsItsTemplate(Root.AgeBy ageBy) throws Exception {
    Disk.mount(rig, "btrfs", "disk");
    rig.sh("btrfs subvolume create disk/template; mkdir disk/work");
    rig.sandbox("disk/template");
    rig.sh("btrfs subvolume snapshot disk/template disk/work/control");
    Instant moment = moment();
    rig.sh("btrfs subvolume snapshot disk/template disk/work/fresh");

    sweep("disk/work", ageBy, moment);

    assertThat(rig.names("disk/work")).containsExactly("fresh");
  }

  @Test
  void byAccessAReadOfAFileCountsAndAListingOrOurOwnLookDoesNot() throws Exception {
    rig.trustMtime();
    rig.sandbox("work/read");
    rig.sandbox("work/listed");
    rig.sh(
        "find work -depth -exec touch -d '90 days ago' {} +; cat work/read/d0/f0; ls -R work/listed");

    rig.gc("status", "work", "--older-than", "60d", "--age-by", "access").exits(0);
    Run run = rig.gc("sweep", "work", "--older-than", "60d", "--age-by", "access").exits(0);

    assertThat(rig.names("work")).containsExactly("read");
    assertThat(run.err()).doesNotContain("noatime");
  }

  @Test
  void ageingByAccessWarnsOnAMountThatRecordsNoReads() throws Exception {
    rig.sh("mkdir work; mount -n -t tmpfs -o noatime none work");

    assertThat(rig.gc("sweep", "work", "--older-than", "60d", "--age-by", "access").exits(0).err())
        .contains("noatime");
  }

  @Test
  void byAccessAReadThatAServersClockPutsAheadCountsAndOneFarAheadDoesNot() throws Exception {
    rig.trustMtime();
    rig.sandbox("work/ahead");
    rig.sandbox("work/far");
    rig.sh("find work -depth -exec touch -d '90 days ago' {} +");
    rig.sh("touch -a -d '10 minutes' work/ahead/d0/f0; touch -a -d '1 year' work/far/d0/f0");

    rig.gc("sweep", "work", "--older-than", "60d", "--age-by", "access").exits(0);

    assertThat(rig.names("work")).containsExactly("ahead");
  }

  @Test
  void aSandboxWithSeveralLinksOfAFileIsNotRenewedWhenTheRunRemovesTheOuterOne() throws Exception {
    rig.sh(
        "mkdir -p work/old work/due/mnt; touch work/old/a; ln work/old/a work/old/b; ln work/old/a work/due");
    rig.age(rig.path("work"), Duration.ofDays(2));
    rig.sh("echo 1 > work/due/a");
    rig.bind(rig.path("work/old"), "work/due/mnt");
    rig.gc("schedule", "work/due", "--in", "0s").exits(0);
    moment();

    rig.gc("sweep", "work", "--older-than", "1d", "--trust-mtime").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }
}
