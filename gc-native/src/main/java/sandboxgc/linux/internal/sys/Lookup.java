package sandboxgc.linux.internal.sys;

import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.SystemException;

/**
 * Opens names without following a link and without crossing a mount. The check is part of the open.
 */
public final class Lookup {
  private static final long RESOLVE_NO_XDEV = 1;
  private static final long RESOLVE_NO_SYMLINKS = 4;
  private static final int OPEN_HOW_WORDS = 3;
  private static final int PATH_ONLY = Flags.O_PATH | Flags.O_NOFOLLOW | Flags.O_CLOEXEC;

  private volatile boolean openat2;

  private Lookup(boolean openat2) {
    this.openat2 = openat2;
  }

  /** Uses openat2(2) unless the kernel lacks it or a seccomp filter blocks it. */
  public static Lookup probe() {
    long root =
        openat2(Flags.AT_FDCWD, CallBuffers.get().path("/"), PATH_ONLY, RESOLVE_NO_SYMLINKS);
    if (root >= 0) {
      Call.CLOSE.invoke(root);
    }
    return new Lookup(root >= 0);
  }

  public boolean usesOpenat2() {
    return openat2;
  }

  private static long openat2(int directory, long name, int flags, long resolve) {
    Buffer how = CallBuffers.get().structure();
    how.zeroed(OPEN_HOW_WORDS).putLong(0, flags).putLong(16, resolve);
    return Call.OPENAT2.invoke(directory, name, how.address(), (long) OPEN_HOW_WORDS * Long.BYTES);
  }

  /**
   * Opens one name in a directory. Returns a descriptor or the error number negated, which is EXDEV
   * if something is mounted on the name. It may overwrite {@link CallBuffers#path}.
   */
  public long within(int directory, long name, int flags) {
    if (openat2) {
      long opened =
          openat2(
              directory,
              name,
              flags | Flags.O_NOFOLLOW | Flags.O_CLOEXEC,
              RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS);
      if (Call.is(opened, Errno.EPERM) && (flags & Flags.O_NOATIME) != 0) {
        return within(directory, name, flags & ~Flags.O_NOATIME);
      }
      if (!Call.is(opened, Errno.ENOSYS)) {
        return opened;
      }
      openat2 = false;
    }
    return withinByMountId(directory, name, flags);
  }

  /**
   * O_PATH pins the file without asking its filesystem anything, and the real open is of that very
   * file.
   */
  private static long withinByMountId(int directory, long name, int flags) {
    long pinned = Call.OPENAT.invoke(directory, name, PATH_ONLY);
    if (pinned < 0) {
      return pinned;
    }
    try {
      return Descriptor.mountId(pinned) == Descriptor.mountId(directory)
          ? Descriptor.reopen(pinned, flags)
          : -Errno.EXDEV.number();
    } catch (SystemException unknown) {
      // Never ENOENT, which would read as "the entry has vanished".
      return -(unknown.errno() == Errno.EMFILE ? Errno.EMFILE : Errno.EIO).number();
    } finally {
      Call.CLOSE.invoke(pinned);
    }
  }

  /** Pins one name in a directory, or what is mounted on it, without following a link. */
  public static long pin(int directory, BytePath name, int flags) {
    return Call.OPENAT.invoke(directory, CallBuffers.get().path(name), PATH_ONLY | flags);
  }

  /** Pins a directory by its absolute path, across mounts but through no link. */
  public Descriptor directory(BytePath path) throws SystemException {
    if (openat2) {
      long opened =
          openat2(
              Flags.AT_FDCWD,
              CallBuffers.get().path(path),
              Flags.O_PATH | Flags.O_DIRECTORY | Flags.O_CLOEXEC,
              RESOLVE_NO_SYMLINKS);
      if (!Call.is(opened, Errno.ENAMETOOLONG) && !Call.is(opened, Errno.ENOSYS)) {
        return new Descriptor(opened, path);
      }
    }
    long at = pin(Flags.AT_FDCWD, BytePath.ROOT, Flags.O_DIRECTORY);
    for (BytePath name : path.components()) {
      int parent = Call.check(at, "open", path);
      at = pin(parent, name, Flags.O_DIRECTORY);
      if (Call.is(at, Errno.ENOTDIR) && isLink(parent, name)) {
        at = -Errno.ELOOP.number();
      }
      Call.CLOSE.invoke(parent);
    }
    return new Descriptor(at, path);
  }

  private static boolean isLink(int directory, BytePath name) {
    CallBuffers buffers = CallBuffers.get();
    return Call.READLINKAT.invoke(directory, buffers.path(name), buffers.data().address(), 1) >= 0;
  }
}
