package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Function;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.SpaceReport;
import sandboxgc.it.rig.Disk;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;
import sandboxgc.linux.SandboxGc;

/** Who holds the disk. */
class DuTest {
  private static final long MIB = 1 << 20;

  @RegisterExtension final Rig rig = new Rig();

  @BeforeEach
  void makeDisk() throws Exception {
    rig.tmpfs("work", "size=40m");
  }

  private void blob(String name, int mebibytes) throws Exception {
    rig.sh(
        "mkdir -p \"$(dirname work/%1$s)\"; fallocate -l %2$dM work/%1$s"
            .formatted(name, mebibytes));
  }

  private void age(String name, int days) throws Exception {
    rig.age(rig.path("work/" + name), ofDays(days));
  }

  private Root.Builder root() {
    return Root.at(rig.path("work")).olderThan(ofDays(7)).trustMtime(true);
  }

  private static SpaceReport du(Root.Builder root) {
    try (GcService gc = SandboxGc.service().build()) {
      SpaceReport space = gc.du(root.build());
      assertThat(space.problems()).isEmpty();
      return space;
    }
  }

  private static <T> List<String> rows(SpaceReport space, Function<SpaceReport.Sandbox, T> figure) {
    return space.sandboxes().stream()
        .map(row -> row.verdict().path().name() + " " + figure.apply(row))
        .toList();
  }

  @Test
  void headroomBringsTheDateOfADeadlineForward() throws Exception {
    blob("job/data", 16);
    rig.gc("schedule", "work/job", "--in", "10d").exits(0);

    // The disk is 40% full, so it is 5 days sooner.
    for (String days : List.of("4d", "6d")) {
      Run du =
          rig.gc(
              "du", "work", "--older-than=10d", "--headroom=0.1", "--due-within", days, "--json");
      assertThat(du.rows("sandboxes")).hasSize(days.equals("6d") ? 1 : 0);
    }
  }

  @Test
  void aSandboxWithAMarkerInASubdirectoryHasNoDate() throws Exception {
    rig.file("work/marked/sub/.gc-keep", "");
    rig.file("work/plain/sub/file", "");

    assertThat(rows(du(root()), row -> row.due() != null))
        .containsExactlyInAnyOrder("marked false", "plain true");
    assertThat(rig.gc("explain", "work/marked", "--older-than", "7d").out())
        .contains("not while it is pinned");
  }

  @Test
  void aDirectoryThatAPurgeTakesFilesFromIsDue() throws Exception {
    blob("mixed/old", 1);
    age("mixed", 9);
    blob("mixed/new", 1);
    blob("young/new", 1);

    Run due =
        rig.gc(
            "du",
            "work",
            "--unit=file",
            "--older-than=7d",
            "--trust-mtime",
            "--due-within=1d",
            "--json");

    assertThat(due.rows("sandboxes"))
        .extracting("path")
        .containsExactly(rig.path("work/mixed").toString());
  }

  @Test
  void aHardLinkCountsOnceAndComesFreeOnlyWithAllItsNames() throws Exception {
    blob("a/with-b", 4);
    blob("a/with-young", 2);
    blob("b/twice", 1);
    rig.sh("cd work; mkdir young; ln a/with-b b; ln a/with-young young; ln b/twice b/again");
    age("a", 9);
    age("b", 9);

    SpaceReport space = du(root());

    assertThat(rows(space, SpaceReport.Sandbox::bytes))
        .containsExactly("a " + 6 * MIB, "b " + MIB, "young 0");
    assertThat(space.reclaimableBytes()).isEqualTo(5 * MIB);
    assertThat(space.only(row -> row.verdict().path().text().endsWith("/b")).reclaimableBytes())
        .isEqualTo(MIB);
    assertThat(space.filesystems().get(0).otherBytes()).isZero();
  }

  @Test
  void whatIsOrWouldBeSetAsideDoesNotComeFreeNow() throws Exception {
    Root.Builder root = root().grace(ofDays(1));
    blob("aside/blob", 4);
    age("aside", 9);
    Swept.of(rig, root);
    blob("old/blob", 2);
    age("old", 9);
    blob("young/blob", 1);

    SpaceReport space = du(root);

    assertThat(rows(space, SpaceReport.Sandbox::wouldBeSetAside))
        .containsExactly("aside false", "old true", "young false");
    assertThat(space.sandboxes())
        .map(SpaceReport.Sandbox::setAsideFrom)
        .containsExactly(BytePath.of(rig.path("work/aside")), null, null);
    assertThat(space.reclaimableBytes()).isZero();
    assertThat(space.filesystems().get(0).setAsideBytes()).isEqualTo(6 * MIB);
    SpaceReport.Filesystem withoutGrace = du(root.grace(Duration.ZERO)).filesystems().get(0);
    assertThat(withoutGrace.reclaimableBytes()).isEqualTo(6 * MIB);
    assertThat(withoutGrace.setAsideBytes()).isZero();
  }

  @ParameterizedTest
  @EnumSource(Root.AgeBy.class)
  void whatLiesBeneathAMountCountsAndTheMountDoesNot(Root.AgeBy ageBy) throws Exception {
    blob("a/data/beneath", 1);
    blob(".volume/large", 9);
    rig.guardMount(rig.bind(rig.guard(rig.path("work/.volume")), "work/a/data"));

    SpaceReport space = du(root().ageBy(ageBy));

    assertThat(rows(space, SpaceReport.Sandbox::bytes)).containsExactly("a " + MIB);
    assertThat(space.filesystems().get(0).otherBytes()).isEqualTo(9 * MIB);
  }

  @Test
  void theOwnerIsTheJobsUserWhereTheTopIsTheAgents() throws Exception {
    Needs.realRoot();
    blob("dir_4194001/spool", 3);
    blob("dir_4194002/large", 2);
    blob("dir_4194003/by-a-container", 1);
    rig.sh(
        "cd work; mkdir dir_4194001/scratch; chown 64 dir_4194001; chown 65534 dir_4194001/scratch; chown 3000000000 dir_4194002/large; chown 65534 dir_4194003");

    SpaceReport space = du(root().layout(Root.Layout.HTCONDOR));

    assertThat(rows(space, SpaceReport.Sandbox::owner))
        .containsExactly("dir_4194001 nobody", "dir_4194002 3000000000", "dir_4194003 nobody");
    assertThat(space.owners())
        .map(owner -> owner.uid() + " " + owner.bytes() / MIB)
        .containsExactly("65534 4", "3000000000 2");
  }

  @Test
  void aDeletedFileIsCountedOnceWithAllItsHoldersAndAStuckSweepNamesItToo() throws Exception {
    blob("young/blob", 6);
    blob("log", 20);
    rig.sh("fallocate -l 1M 'work/not (deleted)'");
    rig.file("elsewhere", "x");
    int first =
        (int) rig.holder("exec 3<work/log 4<work/log 5<'work/not (deleted)' 6<elsewhere").pid();
    int second = (int) rig.holder("exec 3<work/log; rm work/log elsewhere").pid();

    SpaceReport.Filesystem disk = du(root()).filesystems().get(0);

    assertThat(disk.deletedFiles())
        .extracting(
            SpaceReport.HeldFile::path, SpaceReport.HeldFile::bytes, SpaceReport.HeldFile::pids)
        .containsExactly(
            tuple(BytePath.of(rig.path("work/log")), 20 * MIB, List.of(first, second)));
    assertThat(disk.otherBytes()).isEqualTo(MIB);
    assertThat(rig.gc("sweep", "work", "--high", "60%", "--low", "50%").exits(1).err())
        .contains(
            "young (6.0 MiB, root, young)",
            "work/log (20.0 MiB, pid " + first + " (sleep) and 1 more)",
            "outside the sandboxes (1.0 MiB)");
  }

  @Test
  void whatIsNoSandboxIsListedAtEachLevelAboveTheSandboxes() throws Exception {
    blob("alice/job/blob", 1);
    blob("alice/core", 3);
    blob("dump", 5);
    blob(".cache/blob", 2);

    Run du = rig.gc("du", "work", "--match", "*/*", "--json").exits(0);

    assertThat(du.rows("sandboxes")).hasSize(1);
    assertThat(du.rows("loose"))
        .extracting(row -> row.get("path"), row -> row.get("bytes"))
        .containsExactly(
            tuple(rig.path("work/dump").toString(), 5 * MIB),
            tuple(rig.path("work/alice/core").toString(), 3 * MIB),
            tuple(rig.path("work/.cache").toString(), 2 * MIB));
  }

  @Test
  void aDirectoryThatNoSweepMayTouchIsMeasuredAndNothingInItIsDue() throws Exception {
    blob("docker/engine-id", 1);
    blob("docker/overlay2/layer", 2);
    age("docker", 30);
    rig.guard(rig.path("work/docker"));

    assertThat(rig.gc("du", "work/docker", "--older-than", "7d").exits(0).out())
        .containsPattern("2.0 MiB .*overlay2")
        .contains("No sweep may run here")
        .doesNotContain("would-remove");
    assertThat(rig.gc("du", "/etc", "--json").exits(0).rows("loose"))
        .anyMatch(row -> "/etc/passwd".equals(row.get("path")));
  }

  @Test
  void anAttachedImageIsNamedWithItsDevice() throws Exception {
    Disk.mount(rig, "ext4", "work/image", "mounted");

    SpaceReport.Filesystem disk = du(root()).filesystems().get(0);

    assertThat(disk.loopImages())
        .singleElement()
        .matches(image -> image.holder().startsWith("/dev/loop") && image.bytes() > 0);
    assertThat(disk.otherBytes()).isZero();
  }

  @Test
  void aDryRunTellsThePresentFromWhatASweepWouldLeave() throws Exception {
    blob("old/blob", 10);
    blob("young/blob", 28);
    age("old", 9);

    try (GcService gc = SandboxGc.service().build()) {
      assertThat(gc.status(root().high(0.9).low(0.5).build()).roots().get(0).plan().problem())
          .contains("blocks are at 95%, and a sweep would leave them at 70%");
    }
  }

  @Test
  void theNewestIsNotDueHoweverOld() throws Exception {
    for (String name : List.of("8", "9")) {
      blob(name + "/blob", 1);
      age(name, Integer.parseInt(name));
    }

    assertThat(du(root().keepNewest(1)).sandboxes())
        .filteredOn(sandbox -> sandbox.due() != null)
        .map(sandbox -> sandbox.verdict().path().name().toString())
        .containsExactly("9");
  }

  @Test
  void aLooseFileInAPurgeHasAnOwner() throws Exception {
    rig.sh("echo x >work/core; chown 1234 work/core; touch -d '9 days ago' work/core");

    assertThat(du(root().unit(Root.Unit.FILE)).sandboxes())
        .map(SpaceReport.Sandbox::uid)
        .containsExactly(1234L);
  }

  @Test
  void theCommandChoosesByOwnerAndDueDateAndRefusesAnUnknownUser() throws Exception {
    for (String name : List.of("9", "5", "1", "6")) {
      blob(name + "/blob", 1);
      rig.file("work/6/.gc-keep", "");
      age(name, Integer.parseInt(name));
    }
    rig.guard(rig.path("work"));

    Run soon =
        rig.gc("du", "--json", "work", "--older-than=7d", "--due-within=3d", "--owner=root")
            .exits(0);

    assertThat(soon.rows("sandboxes"))
        .map(row -> Path.of((String) row.get("path")).getFileName() + " " + row.get("outcome"))
        .containsExactly("5 kept", "9 would-remove");
    assertThat(soon.json("reclaimable_bytes")).isEqualTo(MIB);
    assertThat(rig.gc("du", "work", "--owner", "12345").exits(0).out())
        .startsWith("No sandboxes.\n")
        .contains("no policy is set");
    assertThat(rig.gc("du", "work", "--owner", "no-such-user").exits(2).err())
        .contains("no user 'no-such-user'");
  }

  @Test
  void aRootThatHangsIsAProblemAndStopsNoOther() throws Exception {
    blob("a/blob", 1);
    rig.hungFuse("share");
    Options brief = Options.builder().timeout(Duration.ofSeconds(1)).build();

    try (GcService gc =
        SandboxGc.service()
            .root(root().build())
            .root(Root.at(rig.path("share/work")).options(brief).build())
            .options(brief)
            .build()) {
      SpaceReport space = gc.du();

      assertThat(rows(space, SpaceReport.Sandbox::bytes)).containsExactly("a " + MIB);
      assertThat(space.problems()).anyMatch(problem -> problem.contains("share"));
    }
  }

  @Test
  void thePressureMessageLeavesOutWhatHoldsNothing() throws Exception {
    rig.tmpfs("full", "size=1m");
    rig.sh("mkdir full/job; head -c 900K /dev/zero >full/job/data");

    assertThat(rig.gc("sweep", "full", "--high", "60%", "--low", "50%").exits(1).err())
        .contains("used by 1 sandbox")
        .doesNotContain("outside the sandboxes");
  }
}
