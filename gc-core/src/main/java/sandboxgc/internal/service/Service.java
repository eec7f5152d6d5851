package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Cgroups;
import sandboxgc.Deadline;
import sandboxgc.Event;
import sandboxgc.EventPage;
import sandboxgc.Explanation;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Plan;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Root;
import sandboxgc.SetAside;
import sandboxgc.SpaceReport;
import sandboxgc.Status;
import sandboxgc.SweepReport;
import sandboxgc.Unscheduled;
import sandboxgc.internal.cgroup.BoundCgroup;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.keep.KeepSettings;
import sandboxgc.internal.keep.ManagedRoot;
import sandboxgc.internal.keep.ProtectedPaths;
import sandboxgc.internal.keep.RootRecords;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.select.DueCollector;
import sandboxgc.internal.select.DueSelection;
import sandboxgc.internal.select.NamedPaths;
import sandboxgc.internal.select.Node;
import sandboxgc.internal.select.SpaceSurvey;
import sandboxgc.internal.select.WatchedDisk;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * The {@link GcService}. The commands, the daemon, a collector and a scheduler are all views of one
 * of these.
 */
public final class Service implements GcService {
  private final ServiceSettings settings;
  private final Options options;
  private final ServiceListener listener;
  private final Node node;
  private final Targets targetFinder;
  private final Schedule schedule;
  private final DueCollector collector;
  private final Sweeps sweeps;
  private final HistoryFeed feed;
  private final ReentrantLock upkeep = new ReentrantLock();
  private volatile @Nullable Maintenance maintenance;
  private volatile @Nullable BackgroundTasks tasks;
  private @Nullable Cancellations cancellations;
  private volatile boolean lookedForTrash;
  private volatile boolean recordedRoots;

  /** Touches nothing yet. Throws {@link IllegalArgumentException} for a bad pattern. */
  public Service(
      Watchdog watchdog, LedgerStore ledgers, ServiceSettings settings, ServiceListener listener) {
    this.settings = settings;
    this.listener = listener;
    options = settings.options();
    List<ManagedRoot> roots = new ArrayList<>();
    for (Root root : settings.roots()) {
      roots.add(ManagedRoot.of(root, options));
    }
    List<BytePath> guarded = new ArrayList<>(options.protectedPaths());
    for (WatchedDisk disk : settings.disks()) {
      guarded.add(disk.directory());
    }
    node =
        Node.of(
            new KeepSettings(
                watchdog, ledgers, roots, guarded, settings.veto(), settings.configured() == null),
            settings.clock(),
            settings.interval());
    targetFinder = new Targets(node, options);
    schedule = new Schedule(node, options);
    feed = new HistoryFeed(ledgers);
    collector = new DueCollector(node, listener::attempted);
    sweeps = new Sweeps(node, settings, listener);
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
    return remove(
        paths, how, List.of(node.cgroups().bound(node.cgroups().bind(cgroup, kill), how)));
  }

  @Override
  public Report unmount(Collection<BytePath> paths, Options how) {
    Report report = new NamedPaths(node, paths, how).unmount();
    node.recorder().record(Cause.UNMOUNT, report, 0);
    listener.collected(report);
    listener.finished(node);
    return report;
  }

  private Report remove(Collection<BytePath> paths, Options how, List<BoundCgroup> cgroups) {
    long mark = how.dryRun() ? 0 : node.recorder().mark();
    Report report = new NamedPaths(node, paths, how).remove(cgroups);
    node.recorder().record(Cause.RM, report, mark);
    listener.collected(report);
    listener.finished(node);
    return report;
  }

  @Override
  public SweepReport plan(Root root) {
    return sweeps.plan(List.of(root));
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
    Options dry = options.toBuilder().dryRun(true).build();
    return sweeps.planOfNode(
        collector.collect(DueSelection.within(node, Duration.ZERO, Cause.DEADLINE), dry, true),
        dry);
  }

  @Override
  public SweepReport apply(SweepReport plan) {
    recordRootsUnlessDry();
    return sweeps.apply(plan);
  }

  @Override
  public SweepReport apply(Plan plan, List<Root> roots) {
    recordRootsUnlessDry();
    return sweeps.apply(plan, roots);
  }

  @Override
  public List<SetAside> setAside(BytePath path) {
    // A root may be a link, so the last name is followed too.
    return new Restorer(node, options).list(resolve(path.resolve(".")), sweeps.checkAll());
  }

  @Override
  public Report restore(List<BytePath> paths) {
    List<BytePath> resolved = paths.stream().map(this::resolve).distinct().toList();
    Report report =
        new Report(false, resolved.stream().map(new Restorer(node, options)::restore).toList());
    node.recorder().record(Cause.RESTORE, report, 0);
    return report;
  }

  @Override
  public SweepReport sweep(Root root) {
    recordRootsUnlessDry();
    return sweeps.ofRoot(root);
  }

  @Override
  public SweepReport sweep() {
    return sweeps.ofNode(() -> collectWithin(Duration.ZERO, Cause.DEADLINE));
  }

  @Override
  public List<Deadline> schedule(List<BytePath> paths, Duration delay) {
    return schedule(paths, delay, null, false);
  }

  @Override
  public List<Deadline> schedule(
      List<BytePath> paths, Duration delay, @Nullable BytePath cgroupPath, boolean kill) {
    CgroupBinding cgroup = bind(cgroupPath, kill);
    List<Targets.Target> targets = identify(paths);
    List<Entry> added = add(targets, delay, cgroup, kill, entries -> {});
    Set<BytePath> scheduled = added.stream().map(Entry::path).collect(Collectors.toSet());
    Warnings warnings = node.watchdog().warnings();
    for (Targets.Target target : targets) {
      if (!scheduled.contains(target.path())) {
        warnings.warn("absent", target.path() + " does not exist, so there is nothing to schedule");
      }
    }
    if (cgroup != null && cgroup.identity().isEmpty()) {
      warnings.warn(
          "cgroup", "the cgroup " + cgroup.path() + " does not exist, so none will be reaped");
    }
    return added.stream().map(Entry::toDeadline).toList();
  }

  /**
   * Has other collectors leave our deadlines to us, and those of agents that have ended, as we may
   * have.
   */
  void registerAgent() {
    LedgerStore ledgers = node.ledgers();
    ledgers.registerAgent();
    for (long agent : ledgers.create().origins().agents()) {
      if (!ledgers.isRunning(agent)) {
        node.recorder().write(false, ledger -> ledger.origins().reassign(agent, ledgers.agent()));
      }
    }
  }

  /** Records the configuration's roots for the library, once that has worked. */
  private void recordRoots() {
    RootRecords.OfConfig configured = settings.configured();
    BytePath state = node.ledgers().directory();
    if (configured == null || state == null || recordedRoots) {
      return;
    }
    recordedRoots =
        node.watchdog()
            .workers(options)
            .call(
                heartbeat -> {
                  heartbeat.inside("write to", state);
                  RootRecords.in(state, node.files()).write(configured);
                  return true;
                })
            .orElse(
                failure -> {
                  if (configured.config() != null && failure.reason() != Reason.INTERRUPTED) {
                    node.watchdog()
                        .warnings()
                        .warn(
                            "roots",
                            failure.detail()
                                + "; embedded schedulers do not learn of this configuration");
                  }
                  return false;
                });
  }

  private void recordRootsUnlessDry() {
    if (!options.dryRun()) {
      recordRoots();
    }
  }

  @Nullable CgroupBinding bind(@Nullable BytePath cgroup, boolean kill) {
    return cgroup == null ? null : node.cgroups().bindForLater(cgroup, kill);
  }

  List<Targets.Target> identify(List<BytePath> paths) {
    return Uninterrupted.call(() -> targetFinder.identify(paths));
  }

  List<Entry> add(
      List<Targets.Target> targets,
      Duration delay,
      @Nullable CgroupBinding cgroup,
      boolean kill,
      Consumer<List<Entry>> whenDurable) {
    recordRoots();
    List<Entry> added =
        Uninterrupted.call(() -> schedule.add(targets, delay, cgroup, kill, whenDurable));
    scheduled(delay);
    return added;
  }

  /** Wakes the timer, if a new deadline comes before it would look again. */
  public void scheduled(Duration delay) {
    Maintenance timer = maintenance;
    if (timer != null && delay.compareTo(settings.interval()) < 0) {
      timer.wake();
    }
  }

  @Override
  public Unscheduled unschedule(BytePath path) {
    return Uninterrupted.begin(
        () -> {
          BytePath resolved = resolve(path);
          return BackgroundTasks.await(
              cancellations().submit(resolved, schedule.bearingOn(resolved)));
        });
  }

  /**
   * Made when first needed, like its threads, so that a command that does not unschedule loads
   * neither.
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
  public Report prune(Duration window) {
    Report report = collectWithin(window, Cause.PRUNE);
    listener.finished(node);
    return report;
  }

  private Report collectWithin(Duration window, Cause cause) {
    recordRootsUnlessDry();
    Report trash = finishCutShort(false);
    Report due = collect(DueSelection.within(node, window, cause), true);
    return trash.results().isEmpty() ? due : Reports.join(List.of(trash, due), options.dryRun());
  }

  /** Deletes the trash of removals that began before their deadlines. */
  private Report finishCutShort(boolean alsoUnmarked) {
    Report trash = collector.collect(DueSelection.cutShort(node, alsoUnmarked), options, false);
    if (!trash.results().isEmpty()) {
      listener.collected(trash);
    }
    return trash;
  }

  /** Unless {@code patient}, it leaves out what another batch is working on. */
  Report collect(DueSelection selection, boolean patient) {
    Report report = collector.collect(selection, options, patient);
    listener.collected(report);
    return report;
  }

  @Override
  public List<Deadline> pending() {
    return schedule.pending();
  }

  @Override
  public List<Event> history(BytePath path, int limit) {
    if (limit < 1) {
      throw new RefusedException("the limit must be at least 1");
    }
    BytePath top = resolve(path);
    Ledger ledger = node.ledgers().existingAndSound();
    return ledger == null ? List.of() : List.copyOf(ledger.history().below(top, limit));
  }

  @Override
  public EventPage events(BytePath path, long after, int limit, Duration wait) {
    if (limit < 1 || after < 0) {
      throw new RefusedException("the limit must be at least 1, and the id at least 0");
    }
    return feed.read(path.equals(BytePath.ROOT) ? path : resolve(path), after, limit, wait);
  }

  @Override
  public Status status() {
    return NodeStatus.of(node, sweeps.checkAll(), pending(), options);
  }

  @Override
  public Status status(Root root) {
    return NodeStatus.of(node, List.of(sweeps.check(root)), pending(), options);
  }

  @Override
  public SpaceReport du() {
    return SpaceSurvey.of(node, sweeps.checkAll(), options);
  }

  @Override
  public SpaceReport du(Root root) {
    return SpaceSurvey.of(node, List.of(sweeps.check(root)), options);
  }

  @Override
  public Explanation explain(BytePath path) {
    return new Explainer(node, sweeps, resolve(path), options).explain(null);
  }

  @Override
  public Explanation explain(BytePath path, Root root) {
    return new Explainer(node, sweeps, resolve(path), options).explain(root);
  }

  /** Resolves the parents of a path that is only looked up. */
  private BytePath resolve(BytePath path) {
    if (path.length() == 0 || path.text().indexOf('\0') >= 0) {
      throw new RefusedException(requireNonNull(ProtectedPaths.objectionToSpelling(path)));
    }
    Resolver resolver = new Resolver(node.files());
    BytePath given = resolver.absolute(path);
    return node.watchdog()
        .workers(options)
        .call(
            heartbeat ->
                Resolver.endsInDots(given)
                    ? resolver.resolve(given, heartbeat)
                    : resolver.resolve(given.parent(), heartbeat).resolve(given.name()))
        .orRefuse();
  }

  @Override
  public Cgroups cgroups() {
    return node.cgroups();
  }

  /** What one look at cgroups and watched disks did. */
  record Upkeep(Report trees, boolean succeeded) {}

  /**
   * Sweeps cgroups and watches the disks. Unless {@code patient}, it does nothing while another
   * call does that.
   */
  Upkeep upkeep(boolean patient) {
    if (patient) {
      upkeep.lock();
    } else if (!upkeep.tryLock()) {
      return new Upkeep(new Report(false, List.of()), true);
    }
    try {
      // A command that sees no configuration file may have dropped the record.
      recordedRoots = false;
      recordRootsUnlessDry();
      listener.upkeep();
      List<String> problems = new ArrayList<>();
      Report cgroups = sweeps.ofCgroups(settings.cgroupRoots(), problems);
      // On a full disk, an earlier process could not mark what it had brought forward.
      List<Report> trees =
          new ArrayList<>(List.of(finishCutShort(!lookedForTrash && !settings.disks().isEmpty())));
      lookedForTrash = true;
      for (WatchedDisk disk : settings.disks()) {
        node.watchdog()
            .workers(options)
            .call(heartbeat -> disk.look(node, heartbeat))
            .orElse(
                failure -> {
                  problems.add("cannot watch the disk: " + failure.detail());
                  return Optional.empty();
                })
            .ifPresent(selection -> trees.add(collect(selection, patient)));
      }
      if (!Thread.currentThread().isInterrupted()) {
        problems.forEach(problem -> node.watchdog().warnings().warn(problem, problem));
      }
      return new Upkeep(
          Reports.join(trees, false), problems.isEmpty() && Reports.succeeded(cgroups));
    } finally {
      upkeep.unlock();
    }
  }

  boolean isInUpkeep() {
    return upkeep.isHeldByCurrentThread();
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
    if (maintenance != null) {
      throw new IllegalStateException("the service has been started already");
    }
    if (!options.dryRun()) {
      recordRoots();
      node.recorder().write(true, ledger -> {});
    }
    Maintenance timer = new Maintenance(this, sweeps, listener);
    maintenance = timer;
    timer.start();
  }

  /**
   * Returns why the background work cannot be done, or null. A tree that fails is no such fault.
   */
  public @Nullable String fault() {
    Maintenance timer = maintenance;
    return timer == null ? "starting" : timer.fault();
  }

  /** Stops the background work, and leaves the ledger open. */
  public void stop() {
    Maintenance timer = maintenance;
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

  Schedule schedule() {
    return schedule;
  }

  DueCollector collector() {
    return collector;
  }
}
