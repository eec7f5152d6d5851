package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.model.Verdict;

/**
 * Finds the scheduled directories that have left their paths. Such a deadline keeps its directory
 * until it is due, and removes nothing. For one run; thread-safe.
 */
final class MovedDeadlines {
  private final Node node;
  private final KeepSources sources;
  private final Request request;

  /** By the filesystem of the trees that have asked, and then by inode. */
  private final Map<String, Map<String, List<DeadlineRow>>> ofSweep = new ConcurrentHashMap<>();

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
    Map<String, List<DeadlineRow>> moved = candidates(tree, around, heartbeat);
    if (moved.isEmpty() || tree.isAbsent()) {
      return null;
    }
    // A deadline of its own replaces an older one, and does not wait for those above it.
    boolean hasOwn = !around.deadlines().own().isEmpty();
    List<DeadlineRow> found = new ArrayList<>(1);
    Predicate<FileStatus> visitor =
        file -> {
          for (DeadlineRow row :
              moved.getOrDefault(Long.toUnsignedString(file.inode()), List.of())) {
            if (row.fingerprint().describes(file)) {
              found.add(row);
            }
          }
          return found.isEmpty();
        };
    if (!hasOwn) {
      for (BytePath directory : around.directoriesAbove()) {
        Fingerprint above = identify(directory, heartbeat);
        moved.getOrDefault(above.inode(), List.of()).stream()
            .filter(row -> row.fingerprint().matches(above))
            .forEach(found::add);
      }
      FileStatus top = tree.ownFiles().status();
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
    return Verdict.kept(
        Reason.SCHEDULED,
        "what was " + found.get(0).path() + " is due at " + Times.exact(found.get(0).due()));
  }

  /** A sweep reads all deadlines, once. A batch of deadlines reads only those in its trees. */
  private Map<String, List<DeadlineRow>> candidates(
      OpenTree tree, Surroundings around, Heartbeat heartbeat) throws SystemException {
    if (request.goal().kind() != Goal.Kind.SWEEP) {
      return movedAmong(around.deadlinesSetInside(), tree, heartbeat);
    }
    String device = sources.table().locate(tree.path()).device();
    Map<String, List<DeadlineRow>> moved = ofSweep.get(device);
    if (moved == null) {
      Ledger ledger = node.ledgers().existing();
      moved =
          movedAmong(
              ledger == null ? List.of() : ledger.entries().dueBy(Instant.MAX), tree, heartbeat);
      ofSweep.put(device, moved);
    }
    return moved;
  }

  private Map<String, List<DeadlineRow>> movedAmong(
      List<DeadlineRow> rows, OpenTree tree, Heartbeat heartbeat) {
    Map<String, List<DeadlineRow>> moved = new HashMap<>();
    List<DeadlineRow> others = new ArrayList<>();
    for (DeadlineRow row : rows) {
      if (row.due().isAfter(request.goal().now())
          && request.due().pull().apply(row) != Tree.Deadline.Pull.CHOSEN
          && !Pins.isOnOtherShare(sources.table(), row.path(), tree)
          && !row.fingerprint().mayMatch(identify(row.path(), heartbeat))) {
        moved.computeIfAbsent(row.fingerprint().inode(), any -> new ArrayList<>(1)).add(row);
      } else {
        others.add(row);
      }
    }
    // The directory may have been scheduled again, at its new path.
    for (DeadlineRow row : others) {
      moved.computeIfPresent(
          row.fingerprint().inode(),
          (inode, same) -> {
            same.removeIf(
                old -> old.id() < row.id() && old.fingerprint().matches(row.fingerprint()));
            return same.isEmpty() ? null : same;
          });
    }
    return moved;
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
