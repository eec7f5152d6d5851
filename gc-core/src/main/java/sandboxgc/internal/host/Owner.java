package sandboxgc.internal.host;

/** A thread that has the file permissions of one directory's owner. It ends when this is closed. */
public interface Owner extends AutoCloseable {
  /** Returns the directory with its calls, and those of its children, made on that thread. */
  Directory in(Directory directory);

  @Override
  void close();
}
