package sandboxgc.internal.cgroup;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.CgroupMonitor;
import sandboxgc.Cgroups;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.internal.host.Directory;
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
    BytePath unique =
        BytePath.of(
            name + "-" + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong()));
    return unchecked(
        heartbeat -> {
          try (Cgroup above = hierarchies.open(hierarchies.resolve(parent))) {
            if (above == null) {
              throw new RefusedException("there is no cgroup " + parent);
            }
            host.controls().makeDirectory(above.directory(), unique);
            try (Directory made = above.directory().child(unique)) {
              if (!host.controls().mark(made)) {
                LOG.warn(
                    "cannot mark {} as ours, so a kill cannot be scheduled for it", made.path());
              }
              return made.path();
            }
          }
        });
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
   * Like {@link #bind}. An agent may put its next job into a cgroup of its own making, so only ours
   * may be killed later.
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

  /** Returns the cgroup as something that goes before a sandbox does. */
  public BoundCgroup bound(CgroupBinding binding, Options options) {
    return new BoundCgroup(reaping, binding, options);
  }

  /** Like {@link #bound}, for a deadline. Once a kill has failed, a retry only removes. */
  public BoundCgroup boundToDeadline(CgroupBinding binding, Options options) {
    return bound(
        binding.kill() && quarantine.holds(binding) ? binding.withoutKill() : binding, options);
  }

  /** Removes the leaked cgroups under a root. */
  public Report sweep(CgroupRoot root, Options options) {
    return new LeakSweep(reaping, root, options).run();
  }

  @Override
  public void close() {
    onClose.run();
  }
}
