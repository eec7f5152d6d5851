package sandboxgc.internal.observe;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Root;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.internal.model.Tree;
import sandboxgc.internal.roots.Landmarks;
import sandboxgc.internal.roots.ManagedRoot;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.roots.Roots;

/**
 * Finds a root's sandboxes, its trash and what is set aside. It enters no mount, follows no link
 * and does not list the inside of a sandbox.
 */
public final class Discovery {
  private final ManagedRoot root;
  private final @Nullable MovedDirectories moves;
  private final Map<BytePath, Instant> arrivals = new HashMap<>();
  private final Heartbeat heartbeat;
  private final int user;
  private final int mountId;
  private final Map<BytePath, Tree.State> found = new LinkedHashMap<>();
  private final Set<BytePath> setAsideSandboxes = new HashSet<>();
  private final List<String> warnings = new ArrayList<>();
  private final List<BytePath> emptyAsideDirectories = new ArrayList<>(0);
  private boolean sawOtherName;
  private boolean sawSandbox;
  private @Nullable BytePath skippedFile;

  /** With {@code moves}, it also notes when the directories above the sandboxes arrived. */
  Discovery(Host host, ManagedRoot root, @Nullable MovedDirectories moves, Heartbeat heartbeat)
      throws SystemException {
    this.root = root;
    this.moves = moves;
    this.heartbeat = heartbeat;
    user = host.userId();
    arrivals.put(root.path(), moves == null ? Instant.MIN : moves.arrivalOfRoot());
    heartbeat.inside("list", root.path());
    try (Directory top = host.files().open(root.path())) {
      mountId = top.mountId();
      search(top, RootPosition.of(root));
    }
    if (found.isEmpty() && sawOtherName) {
      warnings.add(
          root.path()
              + " has directories, but none is named like a sandbox of the "
              + root.layout().name()
              + " layout");
    }
    if (!sawSandbox && skippedFile != null) {
      warnings.add(
          "only files match in "
              + root.path()
              + ", such as "
              + skippedFile.name()
              + ", and they stay; to take them, set unit to entry or file");
    }
  }

  /** Only the outermost landmark makes a sandbox, also where a sweep starts below it. */
  void heedLandmarksAbove(Roots all, HostFiles files) throws SystemException {
    for (RootPosition position : all.positionsOf(root.path())) {
      BytePath around =
          position.needsLandmark() && !root.given().landmarks().isEmpty()
              ? Landmarks.sandboxAround(position, files)
              : null;
      if (around != null && found.values().removeIf(Tree.State.PRESENT::equals)) {
        warnings.add(around + " is one sandbox, so the landmarks further down in it do not count");
      }
    }
  }

  /** Returns when a directory that contains sandboxes was moved here, or {@link Instant#MIN}. */
  Instant arrivalOf(BytePath directory) {
    return arrivals.getOrDefault(directory, Instant.MIN);
  }

  /** Returns null where moves do not count. */
  @Nullable MovedDirectories moves() {
    return moves;
  }

  Map<BytePath, Tree.State> found() {
    return found;
  }

  /** Returns whether a tree that was found is a sandbox of this root, or was until set aside. */
  boolean isSandbox(BytePath tree) {
    return found.get(tree) == Tree.State.PRESENT || setAsideSandboxes.contains(tree);
  }

  /**
   * Returns whether a mount has appeared above a tree since it was found, so that the path now
   * leads into that.
   */
  boolean isCovered(OpenTree tree) throws SystemException {
    return tree.parent().mountId() != mountId;
  }

  public List<String> warnings() {
    return warnings;
  }

  /** Returns those that a kill has left, with no tree in them. */
  public List<BytePath> emptyAsideDirectories() {
    return emptyAsideDirectories;
  }

  /** The depth is that of the longest pattern, or what the search for landmarks allows. */
  private void search(Directory directory, RootPosition position) throws SystemException {
    for (BytePath name : names(directory)) {
      heartbeat.beat();
      RootPosition below = position.down(name);
      List<BytePath> aside =
          AsideDirectory.isName(name)
              ? AsideDirectory.entriesOf(directory, name, user, warnings::add, heartbeat)
              : null;
      if (aside != null) {
        addSetAside(directory, position, name, aside);
      } else if (Trash.isTrash(name)) {
        found.put(below.path(), Tree.State.TRASH);
      } else if (Landmarks.isSandbox(directory, below)) {
        sawSandbox = true;
        if (below.isChosen() && !root.purgesFiles() && !isForAnEarlierTable(directory, below)) {
          found.put(below.path(), Tree.State.PRESENT);
        }
      } else if (Landmarks.mayHoldSandboxes(below)) {
        descend(directory, name, below);
      } else {
        sawOtherName |=
            root.layout().sandboxes() != null
                && (root.layout().landmark() == null || below.places().matched() != null);
      }
    }
    if (!sawSandbox && skippedFile == null && isOfPlainDirectories()) {
      directory.list(false, name -> noteFile(position.down(name)), heartbeat);
    }
  }

  /** With companions or several tables, files that match are to be expected. */
  private boolean isOfPlainDirectories() {
    return !root.takesFiles()
        && root.layout().sandboxes() == null
        && root.given().landmarks().isEmpty()
        && root.companions().isEmpty()
        && root.tables().stream().noneMatch(ManagedRoot::takesFiles);
  }

  /** Returns false, so that no listing grows with the number of files. */
  private boolean noteFile(RootPosition entry) {
    BytePath name = entry.path().name();
    if (entry.isSandbox()
        && entry.excludedBy() == null
        && mayBeSandbox(name)
        && !AsideDirectory.isName(name)) {
      skippedFile = entry.path();
    }
    return false;
  }

  /** Returns whether an earlier table names this entry, or a directory above it. */
  private static boolean isForAnEarlierTable(Directory parent, RootPosition position)
      throws SystemException {
    for (RootPosition earlier : position.inEarlierTables()) {
      if (earlier.isChosen()
          && (rulesFile(parent, earlier)
              || Landmarks.has(parent, earlier.path().name(), FileStatus::isDirectory))) {
        return true;
      }
    }
    return false;
  }

  /**
   * Returns whether a table rules a file that its patterns name. A table of directories does if the
   * file lies in one of its matches, or is the companion of a directory, as "job.lock" is of "job".
   */
  static boolean rulesFile(Directory parent, RootPosition position) throws SystemException {
    if (position.root().takesFiles() || position.liesInAMatch()) {
      return true;
    }
    for (BytePath main : position.root().companions().stemsOf(position.path().name())) {
      if (Landmarks.has(parent, main, FileStatus::isDirectory)) {
        return true;
      }
    }
    return false;
  }

  static boolean mayBeSandbox(BytePath name) {
    return !name.equals(LayoutCheck.LOST_AND_FOUND) && !Markers.isControlFile(name);
  }

  private void addSetAside(
      Directory parent, RootPosition position, BytePath aside, List<BytePath> entries)
      throws SystemException {
    BytePath directory = parent.path().resolve(aside);
    if (entries.isEmpty()) {
      emptyAsideDirectories.add(directory);
    }
    for (BytePath name : entries) {
      BytePath path = directory.resolve(name);
      if (AsideDirectory.isLocation(path)) {
        if (!isFileOfAnotherTable(parent, path)) {
          found.put(path, Tree.State.SET_ASIDE);
          if (root.choosesOriginOf(path)
              && Landmarks.wasSandbox(parent, position.down(name), path)) {
            setAsideSandboxes.add(path);
          }
        }
      } else if (Trash.isTrash(name)) {
        found.put(path, Tree.State.TRASH);
      } else {
        warnings.add(path + " is not what was set aside there, and is left alone");
      }
    }
  }

  /** A table of directories must not apply its grace to a file that its patterns happen to name. */
  private boolean isFileOfAnotherTable(Directory parent, BytePath setAside) throws SystemException {
    if (root.takesFiles() || root.tables().stream().noneMatch(ManagedRoot::takesFiles)) {
      return false;
    }
    try (Directory aside = parent.child(setAside.parent().name())) {
      return !Landmarks.has(aside, setAside.name(), FileStatus::isDirectory);
    } catch (SystemException failure) {
      if (!failure.errno().isMissing()) {
        throw failure;
      }
      return true;
    }
  }

  private List<BytePath> names(Directory directory) throws SystemException {
    List<BytePath> names =
        new ArrayList<>(
            directory.list(
                root.given().unit() != Root.Unit.ENTRY, Discovery::mayBeSandbox, heartbeat));
    Collections.sort(names);
    return names;
  }

  private void descend(Directory parent, BytePath name, RootPosition position)
      throws SystemException {
    try (Directory child = parent.child(name)) {
      if (moves != null) {
        Instant arrived = moves.arrivalOf(child, child.status(), parent, arrivalOf(parent.path()));
        if (arrived.isAfter(Instant.MIN)) {
          arrivals.put(child.path(), arrived);
        }
      }
      search(child, position);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV && root.layout().sandboxes() != null) {
        warnings.add(
            parent.path().resolve(name)
                + " is a mount, which a sweep does not enter; make it a root of its own, with the layout "
                + root.layout().name());
      } else if (failure.errno().isDenied()) {
        warnings.add(failure.getMessage());
      } else if (failure.errno() != Errno.EXDEV && !failure.errno().isMissing()) {
        throw failure;
      }
    }
  }
}
