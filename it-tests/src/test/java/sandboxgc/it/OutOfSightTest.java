package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.GcScheduler;
import sandboxgc.RefusedException;
import sandboxgc.it.rig.Needs;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Rm;
import sandboxgc.it.rig.Run;
import sandboxgc.linux.SandboxGc;

/** Jobs that the collector cannot see. The tests themselves run in a pid namespace. */
class OutOfSightTest {
  /** Hides that namespace, as on a kernel that has none. */
  private static final String ON_THE_HOST =
      "strace -f -qq -o /dev/null -P /proc/self/ns/pid -e trace=/readlink -e inject=/readlink:error=ENOENT";

  private static final String AS_NOBODY_ON_THE_HOST =
      ON_THE_HOST + " setpriv --reuid 65534 --regid 65534 --clear-groups";

  @RegisterExtension final Rig rig = Rig.warm();

  @Test
  void nothingGoesWhileTheUsersHomesCannotBeRead() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    Rm rm = new Rm(rig).injecting("read,pread64", "error=EIO").under("-P", "/etc/passwd");

    Run run = rm.run("work/a");

    assertThat(run.out() + run.err()).contains("/etc/passwd");
  }

  @Test
  void nothingGoesWhileTheLinkToARootCannotBeRead() throws Exception {
    rig.guard(rig.sandbox("work/a"));
    Path link = Files.createSymbolicLink(rig.path("link"), rig.path("work"));
    rig.file("gc.toml", "[[root]]\npath = '%s'\nlive-command = 'echo a'\n".formatted(link));
    Rm rm = new Rm(rig).injecting("readlinkat", "error=ENOMEM").under("-P", link.toString());

    Run run = rm.with("--config", "gc.toml").run("work/a");

    assertThat(run.out() + run.err()).contains("out of memory");
  }

  @Test
  void inAPidNamespaceEveryCommandThatRemovesNeedsPartialView() throws Exception {
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    Path job = rig.sandbox("work/job");
    rig.tmpfs("work/job/tmp", "");
    Path secrets = rig.file("work/job/tmp/secrets", "");
    rig.gc("schedule", job, "--in", "0s").exits(0);

    assertThat(rig.gc("rm", "--force", job).exits(2).err()).contains("--partial-view");
    assertThat(rig.gc("unmount", job).exits(2).err()).contains("--partial-view");
    assertThat(rig.gc("prune", "--within", "0s").exits(2).err()).contains("--partial-view");
    rig.gc("rm", "--dry-run", job).exits(0);
    assertThat(secrets).exists();

    rig.gc("prune", "--within", "0s", "--partial-view").exits(0);
    assertThat(job).doesNotExist();
  }

  @Test
  void inAPidNamespaceTheLibrarySchedulesButRemovesOnlyWithPartialView() throws Exception {
    Path job = rig.sandbox("work/job");
    GcScheduler.Builder builder = SandboxGc.scheduler().stateDirectory(rig.path("state"));

    assertThatThrownBy(() -> SandboxGc.collector().collect(job))
        .isInstanceOf(RefusedException.class);
    try (GcScheduler scheduler = builder.build()) {
      var removal = scheduler.schedule(job, Duration.ZERO);
      assertThatThrownBy(scheduler.collectDue()::join).hasCauseInstanceOf(RefusedException.class);
      assertThat(removal).isNotDone();
    }
    assertThat(job).exists();

    try (GcScheduler scheduler = builder.partialView(true).build()) {
      scheduler.collectDue().join();
    }
    assertThat(job).doesNotExist();
  }

  @Test
  void anotherUserMayNotSweepAndWhatItNamesIsKeptByAnybodysMount() throws Exception {
    Needs.program("strace");
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    rig.sandbox("work/dead");
    rig.sandbox("work/bound");
    rig.dir("state");
    rig.dir("container");
    rig.sh("chown -R 65534:65534 work state");
    rig.guard(rig.path("work/bound"));
    rig.start(
        List.of(
            "unshare", "-m", "sh", "-c", "mount --bind work/bound container; >ready; sleep 600"));
    Rig.until(() -> rig.names("").contains("ready"));

    assertThat(asNobody("sweep", "work", "--older-than=0s").exits(2).err())
        .contains("another user", "--partial-view");
    assertThat(asNobody("rm", "work/dead", "work/bound").exits(1).out()).contains("exported");

    assertThat(rig.names("work")).containsExactly("bound");
  }

  @Test
  void aChrootOnAPlainDirectoryHidesBindMountsAndSoNeedsPartialView() throws Exception {
    Needs.program("strace");
    rig.environment.remove("SANDBOX_GC_PARTIAL_VIEW");
    Path job = rig.sandbox("jail/jobs/a");
    Rm onTheHost = new Rm(rig).under(ON_THE_HOST.split(" ", -1));

    Run run = onTheHost.inChroot("mkdir out; mount --bind jobs/a out").run("/jobs/a");

    assertThat(run.exits(2).err()).contains("chroot", "--partial-view");
    onTheHost.removes(job.toString());
  }

  private Run asNobody(Object... arguments) throws Exception {
    List<String> command = new ArrayList<>(List.of(AS_NOBODY_ON_THE_HOST.split(" ", -1)));
    command.addAll(rig.command(arguments));
    return rig.finish(rig.start(command));
  }
}
