package sandboxgc.linux;

import sandboxgc.Collector;
import sandboxgc.RefusedException;
import sandboxgc.internal.engine.Engine;
import sandboxgc.linux.internal.LinuxHost;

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
}
