package sandboxgc.linux.internal.tree;

import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.ReadableFile;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Self;

/** {@link HostFiles} through system calls. */
public final class LinuxFiles implements HostFiles {
  private static final long LOCK_PATIENCE_NANOS = 3_000_000_000L;
  private static final long LOCK_POLL_NANOS = 2_000_000;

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
  public Directory openThroughLinks(BytePath path) throws SystemException {
    return new OpenDirectory(lookup, Descriptor.open(path, Flags.O_PATH | Flags.O_DIRECTORY));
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
  public boolean isSurelyMissing(BytePath path) {
    CallBuffers buffers = CallBuffers.get();
    return Call.is(
        Call.READLINKAT.invoke(Flags.AT_FDCWD, buffers.path(path), buffers.data().address(), 1),
        Errno.ENOENT);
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
    CallBuffers buffers = CallBuffers.get();
    Call.check(buffers.stat().load(Flags.AT_FDCWD, buffers.path(path), flags), "examine", path);
    return buffers.stat().toStatus();
  }

  @Override
  public byte[] read(BytePath path, int limit) throws SystemException {
    return Descriptor.read(path, limit);
  }

  @Override
  public ReadableFile openFile(BytePath path) throws SystemException {
    return OpenFile.open(path);
  }

  @Override
  public void makePrivateDirectory(BytePath path) throws SystemException {
    makeDirectories(path, 0700);
  }

  private static void makeDirectories(BytePath path, int mode) throws SystemException {
    long result = Call.MKDIRAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(path), mode);
    if (Call.is(result, Errno.ENOENT) && !path.equals(BytePath.ROOT)) {
      makeDirectories(path.parent(), 0755);
      result = Call.MKDIRAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(path), mode);
    }
    if (!Call.is(result, Errno.EEXIST)) {
      Call.check(result, "create", path);
    }
  }

  @Override
  public void inTurn(BytePath directory, Update update) throws SystemException {
    makePrivateDirectory(directory);
    BytePath path = directory.resolve("records.lock");
    try (Descriptor lock = Descriptor.open(path, Flags.O_RDWR | Flags.O_CREAT | Flags.O_NOFOLLOW)) {
      long start = System.nanoTime();
      long result = Call.FLOCK.invoke(lock.number(), FileLocks.LOCK_EXCLUSIVE_NOW);
      while (Call.is(result, Errno.EAGAIN) && System.nanoTime() - start < LOCK_PATIENCE_NANOS) {
        LockSupport.parkNanos(LOCK_POLL_NANOS);
        result = Call.FLOCK.invoke(lock.number(), FileLocks.LOCK_EXCLUSIVE_NOW);
      }
      Call.check(result, "lock", path);
      update.run();
    }
  }

  @Override
  public void discard(BytePath path) {
    Call.UNLINKAT.invoke(Flags.AT_FDCWD, CallBuffers.get().path(path), 0);
  }

  @Override
  public void replace(BytePath path, byte[] content, int mode) throws SystemException {
    CallBuffers buffers = CallBuffers.get();
    BytePath draft =
        path.parent()
            .resolve(
                ".sandbox-gc-" + Long.toHexString(ThreadLocalRandom.current().nextLong()) + ".tmp");
    try (Descriptor file = Descriptor.open(draft, Flags.O_WRONLY | Flags.O_CREAT | Flags.O_EXCL)) {
      file.write(content);
      Call.check(
          Call.FCHMODAT.invoke(
              Flags.AT_FDCWD, buffers.path(Descriptor.magicLink(file.number())), mode),
          "write",
          path);
      Call.check(
          Call.RENAMEAT.invoke(
              Flags.AT_FDCWD, buffers.path(draft), Flags.AT_FDCWD, buffers.secondPath(path)),
          "write",
          path);
    } catch (SystemException failure) {
      discard(draft);
      throw new SystemException("write", path, failure.errno());
    }
  }
}
