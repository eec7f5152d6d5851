package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Reason;
import sandboxgc.Result;
import sandboxgc.RootReport;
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
  record Row(
      Result verdict,
      @Nullable FileTally tally,
      @Nullable Long bytes,
      @Nullable Long uid,
      @Nullable String owner,
      @Nullable Instant due,
      boolean wouldBeSetAside,
      @Nullable BytePath setAsideFrom,
      long purgedBytes)
      implements Sandbox {
    boolean comesFreeNow() {
      return verdict.outcome() == Outcome.WOULD_REMOVE && !wouldBeSetAside;
    }

    boolean waitsOnlyForGrace() {
      return wouldBeSetAside || (setAsideFrom != null && verdict.reason() == Reason.SCHEDULED);
    }

    @Override
    public @Nullable Long entries() {
      return tally == null ? null : tally.entries();
    }
  }

  record Loose(Result verdict, SizedEntry entry, String owner) implements Sandbox {
    @Override
    public Long bytes() {
      return entry.bytes();
    }

    @Override
    public Long entries() {
      return entry.entries();
    }

    @Override
    public Long uid() {
      return entry.uid();
    }

    @Override
    public @Nullable Instant due() {
      return null;
    }

    @Override
    public boolean wouldBeSetAside() {
      return false;
    }

    @Override
    public @Nullable BytePath setAsideFrom() {
      return null;
    }
  }

  record OnDisk(
      List<BytePath> roots,
      RootReport.Disk disk,
      long sandboxBytes,
      long reclaimableBytes,
      long setAsideBytes,
      @Nullable List<HeldFile> deletedFiles,
      @Nullable List<HeldFile> loopImages)
      implements Filesystem {
    /** Where blocks are shared, as by reflinks, the files can add up to more than is in use. */
    @Override
    public @Nullable Long otherBytes() {
      long rest =
          disk.usedBytes()
              - sandboxBytes
              - Stream.of(deletedFiles, loopImages)
                  .filter(Objects::nonNull)
                  .flatMap(List::stream)
                  .filter(file -> !file.inSandbox())
                  .mapToLong(file -> requireNonNullElse(file.bytes(), 0L))
                  .sum();
      return disk.blocks() == null || rest < 0 ? null : rest;
    }
  }

  private record Total(long uid, String name, int sandboxes, long bytes, long entries)
      implements Owner {
    Total plus(Total other) {
      return new Total(
          uid, name, sandboxes + other.sandboxes, bytes + other.bytes, entries + other.entries);
    }
  }

  @Override
  public List<Sandbox> sandboxes() {
    return Collections.unmodifiableList(rows);
  }

  @Override
  public List<Owner> owners() {
    Map<Long, Total> totals = new TreeMap<>();
    for (Row row : rows) {
      Long uid = row.uid();
      if (uid != null) {
        totals.merge(
            uid,
            new Total(
                uid,
                requireNonNull(row.owner()),
                1,
                requireNonNullElse(row.bytes(), 0L),
                requireNonNullElse(row.entries(), 0L)),
            Total::plus);
      }
    }
    List<Owner> owners = new ArrayList<>(totals.values());
    owners.sort(Comparator.comparingLong(Owner::bytes).reversed());
    return Collections.unmodifiableList(owners);
  }

  @Override
  public long reclaimableBytes() {
    return freedBy(rows, Row::comesFreeNow);
  }

  static long freedBy(List<Row> rows, Predicate<Row> goes) {
    return FileTally.sum(
                rows.stream().filter(goes).map(Row::tally).filter(Objects::nonNull).toList())
            .freeableBytes()
        + rows.stream().mapToLong(Row::purgedBytes).sum();
  }

  @Override
  public SpaceReport only(Predicate<Sandbox> wanted) {
    return new Space(
        at,
        rows.stream().filter(wanted).toList(),
        loose.stream().filter(wanted).toList(),
        filesystems,
        problems);
  }
}
