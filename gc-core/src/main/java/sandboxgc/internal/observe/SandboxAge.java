package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.time.InstantSource;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.LoopDevice.Inode;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.SandboxLinks;
import sandboxgc.internal.host.SharedFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.TimeTally;
import sandboxgc.internal.model.TreeTimes;
import sandboxgc.internal.policy.Policy;

/**
 * Finds when a sandbox last changed: its own files, also beneath its mounts and on its own tmpfs,
 * and a mount that covers its top.
 *
 * @param byCommand what before-delete has changed, which does not count
 * @param byUnmounts the images that this run has unmounted, which do not count either
 * @param walks if set, each tree is walked once and to its end, and measured on the way
 * @param hints if set, they remember the file that ends a walk
 */
record SandboxAge(
    Policy policy,
    InstantSource clock,
    SharedFiles shared,
    SandboxLinks links,
    CommandRecords.@Nullable Changes byCommand,
    Set<Inode> byUnmounts,
    @Nullable WholeWalks walks,
    @Nullable WalkHints hints) {
  private static final BytePath PARENT = BytePath.of("..");

  /** Returns the times of the top, or null if it is neither a directory nor a file that counts. */
  @Nullable TreeTimes ofTop(OpenTree tree, boolean takesFiles, Heartbeat heartbeat)
      throws SystemException {
    if (!tree.isMountPoint()) {
      FileStatus top = tree.status();
      return top != null && (takesFiles || top.isDirectory()) ? ofTop(top) : null;
    }
    OwnTmpfs tmpfs = tree.ownTmpfs();
    TreeTimes mounted =
        tmpfs != null && tmpfs.isEmptyAtTop(heartbeat) && tree.ownFiles().top() != null
            ? null
            : tree.searchMount(top -> ofTop(top.status()), heartbeat);
    // An empty directory beneath says only when it was made. Where births do not count, that
    // matters only if the mount is dead.
    TreeTimes beneath =
        tree.searchOwnFiles(
            top ->
                mounted != null
                        && policy.trustMtime()
                        && !wasTouched(top.status())
                        && isEmpty(top, heartbeat)
                    ? null
                    : ofTop(top.status()));
    return mounted == null ? beneath : beneath == null ? mounted : mounted.max(beneath);
  }

  /** A restore touches the directory beneath a read-only tmpfs. */
  private static boolean wasTouched(FileStatus directory) {
    Instant born = directory.born();
    return born != null && directory.modified().isAfter(born);
  }

  private TreeTimes ofTop(FileStatus found) {
    FileStatus top = byCommand == null ? found : byCommand.undo(found);
    return TimeTally.ofTop(top, policy.lastUse(top, clock.instant()), !policy.trustMtime(), shared);
  }

  /**
   * Returns the newest times below the top, or {@code known} where that is newer.
   *
   * @param decides accepts times that are so recent that the rest need not be looked at
   */
  TreeTimes ofTree(
      OpenTree tree, TreeTimes known, Predicate<TreeTimes> decides, Heartbeat heartbeat)
      throws SystemException {

    TimeTally tally = tallyFrom(known);
    if (!policy.trustMtime()) {
      // Every time in a snapshot is its template's.
      tree.search(
          top -> {
            Instant created = top.subvolumeCreated();
            if (created != null) {
              tally.add(TreeTimes.created(created));
            }
            return null;
          },
          heartbeat);
    }
    if (policy.ageBy() == Root.AgeBy.DIR || decides.test(tally.newest())) {
      return tally.newest();
    }
    Set<Inode> ignored = emptyMountPoints(tree, heartbeat);
    Predicate<FileStatus> visitor =
        visitor(tally.visitor(decides, links.startWalkOf(tree.path())), ignored);
    OpenTree.Search<BytePath> walk =
        top -> {
          heartbeat.inside("find the age of", top.path());
          BytePath young = top.walk(visitor, heartbeat);
          if (young != null && hints != null) {
            hints.noteYoungFile(tree.path(), young.relativeTo(top.path()));
          }
          return decides.test(tally.newest()) ? top.path() : null;
        };
    // The top of an empty tmpfs says only when it was mounted.
    OwnTmpfs.Search<BytePath> walkTmpfs =
        (top, way) ->
            isEmpty(top, heartbeat) ? null : visitor.test(top.status()) ? walk.in(top) : top.path();
    if (walks == null) {
      if (tree.search(walk, heartbeat) == null) {
        tree.searchOwnTmpfs(walkTmpfs);
      }
    } else {
      walks.measure(tree, visitor, heartbeat);
      tree.searchMount(walk, heartbeat);
      tree.searchOwnTmpfs(walkTmpfs);
    }
    return tally.newest();
  }

  private TimeTally tallyFrom(TreeTimes known) {
    Instant start = clock.instant();
    return new TimeTally(
        known,
        file -> {
          boolean recent = file.modified().isAfter(start) || file.accessed().isAfter(start);
          return policy.lastUse(file, recent ? clock.instant() : start);
        },
        !policy.trustMtime(),
        shared);
  }

  private Predicate<FileStatus> visitor(Predicate<FileStatus> plain, Set<Inode> ignored) {
    Predicate<FileStatus> visitor =
        byCommand == null ? plain : file -> plain.test(requireNonNull(byCommand).undo(file));
    return ignored.isEmpty() && byUnmounts.isEmpty()
        ? visitor
        : file -> {
          Inode inode = new Inode(file.device(), file.inode());
          return ignored.contains(inode) || byUnmounts.contains(inode) || visitor.test(file);
        };
  }

  /** Adds the times of the file that ended the last walk, just as a walk that met it would. */
  TreeTimes withHintedFile(OpenTree tree, TreeTimes known, Heartbeat heartbeat)
      throws SystemException {
    BytePath hinted = hints == null ? null : hints.youngFileIn(tree.path());
    List<BytePath> names = hinted == null ? List.of() : hinted.components();
    FileStatus file =
        names.isEmpty() || names.contains(PARENT) || policy.ageBy() == Root.AgeBy.DIR
            ? null
            : tree.search(top -> statusBelow(top, names), heartbeat);
    if (file == null) {
      return known;
    }
    TimeTally tally = tallyFrom(known);
    return visitor(tally.visitor(any -> true, link -> false), emptyMountPoints(tree, heartbeat))
            .test(file)
        ? known
        : tally.newest();
  }

  private static @Nullable FileStatus statusBelow(Directory directory, List<BytePath> names) {
    try {
      int last = names.size() - 1;
      return directory.searchAt(
          names.subList(0, last), Directory::child, parent -> parent.status(names.get(last)));
    } catch (SystemException leftToTheWalk) {
      return null;
    }
  }

  /**
   * Returns their devices and inodes. They hold nothing, and their parents' times show when they
   * were made.
   */
  private static Set<Inode> emptyMountPoints(OpenTree tree, Heartbeat heartbeat)
      throws SystemException {
    Set<Inode> empty = new HashSet<>();
    for (BytePath point : tree.mountPoints()) {
      List<BytePath> names = point.relativeTo(tree.path()).components();
      FileStatus file =
          names.isEmpty() ? null : tree.searchOwnFiles(top -> statusIfEmpty(top, names, heartbeat));
      if (file != null) {
        empty.add(new Inode(file.device(), file.inode()));
      }
    }
    return empty;
  }

  private static @Nullable FileStatus statusIfEmpty(
      Directory directory, List<BytePath> names, Heartbeat heartbeat) {
    try {
      FileStatus entry = statusBelow(directory, names);
      if (entry == null || !entry.isDirectory()) {
        return entry != null && entry.allocated() == 0 ? entry : null;
      }
      return directory.searchAt(
          names, Directory::child, point -> isEmpty(point, heartbeat) ? entry : null);
    } catch (SystemException coveredOrGone) {
      return null;
    }
  }

  private static boolean isEmpty(Directory directory, Heartbeat heartbeat) throws SystemException {
    return directory.list(false, name -> true, heartbeat).isEmpty();
  }
}
