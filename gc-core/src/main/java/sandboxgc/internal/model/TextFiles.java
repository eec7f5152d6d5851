package sandboxgc.internal.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Undoes what editors add to a text file. */
public final class TextFiles {
  private TextFiles() {}

  /** Drops a byte order mark. If it announces UTF-16, the text is recoded as UTF-8. */
  public static byte[] withoutByteOrderMark(byte[] content) {
    if (startsWith(content, 0xef, 0xbb, 0xbf)) {
      return Arrays.copyOfRange(content, 3, content.length);
    }
    boolean utf16 = startsWith(content, 0xff, 0xfe) || startsWith(content, 0xfe, 0xff);
    return utf16 ? new String(content, StandardCharsets.UTF_16).getBytes(UTF_8) : content;
  }

  private static boolean startsWith(byte[] content, int... mark) {
    for (int i = 0; i < mark.length; i++) {
      if (i == content.length || (content[i] & 0xff) != mark[i]) {
        return false;
      }
    }
    return true;
  }
}
