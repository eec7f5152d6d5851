package sandboxgc.internal.cgroup;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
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
  private final List<Predicate<BytePath>> priorRoots = new ArrayList<>();
  private final Set<BytePath> judged = new HashSet<>();
  private final List<BytePath> leased = new ArrayList<>();
  private final List<Result> kept = new ArrayList<>();
  private final List<CgroupBinding> expired = new ArrayList<>();

  /** {@code all} has the node's cgroup roots, in their order. */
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
    notePriorRoots(top);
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
          place.exclude().matched() != null || isRuledByAnother(place.path())
              ? null
              : bindings.hierarchies().open(place.path())) {
        if (cgroup != null && place.match().matched() != null) {
          judged.add(cgroup.path());
          try {
            judge(cgroup, place.exclude(), heartbeat);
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
  private @Nullable String exclusion(BytePath cgroup, List<BytePath> subtree, Glob.Cursor exclude) {
    for (BytePath relative : subtree) {
      Glob pattern = firstMatch(exclude, relative);
      if (pattern != null) {
        return "it holds " + relative + ", which matches " + pattern;
      }
      if (isRuledByAnother(cgroup.resolve(relative))) {
        return "it holds " + relative + ", which another cgroup-root rules";
      }
    }
    return null;
  }

  /** Returns a pattern that matches a relative path, or a directory on its way. */
  private static @Nullable Glob firstMatch(Glob.Cursor start, BytePath way) {
    Glob.Cursor cursor = start;
    for (BytePath name : way.components()) {
      cursor = cursor.matched() != null ? cursor : cursor.down(name);
    }
    return cursor.matched();
  }

  /** A deeper root rules all that lies in it. An earlier one for this path rules what it names. */
  private void notePriorRoots(BytePath top) {
    for (CgroupRoot other : all) {
      BytePath its;
      try {
        its = bindings.hierarchies().resolve(other.path());
      } catch (RefusedException reportedByItsOwnSweep) {
        continue;
      }
      if (!its.equals(top) && its.startsWith(top)) {
        priorRoots.add(cgroup -> cgroup.startsWith(its));
      } else if (its.equals(top) && all.indexOf(other) < all.indexOf(root)) {
        priorRoots.add(
            cgroup ->
                firstMatch(Glob.start(other.match()), cgroup.relativeTo(top)) != null
                    && firstMatch(Glob.start(other.exclude()), cgroup.relativeTo(top)) == null);
      }
    }
  }

  private boolean isRuledByAnother(BytePath cgroup) {
    return priorRoots.stream().anyMatch(rules -> rules.test(cgroup));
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

  private void judge(Cgroup cgroup, Glob.Cursor exclude, Heartbeat heartbeat)
      throws SystemException {
    CgroupReaper reaper = new CgroupReaper(bindings.host(), cgroup, options, heartbeat);
    List<BytePath> subtree = cgroup.subtree(heartbeat);
    String objection = reaper.objection();
    objection = objection != null ? objection : exclusion(cgroup.path(), subtree, exclude);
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
