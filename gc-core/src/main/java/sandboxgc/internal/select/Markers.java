package sandboxgc.internal.select;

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
 * the collector's user.
 */
public final class Markers {
  private static final BytePath KEEP = BytePath.of(".gc-keep");
  private static final BytePath PAUSE = BytePath.of(".gc-pause");

  private final HostFiles files;
  private final int user;
  private final @Nullable BytePath stateDirectory;

  public Markers(Host host, @Nullable BytePath stateDirectory) {
    files = host.files();
    user = host.userId();
    this.stateDirectory = stateDirectory;
  }

  /** Returns the pin at a sandbox's top, or null. */
  @Nullable Verdict pin(Directory top) throws SystemException {
    return has(top, KEEP)
        ? Verdict.kept(Reason.PINNED, top.path().resolve(KEEP) + " pins it")
        : null;
  }

  /** Returns the pin of a claimed tree, or null. */
  public @Nullable Verdict pin(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    return Keep.find(claim, this::pin, heartbeat);
  }

  /** Returns the pause or pin that holds a claimed tree, or null. */
  public @Nullable Verdict on(OpenTree claim, Heartbeat heartbeat) throws SystemException {
    Verdict pause = pause(claim.path().parent(), heartbeat);
    return pause != null ? pause : pin(claim, heartbeat);
  }

  /**
   * Returns the pause file of the state directory, of this resolved directory or of one above it;
   * or null.
   */
  public @Nullable Verdict pause(BytePath directory, Heartbeat heartbeat) throws SystemException {
    Verdict pause = pauseOfNode(heartbeat);
    for (BytePath above = directory;
        pause == null && !above.equals(BytePath.ROOT);
        above = above.parent()) {
      heartbeat.inside("look into", above);
      try (Directory open = files.open(above)) {
        pause = has(open, PAUSE) ? paused(above) : null;
      } catch (SystemException failure) {
        if (!failure.errno().isMissing()) {
          throw failure;
        }
      }
    }
    return pause;
  }

  /** Returns the pause file of the state directory, or null. */
  public @Nullable Verdict pauseOfNode(Heartbeat heartbeat) throws SystemException {
    if (stateDirectory == null) {
      return null;
    }
    heartbeat.inside("look into", stateDirectory);
    return counts(files.statusIfPresent(stateDirectory.resolve(PAUSE)))
        ? paused(stateDirectory)
        : null;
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
