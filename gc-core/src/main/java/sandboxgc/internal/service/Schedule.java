package sandboxgc.internal.service;

import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Unscheduled;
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
   *
   * @param given the cgroup of all of them; with null, each keeps the one that it has
   * @param kill whether what is in a cgroup that is kept may be killed
   */
  List<Entry> add(
      List<Target> targets, Duration delay, @Nullable CgroupBinding given, boolean kill) {
    boolean onlyKept = given == null && (kill || targets.stream().allMatch(Target::isAbsent));
    Ledger ledger = onlyKept ? node.ledgers().existing() : node.ledgers().create();
    if (ledger == null) {
      targets.forEach(target -> keptCgroup(target, null, kill));
      return List.of();
    }
    Instant now = node.clock().instant();
    Instant due = Times.later(now, delay);
    return ledger.atomically(
        () -> {
          List<Entry> added = new ArrayList<>();
          for (Target target : targets) {
            Entry earlier = given == null ? ledger.entries().get(target.path()) : null;
            CgroupBinding cgroup = given != null ? given : keptCgroup(target, earlier, kill);
            Fingerprint tree =
                target.isAbsent() && earlier != null ? earlier.fingerprint() : target.fingerprint();
            if (cgroup != null || !target.isAbsent()) {
              long id = ledger.entries().put(target.path(), tree, now, due, cgroup);
              added.add(new Entry(id, target.path(), tree, now, due, cgroup, 0, null, null));
            }
          }
          return added;
        });
  }

  /** The cgroup of an earlier directory of the same name is still reaped, but is another job's. */
  private @Nullable CgroupBinding keptCgroup(Target target, @Nullable Entry earlier, boolean kill) {
    CgroupBinding cgroup = earlier == null ? null : earlier.cgroup();
    if (!kill) {
      return cgroup == null ? null : cgroup.withoutKill();
    }
    if (earlier == null
        || cgroup == null
        || !(target.isAbsent() || earlier.fingerprint().matches(target.fingerprint()))) {
      throw new RefusedException(
          "refusing to schedule a kill for '"
              + target.path()
              + "': it has no deadline with a cgroup, so name the cgroup");
    }
    return node.cgroups().withKill(cgroup);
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
   * What became of a call to cancel.
   *
   * @param stuck whether a removal has had the tree for the whole timeout, and it is still there
   */
  record Cancellation(List<Deadline> cancelled, String detail, boolean stuck)
      implements Unscheduled {
    @Override
    public boolean reusable() {
      return detail.isEmpty();
    }
  }

  /**
   * Cancels what {@link #bearingOn} gave, after any removal of these trees that is under way. A
   * deadline that has been set since then stands.
   */
  Cancellation cancel(BytePath path, List<Entry> deadlines) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return new Cancellation(List.of(), "", false);
    }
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
        return new Cancellation(List.of(), standing(path, ledger.entries().above(path)), false);
      }
      // A worker that is stuck in a system call may yet finish it, so the tree is not safe.
      return new Cancellation(
          List.of(),
          "cannot unschedule "
              + path
              + ": a removal of it, or of a directory above it, has not ended in "
              + Durations.format(options.timeout())
              + (deadlines.isEmpty() ? "" : "; the deadline stands"),
          true);
    }
    try {
      State state = deadlines.isEmpty() ? State.GONE : stateOf(path).orRefuse();
      boolean cancelled =
          !deadlines.isEmpty()
              && ledger.atomically(() -> remove(ledger.entries(), deadlines, state));
      return new Cancellation(
          cancelled ? deadlines.stream().map(Entry::toDeadline).toList() : List.of(),
          standing(path, ledger.entries().above(path)),
          false);
    } finally {
      unlock.run();
    }
  }

  private static String standing(BytePath path, List<Entry> above) {
    return above.isEmpty()
        ? ""
        : path
            + " lies in "
            + above.get(0).path()
            + ", which is still due at "
            + Times.exact(above.get(0).due());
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

  List<Deadline> pending() {
    Ledger ledger = node.ledgers().existing();
    return ledger == null
        ? List.of()
        : ledger.entries().dueBy(Instant.MAX).stream().map(Entry::toDeadline).toList();
  }
}
