package sandboxgc.internal.watchdog;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Tables;

@Timeout(60)
class WorkersTest {
  private static final Duration SHORT = Duration.ofMillis(300);
  private static final Duration LONG = Duration.ofHours(1);

  private final Host host = mock();
  private final Semaphore hang = new Semaphore(0);

  private Workers workers(int threads, Duration timeout) {
    when(host.mountTable()).thenReturn(Tables.of("2 1 2 / /nfs - nfs4"));
    when(host.mounts()).thenReturn(mock(Mounts.class));
    return new Workers(new HungMounts(host), threads, threads, timeout);
  }

  private static String told(StepResult<String> stepResult) {
    return stepResult.orElse(obstacle -> obstacle.reason() + ": " + obstacle.detail());
  }

  private String visit(String path, Heartbeat heartbeat) {
    heartbeat.inside("list", BytePath.of(path));
    if (path.startsWith("/nfs")) {
      hang.acquireUninterruptibly();
    }

    return path;
  }

  @AfterEach
  void wakeTheStuck() {
    hang.release(1000);
  }

  @Test
  void aStuckStepTimesOutAndANewWorkerTakesTheNext() {
    assertThat(workers(1, SHORT).map(List.of("/nfs/a", "/b"), this::visit))
        .map(WorkersTest::told)
        .satisfiesExactly(
            first -> assertThat(first).startsWith("timeout").endsWith("list /nfs/a"),
            second -> assertThat(second).isEqualTo("/b"));
  }

  @Test
  void oneHungMountCostsOnlyAFewThreads() {
    assertThat(workers(1, SHORT).map(Collections.nCopies(500, "/nfs/a"), this::visit))
        .map(WorkersTest::told)
        .allMatch(text -> text.startsWith("timeout"));
    assertThat(hang.getQueueLength()).isEqualTo(3);
  }

  @Test
  void aNewMountInPlaceOfAHungOneIsTriedAgain() throws Exception {
    Workers workers = workers(3, SHORT);
    workers.map(Collections.nCopies(3, "/nfs/a"), this::visit);
    Workers.Call<String> look =
        heartbeat -> {
          heartbeat.inside("list", BytePath.of("/nfs/a"));
          return "listed";
        };
    assertThat(told(workers.call(look))).contains("has stopped answering");

    when(host.mountTable()).thenReturn(Tables.of("2 1 3 / /nfs - nfs4"));
    while (!told(workers.call(look)).equals("listed")) {
      Thread.sleep(10);
    }
    assertThat(hang.getQueueLength()).isEqualTo(3);
  }

  @Test
  void aWorkerThatWakesUpLateIsStoppedAtItsNextBeat() throws Exception {
    CompletableFuture<Void> late = new CompletableFuture<>();
    workers(1, SHORT)
        .call(
            heartbeat -> {
              hang.acquireUninterruptibly();
              try {
                heartbeat.beat();
                return late.complete(null);
              } catch (CancellationException stopped) {
                return late.completeExceptionally(new IllegalStateException("stopped"));
              }
            });
    hang.release();
    assertThatThrownBy(late::join).hasRootCauseMessage("stopped");
  }

  @Test
  void aStepThatMakesProgressOutlastsTheTimeout() {
    assertThat(
            told(
                workers(1, SHORT)
                    .call(
                        heartbeat -> {
                          heartbeat.sleep(SHORT.multipliedBy(3).toNanos());
                          return "done";
                        })))
        .isEqualTo("done");
  }

  @Test
  void anInterruptEndsStuckAndWaitingStepsAndIsKept() {
    Thread caller = Thread.currentThread();
    List<StepResult<String>> stepResults =
        workers(1, LONG)
            .map(
                List.of("/nfs/a", "/b"),
                (path, heartbeat) -> {
                  caller.interrupt();
                  return visit(path, heartbeat);
                });
    assertThat(Thread.interrupted()).isTrue();
    assertThat(stepResults).map(WorkersTest::told).allMatch(text -> text.startsWith("interrupted"));
  }

  @Test
  void aBugInOneStepFailsThatStepAlone() {
    assertThat(workers(2, LONG).map(List.of("", "ab"), (text, heartbeat) -> text.substring(1)))
        .map(WorkersTest::told)
        .satisfiesExactly(
            first -> assertThat(first).startsWith("io: internal error"),
            second -> assertThat(second).isEqualTo("b"));
  }

  @Test
  void aSpareWorkerCanBeRecruited() {
    assertThat(
            told(
                workers(2, LONG)
                    .call(
                        heartbeat -> {
                          CompletableFuture<String> help = new CompletableFuture<>();
                          heartbeat.askForHelp(other -> help.complete("helped"));
                          return help.join();
                        })))
        .isEqualTo("helped");
  }

  @ParameterizedTest
  @CsvSource({"ENOENT, 1, seen", "ENOENT, 2, io: cannot list", "EIO, 1, io: cannot list"})
  void aLookIsRepeatedOnceIfSomethingVanishedUnderIt(Errno errno, int failures, String stepResult) {
    AtomicInteger looks = new AtomicInteger();
    Workers.Step<String, String> look =
        (path, heartbeat) -> {
          if (looks.getAndIncrement() < failures) {
            throw new SystemException("list", path, errno);
          }
          return "seen";
        };
    assertThat(told(workers(1, LONG).inspect(List.of("/a"), look).get(0))).startsWith(stepResult);
  }

  @Test
  void slowStepsGetMoreWorkersButNoMoreThanTheMost() {
    workers(1, LONG);
    CountDownLatch six = new CountDownLatch(6);
    AtomicInteger underWay = new AtomicInteger();

    List<StepResult<Integer>> atOnce =
        new Workers(new HungMounts(host), 2, 6, LONG)
            .map(
                Collections.nCopies(30, BytePath.of("/local")),
                (path, heartbeat) -> {
                  int running = underWay.incrementAndGet();
                  six.countDown();
                  do {
                    LockSupport.parkNanos(1_000_000);
                    heartbeat.inside("list", path);
                  } while (six.getCount() > 0);
                  underWay.decrementAndGet();
                  return running;
                });

    assertThat(atOnce).map(StepResult::orRefuse).contains(6).allMatch(running -> running <= 6);
  }
}
