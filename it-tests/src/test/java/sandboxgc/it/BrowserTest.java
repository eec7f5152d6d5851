package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;

/** {@code du} in a real terminal, of 80 columns and 24 rows. */
class BrowserTest {
  private static final String ENDED = "ended with ";

  @RegisterExtension final Rig rig = new Rig();

  @BeforeEach
  void makeJobs() throws Exception {
    Needs.program("tmux");
    rig.environment.put("LC_ALL", "C.UTF-8");
    rig.sh(
        """
        job() { mkdir -p "work/$1"; fallocate -l "$2" "work/$1/out"; }
        job busy 5M
        job "$(printf 'esc\\033[2J\\n\\377')" 4M
        job "$(printf '\\346\\227\\245%.0s' $(seq 60))" 3M
        for n in $(seq 30); do job job-$n $((n * 4))K; done
        find work -exec touch -d '30 days ago' {} +
        """);
    rig.trustMtime();
  }

  private String tmux(String... arguments) throws Exception {
    List<String> command = new ArrayList<>(List.of("tmux", "-u", "-f/dev/null", "-Stmux.sock"));
    command.addAll(List.of(arguments));
    return rig.finish(rig.start(command)).exits(0).out();
  }

  /** Starts du. The terminal's settings are saved before and after it. */
  private void du(String arguments) throws Exception {
    du("", arguments);
  }

  private void du(String wrapper, String arguments) throws Exception {
    String program = wrapper + " " + rig.command().get(0);
    String script =
        "stty -g >before; %s du %s; code=$?; stty -g >after; printf '%s'$code; sleep 600";
    tmux("new", "-d", "-x80", "-y24", script.formatted(program, arguments, ENDED));
    long server = Long.parseLong(tmux("display", "-p", "#{pid}").strip());
    rig.afterwards(() -> ProcessHandle.of(server).ifPresent(ProcessHandle::destroy));
  }

  /** Presses keys, and returns the screen once it shows a text. */
  private String press(String keys, String awaited) throws Exception {
    if (!keys.isEmpty()) {
      tmux(("send " + keys).split(" ", -1));
    }
    try {
      Rig.until(() -> tmux("capture-pane", "-p").contains(awaited));
    } catch (AssertionError late) {
      assertThat(tmux("capture-pane", "-p")).contains(awaited);
    }
    return tmux("capture-pane", "-p");
  }

  private void assertTerminalIsRestored() throws Exception {
    assertThat(rig.path("after")).hasSameTextualContentAs(rig.path("before"));
    assertThat(tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}"))
        .isEqualTo("011\n");
  }

  @Test
  void onlyWhatTheConfirmedPlanRemovesIsDeleted() throws Exception {
    Process holder = rig.holder("cd work/busy");
    rig.bind(rig.volume("data"), "work/job-30/data");
    du("-i work --older-than 7d");

    assertThat(press("", "pid " + holder.pid()))
        .containsPattern("5.0 MiB █{8} root +30d in-use +busy/\n")
        .containsPattern("4.0 MiB .* would-remove esc\\\\x1b\\[2J\\\\x0a\\\\xff/\n")
        .containsPattern("3.0 MiB .* would-remove 日+…日+/\n");
    press("Space Space Down", "1 mount: tmpfs on data");
    press("Right", "1 of 2");
    press("Left Space d", "Delete 2 paths for good, and free 4.1 MiB?");
    press("Enter", "3 marked");
    assertThat(rig.path("work").toFile().list()).hasSize(33);

    assertThat(press("d", "[y/N]")).contains("in-use");
    press("y", " of 31");
    assertThat(press("", "2 removed")).contains("busy/").doesNotContain("esc", "job-30");
    assertThat(press("q", ENDED + 0)).contains("2 removed");
    assertThat(rig.sh("ls work")).hasLineCount(31).contains("busy").doesNotContain("esc", "job-30");
    assertTerminalIsRestored();
  }

  @Test
  void afterADeletionTheSizesAboveItAreNewAndADeletedDirectoryIsLeft() throws Exception {
    rig.sh("mkdir work/busy/sub; fallocate -l 2M work/busy/sub/big");
    du("-i work");

    press("", "7.0 MiB");
    press("Right Down Space Right", "busy/sub/big");
    press("d", "[y/N]");
    press("y", "busy/out");
    assertThat(press("Left", "1 of 33")).containsPattern("5.0 MiB .* busy/");
    press("d", "[y/N]");
    press("y", "1 of 32");
    press("q", ENDED + 0);

    assertThat(rig.path("work/busy")).doesNotExist();
    assertTerminalIsRestored();
  }

  @Test
  void controlCDuringADeletionEndsTheBrowserWithTheReport() throws Exception {
    rig.sh("cd work/busy; seq 1000 | xargs touch");
    rig.environment.put("SANDBOX_GC_RATE", "5");
    du("trap : INT;", "-i work");

    press("", "1 of 33");
    press("d", "[y/N]");
    press("y", "entries removed");

    assertThat(press("C-c", ENDED + 130))
        .contains("failed (interrupted)", "0 removed, 1 failed")
        .doesNotContain("internal error");
    assertTerminalIsRestored();
  }

  @Test
  void aDeletionHeedsTheCommandsThatFlagsGive() throws Exception {
    rig.guard(rig.path("work/busy/out"));
    du("-i work --live-command 'echo busy' --before-delete 'cp out " + rig.path("saved") + "'");

    press("", "1 of 33");
    assertThat(press("d", "Nothing can be deleted")).contains("kept (live)");
    press("y Down d", "[y/N]");
    press("y", "of 32");
    press("q", ENDED + 0);

    assertThat(rig.path("saved")).hasSize(4 << 20);
  }

  @ParameterizedTest
  @ValueSource(strings = {"SANDBOX_GC_LIVE_COMMAND='echo busy'", "SANDBOX_GC_CONFIG=gc.toml"})
  void aDeletionHeedsTheCommandThatAVerdictCameFrom(String variable) throws Exception {
    rig.file("gc.toml", "live-command = 'echo busy'");
    du("env " + variable, "-i work --older-than 7d");

    press("", "1 of 33");
    assertThat(press("d", "Nothing can be deleted")).contains("kept (live)");
  }

  @Test
  void inPartOfARootTheCommandRunsAsTheGivenUser() throws Exception {
    Path job = rig.sandbox("jobs/team/job");
    rig.file(
        "gc.toml",
        "[[root]]\npath = '%s'\nmatch = '*/*'\nbefore-delete = 'test $(id -u) != 0'"
            .formatted(rig.path("jobs")));
    du("-i jobs/team --config gc.toml --before-delete-user nobody");

    press("", "1 of 1");
    press("d", "[y/N]");
    press("y", "1 removed");

    assertThat(job).doesNotExist();
  }

  @Test
  void aRootsDryRunDoesNotStandInForPartialView() throws Exception {
    rig.guard(rig.path("work/busy/out"));
    rig.file("gc.toml", "[[root]]\npath = '" + rig.path("work") + "'\ndry-run = true");
    du(
        "env -u SANDBOX_GC_PARTIAL_VIEW unshare --pid --fork --mount-proc",
        "-i work --config gc.toml");

    press("", "1 of 33");
    press("d", "[y/N]");
    press("y", "--partial-view");
  }

  @Test
  void aPinnedOrReplacedTreeStays() throws Exception {
    du("-i work");
    press("", "1 of 33");
    press("End", "33 of 33");
    press("PageUp", "18 of 33");
    press("Home", " 1 of 33");

    press("p 2 d Enter INC-78 BSpace Enter", ": INC-7\n");
    press("", "pinned ");
    assertThat(press("d", "Nothing can be deleted")).contains("INC-7");
    press("y u", "Unpinned");
    press("d", "[y/N]");
    Files.move(rig.path("work/busy"), rig.path("moved"));
    rig.guard(rig.sandbox("work/busy"));
    press("y", "replaced");
    press("C-c", ENDED + 1);

    assertTerminalIsRestored();
  }

  @Test
  void plainDuFillsTheScreenAndNoMore() throws Exception {
    rig.sh("fallocate -l 9M work/core");
    rig.sh("mv work/busy work/job-11111111-2222-4333-8444-555555555555");
    du("work --older-than 7d");

    List<String> lines = press("", ENDED + 0).lines().toList();

    assertThat(lines.get(0)).startsWith("in ");
    assertThat(lines.get(2)).contains("9.0 MiB", "core");
    assertThat(lines.get(3)).contains("5.0 MiB", "job-11111111...5555");
    assertThat(lines.get(23)).startsWith(ENDED);
  }

  @Test
  void withoutDevPtsTheBrowserSaysWhatItNeeds() throws Exception {
    du("unshare -m sh -c 'mount -t tmpfs none /dev/pts; exec \"$@\"' sh", "-i work");

    assertThat(press("", ENDED + 2)).contains("/dev/pts");
  }

  @Test
  void withoutATerminalTheBrowserIsRefused() throws Exception {
    assertThat(rig.gc("du", "-i", "work").exits(2).err()).contains("needs a terminal");
  }

  @Test
  void aLinkInPlaceOfAParentLeadsNoDeletionElsewhere() throws Exception {
    rig.file("browsed/job/sub/file", "x");
    rig.guard(rig.file("outside/sub/file", "x"));
    du("-i browsed");
    press("", "1 of 1");
    press("Enter", "sub");
    rig.sh("mv browsed/job moved; ln -s ../outside browsed/job");

    press("d", "replaced");
  }
}
