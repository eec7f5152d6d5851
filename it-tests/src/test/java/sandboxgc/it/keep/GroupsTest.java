package sandboxgc.it.keep;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** {@code group-by}, {@code keep-newest}, and watermarks that are sizes. */
class GroupsTest {
  @RegisterExtension final Rig rig = Rig.warm();

  @BeforeEach
  void goByMtimes() {
    rig.trustMtime();
  }

  private Path sandbox(String name, int days, int mebibytes) throws Exception {
    Path sandbox = rig.sandbox("work/" + name);
    Files.write(sandbox.resolve("data"), new byte[mebibytes << 20]);
    return rig.age(sandbox, ofDays(days));
  }

  private Run sweep(String flags) throws Exception {
    return rig.gc((Object[]) ("sweep --json work " + flags).split(" ", -1));
  }

  @Test
  void whatTheCollectorChangesInOldBuildsDoesNotDisplaceTheNewest() throws Exception {
    sandbox("restored", 9, 0);
    sandbox("newest", 3, 0);
    sweep("--older-than 1d --keep-newest 1 --grace 1d").exits(0);
    rig.gc("restore", "work/restored").exits(0);
    sandbox("trimmed", 8, 0);
    rig.gc("schedule", "work/trimmed/d0", "--in", "0s").exits(0);
    rig.gc("prune", "--within", "0s").exits(0);

    sweep("--older-than 1d --keep-newest 1").exits(0);

    assertThat(rig.names("work")).containsExactly("newest", "restored", "trimmed");
  }

  @Test
  void aBusyProjectDoesNotPushOutAQuietOne() throws Exception {
    for (int days = 1; days <= 3; days++) {
      sandbox("busy/" + days, days, 0);
      sandbox("quiet/" + days, 100 + days, 0);
    }

    sweep("--match */* --group-by parent --max-count 2").exits(0);

    assertThat(rig.names("work/busy")).containsExactly("1", "2");
    assertThat(rig.names("work/quiet")).containsExactly("1", "2");
  }

  @Test
  void anOwnerWithinTheBudgetLosesNothing() throws Exception {
    sandbox("modest", 9, 2);
    for (int days = 1; days <= 3; days++) {
      Files.setAttribute(sandbox("greedy" + days, days, 2), "unix:uid", 1234);
    }

    sweep("--group-by owner --max-size 5M").exits(0);

    assertThat(rig.names("work")).containsExactly("greedy1", "greedy2", "modest");
  }

  @ParameterizedTest
  @CsvSource({
    "mkdir $n",
    "echo x >$n",
    "ln -s x $n",
    "mkdir $n; touch -d @1 $n; mount -t tmpfs none $n; touch -d @$((9999 - n)) $n/f"
  })
  void eachOwnerKeepsTheNewestWhateverItsType(String make) throws Exception {
    rig.sh(
        "mkdir -p work; cd work; for n in 1011 1012 2013 2014; do "
            + make
            + "; chown -h ${n%??}00 $n; touch -h -d \"${n#??} days ago\" $n; done");

    sweep("--unit entry --older-than 7d --group-by owner --keep-newest 1").exits(0);

    assertThat(rig.names("work")).containsExactly("1011", "2013");
  }

  @Test
  void theNewestIsFoundByItsFilesAndOutlivesAgeBudgetAndPlan() throws Exception {
    Path newest = sandbox("a", 50, 1);
    rig.age(newest.resolve("data"), ofDays(20));
    sandbox("b", 30, 1);
    sandbox("c", 40, 1);
    String policy = "--older-than 7d --max-size 1B --keep-newest 1";

    assertThat(sweep(policy + " --save-plan plan.json").verdict(newest)).isEqualTo("kept/newest");
    rig.gc("apply", "plan.json").exits(0);

    assertThat(rig.names("work")).containsExactly("a");
    assertThat(sweep(policy).exits(0).verdict(newest)).isEqualTo("kept/newest");
  }

  @Test
  void aDeadlineTakesTheNewestAndTheNextTakesItsPlace() throws Exception {
    rig.gc("schedule", sandbox("due", 10, 0), "--in", "0s").exits(0);
    sandbox("next", 20, 0);
    sandbox("last", 30, 0);

    sweep("--older-than 7d --keep-newest 1").exits(0);

    assertThat(rig.names("work")).containsExactly("next");
  }

  @Test
  void theNewestStaysInADirectoryWhoseDeadlineWaitsForIt() throws Exception {
    sandbox("project/first", 30, 0);
    rig.gc("schedule", "work/project", "--in", "0s").exits(0);
    Thread.sleep(20);
    sandbox("project/second", 20, 0);
    sandbox("project/third", 10, 0);

    sweep("--match */* --older-than 7d --keep-newest 1").exits(0);

    assertThat(rig.names("work/project")).containsExactly("third");
  }

  @Test
  void aCompanionWithoutItsMainDirectoryDisplacesNoBuild() throws Exception {
    rig.gc("schedule", sandbox("due", 10, 0), "--in", "0s").exits(0);
    sandbox("due@tmp", 10, 0);
    sandbox("next", 20, 0);
    sandbox("stray@tmp", 25, 0);
    sandbox("last", 30, 0);

    for (int run = 0; run < 2; run++) {
      sweep("--older-than 7d --keep-newest 1 --companion @tmp").exits(0);

      assertThat(rig.names("work")).containsExactly("due@tmp", "next");
    }
  }

  @Test
  void nothingYoungGoesForTheRoomThatSettingAsideTakes() throws Exception {
    rig.tmpfs("work", "nr_inodes=20");
    rig.sh(
        "cd work; for n in $(seq 9); do mkdir $n; echo >$n/f; touch -d \"$n days ago\" $n/f $n; done");
    String policy = "--older-than 156h --high 90% --low 85% --grace 1d";

    sweep(policy).exits(0);
    assertThat(rig.names("work")).contains("6").doesNotContain("7");
    sweep(policy).exits(0);
    assertThat(rig.names("work")).contains("6");
  }

  @Test
  void pressureStartsBelowMinFreeAndStopsAtTargetFree() throws Exception {
    rig.tmpfs("work", "size=20m");
    for (int days = 1; days <= 5; days++) {
      sandbox("d" + days, days, 3);
    }

    sweep("--min-free 4M --target-free 10M").exits(0);
    assertThat(rig.names("work")).hasSize(5);

    sweep("--min-free 6M --target-free 10M").exits(0);
    assertThat(rig.names("work")).containsExactly("d1", "d2", "d3");

    Run stuck = sweep("--min-free 19M --target-free 19M --keep-newest 1").exits(1);
    assertThat(rig.names("work")).containsExactly("d1");
    assertThat(stuck.out() + stuck.err()).contains("below the target-free of 19");
  }

  @ParameterizedTest
  @CsvSource({
    "--min-free 1G, min-free needs target-free",
    "--min-free 2G --target-free 1G, is above target-free",
    "--max-count 1 --keep-newest 2, keep-newest (2) is above max-count (1)",
    "--older-than 1d --group-by owner, group-by needs max-size",
    "--keep-newest 2, nothing says what goes"
  })
  void settingsThatMakeNoSenseAreRefused(String flags, String cause) throws Exception {
    sandbox("old", 30, 0);

    assertThat(sweep(flags).exits(2).err()).contains(cause);
    assertThat(rig.names("work")).containsExactly("old");
  }
}
