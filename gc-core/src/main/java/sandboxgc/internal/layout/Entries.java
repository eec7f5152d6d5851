package sandboxgc.internal.layout;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ReadableFile;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Ancestors;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/**
 * Reads directory entries, and checks who can have made them. It follows no link. For one thread.
 */
final class Entries {
  private static final int FIRST_LOGIN_UID = 1000;
  private static final int GROUP_MAY_WRITE = 020;
  private static final int ALL_MAY_WRITE = 02;
  private static final String FUSE_OWNER = "user_id=";

  private final Host host;
  private final Heartbeat heartbeat;
  private @Nullable MountTable mounts;
  private boolean onlySystemAccounts;
  private boolean onlyLocalMounts;

  Entries(Host host, Heartbeat heartbeat) {
    this(host, null, heartbeat);
  }

  Entries(Host host, @Nullable MountTable mounts, Heartbeat heartbeat) {
    this.host = host;
    this.mounts = mounts;
    this.heartbeat = heartbeat;
  }

  /** Returns a copy for which only root and system accounts are agents, and no mount is theirs. */
  Entries ofSystemAccounts() {
    Entries strict = new Entries(host, mounts, heartbeat);
    strict.onlySystemAccounts = true;
    return strict;
  }

  /** Returns a copy for which a mount that may hang is empty. */
  Entries onLocalMounts() {
    Entries local = new Entries(host, mounts, heartbeat);
    local.onlyLocalMounts = true;
    return local;
  }

  private boolean isOffLimits(BytePath path) {
    return onlyLocalMounts && Ancestors.andSelf(path).anyMatch(this::isMountThatMayHang);
  }

  /** Reads the mount table when it is first needed, and then keeps it. */
  MountTable mounts() {
    if (mounts == null) {
      mounts = host.mountTable();
    }
    return mounts;
  }

  boolean exists(BytePath entry) throws SystemException {
    try {
      return status(entry) != null;
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV) {
        return true;
      }
      throw failure;
    }
  }

  boolean isDirectory(BytePath entry) throws SystemException {
    FileStatus status = status(entry);
    return status != null && status.isDirectory();
  }

  /** Returns the start of a regular file, with a char for each byte; of anything else, "". */
  String head(BytePath file, int bytes) throws SystemException {
    try (ReadableFile open = host.files().openFile(file)) {
      return new String(open.read(0, bytes), ISO_8859_1);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || failure.errno() == Errno.EINVAL) {
        return "";
      }
      throw failure;
    }
  }

  List<BytePath> directoriesIn(BytePath directory) throws SystemException {
    return list(directory, true);
  }

  List<BytePath> namesIn(BytePath directory) throws SystemException {
    return list(directory, false);
  }

  private List<BytePath> list(BytePath directory, boolean onlyDirectories) throws SystemException {
    if (isOffLimits(directory)) {
      return List.of();
    }
    heartbeat.inside("list", directory);
    try (Directory open = host.files().open(directory)) {
      return open.list(onlyDirectories, name -> true, heartbeat);
    } catch (SystemException failure) {
      if (leadsNowhere(failure)) {
        return List.of();
      }
      throw failure;
    }
  }

  boolean isMountThatMayHang(BytePath path) {
    return isMountPoint(path) && mounts().visibleAt(path).row().mayHang();
  }

  boolean isMountPoint(BytePath path) {
    return mounts().visibleAt(path).target().equals(path);
  }

  /**
   * An agent runs as root, as the owner of its directory, or as a system account that was let into
   * that directory.
   */
  boolean mayBeAnAgents(BytePath entry) throws SystemException {
    Integer owner = onlySystemAccounts && isMountPoint(entry) ? null : owner(entry);
    if (owner == null || mayBePlanted(entry)) {
      return false;
    }
    if (owner == 0 || onlySystemAccounts) {
      return Integer.compareUnsigned(owner, FIRST_LOGIN_UID) < 0;
    }
    FileStatus parent = host.files().status(entry.parent());
    return owner == parent.owner()
        || (Integer.compareUnsigned(owner, FIRST_LOGIN_UID) < 0
            && (parent.mode() & ALL_MAY_WRITE) == 0);
  }

  /**
   * A job can move another's file out of its sandbox and into a shared directory, so the owner
   * proves nothing there. To move a directory, it must be able to write to that.
   */
  private boolean mayBePlanted(BytePath entry) throws SystemException {
    FileStatus status = isMountPoint(entry) ? null : status(entry);
    return status != null
        && (!status.isDirectory() || (status.mode() & ALL_MAY_WRITE) != 0)
        && host.files().status(entry.parent()).isSticky();
  }

  /** Returns whether two siblings have one owner, who cannot have made them without help. */
  boolean wereGivenToOneUser(BytePath entry, BytePath sibling) throws SystemException {
    Integer owner = owner(entry);
    return owner != null
        && owner.equals(owner(sibling))
        && (host.files().status(entry.parent()).mode() & (GROUP_MAY_WRITE | ALL_MAY_WRITE)) == 0;
  }

  private @Nullable Integer owner(BytePath entry) throws SystemException {
    if (!isMountPoint(entry)) {
      FileStatus status = status(entry);
      return status == null ? null : status.owner();
    }
    MountRow mount = mounts().visibleAt(entry).row();
    // A FUSE server may claim any owner for its files. The kernel knows who mounted it.
    for (String option : mount.superOptions().split(",", -1)) {
      if (mount.type().startsWith("fuse") && option.matches(FUSE_OWNER + "[1-9]\\d*")) {
        return Integer.parseUnsignedInt(option.substring(FUSE_OWNER.length()));
      }
    }
    return host.files().cachedStatus(entry).owner();
  }

  private @Nullable FileStatus status(BytePath entry) throws SystemException {
    if (isOffLimits(entry)) {
      return null;
    }
    heartbeat.inside("look up", entry);
    try (Directory parent = host.files().open(entry.parent())) {
      return parent.status(entry.name());
    } catch (SystemException failure) {
      if (leadsNowhere(failure)) {
        return null;
      }
      throw failure;
    }
  }

  /** What the collector may not read, it cannot delete either. */
  static boolean leadsNowhere(SystemException failure) {
    Errno errno = failure.errno();
    return errno.isMissing() || errno.isDenied() || errno == Errno.ELOOP;
  }
}
