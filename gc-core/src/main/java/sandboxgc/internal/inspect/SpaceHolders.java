package sandboxgc.internal.inspect;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.Objects.requireNonNullElseGet;

import java.util.Comparator;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.SpaceReport;
import sandboxgc.internal.model.Sizes;
import sandboxgc.internal.model.Words;
import sandboxgc.internal.observe.Node;
import sandboxgc.internal.observe.WholeWalks;

/** Says in one sentence what uses the space that a sweep could not free, as {@code du} would. */
final class SpaceHolders {
  private static final int MOST_NAMED = 3;
  // A daemon does this at every round for as long as the disk is too full.
  private static final long MOST_NANOS = 10_000_000_000L;

  private SpaceHolders() {}

  static String describe(Node node, RootSweep sweep, @Nullable WholeWalks walks) {
    long start = System.nanoTime();
    SpaceSurvey survey =
        new SpaceSurvey(
            node,
            sweep.managed().options(),
            requireNonNullElseGet(walks, WholeWalks::new),
            () -> System.nanoTime() - start > MOST_NANOS);
    survey.add(sweep);
    SpaceReport space = survey.report();
    SpaceReport.Filesystem filesystem = space.filesystems().get(0);
    boolean byInodes =
        requireNonNullElse(filesystem.disk().inodes(), 0.0)
            > requireNonNullElse(filesystem.disk().blocks(), 0.0);
    List<SpaceReport.Sandbox> staying =
        space.sandboxes().stream()
            .filter(row -> row.verdict().outcome().stays())
            .map(survey::afterPurge)
            .sorted(
                Comparator.comparingLong(
                    row -> -requireNonNullElse(byInodes ? row.entries() : row.bytes(), 0L)))
            .toList();
    Map<Reason, Integer> reasons = new EnumMap<>(Reason.class);
    staying.forEach(row -> reasons.merge(requireNonNull(row.verdict().reason()), 1, Integer::sum));

    StringJoiner held =
        new StringJoiner("; ", "the rest is used by ", "")
            .setEmptyValue("nothing was found that uses the rest");
    if (!staying.isEmpty()) {
      StringJoiner counts = new StringJoiner(", ");
      reasons.forEach((reason, count) -> counts.add(count + " " + reason));
      held.add(
          Words.count(staying.size(), "sandbox", "sandboxes")
              + " ("
              + counts
              + "): "
              + first(staying, row -> sandbox(row, sweep.path(), byInodes)));
    }
    addFiles(held, SpaceSurvey.DELETED_FILES, filesystem.deletedFiles(), byInodes);
    addFiles(held, SpaceSurvey.LOOP_DEVICES, filesystem.loopImages(), byInodes);
    Long other = filesystem.otherBytes();
    boolean known = other != null && !byInodes && space.problems().isEmpty();
    if (!known || !isZero(other)) {
      held.add("files outside the sandboxes" + (known ? " (" + size(other) + ")" : ""));
    }
    return held.toString();
  }

  private static boolean isZero(@Nullable Long bytes) {
    return bytes != null && bytes == 0;
  }

  private static String sandbox(SpaceReport.Sandbox row, BytePath root, boolean byInodes) {
    Long entries = row.entries();
    return row.verdict().path().relativeTo(root)
        + " ("
        + (byInodes && entries != null
            ? Words.count(entries, "entry", "entries")
            : size(row.bytes()))
        + (row.owner() == null ? "" : ", " + row.owner())
        + ", "
        + row.verdict().reason()
        + ")";
  }

  private static void addFiles(
      StringJoiner held, String kind, @Nullable List<SpaceReport.HeldFile> all, boolean byInodes) {
    List<SpaceReport.HeldFile> files =
        all == null
            ? List.of()
            : all.stream().filter(file -> byInodes || !isZero(file.bytes())).toList();
    if (!files.isEmpty()) {
      held.add(
          kind
              + ": "
              + first(
                  files,
                  file -> file.path() + " (" + size(file.bytes()) + ", " + file.holder() + ")"));
    }
  }

  private static <T> String first(List<T> all, Function<T, String> text) {
    return all.stream().limit(MOST_NAMED).map(text).collect(Collectors.joining(", "))
        + (all.size() > MOST_NAMED ? ", ..." : "");
  }

  private static String size(@Nullable Long bytes) {
    return bytes == null ? "size unknown" : Sizes.format(bytes);
  }
}
