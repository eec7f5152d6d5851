package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toUnmodifiableList;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.RootReport;
import sandboxgc.SpaceReport;
import sandboxgc.SpaceReport.HeldFile;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.LoopDevice;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.ProcessSnapshot;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.liveness.ProcessLook;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.model.Reports;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Request;
import sandboxgc.internal.observe.RootCheck;
import sandboxgc.internal.observe.WholeWalks;
import sandboxgc.internal.watchdog.StepResult;
import sandboxgc.internal.watchdog.Workers;

/** Works out a {@link SpaceReport} from what sweeps have left, or dry runs have planned. */
public final class SpaceSurvey {
  static final String DELETED_FILES = "deleted files that are still open";
  static final String LOOP_DEVICES = "loop devices";

  /** A sandbox, before its hard links are set against the others' and its user is named. */
  private record Measured(
      Result verdict, @Nullable FileTally tally, @Nullable Long uid, @Nullable Instant due) {}

  private final Node node;
  private final Host host;
  private final Options options;
  private final Workers workers;
  private final WholeWalks walks;
  private final BooleanSupplier isOutOfTime;
  private final Instant now;
  private final MountTable table;
  private final Map<BytePath, Measured> measured = new TreeMap<>();
  private final Map<BytePath, RootReport.Disk> disks = new LinkedHashMap<>();
  private final List<SpaceReport.Sandbox> loose = new ArrayList<>();
  private final Set<BytePath> setAside = new HashSet<>();

  /** What a purge of files would delete in each of its matches. */
  private final Map<BytePath, Result> purged = new HashMap<>();

  /** Until when the deadlines of parents wait for newer sandboxes. */
  private final Map<BytePath, Instant> waits = new HashMap<>();

  private final List<String> problems = new ArrayList<>();

  /** Once it is out of time, the sandboxes that {@code walks} lacks stay unmeasured. */
  SpaceSurvey(Node node, Options options, WholeWalks walks, BooleanSupplier isOutOfTime) {
    this.node = node;
    this.options = options;
    this.walks = walks;
    this.isOutOfTime = isOutOfTime;
    host = node.watchdog().host();
    workers = node.watchdog().workers(options);
    now = node.clock().instant();
    table = host.mountTable();
  }

  /**
   * Plans a sweep, and measures all that lies in these roots, in one walk of each. Changes nothing.
   */
  public static SpaceReport of(
      Node node, List<RootCheck.Checked> roots, List<BytePath> due, Options options) {
    SpaceSurvey survey =
        survey(node, roots.stream().filter(root -> root.refusal() == null).toList(), due, options);
    Set<BytePath> listed = new HashSet<>();
    roots.stream().filter(root -> listed.add(root.root().path())).forEach(survey::addLoose);
    return survey.report();
  }

  /** Like {@link #of}, with the sandboxes alone. */
  static SpaceReport ofSandboxes(Node node, List<RootCheck.Checked> roots, Options options) {
    return survey(node, roots, List.of(), options).report();
  }

  private static SpaceSurvey survey(
      Node node, List<RootCheck.Checked> roots, List<BytePath> due, Options options) {
    WholeWalks walks = new WholeWalks();
    SpaceSurvey survey = new SpaceSurvey(node, options, walks, () -> false);
    for (RootSweep plan :
        RootSweep.foresee(
            node,
            roots.stream().map(root -> root.countingBytes(false)).toList(),
            Request.toShow(node, options).measuring(walks),
            due)) {
      plan.warnings().forEach(warning -> node.watchdog().warnings().warn(warning, warning));
      survey.add(plan);
      for (String failure : PlanChanges.failuresIn(plan.report())) {
        if (survey.problems.stream().noneMatch(problem -> problem.endsWith(failure))) {
          survey.problems.add(failure);
        }
      }
    }
    return survey;
  }

  /**
   * Measures the entries that are no sandbox, in the root and in the directories above sandboxes.
   */
  private void addLoose(RootCheck.Checked root) {
    BytePath top = root.root().path();
    String refusal = root.refusal();
    if (refusal == null && !disks.containsKey(top)) {
      return;
    }
    Set<BytePath> above = new TreeSet<>(List.of(top));
    for (BytePath sandbox : measured.keySet()) {
      Ancestors.andSelf(sandbox.parent()).filter(each -> each.startsWith(top)).forEach(above::add);
    }
    Verdict verdict = Verdict.kept(Reason.EXCLUDED, requireNonNullElse(refusal, ""));
    DirectorySizes sizes = new DirectorySizes(node.watchdog(), root.root().options(), 0);
    for (BytePath directory : above) {
      // A mount may hang, and what is in it is on another filesystem. Another table's sandbox
      // around this directory has counted its files.
      if (!table.visibleAt(directory).equals(table.visibleAt(top))
          || Ancestors.andSelf(directory).anyMatch(measured::containsKey)) {
        continue;
      }
      try {
        DirectorySizes.Listing listing =
            sizes.list(directory, path -> !above.contains(path) && !measured.containsKey(path));
        disks.putIfAbsent(top, RootSweep.diskOf(listing.disk()));
        problems.addAll(listing.problems());
        for (SizedEntry entry : listing.entries()) {
          loose.add(
              new SpaceReport.Sandbox(
                  verdict.on(entry.path()),
                  entry.bytes(),
                  entry.entries(),
                  entry.uid(),
                  sizes.ownerOf(entry),
                  null,
                  false,
                  null));
        }
      } catch (RefusedException unlisted) {
        problems.add(unlisted.getMessage());
      }
    }
  }

  void add(RootSweep sweep) {
    if (sweep.usage() == null) {
      problems.add(requireNonNull(sweep.problem()));
      return;
    }
    disks.put(sweep.path(), requireNonNull(sweep.disk()));
    Collection<Sandbox> sandboxes = sweep.sandboxes().values();
    if (!sandboxes.isEmpty() && !isOutOfTime.getAsBoolean()) {
      waits.putAll(
          LaterSandboxes.among(sandboxes, node, options)
              .waits(sandboxes, requireNonNull(sweep.goal())));
    }
    sweep.report().results().stream()
        .filter(row -> row.outcome() == Outcome.WOULD_REMOVE)
        .filter(row -> !sweep.sandboxes().containsKey(row.path()))
        .forEach(row -> purged.put(row.path(), row));
    List<Result> rows =
        Stream.concat(sweep.report().results().stream(), newTrash(sweep).stream())
            .map(row -> sweep.sandboxes().containsKey(row.path()) ? row : asPartOfAWhole(row))
            .filter(row -> row.outcome() != Outcome.REMOVED)
            .toList();
    StepResult<KeepSources> sources =
        node.keep()
            .sweeping(List.of(sweep.managed()))
            .lookUp(List.of(sweep.path()), sweep.managed().options());
    int unwalked = (int) rows.stream().filter(row -> walks.tally(row.path()) == null).count();
    List<StepResult<Measured>> results =
        node.watchdog()
            .workers(sweep.managed().options())
            .inspect(
                rows,
                (row, heartbeat) -> measure(row, sweep, sources.orRefuse(), heartbeat),
                unwalked == 0
                    ? () -> {}
                    : walks.reporter(sweep.managed().options().progress(), unwalked));
    for (int i = 0; i < rows.size(); i++) {
      Result row = rows.get(i);
      Measured one =
          results
              .get(i)
              .orElse(
                  failure -> {
                    problems.add(row.path() + ": " + failure.detail());
                    return new Measured(row, walks.tally(row.path()), null, due(row, sweep));
                  });
      BytePath unread = one.tally() == null ? null : one.tally().unread();
      if (unread != null) {
        problems.add(row.path() + ": its size is too small, since " + unread + " may not be read");
      }
      Sandbox sandbox = sweep.sandboxes().get(row.path());
      if (sandbox != null && sandbox.setAsideAt() != null) {
        setAside.add(row.path());
      }
      // Where two roots have a sandbox, it is deleted if either root would delete it.
      if (one.verdict().outcome() != Outcome.ABSENT) {
        measured.merge(
            row.path(), one, (first, second) -> first.verdict().outcome().stays() ? second : first);
      }
    }
  }

  /** Returns rows for the trash of failed removals, which the report has under the old names. */
  private List<Result> newTrash(RootSweep sweep) {
    Map<BytePath, Result> failed = new HashMap<>();
    sweep.report().results().stream()
        .filter(row -> !sweep.report().dryRun() && row.outcome() == Outcome.FAILED)
        .filter(row -> row.reason() != Reason.TIMEOUT)
        .forEach(row -> failed.put(row.path(), row));
    List<Result> rows = new ArrayList<>();
    for (StepResult<Map<BytePath, BytePath>> listing :
        workers.map(
            List.copyOf(failed.keySet().stream().collect(groupingBy(BytePath::parent)).values()),
            (siblings, heartbeat) -> Trash.find(host.files(), siblings, heartbeat))) {
      listing
          .orElse(failure -> Map.of())
          .forEach(
              (trash, original) -> {
                Result row = requireNonNull(failed.get(original));
                if (!sweep.sandboxes().containsKey(trash)) {
                  rows.add(Verdict.failed(requireNonNull(row.reason()), row.detail()).on(trash));
                }
              });
    }
    return rows;
  }

  private Measured measure(Result row, RootSweep sweep, KeepSources sources, Heartbeat heartbeat)
      throws SystemException {
    FileTally tally = walks.tally(row.path());
    if (tally == null && (row.reason() == Reason.TIMEOUT || isOutOfTime.getAsBoolean())) {
      throw new RefusedException(
          row.reason() == Reason.TIMEOUT ? row.detail() : "there was no time to measure it");
    }
    Long known = tally == null ? null : JobUsers.fromTally(sweep.root().layout(), tally);
    if (known != null) {
      return new Measured(row, tally, known, due(row, sweep));
    }
    try (OpenTree tree = sources.open(row.path(), heartbeat)) {
      if (tree.isAbsent()) {
        return new Measured(Verdict.ABSENT.on(row.path()), null, null, null);
      }
      tally = walks.measure(tree, file -> !isOutOfTime.getAsBoolean(), heartbeat);
      Sandbox sandbox = sweep.sandboxes().get(row.path());
      Long uid =
          JobUsers.of(
              tree,
              sweep.root().layout(),
              tally,
              sandbox == null || sandbox.changed() != null,
              heartbeat);
      return new Measured(row, tally, uid, due(row, sweep));
    }
  }

  /** A directory that only loses files must not count as reclaimable with all its size. */
  private static Result asPartOfAWhole(Result totals) {
    return totals.outcome().stays()
        ? totals
        : Verdict.kept(
                Reason.YOUNG,
                "a sweep frees " + Sizes.format(requireNonNull(totals.bytes())) + " of it")
            .on(totals.path());
  }

  private @Nullable Instant due(Result row, RootSweep sweep) {
    Instant due = sweep.expiryOf(row.path(), waits);
    if (row.outcome() == Outcome.WOULD_REMOVE) {
      // Pressure and budgets take a sandbox early.
      return due != null && due.isBefore(now) ? due : now;
    }
    // No age says when one of the newest is displaced, or when a parent stops waiting for it.
    boolean isSpared =
        (row.reason() == Reason.NEWEST || row.reason() == Reason.YOUNG)
            && due != null
            && due.isBefore(now);
    return isSpared || row.reason() == Reason.PINNED || row.reason() == Reason.EXCLUDED
        ? null
        : due;
  }

  /** Returns a row without the files that a purge would delete in it. */
  SpaceReport.Sandbox afterPurge(SpaceReport.Sandbox row) {
    Result files = purged.get(row.verdict().path());
    return files == null || row.bytes() == null || row.entries() == null
        ? row
        : new SpaceReport.Sandbox(
            row.verdict(),
            Math.max(0, row.bytes() - requireNonNull(files.bytes())),
            Math.max(0, row.entries() - requireNonNull(files.entries())),
            row.uid(),
            row.owner(),
            null,
            false,
            null);
  }

  SpaceReport report() {
    List<Space.Row> rows = rows();
    ProcessSnapshot processes =
        orProblem(DELETED_FILES, heartbeat -> host.processes().snapshot(table, heartbeat));
    List<LoopDevice> loops = orProblem(LOOP_DEVICES, host::loopDevices);
    Map<String, List<BytePath>> rootsByDevice =
        disks.keySet().stream()
            .collect(
                groupingBy(
                    root -> table.shownAt(root).device(),
                    LinkedHashMap::new,
                    toUnmodifiableList()));
    List<SpaceReport.Filesystem> filesystems =
        rootsByDevice.values().stream()
            .map(roots -> filesystem(roots, rows, processes, loops))
            .toList();
    loose.sort(Comparator.comparingLong(row -> -requireNonNull(row.bytes())));
    return new Space(now, rows, List.copyOf(loose), filesystems, List.copyOf(problems));
  }

  private SpaceReport.Filesystem filesystem(
      List<BytePath> roots,
      List<Space.Row> all,
      @Nullable ProcessSnapshot processes,
      @Nullable List<LoopDevice> loops) {
    String device = table.shownAt(roots.get(0)).device();
    List<Space.Row> rows =
        all.stream()
            .filter(row -> table.locate(row.sandbox().verdict().path()).device().equals(device))
            .toList();
    long atOnce = Space.freedBy(rows, Space::isFreedNow);
    long inTheEnd =
        Space.freedBy(rows, row -> Space.isFreedNow(row) || Space.isFreedAfterGrace(row));
    HeldFiles held = new HeldFiles(host, table, roots.get(0));
    Predicate<BytePath> isInSandbox = path -> holding(path) != null;
    return new SpaceReport.Filesystem(
        roots,
        requireNonNull(disks.get(roots.get(0))),
        rows.stream().mapToLong(row -> requireNonNullElse(row.sandbox().bytes(), 0L)).sum(),
        atOnce,
        inTheEnd - atOnce,
        processes == null
            ? null
            : orProblem(DELETED_FILES, beat -> largestFirst(held.deleted(processes, beat))),
        loops == null
            ? null
            : orProblem(LOOP_DEVICES, beat -> largestFirst(held.images(loops, isInSandbox, beat))));
  }

  private List<Space.Row> rows() {
    List<Long> uids =
        measured.values().stream().map(Measured::uid).filter(Objects::nonNull).distinct().toList();
    Map<Long, String> names = JobUsers.names(host, workers, uids, options.timeout());
    // A hard-linked file counts for the first tally that has it, so nested sandboxes come first.
    List<Measured> innerFirst =
        measured.values().stream()
            .sorted(Comparator.comparingInt(one -> -around(one.verdict().path()).size()))
            .toList();
    Iterator<Long> sizes =
        FileTally.sum(innerFirst.stream().map(Measured::tally).filter(Objects::nonNull).toList())
            .bytes()
            .iterator();
    Map<BytePath, List<FileTally>> nested = new HashMap<>();
    measured.forEach(
        (path, one) -> {
          List<BytePath> around = around(path);
          if (one.tally() != null && !around.isEmpty()) {
            nested.computeIfAbsent(around.get(0), any -> new ArrayList<>()).add(one.tally());
          }
        });
    List<Space.Row> rows = new ArrayList<>();
    for (Measured one : innerFirst) {
      Long uid = one.uid();
      BytePath path = one.verdict().path();
      FileTally tally = one.tally();
      List<FileTally> inside = nested.getOrDefault(path, List.of());
      Long bytes = tally == null ? null : less(sizes.next(), inside, FileTally::singleBytes);
      Result files = purged.get(path);
      boolean allPurged =
          files != null && tally != null && requireNonNull(files.entries()) >= tally.entries();
      SpaceReport.Sandbox sandbox =
          new SpaceReport.Sandbox(
              allPurged ? requireNonNull(files) : one.verdict(),
              bytes,
              tally == null ? null : less(tally.entries(), inside, FileTally::entries),
              uid,
              uid == null ? null : names.get(uid),
              files != null ? now : one.due(),
              Reports.wouldSetAside(one.verdict()),
              setAside.contains(path) ? AsideDirectory.describe(path, null).path() : null);
      long part =
          files == null || bytes == null || allPurged
              ? 0
              : Math.min(bytes, requireNonNull(files.bytes()));
      rows.add(new Space.Row(sandbox, tally, part, around(path)));
    }
    rows.sort(
        Comparator.comparingLong((Space.Row row) -> -requireNonNullElse(row.sandbox().bytes(), -1L))
            .thenComparing(row -> row.sandbox().verdict().path()));
    return rows;
  }

  /** Returns the sandboxes of other tables whose walks have counted this one, nearest first. */
  private List<BytePath> around(BytePath sandbox) {
    return Ancestors.andSelf(sandbox.parent())
        .filter(outer -> measured.containsKey(outer) && measured.get(outer).tally() != null)
        .toList();
  }

  /** The walks were not at the same moment, so the parts can exceed the whole. */
  private static long less(long whole, List<FileTally> parts, ToLongFunction<FileTally> amount) {
    return Math.max(0, whole - parts.stream().mapToLong(amount).sum());
  }

  /** Leaves out an image that is deleted with its sandbox. */
  private List<HeldFile> largestFirst(List<HeldFile> files) {
    return files.stream()
        .filter(
            file ->
                !file.inSandbox()
                    || requireNonNull(holding(file.path())).verdict().outcome().stays())
        .sorted(
            Comparator.comparingLong((HeldFile file) -> -requireNonNullElse(file.bytes(), -1L))
                .thenComparing(HeldFile::path))
        .toList();
  }

  /** Returns the sandbox whose size includes this file, or null. */
  private @Nullable Measured holding(BytePath file) {
    return Ancestors.andSelf(file)
        .map(measured::get)
        .filter(one -> one != null && one.tally() != null)
        .findFirst()
        .orElse(null);
  }

  private <T> @Nullable T orProblem(String subject, Workers.Call<T> look) {
    StepResult<T> result = new ProcessLook(host, workers).take(look);
    if (result instanceof StepResult.Stopped<T> stopped) {
      problems.add("cannot search for " + subject + ": " + stopped.verdict().detail());
      return null;
    }
    return result.orRefuse();
  }
}
