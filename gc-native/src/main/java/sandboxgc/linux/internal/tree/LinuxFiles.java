package sandboxgc.linux.internal.tree;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Scratch;
import sandboxgc.linux.internal.sys.Self;

/** {@link HostFiles} through system calls. */
public final class LinuxFiles implements HostFiles {
  private final Lookup lookup;

  public LinuxFiles(Lookup lookup) {
    this.lookup = lookup;
  }

  @Override
  public BytePath workingDirectory() throws SystemException {
    return Self.workingDirectory();
  }

  @Override
  public Directory open(BytePath path) throws SystemException {
    return new OpenDirectory(lookup, lookup.directory(path));
  }

  @Override
  public @Nullable BytePath readLink(BytePath path) throws SystemException {
    try {
      return Descriptor.readLink(path);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EINVAL) {
        return null;
      }
      throw failure;
    }
  }

  @Override
  public FileStatus status(BytePath path) throws SystemException {
    return status(path, 0);
  }

  @Override
  public FileStatus cachedStatus(BytePath path) throws SystemException {
    return status(path, Flags.AT_STATX_DONT_SYNC);
  }

  private static FileStatus status(BytePath path, int flags) throws SystemException {
    Scratch scratch = Scratch.get();
    Call.check(scratch.stat().load(Flags.AT_FDCWD, scratch.path(path), flags), "examine", path);
    return scratch.stat().toStatus();
  }

  @Override
  public byte[] read(BytePath path, int limit) throws SystemException {
    return Descriptor.read(path, limit);
  }
}
