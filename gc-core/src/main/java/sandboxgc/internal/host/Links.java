package sandboxgc.internal.host;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** Follows the symbolic links in a path, one component at a time. */
public final class Links {
  private static final int MOST_LINKS = 40;
  private static final BytePath PROC = BytePath.of("/proc");

  /** Reads the link at a path whose parents are resolved. */
  @FunctionalInterface
  public interface Reader {
    /** Returns null to take the path as it is. {@code last} says that no component follows. */
    @Nullable BytePath targetOf(BytePath path, boolean last) throws SystemException;
  }

  private Links() {}

  /** Returns an absolute path with ".", ".." and each link that the reader gives resolved. */
  public static BytePath follow(BytePath path, Reader reader) throws SystemException {
    Deque<BytePath> names = new ArrayDeque<>(path.components());
    BytePath resolved = BytePath.ROOT;
    int links = 0;
    while (!names.isEmpty()) {
      BytePath name = names.pop();
      if (name.text().equals(".") || name.text().equals("..")) {
        resolved = name.text().equals(".") ? resolved : resolved.parent();
        continue;
      }
      BytePath next = resolved.resolve(name);
      BytePath target = reader.targetOf(next, names.isEmpty());
      if (target == null) {
        resolved = next;
      } else if (++links > MOST_LINKS) {
        throw new SystemException("resolve", path, Errno.ELOOP);
      } else {
        resolved = target.isAbsolute() ? BytePath.ROOT : resolved;
        List<BytePath> inserted = target.components();
        for (int i = inserted.size() - 1; i >= 0; i--) {
          names.push(inserted.get(i));
        }
      }
    }
    return resolved;
  }

  /** Returns the links on the way that are neither root's nor ours, each with its owner. */
  public static Map<BytePath, Integer> ofOtherUsers(
      BytePath path, Host host, Predicate<BytePath> mayLook) throws SystemException {
    Map<BytePath, Integer> found = new LinkedHashMap<>(0);
    follow(
        path,
        (next, last) -> {
          try {
            BytePath target =
                next.startsWith(PROC) || !mayLook.test(next) ? null : host.files().readLink(next);
            if (target != null) {
              try (Directory parent = host.files().open(next.parent())) {
                FileStatus link = parent.status(next.name());
                if (link != null && link.owner() != 0 && link.owner() != host.userId()) {
                  found.put(next, link.owner());
                }
              }
            }
            return target;
          } catch (SystemException failure) {
            if (failure.errno().isMissing()) {
              return null;
            }
            throw failure;
          }
        });
    return found;
  }
}
