package sandboxgc.internal.service;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.Entry;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Origins.Origin;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.mount.Views;
import sandboxgc.internal.select.Node;
import sandboxgc.internal.select.Reachability;
import sandboxgc.internal.service.Targets.Target;

/**
 * Sets and reads deadlines. Each call returns once the ledger has the change.
 *
 * @param whenAdded hears the delay of new deadlines
 */
record Schedule(Node node, Targets finder, ConfigRecorder config, Consumer<Duration> whenAdded) {
  /** Identifies the paths, adds their deadlines, and warns of what does not exist. */
  List<Deadline> set(
      List<BytePath> paths, Duration delay, @Nullable BytePath cgroupPath, boolean kill) {
    CgroupBinding cgroup = bind(cgroupPath, kill);
    List<Target> targets = identify(paths);
    List<Entry> added = add(targets, delay, cgroup, kill, entries -> {});
    Set<BytePath> scheduled = added.stream().map(Entry::path).collect(Collectors.toSet());
    Warnings warnings = node.watchdog().warnings();
    for (Target target : targets) {
      if (!scheduled.contains(target.path())) {
        warnings.warn("absent", target.path() + " does not exist, so there is nothing to schedule");
      }
    }
    if (cgroup != null && cgroup.identity().isEmpty()) {
      warnings.warn(
          "cgroup", "the cgroup " + cgroup.path() + " does not exist, so none will be reaped");
    }
    return added.stream().map(Entry::toDeadline).toList();
  }

  @Nullable CgroupBinding bind(@Nullable BytePath cgroup, boolean kill) {
    return cgroup == null ? null : node.cgroups().bindForLater(cgroup, kill);
  }

  List<Target> identify(List<BytePath> paths) {
    return Uninterrupted.call(() -> finder.identify(paths));
  }

  /**
   * Stores the deadlines together. Returns an entry for each distinct path, except an absent one
   * that has no cgroup to reap.
   *
   * @param given the cgroup of all of them; with null, each keeps the one that it has
   * @param kill whether what is in a cgroup that is kept may be killed
   * @param whenDurable hears the entries before any batch of this process can see them
   */
  List<Entry> add(
      List<Target> targets,
      Duration delay,
      @Nullable CgroupBinding given,
      boolean kill,
      Consumer<List<Entry>> whenDurable) {
    config.record();
    List<Entry> added = Uninterrupted.call(() -> store(targets, delay, given, kill, whenDurable));
    whenAdded.accept(delay);
    return added;
  }

  private List<Entry> store(
      List<Target> targets,
      Duration delay,
      @Nullable CgroupBinding given,
      boolean kill,
      Consumer<List<Entry>> whenDurable) {
    boolean onlyKept = given == null && (kill || targets.stream().allMatch(Target::isAbsent));
    if (onlyKept && node.ledgers().existingAndSound() == null) {
      targets.forEach(target -> keptCgroup(target, null, kill));
      return List.of();
    }
    Ledger ledger = node.ledgers().createForDeadlines();
    Instant now = node.clock().instant();
    Instant due = Times.later(now, delay);
    return ledger.atomically(
        () -> {
          List<Entry> added = new ArrayList<>();
          Map<Long, Origin> origins = new LinkedHashMap<>();
          Set<BytePath> seen = new HashSet<>();
          for (Target target : targets) {
            List<Entry> elsewhere = setThroughOtherViews(target, ledger, seen);
            Entry earlier =
                elsewhere.isEmpty() ? ledger.entries().get(target.path()) : elsewhere.get(0);
            CgroupBinding cgroup = given != null ? given : keptCgroup(target, earlier, kill);
            if (seen.add(target.path())
                && (cgroup != null || !target.isAbsent() || isAway(earlier, ledger))) {
              Target tree = inheriting(target, earlier, ledger);
              elsewhere.forEach(ledger.entries()::remove);
              long id = ledger.entries().put(tree.path(), tree.fingerprint(), now, due, cgroup);
              added.add(
                  new Entry(id, tree.path(), tree.fingerprint(), now, due, cgroup, 0, null, null));
              origins.put(id, tree.origin());
            }
          }
          ledger.origins().put(origins);
          return added;
        },
        whenDurable);
  }

  /** Returns the deadlines that this very directory got by other paths, before this call. */
  private static List<Entry> setThroughOtherViews(
      Target target, Ledger ledger, Set<BytePath> ofThisCall) {
    return target.otherPaths().stream()
        .filter(path -> !ofThisCall.contains(path))
        .map(ledger.entries()::get)
        .filter(entry -> entry != null && entry.fingerprint().matches(target.fingerprint()))
        .toList();
  }

  /**
   * Has other collectors leave this agent's deadlines to it. It takes over those of agents that
   * have ended, since it may be one of them, restarted.
   */
  void registerAgent() {
    LedgerStore ledgers = node.ledgers();
    ledgers.registerAgent();
    for (long agent : ledgers.create().origins().agents()) {
      if (!ledgers.isRunning(agent)) {
        node.recorder().write(false, ledger -> ledger.origins().reassign(agent, ledgers.agent()));
      }
    }
  }

  private boolean isAway(@Nullable Entry earlier, Ledger ledger) {
    try {
      return earlier != null
          && new Reachability(node, node.watchdog().host().mountTable()).isAway(ledger, earlier);
    } catch (SystemException unknown) {
      return true;
    }
  }

  /**
   * Returns a target with what it inherits. An absent tree may only be out of reach, and a new time
   * does not take a deadline from the agent that has a veto on it.
   */
  private Target inheriting(Target target, @Nullable Entry earlier, Ledger ledger) {
    Origin before = earlier == null ? Origin.UNKNOWN : ledger.origins().of(earlier);
    long own = node.ledgers().agent();
    long agent =
        own == 0 || (before.agent() != 0 && node.ledgers().isRunning(before.agent()))
            ? before.agent()
            : own;
    return earlier != null && target.isAbsent()
        ? target.with(earlier.fingerprint(), before.withAgent(agent))
        : target.with(target.fingerprint(), target.origin().withAgent(agent));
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
    if (ledger == null) {
      return List.of();
    }
    Views views = new Views(node.watchdog().host().mountTable());
    if (views.pathsOf(path).stream().allMatch(view -> ledger.entries().get(view) == null)) {
      return List.of();
    }
    return Stream.concat(views.pathsOf(path).stream(), views.above(path).stream())
        .distinct()
        .map(ledger.entries()::get)
        .filter(Objects::nonNull)
        .toList();
  }

  List<Deadline> pending() {
    Ledger ledger = node.ledgers().existing();
    return ledger == null
        ? List.of()
        : ledger.entries().dueBy(Instant.MAX).stream().map(Entry::toDeadline).toList();
  }
}
