package sandboxgc.internal.layout;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Deletion;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.mount.AllocMounts;

/**
 * Removes the empty directories that outlive a root's sandboxes: Mesos's executors, and the mount
 * points of Nomad's allocations. It deletes no file, and enters no mount. For one thread.
 *
 * @param removed the sandboxes that have just been removed, whose leftovers are removed at once
 * @param unchangedSince other leftovers are removed if they are older
 */
public record Leftovers(
    Host host,
    Layout layout,
    BytePath root,
    Set<BytePath> removed,
    Instant unchangedSince,
    Heartbeat heartbeat) {
  private static final BytePath RUNS = BytePath.of("runs");
  private static final BytePath LATEST = BytePath.of("latest");
  private static final BytePath CLAIMED = BytePath.of(".gc-latest");
  private static final int UUID_LENGTH = 36;
  private static final int MOST_LEVELS = 4;

  /** Says whether a path may be removed. A pause forbids that, for example. */
  public interface Permit {
    boolean allows(BytePath path) throws SystemException;
  }

  public void remove(Permit permit) throws SystemException {
    if (layout.isOf(Layout.MESOS)) {
      List<String> way = List.of("slaves", "*", "frameworks", "*", "executors", "*");
      Set<BytePath> emptied = new HashSet<>();
      removed.forEach(run -> Ancestors.andSelf(run).forEach(emptied::add));
      for (BytePath executor : find(root, way.subList(Math.min(layout.depth(), 6), 6))) {
        if (!executor.equals(root) && isFinished(executor, emptied) && permit.allows(executor)) {
          removeExecutor(executor);
        }
      }
    } else if (layout.isOf(Layout.NOMAD)) {
      BytePath data = layout.dataDirectory(root);
      List<BytePath> points = find(data.parent().resolve(AllocMounts.DIRECTORY), List.of("*"));
      points.addAll(find(layout.nomadState(data), List.of("csi", "*", "*", "per-alloc", "*")));
      for (BytePath point : points) {
        String name = point.name().text();
        BytePath allocation =
            (layout.depth() == 0 ? root.resolve("alloc") : root)
                .resolve(name.substring(0, Math.min(name.length(), UUID_LENGTH)));
        if (layout.isSandbox(allocation.name())
            && !new Entries(host, heartbeat).exists(allocation)
            && (removed.contains(allocation) || isOld(point))
            && layout.liveness(host, root, allocation) == null
            && permit.allows(allocation)
            && (point.startsWith(data) || permit.allows(point))) {
          removeIfEmpty(point, MOST_LEVELS);
        }
      }
    }
  }

  private List<BytePath> find(BytePath top, List<String> way) throws SystemException {
    if (way.isEmpty()) {
      return List.of(top);
    }
    List<BytePath> found = new ArrayList<>();
    Entries entries = new Entries(host, heartbeat);
    for (BytePath name : entries.directoriesIn(top)) {
      if ((way.get(0).equals("*") || way.get(0).equals(name.text())) && !isMount(top, name)) {
        found.addAll(find(top.resolve(name), way.subList(1, way.size())));
      }
    }
    return found;
  }

  private boolean isMount(BytePath directory, BytePath name) {
    try (Directory parent = host.files().open(directory)) {
      parent.status(name);
      return false;
    } catch (SystemException mountedOrGone) {
      return true;
    }
  }

  private boolean isOld(BytePath directory) throws SystemException {
    FileStatus status = host.files().statusIfPresent(directory);
    return status != null && !status.modified().isAfter(unchangedSince);
  }

  /** Returns whether an executor has no run left, and is not about to get its first. */
  private boolean isFinished(BytePath executor, Set<BytePath> emptied) throws SystemException {
    Entries entries = new Entries(host, heartbeat);
    BytePath runs = executor.resolve(RUNS);
    if (isMount(executor, RUNS) || !Set.of(LATEST, CLAIMED).containsAll(entries.namesIn(runs))) {
      return false;
    }
    List<BytePath> names = entries.namesIn(executor);
    return names.isEmpty()
        ? isOld(executor)
        : names.equals(List.of(RUNS)) && (emptied.contains(runs) || isOld(runs));
  }

  /**
   * The agent may start a new run at any moment, whose {@code latest} link shows that it is live.
   * So the link is first renamed, and put back if a run has appeared.
   */
  private void removeExecutor(BytePath executor) {
    try (Directory runs = host.files().open(executor.resolve(RUNS))) {
      FileStatus latest = runs.status(LATEST);
      if (latest != null && latest.isLink()) {
        runs.rename(LATEST, CLAIMED);
      }
      if (runs.list(false, name -> !name.equals(CLAIMED), heartbeat).isEmpty()) {
        runs.unlink(CLAIMED, UNCOUNTED, heartbeat);
      } else {
        runs.rename(CLAIMED, LATEST);
      }
    } catch (SystemException goneOrInUse) {
      // What is not empty stays.
    }
    removeIfEmpty(executor, 2);
  }

  private void removeIfEmpty(BytePath directory, int levels) {
    try (Directory parent = host.files().open(directory.parent())) {
      removeEmptyDirectories(parent, directory.name(), levels);
    } catch (SystemException mountedOrNotEmpty) {
      // An empty directory is not worth a warning.
    }
  }

  private void removeEmptyDirectories(Directory parent, BytePath name, int levels)
      throws SystemException {
    if (levels > 1) {
      try (Directory directory = parent.child(name)) {
        // The depth is limited, because the new run of an executor is an empty directory too.
        for (BytePath child : directory.list(true, any -> true, heartbeat)) {
          removeEmptyDirectories(directory, child, levels - 1);
        }
      }
    }
    parent.removeEmptyDirectory(name);
  }

  private static final Deletion UNCOUNTED =
      new Deletion() {
        @Override
        public boolean clearsImmutable() {
          return false;
        }

        @Override
        public boolean countsBytes() {
          return false;
        }

        @Override
        public void pace(Heartbeat heartbeat) {}

        @Override
        public void removed(long bytes) {}
      };
}
