package sandboxgc.internal.host;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** A doomed path held by descriptors, so that what is judged is what gets deleted. */
public final class OpenTree implements AutoCloseable {
  private final BytePath path;
  private final List<Runnable> onClose = new ArrayList<>();
  private @Nullable Directory parent;
  private @Nullable Directory top;
  private @Nullable FileStatus status;
  private boolean mountPoint;

  private OpenTree(BytePath path) {
    this.path = path;
  }

  /** Opens a resolved path, without a look into what may be mounted on it. Takes no lock. */
  public static OpenTree open(HostFiles files, BytePath path, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.inside("look into", path.parent());
    OpenTree claim = new OpenTree(path);
    try {
      claim.parent = files.open(path.parent());
      claim.onClose(claim.parent::close);
      claim.openTop();
    } catch (SystemException failure) {
      claim.close();
      if (!failure.errno().isMissing()) {
        throw failure;
      }
    }
    return claim;
  }

  /** Like {@link #open}, in a parent that the caller has open, and closes itself. */
  public static OpenTree in(Directory parent, BytePath path) throws SystemException {
    OpenTree claim = new OpenTree(path);
    claim.parent = parent;
    try {
      claim.openTop();
      return claim;
    } catch (SystemException failure) {
      claim.close();
      throw failure;
    }
  }

  /** Opens the top; again, once the mounts on it are gone. */
  public void openTop() throws SystemException {
    mountPoint = false;
    try {
      try {
        top = parent().child(path.name());
        status = top.status();
      } catch (SystemException failure) {
        if (!failure.errno().isMissing()) {
          throw failure;
        }
        status = parent().status(path.name());
      }
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV) {
        throw failure;
      }
      mountPoint = true;
    }
  }

  public BytePath path() {
    return path;
  }

  public boolean isAbsent() {
    return status == null && !mountPoint;
  }

  public boolean isMountPoint() {
    return mountPoint;
  }

  public boolean isTrash() {
    return Trash.isTrash(path.name());
  }

  /** Returns the directory that holds the path, which must not be absent. */
  public Directory parent() {
    return requireNonNull(parent);
  }

  /** Returns the top, or null if the path is absent, a mount point or not a directory. */
  public @Nullable Directory top() {
    return top;
  }

  /** Returns the status when claimed, or null if the path is absent or a mount point. */
  public @Nullable FileStatus status() {
    return status;
  }

  /** Work on the directory that a path shows. */
  @FunctionalInterface
  public interface Look<R> {
    R at(Directory shown) throws SystemException;
  }

  /**
   * Looks at what the path shows: the top, or the mount on it, which is let go again so that it is
   * not busy. Returns {@code otherwise} if that is not a directory.
   */
  public <R> R look(Look<R> look, R otherwise, Heartbeat heartbeat) throws SystemException {
    if (!mountPoint) {
      return top == null ? otherwise : look.at(top);
    }
    heartbeat.inside("look into", path);
    try (Directory mounted = parent().enter(path.name())) {
      return look.at(mounted);
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return otherwise;
      }
      throw failure;
    }
  }

  /**
   * Returns whether the name still leads to what was claimed. Another collector may have been
   * quicker.
   */
  public boolean isCurrent() throws SystemException {
    try {
      return status == null || status.isSameFile(parent().status(path.name()));
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV) {
        return false;
      }
      throw failure;
    }
  }

  /** Has something released together with the claim. */
  public void onClose(Runnable release) {
    onClose.add(release);
  }

  @Override
  public void close() {
    if (top != null) {
      top.close();
    }
    top = null;
    parent = null;
    onClose.forEach(Runnable::run);
    onClose.clear();
  }
}
