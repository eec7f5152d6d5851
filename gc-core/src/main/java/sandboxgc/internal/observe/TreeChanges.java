package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNullElse;

import java.time.Instant;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.model.Times;

/** Finds the entries of a tree that change from one moment to a later one. */
public final class TreeChanges {
  /** Each level takes a descriptor and a stack frame. What lies deeper is known by its inode. */
  private static final int DEEPEST = 64;

  private final OpenTree tree;
  private final Heartbeat heartbeat;
  private final Set<Long> linked = new HashSet<>();
  private final Set<Long> changed = new HashSet<>();

  /** File times, which on a share follow another clock than ours. */
  private Instant newestBefore = Instant.EPOCH;

  private Instant usedBefore = Instant.EPOCH;
  private Instant touchedBefore = Instant.EPOCH;
  private Instant readBefore = Instant.EPOCH;
  private Instant first = Instant.MAX;
  private Instant last = Instant.MIN;

  /** Notes how the tree is now, unless it is to be compared with what an earlier one has noted. */
  public TreeChanges(OpenTree tree, @Nullable TreeChanges earlier, Heartbeat heartbeat)
      throws SystemException {
    this.tree = tree;
    this.heartbeat = heartbeat;
    if (earlier != null) {
      linked.addAll(earlier.linked);
      newestBefore = earlier.newestBefore;
      usedBefore = earlier.usedBefore;
      touchedBefore = earlier.touchedBefore;
      readBefore = earlier.readBefore;
      return;
    }
    inEachSide(
        top -> {
          touchedBefore = Times.latest(touchedBefore, top.status().changed());
          noteBefore(top.status());
          top.walk(this::noteBefore, heartbeat);
          return null;
        });
  }

  /** Returns true, so that the walk goes on. */
  private boolean noteBefore(FileStatus file) {
    newestBefore = Times.latest(newestBefore, file.changed());
    usedBefore =
        Times.latest(usedBefore, Collections.min(List.of(file.modified(), file.changed())));
    if (file.hasOtherLinks()) {
      linked.add(file.inode());
    } else if (!file.isDirectory()) {
      touchedBefore = Times.latest(touchedBefore, file.changed());
    }
    readBefore = file.isRegularFile() ? Times.latest(readBefore, file.accessed()) : readBefore;
    return true;
  }

  private void inEachSide(OpenTree.Search<Boolean> visit) throws SystemException {
    heartbeat.inside("look for changes in", tree.path());
    tree.search(visit, heartbeat);
    tree.searchOwnTmpfs((top, way) -> visit.in(top));
  }

  public CommandRecords.Earlier earlier() {
    return new CommandRecords.Earlier(
        usedBefore, Times.latest(touchedBefore, usedBefore), readBefore);
  }

  /** Returns the latest ctime that has been seen. */
  public Instant newest() {
    return Times.latest(newestBefore, last);
  }

  /** Returns what has changed since, or null if nothing has. */
  public CommandRecords.@Nullable Changes find() throws SystemException {
    inEachSide(
        top -> {
          compare(top, 0);
          return null;
        });
    return changed.isEmpty() ? null : CommandRecords.Changes.of(earlier(), first, last, changed);
  }

  private void compare(Directory directory, int depth) throws SystemException {
    note(directory.status(), Trash.hash(directory.path()));
    if (depth == DEEPEST) {
      directory.walk(file -> note(file, file.inode()), heartbeat);
      return;
    }
    for (BytePath name : directory.list(false, any -> true, heartbeat)) {
      heartbeat.beat();
      try {
        FileStatus file = directory.status(name);
        if (file != null && file.isDirectory()) {
          try (Directory child = directory.child(name)) {
            compare(child, depth + 1);
          }
        } else if (file != null) {
          note(file, Trash.hash(directory.path().resolve(name)));
        }
      } catch (SystemException failure) {
        Errno errno = failure.errno();
        if (errno != Errno.EXDEV && errno != Errno.EACCES && !errno.isMissing()) {
          throw failure;
        }
      }
    }
  }

  /** The removal of another tree sets the ctime of the files that it shared with this one. */
  private boolean note(FileStatus file, long name) {
    if (file.changed().isAfter(newestBefore)
        && (!linked.contains(file.inode()) || file.modified().isAfter(newestBefore))) {
      changed.add(name);
      for (Instant time :
          List.of(
              file.changed(), file.modified(), requireNonNullElse(file.born(), file.changed()))) {
        if (time.isAfter(newestBefore) && !time.isAfter(file.changed())) {
          first = time.isBefore(first) ? time : first;
          last = Times.latest(last, time);
        }
      }
    }
    return true;
  }
}
