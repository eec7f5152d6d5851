package sandboxgc.cli.internal.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import org.apache.commons.io.ByteOrderMark;
import org.apache.commons.io.input.BOMInputStream;

/** Reads the files that people write, as their editors save them. */
public final class TextFiles {
  private TextFiles() {}

  /**
   * Drops a byte order mark, and recodes UTF-16 as UTF-8. Other bytes stay, as they may be names.
   */
  public static byte[] withoutByteOrderMark(byte[] content) {
    try (BOMInputStream in =
        BOMInputStream.builder()
            .setByteArray(content)
            .setByteOrderMarks(ByteOrderMark.UTF_8, ByteOrderMark.UTF_16LE, ByteOrderMark.UTF_16BE)
            .get()) {
      ByteOrderMark mark = in.getBOM();
      return mark == null || mark.equals(ByteOrderMark.UTF_8)
          ? in.readAllBytes()
          : new String(in.readAllBytes(), mark.getCharsetName()).getBytes(UTF_8);
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
