package sandboxgc.internal.cgroup;

import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/** Takes one cgroup down: kill, wait, read its final usage, and remove it, deepest first. */
record CgroupReaper(Host host, Cgroup cgroup, Options options, Heartbeat heartbeat) {
  private static final long FIRST_POLL_NANOS = 1_000_000;
  private static final long LAST_POLL_NANOS = 100_000_000;
  // v1 no longer lists a process that is exiting, but still counts it.
  private static final Duration EXIT_GRACE = Duration.ofMillis(500);

  private CgroupProcesses processes() {
    return new CgroupProcesses(host, cgroup, heartbeat);
  }

  /** Returns why this cgroup is never reaped, or null. */
  @Nullable String objection() throws SystemException {
    List<BytePath> names = cgroup.hierarchy().namesOf(cgroup.path());
    if (names.isEmpty() || cgroup.path().equals(cgroup.hierarchy().mount().target())) {
      return "it is the root of its hierarchy";
    }
    String top = names.get(0).text();
    if (names.size() == 1 && (top.endsWith(".slice") || top.equals("init.scope"))) {
      return "it is a top-level unit of systemd";
    }
    Set<Integer> pids = processes().pids();
    if (pids.contains(1)) {
      return "it holds pid 1";
    }
    return pids.contains((int) ProcessHandle.current().pid())
        ? "it holds the collector itself"
        : null;
  }

  /**
   * Returns the verdict on a cgroup that has processes, when they may not be killed; or null if it
   * has none.
   */
  @Nullable Verdict population() throws SystemException {
    return processes().arePresent() ? populated() : null;
  }

  private Verdict populated() throws SystemException {
    List<Integer> pids = processes().visiblePids();
    String first = processes().describe(pids.stream().limit(1).toList());
    return Verdict.kept(
        Reason.LIVE,
        "it holds " + first + (pids.size() > 1 ? "; and " + (pids.size() - 1) + " more" : ""),
        pids);
  }

  /**
   * Only one collector may give the final usage, or a job would be billed twice. It is the one that
   * removes the cgroup or, where systemd is quicker after a kill, the one that holds its lock.
   */
  Result reap(boolean kill) throws SystemException {
    heartbeat.at("reap", cgroup.path());
    Duration patience =
        kill ? options.timeout() : Collections.min(List.of(EXIT_GRACE, options.timeout()));
    long start = System.nanoTime();
    long lastPopulated = start;
    boolean killed = false;
    CgroupUsage lastUnderLock = null;
    for (long poll = FIRST_POLL_NANOS; ; poll = Math.min(2 * poll, LAST_POLL_NANOS)) {
      String objection = objection();
      if (objection != null) {
        return result(Verdict.kept(Reason.LIVE, objection), null);
      }
      boolean locked = options.dryRun() || cgroup.tryLock();
      boolean populated = processes().arePresent();
      CgroupUsage usage = Sample.of(cgroup).usage();
      if (usage == null) {
        return removed(killed ? lastUnderLock : null);
      }
      if (populated && !kill) {
        return result(populated(), usage);
      }
      lastUnderLock = locked ? usage : null;
      lastPopulated = populated ? System.nanoTime() : lastPopulated;
      if ((!populated || options.dryRun()) && isActiveSlice()) {
        return result(leftToSystemd(killed || populated), usage);
      }
      if (options.dryRun()) {
        return result(
            Verdict.of(Outcome.WOULD_REMOVE, populated ? "after killing its processes" : ""),
            usage);
      }
      // A collector that held the lock would remove an empty cgroup at once, so do not wait long.
      boolean yields = !populated && !locked && !isOver(EXIT_GRACE, lastPopulated);
      Outcome outcome = populated || yields ? null : remove();
      if (outcome != null) {
        return removed(outcome == Outcome.REMOVED ? usage : killed ? lastUnderLock : null);
      }
      if (!yields && poll > FIRST_POLL_NANOS && isOver(patience, start)) {
        return result(kill ? unkillable() : populated(), usage);
      }
      if (populated) {
        processes().kill();
        killed = true;
      }
      heartbeat.sleep(poll);
    }
  }

  private static boolean isOver(Duration time, long sinceNanos) {
    return Duration.ofNanos(System.nanoTime() - sinceNanos).compareTo(time) > 0;
  }

  /** With no final usage the outcome is absent: another collector reports the removal. */
  private Result removed(@Nullable CgroupUsage usage) {
    return result(usage == null ? Verdict.ABSENT : Verdict.of(Outcome.REMOVED, ""), usage);
  }

  /** A slice stays active without processes, and systemd would make its cgroup anew. */
  private boolean isActiveSlice() {
    return cgroup.path().name().text().endsWith(".slice")
        && host.controls().belongsToUnit(cgroup.directory());
  }

  private Verdict leftToSystemd(boolean kills) {
    String killed = "its processes " + (options.dryRun() ? "would be" : "were") + " killed, but ";
    return Verdict.kept(
        Reason.EXCLUDED,
        (kills ? killed : "")
            + "it is an active unit of systemd; run 'systemctl stop "
            + cgroup.path().name()
            + "'");
  }

  Verdict unkillable() throws SystemException {
    List<Integer> pids = processes().visiblePids();
    return Verdict.failed(
        Reason.UNKILLABLE, "SIGKILL has not ended " + processes().describe(pids), pids);
  }

  /** Returns null if the cgroup is still busy, and ABSENT if somebody else removed it first. */
  private @Nullable Outcome remove() throws SystemException {
    List<BytePath> subtree = cgroup.subtree(heartbeat);
    try {
      for (int i = subtree.size() - 1; i > 0; i--) {
        BytePath child = BytePath.ROOT.resolve(subtree.get(i));
        cgroup.visit(
            child.parent(), parent -> host.controls().removeDirectory(parent, child.name()));
      }
      try (Directory parent = host.files().open(cgroup.path().parent())) {
        // If the name is another cgroup's by now, ours is gone.
        if (cgroup.directory().status().isSameFile(parent.status(cgroup.path().name()))) {
          host.controls().removeDirectory(parent, cgroup.path().name());
          return Outcome.REMOVED;
        }
      }
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EBUSY) {
        return null;
      }
      if (!Cgroup.hasVanished(failure)) {
        throw failure;
      }
    }
    // A v1 cgroup can have been renamed.
    if (cgroup.controllers() != null) {
      throw new SystemException("remove", cgroup.path() + ", which has been renamed", Errno.EBUSY);
    }
    return Outcome.ABSENT;
  }

  private Result result(Verdict verdict, @Nullable CgroupUsage usage) {
    return new Result(
        cgroup.path(),
        verdict.outcome(),
        verdict.reason(),
        verdict.detail(),
        verdict.pids(),
        List.of(),
        null,
        null,
        usage,
        null,
        null);
  }
}
