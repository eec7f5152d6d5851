package sandboxgc.internal.observe;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BinaryOperator;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.Roots;

/**
 * Tells when the files below a directory arrived, since {@code mv} changes none of their times. It
 * sets only the directory's ctime, whereas a new or deleted entry sets the mtime too. The next such
 * entry erases that trace, so a move also shows by the {@link SeenDirectories}, and the latest
 * moves are remembered in the state directory. For one thread at a time.
 */
final class MovedDirectories {
  /**
   * When a directory was moved.
   *
   * @param kind the owner, and roughly how old the directory was. Each directory that tar or rsync
   *     makes looks moved too, and thousands of those must not displace another kind.
   */
  private record Move(long millis, String kind) {}

  private static final Comparator<Move> BY_TIME = Comparator.comparingLong(Move::millis);
  private static final int LATEST_REMEMBERED = 1000;
  private static final int REMEMBERED_OF_A_KIND = 100;
  private static final int MOST_REMEMBERED = 50_000;
  private static final int MOST_BYTES = 4 << 20;

  /** The inode number of the top of every btrfs subvolume. */
  private static final long SUBVOLUME_TOP = 256;

  private final ManagedRoot root;
  private final Instant now;
  private final @Nullable SweepFile file;
  private final Instant ofRoot;

  /** The moves, by the inode and birth of the directory. */
  private final Map<String, Move> moves = new ConcurrentHashMap<>();

  /** Null once the root has been listed, and where no sweep enters a directory. */
  private volatile @Nullable SeenDirectories seen;

  private volatile boolean hasChanged;

  /** Reads what earlier sweeps have saved. */
  MovedDirectories(Node node, ManagedRoot root, Roots all, Instant now, Heartbeat heartbeat)
      throws SystemException {
    this.root = root;
    this.now = now;
    HostFiles files = node.files();
    BytePath state = node.ledgers().directory();
    file = state == null ? null : new SweepFile(files, state.resolve("moved-directories"));
    Instant arrived = Instant.MIN;
    if (entersDirectories()) {
      heartbeat.inside("list", root.path());
      try (Directory top = files.open(root.path())) {
        FileStatus status = top.status();
        arrived = Times.latest(top.subvolumeCreated(), Times.latest(birthOf(status), arrived));
        if (state != null) {
          heartbeat.inside("look into", state);
          seen = new SeenDirectories(files, state, root, status);
        }
      }
    }
    // In the reverse order of saving, so that no move is missed that another sweep has just found.
    List<BytePath> way = all.wayTo(root.path());
    if (entersDirectories() || !way.isEmpty()) {
      load(heartbeat);
    }
    heartbeat.inside("list", root.path());
    for (BytePath above : way) {
      try (Directory parent = files.open(above.parent());
          Directory directory = files.open(above)) {
        arrived = arrivalOf(directory, directory.status(), parent, arrived);
      }
    }
    ofRoot = arrived;
  }

  private boolean entersDirectories() {
    return root.purgesFiles()
        || !root.given().landmarks().isEmpty()
        || root.given().match().stream().anyMatch(pattern -> pattern.contains("/"));
  }

  /** Returns when the root arrived. If it is part of another root, it may have been moved there. */
  Instant arrivalOfRoot() {
    return ofRoot;
  }

  /**
   * Returns when a directory, or one above it, was made or last moved.
   *
   * @param above the answer for its parent
   */
  Instant arrivalOf(Directory directory, FileStatus status, Directory parent, Instant above)
      throws SystemException {
    Instant arrived = Times.latest(birthOf(status), above);
    if (status.inode() == SUBVOLUME_TOP) {
      // Every time in a snapshot is its template's.
      arrived = Times.latest(directory.subvolumeCreated(), arrived);
    }
    SeenDirectories record = seen;
    boolean wasElsewhere = record != null && record.note(directory.path(), status);
    if (!wasElsewhere && status.changed().equals(status.modified())) {
      Move known = moves.isEmpty() ? null : moves.get(keyOf(status));
      return known == null ? arrived : Times.latest(arrived, Instant.ofEpochMilli(known.millis()));
    }
    // A move changes the parent too. A chmod or chown, as by each job's prolog, does not.
    Instant moved = Collections.min(List.of(status.changed(), parent.status().changed()));
    if (moved.isAfter(arrived)) {
      int digits = Long.toString(moved.getEpochSecond() - arrived.getEpochSecond()).length();
      Move move = new Move(moved.toEpochMilli(), status.owner() + "/" + digits);
      Move known = moves.put(keyOf(status), move);
      hasChanged |= known == null || known.millis() != move.millis();
      if (moves.size() > 2 * MOST_REMEMBERED) {
        forgetOldest();
      }
    }
    return Times.latest(arrived, moved);
  }

  /**
   * A birth that is yet to come, and after the ctime, is from a wrong clock, and nobody could ever
   * correct it. In a past one, it may be the ctime that is wrong or coarse.
   */
  private @Nullable Instant birthOf(FileStatus directory) {
    Instant born = directory.born();
    return born == null || born.isAfter(Times.latest(now, directory.changed())) ? null : born;
  }

  private static String keyOf(FileStatus directory) {
    Instant born = directory.born();
    return directory.inode() + "@" + (born == null ? 0 : born.getEpochSecond());
  }

  private void forgetOldest() {
    List<Map.Entry<String, Move>> latestFirst = new ArrayList<>(moves.entrySet());
    latestFirst.sort(Map.Entry.comparingByValue(BY_TIME.reversed()));
    Map<String, Integer> kinds = new HashMap<>();
    int kept = 0;
    for (Map.Entry<String, Move> move : latestFirst) {
      int rank = kinds.merge(move.getValue().kind(), 1, Integer::sum);
      if (kept < (rank <= REMEMBERED_OF_A_KIND ? MOST_REMEMBERED : LATEST_REMEMBERED)) {
        kept++;
      } else {
        moves.remove(move.getKey());
      }
    }
  }

  /** Adds what other sweeps have saved. */
  private void load(Heartbeat heartbeat) throws SystemException {
    if (file != null) {
      heartbeat.inside("look into", file.path().parent());
      parse(new String(file.readAll(MOST_BYTES), UTF_8))
          .forEach((key, move) -> moves.merge(key, move, BinaryOperator.maxBy(BY_TIME)));
    }
  }

  private static Map<String, Move> parse(String text) {
    Map<String, Move> saved = new HashMap<>();
    Pattern.compile("(?m)^(\\S+)\\n(\\d{1,18}) (\\S+)$")
        .matcher(text)
        .results()
        .forEach(
            move ->
                saved.put(move.group(1), new Move(Long.parseLong(move.group(2)), move.group(3))));
    return saved;
  }

  private void addTo(SweepFile shared, Heartbeat heartbeat) throws SystemException {
    load(heartbeat);
    forgetOldest();
    List<String> lines = new ArrayList<>();
    moves.forEach((key, move) -> lines.add(key + "\n" + move.millis() + " " + move.kind()));
    shared.write(lines, heartbeat);
  }

  /**
   * Ends the first listing of the root, and saves what that has found.
   *
   * @param isComplete whether it reached every directory
   */
  void save(boolean isComplete, Heartbeat heartbeat) {
    SeenDirectories record = seen;
    seen = null;
    if (file == null || root.options().dryRun()) {
      return;
    }
    try {
      if (hasChanged) {
        heartbeat.inside("write to", file.path().parent());
        file.files().inTurn(file.path().parent(), () -> addTo(file, heartbeat));
      }
      if (record != null && isComplete) {
        record.save(heartbeat);
      }
    } catch (SystemException fullOrReadOnly) {
      // The sweep must go on. The next one finds the moves again.
    }
  }
}
