package sandboxgc.internal.service;

import static java.util.Objects.requireNonNullElse;

import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.EventPage;
import sandboxgc.Explanation;
import sandboxgc.GcService;
import sandboxgc.Lease;
import sandboxgc.Options;
import sandboxgc.Pin;
import sandboxgc.Plan;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.Root;
import sandboxgc.SetAside;
import sandboxgc.SpaceReport;
import sandboxgc.Status;
import sandboxgc.SweepReport;
import sandboxgc.Unscheduled;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.inspect.Explainer;
import sandboxgc.internal.inspect.NodeStatus;
import sandboxgc.internal.inspect.SpaceSurvey;
import sandboxgc.internal.layout.Orphans;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.ledger.RunRecord;
import sandboxgc.internal.observe.KeepSettings;
import sandboxgc.internal.observe.NamedPaths;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.RootSurvey;
import sandboxgc.internal.observe.SetAsideFinder;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootRecords;
import sandboxgc.internal.schedule.BackgroundTasks;
import sandboxgc.internal.schedule.Cancellations;
import sandboxgc.internal.schedule.DeadlineWriter;
import sandboxgc.internal.schedule.LeaseWriter;
import sandboxgc.internal.schedule.PathResolver;
import sandboxgc.internal.schedule.PinWriter;
import sandboxgc.internal.schedule.Uninterrupted;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * The {@link GcService}. The commands, the daemon, a collector and a scheduler each use one of
 * these.
 */
public final class Service implements GcService {
  private final ServiceSettings settings;
  private final Options options;
  private final ServiceListener listener;
  private final Node node;
  private final ConfigRecorder config;
  private final PathResolver targets;
  private final DeadlineWriter schedule;
  private final LeaseWriter leases;
  private final DueRuns due;
  private final SweepCalls sweeps;
  private final PeriodicCleanup upkeep;
  private final HistoryFeed feed;
  private volatile @Nullable DaemonTimer startedTimer;
  private volatile @Nullable BackgroundTasks tasks;
  private @Nullable Cancellations cancellations;

  /** Touches nothing yet. Throws {@link IllegalArgumentException} for a bad pattern. */
  public Service(
      Watchdog watchdog, LedgerStore ledgers, ServiceSettings settings, ServiceListener listener) {
    this.settings = settings;
    this.listener = listener;
    options = settings.options();
    List<ManagedRoot> roots = new ArrayList<>();
    for (Root root : settings.roots()) {
      roots.add(settings.manage(root));
    }
    List<ManagedRoot> unswept = new ArrayList<>();
    for (Root root : settings.unsweptRoots()) {
      unswept.add(settings.manage(root));
    }
    List<BytePath> guarded = new ArrayList<>(options.protectedPaths());
    for (WatchedDisk disk : settings.disks()) {
      guarded.add(disk.directory());
    }
    node =
        Node.of(
            new KeepSettings(
                watchdog,
                ledgers,
                settings.clock(),
                new Orphans(watchdog.host().files(), ledgers.directory(), settings.clock()),
                roots,
                unswept,
                guarded,
                settings.veto(),
                requireNonNullElse(
                    settings.configured(), new RootRecords.OfConfig(null, List.of()))),
            settings.clock(),
            settings.interval());
    config = new ConfigRecorder(node, settings);
    targets = new PathResolver(node, options);
    schedule = new DeadlineWriter(node, targets, config::record, this::scheduled);
    leases = new LeaseWriter(node, options, schedule);
    due = new DueRuns(node, settings, listener);
    sweeps = new SweepCalls(node, settings, listener);
    upkeep = new PeriodicCleanup(config, sweeps, due, leases);
    feed = new HistoryFeed(ledgers);
  }

  @Override
  public Report collect(Collection<BytePath> paths, Options how) {
    return remove(paths, how, List.of());
  }

  @Override
  public Report collect(Path... paths) {
    return collect(Arrays.stream(paths).map(BytePath::of).toList(), options);
  }

  @Override
  public Report collect(Collection<BytePath> paths, Options how, BytePath cgroup, boolean kill) {
    CgroupBinding named = node.cgroups().bind(cgroup, kill);
    boolean spares = kill && paths.size() > 1 && keepsAny(paths, how, named);
    return remove(
        paths, how, List.of(node.cgroups().bound(spares ? named.withoutKill() : named, how)));
  }

  /** A job is not killed for one of its directories while another has to stay. */
  private boolean keepsAny(Collection<BytePath> paths, Options how, CgroupBinding cgroup) {
    Options dry = how.toBuilder().dryRun(true).build();
    Request request =
        Request.of(Goal.Kind.REMOVE, node, dry).reaping(List.of(node.cgroups().bound(cgroup, dry)));
    return byHand(paths, request, rows -> {}).results().stream()
        .anyMatch(row -> row.outcome().stays());
  }

  @Override
  public Report unmount(Collection<BytePath> paths, Options how) {
    Report report = byHand(paths, Request.of(Goal.Kind.UNMOUNT, node, how), rows -> {});
    node.recorder().record(Cause.UNMOUNT, report, 0);
    return announce(report);
  }

  private Report remove(Collection<BytePath> paths, Options how, List<BoundCgroup> cgroups) {

    Recorder.Start start = how.dryRun() ? Recorder.Start.NONE : node.recorder().start();
    RunRecord record = new RunRecord(node.recorder(), Cause.RM, start.mark());
    Report report =
        byHand(paths, Request.of(Goal.Kind.REMOVE, node, how).reaping(cgroups), record::add);
    record.finish(report);
    return announce(report);
  }

  private Report byHand(Collection<BytePath> paths, Request request, Consumer<List<Result>> early) {
    settings.requireViewForNamedTrees(node.watchdog().host(), request.options());
    return new NamedPaths(node, paths, request.options())
        .report(
            request,
            named -> {
              Run.Listener progress =
                  new Run.Listener() {
                    @Override
                    public boolean canFindTrashIn(BytePath directory) {
                      return named.canFindTrashIn(directory);
                    }

                    @Override
                    public void gone(List<Result> rows) {
                      early.accept(named.finalRows(rows));
                    }
                  };
              return named.results(new Run(named.survey(), progress).run().rows());
            });
  }

  private Report announce(Report report) {
    listener.collected(report);
    listener.finished(node);
    return report;
  }

  @Override
  public SweepReport plan(Root root) {
    return sweeps.plan(settings.tablesOf(root));
  }

  @Override
  public SweepReport plan(List<Root> roots) {
    return sweeps.plan(roots);
  }

  @Override
  public Plan toPlan(SweepReport plan) {
    return sweeps.toPlan(plan);
  }

  /** Returns what {@link #sweep()} would do now. Changes nothing. */
  public SweepReport plan() {
    return sweeps.planOfNode(due);
  }

  @Override
  public SweepReport apply(SweepReport plan) {
    config.recordUnlessDry();
    return schedulingAbandonedLeases(sweeps.apply(plan));
  }

  @Override
  public SweepReport apply(Plan plan, List<Root> roots) {
    config.recordUnlessDry();
    return schedulingAbandonedLeases(sweeps.apply(plan, roots));
  }

  @Override
  public List<SetAside> setAside(BytePath path) {
    // A root may be a link, so the last name is followed too.
    return new SetAsideFinder(node, options)
        .list(targets.resolve(path.resolve(".")), sweeps.checkAll());
  }

  @Override
  public Report restore(List<BytePath> paths) {
    List<BytePath> resolved = paths.stream().map(targets::resolve).distinct().toList();
    Report report = new Report(false, new Restorer(node, options).restore(resolved));
    node.recorder().record(Cause.RESTORE, report, 0);
    return report;
  }

  @Override
  public SweepReport sweep(Root root) {
    config.recordUnlessDry();
    return schedulingAbandonedLeases(sweeps.ofRoot(root));
  }

  @Override
  public SweepReport sweep() {
    config.recordUnlessDry();
    return schedulingAbandonedLeases(sweeps.ofNode(due));
  }

  /** This follows a run, which so takes no more than its dry run has shown. */
  private <T> T schedulingAbandonedLeases(T report) {
    leases.scheduleAbandoned();
    return report;
  }

  @Override
  public List<Deadline> schedule(List<BytePath> paths, Duration delay) {
    return schedule(paths, delay, null, false);
  }

  @Override
  public List<Deadline> schedule(
      List<BytePath> paths, Duration delay, @Nullable BytePath cgroupPath, boolean kill) {
    return schedule.set(paths, delay, cgroupPath, kill);
  }

  /** Wakes the timer, if a new deadline comes before its next round. */
  public void scheduled(Duration delay) {
    DaemonTimer timer = startedTimer;
    if (timer != null && delay.compareTo(settings.interval()) < 0) {
      timer.wake();
    }
  }

  @Override
  public Unscheduled unschedule(BytePath path) {
    return Uninterrupted.begin(
        () -> {
          leases.scheduleAbandoned();
          BytePath resolved = targets.resolve(path);
          return BackgroundTasks.await(
                  cancellations().submit(resolved, schedule.ofPathAndAncestors(resolved)))
              .toUnscheduled();
        });
  }

  /**
   * Made when first needed, so that a command that does not unschedule starts none of its threads.
   */
  synchronized Cancellations cancellations() {
    if (cancellations == null) {
      cancellations = new Cancellations(node, options, tasks());
    }
    return cancellations;
  }

  synchronized BackgroundTasks tasks() {
    if (tasks == null) {
      tasks = new BackgroundTasks();
    }
    return tasks;
  }

  @Override
  public Pin pin(BytePath path, @Nullable Duration length, String reason) {
    return new PinWriter(node, options).pin(path, length, reason);
  }

  @Override
  public List<Pin> unpin(BytePath path) {
    return new PinWriter(node, options).unpin(path);
  }

  @Override
  public List<Pin> pins() {
    return new PinWriter(node, options).list();
  }

  @Override
  public Lease lease(Lease.Terms terms) {
    BytePath path = leases.pathOf(terms);
    collectWhatIsLeft(path, terms.key());
    try {
      return leases.grant(path, terms);
    } catch (Lease.NameTakenException nothingMade) {
      throw nothingMade;
    } catch (UncheckedIOException | RefusedException sandboxNotMade) {
      collectWhatIsLeft(path, terms.key());
      throw sandboxNotMade;
    }
  }

  /** What an earlier job or attempt has left under a name may be due, and no daemon running. */
  private void collectWhatIsLeft(BytePath path, String key) {
    DeadlineRow earlier = node.ledgers().createForDeadlines().entries().get(path);
    if (earlier != null
        && leases.find(path, key) == null
        && settings.seesNamedTrees(node.watchdog().host())) {
      due.collect(
          DueSelection.within(node, Duration.ZERO, Cause.DEADLINE)
              .narrowedTo(entry -> entry.id() == earlier.id()),
          true);
    }
  }

  @Override
  public Lease renew(Lease lease, Duration ttl) {
    return renew(lease.path(), lease.key(), ttl);
  }

  /** Takes the lease that has this path, and this key unless that is null. */
  public Lease renew(BytePath path, @Nullable String key, Duration ttl) {
    return leases.renew(targets.resolve(path), key, ttl);
  }

  @Override
  public Result release(Lease lease, Duration keep) {
    return release(lease.path(), lease.key(), keep);
  }

  /** Like {@link #renew(BytePath, String, Duration)}. A repeat gets the first call's answer. */
  public Result release(BytePath path, @Nullable String key, Duration keep) {
    if (keep.isNegative()) {
      throw new RefusedException("the time to keep a sandbox cannot be negative");
    }
    return Uninterrupted.begin(
        () -> {
          // A link may have taken the place of its root since it was granted.
          BytePath resolved = leases.find(path, null) != null ? path : targets.resolve(path);
          Event last =
              leases.find(resolved, null) == null
                  ? node.ledgers().create().history().last(resolved)
                  : null;
          // A newer deadline may be what is left of a later lease, which has lapsed.
          DeadlineRow deadline = node.ledgers().create().entries().get(resolved);
          if (last != null
              && last.cause().equals(Cause.RELEASE.toString())
              && !(deadline != null && deadline.scheduled().isAfter(last.at()))) {
            return last.result();
          }
          Result row =
              new LeaseRelease(
                      node, settings, due, leases, leases.beginRelease(resolved, key, keep))
                  .run(keep);
          listener.finished(node);
          return row;
        });
  }

  @Override
  public List<Lease> leases() {
    return leases.standing();
  }

  @Override
  public Report prune(Duration window) {
    config.recordUnlessDry();
    Report report = schedulingAbandonedLeases(due.collectWithin(window, Cause.PRUNE));
    listener.finished(node);
    return report;
  }

  @Override
  public List<Deadline> pending() {
    return schedule.pending();
  }

  @Override
  public List<Event> history(BytePath path, Instant since, int limit) {
    if (limit < 1) {
      throw new RefusedException("the limit must be at least 1");
    }
    BytePath top = inHistory(path);
    Ledger ledger = node.ledgers().existingAndSound();
    return ledger == null ? List.of() : ledger.history().about(top, since, limit);
  }

  @Override
  public EventPage events(BytePath path, long after, int limit, Duration wait) {
    if (limit < 1 || after < 0) {
      throw new RefusedException("the limit must be at least 1, and the id at least 0");
    }
    return feed.read(inHistory(path), after, limit, wait);
  }

  /** A root may be a link, so the last name is followed if nothing is on record under it. */
  private BytePath inHistory(BytePath path) {
    if (path.equals(BytePath.ROOT)) {
      return path;
    }
    BytePath named = targets.resolve(path);
    Ledger ledger = node.ledgers().existingAndSound();
    return ledger == null || !ledger.history().below(named, 1).isEmpty()
        ? named
        : targets.follow(named);
  }

  @Override
  public Status status() {
    return NodeStatus.of(node, sweeps.checkAll(), RootSurvey.dueNow(node), pending(), options);
  }

  @Override
  public Status status(Root root) {
    return NodeStatus.of(node, checkTables(root), List.of(), pending(), options);
  }

  @Override
  public SpaceReport du() {
    return SpaceSurvey.of(node, sweeps.checkAll(), RootSurvey.dueNow(node), options);
  }

  @Override
  public SpaceReport du(Root root) {
    return SpaceSurvey.of(
        node,
        settings.tablesOf(root).stream().map(sweeps::checkToMeasure).toList(),
        List.of(),
        options);
  }

  private List<RootCheck.Checked> checkTables(Root root) {
    return settings.tablesOf(root).stream().map(sweeps::check).toList();
  }

  @Override
  public Explanation explain(BytePath path) {
    return new Explainer(
            node, new RootCheck(node).check(node.keep().roots()), targets.resolve(path), options)
        .explain(false);
  }

  @Override
  public Explanation explain(BytePath path, Root root) {
    return new Explainer(
            node,
            settings.tablesOf(root).stream().map(sweeps::checkLeniently).toList(),
            targets.resolve(path),
            options)
        .explain(true);
  }

  @Override
  public Cgroups cgroups() {
    return node.cgroups();
  }

  /**
   * Throws {@link RefusedException} if {@link #start} would. It does not wait long for a root that
   * hangs.
   */
  public void checkFitToStart() {
    sweeps.refuseUnfitRoots();
    // A ledger that is damaged is refused here. One that cannot be made only costs the history.
    node.ledgers().existing();
  }

  @Override
  public void start() {
    if (!settings.roots().isEmpty()) {
      checkFitToStart();
    }
    startChecked();
  }

  /** Like {@link #start}, for a caller that has just checked. */
  public synchronized void startChecked() {
    if (startedTimer != null) {
      throw new IllegalStateException("the service has been started already");
    }
    node.keep().orphans().countInMemory();
    if (!options.dryRun()) {
      config.record();
      node.recorder().write(true, ledger -> {});
    }
    DaemonTimer timer = new DaemonTimer(this, sweeps, listener);
    startedTimer = timer;
    timer.start();
  }

  /**
   * Returns why the background work cannot be done, or null. A tree that fails is no such fault.
   */
  public @Nullable String fault() {
    DaemonTimer timer = startedTimer;
    return timer == null ? "starting" : timer.fault();
  }

  /** Stops the background work, and leaves the ledger open. */
  public void stop() {
    DaemonTimer timer = startedTimer;
    if (timer != null) {
      timer.stop();
    }
  }

  @Override
  public void close() {
    close(() -> {});
  }

  /** Also on an interrupted thread it waits briefly for the work, which holds descriptors. */
  void close(Runnable whenStopped) {
    Uninterrupted.begin(
        () -> {
          BackgroundTasks started = tasks;
          feed.close();
          if (started != null) {
            started.interrupt();
          }
          stop();
          if (started != null) {
            started.awaitBriefly();
            started.cancelFutures();
          }
          whenStopped.run();
          node.ledgers().close();
          return this;
        });
  }

  public Node node() {
    return node;
  }

  public Options options() {
    return options;
  }

  DeadlineWriter schedule() {
    return schedule;
  }

  DueRuns due() {
    return due;
  }

  PeriodicCleanup upkeep() {
    return upkeep;
  }
}
