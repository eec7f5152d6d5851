package sandboxgc.internal.select;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.layout.LayoutCheck;
import sandboxgc.internal.policy.Facts;
import sandboxgc.internal.policy.Glob;

/**
 * Finds a root's sandboxes and trash. It enters no mount, follows no link and does not look inside
 * a sandbox.
 */
final class Discovery {

  /** Where a directory stands in the layout's pattern, in the operator's, and in the excludes. */
  private record Position(
      Glob.Cursor layout,
      Glob.@Nullable Cursor narrowing,
      Glob.Cursor excludes,
      @Nullable Glob excludedBy) {
    Position down(BytePath name) {
      Glob.Cursor below = excludes.down(name);
      Glob.Cursor narrowed = narrowing == null ? null : narrowing.down(name);
      return new Position(
          layout.down(name),
          narrowed == null || narrowed.matched() != null ? null : narrowed,
          below,
          excludedBy != null ? excludedBy : below.matched());
    }

    Candidate candidate(BytePath path, Facts.Kind kind) {
      return new Candidate(path, kind, excludedBy, excludes);
    }
  }

  private final Root root;
  private final BytePath only;
  private final Heartbeat heartbeat;
  private final Position start;
  private final List<Candidate> found = new ArrayList<>();
  private final List<String> warnings = new ArrayList<>();
  private boolean sawStranger;

  /** Finds what is at, above or below {@code only}. */
  Discovery(Root root, BytePath only, Heartbeat heartbeat) {
    this(root, only, true, heartbeat);
  }

  /** Also finds the layout's sandboxes that {@code match} leaves out. */
  static Discovery unnarrowed(Root root, BytePath only, Heartbeat heartbeat) {
    return new Discovery(root, only, false, heartbeat);
  }

  private Discovery(Root root, BytePath only, boolean narrows, Heartbeat heartbeat) {
    this.root = root;
    this.only = only;
    this.heartbeat = heartbeat;
    Glob fixed = root.layout().sandboxes();
    List<Glob> match = root.policy().match();
    List<Glob> places =
        fixed != null ? List.of(fixed) : match.isEmpty() ? List.of(Glob.choosing("*")) : match;
    start =
        new Position(
            Glob.start(places),
            fixed == null || match.isEmpty() || !narrows ? null : Glob.start(match),
            Glob.start(root.policy().exclude()),
            null);
  }

  List<Candidate> run(HostFiles files) throws SystemException {
    heartbeat.inside("list", root.path());
    try (Directory top = files.open(root.path())) {
      search(top, start);
    }
    if (found.isEmpty() && sawStranger) {
      warnings.add(
          root.path()
              + " has directories, but none is named like a sandbox of the "
              + root.layout().name()
              + " layout");
    }
    return found;
  }

  List<String> warnings() {
    return warnings;
  }

  /** Adds the scheduled paths that have nothing to do with any sandbox. */
  void addScheduled(List<BytePath> scheduled) {
    Set<BytePath> taken = new HashSet<>();
    Set<BytePath> aboveTaken = new HashSet<>();
    Consumer<BytePath> take =
        path -> {
          taken.add(path);
          BytePath above = path.parent();
          while (above.length() > root.path().length() && aboveTaken.add(above)) {
            above = above.parent();
          }
        };
    if (!scheduled.isEmpty()) {
      found.forEach(candidate -> take.accept(candidate.path()));
    }
    for (BytePath path : scheduled) {
      boolean free = !aboveTaken.contains(path) && (path.startsWith(only) || only.startsWith(path));
      for (BytePath above = path; above.length() > root.path().length(); above = above.parent()) {
        free &= !taken.contains(above);
      }
      if (free) {
        take.accept(path);
        found.add(scheduled(path));
      }
    }
  }

  /** Returns any path below the root as a candidate, with where it stands in the excludes. */
  Candidate scheduled(BytePath path) {
    Position position = start;
    for (BytePath name : path.relativeTo(root.path()).components()) {
      position = position.down(name);
    }
    return position.candidate(path, Facts.Kind.SCHEDULED);
  }

  /** The depth is that of the longest pattern. */
  private void search(Directory directory, Position position) throws SystemException {
    for (BytePath name : names(directory)) {
      heartbeat.beat();
      BytePath path = directory.path().resolve(name);
      Position below = position.down(name);
      if (Trash.isTrash(name)) {
        // Its name is ours, so a pattern such as .* does not mean it.
        found.add(new Candidate(path, Facts.Kind.TRASH, position.excludedBy(), below.excludes()));
      } else if (below.layout().matched() != null && root.layout().isSandbox(name)) {
        if (below.narrowing() == null) {
          found.add(below.candidate(path, Facts.Kind.SANDBOX));
        }
      } else if (below.layout().goesOn()) {
        descend(directory, name, below);
      } else {
        sawStranger |=
            root.layout().sandboxes() != null
                && (root.layout().landmark() == null || below.layout().matched() != null);
      }
    }
  }

  private List<BytePath> names(Directory directory) throws SystemException {
    if (only.length() > directory.path().length()) {
      return only.relativeTo(directory.path()).components().subList(0, 1);
    }
    List<BytePath> names =
        new ArrayList<>(
            directory.list(true, name -> !name.equals(LayoutCheck.LOST_AND_FOUND), heartbeat));
    Collections.sort(names);
    return names;
  }

  private void descend(Directory parent, BytePath name, Position position) throws SystemException {
    try (Directory child = parent.child(name)) {
      search(child, position);
    } catch (SystemException failure) {
      if (failure.errno() == Errno.EXDEV && root.layout().sandboxes() != null) {
        warnings.add(
            parent.path().resolve(name)
                + " is a mount, which a sweep does not enter; make it a root of its own");
      } else if (failure.errno().isDenied()) {
        warnings.add(failure.getMessage());
      } else if (failure.errno() != Errno.EXDEV && !failure.errno().isMissing()) {
        throw failure;
      }
    }
  }
}
