package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;
import static java.util.stream.Collectors.toSet;

import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.SpaceReport;
import sandboxgc.internal.decide.Sandbox;
import sandboxgc.internal.host.FileTally;
import sandboxgc.internal.host.Owner;

/** The {@link SpaceReport}, as a {@link SpaceSurvey} has found it. */
record Space(
    Instant at,
    List<Space.Row> rows,
    List<Sandbox> loose,
    List<Filesystem> filesystems,
    List<String> problems)
    implements SpaceReport {
  /**
   * A sandbox, with what is needed to add up a choice of them.
   *
   * @param purgedBytes what a purge of files frees in a directory that itself stays
   * @param around the other sandboxes whose tallies include this one's
   */
  record Row(Sandbox sandbox, @Nullable FileTally tally, long purgedBytes, List<BytePath> around) {}

  static boolean isFreedNow(Sandbox sandbox) {
    return sandbox.verdict().outcome() == Outcome.WOULD_REMOVE && !sandbox.wouldBeSetAside();
  }

  static boolean isFreedAfterGrace(Sandbox sandbox) {
    return sandbox.wouldBeSetAside()
        || (sandbox.setAsideFrom() != null && sandbox.verdict().reason() == Reason.SCHEDULED);
  }

  @Override
  public List<Sandbox> sandboxes() {
    return rows.stream().map(Row::sandbox).toList();
  }

  @Override
  public List<Owner> owners() {
    Map<Long, List<Sandbox>> byUser =
        sandboxes().stream()
            .filter(sandbox -> sandbox.uid() != null)
            .collect(groupingBy(Sandbox::uid, TreeMap::new, toList()));
    return byUser.values().stream()
        .map(Space::total)
        .sorted(Comparator.comparingLong(Owner::bytes).reversed())
        .toList();
  }

  private static Owner total(List<Sandbox> ofOneUser) {
    return new Owner(
        requireNonNull(ofOneUser.get(0).uid()),
        requireNonNull(ofOneUser.get(0).owner()),
        ofOneUser.size(),
        ofOneUser.stream().mapToLong(each -> requireNonNullElse(each.bytes(), 0L)).sum(),
        ofOneUser.stream().mapToLong(each -> requireNonNullElse(each.entries(), 0L)).sum());
  }

  @Override
  public long reclaimableBytes() {
    return freedBy(rows, Space::isFreedNow);
  }

  static long freedBy(List<Row> rows, Predicate<Sandbox> isDeleted) {
    List<Row> deleted = rows.stream().filter(row -> isDeleted.test(row.sandbox())).toList();
    Set<BytePath> paths =
        deleted.stream().map(row -> row.sandbox().verdict().path()).collect(toSet());
    List<FileTally> tallies =
        deleted.stream()
            .filter(row -> row.around().stream().noneMatch(paths::contains))
            .map(Row::tally)
            .filter(Objects::nonNull)
            .toList();
    return FileTally.sum(tallies).freeableBytes() + rows.stream().mapToLong(Row::purgedBytes).sum();
  }

  @Override
  public SpaceReport only(Predicate<Sandbox> wanted) {
    return new Space(
        at,
        rows.stream().filter(row -> wanted.test(row.sandbox())).toList(),
        loose.stream().filter(wanted).toList(),
        filesystems,
        problems);
  }
}
