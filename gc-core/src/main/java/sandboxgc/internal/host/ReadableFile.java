package sandboxgc.internal.host;

/** An open regular file. For one thread at a time. */
public interface ReadableFile extends AutoCloseable {
  FileStatus status() throws SystemException;

  /** Returns {@code length} bytes from {@code offset} on, or fewer if the file ends first. */
  byte[] read(long offset, int length) throws SystemException;

  @Override
  void close();
}
