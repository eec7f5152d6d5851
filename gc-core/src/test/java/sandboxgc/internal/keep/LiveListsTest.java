package sandboxgc.internal.keep;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.mockito.ArgumentMatchers.any;
import static org.mockito.ArgumentMatchers.anyInt;
import static org.mockito.Mockito.mock;
import static org.mockito.Mockito.when;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Root;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Shell;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;

class LiveListsTest {
  @Test
  void anAnswerHoldsForTenSecondsAndAFailureForTheRestOfTheRun() {
    Iterator<String> answers = List.of("none", "job", "", "none").iterator();
    Host host = mock(Host.class);
    Shell shell = mock(Shell.class);
    when(host.shell()).thenReturn(shell);
    when(shell.run(any(), any(), anyInt(), any()))
        .thenAnswer(call -> new Shell.Ended(answers.next().getBytes(UTF_8), null));
    AtomicLong seconds = new AtomicLong();
    LiveLists lists =
        new LiveLists(host, new MountTable(List.of()), () -> seconds.get() * 1_000_000_000);
    ManagedRoot root =
        ManagedRoot.of(
            Root.at(BytePath.of("/work")).liveCommand("list").build(), Options.builder().build());
    List<String> verdicts = new ArrayList<>();

    for (long at : List.of(0L, 9L, 11L, 22L, 33L)) {
      seconds.set(at);
      Verdict verdict = lists.check(root, BytePath.of("/work/job"), Heartbeat.UNWATCHED);
      verdicts.add(verdict == null ? "goes" : String.valueOf(verdict.reason()));
    }

    assertThat(verdicts).containsExactly("goes", "goes", "live", "io", "io");
  }
}
