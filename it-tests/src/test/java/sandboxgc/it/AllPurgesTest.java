package sandboxgc.it;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Run;

/**
 * The combination test for purges: two tables of random files and limits on one disk. What must
 * stay is worked out as the manual reads.
 */
class AllPurgesTest {
  private static final int PAGE = 4096;
  private static final int MIN_AGE = 4;
  private static final int SPARE_PAGES = 100;

  @RegisterExtension final Rig rig = Rig.warm();

  /** Its pages are -1 if it is an empty directory. */
  private record Entry(String table, int hours, int pages, boolean isLinked) {
    String name() {
      return table + "/" + hours;
    }

    long files() {
      return pages < 0 ? 0 : 1;
    }

    long size() {
      return (long) Math.max(0, pages) * PAGE / (isLinked ? 2 : 1);
    }

    long inodes() {
      return isLinked ? 0 : 1;
    }

    long blocks() {
      return isLinked ? 0 : Math.max(0, pages);
    }
  }

  private final List<Entry> left = new ArrayList<>();

  static IntStream seeds() {
    return IntStream.rangeClosed(1, 60);
  }

  @ParameterizedTest
  @MethodSource("seeds")
  void theOldestGoThatEaseEachShortageAsTheDryRunSaid(int seed) throws Exception {
    Random random = new Random(seed * 7919L);
    // Each is met by a few entries, or by far from all.
    int missingPages = List.of(0, 5, 20, 10_000).get(random.nextInt(4));
    int missingInodes = List.of(0, 3, 12, 3000).get(random.nextInt(4));
    // A tmpfs counts each link as an inode.
    List<Entry> all = plant(random, missingInodes == 0);
    fill(missingPages, missingInodes);
    left.addAll(all);
    StringBuilder config = new StringBuilder();
    for (String table : List.of("a", "b")) {
      config.append(
          """
          [[root]]
          path = "%s"
          match = "%s"
          unit = "file"
          trust-mtime = true
          min-age = "%dh"
          high = 0.5
          low = 0.5
          """
              .formatted(rig.path("disk/work"), table, MIN_AGE));
      config.append(limit(random, table));
    }
    List<Entry> gone = all.stream().filter(entry -> !left.contains(entry)).toList();
    relieve(missingPages - sum(gone, Entry::blocks), Entry::blocks);
    gone = all.stream().filter(entry -> !left.contains(entry)).toList();
    relieve(missingInodes - sum(gone, Entry::inodes), Entry::inodes);
    Path file = rig.file("gc.toml", config.toString());

    Run plan = rig.gc("sweep", "--json", "--config", file, "--dry-run");
    Run run = rig.gc("sweep", "--json", "--config", file);

    assertThat(all.stream().filter(entry -> Files.exists(rig.path("disk/work/" + entry.name()))))
        .as("%s%d pages and %d inodes are missing", config, missingPages, missingInodes)
        .containsExactlyElementsOf(left);
    assertThat(plan.rows("sandboxes").stream().map(row -> row.get("entries")).toList())
        .isEqualTo(run.rows("sandboxes").stream().map(row -> row.get("entries")).toList());
  }

  /** Returns the entries, the oldest first. */
  private List<Entry> plant(Random random, boolean mayLink) throws Exception {
    rig.tmpfs("disk", "size=1g,nr_inodes=1m");
    rig.dir("disk/work/a");
    rig.dir("disk/work/b");
    List<Entry> all = new ArrayList<>();
    for (int hours = 24; hours > 0; hours--) {
      int pages = random.nextInt(6) - 1;
      Entry entry =
          new Entry(
              random.nextBoolean() ? "a" : "b",
              hours,
              pages,
              mayLink && pages >= 0 && random.nextInt(5) == 0);
      Path path = rig.path("disk/work/" + entry.name());
      rig.age(
          pages < 0 ? Files.createDirectory(path) : Files.write(path, new byte[pages * PAGE]),
          Duration.ofHours(hours).plusMinutes(1));
      if (entry.isLinked) {
        Files.createLink(rig.path("disk/link" + hours), path);
      }
      all.add(entry);
    }
    return all;
  }

  /** Fills the disk to so much above a half. */
  private void fill(int missingPages, int missingInodes) throws Exception {
    rig.sh(
        """
        cd disk; mkdir other; fallocate -l %d other/blob; seq -f other/%%.0f %d | xargs touch
        set -- $(stat -f -c '%%b %%f %%c %%d' .)
        mount -n -o remount,nr_blocks=$((($1 - $2 - %d) * 2)),nr_inodes=$((($3 - $4 - %d) * 2)) .
        """
            .formatted(
                (2L * missingPages + SPARE_PAGES) * PAGE,
                2 * missingInodes + 50,
                missingPages,
                missingInodes));
  }

  /** Chooses a table's limits, and takes what they ask for. Returns their lines. */
  private String limit(Random random, String table) {
    StringBuilder lines = new StringBuilder();
    if (random.nextBoolean()) {
      lines.append("older-than = '20h'\n");
      left.removeIf(entry -> entry.table.equals(table) && entry.hours >= 20);
    }
    if (random.nextInt(3) == 0) {
      lines.append("max-count = 6\n");
      meet(6, entry -> entry.table.equals(table) ? entry.files() : 0);
    }
    if (random.nextInt(3) == 0) {
      lines.append("max-size = '40K'\n");
      meet(40 << 10, entry -> entry.table.equals(table) ? entry.size() : 0);
    }
    return lines.toString();
  }

  private void meet(long budget, ToLongFunction<Entry> measure) {
    takeOldest(sum(left, measure) - budget, measure);
  }

  private void relieve(long missing, ToLongFunction<Entry> measure) {
    if (100 * sum(settled(), measure) >= missing) {
      takeOldest(missing, measure);
    }
  }

  private void takeOldest(long amount, ToLongFunction<Entry> measure) {
    long taken = 0;
    for (Entry entry : settled()) {
      if (taken < amount && measure.applyAsLong(entry) > 0) {
        taken += measure.applyAsLong(entry);
        left.remove(entry);
      }
    }
  }

  private List<Entry> settled() {
    return left.stream().filter(entry -> entry.hours >= MIN_AGE).toList();
  }

  private static long sum(List<Entry> entries, ToLongFunction<Entry> measure) {
    return entries.stream().mapToLong(measure).sum();
  }
}
