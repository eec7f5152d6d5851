package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyInt;
import static org.mockito.Mockito.RETURNS_MOCKS;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import java.nio.charset.Charset;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.ManagedRoot;

class LiveListsTest {
  @ParameterizedTest
  @CsvSource({"0, 1000", "50, 1000", "300, 3000", "4000, 10000"})
  void anAnswerHoldsForTenTimesItsCostAndAFailureForTheRestOfTheRun(long takes, long holds) {
    Iterator<String> answers = List.of("none", "job", "", "none").iterator();
    AtomicLong millis = new AtomicLong();
    Host host = mock(Host.class, RETURNS_MOCKS);
    Shell shell = mock(Shell.class);
    when(host.shell()).thenReturn(shell);
    when(shell.run(any(), any(), anyInt(), any()))
        .thenAnswer(
            call -> {
              millis.addAndGet(takes);
              return new Shell.Ended(answers.next().getBytes(UTF_8), null);
            });
    LiveLists lists =
        new LiveLists(host, new MountTable(List.of()), () -> millis.get() * 1_000_000);
    ManagedRoot root =
        ManagedRoot.of(
            Root.at(BytePath.of("/work")).liveCommand("list").build(), Options.builder().build());
    List<String> verdicts = new ArrayList<>();

    for (long later : List.of(0L, holds, 1L, holds + 1, holds + 1)) {
      millis.addAndGet(later);
      Verdict verdict =
          lists.check(root, BytePath.of("/work/job"), false, LiveList::has, Heartbeat.UNWATCHED);
      verdicts.add(verdict == null ? "goes" : String.valueOf(verdict.reason()));
    }

    assertThat(verdicts).containsExactly("goes", "goes", "live", "io", "io");
  }

  @ParameterizedTest
  @CsvSource({
    "job, 'job\u00a0RUNNING', UTF-8, live",
    "job, 'job\u200b', UTF-8, live",
    "job, 'job\032', UTF-8, live",
    "job, 'job\037RUNNING', UTF-8, live",
    "job, 'job\u00a0RUNNING', windows-1252, live",
    "job, '\033(B\033[mjob', UTF-8, live",
    "job, '\u200b', UTF-8, io",
    "a\u200cb, 'a\\u200cb', UTF-8, live",
    "koš, koš, windows-1252, live"
  })
  void anOddSpellingKeepsTheSandbox(String name, String printed, String charset, String reason) {
    Host host = mock(Host.class, RETURNS_MOCKS);
    Shell shell = mock(Shell.class);
    when(host.shell()).thenReturn(shell);
    when(shell.run(any(), any(), anyInt(), any()))
        .thenReturn(new Shell.Ended(printed.getBytes(Charset.forName(charset)), null));
    BytePath work = BytePath.of("/work");
    ManagedRoot root =
        ManagedRoot.of(Root.at(work).liveCommand("list").build(), Options.builder().build());

    Verdict verdict =
        new LiveLists(host, new MountTable(List.of()), () -> 0)
            .check(root, work.resolve(name), false, LiveList::has, Heartbeat.UNWATCHED);

    assertThat(verdict == null ? "goes" : String.valueOf(verdict.reason())).isEqualTo(reason);
  }
}
