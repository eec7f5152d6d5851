package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import sandboxgc.Action;
import sandboxgc.BytePath;
import sandboxgc.Motive;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.internal.decide.FileLoad;
import sandboxgc.internal.decide.SweptRoot;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RecordedRoot;
import sandboxgc.internal.roots.RootPosition;

/**
 * The configured roots, or their parts, that a sweep leaves out. It deletes nothing in them, but on
 * a full disk it counts their garbage as freed, so that it takes nothing young where that garbage
 * would do.
 */
final class OtherRoots {
  private final Node node;
  private final List<ManagedRoot> swept;
  private final Request request;
  private final Map<String, SweptRoot.Garbage> byDisk = new HashMap<>();

  /** A deletion in one of these makes it young. */
  private final Set<Location> aboveSandboxes = new HashSet<>();

  OtherRoots(Node node, List<RootCheck.Checked> swept, Request request) {
    this.node = node;
    this.swept = swept.stream().map(RootCheck.Checked::root).toList();
    this.request = request;
  }

  /** Takes one of all the scans of the sweep. */
  RootScan withTheirGarbage(RootScan scan, List<RootScan> all) {
    return scan.swept().isUnderPressure()
        ? scan.with(
            byDisk.computeIfAbsent(scan.swept().disk(), any -> beside(scan, all)),
            request.goal().now())
        : scan;
  }

  private SweptRoot.Garbage beside(RootScan scan, List<RootScan> scans) {
    MountTable table = node.watchdog().host().mountTable();
    scans.stream()
        .map(RootScan::discovery)
        .filter(Objects::nonNull)
        .flatMap(listing -> listing.found().keySet().stream())
        .map(BytePath::parent)
        .distinct()
        .flatMap(Ancestors::andSelf)
        .forEach(directory -> aboveSandboxes.add(table.locate(directory)));
    String device = table.shownAt(scan.root().path()).device();
    List<Location> places = swept.stream().map(root -> table.shownAt(root.path())).toList();
    // A root in a dry run frees nothing, unless that is the dry run of this whole command.
    boolean allAreDry = swept.stream().allMatch(OtherRoots::isDry);
    List<ManagedRoot> others =
        Stream.concat(
                node.keep().roots().stream()
                    .filter(
                        root -> places.stream().noneMatch(table.shownAt(root.path())::isWithin)),
                node.keep().unsweptRoots().stream())
            .filter(root -> !isDry(root) || (allAreDry && (isTrial() || !isDryByItsTable(root))))
            .filter(root -> table.shownAt(root.path()).device().equals(device))
            .toList();
    // What is freed under any quota is freed on the whole filesystem too. A bind may show a quota.
    String own = scan.swept().disk();
    boolean isWhole =
        own.equals(device)
            && table.visibleAt(scan.root().path()).row().source().path().equals(BytePath.ROOT);
    Map<BytePath, FileLoad> garbage = garbageOf(others, disk -> isWhole || own.equals(disk), table);
    FileLoad all = garbage.values().stream().reduce(FileLoad.NONE, FileLoad::plus);
    return new SweptRoot.Garbage(all.blocks(), all.inodes(), List.copyOf(garbage.keySet()));
  }

  private static boolean isDry(ManagedRoot root) {
    Options own = root.given().options();
    return own != null && own.dryRun();
  }

  /** The flag {@code --dry-run} sets the option of every root, but not what the file records. */
  private boolean isDryByItsTable(ManagedRoot root) {
    return node.keep().configured().roots().stream()
        .anyMatch(table -> table.path().equals(root.path()) && table.isDryRun());
  }

  /** A file that sets dry-run everywhere shows what the same file would do without it. */
  private boolean isTrial() {
    return swept.stream().allMatch(this::isDryByItsTable)
        && node.keep().configured().roots().stream().allMatch(RecordedRoot::isDryRun);
  }

  private static boolean isGarbage(Result row) {
    return row.outcome() == Outcome.WOULD_REMOVE
        && row.action() == Action.DELETE
        && (row.motive() != Motive.PRESSURE || AsideDirectory.isLocation(row.path()));
  }

  /** Returns what the dry run of each root on some disks frees, beyond what this sweep takes. */
  private Map<BytePath, FileLoad> garbageOf(
      List<ManagedRoot> roots, Predicate<String> disks, MountTable table) {
    RootSurvey all =
        new RootSurvey(
            node,
            new RootCheck(node)
                .check(roots).stream().map(root -> root.dryRun().countingBytes(true)).toList(),
            Request.toShow(node, request.options()),
            List.of(),
            (scan, any) -> scan);
    Survey survey = all.survey();
    Map<BytePath, FileLoad> garbage = new ConcurrentSkipListMap<>();
    if (survey == null) {
      return garbage;
    }
    all.takeExpiredFiles(
        root ->
            FileSurvey.Taker.counting(
                (file, freed) -> {
                  if (!isSwept(file, true, table)) {
                    garbage.merge(root.path(), freed, FileLoad::plus);
                  }
                }));
    Collection<Result> rows = survey.foresee(survey.plan()).values();
    for (RootScan scan : survey.observer().roots()) {
      if (!disks.test(scan.swept().disk())) {
        garbage.remove(scan.root().path());
      }
    }
    for (Result row : rows) {
      boolean needsMatch =
          row.motive() != Motive.DEADLINE
              && row.motive() != Motive.LEFTOVER
              && !AsideDirectory.isLocation(row.path());
      if (isGarbage(row) && !isSwept(row.path(), needsMatch, table)) {
        FileLoad freed =
            new FileLoad(
                0, 0, requireNonNullElse(row.entries(), 0L), requireNonNullElse(row.bytes(), 0L));
        survey.observer().roots().stream()
            .filter(
                scan ->
                    row.path().startsWith(scan.root().path()) && disks.test(scan.swept().disk()))
            .findFirst()
            .ifPresent(scan -> garbage.merge(scan.root().path(), freed, FileLoad::plus));
      }
    }
    return garbage;
  }

  /**
   * What this sweep takes itself must not count twice. Its match may be narrower than the file's.
   */
  private boolean isSwept(BytePath path, boolean needsMatch, MountTable table) {
    Location place = table.locate(path);
    for (ManagedRoot root : swept) {
      Location top = table.shownAt(root.path());
      if (top.isWithin(place)
          || aboveSandboxes.contains(place)
          || (place.isWithin(top)
              && (!needsMatch
                  || RootPosition.of(root)
                      .along(place.path().relativeTo(top.path()))
                      .isChosen()))) {
        return true;
      }
    }
    return false;
  }
}
