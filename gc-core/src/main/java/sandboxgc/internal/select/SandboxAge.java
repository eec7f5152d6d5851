package sandboxgc.internal.select;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.InstantSource;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.policy.Policy;

/**
 * Finds when a sandbox last changed: its own files, also beneath its mounts, and a mount that
 * covers its top.
 *
 * @param walks if set, each tree is walked once and to its end, and measured on the way
 */
record SandboxAge(Policy policy, InstantSource clock, @Nullable WholeWalks walks) {
  /** Returns the last change of the top, or null if the path is not a directory. */
  @Nullable Instant ofTop(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    if (!tree.isMountPoint()) {
      return tree.top() == null
          ? null
          : policy.lastUse(requireNonNull(tree.status()), clock.instant());
    }
    Instant mounted =
        tree.searchMount(top -> policy.lastUse(top.status(), clock.instant()), heartbeat);
    // An empty directory beneath says only when it was made. Where births do not count, that
    // matters only if the mount is dead.
    Instant beneath =
        tree.searchOwnFiles(
            top ->
                mounted != null && policy.trustMtime() && isEmpty(top, heartbeat)
                    ? null
                    : policy.lastUse(top.status(), clock.instant()));
    return mounted == null || (beneath != null && beneath.isAfter(mounted)) ? beneath : mounted;
  }

  /**
   * Returns the newest change below the top, if that is after {@code known}, and otherwise {@code
   * known}.
   *
   * @param decides accepts a change that is so recent that the rest need not be looked at
   */
  Instant ofTree(OpenTree tree, Instant known, Predicate<Instant> decides, Heartbeat heartbeat)
      throws SystemException {
    Instant walked = walks == null ? null : walks.lastChange(tree.path());
    if (walked != null) {
      return walked.isAfter(known) ? walked : known;
    }
    AtomicReference<Instant> newest = new AtomicReference<>(known);
    if (!policy.trustMtime()) {
      // Every time in a snapshot is its template's.
      tree.search(
          top -> {
            Instant created = top.subvolumeCreated();
            if (created != null && created.isAfter(requireNonNull(newest.get()))) {
              newest.set(created);
            }
            return null;
          },
          heartbeat);
    }
    if (policy.ageBy() == Root.AgeBy.DIR || decides.test(requireNonNull(newest.get()))) {
      return requireNonNull(newest.get());
    }
    Instant start = clock.instant();
    Set<List<Long>> ignored = emptyMountPoints(tree, heartbeat);
    Predicate<FileStatus> visitor =
        file -> {
          boolean recent = file.modified().isAfter(start) || file.accessed().isAfter(start);
          Instant changed = policy.lastUse(file, recent ? clock.instant() : start);
          if (!changed.isAfter(requireNonNull(newest.get()))
              || ignored.contains(List.of(file.device(), file.inode()))) {
            return true;
          }
          newest.set(changed);
          return !decides.test(changed);
        };
    OpenTree.Search<BytePath> walk =
        top -> {
          heartbeat.inside("find the age of", top.path());
          top.walk(visitor, heartbeat);
          return decides.test(requireNonNull(newest.get())) ? top.path() : null;
        };
    if (walks == null) {
      tree.search(walk, heartbeat);
    } else {
      walks.measure(tree, visitor, heartbeat);
      tree.searchMount(walk, heartbeat);
      walks.aged(tree.path(), requireNonNull(newest.get()));
    }
    return requireNonNull(newest.get());
  }

  /**
   * Returns their devices and inodes. They hold nothing, and their parents' times show when they
   * were made.
   */
  private static Set<List<Long>> emptyMountPoints(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    Set<List<Long>> empty = new HashSet<>();
    for (BytePath point : tree.mountPoints()) {
      List<BytePath> names = point.relativeTo(tree.path()).components();
      FileStatus file =
          names.isEmpty() ? null : tree.searchOwnFiles(top -> statusIfEmpty(top, names, heartbeat));
      if (file != null) {
        empty.add(List.of(file.device(), file.inode()));
      }
    }
    return empty;
  }

  private static @Nullable FileStatus statusIfEmpty(
      Directory directory, List<BytePath> names, Heartbeat heartbeat) {
    try {
      FileStatus entry = directory.status(names.get(0));
      if (entry == null || !entry.isDirectory()) {
        return entry != null && names.size() == 1 && entry.allocated() == 0 ? entry : null;
      }
      try (Directory child = directory.child(names.get(0))) {
        return names.size() > 1
            ? statusIfEmpty(child, names.subList(1, names.size()), heartbeat)
            : isEmpty(child, heartbeat) ? entry : null;
      }
    } catch (SystemException coveredOrGone) {
      return null;
    }
  }

  private static boolean isEmpty(Directory directory, Heartbeat heartbeat) throws SystemException {
    return directory.list(false, name -> true, heartbeat).isEmpty();
  }
}
