package sandboxgc.it.torture;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import sandboxgc.GcService;
import sandboxgc.Root;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.service.ServiceBuilder;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.it.rig.Rig;
import sandboxgc.linux.SandboxGc;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.MemoryStore;

/** Counts the work in a round of the daemon, when every root has work. */
class ManyRootsTest {
  @RegisterExtension final Rig rig = new Rig();

  @Test
  void theLookUpsGrowNoFasterThanTheRoots() throws Exception {
    // Four times as many, and a margin for jobs that have not ended. The square would give 16.
    assertThat(lookUpsInARound(80)).isLessThan(6 * lookUpsInARound(20));
  }

  @Test
  void aDiskThatStaysFullIsSweptOnceForAllItsRoots() throws Exception {
    AtomicInteger sweeps = new AtomicInteger();
    GcService.Builder builder =
        SandboxGc.service()
            .partialView(true)
            .interval(Duration.ofDays(1))
            .listener(report -> sweeps.incrementAndGet());
    for (int i = 0; i < 40; i++) {
      Path root = rig.guard(rig.sandbox(i + "/young", 1)).getParent();
      builder.root(Root.at(root).minFree(1L << 60).targetFree(1L << 60).build());
    }

    try (GcService service = builder.build()) {
      service.start();
      Rig.until(() -> sweeps.get() >= 40 && !isAnyJobRunning());
    }

    assertThat(sweeps).hasValue(40);
  }

  private static boolean isAnyJobRunning() {
    return Thread.getAllStackTraces().keySet().stream()
        .anyMatch(thread -> thread.getName().equals("sandbox-gc-job"));
  }

  private int lookUpsInARound(int roots) throws Exception {
    AtomicInteger lookUps = new AtomicInteger();
    Host host =
        HostProxy.around(
            LinuxHost.create(),
            call -> lookUps.addAndGet(call.getName().equals("readLink") ? 1 : 0));
    GcService.Builder builder =
        new ServiceBuilder(new Watchdog(host), directory -> new MemoryStore())
            .partialView(true)
            .interval(Duration.ofDays(1))
            .clock(InstantSource.fixed(Instant.now().plus(Duration.ofDays(2))));
    List<Path> expired = new ArrayList<>();
    for (int i = 0; i < roots; i++) {
      Path sandbox = rig.sandbox(roots + "/" + i + "/job", 1);
      expired.add(sandbox);
      builder.root(Root.at(sandbox.getParent()).olderThan(Duration.ofDays(1)).build());
    }
    try (GcService service = builder.build()) {
      service.start();
      Rig.until(() -> expired.stream().noneMatch(Files::exists));
      return lookUps.get();
    }
  }
}
