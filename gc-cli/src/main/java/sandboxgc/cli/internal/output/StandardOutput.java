package sandboxgc.cli.internal.output;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** Standard output, where a reader that leaves early, as head(1) does, is no failure. */
public final class StandardOutput extends OutputStream {
  private final OutputStream out = new FileOutputStream(FileDescriptor.out);
  private static volatile boolean readerLeft;

  StandardOutput() {}

  /** Returns whether a write has found that nobody reads. */
  public static boolean hasNoReader() {
    return readerLeft;
  }

  @Override
  public void write(int one) throws IOException {
    write(new byte[] {(byte) one}, 0, 1);
  }

  @Override
  public void write(byte[] bytes, int offset, int length) throws IOException {
    try {
      if (!readerLeft) {
        out.write(bytes, offset, length);
      }
    } catch (IOException failure) {
      // Java gives EPIPE only as text. The launcher fixes the locale.
      readerLeft = "Broken pipe".equals(failure.getMessage());
      if (!readerLeft) {
        throw failure;
      }
    }
  }
}
