package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Result;
import sandboxgc.internal.decide.Disk;
import sandboxgc.internal.decide.Goal;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.DiskUsage;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.watchdog.StepResult;

/** The survey of several roots at once, and of the due directories outside them. */
public final class RootSurvey {
  /**
   * One root.
   *
   * @param scan null if it cannot be swept
   * @param problem why not, or null
   */
  public record Part(
      RootCheck.Checked checked, @Nullable RootScan scan, @Nullable String problem) {}

  private final List<Part> parts = new ArrayList<>();
  private final Map<RootScan, FileSurvey> files = new LinkedHashMap<>();
  private final @Nullable Survey survey;
  private final long startNanos = System.nanoTime();

  /** Throws {@link RefusedException} if the ledger cannot be read: its deadlines are unknown. */
  public RootSurvey(Node node, List<RootCheck.Checked> roots, Request request, List<BytePath> due) {
    this(
        node,
        roots,
        request,
        outsideOtherTrials(node, roots, due),
        new OtherRoots(node, roots, request)::withTheirGarbage);
  }

  /** A deadline in a root that is on trial frees nothing, so other roots must not count on it. */
  private static List<BytePath> outsideOtherTrials(
      Node node, List<RootCheck.Checked> roots, List<BytePath> due) {
    if (due.isEmpty() || roots.stream().allMatch(root -> node.keep().isOnTrial(root.root()))) {
      return due;
    }
    List<BytePath> trials =
        node.keep().roots().stream().filter(node.keep()::isOnTrial).map(ManagedRoot::path).toList();
    return due.stream().filter(path -> trials.stream().noneMatch(path::startsWith)).toList();
  }

  RootSurvey(
      Node node,
      List<RootCheck.Checked> roots,
      Request request,
      List<BytePath> due,
      BiFunction<RootScan, List<RootScan>, RootScan> adjust) {
    List<ManagedRoot> fit =
        roots.stream().filter(root -> root.problem() == null).map(RootCheck.Checked::root).toList();
    if (fit.isEmpty() && due.isEmpty()) {
      roots.forEach(root -> parts.add(new Part(root, null, root.problem())));
      survey = null;
      return;
    }
    StepResult<KeepSources> sources =
        node.lookUp(
            fit,
            Stream.concat(fit.stream().map(ManagedRoot::path), due.stream().map(BytePath::parent))
                .distinct()
                .toList(),
            fit.size() == 1 && due.isEmpty() ? fit.get(0).options() : request.options());
    List<StepResult<RootScan>> results =
        new RootCheck(node)
            .atOnce(
                fit, (root, heartbeat) -> scan(node, root, sources.orRefuse(), request, heartbeat));
    List<RootScan> listed =
        results.stream()
            .filter(StepResult.Done.class::isInstance)
            .map(StepResult::orRefuse)
            .toList();
    Iterator<StepResult<RootScan>> scans = results.iterator();
    for (RootCheck.Checked root : roots) {
      StepResult<RootScan> scan = root.problem() == null ? scans.next() : null;
      parts.add(
          scan instanceof StepResult.Done<RootScan> done
              ? new Part(root, adjust.apply(done.value(), listed), null)
              : new Part(
                  root,
                  null,
                  scan instanceof StepResult.Stopped<RootScan> stopped
                      ? stopped.verdict().detail()
                      : root.problem()));
    }
    survey =
        sources instanceof StepResult.Done<KeepSources> done
            ? Survey.ofRoots(
                node,
                done.value(),
                request,
                parts.stream().map(Part::scan).filter(Objects::nonNull).toList(),
                due)
            : null;
  }

  private static RootScan scan(
      Node node, ManagedRoot root, KeepSources sources, Request request, Heartbeat heartbeat)
      throws SystemException {
    RootScan scan = RootScan.of(node, root, sources.table(), request.goal(), heartbeat);
    return request.goal().kind() == Goal.Kind.SWEEP
        ? scan.listed(node, sources.roots(), request.goal().now(), heartbeat)
        : scan;
  }

  /** Returns the paths whose deadlines have passed. */
  public static List<BytePath> dueNow(Node node) {
    Ledger ledger = node.ledgers().existing();
    return ledger == null
        ? List.of()
        : new LeaseFacts(node)
            .withoutStanding(ledger.entries().dueBy(node.clock().instant())).stream()
                .map(DeadlineRow::path)
                .toList();
  }

  /**
   * Takes the expired files of the roots whose unit is the file, before any plan takes what is
   * young.
   */
  public void takeExpiredFiles(Function<ManagedRoot, FileSurvey.Taker> takers) {
    for (RootScan scan : survey == null ? List.<RootScan>of() : survey.observer().roots()) {
      if (scan.root().purgesFiles()) {
        FileSurvey own = new FileSurvey(requireNonNull(survey), scan, takers.apply(scan.root()));
        files.put(scan, own);
        Disk disk = requireNonNull(survey.disks().get(scan.swept().disk()));
        survey.update(scan.swept().disk(), disk.at(own.takeExpired(disk.usage())));
      }
    }
  }

  /**
   * Goes on from the usages that a plan leaves, to the oldest files. Returns the usages left then.
   */
  public Map<String, DiskUsage> takeOldestFiles(Map<String, DiskUsage> planned) {
    Map<String, DiskUsage> left = new HashMap<>(planned);
    Map<String, List<FileSurvey>> byDisk = new LinkedHashMap<>();
    files.values().forEach(own -> own.noteDeadlinesOf(requireNonNull(survey).sandboxes()));
    files.forEach(
        (scan, own) ->
            byDisk.computeIfAbsent(scan.swept().disk(), any -> new ArrayList<>()).add(own));
    byDisk.forEach(
        (name, roots) -> {
          Disk disk = requireNonNull(requireNonNull(survey).disks().get(name));
          Disk before = disk.at(left.getOrDefault(name, disk.usage()));
          Disk after = new FilePressure(survey.observer().node(), roots, before).relieve();
          left.put(name, after.usage());
          survey.update(name, after.at(disk.usage()));
        });
    return left;
  }

  /** Returns the totals of a root's files. */
  public List<Result> fileRows(@Nullable RootScan scan) {
    FileSurvey own = files.get(scan);
    return own == null ? List.of() : own.rows();
  }

  public List<Part> parts() {
    return parts;
  }

  /** Returns null if there is nothing to survey, or the keep rules could not be looked up. */
  public @Nullable Survey survey() {
    return survey;
  }

  public Duration took() {
    return Duration.ofNanos(System.nanoTime() - startNanos);
  }
}
