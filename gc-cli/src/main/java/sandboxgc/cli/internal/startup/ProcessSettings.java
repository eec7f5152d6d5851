package sandboxgc.cli.internal.startup;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.config.TrustedFile;
import sandboxgc.cli.internal.output.LogConfig;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.watchdog.Watchdog;
import sandboxgc.linux.internal.sys.Self;

/** What a configuration changes in the whole process: its logs and its I/O priority. */
public final class ProcessSettings {
  private final Watchdog watchdog;
  private final @Nullable LogConfig log;
  private final boolean idleIo;

  /** Changes nothing yet. Throws {@link RefusedException} if the Logback file is bad. */
  public ProcessSettings(Watchdog watchdog, Config config) {
    this.watchdog = watchdog;
    BytePath file = config.settings().get(Keys.LOG_CONFIG);
    log =
        file == null
            ? null
            : new LogConfig(file, TrustedFile.read(file, watchdog, config.options()));
    idleIo = config.settings().isOn(Keys.IDLE_IO);
  }

  public void apply() {
    if (log != null) {
      log.install();
    }
    applyToThisThread();
  }

  /** Sets the I/O priority, for a thread that has not inherited it. */
  public void applyToThisThread() {
    try {
      if (idleIo) {
        Self.useIdleIoPriority();
      }
    } catch (SystemException refused) {
      watchdog.warnings().warn("idle-io", refused.getMessage());
    }
  }
}
