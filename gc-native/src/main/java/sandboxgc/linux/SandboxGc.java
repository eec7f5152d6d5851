package sandboxgc.linux;

import java.nio.file.Path;
import java.time.Duration;
import java.time.InstantSource;
import java.util.Optional;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.Collector;
import sandboxgc.GcScheduler;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.remove.Engine;
import sandboxgc.internal.service.Node;
import sandboxgc.internal.service.SchedulerBuilder;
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
    return new Engine(LinuxHost.create());
  }

  /**
   * Returns a builder of a scheduler, which removes trees when their deadlines come.
   *
   * @throws RefusedException as {@link #collector} does
   */
  public static GcScheduler.Builder scheduler() {
    Engine engine = new Engine(LinuxHost.create());
    return new SchedulerBuilder(engine, directory -> store(engine, directory));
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
    Engine engine = new Engine(LinuxHost.create());
    LedgerStore ledgers = store(engine, stateDirectory);
    ledgers.create();
    return Node.of(engine, ledgers, InstantSource.system(), Duration.ofMinutes(1)).cgroups();
  }

  private static LedgerStore store(Engine engine, Optional<BytePath> directory) {
    return directory.isPresent()
        ? new StateDirectory(
            engine.watchdog(), directory.get(), Options.builder().build().timeout())
        : new MemoryStore();
  }
}
