package sandboxgc.linux.internal.tree;

import java.util.Arrays;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.ReadableFile;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;

/** {@link ReadableFile} through system calls. */
final class OpenFile implements ReadableFile {
  private static final int SEEK_SET = 0;

  private final Descriptor file;

  private OpenFile(Descriptor file) {
    this.file = file;
  }

  /** Looks before it opens, since opening a FIFO blocks and opening a device may act on it. */
  static OpenFile open(BytePath path) throws SystemException {
    try (Descriptor place = Descriptor.open(path, Flags.O_PATH)) {
      if (!place.status().isRegularFile()) {
        throw new SystemException("read", path + ", which is no regular file", Errno.EINVAL);
      }
      return new OpenFile(
          new Descriptor(
              Descriptor.reopen(place.number(), Flags.O_RDONLY | Flags.O_NOATIME), path));
    }
  }

  @Override
  public FileStatus status() throws SystemException {
    return file.status();
  }

  @Override
  public byte[] read(long offset, int length) throws SystemException {
    long position = Call.LSEEK.invoke(file.number(), offset, SEEK_SET);
    Call.check(position, "read", file);
    Buffer data = CallBuffers.get().data();
    byte[] bytes = new byte[length];
    int filled = 0;
    while (filled < length) {
      int wanted = Math.min(data.size(), length - filled);
      int count = Call.check(Call.READ.invoke(file.number(), data.address(), wanted), "read", file);
      if (count == 0) {
        return Arrays.copyOf(bytes, filled);
      }
      data.bytes().get(0, bytes, filled, count);
      filled += count;
    }
    return bytes;
  }

  @Override
  public void close() {
    file.close();
  }
}
