package sandboxgc.cli.internal.daemon;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.Pipe;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Config;
import sandboxgc.cli.internal.config.ConfigLoader;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.metrics.Endpoint;
import sandboxgc.cli.internal.metrics.Metrics;
import sandboxgc.cli.internal.output.DeferredLogback;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.cli.internal.socket.ApiSocket;
import sandboxgc.cli.internal.socket.Backend;
import sandboxgc.cli.internal.startup.Interruption;
import sandboxgc.cli.internal.startup.ProcessSettings;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.service.Service;
import sandboxgc.internal.service.ServiceListener;

/**
 * Keeps a started service running until a signal ends the process, and replaces it at each reload.
 */
public final class Daemon {
  private static final Logger LOG = LoggerFactory.getLogger(Daemon.class);

  private record Running(Backend backend, Metrics metrics) {
    Service service() {
      return backend.service();
    }
  }

  private final Session session;
  private final Semaphore reloads = new Semaphore(0);
  private final Endpoint endpoint = new Endpoint(this::metricsText, this::fault);
  private final HeapTrimmer heap = new HeapTrimmer();
  private final Systemd systemd;
  private volatile @Nullable Running running;
  private @Nullable ApiSocket socket;

  public Daemon(Session session) {
    this.session = session;
    systemd = new Systemd(session.watchdog());
  }

  /** Runs until the thread is interrupted. */
  public void run() {
    Interruption.expect();
    HangUp.handle(reloads::release);
    Logging.toConsole(session.console(), !session.display().quiet());
    try {
      prepareChannels();
      load();
      session.paths().leaveWorkingDirectory();
      while (true) {
        systemd.ready();
        while (!reloads.tryAcquire(heap.secondsToNextTrim(), TimeUnit.SECONDS)) {
          heap.trim();
        }
        reloads.drainPermits();
        systemd.reloading();
        reload();
      }
    } catch (RefusedException | UncheckedIOException failure) {
      if (!Thread.currentThread().isInterrupted()) {
        throw failure;
      }
      LOG.info("stopping");
    } catch (InterruptedException | CancellationException stop) {
      LOG.info("stopping");
    } finally {
      stop();
    }
  }

  /**
   * The JDK needs descriptors when it first closes or writes a channel. If it gets none then, no
   * channel ever works again.
   */
  private static void prepareChannels() {
    try {
      Pipe pipe = Pipe.open();
      pipe.sink().close();
      pipe.source().close();
    } catch (IOException failure) {
      throw new RefusedException("cannot open a pipe: " + failure.getMessage(), failure);
    }
  }

  private void reload() {
    try {
      load();
    } catch (RefusedException | UncheckedIOException bad) {
      if (!Thread.currentThread().isInterrupted()) {
        requireNonNull(running).metrics().loaded(false);
        LOG.warn("{}\nthe configuration stays as it was", bad.getMessage());
      }
    }
  }

  /** Does every check that can refuse a configuration before it changes anything. */
  private void load() {
    if (running != null) {
      running.backend().config().requireReadableAgain(session.host(), "for a reload");
    }
    Config config = session.config(ConfigLoader.Purpose.SWEEP, null);
    Config earlier = running == null ? config : running.backend().config();
    BytePath before = earlier.file();
    if (before != null
        && (config.file() == null
            || (earlier.files().contains(before) && !config.files().contains(before)))) {
      // Otherwise deadlines would still be carried out, without that file's keep rules.
      throw new RefusedException(before + " is gone");
    }
    ProcessSettings settings = new ProcessSettings(session.watchdog(), config);
    Metrics metrics = session.metricsOf(config);
    metrics.loaded(true);
    ServiceListener listener = config.hasMetrics() ? metrics : ServiceListener.NONE;
    Service next = session.assemble(config, config.options(), listener);
    next.checkFitToStart();
    BytePath socketPath = config.settings().get(Keys.SOCKET);
    boolean socketMoves = !Objects.equals(socketPath, socket == null ? null : socket.path());
    ApiSocket bound =
        socketMoves && socketPath != null
            ? new ApiSocket(socketPath, session.host(), () -> requireNonNull(running).backend())
            : null;
    try {
      endpoint.moveTo(config.settings().get(Keys.LISTEN));
      replaceService(new Running(new Backend(next, config, settings, listener), metrics));
    } catch (RuntimeException failure) {
      if (bound != null) {
        bound.close();
      }
      throw failure;
    }
    if (socketMoves) {
      replaceSocket(bound);
    } else if (socket != null) {
      socket.interruptSweeps();
      // A call may have given its deadline to the old service, after the new service had read the
      // ledger.
      next.scheduled(Duration.ZERO);
    }
    LOG.info(
        "watching {} and the ledger in {}, every {}{}",
        Words.count(config.roots().size(), "root", "roots"),
        config.stateDirectory(),
        Durations.format(config.interval()),
        socketPath == null ? "" : "; the socket is " + socketPath);
  }

  private void replaceSocket(@Nullable ApiSocket next) {
    if (socket != null) {
      socket.close();
    }
    socket = next;
    if (next != null) {
      next.publish();
    }
  }

  private void replaceService(Running next) {
    Running old = running;
    if (old != null) {
      // What is under way was decided by the old configuration, which may have been changed just to
      // stop it.
      old.service().stop();
      next.metrics().takeOver(old.metrics());
    }
    DeferredLogback.replaceAppenders(next.backend().process()::apply);
    next.service().startChecked();
    running = next;
  }

  private byte[] metricsText() {
    Running now = running;
    return now == null ? new byte[0] : now.metrics().render();
  }

  private Optional<String> fault() {
    Running now = running;
    return Optional.ofNullable(now == null ? "starting" : now.service().fault());
  }

  private void stop() {
    Thread.interrupted();
    systemd.stopping();
    replaceSocket(null);
    Running last = running;
    if (last != null) {
      last.service().stop();
      last.metrics().finished(last.service().node());
    }
    endpoint.close();
  }
}
