package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * Finds the scheduled directories that have left their paths. Such a deadline keeps its directory
 * until it is due or its lease ends, and removes nothing. For one run; thread-safe.
 */
public final class MovedDeadlines {
  private static final long LIFE_TIMES_COST = 10;

  /** What a look at every deadline has found, and until when that may be believed. */
  public record Search(List<DeadlineRow> moved, long expiryNanos) {}

  private final Node node;
  private final KeepSources sources;
  private final Request request;

  /** By the filesystem of the trees that have asked, and then by inode. */
  private final Map<String, Map<String, List<DeadlineRow>>> ofRun = new ConcurrentHashMap<>();

  /** The trees that a walk has cleared. A purge asks about a match for each batch of its files. */
  private final Set<BytePath> walked = ConcurrentHashMap.newKeySet();

  MovedDeadlines(Node node, KeepSources sources, Request request) {
    this.node = node;
    this.sources = sources;
    this.request = request;
  }

  /** Returns the verdict if such a directory is the tree, or lies above it or in it. */
  @Nullable Verdict on(OpenTree tree, Surroundings around, Heartbeat heartbeat)
      throws SystemException {
    Map<String, List<DeadlineRow>> all = candidates(tree, heartbeat);
    // The search that a batch has shared may be older than the move of one that was set in here.
    Map<String, List<DeadlineRow>> inside =
        request.goal().kind() == Goal.Kind.SWEEP
            ? Map.of()
            : byInode(movedAmong(around.deadlinesSetInside(), tree, heartbeat).stream());
    if ((all.isEmpty() && inside.isEmpty()) || tree.isAbsent()) {
      return null;
    }
    Function<String, List<DeadlineRow>> moved =
        inode -> all.getOrDefault(inode, inside.getOrDefault(inode, List.of()));
    // A deadline of its own replaces an older one. Once due, it does not wait for those above it.
    List<DeadlineRow> own = around.deadlines().own();
    List<DeadlineRow> found = new ArrayList<>(1);
    Predicate<FileStatus> visitor =
        file -> {
          for (DeadlineRow row : moved.apply(Long.toUnsignedString(file.inode()))) {
            if (row.fingerprint().describes(file)) {
              found.add(row);
            }
          }
          return found.isEmpty();
        };
    if (own.stream().allMatch(this::isLater)) {
      for (BytePath directory : around.directoriesAbove()) {
        Fingerprint above = identify(directory, heartbeat);
        moved.apply(above.inode()).stream()
            .filter(row -> row.fingerprint().matches(above))
            .forEach(found::add);
      }
      FileStatus top = own.isEmpty() ? tree.ownFiles().status() : null;
      var unused = top != null && visitor.test(top);
    }
    if (found.isEmpty() && !walked.contains(tree.path())) {
      tree.searchAllOwn(
          (top, way) -> {
            top.walk(visitor, heartbeat);
            return found.isEmpty() ? null : found;
          });
    }
    if (found.isEmpty()) {
      walked.add(tree.path());
      return null;
    }
    DeadlineRow row = found.get(0);
    return Verdict.kept(
        Reason.SCHEDULED,
        "what was "
            + row.path()
            + (row.lease() != null ? " is leased" : " is due at " + Times.exact(row.due())));
  }

  /**
   * A run looks at every deadline once. Batches of deadlines may come many to a second, so they
   * share a recent search.
   */
  private Map<String, List<DeadlineRow>> candidates(OpenTree tree, Heartbeat heartbeat) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return Map.of();
    }
    boolean isSweep = request.goal().kind() == Goal.Kind.SWEEP;
    String device = sources.table().locate(tree.path()).device();
    Map<String, List<DeadlineRow>> moved = ofRun.get(device);
    if (moved == null) {
      long start = System.nanoTime();
      Search last = isSweep ? null : node.movedDeadlines().get(device);
      if (last == null || start - last.expiryNanos() > 0) {
        List<DeadlineRow> rows = movedAmong(ledger.entries().dueBy(Instant.MAX), tree, heartbeat);
        last = new Search(rows, start + LIFE_TIMES_COST * (System.nanoTime() - start));
        node.movedDeadlines().put(device, last);
      }
      moved = byInode(last.moved().stream().filter(ledger.entries()::contains));
      ofRun.put(device, moved);
    }
    return moved;
  }

  private Map<String, List<DeadlineRow>> byInode(Stream<DeadlineRow> moved) {
    return moved
        .filter(this::isLater)
        .collect(Collectors.groupingBy(row -> row.fingerprint().inode()));
  }

  /** Returns false for a deadline that this run is to take. */
  private boolean isLater(DeadlineRow row) {
    return isAhead(row) && request.due().pull().apply(row) != Tree.Deadline.Pull.CHOSEN;
  }

  private boolean isAhead(DeadlineRow row) {
    return row.due().isAfter(request.goal().now()) || new LeaseFacts(node).standing(row) != null;
  }

  private List<DeadlineRow> movedAmong(List<DeadlineRow> rows, OpenTree tree, Heartbeat heartbeat) {
    Map<String, List<DeadlineRow>> moved = new HashMap<>();
    List<DeadlineRow> others = new ArrayList<>();
    for (DeadlineRow row : rows) {
      if (isAhead(row)
          && !Pins.isOnOtherShare(sources.table(), row.path(), tree)
          && !row.fingerprint().mayMatch(identify(row.path(), heartbeat))) {
        moved.computeIfAbsent(row.fingerprint().inode(), any -> new ArrayList<>(1)).add(row);
      } else {
        others.add(row);
      }
    }
    // The directory may have been scheduled again, at its new path.
    for (DeadlineRow row : others) {
      moved
          .getOrDefault(row.fingerprint().inode(), new ArrayList<>(0))
          .removeIf(old -> old.id() < row.id() && old.fingerprint().matches(row.fingerprint()));
    }
    return withoutTrash(moved.values().stream().flatMap(List::stream), heartbeat);
  }

  /** A removal that was cut short has renamed such a directory, which nobody has moved. */
  private List<DeadlineRow> withoutTrash(Stream<DeadlineRow> moved, Heartbeat heartbeat) {
    List<DeadlineRow> rest = new ArrayList<>();
    for (List<DeadlineRow> siblings :
        moved.collect(Collectors.groupingBy(row -> row.path().parent())).values()) {
      rest.addAll(siblings);
      try {
        for (BytePath trash :
            Trash.find(node.files(), siblings.stream().map(DeadlineRow::path).toList(), heartbeat)
                .keySet()) {
          Fingerprint file = identify(trash, heartbeat);
          rest.removeIf(row -> row.fingerprint().matches(file));
        }
      } catch (SystemException unknown) {
        // Then they count as moved, which keeps more.
      }
    }
    return rest;
  }

  private Fingerprint identify(BytePath path, Heartbeat heartbeat) {
    try {
      return path.equals(BytePath.ROOT)
          ? Fingerprint.NONE
          : requireNonNullElse(Pins.identify(node.files(), path, heartbeat), Fingerprint.NONE);
    } catch (SystemException outOfReach) {
      return Fingerprint.NONE;
    }
  }
}
