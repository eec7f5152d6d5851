package sandboxgc.cli.internal.output;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.Configurator;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.Appender;
import ch.qos.logback.core.AppenderBase;
import ch.qos.logback.core.spi.ContextAwareBase;
import org.slf4j.Logger;

/** Sets Logback up in code, because its search for an XML file would double the start-up time. */
public final class Logging extends ContextAwareBase implements Configurator {
  private static final String CONSOLE = "console";

  /** Logback finds this class as a service, and calls this before the first message. */
  @Override
  public ExecutionStatus configure(LoggerContext context) {
    context.getLogger(Logger.ROOT_LOGGER_NAME).setLevel(Level.WARN);
    return ExecutionStatus.DO_NOT_INVOKE_NEXT_IF_ANY;
  }

  /** Sends warnings to standard error; if verbose, each unmount and removal too. */
  public static void toConsole(Console console, boolean verbose) {
    Level threshold = verbose ? Level.INFO : Level.WARN;
    AppenderBase<ILoggingEvent> appender =
        new AppenderBase<>() {
          @Override
          protected void append(ILoggingEvent event) {
            if (event.getLevel().isGreaterOrEqual(threshold)) {
              LogLines.write(
                  console,
                  (event.getLevel().equals(Level.WARN) ? "warning: " : "")
                      + event.getFormattedMessage());
            }
          }
        };
    LoggerContext context = DeferredLogback.context();
    appender.setContext(context);
    appender.setName(CONSOLE);
    appender.start();
    ch.qos.logback.classic.Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
    root.detachAppender(CONSOLE);
    root.addAppender(appender);
    root.setLevel(root.getLevel().isGreaterOrEqual(threshold) ? threshold : root.getLevel());
  }

  /** Closes every appender but the console's. */
  static void toConsoleAlone() {
    LoggerContext context = DeferredLogback.context();
    ch.qos.logback.classic.Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
    Appender<ILoggingEvent> console = root.getAppender(CONSOLE);
    root.detachAppender(console);
    context.reset();
    context.getStatusManager().clear();
    root.setLevel(Level.INFO);
    root.addAppender(console);
  }
}
