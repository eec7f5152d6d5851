package sandboxgc.it.torture;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import sandboxgc.Deadline;
import sandboxgc.GcService;
import sandboxgc.Options;
import sandboxgc.Outcome;
import sandboxgc.Result;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Host;
import sandboxgc.it.rig.Kernel;

/**
 * What grace promises: however a sweep ends, each doomed sandbox has all its files, and can come
 * back.
 */
final class GraceCheck {
  private final Scene scene;
  private final Counts counts;
  private final Map<Path, Set<String>> before = new HashMap<>();

  GraceCheck(Scene scene, Counts counts) throws IOException {
    this.scene = scene;
    this.counts = counts;
    for (Path top : scene.doomed) {
      before.put(top, ownFiles(top));
    }
  }

  static boolean isAsideDirectory(Path entry) {
    return entry.getFileName().toString().startsWith(".gc-aside-");
  }

  /** Returns where each tree that is set aside lies, by where it was. */
  static Map<Path, Path> setAsideIn(Path root) throws IOException {
    Map<Path, Path> found = new TreeMap<>();
    for (Path entry : Baseline.list(root)) {
      for (Path tree : isAsideDirectory(entry) ? Baseline.list(entry) : List.<Path>of()) {
        found.put(root.resolve(tree.getFileName()), tree);
      }
    }
    return found;
  }

  /** Returns the sandboxes that have lost a file, among those that no job has changed. */
  List<String> losses(SceneChanger changer) throws IOException {
    Map<Path, Path> aside = setAsideIn(scene.work);
    List<String> losses = new ArrayList<>();
    for (Path top : scene.doomed) {
      if (changer.hasVisited(top)) {
        continue;
      }
      if (ownFiles(aside.getOrDefault(top, top)).equals(before.get(top))) {
        counts.add("grace: trees found whole");
      } else {
        losses.add("files lost in spite of grace: " + Calls.bytes(top));
      }
    }
    return losses;
  }

  /** Restores about half of what is set aside, and returns what did not come back as it was. */
  List<String> restoreSome(Host host, Choices random) throws IOException {
    List<String> faults = new ArrayList<>();
    try (GcService service = Task.service(scene, host, Options.builder().build())) {
      for (Map.Entry<Path, Path> tree : setAsideIn(scene.work).entrySet()) {
        if (random.oneIn(2) && !Files.exists(tree.getKey(), LinkOption.NOFOLLOW_LINKS)) {
          Set<String> files = ownFiles(tree.getValue());
          Result result = service.restore(List.of(Calls.bytes(tree.getKey()))).results().get(0);
          counts.add("grace: trees restored");
          if (result.outcome() != Outcome.RESTORED || !ownFiles(tree.getKey()).equals(files)) {
            faults.add("not restored as it was: " + result);
          }
        }
      }
    }
    return faults;
  }

  /**
   * Removes each scheduled directory that was set aside alone, inside a sandbox that stayed. A
   * deadline ends its grace, so a sweep without grace would rightly wait for that.
   */
  void removeInnerTrees(Host host) {
    Options options = Options.builder().build();
    try (GcService service = Task.service(scene, host, options)) {
      for (Deadline deadline : service.pending()) {
        if (AsideDirectory.isLocation(deadline.path())) {
          counts.add("grace: inner trees removed by hand");
          service.collect(List.of(deadline.path()), options);
        }
      }
    }
  }

  /**
   * Returns the names and inodes of a tree's files, beneath its mounts. A scheduled directory that
   * was set aside in it counts under its old name.
   */
  private Set<String> ownFiles(Path tree) throws IOException {
    int bare = Calls.openWithoutMounts(scene.work);
    Path top = Path.of("/proc/self/fd/" + bare).resolve(scene.work.relativize(tree));
    try (Stream<Path> entries = Files.walk(top)) {
      Set<String> found = new HashSet<>();
      for (Path entry : entries.toList()) {
        if (!isAsideDirectory(entry)) {
          found.add(
              top.relativize(entry).toString().replaceAll("\\.gc-aside-[^/]*/", "")
                  + " "
                  + Files.getAttribute(entry, "unix:ino", LinkOption.NOFOLLOW_LINKS));
        }
      }
      return found;
    } catch (NoSuchFileException gone) {
      return Set.of();
    } finally {
      Kernel.LIBC.close(bare);
    }
  }
}
