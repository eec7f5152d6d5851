package sandboxgc.internal.host;

import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.SetAside;
import sandboxgc.internal.model.Verdict;

/**
 * The directory in which one tree waits out its grace, under its own name. It lies beside where the
 * tree was, and only the collector can enter it. Its name has all that is known of the tree: a hash
 * of the tree's name, the time and the grace in milliseconds, and a mark that it shares with its
 * companions. It outlives the release that made it, so the format must not change.
 */
public final class AsideDirectory {
  private static final String PREFIX = ".gc-aside-";
  private static final int OPEN_TO_OTHERS = 077;

  /** A class of its own, so that a run which meets no such name compiles nothing. */
  private static final class Format {
    static final Pattern NAME =
        Pattern.compile("[.]gc-aside-[0-9a-f]{16}(-[0-9a-f]{1,12}){2}-[0-9a-f]{8}");
  }

  private AsideDirectory() {}

  /**
   * Returns the end of the names for the trees of one sandbox.
   *
   * @param stem their name without the suffixes of companions
   */
  public static String newStamp(Instant now, Duration grace, BytePath stem) {
    return Long.toHexString(Math.max(0, now.toEpochMilli()))
        + "-"
        + Long.toHexString(grace.toMillis())
        + "-"
        + HexFormat.of().toHexDigits((int) Trash.hash(stem));
  }

  public static BytePath nameFor(BytePath tree, String stamp) {
    return BytePath.of(stemFor(tree) + stamp);
  }

  /** Returns what the locations of the trees that were set aside together have in common. */
  public static BytePath stampOf(BytePath location) {
    BytePath directory = location.parent();
    return directory
        .parent()
        .resolve(directory.name().text().substring(stemFor(location.name()).length()));
  }

  /** Returns what the location of a tree has in common with its companions', whenever they went. */
  public static String markOf(BytePath location) {
    String name = location.parent().name().text();
    return name.substring(name.lastIndexOf('-') + 1);
  }

  /** Returns what the names start with for all trees of this name. */
  public static String stemFor(BytePath tree) {
    return PREFIX + HexFormat.of().toHexDigits(Trash.hash(tree)) + "-";
  }

  /** Anybody can make a directory of such a name. Only {@link #isOurs} says that it is one. */
  public static boolean isName(BytePath name) {
    return name.length() > PREFIX.length() + 16
        && name.text().startsWith(PREFIX)
        && Format.NAME.matcher(name.text()).matches();
  }

  /** Returns whether a path is, by the names, that of a tree which is set aside. */
  public static boolean isLocation(BytePath path) {
    BytePath name = path.parent().name();
    return isName(name) && name.text().startsWith(stemFor(path.name()));
  }

  /** Returns whether a path may be such a directory, or lie in one. */
  public static boolean isIn(BytePath path) {
    return path.text().contains("/" + PREFIX);
  }

  /** Returns whether an open directory is one that this user's collector has made. */
  public static boolean isOurs(Directory directory, int user) throws SystemException {
    if (!isName(directory.path().name())) {
      return false;
    }
    FileStatus status = directory.status();
    return status.owner() == user && (status.mode() & OPEN_TO_OTHERS) == 0;
  }

  /**
   * Returns the entries of a child directory, or null if that is not one of ours.
   *
   * @param warn hears of one that has the wrong owner or mode, as after a {@code chmod -R}
   */
  public static @Nullable List<BytePath> entriesOf(
      Directory parent, BytePath name, int user, Consumer<String> warn, Heartbeat heartbeat)
      throws SystemException {
    return parent.searchChild(
        name,
        aside -> {
          if (isOurs(aside, user)) {
            return aside.list(false, any -> true, heartbeat);
          }
          warn.accept(
              aside.path()
                  + " does not count as set aside, since another user owns it or may enter it; if a chown or chmod did that, give it back to uid "
                  + user
                  + " with mode 700, and otherwise rm it");
          return null;
        });
  }

  /**
   * Reads what the names say of a tree at such a location.
   *
   * @param grace that of its root today; if null, the one with which it was set aside counts
   */
  public static SetAside describe(BytePath location, @Nullable Duration grace) {
    String[] parts = location.parent().name().text().substring(PREFIX.length()).split("-", -1);
    Instant at = Instant.ofEpochMilli(Long.parseLong(parts[1], 16));
    return new SetAside(
        location.parent().parent().resolve(location.name()),
        location,
        at,
        at.plus(grace != null ? grace : Duration.ofMillis(Long.parseLong(parts[2], 16))));
  }

  /** Removes one if it is empty. If that fails, the next sweep tries again. */
  public static void removeIfEmpty(HostFiles files, BytePath directory) {
    try (Directory parent = files.open(directory.parent())) {
      parent.removeEmptyDirectory(directory.name());
    } catch (SystemException notEmptyOrGone) {
      // It holds no space worth a warning.
    }
  }

  /** Returns the failure of a tree beside which no directory can be the collector's alone. */
  public static Verdict notOurs(String why) {
    return Verdict.failed(
        Reason.PERMISSION,
        "it could not be set aside: " + why + "; export with no_root_squash, or set no grace");
  }

  /** Returns where a tree of this name was set aside, given its aside directory or its trash. */
  public static BytePath locationAt(BytePath path, BytePath name) {
    return isLocation(path)
        ? path
        : (Trash.isTrash(path.name()) ? path.parent() : path).resolve(name);
  }
}
