package sandboxgc.internal.service;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Pending;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entries;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.select.NamedPaths;
import sandboxgc.internal.select.Node;
import sandboxgc.internal.watchdog.StepResult;

/** Sets and cancels deadlines. Each call returns once the ledger has the change. */
record Schedule(Node node, Options options) {

  /**
   * A path that is ready to be scheduled. Its fingerprint is {@link Fingerprint#NONE} if it is
   * absent.
   */
  record Target(BytePath path, Fingerprint fingerprint) {
    boolean isAbsent() {
      return fingerprint.equals(Fingerprint.NONE);
    }
  }

  /**
   * Resolves paths, and notes which files they name now.
   *
   * @throws RefusedException if one is protected or cannot be examined
   */
  List<Target> identify(List<BytePath> paths) {
    List<BytePath> resolved =
        new NamedPaths(node, paths, options).removable().stream().distinct().toList();
    return node.watchdog().workers(options).map(resolved, this::identify).stream()
        .map(StepResult::orRefuse)
        .toList();
  }

  private Target identify(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
      return new Target(
          path, tree.isAbsent() ? Fingerprint.NONE : tree.parent().fingerprint(path.name()));
    }
  }

  /**
   * Stores the deadlines together. Returns an entry for each path, except an absent one that has no
   * cgroup to reap.
   */
  List<Entry> add(List<Target> targets, Duration delay, @Nullable CgroupBinding cgroup) {
    Ledger ledger = node.ledgers().create();
    Instant now = node.clock().instant();
    Instant due = Times.later(now, delay);
    return ledger.atomically(
        () -> {
          List<Entry> added = new ArrayList<>();
          for (Target target : targets) {
            if (cgroup != null || !target.isAbsent()) {
              long id = ledger.entries().put(target.path(), target.fingerprint(), now, due, cgroup);
              added.add(
                  new Entry(
                      id, target.path(), target.fingerprint(), now, due, cgroup, 0, null, null));
            }
          }
          return added;
        });
  }

  /** Returns the deadline of a resolved path and then those above it; nothing if it has none. */
  List<Entry> bearingOn(BytePath path) {
    Ledger ledger = node.ledgers().existing();
    Entry own = ledger == null ? null : ledger.entries().get(path);
    return ledger == null || own == null
        ? List.of()
        : Stream.concat(Stream.of(own), ledger.entries().above(path).stream()).toList();
  }

  /**
   * Cancels what {@link #bearingOn} gave, after any removal of these trees that is under way. A
   * deadline that has been set since then stands. Returns false if the path has lost its deadline
   * meanwhile, or is gone.
   *
   * @throws UncheckedIOException if a removal has had the tree for the whole timeout, and it is
   *     still there
   */
  boolean cancel(List<Entry> deadlines) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null || deadlines.isEmpty()) {
      return false;
    }
    BytePath path = deadlines.get(0).path();
    Runnable unlock;
    try {
      unlock =
          ledger.lock(
              Ancestors.andSelf(path).toList(), true, options.timeout(), Heartbeat.UNWATCHED);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EBUSY) {
        throw new UncheckedIOException(failure.getMessage(), failure);
      }
      if (stateOf(path).orElse(unknown -> State.PRESENT) != State.PRESENT) {
        return false;
      }
      // A worker that is stuck in a system call may yet finish it, so the tree is not safe.
      throw new UncheckedIOException(
          "cannot unschedule "
              + path
              + ": a removal of it, or of a directory above it, has not ended in "
              + Durations.format(options.timeout())
              + "; the deadline stands",
          failure);
    }
    try {
      State state = stateOf(path).orRefuse();
      return ledger.atomically(() -> remove(ledger.entries(), deadlines, state));
    } finally {
      unlock.run();
    }
  }

  private enum State {
    PRESENT,
    IN_TRASH,
    GONE
  }

  private StepResult<State> stateOf(BytePath path) {
    return node.watchdog().workers(options).call(heartbeat -> stateOf(path, heartbeat));
  }

  private State stateOf(BytePath path, Heartbeat heartbeat) throws SystemException {
    try (OpenTree tree = OpenTree.open(node.files(), path, null, heartbeat)) {
      if (!tree.isAbsent()) {
        return State.PRESENT;
      }
      return Trash.find(node.files(), List.of(path), heartbeat).isEmpty()
          ? State.GONE
          : State.IN_TRASH;
    }
  }

  private static boolean remove(Entries entries, List<Entry> deadlines, State state) {
    Entry own = deadlines.get(0);
    if (state == State.PRESENT && entries.get(own.path()) != null) {
      deadlines.forEach(entries::remove);
      return true;
    }
    // The entry stays as long as it has trash or a cgroup to see to.
    if (state == State.GONE && own.cgroup() == null) {
      entries.remove(own);
    }
    return false;
  }

  List<Pending> pending() {
    Ledger ledger = node.ledgers().existing();
    return ledger == null
        ? List.of()
        : ledger.entries().dueBy(Instant.MAX).stream().map(Entry::toPending).toList();
  }
}
