package sandboxgc.internal.host;

import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.mount.MountTable;

/**
 * Resolves links one component at a time, so that a timeout can name the place that hangs.
 * Thread-safe.
 */
public final class Resolver {
  private static final BytePath DOT = BytePath.of(".");
  private static final BytePath DOT_DOT = BytePath.of("..");
  private static final BytePath PROC = BytePath.of("/proc");

  private final HostFiles files;
  private final Set<BytePath> knownNotLinks = ConcurrentHashMap.newKeySet();

  public Resolver(HostFiles files) {
    this.files = files;
  }

  /**
   * Returns the path from the root, without extra slashes.
   *
   * @throws RefusedException if it is relative and the working directory is unknown
   */
  public BytePath absolute(BytePath path) {
    if (path.isAbsolute() && path.name().length() > 0 && !path.text().contains("//")) {
      return path;
    }
    BytePath absolute = BytePath.ROOT;
    try {
      absolute = path.isAbsolute() ? absolute : files.workingDirectory();
    } catch (SystemException gone) {
      throw new RefusedException(path + " is relative, and " + gone.getMessage(), gone);
    }
    for (BytePath name : path.components()) {
      absolute = absolute.resolve(name);
    }
    return absolute;
  }

  /** Returns whether the last component is "." or "..". */
  public static boolean endsInDots(BytePath path) {
    BytePath last = path.name();
    if (last.length() == 0) {
      List<BytePath> names = path.components();
      last = names.isEmpty() ? last : names.get(names.size() - 1);
    }
    return last.equals(DOT) || last.equals(DOT_DOT);
  }

  /** Resolves every component of an absolute path. What does not exist is kept as written. */
  public BytePath resolve(BytePath path, Heartbeat heartbeat) throws SystemException {
    BytePath resolved =
        follow(
            path,
            place -> {
              heartbeat.inside("look up", place);
              return true;
            });
    if (!resolved.equals(path) && !resolved.startsWith(PROC)) {
      confirm(path, resolved);
    }
    return resolved;
  }

  /**
   * Resolves as far as that is possible without entering a mount that may hang. If that fails, the
   * path stays as it is, since one dead disk must not stop the work on others.
   *
   * @throws RefusedException if memory is short, which says nothing of the path
   */
  public BytePath resolveLocally(BytePath path, MountTable table, Heartbeat heartbeat) {
    return resolveWhere(place -> !table.visibleAt(place).row().mayHang(), path, heartbeat);
  }

  /**
   * Like {@link #resolveLocally}, and also on the share of a directory that is entered anyway.
   *
   * @param way hears of each place that the path passes, links included
   */
  public BytePath resolveBeside(
      BytePath entered,
      BytePath path,
      MountTable table,
      Consumer<BytePath> way,
      Heartbeat heartbeat) {
    String share = table.shownAt(entered).device();
    return resolveWhere(
        place -> {
          way.accept(place);
          return !table.visibleAt(place).row().mayHang()
              || table.shownAt(place).device().equals(share);
        },
        path,
        heartbeat);
  }

  /** Returns whether ".." follows a name on a share. It leads elsewhere if that is a link. */
  public boolean backsOutOfShare(BytePath path, MountTable table, Heartbeat heartbeat) {
    List<BytePath> unread = new ArrayList<>(0);
    BytePath resolved =
        resolveWhere(
            place -> {
              boolean mayHang = table.visibleAt(place).row().mayHang();
              if (mayHang) {
                unread.add(place);
              }
              return !mayHang;
            },
            path,
            heartbeat);
    return !unread.stream().allMatch(resolved::startsWith)
        || Set.copyOf(unread).size() < unread.size();
  }

  private BytePath resolveWhere(Predicate<BytePath> mayLook, BytePath path, Heartbeat heartbeat) {
    try {
      return follow(
          path,
          place -> {
            // Not "inside": a protected path on a filesystem that hangs must not stop the work on
            // others.
            heartbeat.at("look up", place);
            return mayLook.test(place);
          });
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENOMEM) {
        throw new RefusedException(failure.getMessage(), failure);
      }
      return path;
    }
  }

  private BytePath follow(BytePath path, Predicate<BytePath> mayLook) throws SystemException {
    // The text of a link such as /proc/PID/root names another namespace's directory, not ours.
    return Links.follow(
        path, (next, last) -> !next.startsWith(PROC) && mayLook.test(next) ? linkAt(next) : null);
  }

  private @Nullable BytePath linkAt(BytePath path) throws SystemException {
    if (knownNotLinks.contains(path)) {
      return null;
    }
    try {
      BytePath target = files.readLink(path);
      if (target == null) {
        knownNotLinks.add(path);
      }
      return target;
    } catch (SystemException failure) {
      if (failure.errno().isMissing()) {
        return null;
      }
      throw failure;
    }
  }

  /**
   * Checks that the kernel resolves the path to the same file. It refuses "missing/..", and other
   * users' links in /tmp.
   */
  private void confirm(BytePath given, BytePath resolved) throws SystemException {
    FileStatus meant = files.statusIfPresent(resolved);
    if (meant != null && !meant.isSameFile(files.status(given))) {
      throw new SystemException("resolve", given, Errno.ELOOP);
    }
  }
}
