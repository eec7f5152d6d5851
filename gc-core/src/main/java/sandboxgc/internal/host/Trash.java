package sandboxgc.internal.host;

import java.util.HashMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import sandboxgc.BytePath;
import sandboxgc.Outcome;
import sandboxgc.Report;
import sandboxgc.Result;

/**
 * The name that a tree has while it is deleted: a prefix, a hash of its own name, and a random
 * part. Trash outlives the release that made it, so the format must not change.
 */
public final class Trash {
  private static final String PREFIX = ".gc-trash-";
  private static final int DIGITS = 16;
  private static final int STEM_LENGTH = PREFIX.length() + DIGITS + 1;

  private Trash() {}

  public static BytePath nameFor(BytePath name) {
    return BytePath.of(
        stemFor(name) + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextLong()));
  }

  /** Returns what all trash of this name starts with. */
  public static String stemFor(BytePath name) {
    return PREFIX + HexFormat.of().toHexDigits(hash(name)) + "-";
  }

  /** Returns the 64-bit FNV-1a hash, which is the same in every process and release. */
  public static long hash(BytePath name) {
    long hash = 0xcbf29ce484222325L;
    for (byte next : name.bytes()) {
      hash = (hash ^ (next & 0xff)) * 0x100000001b3L;
    }
    return hash;
  }

  public static String stemOf(BytePath trash) {
    return trash.text().substring(0, STEM_LENGTH);
  }

  public static boolean isTrash(BytePath name) {
    if (name.length() != STEM_LENGTH + DIGITS) {
      return false;
    }
    String text = name.text();
    for (int i = PREFIX.length(); i < text.length(); i++) {
      if (i == STEM_LENGTH - 1 ? text.charAt(i) != '-' : !HexFormat.isHexDigit(text.charAt(i))) {
        return false;
      }
    }
    return text.startsWith(PREFIX);
  }

  /** Returns the trash that earlier runs left of these siblings, each with the path that it was. */
  public static Map<BytePath, BytePath> find(
      HostFiles files, List<BytePath> siblings, Heartbeat heartbeat) throws SystemException {
    BytePath parent = siblings.get(0).parent();
    Map<String, BytePath> byStem = new HashMap<>();
    Map<BytePath, BytePath> found = new LinkedHashMap<>();
    heartbeat.inside("list", parent);
    try (Directory directory = files.open(parent)) {
      for (BytePath trash : directory.list(true, Trash::isTrash, heartbeat)) {
        if (byStem.isEmpty()) {
          siblings.forEach(path -> byStem.put(stemFor(path.name()), path));
        }
        BytePath original = byStem.get(stemOf(trash));
        if (original != null) {
          found.put(parent.resolve(trash), original);
        }
      }
    } catch (SystemException failure) {
      if (!failure.errno().isMissing() && failure.errno() != Errno.ELOOP) {
        throw failure;
      }
    }
    return found;
  }

  /** Returns a sweep's rows of trash that is still there. */
  public static List<Result> leftIn(Report report) {
    return report.results().stream()
        .filter(row -> row.outcome() != Outcome.REMOVED && isTrash(row.path().name()))
        .toList();
  }
}
