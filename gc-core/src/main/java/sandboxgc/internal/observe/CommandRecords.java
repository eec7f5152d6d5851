package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.time.InstantSource;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BinaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.Watchdog;

/**
 * What before-delete commands and unfinished deletions have changed in their trees, and how often
 * the commands have failed. The changes are kept in the state directory too, for the next run.
 * Thread-safe.
 */
public final class CommandRecords {
  private static final int MOST_BYTES = 16 << 20;
  private static final int MOST_NAMES = 200;
  private static final Duration LONGEST = Duration.ofDays(90);
  private static final Duration FILE_CLOCK_LAG = Duration.ofMillis(10);
  private static final int NAMES_FIELD = 6;
  private static final String SUCCESS = "done";

  /** The newest times of a tree before a step. Undoing the step must not make it older. */
  public record Earlier(Instant modified, Instant changed, Instant accessed) {
    public Earlier(Instant used, Instant touched) {
      this(used, touched, used);
    }

    Earlier readAt(Instant time) {
      return new Earlier(modified, changed, Times.latest(accessed, time));
    }

    boolean isAfter(Instant time) {
      return modified.isAfter(time) || changed.isAfter(time);
    }
  }

  /**
   * What changed in a tree while its command ran. Nobody can tell who wrote.
   *
   * @param earlier what the times from {@code from} to {@code to} count as
   * @param names a hash of each changed name, or if they are too many one hash of them all
   */
  public record Changes(Earlier earlier, Instant from, Instant to, Set<Long> names) {
    public static Changes of(Earlier earlier, Instant from, Instant to, Set<Long> names) {
      long sum = names.stream().mapToLong(Long::longValue).sum();
      return new Changes(earlier, from, to, names.size() > MOST_NAMES ? Set.of(sum) : names);
    }

    /** Returns a file as if it had not changed while the command ran. */
    FileStatus undo(FileStatus file) {
      Instant born = file.born();
      return new FileStatus(
          file.device(),
          file.inode(),
          file.mode(),
          file.links(),
          file.owner(),
          file.length(),
          file.allocated(),
          undo(file.accessed(), earlier.accessed()),
          undo(file.modified(), earlier.modified()),
          undo(file.changed(), earlier.changed()),
          born == null ? null : undo(born, earlier.modified()));
    }

    private Instant undo(Instant time, Instant before) {
      return time.isBefore(from) || time.isAfter(to) ? time : before;
    }
  }

  /**
   * A step that changes a tree under its own name. If it is cut short, its changes must not make
   * the tree the newest, or another would be deleted in its place.
   */
  public record Begun(BytePath key, Earlier earlier, Instant from) {}

  private record Failures(int count, Instant retry, Verdict last) {}

  private final Watchdog watchdog;
  private final @Nullable BytePath file;
  private final InstantSource clock;
  private final Backoff backoff;
  private final Map<BytePath, Changes> changes = new ConcurrentHashMap<>();
  private final Map<BytePath, Failures> failures = new ConcurrentHashMap<>();

  CommandRecords(
      Watchdog watchdog, @Nullable BytePath state, InstantSource clock, Backoff backoff) {
    this.watchdog = watchdog;
    this.clock = clock;
    this.backoff = backoff;
    file = state == null ? null : state.resolve("before-delete");
  }

  /** Reads what other runs have recorded. What cannot be read only makes trees younger. */
  void load(Options options) {
    watchdog.workers(options).call(this::load);
  }

  /** Returns what a tree is recorded under, which a later directory of its name does not share. */
  public static BytePath keyOf(OpenTree tree) throws SystemException {
    FileStatus top = tree.ownFiles().status();
    return top == null ? tree.path() : tree.path().resolve(top.inode() + "@" + top.born());
  }

  @Nullable Changes changesOf(OpenTree tree) throws SystemException {
    return changes.isEmpty() ? null : changes.get(keyOf(tree));
  }

  private synchronized boolean load(Heartbeat heartbeat) {
    if (file == null) {
      return false;
    }
    heartbeat.inside("look into", file.parent());
    try {
      new String(watchdog.host().files().read(file, MOST_BYTES), UTF_8).lines().forEach(this::load);
      return true;
    } catch (SystemException | RuntimeException missingOrDamaged) {
      return false;
    }
  }

  private void load(String line) {
    List<String> fields = List.of(line.split(" ", -1));
    List<Instant> times = fields.subList(1, NAMES_FIELD).stream().map(Instant::parse).toList();
    changes.merge(
        BytePath.of(HexFormat.of().parseHex(fields.get(0))),
        new Changes(
            new Earlier(times.get(0), times.get(1), times.get(2)),
            times.get(3),
            times.get(4),
            fields.stream().skip(NAMES_FIELD).map(Long::valueOf).collect(Collectors.toSet())),
        BinaryOperator.maxBy(Comparator.comparing(Changes::to)));
  }

  /** Records changes. Returns whether they are no others than the last run of the command made. */
  public synchronized boolean add(BytePath tree, Changes now, Heartbeat heartbeat) {
    load(heartbeat);
    Changes before = changes.get(tree);
    // One span over both runs would also hide what a job has written between them.
    Changes all =
        before == null || now.earlier().isAfter(before.to())
            ? now
            : new Changes(
                before.earlier().readAt(now.earlier().accessed()),
                before.from(),
                now.to(),
                now.names());
    save(() -> changes.put(tree, all), heartbeat);
    return before != null && before.names().containsAll(now.names());
  }

  public Begun begin(OpenTree tree, Earlier earlier) throws SystemException {
    return new Begun(keyOf(tree), earlier, clock.instant().minus(FILE_CLOCK_LAG));
  }

  /** Takes all that has changed in a tree since a step began for that step's work. */
  public void noteCutShort(Begun step, Options options) {
    Changes all = new Changes(step.earlier(), step.from(), clock.instant(), Set.of());
    watchdog
        .workers(options)
        .evenIfInterrupted(workers -> workers.call(heartbeat -> add(step.key(), all, heartbeat)));
  }

  /**
   * Records that the command has seen a tree whose tmpfs is about to be destroyed. After a kill it
   * must not run again, and replace its archive with one that lacks those files.
   */
  public synchronized void noteSuccess(
      BytePath key, List<RootPosition> roots, Instant newest, Heartbeat heartbeat) {
    Changes success =
        new Changes(new Earlier(newest, newest), newest, clock.instant(), hashesOfCommands(roots));
    save(() -> changes.put(key.resolve(SUCCESS), success), heartbeat);
  }

  /** Returns whether that is on record for a tree, which has not changed since. */
  public synchronized boolean hasSucceeded(
      BytePath key, List<RootPosition> roots, Instant newest, Heartbeat heartbeat) {
    load(heartbeat);
    Changes success = changes.get(key.resolve(SUCCESS));
    return success != null
        && !newest.isAfter(success.from())
        && success.names().containsAll(hashesOfCommands(roots));
  }

  private static Set<Long> hashesOfCommands(List<RootPosition> roots) {
    return roots.stream()
        .map(
            position ->
                Trash.hash(BytePath.of(requireNonNull(position.root().given().beforeDelete()))))
        .collect(Collectors.toSet());
  }

  /** Forgets a tree that has left its path. */
  public synchronized void remove(BytePath key, Heartbeat heartbeat) {
    failures.remove(key.parent());
    load(heartbeat);
    List<BytePath> keys = List.of(key, key.resolve(SUCCESS));
    if (keys.stream().anyMatch(changes::containsKey)) {
      save(() -> keys.forEach(changes::remove), heartbeat);
    }
  }

  /** Makes a change in memory, and again on top of what other collectors have saved. */
  private void save(Runnable change, Heartbeat heartbeat) {
    change.run();
    if (file == null) {
      return;
    }
    heartbeat.inside("write to", file.parent());
    HostFiles files = watchdog.host().files();
    try {
      files.inTurn(
          file.parent(),
          () -> {
            load(heartbeat);
            change.run();
            files.replace(file, text().getBytes(UTF_8));
          });
    } catch (SystemException failure) {
      watchdog
          .warnings()
          .warn(
              "before-delete",
              failure.getMessage() + "; a sandbox whose removal has begun may seem new");
    }
  }

  private String text() {
    changes.values().removeIf(one -> one.to().plus(LONGEST).isBefore(clock.instant()));
    StringBuilder text = new StringBuilder();
    changes.forEach(
        (tree, one) -> {
          text.append(HexFormat.of().formatHex(tree.bytes()));
          Stream.concat(
                  Stream.of(
                      one.earlier().modified(),
                      one.earlier().changed(),
                      one.earlier().accessed(),
                      one.from(),
                      one.to()),
                  one.names().stream())
              .forEach(field -> text.append(' ').append(field));
          text.append('\n');
        });
    return text.toString();
  }

  public void noteFailure(BytePath tree, Verdict why) {
    failures.compute(
        tree,
        (same, before) -> {
          int earlier = before == null ? 0 : before.count();
          return new Failures(earlier + 1, backoff.next(clock.instant(), earlier), why);
        });
  }

  /** Returns the last failure of a tree's command, unless it is time to try again. */
  @Nullable Verdict recentFailure(BytePath tree) {
    Failures known = failures.get(tree);
    return known == null || backoff.allows(known.retry(), clock.instant()) ? null : known.last();
  }
}
