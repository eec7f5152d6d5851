package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BiConsumer;
import java.util.function.BinaryOperator;
import java.util.function.Consumer;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.decide.Demand;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.decide.Shortage;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.model.Tree;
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
   * @param listener hears of each deletion, and what it has freed
   */
  public record Taker(
      Delete delete, Consumer<Heartbeat> pace, BiConsumer<BytePath, FileLoad> listener) {
    private static final Logger LOG = LoggerFactory.getLogger(FileSurvey.class);

    /** The taker of a dry run. */
    public static final Taker NOTHING =
        counting((path, freed) -> LOG.info("would remove {}", path));

    public Taker(Delete delete, Consumer<Heartbeat> pace) {
      this(delete, pace, (path, freed) -> LOG.info("removed {}", path));
    }

    static Taker counting(BiConsumer<BytePath, FileLoad> listener) {
      return new Taker((parent, name, status, heartbeat) -> null, heartbeat -> {}, listener);
    }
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

  /** A file's turn. The path orders those of one time. */
  record Turn(Instant used, BytePath path) {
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

  /**
   * Trash, and the directories whose deadlines have come. The plan takes each whole, or keeps it
   * whole.
   */
  private final Set<BytePath> due = new HashSet<>();

  /** Each file up to this turn that would ease a shortage has been deleted for it, or kept. */
  private final Map<Shortage, Turn> passed = new EnumMap<>(Shortage.class);

  /** A later deadline keeps its match for the whole run, also once pressure has ended it. */
  private final Set<BytePath> aboveLaterDeadlines = new HashSet<>();

  private int looseRows;

  /** All the files that the last walk has met. */
  private FileLoad lastWalked = FileLoad.NONE;

  FileSurvey(Survey survey, RootScan scan, Taker taker) {
    observer = survey.observer();
    this.scan = scan;
    root = scan.root();
    workers = observer.node().watchdog().workers(root.options());
    batches = new FileBatches(observer, scan, taker);
    moves = requireNonNull(scan.discovery()).moves();
    survey.sandboxes().stream()
        .map(Sandbox::first)
        .filter(tree -> tree.state() == Tree.State.TRASH)
        .forEach(trash -> due.add(trash.path()));
    observer
        .sources()
        .deadlines()
        .dueBelow(root.path())
        .forEach(
            (path, time) -> {
              if (!time.isAfter(scan.swept().horizon())) {
                due.add(path);
              }
            });
  }

  /**
   * Takes the files that are deleted however full the disk is: the expired ones, and then the
   * oldest while a budget is exceeded. Returns the disk's usage after that.
   */
  DiskUsage takeExpired(DiskUsage usage) {
    FileLoad taken = stream(Demand.EXPIRY, this::hasExpired);
    FileLoad left = lastWalked.less(taken);
    if (moves != null) {
      boolean isComplete = !batches.isStopped();
      workers.call(
          heartbeat -> {
            moves.save(isComplete, heartbeat);
            return true;
          });
    }
    for (Shortage budget : List.of(Shortage.FILES, Shortage.BYTES)) {
      while (left.over(root.policy()).in(budget) > 0) {
        OldestFiles oldest = OldestFiles.find(List.of(this), budget);
        if (oldest == null) {
          break;
        }
        // Others may have removed files since the walk before.
        left = lastWalked.in(budget) < left.in(budget) ? lastWalked : left;
        long over = left.over(root.policy()).in(budget);
        FileLoad more = over > 0 ? oldest.take(over) : FileLoad.NONE;
        taken = taken.plus(more);
        left = left.less(more);
      }
    }
    return scan.swept().isUnderPressure() ? measured(taken.offDisk(usage)) : taken.offDisk(usage);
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

  /** Takes the sandboxes once the plan has judged them. */
  void noteDeadlinesOf(List<Sandbox> sandboxes) {
    for (Sandbox sandbox : sandboxes) {
      Instant deadline = sandbox.ownDeadline();
      if (deadline != null && deadline.isAfter(scan.swept().horizon())) {
        Ancestors.andSelf(sandbox.name()).forEach(aboveLaterDeadlines::add);
      }
    }
  }

  RootScan scan() {
    return scan;
  }

  boolean isStopped() {
    return batches.isStopped();
  }

  boolean hasLimit() {
    return root.policy().maxRemovals() != null;
  }

  /** Walks the root, and shows each entry that a shortage may take. */
  void offerEach(Shortage shortage, Consumer<Item> visitor) {
    if (!batches.isAtLimit()) {
      walk(
          item -> {
            if (mayBeTakenFor(shortage, item)) {
              visitor.accept(item);
            }
            return false;
          },
          none -> true);
    }
  }

  /**
   * Shows what batches of those entries amount to that nothing keeps, while {@code wantsMore} says
   * so. Returns whether it still does.
   */
  boolean offerDeletable(Shortage shortage, LongPredicate wantsMore) {
    boolean[] goesOn = {true};
    walk(
        withoutEmptied(item -> mayBeTakenFor(shortage, item)),
        items ->
            goesOn[0] =
                wantsMore.test(
                    batches.deletable(items).stream()
                        .mapToLong(item -> item.load().in(shortage))
                        .sum()));
    return goesOn[0];
  }

  private boolean mayBeTakenFor(Shortage shortage, Item item) {
    FileLoad load = item.load();
    if (load.in(shortage) == 0
        || aboveLaterDeadlines.contains(item.match())
        || !batches.allows(shortage.demand(), item.status(), item.arrived())) {
      return false;
    }
    for (Map.Entry<Shortage, Turn> last : passed.entrySet()) {
      if (load.in(last.getKey()) > 0 && Turn.ORDER.compare(turnOf(item), last.getValue()) <= 0) {
        return false;
      }
    }
    return true;
  }

  /**
   * Leaves out a directory that is not empty yet, for which no ranking has counted. The walk offers
   * it right after its last entry.
   */
  private static Predicate<Item> withoutEmptied(Predicate<Item> isWanted) {
    BytePath[] lastParent = {BytePath.ROOT};
    return item -> {
      boolean hasEntries = item.path().equals(lastParent[0]);
      lastParent[0] = item.parent();
      return !hasEntries && isWanted.test(item);
    };
  }

  /** Takes all that a shortage may take, and that was last used before a time. */
  FileLoad takeBefore(Instant time, Shortage shortage) {
    FileLoad taken =
        stream(
            shortage.demand(),
            withoutEmptied(
                item -> mayBeTakenFor(shortage, item) && turnOf(item).used().isBefore(time)));
    pass(shortage, new Turn(time, BytePath.ROOT));
    return taken;
  }

  /** Takes the next entries in turn. */
  FileLoad take(List<Item> items, Shortage shortage) {
    pass(shortage, turnOf(items.get(items.size() - 1)));
    batches.take(
        hasLimit() ? items : items.stream().sorted(Comparator.comparing(Item::path)).toList(),
        shortage.demand());
    return batches.takenMeanwhile();
  }

  private void pass(Shortage shortage, Turn turn) {
    passed.merge(shortage, turn, BinaryOperator.maxBy(Turn.ORDER));
  }

  Turn turnOf(Item item) {
    return new Turn(batches.lastUse(item.status()), item.path());
  }

  /** Walks the root, and takes what is wanted on the way. */
  private FileLoad stream(Demand demand, Predicate<Item> isWanted) {
    walk(
        isWanted,
        items -> {
          batches.take(items, demand);
          return true;
        });
    return batches.takenMeanwhile();
  }

  /** Walks the root, and hands on batches of what is wanted while {@code wantsMore} says so. */
  private void walk(Predicate<Item> isWanted, Predicate<List<Item>> wantsMore) {
    lastWalked = FileLoad.NONE;
    try (FileWalk walk =
        new FileWalk(
            root,
            observer.sources(),
            moves,
            due,
            observer.request().goal().shown(),
            this::rowOf,
            item -> {
              lastWalked = lastWalked.plus(item.load());
              return isWanted.test(item);
            })) {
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
  DiskUsage measured(DiskUsage estimate) {
    return root.options().dryRun()
        ? estimate
        : workers
            .call(
                heartbeat ->
                    RootScan.measure(observer.node().files(), root.path(), true, heartbeat))
            .orElse(failure -> estimate);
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
