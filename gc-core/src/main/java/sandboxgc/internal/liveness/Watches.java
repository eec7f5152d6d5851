package sandboxgc.internal.liveness;

import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.ProcessSnapshot.Watcher;
import sandboxgc.internal.host.Processes;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountRow;

/**
 * Finds inotify watches on a tree that holds no regular file: a daemon is waiting for files to
 * arrive there. In other trees watches do not count, since log shippers and editors watch dead
 * sandboxes too. Thread-safe.
 */
final class Watches {
  private final Processes processes;
  private final List<Watcher> watchers;

  /** The pids by the sorted keys of what they watch. Forked processes share one entry. */
  private volatile @Nullable Map<LongBuffer, List<Integer>> watched;

  Watches(Processes processes, List<Watcher> watchers) {
    this.processes = processes;
    this.watchers = watchers;
  }

  /** Returns the signs in a tree on the filesystem of {@code holder}. */
  List<SignOfLife> find(
      BytePath tree, MountRow holder, FileStatus top, Directory directory, Heartbeat heartbeat)
      throws SystemException {
    if (watchers.isEmpty() || Trash.isTrash(tree.name())) {
      return List.of();
    }
    heartbeat.inside("search", tree);
    LongStream.Builder keys = LongStream.builder();
    return addKeysUntilAFile(holder.device(), top, directory, keys, heartbeat) != null
        ? List.of()
        : signsOn(tree, keys.build().toArray(), heartbeat);
  }

  /** Returns the signs in a tree's own tmpfs mounts, if no file is in them or beside them. */
  List<SignOfLife> findInTmpfs(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    OwnTmpfs tmpfs = tree.ownTmpfs();
    if (watchers.isEmpty() || tmpfs == null || tree.isTrash()) {
      return List.of();
    }
    heartbeat.inside("search", tree.path());
    LongStream.Builder keys = LongStream.builder();
    for (Mount mount : tmpfs.mounts()) {
      String device = mount.row().device();
      if (tmpfs.look(mount, top -> addKeysUntilAFile(device, top.status(), top, keys, heartbeat))
          != null) {
        return List.of();
      }
    }
    List<SignOfLife> signs = signsOn(tree.path(), keys.build().toArray(), heartbeat);
    return signs.isEmpty()
            || tree.searchOwnFiles(top -> top.walk(file -> !file.isRegularFile(), heartbeat))
                != null
        ? List.of()
        : signs;
  }

  private List<SignOfLife> signsOn(BytePath tree, long[] entries, Heartbeat heartbeat)
      throws SystemException {
    List<SignOfLife> signs = new ArrayList<>();
    watched(heartbeat)
        .forEach(
            (keys, pids) -> {
              if (Arrays.stream(entries)
                  .anyMatch(key -> Arrays.binarySearch(keys.array(), key) >= 0)) {
                signs.add(
                    SignOfLife.inUse(
                        () -> processes.describe(pids.get(0)) + " is watching for files in " + tree,
                        pids));
              }
            });
    return signs;
  }

  /** Returns the regular file that has ended the walk, or null if there is none. */
  private static @Nullable BytePath addKeysUntilAFile(
      String device,
      FileStatus top,
      Directory directory,
      LongStream.Builder keys,
      Heartbeat heartbeat)
      throws SystemException {
    keys.add(key(device, top.inode()));
    return directory.walk(
        entry -> {
          keys.add(key(device, entry.inode()));
          return !entry.isRegularFile();
        },
        heartbeat);
  }

  /** A process can have a million watches, so they are read only once a tree needs them. */
  private Map<LongBuffer, List<Integer>> watched(Heartbeat heartbeat) throws SystemException {
    Map<LongBuffer, List<Integer>> known = watched;
    if (known == null) {
      known = new HashMap<>();
      for (Watcher watcher : watchers) {
        LongStream.Builder keys = LongStream.builder();
        processes.watches(watcher, (device, inode) -> keys.add(key(device, inode)), heartbeat);
        known
            .computeIfAbsent(
                LongBuffer.wrap(keys.build().sorted().toArray()), any -> new ArrayList<>())
            .add(watcher.pid());
      }
      watched = known;
    }
    return known;
  }

  /** A collision can only keep a tree. */
  private static long key(String device, long inode) {
    return device.hashCode() * 0x9e3779b97f4a7c15L + inode;
  }
}
