package sandboxgc.internal.keep;

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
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
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.RootAccess;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;

/**
 * The files by which people stop removals. A job's own do not count: they must belong to root, to
 * the collector's user, or to the user that a server makes of root. Thread-safe.
 */
public final class Markers {
  private static final BytePath KEEP = BytePath.of(".gc-keep");
  private static final BytePath PAUSE = BytePath.of(".gc-pause");

  private static final int WRITABLE_BY_ALL = 02;
  private static final int MOST_IGNORED_SHOWN = 20;

  private final Host host;
  private final HostFiles files;
  private final int user;
  private final @Nullable BytePath stateDirectory;
  private final @Nullable Map<BytePath, Boolean> pauses;
  private final Map<BytePath, String> ignored = new ConcurrentHashMap<>();

  public Markers(Host host, @Nullable BytePath stateDirectory) {
    this(host, stateDirectory, null);
  }

  private Markers(
      Host host, @Nullable BytePath stateDirectory, @Nullable Map<BytePath, Boolean> pauses) {
    this.host = host;
    files = host.files();
    user = host.userId();
    this.stateDirectory = stateDirectory;
    this.pauses = pauses;
  }

  /** Returns markers that look for each directory's pause file only once. */
  Markers remembering() {
    return new Markers(host, stateDirectory, new ConcurrentHashMap<>());
  }

  /** Returns a sentence on each marker that was met and does not count. */
  public List<String> ignored() {
    List<String> sentences =
        new ArrayList<>(
            new TreeMap<>(ignored).values().stream().limit(MOST_IGNORED_SHOWN).toList());
    if (ignored.size() > MOST_IGNORED_SHOWN) {
      sentences.add(
          "of the markers that do not count, "
              + (ignored.size() - MOST_IGNORED_SHOWN)
              + " more are not shown");
    }
    return sentences;
  }

  /** Returns the verdict if the tree's top has a pin, on either side of a mount that covers it. */
  public @Nullable Verdict pin(OpenTree tree, Heartbeat heartbeat) throws SystemException {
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
      paused = directory.equals(stateDirectory) ? hasPauseInState(directory) : hasPause(directory);
      if (pauses != null) {
        pauses.put(directory, paused);
      }
    }
    return paused;
  }

  /** The path of the state directory has not been resolved. */
  private boolean hasPauseInState(BytePath directory) throws SystemException {
    FileStatus marker = files.statusIfPresent(directory.resolve(PAUSE));
    return marker != null
        && (isOurs(marker)
            || hasPause(new Resolver(files).resolve(directory, Heartbeat.UNWATCHED)));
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
      FileStatus status = directory.status(marker);
      if (status == null || isOurs(status)) {
        return status != null;
      }
      String objection = objection(status.owner(), directory);
      if (objection != null) {
        BytePath path = directory.path().resolve(marker);
        ignored.put(path, path + " does not count: " + objection);
      }
      return objection == null;
    } catch (SystemException failure) {
      // Only a privileged process can have mounted it there.
      if (failure.errno() == Errno.EXDEV) {
        return true;
      }
      throw failure;
    }
  }

  private boolean isOurs(FileStatus marker) {
    return (marker.owner() == user);
  }

  /** Returns why a marker of this other user's is not taken for a squashed root's, or null. */
  private @Nullable String objection(int owner, Directory directory) throws SystemException {
    RootAccess access =
        user == 0 ? RootAccess.to(directory, files, host.mountTable()) : RootAccess.FULL;
    FileStatus around = directory.status();
    // Under another name than nobody, root shows by owning a directory where others may not write.
    boolean mayBeRoot =
        owner == RootAccess.NOBODY
            ? access != RootAccess.FULL
            : access == RootAccess.REFUSED
                && owner == around.owner()
                && RootAccess.at(directory.path(), files) == RootAccess.FULL;
    if (!mayBeRoot) {
      return "it belongs to uid " + Integer.toUnsignedString(owner) + ", and not to root";
    }
    return (around.mode() & WRITABLE_BY_ALL) == 0
        ? null
        : "it belongs to nobody, and all may write in its directory";
  }
}
