package sandboxgc.internal.service;

import static java.util.Objects.requireNonNull;

import java.io.UncheckedIOException;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.Event;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.RefusedException;
import sandboxgc.Result;
import sandboxgc.SetAside;
import sandboxgc.internal.decide.Decision;
import sandboxgc.internal.execute.Restoring;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Fingerprint;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.DeadlineRow;
import sandboxgc.internal.ledger.DeadlineTable;
import sandboxgc.internal.ledger.Ledger;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.observe.KeepSources;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.Pins;
import sandboxgc.internal.observe.SetAsideFinder;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.watchdog.StepResult;

/** Brings back the latest sandbox that was set aside from a path, with all its trees. */
final class Restorer {
  /** What is set aside in one directory: the latest from each path, and all by mark and stamp. */
  private record Listing(
      Map<BytePath, SetAside> latest, Map<String, Map<BytePath, List<SetAside>>> byMark) {}

  private final Node node;
  private final Options options;
  private final BindAliases aliases;
  private final Map<BytePath, Listing> listings = new ConcurrentHashMap<>();
  private final Map<BytePath, Result> rows = new ConcurrentHashMap<>();

  /** For each path that was named, the paths of all the trees of its sandbox. */
  private final Map<BytePath, List<BytePath>> members = new ConcurrentHashMap<>();

  Restorer(Node node, Options options) {
    this.node = node;
    this.options = options;
    aliases = new BindAliases(node.watchdog().host().mountTable());
  }

  /** Returns a row for each resolved path, followed by those of its companions. */
  List<Result> restore(List<BytePath> paths) {
    StepResult<KeepSources> sources =
        node.keep().lookUp(paths.stream().map(BytePath::parent).distinct().toList(), options);
    List<StepResult<Boolean>> steps =
        node.watchdog()
            .workers(options)
            .map(paths, (path, heartbeat) -> restore(path, sources, heartbeat), 1, () -> {});
    Map<BytePath, Result> inOrder = new LinkedHashMap<>();
    for (int i = 0; i < paths.size(); i++) {
      BytePath path = paths.get(i);
      if (steps.get(i) instanceof StepResult.Stopped<Boolean> stopped) {
        rows.putIfAbsent(path, stopped.verdict().on(path));
      }
      Stream.concat(Stream.of(path), members.getOrDefault(path, List.of()).stream())
          .filter(rows::containsKey)
          .forEach(each -> inOrder.putIfAbsent(each, rows.get(each)));
    }
    return List.copyOf(inOrder.values());
  }

  /**
   * No tree moves unless all can. The tree that was named moves last, so after a kill or an error
   * the same command finds the rest. Returns whether the moves were tried.
   */
  private boolean restore(BytePath path, StepResult<KeepSources> sources, Heartbeat heartbeat)
      throws SystemException {
    if (rows.containsKey(path)) {
      return false;
    }
    Listing listing = listingOf(path.parent(), heartbeat);
    SetAside named = listing.latest().get(path);
    if (named == null) {
      rows.put(path, Verdict.of(Outcome.ABSENT, whyNothingIsSetAside(path, heartbeat)).on(path));
      return false;
    }
    List<SetAside> trees = treesOf(named, listing);
    trees.sort(
        Comparator.<SetAside, Boolean>comparing(named::equals).thenComparing(SetAside::path));
    members.put(path, trees.stream().map(SetAside::path).toList());
    try (Restoring restoring = new Restoring(node.watchdog().host(), heartbeat)) {
      for (SetAside tree : trees) {
        Verdict obstacle;
        try {
          obstacle = restoring.hold(tree);
        } catch (SystemException failure) {
          if (!failure.errno().isMissing()
              || node.files().statusIfPresent(named.location()) != null) {
            throw failure;
          }
          rows.put(
              path, Verdict.of(Outcome.ABSENT, "it has just been deleted or restored").on(path));
          return false;
        }
        if (obstacle != null) {
          rows.put(path, new Decision.Keep(tree.path(), obstacle).on(path).on(path));
          return false;
        }
      }
      for (SetAside tree : trees) {
        String deadlines =
            heartbeat.excused(() -> cancel(entries -> oldDeadlines(entries, tree, heartbeat)));
        List<RootPosition> positions =
            sources instanceof StepResult.Done<KeepSources> done
                ? done.value().roots().positionsOf(tree.path())
                : List.of();
        String volumes = heartbeat.excused(() -> unmountedVolumes(tree));
        Verdict verdict = restoring.restore(tree, positions);
        boolean isBack = verdict.outcome() == Outcome.RESTORED;
        // A signal takes effect at the next wait, so the row comes first.
        rows.put(
            tree.path(), (isBack ? verdict.and(volumes).and(deadlines) : verdict).on(tree.path()));
        if (isBack) {
          // Only now, or a tree that stays would have nothing to end its grace.
          heartbeat.excused(
              () -> cancel(entries -> Stream.ofNullable(entries.get(tree.location()))));
        }
      }
    }
    return true;
  }

  /**
   * After a kill between two moves, a later run sets the rest aside under another stamp. Such parts
   * have different names, and were there at the same time.
   */
  private List<SetAside> treesOf(SetAside named, Listing listing) throws SystemException {
    List<SetAside> trees = new ArrayList<>();
    for (List<SetAside> part :
        requireNonNull(listing.byMark().get(AsideDirectory.markOf(named.location()))).values()) {
      if (part.contains(named)) {
        trees.addAll(part);
      } else if (part.stream().noneMatch(tree -> tree.path().equals(named.path()))) {
        for (SetAside tree : part) {
          if (tree.equals(listing.latest().get(tree.path()))
              && wasBornBy(tree, named.at())
              && wasBornBy(named, tree.at())
              && node.files().statusIfPresent(tree.path()) == null) {
            trees.add(tree);
          }
        }
      }
    }
    return trees;
  }

  private boolean wasBornBy(SetAside tree, Instant time) throws SystemException {
    FileStatus status = node.files().statusIfPresent(tree.location());
    Instant born = status == null ? null : status.born();
    return born != null && born.isBefore(time);
  }

  /** Returns a sentence on what was unmounted when the tree was set aside, or "". */
  private String unmountedVolumes(SetAside tree) {
    Event last;
    try {
      Ledger ledger = node.ledgers().existing();
      last = ledger == null ? null : ledger.history().last(tree.path());
    } catch (UncheckedIOException | RefusedException unreadable) {
      return "its volumes, if it had any, stay unmounted";
    }
    if (last == null || last.result().outcome() != Outcome.SET_ASIDE) {
      return "";
    }
    StringJoiner targets = new StringJoiner(", ", "not mounted again: ", "").setEmptyValue("");
    last.result().unmounts().stream()
        .map(unmount -> unmount.target().toString())
        .distinct()
        .sorted()
        .forEach(targets::add);
    return targets.toString();
  }

  private Listing listingOf(BytePath directory, Heartbeat heartbeat) throws SystemException {
    Listing listing = listings.get(directory);
    if (listing == null) {
      List<SetAside> all =
          new SetAsideFinder(node, options)
              .in(directory, empty -> AsideDirectory.removeIfEmpty(node.files(), empty), heartbeat);
      listing =
          new Listing(
              all.stream()
                  .collect(
                      Collectors.toMap(
                          SetAside::path,
                          tree -> tree,
                          BinaryOperator.maxBy(Comparator.comparing(SetAside::at)))),
              all.stream()
                  .collect(
                      Collectors.groupingBy(
                          tree -> AsideDirectory.markOf(tree.location()),
                          Collectors.groupingBy(tree -> AsideDirectory.stampOf(tree.location())))));
      listings.put(directory, listing);
    }
    return listing;
  }

  /** Returns a sentence on the deadlines that could not be cancelled, or "". */
  private String cancel(Function<DeadlineTable, Stream<DeadlineRow>> deadlines) {
    try {
      Ledger ledger = node.ledgers().existing();
      List<DeadlineRow> old =
          ledger == null
              ? List.of()
              : deadlines
                  .apply(ledger.entries())
                  .flatMap(one -> ledger.entries().withTwins(one).stream())
                  .toList();
      if (ledger != null && !old.isEmpty()) {
        ledger.evenOnAFullDisk(
            () -> {
              old.forEach(ledger.entries()::remove);
              return old;
            });
      }
      return "";
    } catch (UncheckedIOException | RefusedException failure) {
      return "an earlier deadline may take it again: " + failure.getMessage();
    }
  }

  /**
   * A deadline outlasts the setting aside if it was set by another path, or its collector was
   * killed or could not write. It would take the restored tree again.
   */
  private Stream<DeadlineRow> oldDeadlines(
      DeadlineTable entries, SetAside tree, Heartbeat heartbeat) {
    return aliases.pathsOf(tree.path()).stream()
        .flatMap(
            path ->
                entries.around(path).stream()
                    .filter(entry -> entry.path().startsWith(path))
                    .filter(entry -> entry.scheduled().toEpochMilli() <= tree.at().toEpochMilli())
                    .filter(
                        entry ->
                            !protectsAnother(
                                entry,
                                tree.location().resolve(entry.path().relativeTo(path)),
                                heartbeat)));
  }

  /** A directory that has been moved away stays until its deadline, under its old path. */
  private boolean protectsAnother(DeadlineRow entry, BytePath setAside, Heartbeat heartbeat) {
    try {
      Fingerprint file = Pins.identify(node.files(), setAside, heartbeat);
      return entry.due().isAfter(node.clock().instant())
          && (file == null || !entry.fingerprint().mayMatch(file));
    } catch (SystemException unknown) {
      return false;
    }
  }

  private String whyNothingIsSetAside(BytePath path, Heartbeat heartbeat) throws SystemException {
    try {
      for (BytePath above = path.parent(); !above.equals(BytePath.ROOT); above = above.parent()) {
        SetAside whole = listingOf(above.parent(), heartbeat).latest().get(above);
        if (whole != null
            && node.files().statusIfPresent(whole.location().resolve(path.relativeTo(above)))
                != null) {
          return "it was set aside with " + above + "; restore that";
        }
      }
    } catch (SystemException failure) {
      if (!failure.errno().isDenied()) {
        throw failure;
      }
    }
    return "nothing is set aside from this path";
  }
}
