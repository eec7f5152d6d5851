package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;

/** A kill at any moment is safe, and two collectors may run at once. */
class InterruptionTest {
  @RegisterExtension final Rig rig = new Rig();
  private final Rm rm = new Rm(rig);

  @ParameterizedTest
  @CsvSource({
    "echo >>job/log, echo >>log, --trust-mtime",
    "touch -a job/log, cat log, --trust-mtime --age-by=access"
  })
  void aCommandThatWasStoppedDoesNotMakeItsSandboxOlder(String use, String command, String flags)
      throws Exception {
    rig.age(rig.file("work/job/log", "old").getParent(), Duration.ofDays(30));
    rig.sh("cd work; " + use + "; sleep 0.05");
    Process run =
        rig.start(
            rig.command(
                "sweep",
                "work",
                "--older-than=0s",
                "--before-delete=" + command + "; touch ../began; sleep 60"));
    Rig.until(() -> Files.exists(rig.path("work/began")));
    run.destroy();
    run.waitFor();

    rig.gc((Object[]) ("sweep work --older-than=7d " + flags).split(" ", -1)).exits(0);

    assertThat(rig.path("work/job/log")).exists();
  }

  @Test
  void aCompanionThatIsRescuedWhileItsTrashWaitsIsNotEmptied() throws Exception {
    rig.sandbox("work/a", 60);
    rig.sandbox("work/a@tmp");
    Process run =
        rig.start(rig.command("sweep", "work", "--older-than=0s", "--companion=@tmp", "--rate=20"));
    Rig.until(
        () -> rig.names("work").stream().filter(name -> name.startsWith(".gc-trash")).count() == 2);

    rig.sh("mv $(ls -d work/.gc-trash-* | grep -v af63dc4c8601ec8c) rescued");
    rig.guard(rig.path("rescued"));

    rig.finish(run).exits(1);
  }

  @Test
  void aCommandThatWasStoppedDoesNotMakeItsSandboxTheNewest() throws Exception {
    rig.trustMtime();
    rig.age(rig.sandbox("work/old"), Duration.ofDays(9));
    rig.guard(rig.age(rig.sandbox("work/new"), Duration.ofDays(3)));
    Process run =
        rig.start(
            rig.command(
                "sweep",
                "work",
                "--older-than=1d",
                "--keep-newest=1",
                "--before-delete=touch log; sleep 60"));
    Rig.until(() -> Files.exists(rig.path("work/old/log")));
    run.destroy();
    run.waitFor();

    rig.gc("sweep", "work", "--older-than=1d", "--keep-newest=1").exits(0);

    assertThat(rig.names("work")).containsExactly("new");
  }

  @ParameterizedTest
  @CsvSource({
    "--keep-newest=1 --older-than=1d, false",
    "--keep-newest=1 --older-than=1d, true",
    "--max-count=1, false"
  })
  void aDeletionInPlaceThatFailedDoesNotMakeItsSandboxTheNewest(String limit, boolean byHand)
      throws Exception {
    rig.trustMtime();
    rig.age(rig.sandbox("work/old"), Duration.ofDays(9));
    rig.guard(rig.age(rig.sandbox("work/new"), Duration.ofDays(3)));
    Object[] sweep = ("sweep work " + limit).split(" ", -1);
    rig.sh("chattr +i work/old");
    (byHand ? rig.gc("rm", "work/old") : rig.gc(sweep)).exits(1);
    rig.sh("chattr -i work/old");

    rig.gc(sweep).exits(0);

    assertThat(rig.names("work")).containsExactly("new");
  }

  @Test
  void pruneCountsTheEntriesOfTheTrashThatItFinishes() throws Exception {
    rig.gc("schedule", rig.sandbox("work/a", 1000), "--in", "1h").exits(0);
    Process run = rig.start(rig.command("prune", "--within", "2h", "--rate", "20"));
    rm.awaitTrash("work");
    run.destroyForcibly().waitFor();

    Run again = rig.gc("prune", "--within", "2h", "--json").exits(0);

    assertThat((Long) again.json("totals", "entries")).isPositive();
  }

  @Test
  void theSameCommandFinishesWhatAKilledRunLeft() throws Exception {
    rig.sandbox("work/a", 1000);
    rig.bind(rig.volume("v"), "work/a/data");
    Process run = rm.with("--rate", "20").start("work/a");
    rm.awaitTrash("work");
    run.destroyForcibly().waitFor();
    rm.removes("work/a");
  }

  @ParameterizedTest
  @ValueSource(strings = {"umount2", "mount", "renameat2", "unlinkat"})
  void aKillAtAnyStepIsSafe(String call) throws Exception {
    Kernel.change(rig.tmpfs("host", ""), Kernel.SHARED);
    rig.guardMount(rig.bind(rig.volume("v"), "host/pts"));
    rig.sandbox("work/a");
    rig.bind(rig.path("host"), "work/a/dev", Kernel.REC);
    Needs.program("strace");
    rm.under("strace", "-f", "-qq", "-o", "/dev/null", "-e", "inject=" + call + ":signal=KILL")
        .run("work/a")
        .exits(137);
    rm.removes("work/a");
  }

  @Test
  void trashIsKeptWhileInUseAndTheTrashOfOtherSandboxesIsLeft() throws Exception {
    rig.guard(rig.sandbox("work/.gc-trash-0000000000000000-0000000000000000"));
    String trash = "work/.gc-trash-af63dc4c8601ec8c-0123456789abcdef";
    rig.bind(rig.volume("v"), trash + "/data");
    Process holder = rig.holder("cd " + trash);
    rm.leaves("work/a", "kept/in-use");
    holder.destroyForcibly().waitFor();
    rm.run("work/a").exits(0);
    assertThat(rig.names("work")).hasSize(1);
  }

  @Test
  void aNewSandboxUnderTheFreedNameIsLeftAlone() throws Exception {
    rig.sandbox("work/a", 100);
    Process run = rm.with("--rate", "100").start("work/a");
    rm.awaitTrash("work");
    rig.guard(rig.sandbox("work/a"));
    rig.finish(run).exits(0);
  }

  @ParameterizedTest
  @CsvSource({"INT, 130", "TERM, 143"})
  void aSignalStopsTheRunAndTheReportIsStillWritten(String signal, int code) throws Exception {
    rig.sandbox("work/a", 1000);
    rig.guard(rig.sandbox("work/b"));
    Process run =
        rm.under("env", "--default-signal")
            .with("--rate", "5", "--threads", "1")
            .start("work/a", "work/b");
    rm.awaitTrash("work");
    rig.sh("kill -" + signal + " " + run.pid());
    Run stopped = rig.finish(run).exits(code);
    assertThat(stopped.verdict(rig.path("work/a"))).isEqualTo("failed/interrupted");
    assertThat(stopped.verdict(rig.path("work/b"))).isEqualTo("kept/interrupted");
  }

  @Test
  void aSecondCollectorLeavesATreeToTheFirst() throws Exception {
    rig.sandbox("work/a", 1000);
    rm.with("--rate", "5").start("work/a");
    rm.awaitTrash("work");
    rm.leaves("work/a", "kept/locked");
  }

  @Test
  void twoCollectorsBetweenThemRemoveEverythingAndNothingFails() throws Exception {
    Path volume = rig.volume("v");
    String[] paths = IntStream.range(0, 200).mapToObj(i -> "work/" + i).toArray(String[]::new);
    for (String path : paths) {
      rig.sandbox(path);
      rig.bind(volume, path + "/data");
    }

    for (Process collector : List.of(rm.start(paths), rm.start(paths))) {
      Run run = rig.finish(collector);
      assertThat(run.rows("sandboxes"))
          .filteredOn(row -> row.get("reason") != null)
          .allMatch(row -> row.get("reason").equals("locked"));
    }

    assertThat(rig.names("work")).isEmpty();
  }
}
