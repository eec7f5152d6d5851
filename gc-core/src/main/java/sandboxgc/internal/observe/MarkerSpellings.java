package sandboxgc.internal.observe;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;

/**
 * Finds the names that were meant as markers, such as ".GC_KEEP" or ".gc-keep.txt". Only a listing
 * shows them, so a directory that many trees lie in is listed once in a run. Thread-safe.
 */
final class MarkerSpellings {
  // ".gc-keep.off" was switched off, and "gc_pause.txt" is more likely a job's log.
  private static final Pattern NAMES =
      Pattern.compile("(?i)(?=\\.|[^.]*$)\\.?gc[-_. ]?(?:(keep)|paused?)(?:\\.txt)?\\s*");
  static final String FIRST_CHARACTERS = ".gG";
  static final int LONGEST = ".gc-paused.txt\r".length();
  private static final int MOST_REMEMBERED = 4096;

  private final Map<BytePath, List<BytePath>> remembered = new ConcurrentHashMap<>();

  /** Returns the marker that a name stands for, or null. Every name of a listing is tested. */
  static Markers.@Nullable Kind kindOf(BytePath name) {
    if (name.length() < "gckeep".length() || name.length() > LONGEST) {
      return null;
    }
    byte[] bytes = name.bytes();
    int at = bytes[0] == '.' ? 1 : 0;
    if ((bytes[at] | 0x20) != 'g' || (bytes[at + 1] | 0x20) != 'c') {
      return null;
    }
    Matcher matcher = NAMES.matcher(name.text());
    if (!matcher.matches()) {
      return null;
    }
    return matcher.group(1) != null ? Markers.Kind.PIN : Markers.Kind.PAUSE;
  }

  /** Returns such names in a directory; none if it may be searched but not listed. */
  static List<BytePath> list(Directory directory, Heartbeat heartbeat) throws SystemException {
    try {
      return directory.list(false, name -> kindOf(name) != null, heartbeat);
    } catch (SystemException failure) {
      return noneIfUnreadable(failure);
    }
  }

  /** Like {@link #list}, but an earlier answer for the same path will do. */
  List<BytePath> in(Directory directory, Heartbeat heartbeat) throws SystemException {
    List<BytePath> names = remembered.get(directory.path());
    return names != null ? names : remember(directory.path(), list(directory, heartbeat));
  }

  List<BytePath> at(BytePath path, HostFiles files, Heartbeat heartbeat) throws SystemException {
    List<BytePath> names = remembered.get(path);
    if (names != null) {
      return names;
    }
    try (Directory directory = files.open(path)) {
      return remember(path, list(directory, heartbeat));
    } catch (SystemException failure) {
      return remember(path, noneIfUnreadable(failure));
    }
  }

  private List<BytePath> remember(BytePath directory, List<BytePath> names) {
    if (remembered.size() >= MOST_REMEMBERED) {
      remembered.clear();
    }
    remembered.put(directory, names);
    return names;
  }

  private static List<BytePath> noneIfUnreadable(SystemException failure) throws SystemException {
    Errno errno = failure.errno();
    if (errno.isMissing() || errno.isDenied() || errno == Errno.ELOOP) {
      return List.of();
    }
    throw failure;
  }
}
