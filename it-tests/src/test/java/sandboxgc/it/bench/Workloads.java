package sandboxgc.it.bench;

import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import sandboxgc.it.bench.Site.Filesystem;
import sandboxgc.it.rig.Installation;

/** Every workload, by name. */
final class Workloads {
  private static final String UNMOUNT =
      "findmnt -rn -o TARGET | grep \"^$WORK/\" | sort -r | xargs umount; ";

  private static final Contender OURS = ours("");
  private static final Contender RM = Contender.removing("`rm -rf`", "xargs -0 rm -rf <\"$LIST\"");
  private static final Contender XARGS =
      Contender.removing("`xargs -P2 rm -rf`", "xargs -0 -P2 -n100 rm -rf <\"$LIST\"");
  private static final Contender EMPTY_JVM =
      Contender.keeping(
          "an empty JVM", "exec java -cp '" + classes() + "' " + Empty.class.getName());
  private static final Contender SWEEP =
      Contender.keeping(
          "`sandbox-gc sweep`",
          "exec \"$GC\" sweep --quiet --partial-view --older-than 7d \"$WORK\"");

  private static final Contender SWEEP_ALL =
      Contender.removing(
          "`sandbox-gc sweep`",
          "exec \"$GC\" sweep --quiet --partial-view --older-than 0s \"$WORK\"");

  private final double scale;

  Workloads(double scale) {
    this.scale = scale;
  }

  Map<String, List<Trial>> byName() {
    Map<String, List<Trial>> all = new LinkedHashMap<>();
    all.put(
        "sandboxes",
        List.of(sandboxes(scaled(10_000), RM.withTarget(0.6), XARGS.withTarget(1.15))));
    all.put("mounts", List.of(mounted(scaled(5_000))));
    all.put("large", List.of(large(scaled(10_000))));
    all.put("flat", List.of(flat(scaled(1_000_000))));
    all.put("purge", List.of(purge(scaled(1_000))));
    all.put("small", List.of(small()));
    all.put("standalone", List.of(standalone()));
    all.put("pressure", List.of(underPressure(scaled(2_000))));
    all.put("run", List.of(wrapped()));
    all.put("deep", List.of(deep(scaled(100_000))));
    all.put("mount-series", series(Workloads::manyMounts, 5_000, 15_000, 50_000));
    all.put("process-series", series(this::inACrowd, 1_000, 3_000, 10_000));
    all.put("ext4", List.of(sandboxes(scaled(2_000), RM, XARGS).on(Filesystem.EXT4)));
    all.put("xfs", List.of(sandboxes(scaled(2_000), RM, XARGS).on(Filesystem.XFS)));
    all.put(
        "cold",
        List.of(
            nested(1, scaled(300), 1_000, SWEEP_ALL, RM.withTarget(0.75))
                .on(Filesystem.COLD_EXT4)));
    all.put("share-one", List.of(onAShare(1, scaled(200), 100, "\"$WORK\"/*/*")));
    all.put("share-many", List.of(onAShare(scaled(200), 10, 10, "\"$WORK\"/*")));
    all.put("du", List.of(du(1, scaled(10_000)), du(scaled(5_000), 2)));
    all.put("idle", List.of(idle(scaled(2_000)), idle(scaled(20_000))));
    all.put("descriptors", List.of(besideDescriptors(scaled(500))));
    all.put(
        "cold-flat",
        List.of(nested(1, 3, scaled(20_000), OURS, RM.withTarget(0.8)).on(Filesystem.COLD_EXT4)));
    all.put("rate", List.of(rated(scaled(1_000))));
    all.put(
        "sweep",
        List.of(
            young(0),
            young(scaled(10_000)).remarking(Workloads::twiceAtMost),
            young(scaled(100_000)).remarking(Workloads::timesEmpty)));
    return all;
  }

  /**
   * Returns the measurements that are not the time of a whole process. Each gives rows of the
   * table.
   */
  Map<String, java.util.concurrent.Callable<List<String>>> probesByName() {
    Map<String, java.util.concurrent.Callable<List<String>>> all = new LinkedHashMap<>();
    all.put(
        "ledger",
        () -> List.of(LedgerLoad.idleDaemon(scaled(100_000), forest(scaled(100_000), 0, 0))));
    all.put("idle-daemon", () -> List.of(IdleDaemon.row(idle(scaled(2_000)))));
    all.put("socket", SocketLoad::rows);
    all.put("calls", () -> LedgerLoad.manyCalls(scaled(1_000)));
    all.put(
        "cgroup",
        () ->
            Stream.concat(
                    CgroupReadings.beside(10).stream(),
                    CgroupReadings.beside(scaled(2_000)).stream())
                .toList());
    return all;
  }

  List<String> names() {
    return Stream.of(byName().keySet(), probesByName().keySet(), Set.of(Growth.NAME))
        .flatMap(Set::stream)
        .toList();
  }

  private static String timesEmpty(double seconds, double empty) {
    return String.format("%.1f times the empty run", seconds / empty);
  }

  private static String twiceAtMost(double seconds, double empty) {
    return timesEmpty(seconds, empty) + ", at most 2: " + Results.verdict(seconds <= 2 * empty);
  }

  private static Trial sandboxes(int count, Contender rm, Contender xargs) {
    return Trial.of(
        String.format("%,d sandboxes of 100 files", count), forest(count, 100, 0), OURS, rm, xargs);
  }

  private static Trial mounted(int count) {
    return Trial.of(
        String.format("%,d sandboxes of 100 files, with %,d bind mounts", count, 2 * count),
        forest(count, 100, 2),
        OURS,
        afterUnmounting(RM).withTarget(0.7),
        afterUnmounting(XARGS).withTarget(1.1));
  }

  private static Trial large(int directories) {
    return Trial.of(
        String.format(
            "one sandbox of %,d files in %,d directories", 100 * directories, directories),
        site -> {
          Trees.directory(site.sandbox(0), 0);
          Trees.inParallel(
              directories, i -> Trees.directory(site.sandbox(0).resolve("d" + i), 100));
        },
        OURS,
        RM.withTarget(0.6));
  }

  private static Trial onAShare(int sandboxes, int directories, int files, String parts) {
    Contender xargs =
        Contender.removing(
            "`xargs -P16 rm -rf`",
            "ls -d " + parts + " | xargs -P16 -n5 rm -rf; rm -rf \"$WORK\"/*");
    return nested(sandboxes, directories, files, SWEEP_ALL, xargs.withTarget(0.6))
        .on(Filesystem.SHARE);
  }

  private static Trial du(int sandboxes, int directories) {
    return nested(
        sandboxes,
        directories,
        100,
        Contender.keeping(
            "`sandbox-gc du`", "exec \"$GC\" du --older-than 7d \"$WORK\" >/dev/null"),
        Contender.keeping("`du -s`", "exec du -s \"$WORK\"").withTarget(1));
  }

  private static Trial nested(
      int sandboxes, int directoriesEach, int filesEach, Contender... contenders) {
    return Trial.of(
        String.format(
            "%,d files in %s",
            sandboxes * directoriesEach * filesEach,
            sandboxes == 1 ? "one sandbox" : String.format("%,d sandboxes", sandboxes)),
        site -> {
          forest(sandboxes, 0, 0).generate(site);
          Trees.inParallel(
              sandboxes * directoriesEach,
              i -> Trees.directory(site.sandbox(i % sandboxes).resolve("d" + i), filesEach));
        },
        contenders);
  }

  /** A first sweep leaves its hints in a state directory that outlasts the runs. */
  private static Trial idle(int count) {
    String sweep = "\"$GC\" sweep --trust-mtime --older-than 7d " + IdleDaemon.FLAGS + " \"$WORK\"";
    return Trial.of(
        String.format("%,d old sandboxes of 100 files, one of them new", count),
        site -> {
          nested(count, 10, 10).work().generate(site);
          site.sh(
              "cd \"$WORK\"; find . -exec touch -d '30 days ago' {} +;"
                  + " for job in *; do echo \"$job/d$((${job#job-} + 5 * "
                  + count
                  + "))/f5\"; done | xargs touch -c");
          site.sh(sweep);
        },
        Contender.keeping("`sandbox-gc sweep`", "exec " + sweep),
        Contender.keeping(
                "`systemd-tmpfiles --clean`",
                "echo \"e $WORK - - - 60d\" | systemd-tmpfiles --clean -")
            .withTarget(0.7));
  }

  private static Trial besideDescriptors(int processes) {
    return Trial.of(
        String.format("one small sandbox beside %,d processes of 100 descriptors", processes),
        site -> {
          forest(1, 10, 0).generate(site);
          site.crowd(processes, 100);
        },
        OURS,
        // It exits with 1 when it finds nothing.
        Contender.keeping("`lsof +D`", "lsof -w +D \"$WORK\" || [ $? = 1 ]").withTarget(0.8));
  }

  private static Trial flat(int files) {
    return Trial.of(
        String.format("one flat directory of %,d files", files),
        forest(1, files, 0),
        OURS,
        RM.withTarget(0.8));
  }

  /** The directory that our match names stays, and rmdir shows that it is empty. */
  private static Trial purge(int directories) {
    return Trial.of(
        String.format("a purge of %,d directories of 1,000 files", directories),
        site -> {
          Path top = Trees.directory(site.sandbox(0), 0);
          Trees.inParallel(directories, i -> Trees.directory(top.resolve("d" + i), 1_000));
        },
        Contender.removing(
            "`sandbox-gc sweep --unit file`",
            "\"$GC\" sweep --quiet --partial-view --unit file --older-than 0s \"$WORK\" && rmdir \"$WORK\"/*"),
        Contender.removing(
                "`systemd-tmpfiles --clean`",
                "echo \"d $WORK - - - 1ms\" | systemd-tmpfiles --clean -")
            .withTarget(0.8),
        Contender.removing(
            "`find -delete`", "exec find \"$WORK\" -mindepth 1 -mmin -1440 -delete"));
  }

  private static Trial small() {
    return Trial.of(
        "one small sandbox with one mount", forest(1, 10, 1), OURS, EMPTY_JVM.withTarget(5));
  }

  /** The tarball is the one that {@code mvn -DskipTests package} has built. */
  private static Trial standalone() {
    Path tarballs = Installation.CHECKOUT.resolve("gc-cli/target/standalone");
    return Trial.of(
        "one small sandbox, with a configuration and a ledger, from the standalone tarball",
        site -> {
          forest(1, 10, 1).generate(site);
          site.sh(
              "mkdir own later; tar -xzf '"
                  + tarballs
                  + "'/*.tar.gz -C own --strip-components 1; own/lib/make-class-archive;"
                  + " printf '[[root]]\\npath = \"%s\"\\nolder-than = \"7d\"\\n' \"$WORK\" >gc.toml;"
                  + " own/bin/sandbox-gc schedule later --in 1d");
        },
        Contender.removing(
            "`sandbox-gc rm`",
            "exec own/bin/sandbox-gc rm --quiet --partial-view --config gc.toml -0 --from \"$LIST\""),
        EMPTY_JVM.withTarget(5));
  }

  /** Each deletes the sandbox whose newest file is the oldest, and then makes its name again. */
  private static Trial underPressure(int count) {
    String refill = "; [ $(ls \"$WORK\" | wc -l) -lt " + count + " ]; xargs -0 mkdir -p <\"$LIST\"";
    return Trial.of(
        String.format("the first bytes under pressure, among %,d sandboxes of 100 files", count),
        site -> {
          nested(count, 10, 10).work().generate(site);
          site.sh(
              "for i in $(seq 0 %d); do find \"$WORK/job-$i\" -exec touch -d \"$((i + 2)) hours ago\" {} +; done"
                  .formatted(count - 1));
        },
        Contender.keeping(
            "`sandbox-gc sweep`",
            "free=$(($(stat -f -c '%a * %S' \"$WORK\") / 1024 + 4))K;"
                + " \"$GC\" sweep --quiet --partial-view --trust-mtime --min-free $free --target-free $free \"$WORK\""
                + refill),
        Contender.keeping(
                "`find`, `sort` and `rm`",
                "find \"$WORK\" -mindepth 1 -printf '%T@/%P\\n' | sort -rn"
                    + " | awk -F/ '!seen[$2]++ { last = $2 } END { print last }'"
                    + " | (cd \"$WORK\" && xargs rm -rf)"
                    + refill)
            .withTarget(0.6));
  }

  private static Trial wrapped() {
    String script =
        """
        parent=$(findmnt -nf -t cgroup2 -o TARGET)/sandbox-gc-benchmark-$(cat /proc/sys/kernel/random/uuid)
        mkdir "$parent" && trap 'rmdir "$parent"' EXIT &&
          "$GC" run --root "$WORK" --cgroup-parent "$parent" -- true
        """;
    return Trial.of(
        "a job that does nothing",
        forest(0, 0, 0),
        Contender.keeping("`sandbox-gc run -- true`", script),
        EMPTY_JVM);
  }

  private static Trial deep(int levels) {
    return Trial.of(
        String.format("a tree %,d levels deep", levels),
        site -> Trees.chain(site.sandbox(0), levels),
        OURS,
        RM);
  }

  private static Trial manyMounts(int mounts) {
    return Trial.of(
        String.format("%,d mounts, 10 to a sandbox", mounts), forest(mounts / 10, 1, 10), OURS);
  }

  private Trial inACrowd(int count) {
    int processes = scaled(2_000);
    return Trial.of(
        String.format("%,d sandboxes of 10 files beside %,d processes", count, processes),
        site -> {
          forest(count, 10, 0).generate(site);
          site.crowd(processes, 0);
        },
        OURS);
  }

  /** Ten seconds' worth at any scale, so that the start of the JVM counts for little. */
  private static Trial rated(int count) {
    int rate = 10 * count;
    return Trial.of(
            String.format("%,d entries", 10 * rate), forest(count, 99, 0), ours(" --rate " + rate))
        .remarking(
            (seconds, first) ->
                String.format(
                    "%,.0f entries a second; within 10%%: %s",
                    10 * rate / seconds, Results.verdict(Math.abs(10 / seconds - 1) <= 0.1)));
  }

  private static Trial young(int count) {
    return Trial.of(
        count == 0 ? "an empty root" : String.format("%,d young sandboxes of 3 files", count),
        forest(count, 3, 0),
        SWEEP);
  }

  /** The same work in growing sizes, where time may grow no faster. */
  private List<Trial> series(IntFunction<Trial> trial, int... sizes) {
    return IntStream.of(sizes)
        .mapToObj(size -> trial.apply(scaled(size)).remarking(growth((double) size / sizes[0])))
        .toList();
  }

  private static Trial.Remark growth(double work) {
    return (seconds, first) ->
        work == 1
            ? ""
            : String.format(
                "%.1f times the time for %.0f times the work: %s",
                seconds / first, work, Results.verdict(seconds / first <= work));
  }

  private static Trial.Work forest(int sandboxes, int filesEach, int mountsEach) {
    return site ->
        Trees.inParallel(
            sandboxes,
            i -> {
              Trees.directory(site.sandbox(i), filesEach);
              for (int m = 0; m < mountsEach; m++) {
                site.bindVolume(site.sandbox(i).resolve("volume" + m));
              }
            });
  }

  private static Contender ours(String flags) {
    return Contender.removing(
        "`sandbox-gc rm" + flags + "`",
        "exec \"$GC\" rm --quiet --partial-view -0 --from \"$LIST\"" + flags);
  }

  private static Contender afterUnmounting(Contender peer) {
    return Contender.removing("`xargs umount`, then " + peer.name(), UNMOUNT + peer.script());
  }

  private static Path classes() {
    return Installation.CHECKOUT.resolve("it-tests/target/test-classes");
  }

  private int scaled(int size) {
    return (int) Math.max(1, Math.round(size * scale));
  }
}
