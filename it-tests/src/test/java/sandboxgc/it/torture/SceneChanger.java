package sandboxgc.it.torture;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Changes the doomed sandboxes, and their trash, while collectors run. It goes through no link and
 * no mount, so any change outside them is the collector's doing.
 */
final class SceneChanger {
  private final Scene scene;
  private final Choices random;
  private final Counts counts;
  private final List<Path> strays = new ArrayList<>();
  private final List<String> log = new ArrayList<>();
  private final Set<Path> visited = new HashSet<>();
  private int changesLeft;

  SceneChanger(Scene scene, Choices random, int mostChanges, Counts counts) {
    this.scene = scene;
    this.random = random;
    this.counts = counts;
    changesLeft = random.between(0, mostChanges);
  }

  /** Returns what it has put beside the sandboxes, which the calm run must be asked for too. */
  synchronized List<Path> strays() {
    return List.copyOf(strays);
  }

  /** Returns whether it may have changed this sandbox. */
  synchronized boolean hasVisited(Path top) {
    return visited.contains(top);
  }

  synchronized List<String> log() {
    return List.copyOf(log);
  }

  synchronized void change() {
    try {
      if (changesLeft > 0) {
        changesLeft--;
        move();
      }
    } catch (IOException | UncheckedIOException collectorWasFirst) {
      counts.add("changes: came too late");
    }
  }

  private void move() throws IOException {
    List<Path> descent = randomDescent();
    if (descent.isEmpty()) {
      return;
    }
    visited.add(descent.get(0));
    Path place = random.pick(descent);
    boolean top = place.getParent().equals(scene.work);
    switch (random.between(0, 7)) {
      case 0, 1, 2 -> note(Calls.bind(scene.anyVolume(random), place), "mount appeared", place);
      case 3, 4 -> {
        for (Path entry : Baseline.list(place)) {
          note(!SandboxBuilder.isDoubled(entry) && Calls.unmount(entry), "mount vanished", entry);
        }
      }
      case 5, 6 -> {
        // Trash is a collector's own name, which no job would know to put a link at.
        if (!top || scene.doomed.contains(place)) {
          Path link = top ? newStray() : place.resolveSibling("link-" + changesLeft);
          Files.createSymbolicLink(link, scene.anyVolume(random));
          note(Calls.exchange(place, link), "directory swapped for a link", place);
        }
      }
      default -> {
        Files.move(place, newStray(), StandardCopyOption.ATOMIC_MOVE);
        note(true, "directory moved out", place);
      }
    }
  }

  /** Returns the directories on a random way down from a doomed top. */
  private List<Path> randomDescent() throws IOException {
    List<Path> descent = new ArrayList<>();
    for (Path at = scene.work; ; ) {
      List<Path> below =
          Baseline.list(at).stream()
              // A job cannot enter what is set aside.
              .filter(entry -> !GraceCheck.isAsideDirectory(entry))
              .filter(entry -> !scene.mustStay(entry) && Calls.isBareDirectory(entry))
              .toList();
      if (below.isEmpty()) {
        return descent;
      }
      at = random.pick(below);
      descent.add(at);
    }
  }

  private Path newStray() {
    Path stray = scene.work.resolve("stray-" + changesLeft);
    strays.add(stray);
    return stray;
  }

  private void note(boolean happened, String what, Path where) {
    if (happened) {
      counts.add("changes: " + what);
      log.add(what + ": " + Calls.bytes(where));
    }
  }
}
