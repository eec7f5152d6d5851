package sandboxgc.it.keep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Predicate;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;
import sandboxgc.linux.SandboxGc;
import sandboxgc.linux.internal.LinuxHost;

/** What happens while a rule takes its time still counts. Here the veto makes the change. */
class ChangeDuringRemovalTest {
  @RegisterExtension final Rig rig = new Rig();

  /**
   * Sweeps with a veto that objects to nothing, and runs a script when it is asked for the nth
   * time.
   */
  private Result sweepWith(int question, String script, Root.Builder root) {
    AtomicInteger asked = new AtomicInteger();
    Predicate<BytePath> veto =
        path -> {
          if (asked.incrementAndGet() == question) {
            assertThatCode(() -> rig.sh(script)).doesNotThrowAnyException();
          }
          return false;
        };
    try (GcService service = Swept.service(rig).veto(veto).build()) {
      Result row = service.sweep(root.olderThan(Duration.ZERO).build()).report().results().get(0);
      assertThat(asked).hasValueGreaterThanOrEqualTo(question);
      return row;
    }
  }

  @Test
  void aSweepDoesNotEnterAMountThatAppearsAboveASandbox() throws Exception {
    rig.sandbox("work/alice/job");
    rig.guard(rig.sandbox("volume/job"));

    Result row =
        sweepWith(
            1,
            "mount -n --bind volume work/alice",
            Root.at(rig.path("work")).match(List.of("*/*")));

    assertThat(row.reason()).isEqualTo(Reason.MOUNT_APPEARED);
  }

  @Test
  void aJobThatEntersWhileTheRulesAreAskedAgainKeepsItsMounts() throws Exception {
    rig.sandbox("work/a");
    rig.guardMount(rig.tmpfs("work/a/secrets", ""));
    AtomicInteger asked = new AtomicInteger();
    // The first pass asks, then the sequence, and as that was slow the sequence again.
    Predicate<BytePath> slow =
        path -> {
          int question = asked.incrementAndGet();
          assertThatCode(
                  () -> {
                    if (question == 3) {
                      rig.holder("cd work/a");
                    }
                    if (question > 1) {
                      Thread.sleep(question == 2 ? 300 : 2100);
                    }
                  })
              .doesNotThrowAnyException();
          return false;
        };

    try (GcService service = Swept.service(rig).veto(slow).build()) {
      assertThat(
              service
                  .sweep(Root.at(rig.path("work")).olderThan(Duration.ZERO).build())
                  .report()
                  .results())
          .extracting(Result::reason)
          .containsExactly(Reason.IN_USE);
    }
    assertThat(asked).hasValue(3);
  }

  @Test
  void aWriteWhileASlowLiveCommandRunsKeepsTheSandbox() throws Exception {
    rig.age(rig.sandbox("work/a"), Duration.ofDays(8));
    String write = "sleep 0.4; echo result >>" + rig.path("work/a/d0/f1") + "; echo other";

    Run run = rig.gc("sweep", "work", "--json", "--older-than", "7d", "--live-command", write);

    assertThat(run.verdict(rig.path("work/a"))).isEqualTo("kept/young");
  }

  @Test
  void aMountPointIsKnownByTheDirectoryBeneath() throws Exception {
    Path slot = rig.tmpfs("work/slot", "");
    Host host = LinuxHost.create();
    try (OpenTree tree =
        OpenTree.open(host.files(), BytePath.of(slot), host.mountTable(), Heartbeat.UNWATCHED)) {
      tree.ownFiles();
      assertThat(tree.isCurrent()).isTrue();

      rig.sh("umount -n work/slot; rmdir work/slot; mkdir work/slot");
      tree.openTop();

      assertThat(tree.isCurrent()).isFalse();
    }
  }

  @Test
  void aDeletionGoesByWhatIsThereAndNotByWhatItsProbeHasListed() throws Exception {
    rig.sh("mkdir -p work/a/moved work/a/linked work/a/stays; cd work/a; touch moved/f file gone");
    rig.guard(rig.sandbox("volume"));
    BytePath name = BytePath.of("a");
    try (Directory parent = LinuxHost.create().files().open(BytePath.of(rig.path("work")));
        Directory top = parent.child(name)) {
      assertThat(top.mayHaveName((any, from, to, isDirectory) -> false, 3, Heartbeat.UNWATCHED))
          .isFalse();
      rig.sh(
          """
          cd work/a; mv moved ../saved; rm gone file; mkdir -p file/x new/x; touch stays/new
          rmdir linked; ln -s ../../volume linked
          """);

      assertThat(parent.remove(name, top, new Uncounted(), Heartbeat.UNWATCHED)).isNull();
    }
    assertThat(rig.names("work")).containsExactly("saved");
    assertThat(rig.names("work/saved")).containsExactly("f");
  }

  private static final class Uncounted implements Deletion {
    @Override
    public boolean clearsImmutable() {
      return false;
    }

    @Override
    public boolean countsBytes() {
      return false;
    }

    @Override
    public void pace(Heartbeat heartbeat) {}

    @Override
    public void removed(long bytes) {}
  }

  @Test
  void aRootWithOptionsOfItsOwnDoesNotEndADryRun() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    Root root =
        Root.at(rig.path("work"))
            .olderThan(Duration.ZERO)
            .options(Options.builder().threads(2).build())
            .build();

    try (GcService service =
        Swept.service(rig).options(Options.builder().dryRun(true).build()).build()) {
      assertThat(service.sweep(root).report().count(Outcome.WOULD_REMOVE)).isEqualTo(1);
    }
  }

  @Test
  void aPauseDoesNotHideThatANamedTreeIsAbsent() throws Exception {
    rig.file("work/.gc-pause", "");

    assertThat(
            SandboxGc.service()
                .partialView(true)
                .build()
                .collect(List.of(BytePath.of(rig.path("work/a"))), Options.builder().build())
                .results())
        .extracting(Result::outcome)
        .containsExactly(Outcome.ABSENT);
  }

  @Test
  void oneStaleFileDoesNotMakeAMountThatAnswersADeadOne() throws Exception {
    Path slot = rig.tmpfs("work/slot", "");
    OpenTree.Search<Path> stale =
        top -> {
          throw new SystemException("examine", "a file", Errno.ESTALE);
        };

    try (OpenTree tree =
        OpenTree.open(LinuxHost.create().files(), BytePath.of(slot), null, Heartbeat.UNWATCHED)) {
      assertThatThrownBy(() -> tree.searchMount(stale, Heartbeat.UNWATCHED))
          .isInstanceOf(SystemException.class);
    }
  }

  @Test
  void aPinThatIsSetBeforeTheUnmountsEndKeepsTheFiles() throws Exception {
    rig.guard(rig.sandbox("work/a").resolve("d0"));
    rig.tmpfs("work/a/tmp", "");

    Result row =
        sweepWith(2, "touch work/a/.gc-keep", Root.at(rig.path("work")).ageBy(Root.AgeBy.DIR));

    assertThat(row.detail()).contains("pins it");
  }

  @Test
  void aMountThatBeforeDeleteMakesIsUnmountedBeforeTheDeletion() throws Exception {
    rig.sandbox("work/a");
    String command = "mount -n --bind " + rig.volume("v") + " d0";

    Swept swept =
        Swept.of(
            rig,
            Root.at(rig.path("work"))
                .olderThan(Duration.ZERO)
                .beforeDelete(command)
                .beforeDeleteUser("root"));

    assertThat(swept.verdict("work/a")).isEqualTo("removed");
    assertThat(swept.row("work/a").unmounts()).hasSize(1);
  }

  @ParameterizedTest
  @CsvSource({"SCHEDULED, 0", "SCHEDULED, 1", "PAUSED, 1", "INTERRUPTED, 1"})
  void aRemovalThatIsCalledOffBeforeAnyFileIsLostKeepsTheTree(Reason reason, int mounts)
      throws Exception {
    BytePath tree = BytePath.of(rig.sandbox("work/a"));
    rig.guard(rig.path("work/a/d0"));
    if (mounts > 0) {
      rig.bind(rig.volume("v"), "work/a/data");
    }
    GcService service = Swept.service(rig).build();
    rig.afterwards(service);
    Root root =
        Root.at(rig.path("work"))
            .olderThan(Duration.ZERO)
            .beforeDelete("touch ../../started; until [ -e ../../release ]; do sleep 0.1; done")
            .beforeDeleteUser("root")
            .build();
    FutureTask<Result> sweep =
        new FutureTask<>(() -> service.sweep(root).report().results().get(0));
    Thread sweeper = new Thread(sweep);
    sweeper.start();
    Rig.until(() -> Files.exists(rig.path("started")));

    switch (reason) {
      case SCHEDULED -> service.schedule(List.of(tree), Duration.ofDays(1));
      case PAUSED -> rig.file("work/.gc-pause", "");
      default -> sweeper.interrupt();
    }
    if (reason != Reason.INTERRUPTED) {
      rig.file("release", "");
    }

    Result row = sweep.get();
    assertThat(row.outcome()).isEqualTo(Outcome.KEPT);
    assertThat(row.reason()).isEqualTo(reason);
    assertThat(row.unmounts()).hasSize(mounts);
    assertThat(service.history(tree, 9)).as("the unmount is on record").hasSize(mounts);
  }
}
