package sandboxgc.cli;

import static java.util.Objects.requireNonNull;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CountDownLatch;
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
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.output.Logging;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.select.Root;
import sandboxgc.internal.select.SweepReport;
import sandboxgc.internal.select.Sweeper;
import sandboxgc.internal.service.Selection;
import sandboxgc.linux.internal.sys.Self;

/**
 * Starts a round at each interval. Deadlines, cgroups and each root have a lane of their own, so a
 * slow one holds no other up.
 */
final class Daemon implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Daemon.class);
  private static final int MOST_BATCHES = 4;
  private static final long HEAD_START_MILLIS = 5000;

  private final Session session;
  private final JobRunner lanes;
  private final Semaphore reloads = new Semaphore(0);
  private final Endpoint endpoint = new Endpoint(this::metricsText, this::fault);
  private volatile @Nullable Workbench bench;
  private volatile long lastRoundNanos = System.nanoTime();

  Daemon(Session session) {
    this.session = session;
    lanes = new JobRunner(session.engine().watchdog());
  }

  void requestReload() {
    reloads.release();
  }

  /** Runs until the thread is interrupted. */
  void run() {
    try {
      load();
      Self.leaveWorkingDirectory();
      while (true) {
        Workbench current = requireNonNull(bench);
        startRound(current);
        if (reloads.tryAcquire(current.config().interval().toMillis(), TimeUnit.MILLISECONDS)) {
          reloads.drainPermits();
          reload();
        }
      }
    } catch (RefusedException | UncheckedIOException failure) {
      if (!Thread.currentThread().isInterrupted()) {
        throw failure;
      }
    } catch (InterruptedException | CancellationException stop) {
      // The one way for it to end well.
    }
    LOG.info("stopping");
  }

  private void reload() {
    try {
      load();
    } catch (RefusedException | UncheckedIOException bad) {
      if (!Thread.currentThread().isInterrupted()) {
        LOG.warn("{}\nthe configuration stays as it was", bad.getMessage());
      }
    }
  }

  /** All that can refuse a configuration comes before all that it changes. */
  private void load() {
    Config config = session.config(ConfigLoader.Purpose.SWEEP, null);
    ProcessSettings settings = new ProcessSettings(session.engine().watchdog(), config);
    Workbench next = session.assemble(config, null);
    next.requireWholeView();
    next.refuseUnfitRootsQuickly();
    // A ledger that is damaged is refused here. One that cannot be made only costs the history.
    next.node().ledgers().existing();
    endpoint.moveTo(config.settings().get(Keys.LISTEN));

    // What is under way was decided by the old configuration, which may have been changed just to
    // stop it.
    lanes.interruptAll();
    Logging.toConsoleAlone();
    settings.apply();
    if (!next.options().dryRun()) {
      next.node().recorder().write(true, ledger -> {});
    }
    Optional.ofNullable(bench).ifPresent(old -> next.metrics().takeOver(old.metrics()));
    bench = next;
    LOG.info(
        "watching {} and the ledger in {}, every {}",
        Console.count(config.roots().size(), "root", "roots"),
        config.stateDirectory(),
        Durations.format(config.interval()));
  }

  private void startRound(Workbench current) {
    lastRoundNanos = System.nanoTime();
    Selection due = Selection.due(current.node());
    List<JobRunner.Job> jobs = new ArrayList<>();
    CountDownLatch collected = new CountDownLatch(1);
    jobs.add(new JobRunner.Job("deadlines", MOST_BATCHES, () -> collect(current, due, collected)));
    for (Root root : current.config().roots()) {
      jobs.add(new JobRunner.Job("root " + root.path(), 1, () -> sweep(current, root, collected)));
    }
    jobs.add(new JobRunner.Job("cgroups", 1, () -> sweepCgroups(current)));
    List<BytePath> roots = current.config().roots().stream().map(Root::path).toList();
    lanes.start(
        jobs,
        () -> {
          current.metrics().round(lanes.allSucceeded(), roots);
          current.publish();
        });
  }

  private static boolean collect(Workbench current, Selection due, CountDownLatch collected) {
    try {
      return Reports.succeeded(current.collect(due, false));
    } finally {
      collected.countDown();
    }
  }

  private boolean sweepCgroups(Workbench current) {
    List<String> problems = new ArrayList<>();
    boolean succeeded = Reports.succeeded(current.sweepCgroups(true, problems::add));
    problems.forEach(problem -> session.engine().warnings().warn(problem, problem));
    return succeeded && problems.isEmpty();
  }

  private boolean sweep(Workbench current, Root root, CountDownLatch collected) {
    // A sweep takes what is due too. Started together, each would find trees locked by the other.
    try {
      collected.await(
          Math.min(HEAD_START_MILLIS, current.config().interval().toMillis()),
          TimeUnit.MILLISECONDS);
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
      return false;
    }
    SweepReport sweep =
        current.sweep(current.sweeper().check(List.of(root)).get(0), Sweeper.Scope.ALL);
    String problem = sweep.problem();
    if (!Thread.currentThread().isInterrupted()) {
      // The figures in a message about pressure change with every round.
      session
          .engine()
          .warnings()
          .warnOfState(
              "root " + root.path(),
              sweep.unrelieved() ? "unrelieved" : String.valueOf(problem),
              problem);
    }
    return sweep.succeeded();
  }

  private byte[] metricsText() {
    return bench == null ? new byte[0] : bench.metrics().render();
  }

  /**
   * Returns why the daemon cannot work, or nothing. A tree that fails is no illness: restarting
   * would not cure it.
   */
  private Optional<String> fault() {
    Workbench current = bench;
    if (current == null) {
      return Optional.of("starting");
    }
    Duration patience =
        current.config().interval().multipliedBy(2).plus(current.options().timeout());
    return Duration.ofNanos(System.nanoTime() - lastRoundNanos).compareTo(patience) > 0
        ? Optional.of("no round has started lately")
        : lanes.firstError();
  }

  @Override
  public void close() {
    Thread.interrupted();
    lanes.close();
    Optional.ofNullable(bench).ifPresent(Workbench::publish);
    endpoint.close();
  }
}
