package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.decide.FileRules;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Setback;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.FileWalk.Item;
import sandboxgc.internal.policy.Policy;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * Checks the files that a walk has chosen, by one scan of processes for thousands, and hands those
 * that nothing keeps to a {@link FileSurvey.Taker}.
 */
final class FileBatches {
  static final int SIZE = 10_000;

  private static final Logger LOG = LoggerFactory.getLogger(FileBatches.class);

  /** The keep rules are read again for so many files, which take a few milliseconds. */
  private static final int MOST_TO_A_STEP = 500;

  private static final int MOST_LINKED_FILES = 100_000;

  /** What has the item's name now was never chosen, and so gets no mention. */
  private static final Verdict CHANGED =
      Verdict.of(Outcome.ABSENT, "it has changed since the walk");

  private record Inode(long device, long number) {
    Inode(FileStatus file) {
      this(file.device(), file.inode());
    }
  }

  /** A file's ctime before this run deleted one of its links, and how many links are left. */
  private record Links(Instant changed, AtomicInteger left) {}

  /** What is done with each item. */
  @FunctionalInterface
  private interface Step {
    /** Returns why the item stays, or null. */
    @Nullable Verdict on(Item item, FileCheck check, Heartbeat heartbeat)
        throws SystemException, Setback;
  }

  private final Observer observer;
  private final RootScan scan;
  private final Policy policy;
  private final Options options;
  private final Workers workers;
  private final SnapshotCache scans;
  private final WholeSandboxes sandboxes;
  private final FileRules rules;
  private final Instant now;
  private final FileSurvey.Taker taker;
  private final AtomicLong removalsLeft;
  private final LongAdder files = new LongAdder();
  private final LongAdder bytes = new LongAdder();
  private final LongAdder freedBytes = new LongAdder();
  private final LongAdder freedInodes = new LongAdder();

  /** The directories that still contain an entry which the walk chose for deletion. */
  private final Set<BytePath> notEmpty = ConcurrentHashMap.newKeySet();

  /** The files of which this run has deleted some links, and not yet all. */
  private final Map<Inode, Links> linked = new ConcurrentHashMap<>();

  private @Nullable MountedPlaces mounted;
  private @Nullable FileLayers layers;
  private boolean isStopped;

  FileBatches(Observer observer, RootScan scan, FileSurvey.Taker taker) {
    this.observer = observer;
    this.scan = scan;
    this.taker = taker;
    policy = scan.root().policy();
    options = scan.root().options();
    workers = observer.node().watchdog().workers(options);
    scans =
        SnapshotCache.ofEachEntryIn(
            observer.sources().host(), workers, observer.sources().table(), scan.root().path());
    sandboxes = new WholeSandboxes(scan.root(), observer.sources(), workers);
    now = observer.request().goal().now();
    rules = FileRules.of(scan.swept(), now);
    removalsLeft = new AtomicLong(requireNonNullElse(policy.maxRemovals(), Long.MAX_VALUE));
  }

  /** Returns whether a file is old enough for a demand, given when its directory arrived. */
  boolean allows(Demand demand, FileStatus file, Instant arrived) {
    Instant touched = Times.latest(lastUse(file), arrived);
    if (!policy.trustMtime()) {
      Links links = linked.isEmpty() ? null : linked.get(new Inode(file));
      touched = Times.latest(touched, links == null ? file.changed() : links.changed());
    }
    return !file.isDevice() && rules.allows(demand, touched);
  }

  /** Returns the time that decides the order in which files are deleted. */
  Instant lastUse(FileStatus file) {
    return policy.lastUse(file, now);
  }

  /** Returns what was taken, or found to be gone, since the last call. */
  FileLoad takenMeanwhile() {
    return new FileLoad(
        files.sumThenReset(),
        bytes.sumThenReset(),
        freedInodes.sumThenReset(),
        freedBytes.sumThenReset());
  }

  /** Returns whether the root hangs, or the run was told to stop. */
  boolean isStopped() {
    return isStopped || Thread.currentThread().isInterrupted();
  }

  void stop() {
    isStopped = true;
  }

  boolean isAtLimit() {
    return removalsLeft.get() <= 0;
  }

  /** Takes the files side by side, and then the directories in the order of the walk. */
  void take(List<Item> items, Demand demand) {
    Step step = (item, check, heartbeat) -> take(item, demand, check, heartbeat);
    int width = options.rate() > 0 || policy.maxRemovals() != null ? 1 : widest();
    inParts(items.stream().filter(item -> !item.status().isDirectory()).toList(), step, width);
    inParts(items.stream().filter(item -> item.status().isDirectory()).toList(), step, 1);
  }

  /** Returns the files that nothing keeps, and takes none. */
  Collection<Item> deletable(List<Item> items) {
    Collection<Item> found = new ConcurrentLinkedQueue<>();
    inParts(
        items,
        (item, check, heartbeat) -> {
          if (check.keeps(item) == null) {
            found.add(item);
          }
          return null;
        },
        widest());
    return found;
  }

  /** On a local disk this work never waits, so more workers than cores would not help. */
  private int widest() {
    return observer.sources().table().visibleAt(scan.root().path()).row().mayHang()
        ? options.threads()
        : Runtime.getRuntime().availableProcessors();
  }

  private void inParts(List<Item> items, Step step, int width) {
    if (items.isEmpty() || isStopped()) {
      return;
    }
    // Neighbours in the list share a directory, whose lock two workers would fight over.
    List<Queue<Item>> parts = new ArrayList<>();
    int count = (items.size() + MOST_TO_A_STEP - 1) / MOST_TO_A_STEP;
    int stride = (count + width - 1) / width;
    for (int first = 0; first < stride; first++) {
      for (int part = first; part < count; part += stride) {
        int from = part * MOST_TO_A_STEP;
        parts.add(
            new ConcurrentLinkedQueue<>(
                items.subList(from, Math.min(items.size(), from + MOST_TO_A_STEP))));
      }
    }
    List<StepResult<Boolean>> results =
        workers.map(parts, (part, heartbeat) -> onPart(part, step, heartbeat), width, () -> {});
    for (int i = 0; i < parts.size(); i++) {
      if (results.get(i) instanceof StepResult.Stopped<Boolean> stopped) {
        // The first may have been deleted.
        Item first = parts.get(i).poll();
        if (first != null) {
          first.row().addSkipped(stopped.verdict());
        }
        parts.get(i).forEach(item -> keep(item, stopped.verdict()));
        isStopped = true;
      }
    }
  }

  /**
   * At a low rate or on a slow filesystem, the keep rules are read again whenever they are stale.
   */
  private boolean onPart(Queue<Item> part, Step step, Heartbeat heartbeat) throws SystemException {
    while (!part.isEmpty()) {
      StepResult<MachineSnapshot> snapshot = scans.look(heartbeat);
      if (snapshot instanceof StepResult.Stopped<MachineSnapshot> stopped) {
        part.forEach(item -> keep(item, stopped.verdict()));
        break;
      }
      long start = System.nanoTime();
      try (FileCheck check = checkBy(snapshot.orRefuse(), heartbeat)) {
        for (Item item = part.peek(); item != null; item = part.peek()) {
          Verdict verdict = attempt(item, step, check, heartbeat);
          if (verdict != null) {
            keep(item, verdict);
          }
          part.poll();
          if (System.nanoTime() - start >= SnapshotCache.SHORTEST_LIFE_NANOS) {
            break;
          }
        }
      }
    }
    return true;
  }

  private FileCheck checkBy(MachineSnapshot machine, Heartbeat heartbeat) throws SystemException {
    MountedPlaces places;
    FileLayers overlays;
    synchronized (this) {
      if (mounted == null || layers == null || !mounted.machine().equals(machine)) {
        mounted = new MountedPlaces(machine);
        layers = FileLayers.of(machine, layers);
      }
      places = mounted;
      overlays = layers;
    }
    return new FileCheck(observer, scan, places, overlays, sandboxes, heartbeat);
  }

  private @Nullable Verdict attempt(Item item, Step step, FileCheck check, Heartbeat heartbeat) {
    heartbeat.beat();
    try {
      return step.on(item, check, heartbeat);
    } catch (Setback setback) {
      return setback.verdict();
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno.isMissing()) {
        return Verdict.ABSENT;
      }
      return errno == Errno.EXDEV || errno == Errno.ELOOP || errno == Errno.ENOTEMPTY
          ? CHANGED
          : observer.sources().withAdvice(item.path(), failure.verdict());
    }
  }

  /** Returns why the item stays, or null if it was taken. */
  private @Nullable Verdict take(Item item, Demand demand, FileCheck check, Heartbeat heartbeat)
      throws SystemException, Setback {
    boolean isFile = !item.status().isDirectory();
    if (!isFile && notEmpty.remove(item.path())) {
      return CHANGED;
    }
    Verdict verdict = check.keeps(item);
    if (verdict != null) {
      return verdict;
    }
    Directory parent = check.parentOf(item);
    BytePath name = item.name();
    FileStatus status = isFile ? parent.fileStatus(name) : parent.status(name);
    // The times of a directory now show the deletions in it.
    if (status == null
        || !status.isSameFile(item.status())
        || (isFile && !allows(demand, status, item.arrived()))) {
      return status == null ? Verdict.ABSENT : CHANGED;
    }
    if (isFile && isAtLimit()) {
      return Verdict.kept(Reason.LIMIT, "max-removals is " + policy.maxRemovals());
    }
    if (isFile && status.links() > 1 && linked.size() < MOST_LINKED_FILES) {
      linked.putIfAbsent(
          new Inode(status), new Links(status.changed(), new AtomicInteger(status.links())));
    }
    verdict = taker.delete().entry(parent, name, status, heartbeat);
    if (verdict == null) {
      count(item, status, demand);
      taker.pace().accept(heartbeat);
    }
    return verdict;
  }

  /** Counts one link as deleted. Returns whether it was the last, also in a dry run. */
  private boolean isLastLink(FileStatus file) {
    Links links = linked.isEmpty() ? null : linked.get(new Inode(file));
    if (links == null) {
      return file.links() == 1;
    }
    return links.left().decrementAndGet() == 0 && linked.remove(new Inode(file), links);
  }

  private void count(Item item, FileStatus status, Demand demand) {
    if (!status.isDirectory()) {
      removalsLeft.decrementAndGet();
      files.increment();
      bytes.add(item.load().bytes());
    }
    boolean isFreed = status.isDirectory() || isLastLink(status);
    long freed = isFreed ? status.allocated() : 0;
    freedBytes.add(freed);
    freedInodes.add(isFreed ? 1 : 0);
    item.row()
        .addTaken(
            item,
            freed,
            demand == Demand.EXPIRY
                ? Motive.AGE
                : demand == Demand.PRESSURE ? Motive.PRESSURE : Motive.BUDGET);
    taker.listener().accept(item.path(), new FileLoad(0, 0, isFreed ? 1 : 0, freed));
  }

  private void keep(Item item, Verdict verdict) {
    notEmpty.add(item.parent());
    if (verdict.equals(Verdict.ABSENT)) {
      // Whoever has removed it, it no longer counts for a budget.
      files.add(item.load().files());
      bytes.add(item.load().bytes());
    }
    if (verdict.outcome() != Outcome.ABSENT) {
      item.row().addKept(verdict);
      LOG.debug("{} {}: {}", verdict.outcome(), item.path(), verdict.detail());
    }
  }
}
