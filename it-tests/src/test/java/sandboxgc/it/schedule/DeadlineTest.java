package sandboxgc.it.schedule;

import static java.time.Duration.ZERO;
import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static java.time.Duration.ofMinutes;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.tuple;
import static sandboxgc.it.schedule.Schedulers.await;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.SandboxGc;

/** When a scheduled tree goes, by a fake clock. */
class DeadlineTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Schedulers time = new Schedulers(rig);

  @ParameterizedTest(name = "durable: {0}")
  @ValueSource(booleans = {true, false})
  void deadlinesComeInOrderAndNotAMomentEarly(boolean durable) throws Exception {
    GcScheduler gc = durable ? time.open() : time.inMemory(builder -> builder);
    var late = gc.schedule(rig.sandbox("work/late"), ofHours(2));
    var soon = gc.schedule(rig.sandbox("work/soon"), ofHours(1));
    assertThat(Schedulers.pendingNames(gc)).containsExactly("soon", "late");

    time.pass(ofHours(1).minusMillis(1), gc);
    assertThat(rig.names("work")).containsExactly("late", "soon");
    time.pass(Duration.ofMillis(1), gc);
    assertThat(await(soon).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(rig.names("work")).containsExactly("late");
    time.pass(ofHours(1), gc);
    assertThat(await(late).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(gc.pending()).isEmpty();
    assertThat(Files.exists(rig.path("state"))).isEqualTo(durable);
  }

  @ParameterizedTest
  @CsvSource({
    "work/a, mv work/a work/b, work",
    "work/a, mv work moved, moved",
    "work/a, mv work/a work/b, work/b",
    "work/a/in, mv work/a work/b, work",
    "work/a/in, mkdir -p other/b; mv work/a/in other/b/new; mkdir work/a/in, other"
  })
  void aMovedDirectoryIsKeptUntilItsDeadline(String scheduled, String move, String root)
      throws Exception {
    rig.file("work/a/in/result", "x");
    rig.gc("schedule", scheduled, "--in", "7d").exits(0);
    rig.sh(move);

    for (String unit : List.of("file", "entry")) {
      rig.gc("sweep", root, "--unit", unit, "--older-than", "0s").exits(0);
      rig.sh("find " + root + " -name result | grep -q .");
    }
    assertThat(rig.gc("sweep", root, "--older-than", "0s", "--json").out()).contains("what was");
    assertThat(rig.gc("du", root, "--older-than", "0s").out()).doesNotContain("scheduled  now");
    rig.gc("prune", "--within", "8d").exits(0);
    rig.gc("sweep", root, "--older-than", "0s").exits(0);
    assertThat(rig.names(root)).isEmpty();
  }

  @ParameterizedTest
  @CsvSource({
    "work/a, mv work/a work/b; mkdir work/a, --older-than=0s, false",
    "work/a, mv work/a work/b; mkdir work/a, --max-count=1, false",
    "work/a/in, mv work/a/in work/b, --older-than=0s, false",
    "work/a/in, mv work/a/in work/b, --older-than=0s, true"
  })
  void aMovedDirectorysDeadlineOutlastsWhatIsAtItsOldPath(
      String scheduled, String move, String limit, boolean isOldPathDue) throws Exception {
    rig.file("work/a/in/result", "x");
    rig.gc("schedule", scheduled, "--in", "7d").exits(0);
    rig.sh(move);
    if (isOldPathDue) {
      rig.gc("schedule", "work/a", "--in", "0s").exits(0);
    }

    rig.gc("sweep", "work", limit, "--min-age=0s").exits(0);
    assertThat(rig.names("work")).containsExactly("b");
    rig.gc("sweep", "work", "--older-than=0s").exits(0);

    assertThat(rig.names("work")).containsExactly("b");
  }

  @Test
  void aDeadlineEndsWithAParentThatIsSweptEarly() throws Exception {
    rig.dir("work/a/in");
    rig.gc("schedule", "work/a/in", "--in", "2h").exits(0);
    rig.gc("schedule", "work/a", "--in", "1h").exits(0);

    rig.gc("sweep", "work", "--older-than=700d", "--headroom=0.5", "--min-age=0s").exits(0);

    assertThat(rig.names("work")).isEmpty();
    assertThat(rig.gc("pending").out()).doesNotContain("a/in");
  }

  @Test
  void aParentWaitsForARenamedDirectoryUntilThatIsScheduledAgain() throws Exception {
    rig.file("work/a/in/result", "x");
    rig.gc("schedule", "work/a/in", "--in", "7d").exits(0);
    rig.gc("schedule", "work/a", "--in", "0s").exits(0);
    rig.sh("mv work/a/in work/a/new");

    assertThat(rig.gc("prune", "--within", "0s").out()).contains("scheduled");
    assertThat(rig.path("work/a/new/result")).exists();

    rig.gc("schedule", "work/a/new", "--in", "0s").exits(0);
    rig.gc("prune", "--within", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void aNegativeDelayIsDueNowAndAnEndlessOneIsNeverDue() throws Exception {
    GcScheduler gc = time.open();
    var never = gc.schedule(rig.guard(rig.sandbox("work/b")), Duration.ofSeconds(Long.MAX_VALUE));
    var now = gc.schedule(rig.sandbox("work/a"), Duration.ofSeconds(Long.MIN_VALUE));
    assertThat(await(now).outcome()).isEqualTo(Outcome.REMOVED);
    time.pass(ofDays(36_500), gc);
    assertThat(never).isNotDone();
  }

  @Test
  void theTimerWakesForADeadlineWithinItsInterval() throws Exception {
    GcScheduler gc =
        time.open(builder -> builder.clock(InstantSource.system()).interval(ofDays(1)));
    assertThat(await(gc.schedule(rig.sandbox("work/a"), Duration.ofMillis(200))).outcome())
        .isEqualTo(Outcome.REMOVED);
  }

  @Test
  void reschedulingReplacesTheDeadlineAndCancelsItsFuture() throws Exception {
    GcScheduler gc = time.open();
    var first = gc.schedule(rig.guard(rig.sandbox("work/a")), ofHours(1));
    var second = gc.schedule(rig.path("work/./a"), ofHours(3));
    time.pass(ofHours(2), gc);
    assertThat(first).isCancelled();
    assertThat(second).isNotDone();
    assertThat(gc.pending())
        .extracting(Deadline::due)
        .containsExactly(time.instant().plus(ofHours(1)));
  }

  @Test
  void anEarlierDeadlineThatIsSetThroughABindReplacesTheLaterOne() throws Exception {
    GcScheduler gc = time.open();
    var first = gc.schedule(rig.sandbox("work/a"), ofHours(3));
    rig.bind(rig.path("work"), "view");

    var second = gc.schedule(rig.path("view/a"), ofHours(1));
    time.pass(ofHours(2), gc);

    assertThat(first).isCancelled();
    assertThat(await(second).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(gc.pending()).isEmpty();
  }

  @Test
  void aDeadlineThatIsMovedThroughABindOutlastsThatBind() throws Exception {
    GcScheduler gc = time.open();
    var unused = gc.schedule(rig.sandbox("work/a"), ofHours(3));
    Path view = rig.bind(rig.path("work"), "view");

    unused = gc.schedule(view.resolve("a"), ofHours(1));
    Kernel.unmount(view, 0);
    time.pass(ofHours(2), gc);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void twoViewsOfOneDirectoryThatAreScheduledTogetherBothGetTheirAnswer() throws Exception {
    GcScheduler gc = time.open();
    Path view = rig.bind(rig.dir("work"), "view");
    // There are many, so that workers judge both views of one directory at the same time.
    List<BytePath> paths = new ArrayList<>();
    for (int i = 0; i < 30; i++) {
      paths.add(BytePath.of(rig.dir("work/" + i)));
      paths.add(BytePath.of(view.resolve("" + i)));
    }

    var futures = gc.schedule(paths, ofHours(1));
    time.pass(ofHours(2), gc);

    assertThat(gc.pending()).isEmpty();
    for (var future : futures) {
      assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);
    }
  }

  @Test
  void theWindowOfAPruneIncludesItsEnd() throws Exception {
    GcScheduler gc = time.open();
    var edge = gc.schedule(rig.sandbox("work/edge"), ofHours(1));
    var beyond = gc.schedule(rig.guard(rig.sandbox("work/beyond")), ofHours(1).plusNanos(1));
    assertThat(await(gc.prune(ofHours(1))).results()).containsExactly(await(edge));
    assertThat(rig.names("work")).containsExactly("beyond");
    assertThat(beyond).isNotDone();
  }

  @Test
  void aPruneThatHasToWaitSparesWhatIsScheduledAfterIt() throws Exception {
    Checkpoint checkpoint = new Checkpoint(1);
    GcScheduler gc = time.open(builder -> builder.veto(checkpoint));
    var slow = gc.schedule(rig.sandbox("work/slow"), ZERO);
    checkpoint.awaitArrival();
    var prune = gc.prune(ofHours(2));
    var later = gc.schedule(rig.guard(rig.sandbox("work/later")), ofHours(1));
    checkpoint.open();
    await(slow);
    assertThat(await(prune).results()).isEmpty();
    assertThat(later).isNotDone();
  }

  @Test
  void deadlinesSurviveARestartAndTheListenerHearsOfThem() throws Exception {
    try (GcScheduler first = time.open()) {
      var unused = first.schedule(rig.sandbox("work/a"), ofHours(1));
      unused = first.schedule(rig.guard(rig.sandbox("work/b")), ofHours(3));
    }
    time.move(ofHours(2));
    CompletableFuture<Result> heard = new CompletableFuture<>();
    GcScheduler second = time.open(builder -> builder.listener(heard::complete));
    assertThat(await(heard).path()).isEqualTo(BytePath.of(rig.path("work/a")));
    assertThat(rig.names("work")).containsExactly("b");
    assertThat(Schedulers.pendingNames(second)).containsExactly("b");
  }

  @Test
  void theBackOffStartsAtTheIntervalAndDoublesUpToAnHour() throws Exception {
    AtomicBoolean live = new AtomicBoolean(true);
    GcScheduler gc = time.open(builder -> builder.interval(ofMinutes(10)).veto(path -> live.get()));
    var future = gc.schedule(rig.sandbox("work/a"), ofHours(1));
    int attempts = 0;
    for (int minutes : new int[] {60, 10, 20, 40, 60, 60}) {
      time.pass(ofMinutes(minutes - 1), gc);
      assertThat(gc.pending()).extracting(Deadline::attempts).containsExactly(attempts);
      time.pass(ofMinutes(1), gc);
      assertThat(gc.pending())
          .extracting(Deadline::attempts, Deadline::reason)
          .containsExactly(tuple(++attempts, Reason.LIVE));
    }
    live.set(false);
    await(gc.prune(ZERO));
    assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);
    assertThat(rig.gc("history", "--json").rows("history"))
        .extracting(row -> row.get("outcome"))
        .containsExactly("kept", "removed");
  }

  @Test
  void aSlowAttemptDoesNotMakeItsRetryMissTheNextRound() throws Exception {
    Checkpoint checkpoint = new Checkpoint(1);
    GcScheduler gc = time.open(builder -> builder.veto(checkpoint.negate()));
    var unused = gc.schedule(rig.sandbox("work/a"), ofHours(1));
    time.move(ofHours(1));
    var round = gc.collectDue();
    checkpoint.awaitArrival();
    time.move(Duration.ofSeconds(1));
    checkpoint.open();
    await(round);
    time.pass(Duration.ofSeconds(59), gc);
    assertThat(gc.pending()).extracting(Deadline::attempts).containsExactly(2);
  }

  @Test
  void aClockThatJumpsEitherWayLosesNoEntry() throws Exception {
    AtomicBoolean live = new AtomicBoolean(true);
    GcScheduler gc = time.open(builder -> builder.veto(path -> live.get()));
    var future = gc.schedule(rig.sandbox("work/a"), ofHours(1));
    time.pass(ofDays(-20_000), gc);
    assertThat(gc.pending()).extracting(Deadline::attempts).containsExactly(0);
    time.pass(ofDays(30_000), gc);
    assertThat(gc.pending()).extracting(Deadline::attempts).containsExactly(1);

    // The retry now lies decades ahead.
    live.set(false);
    time.pass(ofDays(-9_999), gc);
    assertThat(await(future).outcome()).isEqualTo(Outcome.REMOVED);
  }

  @Test
  void aVetoThatThrowsKeepsTheTree() throws Exception {
    CompletableFuture<Result> heard = new CompletableFuture<>();
    GcScheduler gc =
        time.open(
            builder ->
                builder
                    .listener(heard::complete)
                    .veto(
                        path -> {
                          throw new IllegalStateException("no registry");
                        }));
    var future = gc.schedule(rig.guard(rig.sandbox("work/a")), ZERO);
    assertThat(await(heard).reason()).isEqualTo(Reason.LIVE);
    assertThat(await(heard).detail()).contains("no registry");
    assertThat(future).isNotDone();
  }

  @Test
  void theStateDirectoryAndAWatchedDirectoryCannotBeScheduled() throws Exception {
    Path work = rig.guard(rig.sandbox("work"));
    GcScheduler gc = time.open(builder -> builder.watermarks(work, 1, 1, ZERO));
    for (Path path : List.of(rig.path("state"), work, rig.path("work/.."))) {
      assertThatThrownBy(() -> gc.schedule(path, ofDays(1)).cancel(false))
          .isInstanceOf(RefusedException.class);
    }
    assertThat(gc.pending()).isEmpty();
  }

  @Test
  void theBuilderRejectsABadValueAtOnce() {
    Path work = rig.path("work");
    List<UnaryOperator<GcScheduler.Builder>> mistakes =
        List.of(
            builder -> builder.interval(ZERO),
            builder -> builder.options(Options.builder().force(true).build()),
            builder -> builder.headroom(work, ofDays(7), Double.NaN),
            builder -> builder.headroom(work, Duration.ofSeconds(Long.MAX_VALUE), 0.1),
            builder -> builder.watermarks(work, 0.6, 0.5, ofDays(-1)),
            builder -> builder.watermarks(work, 0.5, 0.6, ZERO));
    for (var mistake : mistakes) {
      assertThatThrownBy(() -> mistake.apply(SandboxGc.scheduler().partialView(true)))
          .isInstanceOf(IllegalArgumentException.class);
    }
  }

  @Test
  void aDeadlineThatHasTwoPathsIsBroughtForward() throws Exception {
    Path work = rig.tmpfs("work", "size=1m,nr_inodes=100");
    GcScheduler gc = time.open(builder -> builder.headroom(work, Duration.ofDays(1), 1));
    var unused = gc.schedule(rig.sandbox("work/a"), ofHours(3));
    unused = gc.schedule(rig.bind(work, "view").resolve("a"), ofHours(2));

    await(gc.collectDue());

    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/second/sandbox", "work/second"})
  void aDeadlineIsNotMovedThroughABindThatNowShowsAnotherJob(String made) throws Exception {
    GcScheduler gc = time.open();
    Path first = rig.guard(rig.sandbox("work/first/sandbox"));
    rig.dir(made);
    Path slot = rig.bind(first.getParent(), "slot");
    var unused = gc.schedule(first, ofHours(7));
    unused = gc.schedule(slot.resolve("sandbox"), ofHours(7));
    Kernel.unmount(slot, 0);
    rig.bind(rig.path("work/second"), "slot");

    unused = gc.schedule(slot.resolve("sandbox"), ofHours(1));
    time.pass(ofHours(2), gc);

    assertThat(rig.names("work/second")).isEmpty();
    assertThat(gc.pending()).extracting(Deadline::path).contains(BytePath.of(first));
  }
}
