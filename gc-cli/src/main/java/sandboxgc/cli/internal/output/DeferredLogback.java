package sandboxgc.cli.internal.output;

import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.LogbackServiceProvider;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.ILoggerFactory;
import org.slf4j.IMarkerFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.Marker;
import org.slf4j.event.Level;
import org.slf4j.helpers.AbstractLogger;
import org.slf4j.helpers.BasicMarkerFactory;
import org.slf4j.helpers.LegacyAbstractLogger;
import org.slf4j.helpers.NOPLogger;
import org.slf4j.helpers.NOPMDCAdapter;
import org.slf4j.spi.MDCAdapter;
import org.slf4j.spi.SLF4JServiceProvider;

/**
 * Starts Logback at the first warning, or when asked to. Most runs log nothing, and would spend a
 * sixth of their start on it.
 */
public final class DeferredLogback implements SLF4JServiceProvider {
  private static volatile @Nullable LoggerContext started;
  private static Runnable setUp = () -> {};

  /** Makes this SLF4J's back end. It must come before the first logger. */
  public static void install() {
    System.setProperty(LoggerFactory.PROVIDER_PROPERTY_KEY, DeferredLogback.class.getName());
    System.setProperty("slf4j.internal.verbosity", "WARN");
  }

  /** Has Logback set up once it starts, or now if it has. */
  public static synchronized void whenStarted(Runnable action) {
    if (started != null || !(LoggerFactory.getILoggerFactory() instanceof Loggers)) {
      action.run();
    } else {
      setUp = action;
    }
  }

  /** Replaces all appenders but the console's. Messages wait meanwhile, so that none is lost. */
  public static synchronized void replaceAppenders(Runnable addNew) {
    Logging.toConsoleAlone();
    addNew.run();
  }

  private static synchronized void withAppenders(Consumer<LoggerContext> log) {
    log.accept(context());
  }

  /** Returns Logback, and starts it if need be. */
  static synchronized LoggerContext context() {
    if (LoggerFactory.getILoggerFactory() instanceof LoggerContext direct) {
      return direct;
    }
    LoggerContext context = started;
    if (context == null) {
      LogbackServiceProvider logback = new LogbackServiceProvider();
      logback.initialize();
      context = (LoggerContext) logback.getLoggerFactory();
      started = context;
      setUp.run();
    }
    return context;
  }

  @Override
  public ILoggerFactory getLoggerFactory() {
    return new Loggers();
  }

  @Override
  public IMarkerFactory getMarkerFactory() {
    return new BasicMarkerFactory();
  }

  @Override
  public MDCAdapter getMDCAdapter() {
    return new NOPMDCAdapter();
  }

  @Override
  public String getRequestedApiVersion() {
    return "2.0.99";
  }

  @Override
  public void initialize() {}

  private static final class Loggers implements ILoggerFactory {
    @Override
    public Logger getLogger(String name) {
      // Jetty would warn of each client that sends the socket's path as its host.
      return name.equals("org.eclipse.jetty.util.HostPort")
          ? NOPLogger.NOP_LOGGER
          : new Deferring(name);
    }
  }

  private static final class Deferring extends LegacyAbstractLogger {
    Deferring(String name) {
      this.name = name;
    }

    private boolean isEnabled(Level level) {
      LoggerContext context = started;
      // Jetty would log each of its own starts and stops.
      return (context == null || name.startsWith("org.eclipse.jetty"))
          ? level.toInt() >= Level.WARN.toInt()
          : context.getLogger(name).isEnabledForLevel(level);
    }

    @Override
    public boolean isTraceEnabled() {
      return isEnabled(Level.TRACE);
    }

    @Override
    public boolean isDebugEnabled() {
      return isEnabled(Level.DEBUG);
    }

    @Override
    public boolean isInfoEnabled() {
      return isEnabled(Level.INFO);
    }

    @Override
    public boolean isWarnEnabled() {
      return isEnabled(Level.WARN);
    }

    @Override
    public boolean isErrorEnabled() {
      return isEnabled(Level.ERROR);
    }

    @Override
    protected String getFullyQualifiedCallerName() {
      return AbstractLogger.class.getName();
    }

    @Override
    protected void handleNormalizedLoggingCall(
        Level level,
        @Nullable Marker marker,
        String pattern,
        @Nullable Object[] arguments,
        @Nullable Throwable cause) {
      withAppenders(
          context ->
              context
                  .getLogger(name)
                  .log(
                      marker,
                      getFullyQualifiedCallerName(),
                      level.toInt(),
                      pattern,
                      arguments,
                      cause));
    }
  }
}
