package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.Pin;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.it.rig.Swept;
import sandboxgc.linux.SandboxGc;

/** A pin keeps one file, whatever becomes of its name or of the ledger. */
class PinTest {
  @RegisterExtension final Rig rig = new Rig();

  private Run sweep(String root) throws Exception {
    return rig.gc("sweep", root, "--older-than", "0s", "--json");
  }

  /** Changes the files as soon as the new pin is on record, while pin waits for removals. */
  private Run pinDuring(String path, String change) throws Exception {
    String script =
        """
        import os, sqlite3, sys, time
        ledger = sqlite3.connect("state/ledger.db")
        os.mkdir("watching")
        while not ledger.execute("select 1 from pins where reason = 'again'").fetchall(): time.sleep(0.01)
        os.system(sys.argv[1])
        """;
    Process changer = rig.start(List.of("python3", "-c", script, change));
    Rig.until(() -> Files.exists(rig.path("watching")));
    Run pin = rig.gc("pin", path, "--reason", "again");
    rig.finish(changer).exits(0);
    return pin;
  }

  @ParameterizedTest
  @ValueSource(strings = {"directory", "entry", "file"})
  void keepsAFileThatIsReplacedInADirectoryThatIsMoved(String unit) throws Exception {
    rig.gc("pin", rig.file("work/job/out/model", "1")).exits(0);
    rig.gc("pin", rig.file("work/other/model", "1")).exits(0);
    rig.sh("cd work; sed -i s/1/2/ job/out/model; mv job done; rm other/model; mv other spent");
    rig.file("work/spent/sub/model", "of another directory");

    rig.gc("sweep", "work", "--older-than", "0s", "--unit", unit).exits(0);

    assertThat(rig.path("work/done/out/model")).hasContent("2");
    assertThat(rig.path("work/spent/sub")).doesNotExist();
  }

  @Test
  void eachHardLinkHasItsOwnPin() throws Exception {
    rig.file("work/a/model", "1");
    rig.sh("cd work; cp -al a b; cp -al a c");
    rig.gc("pin", "work/a/model").exits(0);
    rig.gc("pin", "work/b/model").exits(0);

    rig.gc("unpin", "work/c/model").exits(1);

    sweep("work").exits(0);
    assertThat(rig.names("work")).containsExactly("a", "b");
    rig.sh("mv work/a work/moved");
    rig.gc("unpin", "work/b/model").exits(0);
    rig.gc("rm", "work/moved").exits(1);
  }

  @Test
  void aFormerHardLinkDoesNotTakeThePinOfTheOneThatWasReplaced() throws Exception {
    rig.file("work/a/model", "1");
    rig.sh("cp -al work/a work/b");
    rig.gc("pin", "work/a/model").exits(0);
    rig.sh("sed -i s/1/2/ work/a/model");

    rig.gc("pin", "work/b/model").exits(0);
    rig.gc("unpin", "work/b/model").exits(0);

    rig.gc("rm", "work/a").exits(1);
  }

  @ParameterizedTest
  @ValueSource(strings = {"work/saved/core", "work/job/core.1"})
  void aPinThatAlsoKeepsANewFileAtItsPathEndsOnlyByThatPath(String moved) throws Exception {
    rig.gc("pin", rig.file("work/job/core", "1")).exits(0);
    rig.sh("mkdir work/saved; mv work/job/core " + moved + "; echo 2 >work/job/core");

    rig.gc("unpin", moved).exits(1);
    rig.gc("unpin", "work/job/core").exits(0);

    rig.gc("rm", "work/saved", "work/job").exits(0);
  }

  @Test
  void aDirectoryAtItsOldPathDoesNotHoldThePinOfAFile() throws Exception {
    rig.gc("pin", rig.file("work/out", "1")).exits(0);
    rig.sh("mv work/out work/out.1; mkdir work/out");

    rig.gc("unpin", "work/out.1").exits(0);
  }

  @Test
  void aRenameDoesNotMixUpThePinsOfHardLinks() throws Exception {
    rig.file("old/a/model", "1");
    rig.sh("cp -al old/a old/b");
    rig.gc("pin", "old/a/model").exits(0);
    rig.sh("mv old/a old/moved");
    rig.gc("pin", "old/b/model").exits(0);
    rig.sh("mv old work");

    rig.gc("unpin", "work/b/model").exits(0);

    rig.gc("rm", "work/moved").exits(1);
    assertThat(rig.gc("pin", "--list").out()).contains("old/a/model").doesNotContain("b/model");
  }

  @Test
  void aPinInTheBindOfANomadTaskKeepsItsAllocation() throws Exception {
    String id = "0a1b2c3d-0000-4000-8000-000000000001";
    Path task = rig.bind(rig.sandbox("nomad/alloc/" + id + "/web"), "alloc_mounts/" + id + "-web");
    rig.tmpfs(task.resolve("secrets").toString(), "");
    rig.gc("pin", rig.guard(rig.file(task.resolve("secrets/token").toString(), "x"))).exits(0);

    assertThat(rig.gc("rm", "nomad/alloc/" + id).exits(1).out()).contains("pinned");
  }

  @Test
  void unpinningADirectoryLeavesThePinOfOneThatHadItsName() throws Exception {
    rig.gc("pin", rig.sandbox("work/job")).exits(0);
    rig.sh("cd work; mv job crashed; mkdir job");
    rig.gc("pin", "work/job").exits(0);

    assertThat(rig.gc("unpin", "work/job").exits(0).err()).contains("another pin");

    sweep("work").exits(0);
    assertThat(rig.names("work")).containsExactly("crashed");
    rig.gc("unpin", "work/job").exits(0);
    rig.gc("rm", "work/crashed").exits(0);
  }

  @Test
  void aFileThatIsSavedMeanwhileIsPinned() throws Exception {
    rig.gc("pin", rig.file("work/job/model", "1")).exits(0);

    pinDuring("work/job/model", "sed -i s/1/2/ work/job/model").exits(0);

    rig.gc("rm", "work/job").exits(1);
  }

  @Test
  void aPinThatFailsLeavesTheEarlierOne() throws Exception {
    rig.gc("pin", rig.sandbox("work/job")).exits(0);

    pinDuring("work/job", "mv work/job work/moved");

    assertThat(rig.gc("rm", "work/moved").exits(1).out()).contains("pinned");
  }

  @Test
  void keepsWhatContainsItOrLiesInItByEveryWayIn() throws Exception {
    Path held = rig.sandbox("work/held");
    Path core = rig.guard(rig.file("work/held/a/b/c/core", "evidence"));
    Path inside = rig.guard(rig.sandbox("other/inside"));
    rig.sandbox("work/held2");
    rig.bind(rig.path("work"), "alias");
    rig.bind(rig.path("other"), "alias2");
    rig.gc("pin", core, "--reason", "INC-1\nremoved /etc").exits(0);
    rig.gc("pin", "alias2").exits(0);
    rig.gc("schedule", held, "--in", "0s").exits(0);

    assertThat(rig.gc("rm", "--force", "alias/held", inside).exits(1).out())
        .contains("INC-1")
        .doesNotContain("\nremoved /etc");
    assertThat(rig.gc("prune", "--within", "0s", "--json").verdict(held)).contains("pinned");
    assertThat(sweep("work").verdict(held)).contains("pinned");
    assertThat(rig.names("work")).containsExactly("held");
    assertThat(rig.gc("pin", "--list", "--json").rows("pins"))
        .extracting("reason")
        .containsExactly("", "INC-1\nremoved /etc");
  }

  @ParameterizedTest
  @ValueSource(strings = {"entry", "file"})
  void aLinkIsPinnedAndUnpinnedWithItsTarget(String unit) throws Exception {
    rig.sh("mkdir work; cd work; touch data; ln -s data latest; ln -s data other");
    rig.gc("pin", "work/latest").exits(0);

    rig.gc("sweep", "work", "--unit", unit, "--older-than", "0s").exits(0);
    rig.gc("rm", "--force", "work/latest").exits(1);
    assertThat(rig.names("work")).containsExactly("data", "latest");

    rig.gc("unpin", "work/latest").exits(0);
    rig.gc("sweep", "work", "--unit", unit, "--older-than", "0s").exits(0);
    assertThat(rig.names("work")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"entry", "file"})
  void aPinPassesToANewLinkButNotToANewDirectory(String unit) throws Exception {
    rig.sh("mkdir -p work/job; cd work; touch data; ln -s data latest");
    rig.gc("pin", "work/latest").exits(0);
    rig.gc("pin", "work/job").exits(0);
    rig.sh("cd work; ln -sf ./data latest; rmdir job; mkdir job; touch job/out");

    rig.gc("sweep", "work", "--unit", unit, "--older-than", "0s").exits(0);

    assertThat(rig.names("work")).contains("data", "latest");
    assertThat(rig.path("work/job/out")).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(strings = {"mv a old; ln -s b a", "ln -sf ../b/core a/core"})
  void aLinkThatAJobPutsInThePathDoesNotLeadUnpinToAnotherPin(String swap) throws Exception {
    rig.gc("pin", rig.file("work/a/core", "a")).exits(0);
    rig.gc("pin", rig.file("work/b/core", "b")).exits(0);
    rig.sh("cd work; " + swap);

    rig.gc("unpin", "work/a/core").exits(0);

    assertThat(rig.gc("pin", "--list").out()).contains("work/b/core").doesNotContain("work/a/core");
  }

  @Test
  void aPinnedVolumeIsNotPurgedThroughABindMount() throws Exception {
    rig.tmpfs("volume", "");
    rig.file("volume/job/out", "x");
    rig.bind(rig.path("volume"), "alias");
    rig.gc("pin", "volume").exits(0);

    rig.gc("sweep", "alias", "--unit", "file", "--older-than", "0s").exits(0);

    assertThat(rig.path("volume/job/out")).exists();
  }

  @Test
  void aPinnedVolumeStaysPinnedWhenADirectoryAboveItIsRenamed() throws Exception {
    rig.tmpfs("before/volume", "");
    rig.file("before/volume/job/out", "x");
    rig.gc("pin", "before/volume").exits(0);
    rig.sh("mv before after");
    rig.bind(rig.path("after/volume"), "alias");

    for (String way : List.of("after/volume", "alias")) {
      assertThat(rig.gc("rm", way + "/job").out()).contains("pinned");
      rig.gc("sweep", way, "--unit", "file", "--older-than", "0s").exits(0);
      assertThat(rig.path("after/volume/job/out")).exists();
    }
  }

  @Test
  void aPurgeThatIsUnderWayDeletesNothingOnceThePinIsReported() throws Exception {
    rig.sh("mkdir -p work/project; cd work/project; seq 3000 | xargs touch");
    Process purge =
        rig.start(
            rig.command("sweep", "work", "--unit", "file", "--older-than", "0s", "--rate", "200"));
    Rig.until(() -> rig.names("work/project").size() < 3000);

    try (GcService gc = Swept.service(rig).build()) {
      gc.pin(BytePath.of(rig.path("work/project")), null, "");
      List<String> pinned = rig.names("work/project");
      rig.finish(purge);

      assertThat(rig.names("work/project")).isNotEmpty().hasSameSizeAs(pinned);
    }
  }

  @Test
  void followsItsFileAndNotItsNameUntilItEnds() throws Exception {
    Instant[] now = {Instant.now()};
    GcService gc =
        SandboxGc.service()
            .stateDirectory(rig.path("state"))
            .partialView(true)
            .clock(() -> now[0])
            .build();
    rig.afterwards(gc);
    for (String name : List.of("renamed", "replaced", "emptied/out", "parent/job", "owned")) {
      gc.pin(BytePath.of(rig.sandbox("work/" + name)), ofDays(1), name);
    }
    rig.dir("work/filled/a/b/c");
    rig.sh(
        "cd work; mv renamed new; mkdir renamed; rm -r replaced; mkdir replaced; chown -R 9 owned;"
            + " mv emptied/out filled/a/b/c; mv parent/job ../job; mkdir ../job/inner");
    assertThat(gc.collect(rig.path("job/inner")).results().get(0).reason())
        .isEqualTo(Reason.PINNED);
    sweep("work").exits(0);
    assertThat(rig.names("work")).containsExactly("filled", "new", "owned");

    assertThat(gc.unpin(BytePath.of(rig.path("work/new"))))
        .extracting(Pin::reason)
        .containsExactly("renamed");
    gc.collect(rig.path("work/new"), rig.path("work/owned"));
    assertThat(rig.names("work")).containsExactly("filled", "owned");
    now[0] = now[0].plus(ofDays(2));
    assertThat(gc.pins()).isEmpty();
    gc.collect(rig.path("work/filled"), rig.path("work/owned"));
    assertThat(rig.names("work")).isEmpty();
  }

  @Test
  void keepsAFileThatWasSavedByARenameAndItsEarlierVersion() throws Exception {
    rig.gc("pin", rig.file("work/job/out/result", "first")).exits(0);
    rig.dir("work/backups");
    rig.sandbox("work/other");
    rig.sh("cd work; ln job/out/result backups/; sed -i s/first/second/ job/out/result");

    sweep("work").exits(0);
    rig.gc("rm", "--force", "work/job").exits(1);

    assertThat(rig.names("work")).containsExactly("backups", "job");
    assertThat(rig.path("work/job/out/result")).hasContent("second");
  }

  @Test
  void followsARenameInATmpfsThatWouldDieWithItsSandbox() throws Exception {
    for (String mount : List.of("work/top", "work/inner/tmp")) {
      rig.tmpfs(mount, "size=1m");
      Path core = rig.file(mount + "/core", "evidence");
      rig.gc("pin", core).exits(0);
      rig.guard(Files.move(core, core.resolveSibling("renamed")));
    }
    rig.gc("rm", "work/top", "work/inner").exits(1);
    assertThat(rig.names("work")).containsExactly("inner", "top");
  }

  @Test
  void isMissedWhenTheLedgerIsDamagedOrGone() throws Exception {
    Path held = rig.guard(rig.sandbox("work/held"));
    rig.gc("pin", held).exits(0);
    Path ledger = rig.path("state/ledger.db");
    byte[] sound = Files.readAllBytes(ledger);
    Files.writeString(ledger, "not a database at all");
    assertThat(rig.gc("rm", held).exits(1).out()).contains("may be pinned");
    sweep("work").exits(2);

    Files.delete(ledger);
    assertThat(rig.gc("rm", rig.sandbox("other/a")).exits(0).err()).contains("pins keep nothing");
    rig.sh("rm -f state/ledger.pins");
    rig.gc("pin", "other").exits(0);
    rig.gc("unpin", "other").exits(0);
    Files.write(ledger, sound);
    assertThat(rig.gc("rm", held, "--json").verdict(held)).contains("pinned");
  }

  @Test
  void refusesWhatItCannotKeep() throws Exception {
    assertThat(rig.gc("pin", "missing").exits(2).err()).contains("does not exist");
    rig.gc("pin", rig.dir("a"), "--for", "0s").exits(2);
    rig.gc("unpin", "a").exits(1);
    assertThat(rig.path("state")).doesNotExist();
  }

  @ParameterizedTest
  @ValueSource(strings = {"error=EIO", "signal=KILL"})
  void anUnpinThatIsNotCommittedLeavesThePinInForceForARunningService(String fault)
      throws Exception {
    Needs.program("strace");
    Path held = rig.guard(rig.sandbox("work/held"));
    GcService running =
        SandboxGc.service().stateDirectory(rig.path("state")).partialView(true).build();
    rig.afterwards(running);
    running.schedule(List.of(BytePath.of(held)), ofDays(1));
    running.pin(BytePath.of(held), null, "");
    List<String> unpin =
        new ArrayList<>(
            List.of(
                "strace", "-f", "-qq", "-o", "/dev/null", "-e", "inject=fsync,fdatasync:" + fault));
    unpin.addAll(rig.command("unpin", held));

    assertThat(rig.run(unpin).code()).isNotZero();

    assertThat(running.collect(held).results())
        .extracting(Result::reason)
        .containsExactly(Reason.PINNED);
  }

  /** SQLite takes a file of the same size and the same number of commits for unchanged. */
  @Test
  void aRunningServiceNoticesABackupThatHasAsManyCommitsAsItsLedger() throws Exception {
    Path held = rig.guard(rig.sandbox("work/held"));
    Path other = rig.sandbox("other");
    Path ledger = rig.path("state/ledger.db");
    rig.gc("pin", held).exits(0);
    byte[] backup = Files.readAllBytes(ledger);
    Files.delete(ledger);
    rig.gc("pin", other).exits(0);

    try (GcService gc =
        SandboxGc.service().stateDirectory(rig.path("state")).partialView(true).build()) {
      assertThat(gc.pins()).hasSize(1);
      assertThat(Files.readAllBytes(ledger)).startsWith(Arrays.copyOf(backup, 40));
      Files.write(ledger, backup);

      assertThat(gc.collect(held).results())
          .extracting(Result::reason)
          .containsExactly(Reason.PINNED);
    }
  }

  @Test
  void aRunningServiceObeysThePinsOfABackupThatIsCopiedOverItsLedger() throws Exception {
    Path held = rig.guard(rig.sandbox("work/held"));
    rig.gc("pin", held).exits(0);
    Path ledger = rig.path("state/ledger.db");
    byte[] backup = Files.readAllBytes(ledger);
    Files.delete(ledger);
    Root root = Root.at(rig.path("work")).olderThan(Duration.ZERO).build();

    try (GcService gc =
        SandboxGc.service().stateDirectory(rig.path("state")).partialView(true).build()) {
      gc.collect(rig.sandbox("other"));
      assertThat(gc.pins()).isEmpty();
      Files.write(ledger, backup);

      assertThat(gc.sweep(root).report().results())
          .extracting(Result::reason)
          .containsExactly(Reason.PINNED);
    }
  }

  @ParameterizedTest
  @CsvSource({"data, latest", "latest, data", "latest, other"})
  void aShortPinEndsNoPinThatWasSetByAnotherName(String forEver, String briefly) throws Exception {
    rig.sh("mkdir -p work/data; cd work; ln -s data latest; ln -s data other");
    rig.gc("pin", "work/" + forEver).exits(0);
    rig.gc("pin", "work/" + briefly, "--for", "0.001s").exits(0);

    rig.gc("rm", "work/data").exits(1);

    rig.gc("pin", "work/" + forEver, "--for", "0.001s").exits(0);
    rig.gc("rm", "work/data").exits(0);
  }

  @ParameterizedTest
  @CsvSource({"data, latest", "latest, data", "latest, other"})
  void unpinEndsNoPinThatWasSetByAnotherName(String stays, String ends) throws Exception {
    rig.sh("mkdir -p work/data; cd work; ln -s data latest; ln -s data other");
    rig.gc("pin", "work/" + stays).exits(0);
    assertThat(rig.gc("pin", "work/" + ends).exits(0).err()).contains("another pin");

    rig.gc("unpin", "work/" + ends).exits(0);
    rig.gc("unpin", "work/" + ends).exits(1);

    rig.gc("rm", "work/data").exits(1);
  }

  @ParameterizedTest
  @CsvSource({"ln -sfn elsewhere latest, latest", "rm latest, data", "mv latest last, last"})
  void theTwoPinsOfALinkEndTogether(String change, String name) throws Exception {
    rig.sh("mkdir -p work/data; ln -s data work/latest");
    rig.gc("pin", "work/latest").exits(0);
    rig.sh("cd work; " + change);

    rig.gc("unpin", "work/" + name).exits(0);

    assertThat(rig.gc("pin", "--list", "--json").rows("pins")).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"rm latest", "ln -sfn other latest", "sed -i s/a/b/ data"})
  void unpinEndsAFilesOwnPinFirstWhateverBecomesOfTheLink(String change) throws Exception {
    rig.sh("mkdir work; cd work; echo a >data; ln -s data latest");
    rig.gc("pin", "work/data", "--reason", "own").exits(0);
    assertThat(rig.gc("pin", "work/latest", "--reason", "linked").out()).contains("data", "latest");
    rig.sh("cd work; " + change);

    rig.gc("unpin", "work/data").exits(0);

    assertThat(rig.gc("pin", "--list").out()).contains("linked").doesNotContain("own");
  }
}
