package sandboxgc.internal.observe;

import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.liveness.MachineSnapshot;
import sandboxgc.internal.model.Verdict;

/**
 * Finds the directories of a file purge that an overlay uses as layers. A layer's path may be
 * relative or out of date, so that can take a walk, and the answers are kept while the overlays
 * stay the same. Thread-safe.
 */
final class FileLayers {
  private static final int MOST_ANSWERS = 10_000;

  private record Overlay(int mountId, int options) {}

  private final Set<Overlay> overlays;
  private final Map<BytePath, Optional<Verdict>> answers = new ConcurrentHashMap<>();
  private final Map<BytePath, Optional<Verdict>> around = new ConcurrentHashMap<>();

  private FileLayers(Set<Overlay> overlays) {
    this.overlays = overlays;
  }

  /** Returns {@code earlier} if the snapshot has the same overlays. */
  static FileLayers of(MachineSnapshot machine, @Nullable FileLayers earlier) {
    Set<Overlay> overlays =
        machine.mountIndex().all().stream()
            .filter(mount -> !mount.row().layers().isEmpty())
            .map(mount -> new Overlay(mount.id(), mount.row().superOptions().hashCode()))
            .collect(Collectors.toSet());
    return earlier != null && earlier.overlays.equals(overlays)
        ? earlier
        : new FileLayers(overlays);
  }

  /**
   * Returns the verdict if a directory is a layer, or null.
   *
   * @param searches whether to search all of it for a layer that has been renamed
   */
  @Nullable Verdict keeps(
      MachineSnapshot machine, Directory directory, boolean searches, Heartbeat heartbeat)
      throws SystemException {
    if (overlays.isEmpty()) {
      return null;
    }
    Optional<Verdict> answer = answers.get(directory.path());
    if (answer == null) {
      answer =
          Optional.ofNullable(
              searches
                  ? machine.exports(directory.path(), directory.status(), directory, heartbeat)
                  : machine.exports(directory.path(), null, null, heartbeat));
      if (searches || answers.size() < MOST_ANSWERS) {
        answers.put(directory.path(), answer);
      }
    }
    return answer.orElse(null);
  }

  /** Returns the verdict if a directory is a layer or lies in one, or null. */
  @Nullable Verdict around(MachineSnapshot machine, BytePath directory, Heartbeat heartbeat)
      throws SystemException {
    Optional<Verdict> answer = around.get(directory);
    if (answer == null) {
      answer = Optional.ofNullable(machine.layerAround(directory, heartbeat));
      around.put(directory, answer);
    }
    return answer.orElse(null);
  }
}
