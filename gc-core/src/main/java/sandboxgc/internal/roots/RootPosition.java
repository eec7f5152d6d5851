package sandboxgc.internal.roots;

import static java.util.Objects.requireNonNullElse;

import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.host.Trash;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.policy.Companions;
import sandboxgc.internal.policy.Glob;

/**
 * Where a directory stands in a root's patterns. It follows from the names alone.
 *
 * @param path as seen from the root, by whatever path the directory was reached
 * @param places how far the pattern of the sandboxes has matched
 * @param narrowing how far {@code match} has; null once it has chosen the directory or one above
 * @param excludes how far the excludes have, since one may match something further down
 * @param excludedBy the exclude that matches the directory or one above it
 * @param sandbox the sandbox that it is or lies in. Names do not show landmarks, so in a root with
 *     landmarks every directory in a match counts as a sandbox here.
 */
public record RootPosition(
    ManagedRoot root,
    BytePath path,
    Glob.Cursor places,
    Glob.@Nullable Cursor narrowing,
    Glob.Cursor excludes,
    @Nullable Glob excludedBy,
    @Nullable BytePath sandbox) {

  private static final Glob VISIBLE = Glob.choosing("*");
  private static final Glob HIDDEN = Glob.choosing(".*");

  /** Returns the position of the root itself. */
  public static RootPosition of(ManagedRoot root) {
    Glob fixed = root.layout().sandboxes();
    List<Glob> match = root.policy().match();
    List<Glob> usual = root.takesFiles() ? List.of(VISIBLE, HIDDEN) : List.of(VISIBLE);
    List<Glob> places = fixed != null ? List.of(fixed) : match.isEmpty() ? usual : match;
    return new RootPosition(
        root,
        root.path(),
        Glob.start(places),
        fixed == null || match.isEmpty() ? null : Glob.start(match),
        Glob.start(root.policy().exclude()),
        null,
        null);
  }

  /**
   * Returns the position of an entry. No pattern matches the name of trash, not even {@code .*}.
   */
  public RootPosition down(BytePath name) {
    RootPosition own = byPatterns(name);
    Companions companions = root.companions();
    if (companions.isEmpty() || sandbox != null || Trash.isTrash(name)) {
      return own;
    }
    // A companion is a sandbox, and is chosen, if its main directory is.
    for (BytePath stem : companions.stemsOf(name)) {
      RootPosition main = byPatterns(stem);
      if (main.isSandbox() && (!own.isSandbox() || own.narrowing != null)) {
        own =
            new RootPosition(
                root,
                own.path,
                main.places,
                main.narrowing,
                own.excludes,
                own.excludedBy,
                own.path);
      }
    }
    return own;
  }

  private RootPosition byPatterns(BytePath name) {
    boolean trash = Trash.isTrash(name);
    BytePath below = path.resolve(name);
    Glob.Cursor place =
        trash || sandbox != null || (root.takesFiles() && AsideDirectory.isName(name))
            ? Glob.start(List.of())
            : places.down(name);
    Glob.Cursor narrowed = narrowing == null ? null : narrowing.down(name);
    Glob.Cursor exclude = excludesAt(excludes, name);
    boolean isDeeper = needsLandmark() && !trash && !AsideDirectory.isName(name);
    return new RootPosition(
        root,
        below,
        place,
        narrowed == null || narrowed.matched() != null ? null : narrowed,
        exclude,
        excludedBy != null || trash || AsideDirectory.isName(name) ? excludedBy : exclude.matched(),
        isDeeper || (place.matched() != null && root.layout().isSandbox(name)) ? below : sandbox);
  }

  /** Follows the excludes to an entry. What is set aside is matched by the path that it had. */
  public static Glob.Cursor excludesAt(Glob.Cursor excludes, BytePath name) {
    return AsideDirectory.isName(name) ? excludes : excludes.down(name);
  }

  /** Returns the position of a relative path. */
  public RootPosition along(BytePath relative) {
    RootPosition position = this;
    for (BytePath name : relative.components()) {
      position = position.down(name);
    }
    return position;
  }

  public boolean isSandbox() {
    return path.equals(sandbox);
  }

  public boolean mayHoldSandboxes() {
    return sandbox == null && places.goesOn();
  }

  /** Returns whether it is a sandbox only by a landmark, and may otherwise contain sandboxes. */
  public boolean needsLandmark() {
    return !root.given().landmarks().isEmpty() && isSandbox();
  }

  /** Returns where it stands in each table of the root's path that comes before this root's. */
  public List<RootPosition> inEarlierTables() {
    return root.earlierTables().map(this::in).toList();
  }

  /**
   * The first table whose match names a sandbox rules it, and all that is in it, also once it is
   * set aside. Trash has lost its name, and is for the first table that is not in a dry run.
   */
  public boolean isRuledByAnotherTable() {
    for (ManagedRoot table : root.tables()) {
      RootPosition origin = AsideDirectory.isLocation(path) ? root.originOf(path) : null;
      if (requireNonNullElse(origin, this).in(table).isChosen()
          || (Trash.isTrash(path.name()) && !table.options().dryRun())) {
        return !table.given().equals(root.given());
      }
    }
    return false;
  }

  /** Returns whether it may contain sandboxes, and no earlier table rules all that is in it. */
  public boolean mayHoldOwnSandboxes() {
    return mayHoldSandboxes() && inEarlierTables().stream().noneMatch(RootPosition::isChosen);
  }

  /** Returns whether it is, or lies in, a sandbox that {@code match} does not leave out. */
  public boolean isChosen() {
    return sandbox != null && narrowing == null;
  }

  /** Returns whether a directory above it is chosen. Takes a position below the root. */
  public boolean liesInAMatch() {
    return of(root).along(path.parent().relativeTo(root.path())).isChosen();
  }

  private RootPosition in(ManagedRoot table) {
    return of(table.at(root.path(), table.layout())).along(path.relativeTo(root.path()));
  }

  /** Returns whether a sweep of the root lists the parent of this directory. */
  public boolean isListedBySweeps(MountTable table, HostFiles files) throws SystemException {
    BytePath parent = path.parent();
    RootPosition above =
        parent.startsWith(root.path()) ? of(root).along(parent.relativeTo(root.path())) : null;
    return above != null
        && Landmarks.mayHoldSandboxes(above)
        && Landmarks.sandboxAround(above, files) == null
        && table.visibleAt(parent).equals(table.visibleAt(root.path()));
  }

  /** Returns why the layout never lets this be removed, or null. */
  public @Nullable String objection() {
    if (root.layout().allowsOnlySandboxes()
        && sandbox == null
        && !path.equals(root.path())
        && !Trash.isTrash(path.name())) {
      return "in the "
          + root.layout().name()
          + " layout, nothing but a pod's directory is ours to remove";
    }
    if (root.layout().landmark() == null || path.equals(root.path())) {
      return null;
    }
    String child = path.relativeTo(root.path()).components().get(0).text();
    return root.layout().protects(child)
        ? "in the "
            + root.layout().name()
            + " directory "
            + root.path()
            + ", "
            + child
            + "/ is never ours to remove"
        : null;
  }
}
