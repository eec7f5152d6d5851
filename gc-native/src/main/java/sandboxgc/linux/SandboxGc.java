package sandboxgc.linux;

import java.nio.file.Path;
import java.time.InstantSource;
import java.util.Optional;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.Collector;
import sandboxgc.GcScheduler;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.cgroup.CgroupService;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.service.SchedulerBuilder;
import sandboxgc.internal.service.Service;
import sandboxgc.internal.service.ServiceBuilder;
import sandboxgc.internal.service.ServiceListener;
import sandboxgc.internal.service.ServiceSettings;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.LinuxHost;
import sandboxgc.linux.internal.ledger.MemoryStore;
import sandboxgc.linux.internal.ledger.StateDirectory;

/**
 * Gives the API its Linux implementation. Call it when the program starts: that loads the native
 * code, which needs room in the temporary directory, and a collector is most needed when there is
 * none.
 */
public final class SandboxGc {
  private SandboxGc() {}

  /**
   * Returns a collector that removes trees at once.
   *
   * @throws RefusedException on another system than Linux on x86-64 or arm64, or if native code
   *     cannot load
   */
  public static Collector collector() {
    return new Service(
        new Watchdog(LinuxHost.create()),
        new MemoryStore(),
        ServiceSettings.defaults(),
        ServiceListener.NONE);
  }

  /**
   * Returns a builder of a scheduler, which removes trees when their deadlines come.
   *
   * @throws RefusedException as {@link #collector} does
   */
  public static GcScheduler.Builder scheduler() {
    return new SchedulerBuilder(serviceBuilder());
  }

  /**
   * Returns a builder of a service, which does all that the commands and the daemon do.
   *
   * @throws RefusedException as {@link #collector} does
   */
  public static GcService.Builder service() {
    return serviceBuilder();
  }

  private static ServiceBuilder serviceBuilder() {
    Watchdog watchdog = new Watchdog(LinuxHost.create());
    return new ServiceBuilder(watchdog, directory -> store(watchdog, directory));
  }

  /**
   * Returns access to cgroups, with a quarantine that ends with the process.
   *
   * @throws RefusedException as {@link #collector} does
   */
  public static Cgroups cgroups() {
    return cgroups(Optional.empty());
  }

  /**
   * Returns access to cgroups, with the quarantine and final readings in this directory's ledger.
   *
   * @throws RefusedException as {@link #collector} does, or if the ledger is damaged
   */
  public static Cgroups cgroups(Path stateDirectory) {
    return cgroups(Optional.of(BytePath.of(stateDirectory.toAbsolutePath())));
  }

  private static Cgroups cgroups(Optional<BytePath> stateDirectory) {
    Watchdog watchdog = new Watchdog(LinuxHost.create());
    LedgerStore ledgers = store(watchdog, stateDirectory);
    ledgers.create();
    return new CgroupService(
        new Recorder(watchdog, ledgers, InstantSource.system()),
        new Backoff(ServiceSettings.defaults().interval()),
        ledgers::close);
  }

  private static LedgerStore store(Watchdog watchdog, Optional<BytePath> directory) {
    return directory.isPresent()
        ? new StateDirectory(watchdog, directory.get(), Options.builder().build().timeout())
        : new MemoryStore();
  }
}
