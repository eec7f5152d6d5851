package sandboxgc.internal.schedule;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Pin;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SteadyClock;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Caller;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.PinTable;
import sandboxgc.internal.liveness.SnapshotCache;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Pins;

/** Sets, ends and lists pins. Each call returns once the ledger has the change. */
public record PinWriter(Node node, Options options) {
  private static final int LONGEST_REASON = 200;
  private static final Duration LOCK_POLL = Duration.ofMillis(20);

  /**
   * A resolved path, and the identity of what is there; null if nothing is.
   *
   * @param directory the identity of its parent, unless it is a directory itself
   * @param ofOtherLinks the pins of the same file that may be on another of its hard links
   */
  private record Target(
      BytePath path,
      @Nullable Fingerprint file,
      Fingerprint directory,
      Set<PinTable.Row> ofOtherLinks) {
    Target(BytePath path) {
      this(path, null, Fingerprint.NONE, Set.of());
    }

    boolean isFile() {
      return !directory.equals(Fingerprint.NONE);
    }

    /** Returns the wanted pins of its file, or else the last that was set on its path. */
    List<PinTable.Row> among(List<PinTable.Row> pins, Predicate<PinTable.Row> isWanted) {
      List<PinTable.Row> ofFile = pins.stream().filter(this::isPinnedBy).filter(isWanted).toList();
      return !ofFile.isEmpty()
          ? ofFile
          : pins.stream()
              .filter(row -> row.pin().path().equals(path))
              .filter(isWanted)
              .max(Comparator.comparing(row -> row.pin().since()))
              .stream()
              .toList();
    }

    boolean isPinnedBy(PinTable.Row row) {
      return file != null
          && (row.pin().path().equals(path)
              ? row.file().mayMatch(file)
              : row.file().matches(file) && !ofOtherLinks.contains(row));
    }
  }

  public Pin pin(BytePath path, @Nullable Duration length, String reason) {
    if (length != null && (length.isNegative() || length.isZero())) {
      throw new RefusedException("a pin must last for longer than 0s");
    }
    if (reason.length() > LONGEST_REASON) {
      throw new RefusedException("a reason may have " + LONGEST_REASON + " characters at most");
    }
    List<Target> targets = find(path);
    Instant now = unusedStart();
    Instant until = length == null ? null : Times.later(now, length);
    String actor = Caller.current(node.watchdog().host()).actor();
    List<PinTable.Row> rows = new ArrayList<>();
    for (Target target : targets) {
      Fingerprint file = target.file();
      if (file == null) {
        throw new RefusedException("cannot pin '" + target.path() + "': it does not exist");
      }
      rows.add(
          new PinTable.Row(
              new Pin(target.path(), now, until, reason, actor), file, target.directory()));
    }
    Ledger ledger = node.ledgers().createForDeadlines();
    List<PinTable.Row> earlier = replace(ledger, setByTheSameName(targets), rows);
    record(rows);
    for (PinTable.Row row : rows) {
      BytePath pinned = row.pin().path();
      awaitRemovals(ledger, pinned);
      // A pin also keeps a file that replaces the pinned one.
      if (find(pinned).stream()
          .noneMatch(
              there -> there.isPinnedBy(row) || (there.isFile() && there.path().equals(pinned)))) {
        for (PinTable.Row late : replace(ledger, setByTheSameName(targets), earlier)) {
          node.recorder().recordPin(Cause.UNPIN, late.pin().path(), "the pin came too late");
        }
        record(earlier);
        throw new RefusedException(
            "cannot pin '" + pinned + "': it has just been moved or removed");
      }
    }
    return rows.get(0).pin();
  }

  /**
   * A file may be pinned by its own name and through links, each for its own time. The two rows of
   * a link have the same start.
   */
  private Predicate<PinTable.Row> setByTheSameName(List<Target> targets) {
    Map<Instant, List<PinTable.Row>> together =
        standing().collect(Collectors.groupingBy(row -> row.pin().since()));
    Target named = targets.get(targets.size() - 1);
    Predicate<PinTable.Row> isOnThem = row -> targets.stream().anyMatch(one -> one.isPinnedBy(row));
    return isOnThem.and(
        row -> {
          List<PinTable.Row> set = together.getOrDefault(row.pin().since(), List.of(row));
          return targets.size() > 1 ? set.stream().anyMatch(named::isPinnedBy) : set.size() == 1;
        });
  }

  /** The start tells which rows were set together, also under a clock that stands still. */
  private Instant unusedStart() {
    Set<Instant> used = standing().map(row -> row.pin().since()).collect(Collectors.toSet());
    Instant start = SteadyClock.startOfDelay(node.clock());
    while (used.contains(start)) {
      start = start.plusNanos(1);
    }
    return start;
  }

  private void record(List<PinTable.Row> pins) {
    for (PinTable.Row row : pins) {
      node.recorder().recordPin(Cause.PIN, row.pin().path(), Pins.describe(row.pin()));
    }
  }

  /**
   * A removal that was judged before the pin was stored continues, so this waits for its end. A
   * purge of files, or a removal below the path, holds none of these locks, but soon reads the pins
   * again.
   */
  private void awaitRemovals(Ledger ledger, BytePath path) {
    long began = System.nanoTime();
    while (System.nanoTime() - began < 2 * SnapshotCache.SHORTEST_LIFE_NANOS) {
      LockSupport.parkNanos(LOCK_POLL.toNanos());
    }
    while (true) {
      try (Ledger.ExclusiveLocks locks = ledger.exclusiveLocks()) {
        if (locks.tryTake(Ancestors.andSelf(path).toList())) {
          return;
        }
      } catch (SystemException failure) {
        throw new UncheckedIOException(failure.getMessage(), failure);
      }
      if (Duration.ofNanos(System.nanoTime() - began).compareTo(options.timeout()) > 0) {
        throw new RefusedException(
            "the pin on '" + path + "' is stored, but may be too late: a removal is under way");
      }
      LockSupport.parkNanos(LOCK_POLL.toNanos());
    }
  }

  /**
   * Ends the pins of the file that is at the path now, or else the last that was set on the path.
   * Those set by its own name come first. A job may have put a link in the way of a pinned path, so
   * the path counts as it is written.
   */
  public List<Pin> unpin(BytePath path) {
    List<Target> targets = find(path);
    Ledger ledger = node.ledgers().existingAndSound();
    if (ledger == null) {
      return List.of();
    }
    BytePath written = new Resolver(node.files()).absolute(path);
    List<PinTable.Row> pins = standing().toList();
    Target last = targets.get(targets.size() - 1);
    Target named =
        !written.equals(last.path())
                && pins.stream().anyMatch(row -> row.pin().path().equals(written))
            ? new Target(written)
            : last;
    boolean isLink = targets.size() > 1 && named.equals(last);
    Predicate<PinTable.Row> isAlone =
        row -> pins.stream().noneMatch(other -> isSetWith(other, row));
    Predicate<PinTable.Row> isFree =
        row -> pins.stream().noneMatch(link -> isSetWith(link, row) && leadsTo(link, named));
    List<PinTable.Row> byItsName = isLink ? List.of() : named.among(pins, isAlone);
    List<PinTable.Row> own = byItsName.isEmpty() ? named.among(pins, isFree) : byItsName;
    Set<Instant> times = own.stream().map(row -> row.pin().since()).collect(Collectors.toSet());
    List<Pin> ended = new ArrayList<>();
    for (PinTable.Row row : replace(ledger, one -> times.contains(one.pin().since()), List.of())) {
      BytePath at = own.contains(row) ? named.path() : row.pin().path();
      node.recorder().recordPin(Cause.UNPIN, at, "was " + Pins.describe(row.pin()));
      ended.add(row.pin());
    }
    return ended;
  }

  private static boolean isSetWith(PinTable.Row one, PinTable.Row other) {
    return !one.equals(other) && one.pin().since().equals(other.pin().since());
  }

  /** While a pinned link leads to a file, that pin ends only by the link's name. */
  private boolean leadsTo(PinTable.Row link, Target file) {
    try {
      List<Target> targets = find(link.pin().path());
      return targets.size() > 1 && targets.get(0).path().equals(file.path());
    } catch (RefusedException leadsNowhere) {
      return false;
    }
  }

  public List<Pin> list() {
    return standing().map(PinTable.Row::pin).toList();
  }

  private Stream<PinTable.Row> standing() {
    Ledger ledger = node.ledgers().existingAndSound();
    Instant now = node.clock().instant();
    return ledger == null
        ? Stream.of()
        : ledger.pins().all().stream().filter(row -> row.holdsAt(now));
  }

  /** Also drops the rows whose time has ended. Returns the pins that stood, and were removed. */
  private List<PinTable.Row> replace(
      Ledger ledger, Predicate<PinTable.Row> old, List<PinTable.Row> added) {
    Instant now = node.clock().instant();
    List<PinTable.Row> removed =
        ledger.evenOnAFullDisk(
            () -> {
              PinTable pins = ledger.pins();
              List<PinTable.Row> ended =
                  pins.all().stream().filter(row -> old.test(row) || !row.holdsAt(now)).toList();
              ended.forEach(pins::remove);
              added.forEach(pins::add);
              if (!added.isEmpty()) {
                node.ledgers().notePins(true);
              }
              return ended.stream().filter(row -> row.holdsAt(now)).toList();
            });
    if (added.isEmpty()) {
      node.recorder().write(false, same -> node.ledgers().notePins(!same.pins().all().isEmpty()));
    }
    return removed;
  }

  /**
   * Returns what a path leads to, and then the path itself if that is a link: whoever pins "latest"
   * needs both.
   */
  private List<Target> find(BytePath given) {
    Resolver resolver = new Resolver(node.files());
    BytePath named = new PathResolver(node, options).resolve(given);
    List<PinTable.Row> pins = standing().toList();
    List<Target> targets =
        node.watchdog()
            .workers(options)
            .call(
                heartbeat -> {
                  BytePath path = resolver.resolve(named, heartbeat);
                  Target target = targetAt(path, pins, heartbeat);
                  return path.equals(named)
                      ? List.of(target)
                      : List.of(target, targetAt(named, pins, heartbeat));
                })
            .orRefuse();
    if (targets.get(0).path().equals(BytePath.ROOT)) {
      throw new RefusedException(
          "/ cannot be pinned; to stop all sweeps, put a .gc-pause file in the state directory");
    }
    return targets;
  }

  /** Hard links differ only in their directory and name, and the other may be gone by now. */
  private Target targetAt(BytePath path, List<PinTable.Row> pins, Heartbeat heartbeat)
      throws SystemException {
    Fingerprint file =
        path.equals(BytePath.ROOT) ? null : Pins.identify(node.files(), path, heartbeat);
    if (file == null) {
      return new Target(path);
    }
    Fingerprint directory = Pins.directoryOfFile(node.files(), path, heartbeat);
    if (directory.equals(Fingerprint.NONE)) {
      return new Target(path, file, directory, Set.of());
    }
    List<PinTable.Row> ofFile = pins.stream().filter(row -> row.file().matches(file)).toList();
    boolean hasOtherLinks =
        ofFile.stream().map(row -> row.pin().path()).distinct().count() > 1
            || linksOf(path, heartbeat) > 1;
    Set<PinTable.Row> ofOtherLinks = new HashSet<>();
    for (PinTable.Row row : ofFile) {
      BytePath pinned = row.pin().path();
      boolean isThisLink = row.directory().matches(directory) && pinned.name().equals(path.name());
      if (!isThisLink && (hasOtherLinks || linksOf(pinned, heartbeat) > 0)) {
        ofOtherLinks.add(row);
      }
    }
    return new Target(path, file, directory, ofOtherLinks);
  }

  /** Returns 0 if nothing is at the path, or a directory. */
  private int linksOf(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
      FileStatus status = tree.status();
      return status == null || status.isDirectory() ? 0 : status.links();
    }
  }
}
