package sandboxgc.internal.cgroup;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.CgroupMonitor;
import sandboxgc.Cgroups;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.CgroupNotes.Note;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.watchdog.Workers;

/** {@link Cgroups}, and what removals, the schedule and sweeps need of cgroups. */
public final class CgroupService implements Cgroups {
  private static final Logger LOG = LoggerFactory.getLogger(CgroupService.class);
  private static final int MOST_NAME_BYTES = 200;

  private final Recorder recorder;
  private final Runnable onClose;
  private final Host host;
  private final Hierarchies hierarchies;
  private final CgroupBindings bindings;
  private final Quarantine quarantine;
  private final RecordedReaping reaping;

  public CgroupService(Recorder recorder, Backoff backoff, Runnable onClose) {
    this.onClose = onClose;
    this.recorder = recorder;
    host = recorder.watchdog().host();
    hierarchies = new Hierarchies(host);
    bindings = new CgroupBindings(host, hierarchies);
    quarantine = new Quarantine(recorder, backoff);
    reaping = new RecordedReaping(bindings, recorder, quarantine);
  }

  private static <T> T unchecked(Workers.Call<T> call) {
    try {
      return call.run(Heartbeat.UNWATCHED);
    } catch (SystemException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  @Override
  public CgroupMonitor monitor(BytePath cgroup) {
    return unchecked(heartbeat -> OpenCgroups.on(hierarchies.open(hierarchies.resolve(cgroup))));
  }

  @Override
  public CgroupMonitor monitor(long pid) {
    if (pid < 1 || pid > Integer.MAX_VALUE) {
      throw new RefusedException(pid + " is not a process id");
    }
    return unchecked(heartbeat -> OpenCgroups.on(host, hierarchies, (int) pid));
  }

  @Override
  public BytePath create(BytePath parent, String name) {
    if (name.isEmpty()
        || BytePath.of(name).length() > MOST_NAME_BYTES
        || name.chars().anyMatch(c -> c == '/' || Character.isISOControl(c))) {
      throw new RefusedException(
          "a cgroup's name must have 1 to "
              + MOST_NAME_BYTES
              + " bytes, and no slash or control character");
    }
    return unchecked(heartbeat -> make(unusedPath(hierarchies.resolve(parent), name)));
  }

  private static BytePath unusedPath(BytePath parent, String name) {
    return parent.resolve(
        name + "-" + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong()));
  }

  private Cgroup openParent(BytePath parent) throws SystemException {
    Cgroup above = hierarchies.open(parent);
    if (above == null) {
      throw new RefusedException("there is no cgroup " + parent);
    }
    return above;
  }

  private BytePath make(BytePath path) throws SystemException {
    try (Cgroup above = openParent(path.parent())) {
      host.controls().makeDirectory(above.directory(), path.name());
      try (Directory made = above.directory().child(path.name())) {
        if (!host.controls().mark(made)) {
          LOG.warn("cannot mark {} as ours, so a kill cannot be scheduled for it", made.path());
        }
        return made.path();
      }
    }
  }

  /**
   * Chooses the cgroup of a sandbox, so that it can be on record before it is made. The default
   * parent is the agent's own cgroup, whose limits and systemd unit then apply to the job. Returns
   * null, with a warning, if none can be made there.
   */
  public @Nullable CgroupBinding reserve(@Nullable BytePath given, long agent, BytePath sandbox)
      throws SystemException {
    BytePath parent = given != null ? hierarchies.resolve(given) : cgroupOf((int) agent);
    String why = "no cgroup of pid " + agent + " is in sight";
    if (parent != null) {
      try (Cgroup above = openParent(parent)) {
        Errno error = above.directory().writeError();
        if (error == null) {
          String name = sandbox.text().replaceAll("[^\\w-]", "_");
          return bindings.reserve(
              unusedPath(parent, name.substring(0, Math.min(name.length(), MOST_NAME_BYTES))));
        }
        why = new SystemException("make a cgroup in", parent, error).getMessage();
      }
    }
    if (given != null) {
      throw new RefusedException(why);
    }
    recorder
        .watchdog()
        .warnings()
        .warn(
            "no cgroup",
            why + "; the job gets none, and only its lock and its processes keep its sandbox");
    return null;
  }

  /** Returns a process's cgroup in the v2 hierarchy, or else in the one that counts CPU time. */
  private @Nullable BytePath cgroupOf(int pid) throws SystemException {
    try (Task task = Task.openLiving(host, pid)) {
      return (task == null ? List.<Membership>of() : task.memberships())
          .stream()
              .filter(one -> one.isUnified() || one.controllers().contains("cpuacct"))
              .sorted(Comparator.comparing(one -> !one.isUnified()))
              .map(hierarchies::directoryOf)
              .filter(Objects::nonNull)
              .findFirst()
              .orElse(null);
    }
  }

  /** Makes the cgroup that {@link #reserve} has chosen, unless it is there. */
  public CgroupBinding createReserved(CgroupBinding reserved) throws SystemException {
    BytePath path = reserved.path();
    return bindings.bind(bindings.with(reserved, false, any -> true) ? path : make(path), false);
  }

  /** Kills what is in a bound cgroup, and reaps it. */
  public Result kill(CgroupBinding cgroup, Options options) {
    CgroupBinding withKill = new CgroupBinding(cgroup.path(), cgroup.identity(), true);
    return reaping.reapAll(List.of(withKill), options, Cause.REAP).results().get(0);
  }

  /**
   * Notes which cgroup a path names now.
   *
   * @throws RefusedException if that must never be reaped
   */
  public CgroupBinding bind(BytePath given, boolean kill) {
    return unchecked(heartbeat -> bindings.bind(given, kill));
  }

  /**
   * Like {@link #bind}. A later kill is allowed only for a cgroup that sandbox-gc created, since an
   * agent may reuse its own cgroups for another job.
   */
  public CgroupBinding bindForLater(BytePath given, boolean kill) {
    return checkedForLater(bind(given, kill));
  }

  /**
   * Returns an earlier binding with the right to kill, if {@link #bindForLater} would give that.
   */
  public CgroupBinding withKill(CgroupBinding earlier) {
    return checkedForLater(new CgroupBinding(earlier.path(), earlier.identity(), true));
  }

  private CgroupBinding checkedForLater(CgroupBinding binding) {
    if (binding.kill() && !unchecked(heartbeat -> bindings.isOurs(binding))) {
      throw new RefusedException(
          "refusing to schedule a kill of '"
              + binding.path()
              + "': only a cgroup that 'cgroup create' made may be killed later");
    }
    return binding;
  }

  @Override
  public Report reap(List<BytePath> cgroups, boolean kill, Options options) {
    return reaping.reapAll(
        cgroups.stream().map(path -> bind(path, kill)).distinct().toList(), options, Cause.REAP);
  }

  @Override
  public Report reapQuarantined(Options options) {
    return retry(quarantine.all(), options);
  }

  /** Tries the quarantined cgroups whose back-off is over, and drops those that are gone. */
  public Report retryQuarantined(Options options) {
    Instant now = recorder.clock().instant();
    return retry(
        quarantine.all().stream()
            .filter(
                note -> quarantine.backoff().allows(note.retry(), now) || bindings.isStale(note))
            .toList(),
        options);
  }

  private Report retry(List<Note> notes, Options options) {
    return reaping.reapAll(notes.stream().map(Note::binding).toList(), options, Cause.QUARANTINE);
  }

  /** Returns the quarantined cgroups that still exist. */
  public List<Note> quarantined() {
    return quarantine.all().stream().filter(note -> !bindings.isStale(note)).toList();
  }

  /** Returns the cgroup as that of a sandbox that is to be removed. */
  public BoundCgroup bound(CgroupBinding binding, Options options) {
    return new BoundCgroup(reaping, binding, options);
  }

  /** Like {@link #bound}, for a deadline. Once a kill has failed, a retry only removes. */
  public BoundCgroup boundToDeadline(CgroupBinding binding, Options options) {
    return bound(
        binding.kill() && quarantine.holds(binding) ? binding.withoutKill() : binding, options);
  }

  /** Removes the leaked cgroups under one of all the roots. */
  public Report sweep(CgroupRoot root, List<CgroupRoot> all, Options options) {
    return new LeakSweep(reaping, root, all, options).run();
  }

  @Override
  public void close() {
    onClose.run();
  }
}
