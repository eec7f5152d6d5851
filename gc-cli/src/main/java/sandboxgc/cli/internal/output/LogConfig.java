package sandboxgc.cli.internal.output;

import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.joran.JoranConfigurator;
import ch.qos.logback.core.ContextBase;
import ch.qos.logback.core.joran.event.SaxEventRecorder;
import ch.qos.logback.core.joran.spi.JoranException;
import ch.qos.logback.core.status.Status;
import ch.qos.logback.core.status.StatusListener;
import java.io.ByteArrayInputStream;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;

/**
 * A Logback configuration file. It is checked apart from its use, so that a bad one closes no log.
 */
public final class LogConfig {
  private final BytePath file;
  private final byte[] xml;

  /** Throws {@link RefusedException} if the XML is malformed. */
  public LogConfig(BytePath file, byte[] xml) {
    this.file = file;
    this.xml = xml.clone();
    try {
      new SaxEventRecorder(new ContextBase()).recordEvents(new ByteArrayInputStream(xml));
    } catch (JoranException malformed) {
      throw refusal(malformed);
    }
  }

  /** Puts its appenders in the place of all but the console's. */
  public void install() {
    Logging.toConsoleAlone();
    LoggerContext context = DeferredLogback.context();
    try {
      JoranConfigurator configurator = new JoranConfigurator();
      configurator.setContext(context);
      configurator.doConfigure(new ByteArrayInputStream(xml));
    } catch (JoranException malformed) {
      throw refusal(malformed);
    }
    // A log that cannot be opened or written, as on a full disk, must not stop the collector.
    AtomicBoolean warned = new AtomicBoolean();
    StatusListener warnOnce =
        status -> {
          if (status.getLevel() == Status.ERROR && !warned.getAndSet(true)) {
            Throwable cause = status.getThrowable();
            context
                .getLogger(Logger.ROOT_LOGGER_NAME)
                .warn(
                    "{}: {}{}",
                    file,
                    status.getMessage(),
                    cause == null ? "" : ": " + cause.getMessage());
          }
        };
    context.getStatusManager().getCopyOfStatusList().forEach(warnOnce::addStatusEvent);
    context.getStatusManager().add(warnOnce);
  }

  private RefusedException refusal(JoranException malformed) {
    return new RefusedException(
        file + ": " + Objects.requireNonNullElse(malformed.getCause(), malformed).getMessage(),
        malformed);
  }
}
