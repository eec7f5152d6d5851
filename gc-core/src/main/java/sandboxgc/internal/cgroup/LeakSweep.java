package sandboxgc.internal.cgroup;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupUsage;
import sandboxgc.Options;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Report;
import sandboxgc.Result;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.Cause;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.CgroupNotes.Kind;
import sandboxgc.internal.ledger.CgroupNotes.Note;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.ledger.Recorder;
import sandboxgc.internal.model.Durations;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.policy.Glob;

/**
 * Removes the cgroups under a root that have stayed empty. The kernel keeps no such time, so the
 * ledger does. It kills nothing.
 */
final class LeakSweep {
  private final RecordedReaping reaping;
  private final CgroupBindings bindings;
  private final Recorder recorder;
  private final CgroupRoot root;
  private final List<CgroupRoot> all;
  private final Options options;
  private final Instant now;
  private final Map<BytePath, Note> earlier = new HashMap<>();
  private final Map<BytePath, Note> empty = new HashMap<>();
  private final Map<CgroupRoot, BytePath> tops = new LinkedHashMap<>();
  private final Set<BytePath> judged = new HashSet<>();
  private final List<BytePath> leased = new ArrayList<>();
  private final List<Result> kept = new ArrayList<>();
  private final List<CgroupBinding> expired = new ArrayList<>();

  /** {@code all} has the node's cgroup roots, whose paths and excludes hold against this one. */
  LeakSweep(RecordedReaping reaping, CgroupRoot root, List<CgroupRoot> all, Options options) {
    this.reaping = reaping;
    this.root = root;
    this.all = all;
    this.options = options;
    bindings = reaping.bindings();
    recorder = reaping.recorder();
    now = recorder.clock().instant();
  }

  Report run() {
    BytePath top = bindings.hierarchies().resolve(root.path());
    for (CgroupRoot each : all) {
      try {
        tops.put(each, bindings.hierarchies().resolve(each.path()));
      } catch (RefusedException reportedByItsOwnSweep) {
        // It holds no cgroup.
      }
    }
    Ledger ledger = recorder.store().existing();
    for (DeadlineRow lease : ledger == null ? List.<DeadlineRow>of() : ledger.entries().leases()) {
      Optional.ofNullable(lease.cgroup()).ifPresent(cgroup -> leased.add(cgroup.path()));
    }
    for (Note note : ledger == null ? List.<Note>of() : ledger.cgroups().all(Kind.EMPTY)) {
      if (note.path().startsWith(top)) {
        earlier.put(note.path(), note);
      }
    }
    recorder
        .watchdog()
        .workers(options)
        .call(
            heartbeat -> {
              search(top, heartbeat);
              return true;
            })
        .orRefuse();
    // Leave the notes of other cgroup roots, at or below this path, as they are.
    earlier.values().removeIf(note -> !judged.contains(note.path()) && !bindings.isStale(note));
    if (!options.dryRun() && !empty.equals(earlier)) {
      recorder.write(
          true,
          same -> {
            earlier.keySet().forEach(path -> same.cgroups().remove(Kind.EMPTY, path));
            empty.values().forEach(note -> same.cgroups().put(Kind.EMPTY, note));
          });
    }
    return Reports.join(
        List.of(
            reaping.reapAll(expired, this::hasChanged, options, Cause.SWEEP),
            new Report(options.dryRun(), kept)),
        options.dryRun());
  }

  private record Place(BytePath path, Glob.Cursor match, Glob.Cursor exclude) {}

  /** A missing root is no fault: an agent that has not started yet has not made it. */
  private void search(BytePath top, Heartbeat heartbeat) throws SystemException {
    Deque<Place> waiting =
        new ArrayDeque<>(
            List.of(new Place(top, Glob.start(root.match()), Glob.start(root.exclude()))));
    while (!waiting.isEmpty()) {
      Place place = waiting.remove();
      try (Cgroup cgroup =
          place.exclude().matched() != null ? null : bindings.hierarchies().open(place.path())) {
        if (cgroup != null && place.match().matched() != null) {
          judged.add(cgroup.path());
          try {
            judge(cgroup, heartbeat);
          } catch (SystemException failure) {
            kept.add(failure.verdict().on(cgroup.path()));
          }
        } else if (cgroup != null) {
          cgroup.visit(
              BytePath.of(""),
              directory -> {
                for (BytePath name : directory.list(true, any -> true, heartbeat)) {
                  Place below =
                      new Place(
                          place.path().resolve(name),
                          place.match().down(name),
                          place.exclude().down(name));
                  if (below.match().matched() != null || below.match().goesOn()) {
                    waiting.add(below);
                  }
                }
              });
        }
      }
    }
  }

  /** A cgroup is removed with its descendants, so it stays if any of them is excluded. */
  private @Nullable String exclusion(BytePath cgroup, List<BytePath> subtree) {
    for (Map.Entry<CgroupRoot, BytePath> each : tops.entrySet()) {
      BytePath top = each.getValue();
      if (top.startsWith(cgroup)) {
        return "it holds the cgroup-root " + top;
      }
      for (BytePath relative : cgroup.startsWith(top) ? subtree : List.<BytePath>of()) {
        Glob.Cursor cursor = Glob.start(each.getKey().exclude());
        for (BytePath name : cgroup.resolve(relative).relativeTo(top).components()) {
          cursor = cursor.down(name);
          if (cursor.matched() != null) {
            return cgroup.resolve(relative) + " is excluded by " + cursor.matched();
          }
        }
      }
    }
    return null;
  }

  /** More CPU time shows that a job came and went, and a new child that one is about to start. */
  private static String traces(CgroupUsage usage, List<BytePath> subtree) {
    return usage.cpuUsec() + " " + Set.copyOf(subtree).hashCode();
  }

  /** Looks again just before the removal. */
  private @Nullable Verdict hasChanged(Cgroup cgroup, Heartbeat heartbeat) throws SystemException {
    CgroupUsage usage = Sample.of(cgroup).usage();
    String before = requireNonNull(empty.get(cgroup.path())).detail();
    return usage == null || before.equals(traces(usage, cgroup.subtree(heartbeat)))
        ? null
        : Verdict.kept(Reason.YOUNG, "it has just been used");
  }

  private void judge(Cgroup cgroup, Heartbeat heartbeat) throws SystemException {
    CgroupReaper reaper = new CgroupReaper(bindings.host(), cgroup, options, heartbeat);
    List<BytePath> subtree = cgroup.subtree(heartbeat);
    String objection = reaper.objection();
    objection = objection != null ? objection : exclusion(cgroup.path(), subtree);
    if (objection == null
        && leased.stream()
            .anyMatch(one -> one.startsWith(cgroup.path()) || cgroup.path().startsWith(one))) {
      objection = "it belongs to a leased sandbox";
    }
    Verdict held =
        objection != null ? Verdict.kept(Reason.EXCLUDED, objection) : reaper.population();
    CgroupUsage usage = Sample.of(cgroup).usage();
    if (held != null || usage == null) {
      Optional.ofNullable(held).ifPresent(verdict -> kept.add(verdict.on(cgroup.path())));
      return;
    }
    Note fresh =
        new Note(cgroup.path(), bindings.identity(cgroup), now, 0, now, traces(usage, subtree));
    Note known = earlier.get(cgroup.path());
    Note note =
        known != null
                && known.identity().equals(fresh.identity())
                && known.detail().equals(fresh.detail())
                && !known.since().isAfter(now)
            ? known
            : fresh;
    empty.put(cgroup.path(), note);
    Duration idle = Duration.between(note.since(), now);
    if (idle.compareTo(root.emptyFor()) >= 0) {
      expired.add(note.binding());
    } else {
      kept.add(
          Verdict.kept(
                  Reason.YOUNG,
                  "empty for "
                      + Durations.format(idle)
                      + " of "
                      + Durations.format(root.emptyFor()))
              .on(cgroup.path()));
    }
  }
}
