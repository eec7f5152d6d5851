package sandboxgc.cli.internal.output;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * The directory that a table's paths share, which is printed once so that the rows fit a terminal.
 */
final class Prefix {
  private static final int WORTHWHILE_LENGTH = 16;

  private final @Nullable BytePath shared;

  Prefix(List<BytePath> paths) {
    BytePath common = paths.size() < 2 ? BytePath.ROOT : paths.get(0).parent();
    for (BytePath path : paths) {
      while (!common.equals(BytePath.ROOT) && (!path.startsWith(common) || path.equals(common))) {
        common = common.parent();
      }
    }
    shared = common.length() < WORTHWHILE_LENGTH ? null : common;
  }

  void announce(Console console) {
    if (shared != null) {
      console.out().println("in " + shared + ":");
    }
  }

  String shorten(BytePath path) {
    return (shared == null || !path.startsWith(shared) ? path : path.relativeTo(shared)).toString();
  }

  String shorten(String sentence) {
    return shared == null ? sentence : sentence.replace(" " + shared + "/", " ");
  }
}
