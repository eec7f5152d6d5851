package sandboxgc.internal.schedule;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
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
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.SteadyClock;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.LeaseHold;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.LedgerStore;
import sandboxgc.internal.ledger.Origin;
import sandboxgc.internal.model.Times;
import sandboxgc.internal.model.Warnings;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.observe.LeaseFacts;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Reachability;
import sandboxgc.internal.schedule.PathResolver.Target;

/**
 * Sets and reads deadlines. Each call returns once the ledger has the change.
 *
 * @param recordRoots has the configuration's roots recorded, for whoever collects the deadlines
 * @param whenAdded hears the delay of new deadlines
 */
public record DeadlineWriter(
    Node node, PathResolver finder, Runnable recordRoots, Consumer<Duration> whenAdded) {
  /** Identifies the paths, adds their deadlines, and warns of what does not exist. */
  public List<Deadline> set(
      List<BytePath> paths, Duration delay, @Nullable BytePath cgroupPath, boolean kill) {
    CgroupBinding cgroup = bind(cgroupPath, kill);
    List<Target> targets = identify(paths);
    List<DeadlineRow> added = add(targets, delay, cgroup, kill, entries -> {});
    Set<BytePath> scheduled = added.stream().map(DeadlineRow::path).collect(Collectors.toSet());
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
    return added.stream().map(DeadlineRow::toDeadline).toList();
  }

  public @Nullable CgroupBinding bind(@Nullable BytePath cgroup, boolean kill) {
    return cgroup == null ? null : node.cgroups().bindForLater(cgroup, kill);
  }

  public List<Target> identify(List<BytePath> paths) {
    return Uninterrupted.call(() -> finder.identify(paths));
  }

  /**
   * Stores the deadlines together. Returns an entry for each distinct path, except an absent one
   * that has no cgroup to reap, and for each deadline that such a directory has by another path.
   *
   * @param given the cgroup of all of them; with null, each keeps the one that it has
   * @param kill whether what is in a cgroup that is kept may be killed
   * @param whenDurable hears the entries before any batch of this process can see them
   */
  public List<DeadlineRow> add(
      List<Target> targets,
      Duration delay,
      @Nullable CgroupBinding given,
      boolean kill,
      Consumer<List<DeadlineRow>> whenDurable) {
    recordRoots.run();
    List<DeadlineRow> added =
        Uninterrupted.call(() -> store(targets, delay, given, kill, whenDurable));
    whenAdded.accept(delay);
    return added;
  }

  private List<DeadlineRow> store(
      List<Target> targets,
      Duration delay,
      @Nullable CgroupBinding given,
      boolean kill,
      Consumer<List<DeadlineRow>> whenDurable) {
    boolean onlyKept = given == null && (kill || targets.stream().allMatch(Target::isAbsent));
    if (onlyKept && node.ledgers().existingAndSound() == null) {
      targets.forEach(target -> keptCgroup(target, null, kill));
      return List.of();
    }
    Ledger ledger = node.ledgers().createForDeadlines();
    Instant now = SteadyClock.startOfDelay(node.clock());
    Instant due = Times.later(now, delay);
    return ledger.atomically(
        () -> {
          Map<BytePath, DeadlineRow> added = new LinkedHashMap<>();
          for (Target target : targets) {
            if (added.containsKey(target.path())) {
              continue;
            }
            List<Renewal> renewals = renewals(target, due, ledger, given, kill);
            for (Renewal one : renewals) {
              if (!added.containsKey(one.path())) {
                added.put(one.path(), put(ledger.entries(), one, now, due));
              }
            }
            if (renewals.size() > 1) {
              ledger.entries().tie(renewals.stream().map(one -> added.get(one.path())).toList());
              renewals.forEach(
                  one -> added.put(one.path(), requireNonNull(ledger.entries().get(one.path()))));
            }
          }
          return List.copyOf(added.values());
        },
        whenDurable);
  }

  /** A lease outlasts a new time, and keeps its cgroup. */
  private static DeadlineRow put(DeadlineTable entries, Renewal one, Instant now, Instant due) {
    DeadlineRow earlier = entries.get(one.path());
    LeaseHold lease = earlier == null ? null : earlier.lease();
    CgroupBinding leased = lease == null ? null : requireNonNull(earlier).cgroup();
    if (leased != null && (one.cgroup() == null || !one.cgroup().path().equals(leased.path()))) {
      throw new RefusedException(one.path() + " is leased with the cgroup " + leased.path());
    }
    DeadlineRow row = entries.put(one.path(), one.tree(), now, due, one.cgroup(), one.origin());
    return lease == null ? row : entries.hold(row, lease.withoutKeep());
  }

  /** A deadline that is about to be stored, without its times. */
  private record Renewal(
      BytePath path, Fingerprint tree, Origin origin, @Nullable CgroupBinding cgroup) {}

  /**
   * Returns the target's deadline, and those that its directory has by other paths. These are moved
   * and not ended, since the target's path may lead through a bind that does not last.
   */
  private List<Renewal> renewals(
      Target target, Instant due, Ledger ledger, @Nullable CgroupBinding given, boolean kill) {
    DeadlineRow own = ledger.entries().get(target.path());
    List<DeadlineRow> elsewhere = new ArrayList<>(0);
    for (DeadlineRow other : setByOtherPaths(target, own, ledger)) {
      if (movesWith(target, other, due)) {
        elsewhere.add(other);
      } else {
        ledger.entries().withdrawKill(other);
      }
    }
    List<DeadlineRow> earlier = Stream.concat(Stream.ofNullable(own), elsewhere.stream()).toList();
    DeadlineRow withCgroup =
        earlier.stream().filter(one -> one.cgroup() != null).findFirst().orElse(null);
    CgroupBinding cgroup = given != null ? given : keptCgroup(target, withCgroup, kill);
    long agent = agentOf(earlier);
    List<Renewal> renewals = new ArrayList<>(1);
    if (!target.isAbsent() || (own == null && cgroup != null)) {
      renewals.add(
          new Renewal(
              target.path(), target.fingerprint(), target.origin().withAgent(agent), cgroup));
    } else if (own != null && (cgroup != null || isAway(own, ledger))) {
      // An absent tree may only be out of reach.
      renewals.add(again(own, agent, cgroup));
    }
    for (DeadlineRow other : elsewhere) {
      renewals.add(
          again(
              other,
              agent,
              given != null || other.cgroup() == null
                  ? given
                  : keptCgroup(target, other, kill && mayBeOf(target, other))));
    }
    return renewals;
  }

  private static Renewal again(DeadlineRow entry, long agent, @Nullable CgroupBinding cgroup) {
    return new Renewal(entry.path(), entry.fingerprint(), entry.origin().withAgent(agent), cgroup);
  }

  /**
   * Another directory may have been bound at the target's path since the two were tied. Where the
   * target is absent there is no telling, so the other deadline is not brought forward.
   */
  private static boolean movesWith(Target target, DeadlineRow other, Instant due) {
    return target.isAbsent()
        ? target.otherPaths().contains(other.path()) || !due.isBefore(other.due())
        : other.fingerprint().matches(target.fingerprint());
  }

  /** If the directory is absent, only the deadlines that have a cgroup to reap count. */
  private static List<DeadlineRow> setByOtherPaths(
      Target target, @Nullable DeadlineRow own, Ledger ledger) {
    Stream<DeadlineRow> throughBinds =
        target.otherPaths().stream()
            .map(ledger.entries()::get)
            .filter(Objects::nonNull)
            .filter(
                entry ->
                    target.isAbsent()
                        ? entry.cgroup() != null
                        : entry.fingerprint().matches(target.fingerprint()));
    return Stream.concat(Stream.ofNullable(own), throughBinds)
        .flatMap(entry -> ledger.entries().withTwins(entry).stream())
        .filter(entry -> !entry.path().equals(target.path()))
        .distinct()
        .toList();
  }

  /**
   * Has other collectors leave this agent's deadlines to it. It takes over those of agents that
   * have ended, since it may be one of them, restarted.
   */
  public void registerAgent() {
    LedgerStore ledgers = node.ledgers();
    ledgers.registerAgent();
    for (long agent : ledgers.create().entries().agents()) {
      if (!ledgers.isRunning(agent)) {
        node.recorder().write(false, ledger -> ledger.entries().reassign(agent, ledgers.agent()));
      }
    }
  }

  private boolean isAway(@Nullable DeadlineRow earlier, Ledger ledger) {
    try {
      return earlier != null
          && new Reachability(node, node.watchdog().host().mountTable()).isAway(ledger, earlier);
    } catch (SystemException unknown) {
      return true;
    }
  }

  /** A new time does not take a deadline from the agent that has a veto on it. */
  private long agentOf(List<DeadlineRow> earlier) {
    long agent = node.ledgers().agent();
    for (DeadlineRow entry : earlier) {
      long before = entry.origin().agent();
      if (before != 0 && node.ledgers().isRunning(before)) {
        return before;
      }
      agent = agent == 0 ? before : agent;
    }
    return agent;
  }

  /** The cgroup of an earlier directory of the same name is still reaped, but is another job's. */
  private @Nullable CgroupBinding keptCgroup(
      Target target, @Nullable DeadlineRow earlier, boolean kill) {
    CgroupBinding cgroup = earlier == null ? null : earlier.cgroup();
    if (!kill) {
      return cgroup == null ? null : cgroup.withoutKill();
    }
    if (earlier == null || cgroup == null || !mayBeOf(target, earlier)) {
      throw new RefusedException(
          "refusing to schedule a kill for '"
              + target.path()
              + "': it has no deadline with a cgroup, so name the cgroup");
    }
    return node.cgroups().withKill(cgroup);
  }

  private static boolean mayBeOf(Target target, DeadlineRow entry) {
    return target.isAbsent() || entry.fingerprint().matches(target.fingerprint());
  }

  /** Returns the deadline of a resolved path and then those above it; nothing if it has none. */
  public List<DeadlineRow> ofPathAndAncestors(BytePath path) {
    Ledger ledger = node.ledgers().existing();
    if (ledger == null) {
      return List.of();
    }
    BindAliases aliases = new BindAliases(node.watchdog().host().mountTable());
    if (aliases.pathsOf(path).stream().allMatch(alias -> ledger.entries().get(alias) == null)) {
      return List.of();
    }
    // A lease above is no deadline to cancel, and must not make that of a part final.
    return Stream.concat(
            aliases.pathsOf(path).stream().map(ledger.entries()::get),
            aliases.above(path).stream()
                .map(ledger.entries()::get)
                .filter(entry -> entry == null || new LeaseFacts(node).standing(entry) == null))
        .filter(Objects::nonNull)
        .flatMap(entry -> ledger.entries().withTwins(entry).stream())
        .distinct()
        .toList();
  }

  public List<Deadline> pending() {
    Instant now = node.clock().instant();
    LeaseFacts leases = new LeaseFacts(node);
    Ledger ledger = node.ledgers().existing();
    return ledger == null
        ? List.of()
        : ledger.entries().dueBy(Instant.MAX).stream()
            .filter(entry -> entry.isScheduledBeyond(now) || leases.standing(entry) == null)
            .map(DeadlineRow::toDeadline)
            .toList();
  }
}
