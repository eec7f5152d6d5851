package sandboxgc.it;

import static java.time.Duration.ofDays;
import static java.time.Duration.ofHours;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** The commands for a person: status, explain, doctor and the question before a sweep. */
class InspectionTest {
  @RegisterExtension final Rig rig = Rig.warm();

  @BeforeEach
  void makeSandboxes() throws Exception {
    rig.dir("work/old/data");
    rig.age(rig.sandbox("work/old"), ofDays(8));
    rig.bind(rig.volume("v"), "work/old/data");
    rig.guard(rig.age(rig.sandbox("work/busy"), ofDays(9)));
    rig.holder("cd work/busy");
    rig.guard(rig.age(rig.sandbox("work/young"), ofDays(2)));
    rig.environment.put("SANDBOX_GC_OLDER_THAN", "7d");
  }

  private Process sweepOnTerminal(String more) throws Exception {
    Needs.program("script");
    rig.sh("rm -f keys; mkfifo keys");
    Process terminal =
        rig.start(
            List.of(
                "sh",
                "-c",
                "script -qec \"stty cols 80; $0 sweep work " + more + "\" /dev/null 0<>keys",
                Installation.launcher().toString()));
    Rig.until(() -> !terminal.isAlive() || rig.output(terminal, "out").contains("[y/N]"));
    assertThat(rig.output(terminal, "out"))
        .containsPattern(
            "(?s)kept .*would-remove +[^\\n]*old +16.0 KiB.*Remove 1 sandbox and free 16.0 KiB\\?");
    return terminal;
  }

  @Test
  void statusShowsVerdictsMountsTrashAndHoldersAndChangesNothing() throws Exception {
    rig.guardMount(rig.guard(rig.path("work/old")).resolve("data"));
    rig.guard(rig.sandbox("work/.gc-trash-af63dc4c8601ec8c-5be1f0a27c93d846"));

    assertThat(rig.gc("status", "work").exits(0).out().replaceAll(" +", " "))
        .contains(
            "disk [",
            "inodes [",
            "1d to 3d 1",
            "7d to 30d 2",
            "would-remove 1",
            "kept (young) 1",
            "dangling 1 mount",
            "old/data",
            "trash 1 directory",
            "overdue busy (in-use): pid");
  }

  @Test
  void explainGivesTheRuleTheFactsAndTheTime() throws Exception {
    Run young = rig.gc("explain", "--json", "--root", "work", "work/young/stdout").exits(0);

    assertThat(young.json("sandbox")).isEqualTo(rig.path("work/young").toString());
    assertThat(young.json("rule")).asString().contains("older-than 7d");
    assertThat(Instant.parse((String) young.json("goes_at")))
        .isBetween(Instant.now().plus(ofHours(119)), Instant.now().plus(ofHours(120)));
    assertThat(rig.gc("explain", "work/busy").exits(0).out()).contains("in-use", "(sleep)");
    assertThat(rig.gc("explain", "work/old").exits(0).out())
        .contains("at the next sweep", "is a guess", "--root")
        .doesNotContain("dry-run", "--trust-mtime");
    rig.environment.remove("SANDBOX_GC_TRUST_MTIME");
    assertThat(rig.gc("explain", "work/old").exits(0).out()).contains("young", "--trust-mtime");
    assertThat(rig.path("work/old/data/db/table")).exists();
  }

  @Test
  void whatOnlyLooksSaysWhenDryRunKeepsEverything() throws Exception {
    rig.file("gc.toml", "[[root]]\npath = '%s'\ndry-run = true\n".formatted(rig.path("work")));
    rig.sh("chmod 644 gc.toml");

    assertThat(rig.gc("explain", "--config", "gc.toml", "work/old").exits(0).out())
        .contains("not while dry-run is set")
        .doesNotContain("a guess");
    assertThat(rig.gc("status", "--config", "gc.toml").exits(0).out()).contains("dry-run is set");
    assertThat(rig.gc("du", "--config", "gc.toml").exits(0).out()).contains("dry-run is set");
  }

  @Test
  void aSweepThatEndsDuringStatusIsInThePast() throws Exception {
    String slow =
        "cd " + rig.dir("gate") + "; touch asked; until [ -e go ]; do sleep 0.1; done; echo old";
    Process status = rig.start(rig.command("status", "work", "--live-command", slow));
    Rig.until(() -> Files.exists(rig.path("gate/asked")));
    rig.gc("sweep", "work", "--older-than", "99d").exits(0);
    rig.file("gate/go", "");

    assertThat(rig.finish(status).exits(0).out()).containsPattern("last sweep +\\w+ ago");
  }

  @Test
  void withoutAPolicyNothingIsCalledYoung() throws Exception {
    rig.environment.remove("SANDBOX_GC_OLDER_THAN");

    assertThat(rig.gc("status", "work").exits(0).out())
        .contains("no policy is set", "kept (no policy)")
        .doesNotContain("(young)");
    assertThat(rig.gc("du", "work").exits(0).out())
        .contains("no policy is set")
        .doesNotContain(" young ");
  }

  @Test
  void explainKnowsThatASweepFinishesAHalfRemovedSandbox() throws Exception {
    Path trash = rig.guard(rig.sandbox("work/.gc-trash-af63dc4c8601ec8c-5be1f0a27c93d846"));

    Run run = rig.gc("explain", "--json", "work/a").exits(0);

    assertThat(run.json("path")).isEqualTo(rig.path("work/a").toString());
    assertThat(run.json("sandbox")).isEqualTo(trash.toString());
    assertThat(run.json("outcome")).isEqualTo("would-remove");
  }

  @Test
  void doctorDoesNotGuessThatABrokenConfigurationLacksPartialView() throws Exception {
    rig.file("gc.toml", "partial-view = true\nexclde = 'a'\n");

    assertThat(rig.gc("doctor", "--json", "--config", "gc.toml").exits(1).rows("checks"))
        .filteredOn(check -> "fail".equals(check.get("status")))
        .singleElement()
        .asString()
        .contains("name=config");
  }

  @Test
  void doctorNamesEachProblemWithItsFix() throws Exception {
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    String root = "[[root]]\npath = '%s'\npartial-view = true\n";
    rig.file(
        "gc.toml",
        root.formatted(rig.path("work"))
            + "dry-run = true\n"
            + root.formatted(rig.path("missing")));
    rig.sh("chmod 644 gc.toml; touch work/.gc-pause");

    Run run = rig.gc("doctor", "--json", "--config", "gc.toml").exits(1);

    assertThat(run.rows("checks"))
        .filteredOn(check -> "fail".equals(check.get("status")))
        .singleElement()
        .asString()
        .contains("missing", "fix=correct");
    assertThat(run.out()).contains("dry-run is set", ".gc-pause exists");
  }

  @Test
  void aDeclinedSweepPrintsItsPlanAsTheJsonOfADryRun() throws Exception {
    rig.guard(rig.path("work"));
    Process declined = sweepOnTerminal("--json >result");
    rig.sh("echo n >keys");
    rig.finish(declined).exits(0);

    assertThat(rig.path("result")).content().contains("\"dry_run\":true", "\"would_remove\":1");
  }

  @Test
  void onATerminalOnlyWhatWasShownAndConfirmedGoes() throws Exception {
    Process declined = sweepOnTerminal("");
    rig.sh("echo >keys");
    rig.finish(declined).exits(0);
    assertThat(rig.names("work")).contains("old");

    Process confirmed = sweepOnTerminal("");
    rig.age(rig.sandbox("work/unseen"), ofDays(8));
    rig.sh("echo y >keys");
    String screen = rig.finish(confirmed).exits(0).out();
    assertThat(screen.substring(screen.indexOf("[y/N]")))
        .contains("old", "unseen")
        .doesNotContain("busy", "young");
    assertThat(rig.names("work")).containsExactly("busy", "unseen", "young");
  }

  @Test
  void aSweepAsksAlsoIfItsFirstTableIsOnTrial() throws Exception {
    String table = "[[root]]\npath = '" + rig.path("work") + "'\nolder-than = '7d'\n";
    rig.file("tables.toml", table + "match = 'young'\ndry-run = true\n" + table);

    Process declined = sweepOnTerminal("--config tables.toml");
    rig.sh("echo >keys");
    rig.finish(declined).exits(0);
    assertThat(rig.names("work")).contains("old");
  }

  @Test
  void theSweepThatDuAdvisesFreesWhatIsSetAside() throws Exception {
    rig.gc("sweep", "work", "--grace", "1d").exits(0);

    assertThat(rig.gc("du", "work").exits(0).out())
        .contains("sweep with the same ROOT and flags, and --grace 0s");
    rig.gc("sweep", "work", "--grace", "0s").exits(0);
    assertThat(rig.names("work")).containsExactly("busy", "young");
  }

  @Test
  void explainDoesNotWaitForAMarkThatTheDiskHasPassed() throws Exception {
    rig.tmpfs("disk", "size=4m");
    for (int days = 1; days <= 3; days++) {
      rig.file("disk/" + days + "/data", "x".repeat(1 << 20));
      rig.age(rig.path("disk/" + days), Duration.ofDays(days));
    }
    Path config =
        rig.file(
            "gc.toml", "[[root]]\npath = '" + rig.path("disk") + "'\nhigh = '70%'\nlow = '60%'");

    assertThat(rig.gc("explain", "disk/1", "--config", config).exits(0).out())
        .contains("if the disk is still above 60%");
  }

  @Test
  void explainIgnoresTheDeadlineOfAnEarlierDirectoryOfThatName() throws Exception {
    rig.environment.remove("SANDBOX_GC_OLDER_THAN");
    for (String delay : List.of("0s", "1h")) {
      Path reused = rig.sandbox("jobs/" + delay);
      rig.gc("schedule", reused, "--in", delay).exits(0);
      rig.sh("mv " + reused + " " + reused + ".old; mkdir " + reused);

      Run why = rig.gc("explain", "--json", reused).exits(0);
      assertThat(why.json("reason")).isEqualTo("excluded");
      assertThat(why.json("goes_at")).isNull();
    }
  }

  @Test
  void explainKnowsThatADeadlineWaitsForALaterOneInsideAndForAPin() throws Exception {
    rig.environment.remove("SANDBOX_GC_OLDER_THAN");
    Path inner = rig.sandbox("jobs/outer/inner");
    rig.gc("schedule", inner.getParent(), "--in", "1h").exits(0);
    Object due = rig.gc("schedule", "--json", inner, "--in", "7d").row("pending", inner).get("due");
    for (Path path : List.of(inner, inner.getParent())) {
      assertThat(rig.gc("explain", "--json", path).json("goes_at")).isEqualTo(due);
    }

    rig.gc("pin", inner).exits(0);
    Run why = rig.gc("explain", "--json", inner);
    assertThat(why.json("reason")).isEqualTo("pinned");
    assertThat(why.json("goes_at")).isNull();
  }

  @Test
  void duAndExplainShowWhatAPurgeOfFilesWouldDo() throws Exception {
    rig.file("files/user/new", "new");
    Path old = rig.age(rig.file("files/user/old", "old"), ofDays(8));
    Path loose = rig.age(rig.file("files/loose", "old"), ofDays(8));
    rig.environment.put("SANDBOX_GC_UNIT", "file");
    Object freed = rig.gc("sweep", "-n", "--json", "files").json("totals", "bytes");

    Run du = rig.gc("du", "--json", "files").exits(0);
    assertThat(du.json("reclaimable_bytes")).isEqualTo(freed).hasToString("8192");
    assertThat(du.row("sandboxes", loose)).containsEntry("outcome", "would-remove");
    assertThat(du.row("sandboxes", old.getParent())).containsEntry("outcome", "kept");

    rig.environment.put("SANDBOX_GC_DRY_RUN", "true");
    assertThat(rig.gc("explain", "--json", "--root", "files", old).json("when"))
        .asString()
        .contains("dry-run");
  }

  @Test
  void duCountsALooseFileWithTwoNamesOnce() throws Exception {
    rig.sh("head -c 65536 /dev/urandom >work/one; ln work/one work/two");
    assertThat(rig.gc("du", "--json", "work").rows("loose"))
        .extracting(row -> String.valueOf(row.get("bytes")))
        .containsExactly("32768", "32768");
  }

  @Test
  void doctorFindsDamageInTheHistory() throws Exception {
    rig.gc("schedule", "work/young", "--in", "1d").exits(0);
    Path ledger = rig.path("state/ledger.db");
    long page;
    try (Connection sql = DriverManager.getConnection("jdbc:sqlite:" + ledger);
        Statement query = sql.createStatement();
        ResultSet row =
            query.executeQuery("SELECT rootpage FROM sqlite_master WHERE name = 'history'")) {
      page = row.getLong(1);
    }
    rig.sh("dd if=/dev/zero of=" + ledger + " bs=4096 count=1 conv=notrunc seek=" + (page - 1));

    assertThat(rig.gc("doctor").out()).containsPattern("fail +ledger .*damaged");
  }
}
