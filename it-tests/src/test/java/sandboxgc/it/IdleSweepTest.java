package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.Root;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Swept;

/** What a sweep remembers saves the next one its walks, and changes no fate. */
class IdleSweepTest {
  @RegisterExtension final Rig rig = new Rig();

  /** Each sweep has a new service, so it knows only what is in the state directory. */
  private Swept sweep() {
    return Swept.of(rig, Root.at(rig.path("work")).olderThan(ofDays(1)));
  }

  private Path old(String name) throws Exception {
    return rig.age(rig.sandbox("work/" + name), ofDays(3));
  }

  @Test
  void theFileThatMadeATreeYoungIsCheckedBeforeAnyWalk() throws Exception {
    old("a");
    rig.sh("touch -d '5 hours ago' work/a/d0/f1");
    assertThat(sweep().row("work/a").detail()).contains("changed in the last 5h");

    // A walk would meet this one first.
    rig.sh("touch -d '2 hours ago' work/a/stdout");

    assertThat(sweep().row("work/a").detail()).contains("changed in the last 5h");
  }

  @Test
  void aRememberedFileThatIsOldOrGoneDecidesNothing() throws Exception {
    for (String name : new String[] {"aged", "deleted", "linked", "other"}) {
      old(name);
    }
    rig.sh("touch work/*/d0/f1");
    sweep();
    assertThat(rig.names("work")).hasSize(4);
    rig.guard(rig.file("outside/f1", "young"));
    rig.sh(
        """
        rm -r work/deleted/d0/f1 work/linked/d0; ln -s "$PWD/outside" work/linked/d0
        find work -exec touch -h -d '3 days ago' {} +
        touch work/other/d0/f2""");

    sweep();

    assertThat(rig.names("work")).containsExactly("other");
  }

  @Test
  void aTreeInUseIsNotWalkedAgainUntilItComesFree() throws Exception {
    old("written");
    old("idle");
    Process job = rig.holder("exec 8<work/written 9<work/idle/stdout; flock 8");
    assertThat(sweep().verdict("work/written")).isEqualTo("kept/locked");
    rig.sh("touch work/written/d0/f1");

    Swept second = sweep();
    assertThat(second.verdict("work/written")).isEqualTo("kept/locked");
    assertThat(second.verdict("work/idle")).isEqualTo("kept/in-use");

    job.destroyForcibly().waitFor();
    assertThat(sweep().verdict("work/written")).isEqualTo("kept/young");
    assertThat(rig.names("work")).containsExactly("written");
  }

  /** Sweeps by the command, and returns the directories in the root that it listed. */
  private List<String> listedBySweep(String configuration) throws Exception {
    rig.file("gc.toml", configuration);
    List<String> command =
        new ArrayList<>(
            List.of("strace", "-fqqy", "--seccomp-bpf", "-e", "trace=getdents64", "-o", "calls"));
    command.addAll(rig.command("sweep", "--config", "gc.toml"));
    rig.run(command).exits(0);
    return Pattern.compile("getdents64\\(\\d+<" + Pattern.quote(rig.path("work") + "/") + "(.*?)>")
        .matcher(Files.readString(rig.path("calls")))
        .results()
        .map(call -> call.group(1))
        .toList();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void metricsDoNotMakeAnIdleSweepWalk(boolean dryRun) throws Exception {
    Needs.program("strace");
    rig.sh("for name in new written held; do mkdir -p work/$name/a/b/deep; done");
    rig.age(rig.path("work/written"), ofDays(3));
    rig.age(rig.path("work/held"), ofDays(3));
    rig.sh("touch work/written/a/b/deep/log; touch -d '3 days ago' work/written/a/b/deep");
    rig.holder("cd work/held");
    String root =
        "[[root]]\npath = '" + rig.path("work") + "'\nolder-than = '1d'\ntrust-mtime = true\n";
    assertThat(listedBySweep(root)).contains("written/a/b/deep", "held/a/b/deep");
    root += "dry-run = " + dryRun + "\n";

    List<String> without = listedBySweep(root);
    List<String> with = listedBySweep("metrics-file = '" + rig.path("gc.prom") + "'\n" + root);

    assertThat(with)
        .containsExactlyInAnyOrderElementsOf(without)
        .doesNotContain("new/a/b/deep", "written/a/b/deep");
    assertThat(rig.path("gc.prom"))
        .content()
        .containsPattern("sandboxes.reason=\"young\".* 2.0")
        .containsPattern("sandboxes.reason=\"in-use\".* 1.0");
  }

  @Test
  void damagedHintsCostOnlyAWalk() throws Exception {
    old("young");
    rig.sh("touch work/young/d0/f1");
    sweep();
    old("dead");
    rig.sh(
        """
        hints=$(ls state/*.hints)
        printf '%s\\0' dead ../young/d0/f1 0 young / 0 cut >"$hints"
        """);

    sweep();

    assertThat(rig.names("work")).containsExactly("young");
  }
}
