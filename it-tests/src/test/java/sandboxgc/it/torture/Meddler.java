package sandboxgc.it.torture;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;

/**
 * Changes the doomed sandboxes, and their trash, under a collector's hands. It goes through no link
 * and no mount, so any change outside them is the collector's doing.
 */
final class Meddler {
  private final Scene scene;
  private final Dice dice;
  private final Counts counts;
  private final List<Path> strays = new ArrayList<>();
  private final List<String> diary = new ArrayList<>();
  private int movesLeft;

  Meddler(Scene scene, Dice dice, Counts counts) {
    this.scene = scene;
    this.dice = dice;
    this.counts = counts;
    movesLeft = dice.between(0, 12);
  }

  /** Returns what it has put beside the sandboxes, which the calm run must be asked for too. */
  synchronized List<Path> strays() {
    return List.copyOf(strays);
  }

  synchronized List<String> diary() {
    return List.copyOf(diary);
  }

  synchronized void meddle() {
    try {
      if (movesLeft > 0) {
        movesLeft--;
        move();
      }
    } catch (IOException | UncheckedIOException collectorWasFirst) {
      counts.add("meddling: came too late");
    }
  }

  private void move() throws IOException {
    List<Path> trail = wander();
    if (trail.isEmpty()) {
      return;
    }
    Path place = dice.pick(trail);
    boolean top = place.getParent().equals(scene.work);
    switch (dice.between(0, 7)) {
      case 0, 1, 2 -> note(Calls.bind(scene.anyVolume(dice), place), "mount appeared", place);
      case 3, 4 -> {
        for (Path entry : Witness.list(place)) {
          note(Calls.unmount(entry), "mount vanished", entry);
        }
      }
      case 5, 6 -> {
        // Trash is a collector's own name, which no job would know to put a link at.
        if (!top || scene.doomed.contains(place)) {
          Path link = top ? newStray() : place.resolveSibling("link-" + movesLeft);
          Files.createSymbolicLink(link, scene.anyVolume(dice));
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
  private List<Path> wander() throws IOException {
    List<Path> trail = new ArrayList<>();
    for (Path at = scene.work; ; ) {
      List<Path> below =
          Witness.list(at).stream()
              .filter(entry -> !scene.spared.contains(entry) && Calls.isBareDirectory(entry))
              .toList();
      if (below.isEmpty()) {
        return trail;
      }
      at = dice.pick(below);
      trail.add(at);
    }
  }

  private Path newStray() {
    Path stray = scene.work.resolve("stray-" + movesLeft);
    strays.add(stray);
    return stray;
  }

  private void note(boolean happened, String what, Path where) {
    if (happened) {
      counts.add("meddling: " + what);
      diary.add(what + ": " + Calls.bytes(where));
    }
  }
}
