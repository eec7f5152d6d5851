package sandboxgc.it.torture;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.GcService;
import sandboxgc.it.rig.Kernel;

/**
 * A few sandboxes of different ages in two roots on a small disk, and what must stay of them. The
 * first root may have a landmark, and an earlier table for {@link #EARLIER_MATCH}.
 */
final class PolicyScene implements AutoCloseable {
  static final int FILE_BYTES = 64 << 10;
  static final String LANDMARK = ".git";
  static final List<String> EARLIER_MATCH = List.of("x*", "*/cache");

  private enum Trait {
    YOUNG(2),
    WRITTEN_INSIDE(8),
    IN_OTHER_ROOT(5),
    EMPTY(10),
    HARD_LINKED(6),
    COMPANION(3),
    DUE(6),
    DUE_LATER(8),
    DUE_COMPANION(3),
    PINNED(10),
    IN_USE(8),
    MOUNTS_VOLUME(3),
    MOUNTS_ANOTHER(4),
    IN_A_GROUP(3),
    WITHOUT_LANDMARK(4),
    WITH_CACHE(2);

    final int odds;

    Trait(int odds) {
      this.odds = odds;
    }
  }

  final Path base;
  final Path disk;
  final List<Path> roots;
  boolean hasLandmark;
  boolean hasEarlierTable;

  /** The files that each tree began with, by its path. */
  final Map<Path, Set<String>> trees = new LinkedHashMap<>();

  private final Map<Path, Set<Trait>> jobs = new LinkedHashMap<>();
  private final Map<Path, Path> sources = new HashMap<>();
  private final Map<Path, Duration> ages = new HashMap<>();
  private final Set<Path> held = new HashSet<>();
  private final List<Process> processes = new ArrayList<>();
  private final Path volume;
  private final Set<String> canaries;

  PolicyScene(Path base) throws IOException {
    this.base = SandboxBuilder.tmpfs(base);
    disk = Files.createDirectory(base.resolve("disk"));
    Kernel.mount(BytePath.of("tmpfs"), disk, "tmpfs", 0, "mode=755,size=4m");
    roots =
        List.of(Files.createDirectory(disk.resolve("a")), Files.createDirectory(disk.resolve("b")));
    volume = SandboxBuilder.withCanaries(Files.createDirectory(base.resolve("volume")));
    canaries = filesIn(volume);
  }

  void fill(Choices random, Counts counts, GcService service) throws IOException {
    hasLandmark = random.oneIn(3);
    hasEarlierTable = random.oneIn(2);
    for (int place = random.between(2, 4); place > 0; place--) {
      Set<Trait> traits = EnumSet.allOf(Trait.class);
      traits.removeIf(trait -> !random.oneIn(trait.odds));
      Path root = roots.get(traits.contains(Trait.IN_OTHER_ROOT) ? 1 : 0);
      if (!hasLandmark || traits.contains(Trait.IN_OTHER_ROOT)) {
        traits.removeAll(List.of(Trait.IN_A_GROUP, Trait.WITHOUT_LANDMARK));
      }
      Path top =
          root.resolve(traits.contains(Trait.IN_A_GROUP) ? "group" : "")
              .resolve(random.plainName(random.pick(List.of("x", "y", "z"))));
      if (!isForEarlierTable(top.resolve("cache")) || traits.contains(Trait.WITHOUT_LANDMARK)) {
        traits.remove(Trait.WITH_CACHE);
      }
      traits.forEach(trait -> counts.add("policy: sandboxes,", trait));
      jobs.put(top, traits);
      if (traits.contains(Trait.WITH_CACHE)) {
        Duration age = Duration.ofHours(random.oneIn(2) ? 7 : 27).minusMinutes(place);
        make(top.resolve("cache"), Set.of(Trait.WITHOUT_LANDMARK), age);
      }
      Duration age = Duration.ofHours(place + (traits.contains(Trait.YOUNG) ? 1 : 30));
      for (Path tree : membersOf(top)) {
        make(tree, traits, age);
      }
    }
    for (Path top : jobs.keySet()) {
      bringToLife(top, random.pick(List.copyOf(jobs.keySet())), service);
    }
  }

  private List<Path> membersOf(Path top) {
    return jobs.get(top).contains(Trait.COMPANION)
        ? List.of(top, Path.of(top + Task.COMPANION))
        : List.of(top);
  }

  private void make(Path tree, Set<Trait> traits, Duration age) throws IOException {
    Path data = Files.createDirectories(tree.resolve("data"));
    Files.createDirectory(tree.resolve("mnt"));
    Path linked = jobsWith(Trait.HARD_LINKED).findFirst().orElse(tree).resolve("data/file");
    if (traits.contains(Trait.HARD_LINKED) && Files.exists(linked)) {
      Files.createLink(data.resolve("file"), linked);
    } else {
      Files.write(data.resolve("file"), new byte[traits.contains(Trait.EMPTY) ? 0 : FILE_BYTES]);
    }
    if (hasLandmark && !traits.contains(Trait.WITHOUT_LANDMARK) && jobs.containsKey(tree)) {
      // The second one is a submodule, which is no sandbox.
      Files.createFile(tree.resolve(LANDMARK));
      Files.createFile(data.resolve(LANDMARK));
    }
    if (traits.contains(Trait.PINNED)) {
      Files.createFile(tree.resolve(".gc-keep"));
    }
    try (Stream<Path> entries = Files.walk(tree)) {
      for (Path entry : entries.filter(one -> !one.startsWith(tree.resolve("cache"))).toList()) {
        boolean isNew = entry.equals(data) && traits.contains(Trait.WRITTEN_INSIDE);
        Files.setLastModifiedTime(
            entry, FileTime.from(Instant.now().minus(isNew ? age.dividedBy(5) : age)));
      }
    }
    trees.put(tree, filesIn(tree));
    ages.put(tree, traits.contains(Trait.WRITTEN_INSIDE) ? age.dividedBy(5) : age);
  }

  private Stream<Path> jobsWith(Trait trait) {
    return jobs.keySet().stream().filter(top -> jobs.get(top).contains(trait));
  }

  private void bringToLife(Path top, Path other, GcService service) throws IOException {
    Set<Trait> traits = jobs.get(top);
    List<Path> members = membersOf(top);
    Path last = members.get(members.size() - 1);
    if (traits.contains(Trait.DUE) || traits.contains(Trait.DUE_LATER)) {
      service.schedule(
          List.of(BytePath.of(top)), Duration.ofHours(traits.contains(Trait.DUE) ? 0 : 3));
    }
    if (traits.contains(Trait.DUE_COMPANION) && !last.equals(top)) {
      service.schedule(List.of(BytePath.of(last)), Duration.ZERO);
    }
    if (traits.contains(Trait.MOUNTS_ANOTHER) && !other.equals(top)) {
      sources.put(top, other.resolve("data"));
    } else if (traits.contains(Trait.MOUNTS_VOLUME)) {
      sources.put(top, volume);
    }
    if (sources.containsKey(top)) {
      SandboxBuilder.bind(sources.get(top), top.resolve("mnt"));
    }
    if (traits.contains(Trait.IN_USE)) {
      processes.add(new ProcessBuilder("sleep", "600").directory(last.toFile()).start());
    }
    if (traits.contains(Trait.IN_USE) || traits.contains(Trait.PINNED)) {
      held.addAll(members);
      held.add(top.resolve("cache"));
    }
  }

  boolean isForEarlierTable(Path tree) {
    String way = roots.get(0).relativize(tree).toString();
    return hasEarlierTable && way.matches("x[^/]*|[yz][^/]*/cache");
  }

  /** Returns whether a tree that is at its path is a sandbox of some table. */
  boolean isSandbox(Path tree) {
    return !hasLandmark
        || !tree.startsWith(roots.get(0))
        || isForEarlierTable(tree)
        || Files.exists(tree.resolve(LANDMARK))
        || Files.exists(Path.of(tree + Task.COMPANION))
        || (!jobs.containsKey(tree) && Files.exists(mainOf(tree)));
  }

  static Path mainOf(Path tree) {
    return Path.of(tree.toString().replace(Task.COMPANION, ""));
  }

  boolean isScheduled(Path tree) {
    Set<Trait> traits = jobs.getOrDefault(mainOf(tree), Set.of());
    return jobs.containsKey(tree)
        ? traits.contains(Trait.DUE) || traits.contains(Trait.DUE_LATER)
        : traits.contains(Trait.DUE_COMPANION);
  }

  boolean isDue(Path tree) {
    return isScheduled(tree) && (!jobs.containsKey(tree) || jobs.get(tree).contains(Trait.DUE));
  }

  /** Returns whether a tree contains the earlier table's sandbox, which may be set aside. */
  boolean holdsCache(Path tree) throws IOException {
    Path cache = tree.resolve("cache");
    return Files.exists(cache) || setAside().containsKey(cache);
  }

  /** Returns how many trees contain the earlier table's sandbox. */
  long caches() throws IOException {
    long count = 0;
    for (Path top : jobs.keySet()) {
      count += holdsCache(top) ? 1 : 0;
    }
    return count;
  }

  boolean isWrittenInside(Path tree) {
    return jobs.getOrDefault(mainOf(tree), Set.of()).contains(Trait.WRITTEN_INSIDE);
  }

  Duration ageOf(Path tree) {
    return ages.get(tree);
  }

  /** Returns what has been lost that no sweep may take, however it ends. */
  List<String> harm() throws IOException {
    List<String> harm = new ArrayList<>();
    if (!filesIn(volume).equals(canaries)) {
      harm.add("the volume has changed");
    }
    List<BytePath> points = Kernel.mountPoints();
    for (Path tree : trees.keySet()) {
      if ((held.contains(tree) || Files.exists(tree)) && !isWhole(tree, tree)) {
        harm.add("held, or still at its path, but not whole: " + tree);
      }
      Path source = sources.get(tree);
      boolean isMounted = points.contains(BytePath.of(tree.resolve("mnt")));
      if (source != null && (isMounted ? !Files.exists(source) : held.contains(tree))) {
        harm.add("has lost what was mounted in it: " + tree);
      }
    }
    for (Map.Entry<Path, Path> aside : setAside().entrySet()) {
      if (!isWhole(aside.getKey(), aside.getValue())) {
        harm.add("set aside, but not whole: " + aside.getValue());
      }
    }
    return harm;
  }

  /** Returns where each tree that is set aside lies, by where it was. */
  Map<Path, Path> setAside() throws IOException {
    Map<Path, Path> found = new LinkedHashMap<>();
    for (Path parent : trees.keySet().stream().map(Path::getParent).distinct().toList()) {
      if (Files.exists(parent)) {
        found.putAll(GraceCheck.setAsideIn(parent));
      }
    }
    found.keySet().retainAll(trees.keySet());
    return found;
  }

  boolean isWhole(Path tree, Path place) throws IOException {
    return Files.exists(place) && filesIn(place).equals(trees.get(tree));
  }

  /**
   * Returns the names, inodes and sizes of the files in a tree, without its mounts and its cache.
   */
  private static Set<String> filesIn(Path tree) throws IOException {
    Set<String> found = new TreeSet<>();
    try (Stream<Path> entries = Files.walk(tree)) {
      for (Path entry : entries.toList()) {
        if (Files.isRegularFile(entry, NOFOLLOW_LINKS)
            && !tree.relativize(entry)
                .toString()
                .matches("(mnt|cache|\\.gc-(aside|trash)-[^/]*)/.*")) {
          found.add(tree.relativize(entry) + " " + Files.readAttributes(entry, "unix:ino,size"));
        }
      }
    }
    return found;
  }

  @Override
  public void close() throws InterruptedException {
    for (Process process : processes) {
      process.destroyForcibly().waitFor();
    }
    Kernel.change(base, Kernel.PRIVATE | Kernel.REC);
    Kernel.unmount(base, Kernel.DETACH);
  }

  @Override
  public String toString() {
    return ((hasLandmark ? "landmark, " : "") + "oldest first " + jobs + ", mounted " + sources)
        .replace(disk + "/", "");
  }
}
