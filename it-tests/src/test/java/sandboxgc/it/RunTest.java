package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.CgroupRig;
import sandboxgc.it.rig.Installation;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/** The command {@code run}. */
class RunTest {
  private static final String WAIT = "while :; do sleep 0.05; done";

  @RegisterExtension
  @Order(1)
  final Rig rig = new Rig();

  @RegisterExtension
  @Order(2)
  final CgroupRig cgroups = new CgroupRig(rig);

  private Path parent;
  private Path volume;

  @BeforeEach
  void prepare() throws Exception {
    parent = cgroups.top(CgroupRig.Kind.V2);
    volume = rig.volume("data");
    rig.dir("work");
    rig.environment.put("BASE", rig.path("").toString());
  }

  private List<String> command(Object... arguments) throws Exception {
    List<String> command =
        rig.command("run", "--root", "work", "--name", "job", "--cgroup-parent", parent);
    Arrays.stream(arguments).map(String::valueOf).forEach(command::add);
    return command;
  }

  private Run run(Object... arguments) throws Exception {
    return rig.finish(rig.start(command(arguments)));
  }

  /** Runs a script in which "$@" is the command. */
  private Process within(String script, List<String> command) throws Exception {
    return rig.start(Stream.concat(Stream.of("sh", "-c", script, "sh"), command.stream()).toList());
  }

  private void assertNothingIsLeft() throws Exception {
    assertThat(rig.names("work")).isEmpty();
    assertThat(parent.toFile().listFiles(File::isDirectory)).isEmpty();
  }

  @Test
  void aJobThatFillsTheDiskOfTheLedgerIsKeptAndReported() throws Exception {
    rig.tmpfs("state", "size=1m,mode=700");

    run("--keep=1d", "--report=report", "sh", "-c", "cat /dev/zero >$BASE/state/big; true")
        .exits(0);

    assertThat(rig.path("report")).content().contains("\"exit_code\":0");
    assertThat(rig.gc("pending", "--json").rows("pending")).hasSize(1);
  }

  @Test
  void aReportToStandardOutputStandsBetweenWhatComesBeforeAndAfter() throws Exception {
    List<String> command = command("--report", "/dev/stdout", "--", "echo", "job");

    rig.finish(within("{ \"$@\"; echo after; } >log", command)).exits(0);

    assertThat(Files.readString(rig.path("log"))).startsWith("job\n{").endsWith("}\nafter\n");
  }

  @Test
  void streamsArgumentsVariablesAndTheExitCodePassThrough() throws Exception {
    rig.environment.putAll(Map.of("job", "mine", "key", "it's\n$(x)", "EMPTY", ""));
    String job =
        """
        cat - a/data/db/table table /dev/fd/9; echo
        printf '[%s]' "$@" "$job" "$key" "${EMPTY-unset}" "$PATH" "$SANDBOX_PATH" "$(pwd)"
        setsid sleep 600 & echo oops >&2; exit 7
        """;
    List<String> command =
        command(
            "--bind",
            volume + ":a/data",
            "--bind",
            volume + "/db/table:./table",
            "--report",
            "r",
            "sh",
            "-c",
            job,
            "sh",
            "--",
            "--help",
            "",
            "* 'x'");

    Run run = rig.finish(within("echo 9 >nine; printf in | \"$@\" 9<nine", command)).exits(7);

    Path sandbox = rig.path("work/job");
    assertThat(run.out())
        .isEqualTo(
            "inpreciousprecious9\n\n[--][--help][][* 'x'][mine][it's\n$(x)][][/usr/bin:/bin][%s][%s]",
            sandbox, sandbox);
    assertThat(run.err()).isEqualTo("oops\n");
    Run report = new Run(0, Files.readString(rig.path("r")), "");
    assertThat(report.json("exit_code")).isEqualTo(7L);
    assertThat((Long) report.json("usage", "cpu_usec")).isPositive();
    assertNothingIsLeft();
  }

  @Test
  void aJobGetsVariablesThatNoShellCouldHold() throws Exception {
    rig.environment.put("INPUT_a-b.'c", "1 2");
    assertThat(run("--keep-on-failure", "1d", "env").exits(0).out().lines())
        .contains("INPUT_a-b.'c=1 2")
        .noneMatch(line -> line.startsWith("value_") || line.startsWith("LC_ALL"));
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @ValueSource(strings = {"kill -9 $PPID", "echo oops >$BASE/gc.toml"})
  void filesAreKeptAsAskedAlsoIfRunCannotCleanUp(String mishap) throws Exception {
    Path config = rig.file("gc.toml", "");
    run(
        "--config",
        config,
        "--keep-on-failure",
        "1d",
        "sh",
        "-c",
        "touch core; " + mishap + "; false");
    Path job = rig.path("work/job");

    assertThat(rig.gc("rm", "--json", "-n", job).verdict(job)).isEqualTo("would-remove");
    assertThat(rig.gc("explain", "--json", job, "--older-than", "0s").out())
        .contains("\"goes_at\":null");
    assertThat(rig.gc("du", "--json", "work", "--due-within", "1h").rows("sandboxes")).isEmpty();
    for (String flag : List.of("--dry-run", "--yes")) {
      assertThat(rig.gc("sweep", "--json", flag, "work", "--older-than", "0s").verdict(job))
          .isEqualTo("kept/scheduled");
    }
    rig.gc("prune", "--within", "23h").exits(0);
    assertThat(job.resolve("core")).exists();

    rig.gc("prune", "--within", "1d").exits(0);
    assertNothingIsLeft();
  }

  @Test
  void explainNamesADeadlineThatOutlastsTheLease() throws Exception {
    String job = "\"$0\" schedule \"$PWD\" --in 7d >/dev/null; \"$0\" explain \"$PWD\"";

    assertThat(run("sh", "-c", job, Installation.launcher()).out()).contains("not before");
    rig.gc("prune", "--within", "8d").exits(0);
  }

  @Test
  void pendingListsALeaseOnlyOnceItHasADeadline() throws Exception {
    String job =
        "\"$0\" pending --json; \"$0\" schedule \"$PWD\" --in 7d >/dev/null; echo then; \"$0\" pending --json";

    String[] lists = run("sh", "-c", job, Installation.launcher()).out().split("then", 2);

    assertThat(lists[0]).doesNotContain("/work/");
    assertThat(lists[1]).contains("/work/");
    rig.gc("prune", "--within", "8d").exits(0);
  }

  @Test
  void aRunningJobsSandboxHasNoDate() throws Exception {
    String du = "exec \"$0\" du --json $BASE/work --older-than 0s --due-within 1h";

    assertThat(run("--keep", "7d", "sh", "-c", du, Installation.launcher()).rows("sandboxes"))
        .isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"apply plan.json", "sweep work --older-than 0s"})
  void aConfirmedPlanGivesAnAbandonedSandboxItsDeadline(String arguments) throws Exception {
    Needs.program("script");
    run("--keep", "1d", "sh", "-c", "kill -9 $PPID");
    rig.gc("sweep", "work", "--older-than", "0s", "--save-plan", "plan.json").exits(0);
    assertThat(rig.gc("pending", "--json").rows("pending")).isEmpty();

    rig.run(List.of("script", "-qec", Installation.launcher() + " " + arguments, "/dev/null"))
        .exits(0);

    assertThat(rig.gc("pending", "--json").rows("pending")).hasSize(1);
    assertThat(rig.names("work")).containsExactly("job");
  }

  @Test
  void itsOwnFailureIs125AndLeavesNothing() throws Exception {
    rig.sh("ln -s work link");
    for (List<String> bad :
        List.of(
            List.of("--no-such-flag"),
            List.of("--user", "no-such-user"),
            List.of("--user", "4294967296"),
            List.of("--user", "4294967295:4294967295"),
            List.of("--bind", volume + ":../out"),
            List.of("--bind", volume + ":a", "--bind", volume + ":a/b"),
            List.of("--bind", volume + ":a", "--bind", "missing:b"),
            List.of("--report", "link/job/report"),
            List.of("--keep", "1d", "--report", "missing/report"))) {
      Run run = run(Stream.concat(bad.stream(), Stream.of("--", "echo", "ran")).toArray());
      assertThat(run.exits(125).out()).as("%s", bad).isEmpty();
      assertThat(run.err()).isNotEmpty();
      assertNothingIsLeft();
    }
    run("no-such-program").exits(127);
    assertThat(run("--help").exits(0).out()).contains("--keep-on-failure");
    assertNothingIsLeft();
  }

  @Test
  void aUserHasNoPrivilegesAndCannotRedirectTheReport() throws Exception {
    Path out = rig.dir("out");
    rig.sh("chmod 777 out; ln -s " + volume + "/db/table out/report");
    String job =
        "touch mine a/mine; id -G; grep -E '^(Cap|NoNew)' /proc/self/status | cut -f2 | uniq;"
            + " ln -sf $BASE/volumes/data/db/table $BASE/out/report; false";

    Run run =
        run(
            "--user",
            "nobody",
            "--bind",
            volume + ":a/data",
            "--report",
            out.resolve("report"),
            "--keep-on-failure",
            "1d",
            "sh",
            "-ec",
            job);

    assertThat(run.exits(1).out().lines()).containsExactly("65534", "0000000000000000", "1");
    assertThat(rig.names("work/job")).containsExactly("a", "mine");
    assertThat(rig.names("work/job/a/data")).isEmpty();
    assertThat(rig.gc("pending", "--json").rows("pending")).hasSize(1);
  }

  @Test
  void aUsersIdsMayHaveAllTheirBits() throws Exception {
    Run run = run("--user", "4294967294:1000660000", "sh", "-c", "id -u; id -G; stat -c %u:%g .");

    assertThat(run.exits(0).out().lines())
        .containsExactly("4294967294", "1000660000", "4294967294:1000660000");
  }

  @Test
  void withoutSetprivNoJobStartsButTheHelpIsShown() throws Exception {
    String hidden =
        "exec unshare -m sh -c 'mount --bind /dev/null $(command -v setpriv); \"$@\"' sh \"$@\"";

    Run run = rig.finish(within(hidden, command("--user", "nobody", "echo", "ran")));

    assertThat(run.exits(125).out()).isEmpty();
    assertThat(run.err()).contains("setpriv");
    assertThat(rig.finish(within(hidden, command("--help"))).exits(0).out()).contains("--user");
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @EnumSource(names = {"V2", "CPUACCT"})
  void leftoversThatUseUpTheCallersLimitOnProcessesAreKilled(CgroupRig.Kind kind) throws Exception {
    parent = cgroups.top(kind);
    Path caller = cgroups.top(CgroupRig.Kind.PIDS);
    Files.writeString(caller.resolve("pids.max"), "60");
    String job = "for i in $(seq 55); do sleep 600 & done";

    rig.finish(
            within(
                CgroupRig.join(caller) + "exec \"$@\"",
                command("--bind", volume + ":data", "sh", "-c", job)))
        .exits(0);

    assertNothingIsLeft();
  }

  @Test
  void aJobsOddNamesAndATmpfsInItsVolumeAreCleanedUp() throws Exception {
    rig.dir("shared/sub");
    rig.guard(rig.file("shared/sub/covered", "precious"));
    String job =
        """
        mount -t tmpfs x data/sub; touch data/sub/own; mkfifo .gc-lock
        mkdir .gc-trash-0123456789abcdef-0123456789abcdef; ln -s $BASE/shared link
        """;

    run("--bind", rig.path("shared") + ":data", "sh", "-ec", job).exits(0);

    assertNothingIsLeft();
  }

  @Test
  void aSandboxThatIsKeptKeepsTheFilesOfItsOwnTmpfs() throws Exception {
    String job = "mkdir shm; mount -t tmpfs none shm; echo result >shm/out";
    run("--keep", "1d", "--bind", volume + ":data", "sh", "-ec", job).exits(0);

    assertThat(rig.path("work/job/shm/out")).hasContent("result");
    assertThat(rig.path("work/job/data")).isEmptyDirectory();
    rig.gc("prune", "--within", "2d").exits(0);
    assertNothingIsLeft();
  }

  @Test
  void theHistorySaysThatATmpfsStaysMounted() throws Exception {
    run("--keep", "1d", "sh", "-ec", "mkdir shm; mount -t tmpfs none shm; touch shm/out").exits(0);

    assertThat(rig.gc("history", "--json").out()).contains("its own tmpfs stays mounted");
  }

  @Test
  void aSandboxThatItsJobHasMovedKeepsItsFilesAndLosesItsVolumes() throws Exception {
    String job = "echo done >result; mv $PWD $BASE/published";
    Path file = rig.guard(rig.file("settings", "precious"));

    Run run = run("--bind", volume + ":data", "--bind", file + ":file", "sh", "-c", job).exits(0);

    assertThat(run.err()).contains("work/job was moved");
    assertThat(rig.path("published/result")).hasContent("done");
    assertThat(rig.path("published/data")).isEmptyDirectory();
    assertThat(rig.path("published/file")).isEmptyFile();
    assertNothingIsLeft();
  }

  @Test
  void aVolumeIsUnmountedFromADirectoryThatTheJobHasMovedOut() throws Exception {
    run("--bind", volume + ":out/data", "sh", "-c", "mv out $BASE/published").exits(0);

    assertThat(rig.path("published/data")).isEmptyDirectory();
    assertNothingIsLeft();
  }

  @Test
  void aConfigurationFromAPipeIsRefusedSinceTheCleanUpWouldLackIt() throws Exception {
    Run run =
        rig.finish(
            within("echo 'grace = \"1d\"' | \"$@\"", command("--config", "/dev/stdin", "true")));

    assertThat(run.exits(125).err()).contains("/dev/stdin is a pipe");
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "; touch $BASE/work/.gc-pause"})
  void aVolumeIsUnmountedFromADirectoryThatHasTakenTheSandboxsName(String pause) throws Exception {
    String job = "mv $PWD $BASE/x; mkdir $SANDBOX_PATH; mv $BASE/x $SANDBOX_PATH" + pause;

    run("--bind", volume + ":data", "sh", "-ec", job).exits(0);

    assertThat(rig.path("work/job/x/data")).isEmptyDirectory();
  }

  @Test
  void anotherMountThatHasTakenTheIdOfAVolumeStays() throws Exception {
    Path other = rig.dir("other");
    String job = "umount data; mount --bind " + volume + " " + other;

    run("--bind", volume + ":data", "sh", "-ec", job).exits(0);

    assertThat(other).isNotEmptyDirectory();
  }

  @Test
  void noMountSpreadsBackToAVolume() throws Exception {
    Path shared = rig.tmpfs("shared", "");
    rig.dir("shared/sub");
    rig.sh("mount --make-shared shared");

    run(
            "--bind",
            shared + ":data",
            "sh",
            "-ec",
            "mount -t tmpfs x data/sub; ! mountpoint -q $BASE/shared/sub")
        .exits(0);
    assertNothingIsLeft();
  }

  /** This is how systemd stops a unit. */
  @Test
  void aTermToTheCallersCgroupReachesAJobOutsideIt() throws Exception {
    Path caller = cgroups.top(CgroupRig.Kind.V2);
    String job = "trap 'exit 3' TERM; : >$BASE/ready; ";
    Process wrapper =
        within(CgroupRig.join(caller) + "exec \"$@\"", command("sh", "-c", job + WAIT));
    Rig.until(() -> Files.exists(rig.path("ready")) && isWitnessReady(wrapper));

    rig.sh("kill -TERM $(sort -rn " + caller + "/cgroup.procs)");

    rig.finish(wrapper).exits(3);
    assertNothingIsLeft();
  }

  @Test
  void twoSignalsToTheGroupAtOnceArriveOnceEach() throws Exception {
    String job =
        "trap 'echo 1 >>$BASE/got' USR1; trap 'echo 2 >>$BASE/got' USR2; trap 'exit 3' TERM; : >$BASE/got; ";
    Process wrapper = within("exec setsid \"$@\"", command("sh", "-c", job + WAIT));
    Path got = rig.path("got");
    Rig.until(() -> Files.exists(got) && isWitnessReady(wrapper));

    rig.sh("kill -STOP %1$d; kill -USR1 -%1$d; kill -USR2 -%1$d".formatted(wrapper.pid()));
    Rig.until(() -> Files.readAllLines(got).size() == 2);
    rig.sh("kill -CONT " + wrapper.pid());
    Rig.until(() -> isWitnessReady(wrapper));
    wrapper.destroy();

    rig.finish(wrapper).exits(3);
    assertThat(Files.readAllLines(got)).containsExactlyInAnyOrder("1", "2");
  }

  @ParameterizedTest(name = "to the whole group: {0}")
  @ValueSource(booleans = {false, true})
  void theJobGetsEachSignalOnceAndNoJvmWaitsBesideIt(boolean toGroup) throws Exception {
    String job =
        "trap 'echo int >>$BASE/got' INT; trap 'echo term >>$BASE/got; exit 3' TERM; : >$BASE/got; ";
    Process wrapper =
        within("exec env --default-signal setsid \"$@\"", command("sh", "-c", job + WAIT));
    Path got = rig.path("got");
    Rig.until(() -> Files.exists(got));
    assertThat(wrapper.descendants().map(child -> child.info().command().orElse("")))
        .noneMatch(program -> program.endsWith("java"));

    for (int i = 1; i <= 2; i++) {
      rig.sh("kill -INT " + (toGroup ? "-" : "") + wrapper.pid());
      int count = i;
      Rig.until(() -> Files.readAllLines(got).size() >= count && isWitnessReady(wrapper));
    }
    wrapper.destroy();

    rig.finish(wrapper).exits(3);
    assertThat(got).hasContent("int\nint\nterm\n");
    assertNothingIsLeft();
  }

  @ParameterizedTest
  @ValueSource(ints = {2, 15})
  void aSignalToTheGroupWhileTheSandboxIsMadeLeavesNothing(int signal) throws Exception {
    Process wrapper =
        within(
            "exec env --default-signal setsid \"$@\"",
            command("--bind", volume + ":data", "sh", "-c", WAIT));
    Rig.until(
        () ->
            !rig.names("work").isEmpty()
                || wrapper
                    .descendants()
                    .anyMatch(child -> child.info().command().orElse("").endsWith("java")));

    rig.sh("kill -" + signal + " -" + wrapper.pid());

    rig.finish(wrapper).exits(128 + signal);
    assertNothingIsLeft();
  }

  /** The wrapper tells a signal to the group by a process in which none is pending yet. */
  private static boolean isWitnessReady(Process wrapper) {
    return wrapper
        .children()
        .filter(child -> child.info().command().orElse("").endsWith("tail"))
        .anyMatch(
            child -> {
              try {
                return Files.readString(Path.of("/proc/" + child.pid() + "/status"))
                    .matches("(?s).*ShdPnd:\t0+\n.*");
              } catch (IOException replaced) {
                return false;
              }
            });
  }

  @Test
  void aTerminalAndCtrlCWorkAsWithoutIt() throws Exception {
    Needs.program("python3");
    String terminal =
        """
        import os, pty, signal, sys
        pid, tty = pty.fork()
        if pid == 0:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.execv(sys.argv[1], sys.argv[1:])
        os.write(tty, b"typed\\n")
        seen = b""
        while b"read typed" not in seen:
            seen += os.read(tty, 999)
        os.write(tty, b"\\x03")
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
        """;
    List<String> command = new ArrayList<>(List.of("python3", "-c", terminal));
    command.addAll(command("sh", "-c", "read x; test -t 1 && echo read $x; " + WAIT));

    assertThat(rig.finish(rig.start(command)).exits(0).out()).isEqualTo("-2\n");
    assertNothingIsLeft();
  }

  @Test
  void aClosedPipeEndsTheJobQuietly() throws Exception {
    Run run = rig.finish(within("{ \"$@\"; echo $? >&2; } | head -n 1", command("yes")));

    assertThat(run).isEqualTo(new Run(0, "y\n", "141\n"));
    assertNothingIsLeft();
  }

  @Test
  void theCgroupLiesInTheCallersOwnOrElseTheJobHoldsALock() throws Exception {
    Run run =
        cgroups.inOwnNamespace(
            CgroupRig.Kind.V2,
            """
            mkdir cg/agent; echo $$ >cg/agent/cgroup.procs
            $gc run --root work --name job grep ^0:: /proc/self/cgroup
            mount -o remount,bind,ro cg
            $gc run --root work sh -c 'flock -n . true || echo locked'
            """);

    assertThat(run.exits(0).out()).matches("0::/agent/job-\\p{XDigit}{16}\nlocked\n");
    assertThat(run.err()).contains("the job gets none");
    assertThat(rig.names("work")).isEmpty();
  }

  /** Each JVM is killed as it enters each system call that changes something. */
  @Test
  void aKillAtAnyStepLeavesNothingAfterAPrune() throws Exception {
    Needs.program("strace");
    rig.file(
        "jdk/bin/java",
        """
        #!/bin/sh
        case $* in *sandboxgc.run.key*) half=after ;; *) half=before ;; esac
        [ $half = "$HALF" ] || exec "$JAVA" "$@"
        exec strace -f -qq -o /dev/null -e trace=$CALL -e inject=$CALL:signal=KILL:when=$WHEN "$JAVA" "$@"
        """);
    rig.sh("chmod +x jdk/bin/java");
    rig.environment.put("JAVA", System.getProperty("java.home") + "/bin/java");
    rig.environment.put("JAVA_HOME", rig.path("jdk").toString());
    run("true").exits(0);
    Set<String> states = new TreeSet<>();
    for (String step :
        List.of(
            "before mkdirat",
            "before flock",
            "before renameat2",
            "before mount",
            "before fchownat",
            "after umount2",
            "after renameat2",
            "after unlinkat")) {
      String[] words = step.split(" ", 2);
      for (int when = 1, code = 125; code == 125; when++) {
        rig.environment.putAll(Map.of("HALF", words[0], "CALL", words[1], "WHEN", "" + when));
        String root = "work/" + words[0] + words[1] + when;
        Path top = cgroups.make(CgroupRig.Kind.V2, root);
        code =
            run("--root", rig.dir(root), "--cgroup-parent", top, "--bind", volume + ":data", "true")
                .code();
        assertThat(code).as(step).isIn(when == 1 ? List.of(125) : List.of(0, 125));
        states.add(
            words[0]
                + (top.toFile().listFiles(File::isDirectory).length > 0 ? " cgroup" : "")
                + rig.names(root).stream()
                    .map(name -> name.equals("job") ? " sandbox" : " trash")
                    .collect(Collectors.joining())
                + (Files.exists(rig.path(root + "/job/data/db")) ? " mount" : ""));
      }
    }
    assertThat(states)
        .contains(
            "before",
            "before cgroup",
            "before cgroup trash",
            "before cgroup sandbox",
            "before cgroup sandbox mount",
            "after cgroup sandbox mount",
            "after sandbox mount",
            "after sandbox",
            "after trash");

    rig.environment.remove("JAVA_HOME");
    rig.gc("prune", "--within", "0s").exits(0);
    assertThat(rig.sh("find work " + parent + "/work -mindepth 2 -type d")).isEmpty();
    assertThat(rig.gc("pending", "--json").rows("pending")).isEmpty();
  }

  @Test
  void aReleaseThatTheLedgerRefusesStillGivesAReport() throws Exception {
    Path state = rig.tmpfs("state", "mode=700");

    run("--keep=1d", "--report=report", "sh", "-c", "mount -o remount,ro $BASE/state; exit 3")
        .exits(3);
    rig.sh("mount -o remount,rw " + state);

    assertThat(rig.path("report")).content().contains("\"exit_code\":3", "\"failed\"");
  }

  @Test
  void aJobWhoseLedgerHasGoneStillGivesAReport() throws Exception {
    run("--report=report", "sh", "-c", "rm $BASE/state/ledger.db").exits(125);

    assertThat(rig.path("report")).content().contains("\"exit_code\":0", "\"failed\"");
  }

  @Test
  void aRootThatBecomesALinkDoesNotStopTheRelease() throws Exception {
    run("sh", "-c", "cd $BASE; mv work moved; ln -s moved work").exits(0);

    assertThat(parent.toFile().listFiles(File::isDirectory)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(strings = {"--report=link/file", "--bind=link:data"})
  void aJobOfAUserIsNotGivenWhatAUsersLinkLeadsTo(String flag) throws Exception {
    Needs.realRoot();
    rig.guard(rig.file("private/file", "x"));
    rig.sh("ln -s private link; chown -h 4235 link");

    assertThat(run("--user=4235:4235", flag, "true").exits(125).err())
        .contains("another user's link");
    assertNothingIsLeft();
  }

  @Test
  void theReportHasTheSizeOfASandboxThatIsSetAside() throws Exception {
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nolder-than = '7d'\ngrace = '1d'\n".formatted(rig.path("work")));

    run("--config=gc.toml", "--report=report", "sh", "-c", "head -c 1M /dev/zero >out").exits(0);

    assertThat(rig.path("report")).content().contains("set-aside", "\"bytes\":1048576");
    assertThat(rig.gc("history", "--json", "work/job").out()).contains("\"bytes\":1048576");
  }

  @Test
  void aJobThatGetsNoSandboxLeavesNoCgroupAndNoDeadline() throws Exception {
    rig.tmpfs("work", "nr_inodes=1");

    run("true").exits(125);

    assertNothingIsLeft();
    assertThat(rig.gc("pending", "--json").rows("pending")).isEmpty();
  }
}
