package sandboxgc.it.schedule;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static sandboxgc.it.schedule.Schedulers.await;

import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Root;
import sandboxgc.internal.ledger.CgroupNotes;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.SandboxGc;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.StateDirectory;

/** A ledger that cannot be written, read or trusted. */
class LedgerFaultTest {
  private static final int PAGE = 4096;

  @RegisterExtension final Rig rig = new Rig();
  private final Schedulers time = new Schedulers(rig);

  enum Damage {
    GARBAGE,
    EMPTY,
    TRUNCATED,
    MIDDLE_PAGE,
    NEWER
  }

  private void fillLedger() throws Exception {
    try (GcScheduler gc = time.open()) {
      for (int i = 0; i < 60; i++) {
        var unused = gc.schedule(rig.dir("work/" + "x".repeat(200) + i), ofDays(1));
      }
    }
  }

  private byte[] inflict(Damage damage) throws Exception {
    fillLedger();
    try (RandomAccessFile file = new RandomAccessFile(rig.path("state/ledger.db").toFile(), "rw")) {
      switch (damage) {
        case GARBAGE -> file.writeBytes("not a database at all");
        case EMPTY -> file.setLength(0);
        case TRUNCATED -> file.setLength(file.length() - PAGE);
        case MIDDLE_PAGE -> {
          file.seek(file.length() - 3 * PAGE);
          file.write(new byte[PAGE]);
        }
        case NEWER -> {
          // The place of user_version in the header.
          file.seek(60);
          file.writeInt(3);
        }
      }
    }
    return Files.readAllBytes(rig.path("state/ledger.db"));
  }

  @ParameterizedTest
  @EnumSource
  void theLibraryRefusesAnUnreadableLedgerAndLeavesItUnchanged(Damage damage) throws Exception {
    byte[] before = inflict(damage);
    assertThatThrownBy(time::open)
        .isInstanceOf(RefusedException.class)
        .hasMessageContainingAll("state/ledger.db", damage == Damage.NEWER ? "newer" : "damaged");
    assertThat(rig.path("state/ledger.db")).hasBinaryContent(before);
  }

  @ParameterizedTest
  @EnumSource(names = {"MIDDLE_PAGE", "NEWER"})
  void withAnUnreadableLedgerOnlyRmStillRemoves(Damage damage) throws Exception {
    byte[] before = inflict(damage);
    rig.guard(rig.age(rig.path("work"), ofDays(30)));
    for (String command :
        List.of(
            "sweep work --older-than 1d", "prune --within 2d", "schedule work --in 0s", "daemon")) {
      assertThat(rig.gc((Object[]) command.split(" ", -1)).exits(2).err()).contains("ledger.db");
    }
    assertThat(rig.gc("rm", rig.sandbox("other/a")).exits(0).err())
        .containsOnlyOnce("not recorded");
    assertThat(rig.names("other")).isEmpty();
    assertThat(rig.path("state/ledger.db")).hasBinaryContent(before);
  }

  @ParameterizedTest(name = "full: {0}")
  @ValueSource(booleans = {true, false})
  void whenTheLedgerCannotBeWrittenCollectionGoesOnAndSchedulingFails(boolean full)
      throws Exception {
    Path state = rig.tmpfs("state", "size=1m,mode=700");
    rig.gc("schedule", rig.sandbox("work/due"), "--in", "0s").exits(0);
    rig.gc("schedule", rig.guard(rig.sandbox("work/later")), "--in", "1d").exits(0);
    if (full) {
      fillTheDisk();
    } else {
      Kernel.change(state, Kernel.REMOUNT | Kernel.BIND | Kernel.RDONLY);
    }
    Run schedule = rig.gc("schedule", rig.guard(rig.sandbox("work/new")), "--in", "0s").exits(1);
    assertThat(schedule.err()).contains("ledger.db");
    assertThat(schedule.out()).isEmpty();
    assertThat(rig.gc("unschedule", "work/later").exits(full ? 0 : 1).err())
        .doesNotContain("no deadline");
    assertThat(rig.gc("prune", "--within", "0s").exits(0).err()).contains("not recorded");
    assertThat(rig.names("work")).containsExactly("later", "new");
  }

  @Test
  void aSchedulerEndsItsFuturesOnAFullDiskAndRecoversWithIt() throws Exception {
    rig.tmpfs("state", "size=1m,mode=700");
    GcScheduler gc = time.open();
    var future = gc.schedule(rig.sandbox("work/a"), ofHours(1));
    Path next = rig.sandbox("work/b");
    fillTheDisk();
    assertThatThrownBy(() -> gc.schedule(next, ofHours(1)).cancel(false))
        .isInstanceOf(UncheckedIOException.class);
    time.pass(ofHours(1), gc);
    assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);

    Files.delete(rig.path("state/filler"));
    var unused = gc.schedule(next, ofHours(1));
    await(gc.collectDue());
    assertThat(Schedulers.pendingNames(gc)).containsExactly("b");
  }

  private void fillTheDisk() throws Exception {
    rig.sh("cat /dev/zero >>state/filler 2>/dev/null || :");
  }

  @Test
  void whatKeepsATreeIsStoredOnAFullDiskAgainAndAgain() throws Exception {
    Path state = rig.tmpfs("state", "size=1m,mode=700");
    Root root = Root.at(rig.dir("work")).olderThan(ofDays(7)).grace(ofDays(1)).build();
    GcService gc = SandboxGc.service().stateDirectory(state).partialView(true).root(root).build();
    rig.afterwards(gc);
    BytePath pinned = BytePath.of(rig.guard(rig.sandbox("work/pinned")));
    BytePath saved = BytePath.of(rig.guard(rig.sandbox("work/saved")));
    BytePath restored = BytePath.of(rig.sandbox("work/restored"));
    gc.schedule(List.of(pinned, saved, restored), Duration.ZERO);

    fillTheDisk();
    gc.pin(pinned, null, "");
    fillTheDisk();
    gc.unschedule(saved);
    fillTheDisk();
    assertThat(gc.prune(Duration.ZERO).count(Outcome.SET_ASIDE)).isOne();
    assertThat(gc.restore(List.of(restored)).count(Outcome.RESTORED)).isOne();
    gc.prune(Duration.ZERO);

    assertThat(rig.names("work")).containsExactly("pinned", "restored", "saved");
  }

  @Test
  void aBatchOnAFullDiskDoesNotCloseTheLedgerUnderTheNext() throws Exception {
    rig.tmpfs("state", "size=1m,mode=700");
    StateDirectory store =
        new StateDirectory(
            new Watchdog(LinuxHost.create()), BytePath.of(rig.path("state")), ofHours(1));
    rig.afterwards(store);
    Ledger ledger = store.create();
    ledger.atomically(() -> "nothing");
    fillTheDisk();
    var note = new CgroupNotes.Note(BytePath.ROOT, "", Instant.EPOCH, 0, Instant.EPOCH, "");
    assertThatThrownBy(
            () ->
                ledger.atomically(
                    () -> {
                      ledger.cgroups().put(CgroupNotes.Kind.EMPTY, note);
                      return note;
                    }))
        .hasMessageContaining("full");

    assertThat(store.existing()).isSameAs(ledger);
  }

  @Test
  void aServiceThatOpenedAReadOnlyLedgerWritesOnceItCan() throws Exception {
    Path state = rig.tmpfs("state", "size=1m,mode=700");
    time.open().close();
    Kernel.change(state, Kernel.REMOUNT | Kernel.BIND | Kernel.RDONLY);
    GcService gc = SandboxGc.service().stateDirectory(state).build();
    rig.afterwards(gc);
    assertThat(gc.pending()).isEmpty();

    Kernel.change(state, Kernel.REMOUNT | Kernel.BIND);
    BytePath job = BytePath.of(rig.sandbox("work/a"));
    gc.schedule(List.of(job), ofDays(1));
    assertThat(gc.pending()).extracting(Deadline::path).containsExactly(job);
  }

  @Test
  void aDaemonSaysThatItsLedgerWasDeletedAndGoesOnWithANewOne() throws Exception {
    rig.gc("schedule", rig.guard(rig.sandbox("work/lost")), "--in", "1d").exits(0);
    Path first = rig.sandbox("work/first");
    rig.gc("schedule", first, "--in", "0s").exits(0);
    Process daemon = rig.start(rig.command("daemon", "--interval", "100ms"));
    Rig.until(() -> rig.gc("pending", "--json").rows("pending").size() == 1);

    rig.sh("rm -r state");
    Rig.until(() -> rig.output(daemon, "err").contains("has been deleted"));
    rig.gc("schedule", rig.sandbox("work/next"), "--in", "0s").exits(0);
    Rig.until(() -> rig.names("work").equals(List.of("lost")));
  }

  @Test
  void theLedgerIsPrivateAndIsRefusedOnceOthersCanWriteIt() throws Exception {
    time.open().close();
    assertThat(rig.sh("stat -c '%a %n' state state/*").lines())
        .containsExactlyInAnyOrder(
            "700 state",
            "600 state/ledger.db",
            "600 state/ledger.lock",
            "600 state/ledger.reserve",
            "600 state/ledger.no-deadlines");
    for (String file : List.of("state", "state/ledger.db")) {
      rig.sh("chmod g+w " + file);
      assertThatThrownBy(time::open)
          .isInstanceOf(RefusedException.class)
          .hasMessageContaining("not safe");
      rig.sh("chmod g-w " + file);
    }
  }

  @Test
  void anInterruptedThreadDoesNotWaitForAHungStateDirectory() throws Exception {
    rig.hungFuse("hung");
    var build =
        new FutureTask<>(
            () -> {
              Thread.currentThread().interrupt();
              return time.open();
            });
    Files.createSymbolicLink(rig.path("state"), rig.path("hung/state"));
    new Thread(build).start();
    assertThatThrownBy(() -> await(build)).hasCauseInstanceOf(UncheckedIOException.class);
  }

  private void sweepOneSandbox(GcService gc, String name) throws Exception {
    rig.sandbox("work/" + name);
    assertThat(gc.sweep(Root.at(rig.path("work")).olderThan(Duration.ZERO).build()).succeeded())
        .isTrue();
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aSweepMakesTheLedgerAndItsDamageStopsNoSweepUntilThereHasBeenADeadline() throws Exception {
    rig.sandbox("work/first");
    rig.gc("sweep", "work", "--older-than", "0s", "--dry-run").exits(0);
    assertThat(rig.path("state")).doesNotExist();
    rig.gc("sweep", "work", "--older-than", "0s").exits(0);
    GcService gc = SandboxGc.service().stateDirectory(rig.path("state")).partialView(true).build();
    rig.afterwards(gc);
    assertThat(gc.history(BytePath.ROOT, 9)).extracting(Event::cause).containsExactly("sweep");

    Path ledger = rig.path("state/ledger.db");
    byte[] sound = Files.readAllBytes(ledger);
    Files.writeString(ledger, "not a database at all");
    sweepOneSandbox(gc, "second");
    rig.sandbox("work/third");
    assertThat(rig.gc("sweep", "work", "--older-than", "0s").exits(0).err())
        .contains("damaged", "collection goes on");
    assertThatThrownBy(() -> gc.history(BytePath.ROOT, 9)).hasMessageContaining("damaged");
    assertThat(ledger).hasContent("not a database at all");

    Files.write(ledger, sound);
    gc.schedule(List.of(BytePath.of(rig.guard(rig.sandbox("work/promised")))), ofDays(1));
    Files.writeString(ledger, "not a database at all");
    assertThatThrownBy(() -> sweepOneSandbox(gc, "fourth")).isInstanceOf(RefusedException.class);
  }

  @Test
  void doctorWarnsOfAFullDiskUnderTheStateDirectory() throws Exception {
    Path disk = rig.tmpfs("disk", "size=64k");
    rig.sh("cat /dev/zero >disk/fill 2>/dev/null || true");

    assertThat(rig.gc("doctor", "--state-dir", disk.resolve("state")).out()).contains("is full");
  }
}
