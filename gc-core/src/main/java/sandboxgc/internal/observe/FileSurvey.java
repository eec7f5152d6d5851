package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.AgeHistogram;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.observe.FileWalk.Item;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/**
 * Finds the files to delete in a root whose unit is the file. There may be too many for a plan in
 * memory, so each is handed on as it is found, and only totals are kept.
 */
public final class FileSurvey {
  /**
   * Gets each file or emptied directory to delete, on several threads.
   *
   * @param pace waits after each deletion
   */
  public record Taker(Delete delete, Consumer<Heartbeat> pace) {
    /** The taker of a dry run. */
    public static final Taker NOTHING =
        new Taker((parent, name, status, heartbeat) -> null, heartbeat -> {});
  }

  /** Deletes one entry. */
  @FunctionalInterface
  public interface Delete {
    /** Returns what stopped it, or null. */
    @Nullable Verdict entry(Directory parent, BytePath name, FileStatus status, Heartbeat heartbeat)
        throws SystemException;
  }

  /** Beyond so many matches that are no directory, the rest share the row {@code ROOT/*}. */
  private static final int MOST_LOOSE_ROWS = 1000;

  /** Deletions that free less than this part of their size are in vain, as beneath a snapshot. */
  private static final int LEAST_PART_FREED = 10;

  private static final long LEAST_BYTES_TO_TELL = 1 << 20;
  private static final long PAUSE_NANOS = 500_000_000;
  private static final int MOST_PAUSES = 7;

  /** One step proves little: its only file may have had a reflink. */
  private static final int MOST_STEPS_IN_VAIN = 3;

  /** A file's turn. The path orders those of one time. */
  private record Turn(Instant used, BytePath path, @Nullable Item item) {
    static final Comparator<Turn> ORDER =
        Comparator.comparing(Turn::used).thenComparing(Turn::path);
  }

  private final Observer observer;
  private final RootScan scan;
  private final ManagedRoot root;
  private final Workers workers;
  private final FileBatches batches;
  private final @Nullable MovedDirectories moves;
  private final Map<BytePath, FileTotals> rows = new ConcurrentSkipListMap<>();

  /** The directories whose deadlines have come. The plan takes each whole, or keeps it whole. */
  private final Set<BytePath> due = new HashSet<>();

  private int looseRows;
  private FileLoad load;

  /** The usage between the last ranking of files for pressure and their deletion. */
  private long usedAfterRanking;

  /** Every file up to this one has been deleted or kept for a budget or pressure. */
  private Turn passed = new Turn(Instant.MIN, BytePath.ROOT, null);

  FileSurvey(Observer observer, RootScan scan, Taker taker) {
    this.observer = observer;
    this.scan = scan;
    root = scan.root();
    workers = observer.node().watchdog().workers(root.options());
    batches = new FileBatches(observer, scan, taker);
    load = new FileLoad(scan.swept(), 0, 0, scan.usage());
    Instant now = observer.request().goal().now();
    moves = requireNonNull(scan.discovery()).moves();
    observer
        .sources()
        .deadlines()
        .dueBelow(root.path())
        .forEach(
            (path, time) -> {
              if (!time.isAfter(now)) {
                due.add(path);
              }
            });
  }

  /**
   * Takes the files that are deleted however full the disk is: the expired ones, and then the
   * oldest while a budget is exceeded. Returns the disk's usage after that.
   */
  DiskUsage takeExpired(DiskUsage usage) {
    long[] all = new long[2];
    stream(
        Demand.EXPIRY,
        item -> {
          if (!item.status().isDirectory()) {
            all[0]++;
            all[1] += FileBatches.shareOf(item.status());
          }
          return hasExpired(item);
        });
    if (moves != null) {
      boolean isComplete = !batches.isStopped();
      workers.call(
          heartbeat -> {
            moves.save(isComplete, heartbeat);
            return true;
          });
    }
    load = batches.deduct(new FileLoad(scan.swept(), all[0], all[1], usage));
    Demand budget = load.unmet();
    while (budget != null && budget != Demand.PRESSURE && takeOldest(budget)) {
      budget = load.unmet();
    }
    return scan.swept().isUnderPressure() ? measured() : load.usage();
  }

  private boolean hasExpired(Item item) {
    if (batches.allows(Demand.EXPIRY, item.status(), item.arrived())) {
      return true;
    }
    if (batches.allows(Demand.EXPIRY, item.status(), Instant.MIN)) {
      item.row().noteMoved();
    }
    return false;
  }

  /** Takes the oldest files while the disk is too full, and that helps. Returns the disk then. */
  Disk takeOldest(Disk disk) {
    load = load.on(disk.usage());
    if (!load.wants(Demand.PRESSURE) || disk.stopped() != null || isHopeless()) {
      return disk;
    }
    long telling = Math.max(LEAST_BYTES_TO_TELL, disk.usage().totalBytes() / 1000);
    boolean helps = root.options().dryRun();
    boolean hasHelped = false;
    int stepsInVain = 0;
    long bytesInVain = 0;
    FileLoad before = load;
    for (long expected = 0, written = 0; load.wants(Demand.PRESSURE); ) {
      DiskUsage real = load.usage();
      boolean isForInodes = requireNonNull(root.policy().watermarks()).needsInodes(real);
      // What may yet come free is not deleted a second time.
      FileLoad hoped = before.less(0, expected);
      boolean isOwed = hoped.wants(Demand.PRESSURE) && hoped.usage().usedBytes() < real.usedBytes();
      DiskUsage start =
          helps || isForInodes
              ? real
              : shortOfAbout(isOwed ? hoped : load, Math.max(telling, expected));
      load = load.on(start);
      if (!takeOldest(Demand.PRESSURE)) {
        return disk.at(real);
      }
      expected += isForInodes ? 0 : start.usedBytes() - load.usage().usedBytes();
      written += Math.max(0, usedAfterRanking - real.usedBytes());
      load = load.on(measured());
      if (expected < telling || root.options().dryRun()) {
        continue;
      }
      long least = expected / LEAST_PART_FREED;
      long freed = freedSince(before.usage().usedBytes() + written, least);
      helps = freed >= least;
      hasHelped |= helps;
      boolean isInVain = Math.abs(freed) < least;
      // All that was missing is deleted, and the disk is as full, if only because jobs write.
      boolean isSpent = freed - written < least && !before.less(0, expected).wants(Demand.PRESSURE);
      if (batches.isStopped() || (isSpent && hasHelped)) {
        break;
      }
      if (isSpent || (isInVain && ++stepsInVain == MOST_STEPS_IN_VAIN)) {
        return new Disk(load.usage(), disk.isUnderPressure(), backOff(bytesInVain + expected));
      }
      if (helps || isInVain) {
        bytesInVain += isInVain ? expected : 0;
        before = load;
        expected = 0;
        written = 0;
      }
    }
    return disk.at(load.usage());
  }

  /** Returns a usage that asks for at most three times so many bytes, to see if they come free. */
  private static DiskUsage shortOfAbout(FileLoad from, long bytes) {
    FileLoad near = from;
    for (long step = Long.highestOneBit(from.usage().usedBytes()); step >= bytes; step /= 2) {
      near = near.less(0, step + bytes).wants(Demand.PRESSURE) ? near.less(0, step) : near;
    }
    return near.usage();
  }

  /** Waits a while for the usage to change by so many bytes, since a server can free them late. */
  private long freedSince(long usedBefore, long least) {
    for (int pauses = 0; ; pauses++) {
      long freed = usedBefore - load.usage().usedBytes();
      if (Math.abs(freed) >= least || pauses == MOST_PAUSES || batches.isStopped()) {
        return freed;
      }
      workers.call(
          heartbeat -> {
            heartbeat.sleep(PAUSE_NANOS);
            return true;
          });
      load = load.on(measured());
    }
  }

  /** Returns whether deleting all the files that nothing keeps would hardly relieve the disk. */
  private boolean isHopeless() {
    FileLoad[] best = {load};
    walk(
        item -> mayBeTakenBy(Demand.PRESSURE, item),
        items -> {
          for (Item item : batches.deletable(items)) {
            best[0] = best[0].less(1, item.status().allocated());
          }
          return load.isHopeless(best[0]);
        });
    return load.isHopeless(best[0]);
  }

  private boolean mayBeTakenBy(Demand demand, Item item) {
    return batches.allows(demand, item.status(), item.arrived())
        && load.gainsBy(demand, item.status().allocated(), item.status().links())
        && Turn.ORDER.compare(turnOf(item), passed) > 0;
  }

  /**
   * One walk finds the oldest batch, and how old all the others are. If the demand needs more than
   * that batch, a second walk takes all that are surely needed. Returns false if none can be taken.
   */
  private boolean takeOldest(Demand demand) {
    if (batches.isAtLimit()) {
      return false;
    }
    AgeHistogram ages = new AgeHistogram();
    PriorityQueue<Turn> oldest = new PriorityQueue<>(Turn.ORDER.reversed());
    stream(
        demand,
        item -> {
          if (mayBeTakenBy(demand, item)) {
            Turn turn = turnOf(item);
            ages.add(turn.used(), FileBatches.shareOf(item.status()));
            oldest.add(turn);
            if (oldest.size() > FileBatches.SIZE) {
              oldest.remove();
            }
          }
          return false;
        });
    if (batches.isStopped() || oldest.isEmpty()) {
      return false;
    }
    if (demand == Demand.PRESSURE) {
      usedAfterRanking = measured().usedBytes();
    }
    Instant surely = ages.allNeededBefore(load, demand);
    if (oldest.size() == FileBatches.SIZE
        && oldest.element().used().isBefore(surely)
        && root.policy().maxRemovals() == null) {
      oldest.clear();
      stream(demand, item -> mayBeTakenBy(demand, item) && turnOf(item).used().isBefore(surely));
      passed = new Turn(surely, BytePath.ROOT, null);
      load = batches.deduct(load);
    } else {
      takeInTurn(oldest.stream().sorted(Turn.ORDER).toList(), demand);
    }
    return true;
  }

  /** Takes as many as would be enough, and more in place of those that turn out to be kept. */
  private void takeInTurn(List<Turn> turns, Demand demand) {
    for (int next = 0; next < turns.size() && load.wants(demand) && !batches.isStopped(); ) {
      List<Item> enough = new ArrayList<>();
      for (FileLoad left = load; next < turns.size() && left.wants(demand); next++) {
        passed = turns.get(next);
        Item item = requireNonNull(passed.item());
        enough.add(item);
        left = left.less(1, FileBatches.shareOf(item.status()));
      }
      if (root.policy().maxRemovals() == null) {
        enough.sort(Comparator.comparing(Item::path));
      }
      batches.take(enough, demand);
      load = batches.deduct(load);
    }
  }

  private Turn turnOf(Item item) {
    return new Turn(batches.lastUse(item.status()), item.path(), item);
  }

  /** Walks the root, and takes what is wanted on the way. */
  private void stream(Demand demand, Predicate<Item> isWanted) {
    walk(
        isWanted,
        items -> {
          batches.take(items, demand);
          return true;
        });
  }

  /** Walks the root, and hands on batches of what is wanted while {@code wantsMore} says so. */
  private void walk(Predicate<Item> isWanted, Predicate<List<Item>> wantsMore) {
    try (FileWalk walk =
        new FileWalk(
            root,
            observer.sources(),
            moves,
            due,
            observer.request().goal().shown(),
            this::rowOf,
            isWanted)) {
      for (boolean goesOn = true; goesOn && !batches.isStopped(); ) {
        StepResult<List<Item>> step =
            workers.call(heartbeat -> walk.next(FileBatches.SIZE, heartbeat));
        if (step instanceof StepResult.Stopped<List<Item>> stopped) {
          rowOf(root.path().resolve("*"), true).addSkipped(stopped.verdict());
          batches.stop();
          return;
        }
        List<Item> items = step.orRefuse();
        goesOn = wantsMore.test(items) && items.size() == FileBatches.SIZE;
      }
    }
  }

  private FileTotals rowOf(BytePath match, boolean isDirectory) {
    if (!isDirectory
        && looseRows < MOST_LOOSE_ROWS
        && rows.putIfAbsent(match, new FileTotals(match)) == null) {
      looseRows++;
    }
    return rows.computeIfAbsent(
        isDirectory || rows.containsKey(match) ? match : root.path().resolve("*"), FileTotals::new);
  }

  /** A dry run uses its estimate. */
  private DiskUsage measured() {
    return root.options().dryRun()
        ? load.usage()
        : workers
            .call(
                heartbeat ->
                    RootScan.measure(observer.node().files(), root.path(), true, heartbeat))
            .orElse(failure -> load.usage());
  }

  private String backOff(long expected) {
    String why =
        "stopped, since deleting " + Sizes.format(expected) + " of files freed next to nothing";
    workers.call(
        heartbeat -> {
          observer.node().stops().add(scan.swept().disk(), load.usage(), expected, why, heartbeat);
          return true;
        });
    return why;
  }

  /** Returns a row of totals for each match. */
  List<Result> rows() {
    if (Thread.currentThread().isInterrupted()) {
      rowOf(root.path().resolve("*"), true)
          .addSkipped(Verdict.kept(Reason.INTERRUPTED, "the run was stopped"));
    }
    return rows.values().stream().map(row -> row.toRow(root.options().dryRun())).toList();
  }
}
