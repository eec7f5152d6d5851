package sandboxgc.internal.mount;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.List;
import java.util.StringTokenizer;
import sandboxgc.BytePath;

/** Parses {@code /proc/swaps}, which escapes names as mountinfo does. */
public final class SwapFiles {
  private SwapFiles() {}

  /** Returns the paths of the files, and leaves out the heading and the partitions. */
  public static List<BytePath> parse(byte[] content) {
    List<BytePath> files = new ArrayList<>();
    for (String line : new String(content, ISO_8859_1).split("\n", -1)) {
      StringTokenizer fields = new StringTokenizer(line, " \t");
      if (fields.countTokens() >= 2) {
        BytePath name = MountInfo.unescape(fields.nextToken());
        if (fields.nextToken().equals("file")) {
          files.add(name);
        }
      }
    }
    return files;
  }
}
