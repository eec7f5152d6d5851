package sandboxgc.it;

import static java.time.Duration.ofDays;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BiPredicate;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.internal.LinuxHost;

/** The one walk that ages, sizes and searches a tree, when several workers share it. */
class ParallelWalkTest {
  @RegisterExtension final Rig rig = new Rig();

  private final Set<Thread> visitors = new HashSet<>();
  private final AtomicBoolean returned = new AtomicBoolean();

  @BeforeEach
  void makeTree() throws Exception {
    rig.sandbox("tree", 2000);
    rig.sh("cd tree; mkdir -p flat $(seq -s/ 30); cd flat; seq 3000 | xargs touch");
    rig.bind(rig.volume("v"), "tree/d3/volume");
  }

  /** The visitor is slow until a second worker has come. */
  private StepResult<Boolean> walk(BiPredicate<FileStatus, Boolean> visitor) {
    Host host = LinuxHost.create();
    return new Watchdog(host)
        .workers(Options.builder().build())
        .call(
            heartbeat -> {
              Thread owner = Thread.currentThread();
              try (Directory top = host.files().open(BytePath.of(rig.path("tree")))) {
                top.walk(
                    file -> {
                      visitors.add(Thread.currentThread());
                      LockSupport.parkNanos(visitors.size() < 2 ? 1_000_000 : 0);
                      return visitor.test(file, Thread.currentThread().equals(owner));
                    },
                    heartbeat);
              }
              return returned.compareAndSet(false, true);
            });
  }

  @Test
  void theWorkersTogetherShowEachEntryOnceAndNothingOfAMount() throws Exception {
    List<String> inodes = new ArrayList<>();

    walk((file, byOwner) -> inodes.add("" + file.inode())).orRefuse();

    assertThat(visitors).hasSizeGreaterThan(1);
    assertThat(inodes.stream().sorted().toList())
        .isEqualTo(
            rig.sh("find tree -mindepth 1 -name volume -prune -o -printf '%i\\n'")
                .lines()
                .sorted()
                .toList());
  }

  @Test
  void nothingMoreIsShownOnceTheVisitorHasSeenEnough() {
    List<Boolean> answers = new ArrayList<>();

    walk((file, byOwner) -> answers.add(byOwner) && byOwner).orRefuse();

    assertThat(answers).containsOnlyOnce(false).endsWith(false);
  }

  @Test
  void aWalkWhoseHelperFailsIsNeverTakenForComplete() {
    StepResult<Boolean> result =
        walk(
            (file, byOwner) -> {
              if (!byOwner) {
                throw new OutOfMemoryError("in a helper");
              }
              return true;
            });

    assertThat(result).isInstanceOf(StepResult.Stopped.class).asString().contains("in a helper");
    assertThat(returned).isFalse();
  }

  @Test
  void aSweepLooksAtEachFileOfADoomedTreeOnceAndStillKeepsOneThatIsYoungDeepDown()
      throws Exception {
    Needs.program("strace");
    rig.sandbox("work/old");
    rig.file("work/old/d0/looked-at", "");
    rig.age(rig.path("work/old"), ofDays(9));
    rig.age(rig.sandbox("work/deep"), ofDays(9));
    rig.file("work/deep/d0/f0", "new");
    rig.guard(rig.path("work/deep"));
    List<String> command =
        new ArrayList<>(
            List.of("strace", "-f", "--seccomp-bpf", "-otrace", "-etrace=statx,fstatfs"));
    // A worker's walk begins with this call, and so outlasts the second for which a plan's holds.
    command.add("-einject=fstatfs:delay_exit=1050000:when=1");
    command.addAll(rig.command("sweep", "--json", "work", "--older-than", "7d"));

    Run run = rig.finish(rig.start(command)).exits(0);

    assertThat(run.verdict(rig.path("work/old"))).isEqualTo("removed");
    assertThat(run.verdict(rig.path("work/deep"))).isEqualTo("kept/young");
    assertThat(rig.path("trace")).content().containsOnlyOnce("looked-at");
  }
}
