package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.RootAccess;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.MountTable;

/**
 * The files by which people stop removals. A job's own do not count: they must belong to root, to
 * the collector's user, or to the user that a server makes of root. Thread-safe.
 */
public final class Markers {
  /** The two files. */
  @SuppressWarnings("ImmutableEnumChecker") // A BytePath is immutable.
  public enum Kind {
    PAUSE(".gc-pause", Reason.PAUSED, " exists"),
    PIN(".gc-keep", Reason.PINNED, " pins it");

    private final BytePath file;
    private final Reason reason;
    private final String effect;

    Kind(String file, Reason reason, String effect) {
      this.file = BytePath.of(file);
      this.reason = reason;
      this.effect = effect;
    }

    private Verdict at(BytePath marker) {
      return Verdict.kept(reason, marker + effect);
    }
  }

  /** The latest look for a marker in a directory above the trees. */
  private record Look(long beganNanos, BytePath marker, @Nullable Verdict found) {}

  /** A marker counts in a tree's top, and in the directories directly in that. */
  public static final int LEVELS = 2;

  /** About what passes between a look and the rename anyway. */
  private static final long SAME_MOMENT_NANOS = 1_000_000;

  private static final int WRITABLE_BY_ALL = 02;
  private static final int MOST_IGNORED_SHOWN = 20;

  private final Host host;
  private final HostFiles files;
  private final int user;
  private final @Nullable BytePath stateDirectory;
  private final MarkerSpellings spellings;
  private final boolean remembers;
  private final Map<Kind, Map<BytePath, Look>> looks =
      Map.of(Kind.PAUSE, new ConcurrentHashMap<>(), Kind.PIN, new ConcurrentHashMap<>());
  private final Map<BytePath, String> ignored = new ConcurrentHashMap<>();
  private volatile @Nullable BytePath resolvedState;

  public Markers(Host host, @Nullable BytePath stateDirectory) {
    this(host, stateDirectory, new MarkerSpellings(), false);
  }

  private Markers(
      Host host, @Nullable BytePath stateDirectory, MarkerSpellings spellings, boolean remembers) {
    this.host = host;
    files = host.files();
    user = host.userId();
    this.stateDirectory = stateDirectory;
    this.spellings = spellings;
    this.remembers = remembers;
  }

  /** Returns whether a file has the name of a marker or of the lock file, whoever owns it. */
  static boolean isControlFile(BytePath name) {
    return name.equals(Kind.PIN.file)
        || name.equals(Kind.PAUSE.file)
        || name.equals(OpenTree.LOCK_FILE);
  }

  /** Returns markers that look into each directory above the trees only once. */
  Markers remembering() {
    return new Markers(host, stateDirectory, spellings, true);
  }

  /** Returns a sentence on each marker in or above a directory that was met and does not count. */
  public List<String> ignored(BytePath directory) {
    Map<BytePath, String> ignored = new TreeMap<>(this.ignored);
    ignored
        .keySet()
        .removeIf(
            marker ->
                !marker.startsWith(directory)
                    && !directory.startsWith(marker.parent())
                    && !marker.parent().equals(stateDirectory));
    List<String> sentences =
        new ArrayList<>(ignored.values().stream().limit(MOST_IGNORED_SHOWN).toList());
    if (ignored.size() > MOST_IGNORED_SHOWN) {
      sentences.add(
          "of the markers that do not count, "
              + (ignored.size() - MOST_IGNORED_SHOWN)
              + " more are not shown");
    }
    return sentences;
  }

  /**
   * Returns the verdict if there is a marker in the top levels of a tree's own files, or of a
   * directory in it. A marker on the way to that directory counts too.
   *
   * @param relative the way from the tree's top to that directory; empty for the tree itself
   * @param levels with one, the quick check, no directory is listed for misspelt markers
   * @param alsoInMount whether to look into a mount that covers the top
   */
  public @Nullable Verdict within(
      OpenTree tree,
      BytePath relative,
      List<Kind> kinds,
      int levels,
      boolean alsoInMount,
      Heartbeat heartbeat)
      throws SystemException {
    OpenTree.Search<Verdict> search =
        top -> search(top, relative.components(), kinds, levels, levels > 1, heartbeat);
    Verdict found = alsoInMount ? tree.search(search, heartbeat) : tree.searchOwnFiles(search);
    if (found == null && relative.length() == 0) {
      found =
          tree.searchOwnTmpfs(
              (top, way) ->
                  way.size() < levels
                      ? search(top, List.of(), kinds, levels - way.size(), levels > 1, heartbeat)
                      : null);
    }
    // A marker that is itself a mount does not show among the tree's own files.
    Directory top = tree.top();
    return found == null && top != null && tree.hasShownBeneath() ? search.in(top) : found;
  }

  /** Returns the verdict if there is a marker in this very directory. */
  @Nullable Verdict in(Directory directory, Heartbeat heartbeat) throws SystemException {
    try {
      return among(directory, List.of(Kind.values()), spellings.in(directory, heartbeat));
    } catch (SystemException failure) {
      return noneIfUnreachable(failure);
    }
  }

  private @Nullable Verdict search(
      Directory directory,
      List<BytePath> way,
      List<Kind> kinds,
      int levels,
      boolean lists,
      Heartbeat heartbeat)
      throws SystemException {
    try {
      List<BytePath> misspelt = List.of();
      if (lists) {
        misspelt =
            way.isEmpty()
                ? MarkerSpellings.list(directory, heartbeat)
                : spellings.in(directory, heartbeat);
      }
      Verdict found = among(directory, kinds, misspelt);
      if (found != null) {
        return found;
      }
      if (!way.isEmpty()) {
        heartbeat.inside("look into", directory.path().resolve(way.get(0)));
        try (Directory next = directory.enter(way.get(0))) {
          return search(next, way.subList(1, way.size()), kinds, levels, lists, heartbeat);
        } catch (SystemException failure) {
          return OpenTree.isDead(failure) ? null : noneIfUnreachable(failure);
        }
      }
      return levels > 1 ? searchChildren(directory, kinds, levels - 1, heartbeat) : null;
    } catch (SystemException failure) {
      return noneIfUnreachable(failure);
    }
  }

  private @Nullable Verdict searchChildren(
      Directory directory, List<Kind> kinds, int levels, Heartbeat heartbeat)
      throws SystemException {
    Verdict found = null;
    Iterator<BytePath> names = directory.list(true, any -> true, heartbeat).iterator();
    while (found == null && names.hasNext()) {
      heartbeat.beat();
      try (Directory child = directory.child(names.next())) {
        found = search(child, List.of(), kinds, levels, true, heartbeat);
      } catch (SystemException failure) {
        found = noneIfUnreachable(failure);
      }
    }
    return found;
  }

  /**
   * Nothing is deleted in a mount, or in a directory that we may not search. One that is opened up
   * for a deletion is searched again then.
   */
  private static @Nullable Verdict noneIfUnreachable(SystemException failure)
      throws SystemException {
    Errno errno = failure.errno();
    if (errno.isMissing() || errno == Errno.EXDEV || errno == Errno.EACCES) {
      return null;
    }
    throw failure;
  }

  /**
   * Returns the verdict if the state directory or one of these resolved directories has a pause.
   */
  public @Nullable Verdict pause(Collection<BytePath> directories, Heartbeat heartbeat)
      throws SystemException {
    long asked = System.nanoTime();
    Verdict found =
        stateDirectory == null ? null : at(stateDirectory, Kind.PAUSE, asked, heartbeat);
    for (BytePath directory : directories) {
      found = found != null ? found : at(directory, Kind.PAUSE, asked, heartbeat);
    }
    return found;
  }

  /** Returns the verdict if one of these resolved directories has a pin. */
  public @Nullable Verdict pin(Collection<BytePath> directories, Heartbeat heartbeat)
      throws SystemException {
    long asked = System.nanoTime();
    for (BytePath directory : directories) {
      try {
        Verdict found = at(directory, Kind.PIN, asked, heartbeat);
        if (found != null) {
          return found;
        }
      } catch (SystemException failure) {
        // Another user may have bound the filesystem where we cannot look.
        if (failure.errno() != Errno.EACCES) {
          throw failure;
        }
      }
    }
    return null;
  }

  /** Another worker's look will do unless it began over a millisecond before the question. */
  private @Nullable Verdict at(BytePath directory, Kind kind, long askedNanos, Heartbeat heartbeat)
      throws SystemException {
    Map<BytePath, Look> latest = requireNonNull(looks.get(kind));
    Look look = latest.get(directory);
    if (look == null || (!remembers && askedNanos - look.beganNanos() > SAME_MOMENT_NANOS)) {
      heartbeat.inside("look into", directory);
      long began = System.nanoTime();
      BytePath marker = look == null ? directory.resolve(kind.file) : look.marker();
      look = new Look(began, marker, lookUp(directory, marker, kind, heartbeat));
      latest.put(directory, look);
    }
    return look.found();
  }

  private @Nullable Verdict lookUp(BytePath path, BytePath marker, Kind kind, Heartbeat heartbeat)
      throws SystemException {
    BytePath resolved = path.equals(stateDirectory) ? resolvedState(path, heartbeat) : path;
    List<BytePath> misspelt = spellings.at(resolved, files, heartbeat);
    if (misspelt.isEmpty() && files.isSurelyMissing(marker)) {
      return null;
    }
    // A path through /proc/PID/root stays unresolved, and cannot be opened.
    FileStatus inState = path.equals(stateDirectory) ? files.statusIfPresent(marker) : null;
    if (inState != null && isOurs(inState)) {
      return kind.at(marker);
    }
    try (Directory directory = files.open(resolved)) {
      return among(directory, List.of(kind), misspelt);
    } catch (SystemException failure) {
      if (failure.errno().isMissing() || failure.errno() == Errno.ELOOP) {
        return null;
      }
      throw failure;
    }
  }

  private BytePath resolvedState(BytePath path, Heartbeat heartbeat) throws SystemException {
    BytePath resolved = resolvedState;
    if (resolved == null) {
      resolved = new Resolver(files).resolve(path, heartbeat);
      resolvedState = resolved;
    }
    return resolved;
  }

  /** The right name is always looked up anew, whatever a listing showed. */
  private @Nullable Verdict among(Directory directory, List<Kind> kinds, List<BytePath> misspelt)
      throws SystemException {
    for (Kind kind : kinds) {
      if (has(directory, kind.file)) {
        return kind.at(directory.path().resolve(kind.file));
      }
      for (BytePath name : misspelt) {
        if (MarkerSpellings.kindOf(name) == kind && has(directory, name)) {
          return kind.at(directory.path().resolve(name));
        }
      }
    }
    return null;
  }

  private boolean has(Directory directory, BytePath marker) throws SystemException {
    try {
      FileStatus status = directory.status(marker);
      // A sandbox may be called "gc-pause".
      if (status == null || (status.isDirectory() && !isControlFile(marker))) {
        return false;
      }
      if (isOurs(status)) {
        return true;
      }
      String objection = objection(status.owner(), directory);
      if (objection != null) {
        BytePath path = directory.path().resolve(marker);
        ignored.put(path, path + " does not count: " + objection);
      }
      return objection == null;
    } catch (SystemException failure) {
      // Only a privileged process can have mounted it there.
      if (failure.errno() == Errno.EXDEV) {
        return true;
      }
      throw failure;
    }
  }

  private boolean isOurs(FileStatus marker) {
    return marker.owner() == 0 || marker.owner() == user;
  }

  /** Returns why a marker of this other user's is not taken for a squashed root's, or null. */
  private @Nullable String objection(int owner, Directory directory) throws SystemException {
    MountTable table = host.mountTable();
    // Only root can ask a server how it treats root.
    RootAccess access =
        user == 0
            ? RootAccess.to(directory, files, table)
            : table.visibleAt(directory.path()).row().mayHang()
                ? RootAccess.UNKNOWN
                : RootAccess.FULL;
    FileStatus around = directory.status();
    // Under another name than nobody, root shows by owning a directory where others may not write.
    boolean mayBeRoot =
        owner == RootAccess.NOBODY
            ? access != RootAccess.FULL
            : access == RootAccess.REFUSED
                && owner == around.owner()
                && RootAccess.at(directory.path(), files) == RootAccess.FULL;
    if (!mayBeRoot) {
      return "it belongs to uid " + Integer.toUnsignedString(owner) + ", and not to root";
    }
    return (around.mode() & WRITABLE_BY_ALL) == 0
        ? null
        : "it belongs to nobody, and all may write in its directory";
  }
}
