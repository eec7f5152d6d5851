package sandboxgc.internal.cgroup;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.CgroupMonitor;
import sandboxgc.Cgroups;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.crew.Crew;
import sandboxgc.internal.crew.Ending;
import sandboxgc.internal.engine.Companion;
import sandboxgc.internal.engine.Verdict;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Pulse;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Backoff;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.CgroupNotes.Note;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.path.Resolver;

/** {@link Cgroups}, and what the engine, the schedule and sweeps need of cgroups. */
public final class CgroupService implements Cgroups {
  private static final Logger LOG = LoggerFactory.getLogger(CgroupService.class);
  private static final BytePath BOOT_ID = BytePath.of("/proc/sys/kernel/random/boot_id");
  private static final int MOST_NAME_BYTES = 200;

  private final Recorder recorder;
  private final Host host;
  private final Hierarchies hierarchies;
  private final Quarantine quarantine;

  public CgroupService(Recorder recorder, Backoff backoff) {
    this.recorder = recorder;
    host = recorder.engine().host();
    hierarchies = new Hierarchies(host);
    quarantine = new Quarantine(recorder, backoff);
  }

  private static <T> T unchecked(Crew.Call<T> call) {
    try {
      return call.run(Pulse.UNWATCHED);
    } catch (SystemException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  @Override
  public CgroupMonitor monitor(BytePath cgroup) {
    return unchecked(pulse -> Monitor.on(hierarchies.open(hierarchies.resolve(cgroup))));
  }

  @Override
  public CgroupMonitor monitor(int pid) {
    if (pid < 1) {
      throw new RefusedException(pid + " is not a process id");
    }
    return unchecked(pulse -> Monitor.on(host, hierarchies, pid));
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
        pulse -> {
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
    if (Resolver.endsInDots(given)) {
      throw new RefusedException("refusing to reap '" + given + "': it ends in '.' or '..'");
    }
    BytePath path = hierarchies.resolve(given);
    return unchecked(
        pulse -> {
          try (Cgroup cgroup = hierarchies.open(path)) {
            String objection =
                cgroup == null
                    ? null
                    : new Reaper(host, cgroup, Options.builder().build(), pulse).objection();
            if (objection != null) {
              throw new RefusedException("refusing to reap '" + path + "': " + objection);
            }
            return new CgroupBinding(path, cgroup == null ? "" : identity(cgroup), kill);
          }
        });
  }

  /**
   * Like {@link #bind}. An agent may put its next job into a cgroup of its own making, so only ours
   * may be killed later.
   */
  public CgroupBinding bindForLater(BytePath given, boolean kill) {
    CgroupBinding binding = bind(given, kill);
    if (kill
        && !unchecked(
            pulse ->
                with(binding, false, cgroup -> host.controls().isMarked(cgroup.directory())))) {
      throw new RefusedException(
          "refusing to schedule a kill of '"
              + binding.path()
              + "': only a cgroup that 'cgroup create' made may be killed later");
    }
    return binding;
  }

  /** Inode numbers start afresh at each boot. */
  String identity(Cgroup cgroup) throws SystemException {
    FileStatus status = cgroup.directory().status();
    return boot() + "/" + status.device() + "/" + status.inode();
  }

  private String boot() throws SystemException {
    return new String(host.files().read(BOOT_ID, 64), ISO_8859_1).strip();
  }

  /** Work on an open cgroup. */
  @FunctionalInterface
  interface Work<T> {
    T on(Cgroup cgroup) throws SystemException;
  }

  /**
   * Does the work on a bound cgroup. If that is gone, or its name is another's, returns {@code
   * otherwise}.
   */
  <T> T with(CgroupBinding binding, T otherwise, Work<T> work) throws SystemException {
    // After a reboot the path may lead anywhere.
    if (!binding.identity().startsWith(boot() + "/")) {
      return otherwise;
    }
    try (Cgroup cgroup = hierarchies.find(binding.path())) {
      return cgroup != null && identity(cgroup).equals(binding.identity())
          ? work.on(cgroup)
          : otherwise;
    }
  }

  /** Returns whether the noted cgroup is known to be gone. */
  boolean isStale(Note note) {
    try {
      return with(new CgroupBinding(note.path(), note.identity(), false), true, cgroup -> false);
    } catch (SystemException unknown) {
      return false;
    }
  }

  Hierarchies hierarchies() {
    return hierarchies;
  }

  @Override
  public Report reap(List<BytePath> cgroups, boolean kill, Options options) {
    return reapAll(
        cgroups.stream().map(path -> bind(path, kill)).distinct().toList(), options, "reap");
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
            .filter(note -> quarantine.backoff().allows(note.retry(), now) || isStale(note))
            .toList(),
        options);
  }

  private Report retry(List<Note> notes, Options options) {
    return reapAll(
        notes.stream().map(note -> new CgroupBinding(note.path(), note.identity(), false)).toList(),
        options,
        "quarantine");
  }

  /** Returns the quarantined cgroups that still exist. */
  public List<Note> quarantined() {
    return quarantine.all().stream().filter(note -> !isStale(note)).toList();
  }

  /**
   * Inner cgroups go in an earlier wave than those that hold them, so that each gets its own final
   * reading.
   */
  Report reapAll(List<CgroupBinding> bindings, Options options, String cause) {
    Map<Integer, List<CgroupBinding>> waves = new TreeMap<>(Comparator.reverseOrder());
    bindings.forEach(
        binding ->
            waves
                .computeIfAbsent(binding.path().components().size(), any -> new ArrayList<>())
                .add(binding));
    Map<CgroupBinding, Result> results = new LinkedHashMap<>();
    for (List<CgroupBinding> wave : waves.values()) {
      List<Ending<Result>> endings =
          recorder
              .engine()
              .crew(options)
              .map(wave, (binding, pulse) -> reap(binding, options, pulse));
      for (int i = 0; i < wave.size(); i++) {
        BytePath path = wave.get(i).path();
        results.put(
            wave.get(i), endings.get(i).orElse(obstacle -> Verdict.stopped(obstacle).on(path)));
      }
    }
    record(results, options, cause);
    return new Report(
        options.dryRun(),
        bindings.stream().map(binding -> requireNonNull(results.get(binding))).toList());
  }

  Result reap(CgroupBinding binding, Options options, Pulse pulse) throws SystemException {
    Result result =
        with(
            binding,
            Verdict.of(Outcome.ABSENT, "").on(binding.path()),
            cgroup -> new Reaper(host, cgroup, options, pulse).reap(binding.kill()));
    if (result.outcome() == Outcome.REMOVED) {
      LOG.info("removed the cgroup {}", binding.path());
    }
    return result;
  }

  void record(Map<CgroupBinding, Result> results, Options options, String cause) {
    if (options.dryRun() || results.isEmpty()) {
      return;
    }
    Predicate<Result> notable =
        result -> result.outcome() == Outcome.REMOVED || result.outcome() == Outcome.FAILED;
    recorder.write(
        results.values().stream().anyMatch(notable),
        ledger ->
            results.forEach(
                (binding, result) -> {
                  quarantine.update(ledger, binding, result);
                  if (notable.test(result)) {
                    recorder.add(ledger, cause, result, 0);
                  }
                }));
  }

  /** Returns the cgroup as something that goes before a sandbox does. */
  public Companion companion(CgroupBinding binding, Options options) {
    return new SandboxCgroup(this, host, binding, options);
  }

  /** Like {@link #companion}, for a deadline. Once a kill has failed, a retry only removes. */
  public Companion scheduledCompanion(CgroupBinding binding, Options options) {
    return companion(
        new CgroupBinding(
            binding.path(), binding.identity(), binding.kill() && !quarantine.holds(binding)),
        options);
  }

  /** Removes the leaked cgroups under a root. */
  public Report sweep(CgroupRoot root, Options options) {
    return new LeakSweep(this, recorder, root, options).run();
  }

  @Override
  public void close() {
    recorder.store().close();
  }
}
