package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** What a sweep chooses by age, patterns, markers and budgets. */
class SweepTest {
  @RegisterExtension final Rig rig = new Rig();

  private Path aged(String name, int days) throws IOException {
    return rig.age(rig.sandbox("work/" + name), ofDays(days));
  }

  private List<String> command(String flags) throws Exception {
    return rig.command((Object[]) ("sweep --json work " + flags).strip().split(" ", 0));
  }

  private Run sweep(String flags) throws Exception {
    return rig.run(command(flags));
  }

  @Test
  void onlyWhatIsOldDeadAndUnprotectedGoes() throws Exception {
    rig.guardMount(rig.tmpfs("work", ""));
    rig.dir("work/old/data");
    Path old = aged("old", 8);
    rig.bind(rig.volume("v"), "work/old/data");
    Path young = rig.guard(aged("young", 1));
    Path appended = aged("appended", 30);
    rig.guard(rig.file("work/appended/d0/f1", "a new line").getParent());
    rig.file("work/pinned/.gc-keep", "");
    Path pinned = rig.guard(aged("pinned", 30));
    Path cache = rig.guard(aged("cache-1", 30));
    rig.file("work/holder/d0/model.ckpt", "");
    Path holder = rig.guard(aged("holder", 30));
    Path busy = rig.guard(aged("busy", 30));
    rig.holder("cd work/busy");
    rig.guard(aged(".hidden", 30));
    rig.guard(rig.age(rig.file("work/notes", "x"), ofDays(30)));
    Files.createSymbolicLink(rig.path("work/link"), rig.path("volumes/v"));

    Run run = sweep("--older-than 1weeks --exclude cache-*/ --exclude **/*.ckpt").exits(0);

    assertThat(run.verdict(old)).isEqualTo("removed");
    assertThat(run.verdict(young)).isEqualTo("kept/young");
    assertThat(run.verdict(appended)).isEqualTo("kept/young");
    assertThat(run.verdict(pinned)).isEqualTo("kept/pinned");
    assertThat(run.verdict(cache)).isEqualTo("kept/excluded");
    assertThat(run.verdict(holder)).isEqualTo("kept/excluded");
    assertThat(run.verdict(busy)).isEqualTo("kept/in-use");
    assertThat(rig.names("work")).contains("link").doesNotContain("old").hasSize(9);
  }

  @Test
  void anExcludeThatFitsTheNameOfTrashDoesNotKeepIt() throws Exception {
    String name = ".gc-trash-af63dc4c8601ec8c-5be1f0a27c93d846";
    Path trash = aged("team/" + name, 0);
    Path spared = rig.guard(aged("shared/" + name, 0));

    Run run = sweep("--older-than 7d --match */* --exclude **/.* --exclude shared").exits(0);

    assertThat(run.verdict(trash)).isEqualTo("removed");
    assertThat(run.verdict(spared)).isEqualTo("kept/excluded");
  }

  @Test
  void aDryRunCountsTheTrashOfADeadlineOnce() throws Exception {
    Path due = aged("a", 0);
    rig.gc("schedule", "work/a", "--in", "0s").exits(0);
    Path trash = Files.move(due, due.resolveSibling(".gc-trash-af63dc4c8601ec8c-5be1f0a27c93d846"));
    rig.file("gc.toml", "[[root]]\npath = '%s'\nolder-than = '7d'".formatted(rig.path("work")));

    Run run = rig.gc("sweep", "--config", "gc.toml", "--dry-run", "--json").exits(0);

    assertThat(run.verdict(trash)).isEqualTo("would-remove");
    assertThat(run.verdict(due)).isEqualTo("absent");
  }

  @Test
  void ageByDirLooksAtTheTopAlone() throws Exception {
    Path sandbox = aged("a", 30);
    rig.file("work/a/d0/f1", "a new line");

    assertThat(sweep("--older-than 7d --age-by dir").verdict(sandbox)).isEqualTo("removed");
  }

  @Test
  void workCopiedWithOldTimestampsIsYoung() throws Exception {
    Path copy = rig.guard(aged("a", 900));
    rig.environment.remove("SANDBOX_GC_TRUST_MTIME");

    assertThat(sweep("--older-than 7d --max-count 0").verdict(copy)).isEqualTo("kept/young");
  }

  @Test
  void discoveryEntersNoMountAndAMountedSandboxIsOnlyUnmounted() throws Exception {
    rig.age(rig.sandbox("home/thesis").getParent(), ofDays(900));
    rig.guardMount(rig.bind(rig.guard(rig.path("home")), "work/mounted"));
    rig.bind(rig.age(rig.volume("v"), ofDays(30)), "work/team/bound");
    aged("team/job", 30);

    sweep("--older-than 7d --match */*").exits(0);

    assertThat(rig.names("work/team")).isEmpty();
  }

  @Test
  void anUnsafeSweepIsRefused() throws Exception {
    rig.guard(aged("a", 900));

    assertThat(sweep("").exits(2).err()).contains("nothing says what goes");
    assertThat(sweep("--older-than 7 --match /a").exits(2).err()).contains("unit", "absolute");
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    assertThat(sweep("--older-than 7d").exits(2).err()).contains("--partial-view");
  }

  @Test
  void aSystemDirectoryIsRefusedAsARoot() throws Exception {
    for (String root : List.of("/", "/var", "/usr/share")) {
      assertThat(rig.gc("sweep", "--dry-run", root, "--older-than", "7d").exits(2).err())
          .contains("protected");
    }
  }

  @Test
  void aPauseInTheRootOrTheStateDirectoryStopsAllButRm() throws Exception {
    Path sandbox = aged("a", 30);
    Path pause = rig.file("work/.gc-pause", "");

    assertThat(sweep("--older-than 7d").exits(0).verdict(sandbox)).isEqualTo("kept/paused");
    Files.move(pause, rig.dir("state").resolve(".gc-pause"));
    assertThat(sweep("--max-count 0").exits(0).verdict(sandbox)).isEqualTo("kept/paused");
    assertThat(rig.gc("rm", "--json", sandbox).verdict(sandbox)).isEqualTo("removed");
  }

  @Test
  void aJobsOwnMarkersDoNotCount() throws Exception {
    Needs.realRoot();
    rig.sh("mkdir -p work/a; touch work/.gc-pause; ln -s /etc/passwd work/a/.gc-keep");
    rig.sh("chown -h 65534 work/.gc-pause work/a/.gc-keep");
    Path sandbox = aged("a", 30);

    assertThat(sweep("--older-than 7d").verdict(sandbox)).isEqualTo("removed");
  }

  @Test
  void budgetsTakeTheOldestThatMayGo() throws Exception {
    for (int days = 0; days <= 5; days++) {
      rig.file("work/d" + days + "/blob", "x".repeat(1 << 20));
      aged("d" + days, days);
    }
    rig.holder("cd work/d5");

    sweep("--max-count 5").exits(0);
    assertThat(rig.names("work")).containsExactly("d0", "d1", "d2", "d3", "d5");
    sweep("--max-size 3.5M").exits(0);
    assertThat(rig.names("work")).containsExactly("d0", "d1", "d5");
    sweep("--max-count 0").exits(0);
    assertThat(rig.names("work")).containsExactly("d0", "d5");
  }

  @Test
  void maxRemovalsSparesTheYoungestAndCountsOnlyRemovals() throws Exception {
    aged("busy", 40);
    rig.holder("cd work/busy");
    aged("b", 30);
    aged("c", 20);
    Path spared = rig.guard(aged("a", 10));

    assertThat(sweep("--older-than 7d --max-removals 2").exits(0).verdict(spared))
        .isEqualTo("kept/limit");
    assertThat(rig.names("work")).containsExactly("a", "busy");
  }

  @Test
  void theNextSweepFinishesWhatAKilledOneLeft() throws Exception {
    rig.age(rig.sandbox("work/a", 500), ofDays(8));
    Process killed = rig.start(command("--older-than 7d --rate 10"));
    Rig.until(() -> !rig.names("work").contains("a"));
    killed.destroyForcibly().waitFor();
    assertThat(rig.names("work")).singleElement().asString().startsWith(".gc-trash-");

    sweep("--older-than 7d").exits(0);

    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void overlappingSweepsTogetherKeepToTheBudget() throws Exception {
    for (int days = 1; days <= 8; days++) {
      rig.age(rig.sandbox("work/d" + days, 50), ofDays(days));
    }
    List<Process> sweeps = new ArrayList<>();
    for (int i = 0; i < 3; i++) {
      sweeps.add(rig.start(command("--max-count 3 --rate 150")));
    }
    for (Process sweep : sweeps) {
      rig.finish(sweep).exits(0);
    }

    assertThat(rig.names("work")).containsExactly("d1", "d2", "d3");
  }

  @Test
  void aSandboxThatSomebodyElseRemovesCountsTowardsTheBudget() throws Exception {
    rig.age(rig.sandbox("work/first", 200), ofDays(3));
    Path second = aged("second", 2);
    rig.guard(aged("third", 1));
    Process sweep = rig.start(command("--max-count 1 --rate 100"));
    Rig.until(() -> !rig.names("work").contains("first"));
    Files.move(second, rig.path("moved"));

    rig.finish(sweep).exits(0);

    assertThat(rig.names("work")).containsExactly("third");
  }

  @Test
  void anotherProgramsLockOnTheRootOnlyDelaysASweep() throws Exception {
    Path sandbox = aged("a", 1);
    rig.holder("exec 9<work; flock 9");

    assertThat(sweep("--max-count 0 --timeout 2s").exits(0).verdict(sandbox)).isEqualTo("removed");
  }
}
