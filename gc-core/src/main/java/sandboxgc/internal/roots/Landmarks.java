package sandboxgc.internal.roots;

import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/** Tells which directories are sandboxes in a root with landmarks, where names alone do not. */
public final class Landmarks {
  /** No sandbox is searched for further below a root, since each level takes a descriptor. */
  private static final int DEEPEST = 64;

  private Landmarks() {}

  /** Returns whether an entry of this directory is a sandbox, given that none above it is. */
  public static boolean isSandbox(Directory parent, RootPosition position) throws SystemException {
    if (!position.needsLandmark()) {
      return position.isSandbox();
    }
    return groupOf(parent, position, null).size() > 1 || hasLandmark(parent, position);
  }

  /** Returns whether a tree was a sandbox at this position, before a deadline set it aside. */
  public static boolean wasSandbox(Directory parent, RootPosition position, BytePath location)
      throws SystemException {
    if (!position.needsLandmark()
        || groupOf(parent, position, AsideDirectory.stampOf(location).name().text()).size() > 1) {
      return true;
    }
    try (Directory aside = parent.child(location.parent().name())) {
      return hasLandmark(aside, position);
    } catch (SystemException failure) {
      if (!failure.errno().isMissing()) {
        throw failure;
      }
      return false;
    }
  }

  /** With a stamp, the companions that were set aside under it count too. */
  private static List<BytePath> groupOf(
      Directory parent, RootPosition position, @Nullable String stamp) throws SystemException {
    return position
        .root()
        .companions()
        .groupOf(
            position.path(),
            sibling ->
                has(parent, sibling.name(), Landmarks::mayBeCompanion)
                    || (stamp != null
                        && has(
                            parent, AsideDirectory.nameFor(sibling.name(), stamp), any -> true)));
  }

  private static boolean hasLandmark(Directory parent, RootPosition position)
      throws SystemException {
    try (Directory directory = parent.child(position.path().name())) {
      return isIn(directory, position);
    } catch (SystemException failure) {
      Errno errno = failure.errno();
      if (errno != Errno.EXDEV && !errno.isMissing() && !errno.isDenied()) {
        throw failure;
      }
    }
    return false;
  }

  /** Returns whether the directory at this position contains one of its root's landmarks. */
  public static boolean isIn(Directory directory, RootPosition position) throws SystemException {
    for (String landmark : position.root().given().landmarks()) {
      if (has(directory, BytePath.of(landmark), any -> true)) {
        return true;
      }
    }
    return false;
  }

  /** Takes a directory that is no sandbox. */
  public static boolean mayHoldSandboxes(RootPosition position) {
    return position.mayHoldSandboxes()
        || (position.needsLandmark()
            && position.path().relativeTo(position.root().path()).components().size() < DEEPEST);
  }

  /** Returns the sandbox that a path is or lies in, or null. */
  public static @Nullable BytePath sandboxAround(RootPosition position, HostFiles files)
      throws SystemException {
    if (position.sandbox() == null || position.root().given().landmarks().isEmpty()) {
      return position.sandbox();
    }
    RootPosition at = RootPosition.of(position.root());
    for (BytePath name : position.path().relativeTo(at.path()).components()) {
      try (Directory parent = files.open(at.path())) {
        at = at.down(name);
        // What is gone has lost its landmark, but its job may outlive it.
        if (at.isSandbox() && (!has(parent, name, any -> true) || isSandbox(parent, at))) {
          return at.path();
        }
      } catch (SystemException failure) {
        if (!failure.errno().isMissing()) {
          throw failure;
        }
      }
    }
    return null;
  }

  private static boolean mayBeCompanion(FileStatus entry) {
    return entry.isDirectory() || entry.isRegularFile();
  }

  /** Returns whether a directory has an entry of this name and kind. A mount is of any kind. */
  public static boolean has(Directory directory, BytePath name, Predicate<FileStatus> kind)
      throws SystemException {
    try {
      FileStatus entry = directory.status(name);
      return entry != null && kind.test(entry);
    } catch (SystemException failure) {
      if (failure.errno() != Errno.EXDEV) {
        throw failure;
      }
      return true;
    }
  }
}
