package sandboxgc.internal.host;

import sandboxgc.BytePath;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/**
 * How a filesystem treats root. A server that squashes root makes it an ordinary user, and does not
 * report that. Without writing, that shows only in what access(2) answers.
 */
public enum RootAccess {
  /** The filesystem is local, or root may write where only a directory's owner could. */
  FULL,

  /** Root may not write in a directory. */
  REFUSED,

  /** A squashed root, too, could write in all the directories that were asked. */
  UNKNOWN;

  /** The user that a squashed root is, unless the server names another. */
  public static final int NOBODY = 65534;

  private static final int WRITABLE_BY_OTHERS = 022;

  /** Asks about a directory, and those above it in its mount. The caller must be root. */
  public static RootAccess to(Directory directory, HostFiles files, MountTable table)
      throws SystemException {
    long device = directory.status().device();
    BytePath at = directory.path();
    // It may lie beneath another mount.
    while (!table.visibleAt(at).row().isOn(device) && !at.equals(BytePath.ROOT)) {
      at = at.parent();
    }
    MountRow mount = table.visibleAt(at).row();
    if (!mount.mayHang()) {
      return FULL;
    }
    for (RootAccess known = UNKNOWN; ; at = at.parent()) {
      RootAccess here = at(at, files);
      if (here == REFUSED) {
        return REFUSED;
      }
      // With this option of FUSE the kernel answers, and not the server.
      known = here == FULL && mount.option("default_permissions") == null ? FULL : known;
      if (at.equals(mount.target())) {
        return known;
      }
    }
  }

  /** Asks about one resolved directory. */
  public static RootAccess at(BytePath path, HostFiles files) throws SystemException {
    try (Directory directory = files.open(path)) {
      Errno error = directory.writeError();
      if (error != null) {
        return error == Errno.EACCES ? REFUSED : UNKNOWN;
      }
      FileStatus status = directory.status();
      return status.owner() != NOBODY && (status.mode() & WRITABLE_BY_OTHERS) == 0 ? FULL : UNKNOWN;
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EACCES) {
        return REFUSED;
      }
      throw failure;
    }
  }
}
