package sandboxgc.internal.observe;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Reason;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.AsideDirectory;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.OpenTree;
import sandboxgc.internal.host.OwnTmpfs;
import sandboxgc.internal.host.RootAccess;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.layout.AgentDirectories;
import sandboxgc.internal.layout.KubeletMounts;
import sandboxgc.internal.layout.Orphans;
import sandboxgc.internal.model.Verdict;
import sandboxgc.internal.mount.BindAliases;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.internal.policy.Companions;
import sandboxgc.internal.roots.ProtectedPaths;
import sandboxgc.internal.roots.RootPosition;
import sandboxgc.internal.roots.Roots;

/**
 * What the keep rules of one run consult, laid over one mount table. Thread-safe.
 *
 * @param unplaced by filesystem, why a root or protected path on it could not be looked up
 * @param ancestors remembers {@link #directoriesAbove}
 * @param named the trees that the run was given, by hand or by their deadlines
 * @param asOwner the option of the run; a root can have it too
 */
public record KeepSources(
    Host host,
    MountTable table,
    BindAliases views,
    ProtectedPaths protectedPaths,
    Map<String, Verdict> unplaced,
    Roots roots,
    Markers markers,
    Pins pins,
    Deadlines deadlines,
    OtherCollectors others,
    @Nullable Predicate<BytePath> veto,
    LiveLists lists,
    Map<BytePath, Collection<BytePath>> ancestors,
    Orphans orphans,
    KubeletMounts kubeletMounts,
    Set<BytePath> named,
    boolean force,
    boolean asOwner) {
  private static final int MOST_REFUSALS_SHOWN = 20;
  private static final int MOST_BURIED = 32;
  private static final int MOST_BURIED_WITHOUT_TANGLE = 4;

  /** Returns sources that read each pause, pin and deadline once, to plan whole roots by. */
  public KeepSources snapshotAround(List<BytePath> directories) {
    return with(
        markers.remembering(), pins.snapshot(), deadlines.snapshotAround(directories), named);
  }

  KeepSources withNamed(Set<BytePath> trees) {
    return with(markers, pins, deadlines, trees);
  }

  private KeepSources with(Markers markers, Pins pins, Deadlines deadlines, Set<BytePath> named) {
    return new KeepSources(
        host,
        table,
        views,
        protectedPaths,
        unplaced,
        roots,
        markers,
        pins,
        deadlines,
        others,
        veto,
        lists,
        ancestors,
        orphans,
        kubeletMounts,
        named,
        force,
        asOwner);
  }

  /** From now on, an agent's directory that a resolved path lies in counts as a root. */
  public void recognise(BytePath path, Heartbeat heartbeat) throws SystemException {
    roots.recognise(path, new AgentDirectories(host, table, heartbeat), views);
  }

  /** Opens a resolved path, ready to show what lies beneath its mounts. */
  public OpenTree open(BytePath path, Heartbeat heartbeat) throws SystemException {
    OpenTree tree = OpenTree.open(host.files(), path, table, heartbeat);
    try {
      Directory top = tree.top();
      if (top != null
          && wantsOwner(path)
          && requireNonNull(tree.status()).owner() != 0
          && (!host.overridesPermissions()
              || RootAccess.to(top, host.files(), table) != RootAccess.FULL)) {
        tree.handToOwner();
      }
      if (!tree.mountPoints().isEmpty()) {
        findOwnTmpfs(tree, table);
      }
      return tree;
    } catch (SystemException | RuntimeException failure) {
      tree.close();
      throw failure;
    }
  }

  /** Tells a tree which of its mounts are its own tmpfs. An agent's secrets are not. */
  public void findOwnTmpfs(OpenTree tree, MountTable by) {
    if (!by.hasTmpfsIn(tree.path())) {
      tree.setOwnTmpfs(host, List.of(), List.of());
      return;
    }
    List<Mount> own =
        by.ownTmpfsIn(tree.path(), around(tree), named).stream()
            .filter(mount -> !isSecret(mount.target()))
            .toList();
    tree.setOwnTmpfs(host, own, buriedAmong(own, tree.path(), by));
  }

  /**
   * Returns the hidden ones to judge before any unmount. Each search of one costs a namespace, so
   * there is a limit. It is lower without a tangle, where each unmount uncovers one and all are
   * judged again.
   */
  private List<Mount> buriedAmong(List<Mount> own, BytePath tree, MountTable by) {
    List<Mount> hidden = new ArrayList<>(0);
    for (Mount mount : own) {
      boolean isLeftOut =
          hidden.size() == MOST_BURIED || by.visibleAt(mount.target()).equals(mount);
      for (Mount above = mount.parent();
          !isLeftOut && above != null && above.target().startsWith(tree);
          above = above.parent()) {
        isLeftOut = above.row().mayHang() && !above.target().equals(mount.target());
      }
      if (!isLeftOut) {
        hidden.add(mount);
      }
    }
    return !hidden.isEmpty()
            && host.mayUnmount()
            && (hidden.size() <= MOST_BURIED_WITHOUT_TANGLE
                || UnmountPlan.of(new MountIndex(by, List.of(), List.of(tree)), tree, false)
                    instanceof UnmountPlan.Unsafe)
        ? hidden
        : List.of();
  }

  /** Returns one of these mounts that is the tree's own tmpfs, and that no path in it shows. */
  @Nullable Mount unreadableTmpfs(OpenTree tree, MountTable by, List<Mount> mounts)
      throws SystemException {
    for (Mount mount : mounts) {
      if (by.isOwnTmpfs(mount, tree.path(), around(tree), named) && !isSecret(mount.target())) {
        OwnTmpfs own = tree.ownTmpfs();
        if (own == null || !own.shows(mount)) {
          return mount;
        }
      }
    }
    return null;
  }

  /** A tree's siblings may be sandboxes, also where no root is configured. */
  private List<BytePath> around(OpenTree tree) {
    List<BytePath> around = new ArrayList<>(roots.paths());
    around.add(tree.path().parent());
    return around;
  }

  private boolean isSecret(BytePath mountPoint) {
    for (RootPosition position : roots.positionsOf(mountPoint)) {
      BytePath sandbox = position.sandbox();
      if (sandbox != null
          && position.root().layout().isSecretMount(position.path().relativeTo(sandbox))) {
        return true;
      }
    }
    return false;
  }

  /**
   * Returns whether the collector is a root that a server may squash, or that lacks capabilities.
   */
  public boolean mayRefuseRoot(BytePath path) {
    return host.userId() == 0
        && (table.holding(path).row().mayHang() || !host.overridesPermissions());
  }

  private boolean wantsOwner(BytePath path) {
    return (asOwner
            || roots.positionsOf(path).stream().anyMatch(in -> in.root().options().asOwner()))
        && mayRefuseRoot(path);
  }

  /** Returns the failure to read a tree, with advice if as-owner may help. */
  public Verdict withAdvice(BytePath path, Verdict failure) {
    return failure.reason() == Reason.PERMISSION && mayRefuseRoot(path) && !wantsOwner(path)
        ? Verdict.failed(
            Reason.PERMISSION,
            failure.detail() + "; if root is squashed or lacks capabilities, set as-owner")
        : failure;
  }

  /** Returns whether a resolved path is a sandbox of a root that has companions. */
  public boolean mayHaveCompanions(BytePath path) {
    for (RootPosition position : roots.positionsOf(path)) {
      if (position.isSandbox() && !position.root().companions().isEmpty()) {
        return true;
      }
    }
    return false;
  }

  /**
   * Returns a resolved path and its companions, by the suffixes of all roots whose sandbox it is. A
   * companion may be a regular file, such as "job.lock".
   */
  public List<BytePath> groupOf(BytePath path, Heartbeat heartbeat) throws SystemException {
    if (!mayHaveCompanions(path)) {
      return List.of(path);
    }
    List<BytePath> group =
        companionsAt(path)
            .groupOf(
                path,
                sibling -> {
                  try (OpenTree open = OpenTree.open(host.files(), sibling, null, heartbeat)) {
                    FileStatus status = open.status();
                    return (status == null
                            ? open.isMountPoint()
                            : status.isDirectory() || status.isRegularFile())
                        && mayHaveCompanions(sibling);
                  }
                });
    if (group.size() == 1) {
      return group;
    }
    // A link is nobody's companion, so it has none either. Or one tree would be in two sandboxes.
    try (OpenTree open = OpenTree.open(host.files(), path, null, heartbeat)) {
      FileStatus status = open.status();
      return status == null || status.isDirectory() || status.isRegularFile()
          ? group
          : List.of(path);
    }
  }

  /** Returns the locations of the companions that were set aside together with a tree. */
  List<BytePath> setAsideWith(BytePath location, Heartbeat heartbeat) throws SystemException {
    BytePath origin = AsideDirectory.describe(location, null).path();
    String stamp = AsideDirectory.stampOf(location).name().text();
    UnaryOperator<BytePath> locationOf =
        tree ->
            tree.parent().resolve(AsideDirectory.nameFor(tree.name(), stamp)).resolve(tree.name());
    return companionsAt(origin)
        .groupOf(
            origin,
            sibling -> {
              try (OpenTree open =
                  OpenTree.open(host.files(), locationOf.apply(sibling), null, heartbeat)) {
                return !open.isAbsent();
              }
            })
        .stream()
        .filter(tree -> !tree.equals(origin))
        .map(locationOf)
        .toList();
  }

  /** Returns the name of a resolved path without the suffixes of companions. */
  public BytePath stemOf(BytePath path) {
    return companionsAt(path).stemsOf(path.name()).stream()
        .min(Comparator.naturalOrder())
        .orElse(path.name());
  }

  private Companions companionsAt(BytePath path) {
    return new Companions(
        roots.positionsOf(path).stream()
            .filter(RootPosition::isSandbox)
            .flatMap(position -> position.root().companions().suffixes().stream())
            .distinct()
            .toList());
  }

  /** Returns whether a tree may be renamed to trash before it is deleted. */
  public boolean allowsTrashOf(BytePath path) {
    for (RootPosition position : roots.positionsOf(path)) {
      if (position.root().layout().allowsOnlySandboxes()) {
        return false;
      }
    }
    return true;
  }

  /** Returns why a resolved path is never removed, or null. */
  public @Nullable String objection(BytePath path) {
    return objection(path, roots.positionsOf(path));
  }

  /** Returns why a layout forbids any removal at a resolved path, or null. */
  public @Nullable String objectionOfLayout(BytePath path) {
    return objectionOfLayout(roots.positionsOf(path));
  }

  private @Nullable String objection(BytePath path, List<RootPosition> positions) {
    String objection = protectedPaths.objection(path);
    return objection != null ? objection : objectionOfLayout(positions);
  }

  private static @Nullable String objectionOfLayout(List<RootPosition> positions) {
    String objection = null;
    for (RootPosition position : positions) {
      objection = objection != null ? objection : position.objection();
    }
    return objection;
  }

  /** Returns the verdict on a path that is protected, or may be for all we know. */
  public @Nullable Verdict protection(BytePath path, List<RootPosition> positions) {
    String objection = objection(path, positions);
    if (objection != null) {
      return Verdict.kept(Reason.EXCLUDED, "it is protected: " + objection);
    }
    return unplaced.isEmpty() ? null : unplaced.get(table.locate(path).device());
  }

  /** Returns the directories above a resolved path through any bind mount, one path for each. */
  public Collection<BytePath> directoriesAbove(BytePath path) {
    return ancestors.computeIfAbsent(
        path.parent(),
        parent -> {
          Map<Location, BytePath> byPlace = new LinkedHashMap<>();
          for (BindAliases.View view : views.of(parent)) {
            view.withAncestors().forEach(above -> byPlace.putIfAbsent(table.shownAt(above), above));
          }
          return List.copyOf(byPlace.values());
        });
  }

  /** Throws {@link RefusedException}, with a line for each path that the rule objects to. */
  public static void refuse(Collection<BytePath> paths, Function<BytePath, @Nullable String> rule) {
    refuse("remove", paths, rule);
  }

  public static void refuse(
      String verb, Collection<BytePath> paths, Function<BytePath, @Nullable String> rule) {
    Map<BytePath, String> refusals = new LinkedHashMap<>();
    for (BytePath path : paths) {
      String objection = rule.apply(path);
      if (objection != null && refusals.size() < MOST_REFUSALS_SHOWN) {
        refusals.put(path, "refusing to " + verb + " '" + path + "': " + objection);
      }
    }
    if (!refusals.isEmpty()) {
      throw new RefusedException(refusals);
    }
  }
}
