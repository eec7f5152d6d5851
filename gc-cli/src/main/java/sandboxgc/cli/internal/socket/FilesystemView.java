package sandboxgc.cli.internal.socket;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.Links;
import sandboxgc.internal.host.SystemException;

/**
 * The files as a process sees them whose root is at {@code root}, such as {@code /proc/PID/root}.
 * Links are followed here, because the kernel would start an absolute one at our own root.
 */
record FilesystemView(HostFiles files, BytePath root) {

  /**
   * Returns whether a path names the same file in both views. A link in its last component is not
   * followed; for that, and for a name that both lack, the directories are compared.
   */
  boolean agreesWith(FilesystemView other, BytePath path, Heartbeat heartbeat)
      throws SystemException {
    heartbeat.at("look up", path);
    BytePath here = resolve(path);
    BytePath there = other.resolve(path);
    while (true) {
      FileStatus ours = statusUnlessLink(here);
      FileStatus theirs = other.statusUnlessLink(there);
      if (ours != null || theirs != null) {
        return ours != null && ours.isSameFile(theirs);
      }
      if (!here.name().equals(there.name()) || !Objects.equals(linkAt(here), other.linkAt(there))) {
        return false;
      }
      here = here.parent();
      there = there.parent();
    }
  }

  /** Follows each link but one in the last component. What does not exist is kept as written. */
  private BytePath resolve(BytePath path) throws SystemException {
    return Links.follow(path, (next, last) -> last ? null : linkAt(next));
  }

  private @Nullable BytePath linkAt(BytePath path) throws SystemException {
    try {
      return path.equals(BytePath.ROOT) ? null : files.readLink(inOurView(path));
    } catch (SystemException failure) {
      throwUnlessMissing(failure);
      return null;
    }
  }

  private @Nullable FileStatus statusUnlessLink(BytePath path) throws SystemException {
    try {
      return linkAt(path) == null ? files.cachedStatus(inOurView(path)) : null;
    } catch (SystemException failure) {
      if (path.equals(BytePath.ROOT)) {
        throw failure;
      }
      throwUnlessMissing(failure);
      return null;
    }
  }

  private static void throwUnlessMissing(SystemException failure) throws SystemException {
    if (!failure.errno().isMissing()) {
      throw failure;
    }
  }

  private BytePath inOurView(BytePath path) {
    return root.resolve(path.relativeTo(BytePath.ROOT));
  }
}
