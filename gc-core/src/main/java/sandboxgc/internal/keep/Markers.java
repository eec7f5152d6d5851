package sandboxgc.internal.keep;

import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * The files by which people stop removals. A job's own do not count: they must belong to root or to
 * the collector's user. Thread-safe.
 */
public final class Markers {
  private static final BytePath KEEP = BytePath.of(".gc-keep");
  private static final BytePath PAUSE = BytePath.of(".gc-pause");

  private final HostFiles files;
  private final int user;
  private final @Nullable BytePath stateDirectory;
  private final @Nullable Map<BytePath, Boolean> pauses;

  public Markers(Host host, @Nullable BytePath stateDirectory) {
    this(host.files(), host.userId(), stateDirectory, null);
  }

  private Markers(
      HostFiles files,
      int user,
      @Nullable BytePath stateDirectory,
      @Nullable Map<BytePath, Boolean> pauses) {
    this.files = files;
    this.user = user;
    this.stateDirectory = stateDirectory;
    this.pauses = pauses;
  }

  /** Returns markers that look for each directory's pause file only once. */
  Markers remembering() {
    return new Markers(files, user, stateDirectory, new ConcurrentHashMap<>());
  }

  /** Returns the verdict if the tree's top has a pin, on either side of a mount that covers it. */
  @Nullable Verdict pin(OpenTree tree, Heartbeat heartbeat) throws SystemException {
    // A pin that is itself a mount does not show among the tree's own files.
    Directory top = tree.top();
    boolean pinned =
        (top != null && has(top, KEEP))
            || ((top == null || !tree.mountPoints().isEmpty())
                && tree.search(side -> has(side, KEEP) ? side.path() : null, heartbeat) != null);
    return pinned ? pinned(tree.path()) : null;
  }

  /**
   * Returns the verdict if a directory in the tree has a pin, or one on the way to it has a pause.
   */
  @Nullable Verdict inside(OpenTree tree, BytePath relative, Heartbeat heartbeat)
      throws SystemException {
    OpenTree.Search<Verdict> search = side -> along(side, relative.components(), heartbeat);
    Directory top = tree.top();
    Verdict shown = top == null || tree.mountPoints().isEmpty() ? null : search.in(top);
    return shown != null ? shown : tree.search(search, heartbeat);
  }

  private @Nullable Verdict along(Directory directory, List<BytePath> names, Heartbeat heartbeat)
      throws SystemException {
    if (names.isEmpty()) {
      return has(directory, KEEP) ? pinned(directory.path()) : null;
    }
    if (has(directory, PAUSE)) {
      return paused(directory.path());
    }
    heartbeat.inside("look into", directory.path().resolve(names.get(0)));
    try (Directory next = directory.enter(names.get(0))) {
      return along(next, names.subList(1, names.size()), heartbeat);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || OpenTree.isDead(failure)) {
        return null;
      }
      throw failure;
    }
  }

  /**
   * Returns the verdict if the state directory or one of these resolved directories has a pause.
   */
  public @Nullable Verdict pause(Collection<BytePath> directories, Heartbeat heartbeat)
      throws SystemException {
    if (stateDirectory != null && isPaused(stateDirectory, heartbeat)) {
      return paused(stateDirectory);
    }
    for (BytePath directory : directories) {
      if (isPaused(directory, heartbeat)) {
        return paused(directory);
      }
    }
    return null;
  }

  private boolean isPaused(BytePath directory, Heartbeat heartbeat) throws SystemException {
    Boolean paused = pauses == null ? null : pauses.get(directory);
    if (paused == null) {
      heartbeat.inside("look into", directory);
      paused =
          directory.equals(stateDirectory)
              ? counts(files.statusIfPresent(directory.resolve(PAUSE)))
              : hasPause(directory);
      if (pauses != null) {
        pauses.put(directory, paused);
      }
    }
    return paused;
  }

  private boolean hasPause(BytePath directory) throws SystemException {
    try (Directory open = files.open(directory)) {
      return has(open, PAUSE);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || failure.errno() == Errno.ELOOP) {
        return false;
      }
      throw failure;
    }
  }

  private static Verdict pinned(BytePath directory) {
    return Verdict.kept(Reason.PINNED, directory.resolve(KEEP) + " pins it");
  }

  private static Verdict paused(BytePath directory) {
    return Verdict.kept(Reason.PAUSED, directory.resolve(PAUSE) + " exists");
  }

  private boolean has(Directory directory, BytePath marker) throws SystemException {
    try {
      return counts(directory.status(marker));
    } catch (SystemException failure) {
      // Only a privileged process can have mounted it there.
      if (failure.errno() == Errno.EXDEV) {
        return true;
      }
      throw failure;
    }
  }

  private boolean counts(@Nullable FileStatus marker) {
    return marker != null && (marker.owner() == 0 || marker.owner() == user);
  }
}
