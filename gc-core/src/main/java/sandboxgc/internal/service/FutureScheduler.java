package sandboxgc.internal.service;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcScheduler;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.NamedPaths;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.schedule.BackgroundTasks;
import sandboxgc.internal.schedule.DeadlineFutures;
import sandboxgc.internal.schedule.DeadlineWriter;
import sandboxgc.internal.schedule.FutureReconciler;
import sandboxgc.internal.schedule.PathResolver;
import sandboxgc.internal.schedule.Uninterrupted;

/** The {@link GcScheduler}: a started {@link Service}, with futures in place of calls that wait. */
final class FutureScheduler implements GcScheduler {
  private static final Logger LOG = LoggerFactory.getLogger(FutureScheduler.class);

  private final Service service;
  private final Node node;
  private final DeadlineWriter schedule;
  private final Consumer<Result> listener;
  private final DeadlineFutures futures = new DeadlineFutures();
  private final FutureReconciler reconciler;
  private final BackgroundTasks tasks;
  private final Set<Thread> reporting = ConcurrentHashMap.newKeySet();
  private volatile boolean closed;

  FutureScheduler(ServiceBuilder builder, Consumer<Result> listener) {
    this.listener = listener;
    service = builder.build(new Events());
    node = service.node();
    schedule = service.schedule();
    tasks = service.tasks();
    reconciler =
        new FutureReconciler(
            node, service.options(), futures, service.due().collector()::isWorkingOn);
  }

  void start() {
    service.start();
  }

  @Override
  public CompletableFuture<Result> schedule(BytePath path, Duration delay) {
    return schedule(List.of(path), delay).get(0);
  }

  @Override
  public List<CompletableFuture<Result>> schedule(List<BytePath> paths, Duration delay) {
    requireOpen();
    return schedule(paths, delay, null);
  }

  @Override
  public CompletableFuture<Result> schedule(
      BytePath path, Duration delay, BytePath cgroup, boolean kill) {
    requireOpen();
    return schedule(List.of(path), delay, schedule.bind(cgroup, kill)).get(0);
  }

  private List<CompletableFuture<Result>> schedule(
      List<BytePath> paths, Duration delay, @Nullable CgroupBinding cgroup) {
    List<PathResolver.Target> targets = schedule.identify(paths);
    Map<BytePath, CompletableFuture<Result>> made = new HashMap<>();
    List<CompletableFuture<Result>> replaced = new ArrayList<>();
    schedule.add(
        targets, delay, cgroup, false, entries -> replaced.addAll(futures.track(entries, made)));
    replaced.forEach(future -> future.cancel(false));
    return targets.stream()
        .map(
            target ->
                made.computeIfAbsent(
                    target.path(),
                    absent -> CompletableFuture.completedFuture(Verdict.ABSENT.on(absent))))
        .toList();
  }

  @Override
  public CompletableFuture<Boolean> unschedule(BytePath path) {
    requireOpen();
    return service.cancellations().prepare(() -> cancel(path));
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Answer and failure go to the returned future.
  private CompletableFuture<Boolean> cancel(BytePath path) {
    BytePath resolved =
        Uninterrupted.call(
            () -> new NamedPaths(node, List.of(path), service.options()).resolved().get(0));
    // Read now, so that the caller's next call cannot overtake this one.
    List<DeadlineRow> deadlines = schedule.ofPathAndAncestors(resolved);
    DeadlineRow awaited = futures.entryOf(resolved);
    CompletableFuture<Boolean> cancelled = tasks.newFuture();
    if (deadlines.isEmpty()) {
      tasks.complete(
          cancelled, () -> Uninterrupted.call(() -> endFutures(List.of(), false, awaited)));
      return cancelled;
    }
    service
        .cancellations()
        .submit(resolved, deadlines)
        .whenComplete(
            (answer, failure) -> {
              if (failure != null) {
                tasks.fail(cancelled, failure);
              } else if (answer.stuck()) {
                tasks.fail(
                    cancelled,
                    new UncheckedIOException(answer.detail(), new IOException(answer.detail())));
              } else {
                tasks.complete(
                    cancelled, () -> endFutures(deadlines, !answer.cancelled().isEmpty(), awaited));
              }
            });
    return cancelled;
  }

  /**
   * Returns {@code cancelled}. A deadline that was not cancelled may still have ended, because its
   * tree was removed.
   */
  private boolean endFutures(
      List<DeadlineRow> deadlines, boolean cancelled, @Nullable DeadlineRow awaited) {
    deadlines.forEach(cancelled ? entry -> futures.end(entry, null) : reconciler::endIfLost);
    if (awaited != null && !deadlines.contains(awaited)) {
      reconciler.endIfLost(awaited);
    }
    return cancelled;
  }

  @Override
  public CompletableFuture<Report> prune(Duration window) {
    requireOpen();
    long lastId = node.ledgers().create().entries().lastId();
    DueSelection selection =
        DueSelection.within(node, window, Cause.PRUNE).narrowedTo(entry -> entry.id() <= lastId);
    boolean mayWait = mayWait();
    return tasks.submit(() -> service.due().collect(selection, mayWait));
  }

  @Override
  public CompletableFuture<Report> collectDue() {
    requireOpen();
    boolean mayWait = mayWait();
    return tasks.submit(
        () ->
            Reports.join(
                List.of(
                    service.due().collect(DueSelection.due(node), mayWait),
                    service.upkeep().run(mayWait).trees()),
                false));
  }

  /**
   * A listener, or code that is chained to a future, holds up the batch or upkeep that called it.
   * Work that it asks for must not wait for those in turn.
   */
  private boolean mayWait() {
    return !reporting.contains(Thread.currentThread()) && !service.upkeep().isRunningOnThisThread();
  }

  @Override
  public List<Deadline> pending() {
    requireOpen();
    return service.pending();
  }

  private void requireOpen() {
    if (closed) {
      throw new IllegalStateException("the scheduler is closed");
    }
  }

  @Override
  public void close() {
    closed = true;
    service.close(futures::close);
  }

  private final class Events implements ServiceListener {
    @Override
    public void attempted(DeadlineRow entry, Result result) {
      reporting.add(Thread.currentThread());
      try {
        listener.accept(result);
      } catch (Exception | Error failure) {
        LOG.warn("the listener failed on {}", result.path(), failure);
      }
      if (!result.outcome().stays()) {
        futures.end(entry, result);
      }
      reporting.remove(Thread.currentThread());
    }

    @Override
    public void upkeep() {
      reconciler.endAll();
    }
  }
}
