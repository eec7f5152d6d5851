package sandboxgc.internal.liveness;

import static java.util.Objects.requireNonNull;

import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.ProcessSnapshot.Namespace;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountRow;
import sandboxgc.internal.mount.MountTable;

/**
 * Places the layers of one overlay, for all the mounts and namespaces that show it. The kernel
 * gives their paths as they were written, and does not say by whom or from which directory.
 */
final class Overlay {
  /** Tests whether a directory is a layer, or lies in one. */
  @FunctionalInterface
  private interface Around {
    boolean holdsFor(BytePath directory, Heartbeat heartbeat) throws SystemException;
  }

  private final Host host;
  private final MountIndex mountIndex;
  private final WrittenPaths paths;
  private final List<MountInView> mounts;
  private final List<BytePath> layers;
  private final @Nullable BytePath upper;
  private final @Nullable BytePath work;
  private final List<BytePath> relative = new ArrayList<>();

  /** Each absolute path that a layer may have, and the layer as written. */
  private final Map<BytePath, BytePath> meanings = new LinkedHashMap<>();

  /** By the name of the namespace in which the layers' paths were followed. */
  private final Map<String, Boolean> showsOtherNames = new HashMap<>();

  /** Takes its mounts, those in the collector's namespace first. */
  Overlay(Host host, MountIndex mountIndex, WrittenPaths paths, List<MountInView> mounts) {
    this.host = host;
    this.mountIndex = mountIndex;
    this.paths = paths;
    this.mounts = mounts;
    MountRow row = mounts.get(0).mount().row();
    layers = row.layers();
    upper = row.upperLayer();
    work = row.workLayer();
    for (BytePath layer : layers) {
      if (layer.isAbsolute()) {
        meanings.put(layer, layer);
      } else {
        relative.add(layer);
      }
    }
  }

  void addSigns(Signs signs) throws SystemException {
    BytePath lost = null;
    boolean hasLostLower = false;
    for (BytePath layer : layers) {
      // One search finds all the lower layers.
      if (layer.isAbsolute() && (!hasLostLower || layer.equals(topLayer())) && isLost(layer)) {
        lost = lost == null || layer.equals(topLayer()) ? layer : lost;
        hasLostLower |= !layer.equals(upper) && !layer.equals(work);
      }
    }
    if (lost != null) {
      // The root alone tells the upper layer, and needs no answer from the server of a lower one.
      boolean mayList =
          hasLostLower
              || layers.stream().noneMatch(each -> each.isAbsolute() && mayHang(each, null));
      suspectByContent(signs, lost, mayList);
    }
    boolean knowsBase = relative.isEmpty() || findBase();
    if (!knowsBase) {
      RelativeLayerMatcher matcher =
          new RelativeLayerMatcher(host.files(), mountIndex.table(), relative);
      suspect(signs, relative.get(0), matcher, matcher::surrounds);
      suspectByContent(signs, relative.get(0), true);
    }
    IdentityHashMap<WrittenPaths.Place, BytePath> places = new IdentityHashMap<>();
    meanings.forEach((path, layer) -> places.put(paths.place(path), layer));
    // A guess at "." would name every directory above the mount point.
    List<WrittenPaths.Place> certain =
        places.keySet().stream()
            .filter(at -> knowsBase || requireNonNull(places.get(at)).isAbsolute())
            .toList();
    for (MountInView view : mounts) {
      places.forEach((place, layer) -> addSigns(signs, view, place, layer));
      addAround(
          signs,
          view,
          "has a layer that contains these files",
          (directory, heartbeat) ->
              certain.stream().anyMatch(place -> contains(place, view, directory)));
    }
  }

  /** An overlay of "/" is a view of the whole machine, and keeps nothing. */
  private boolean contains(WrittenPaths.Place layer, MountInView view, BytePath directory) {
    Location place = mountIndex.table().shownAt(directory);
    Namespace namespace = view.namespace();
    return !layer.path().equals(BytePath.ROOT)
        && (place.isWithin(layer.mount().locate(layer.path()))
            || (namespace != null && place.isWithin(namespace.table().shownAt(layer.path()))));
  }

  /** An overlay may be mounted on its own layer, whose path then leads to the overlay. */
  private void addAround(Signs signs, MountInView view, String relation, Around around) {
    String device = view.mount().row().source().device();
    signs.addLayersAround(
        view.sign(relation, mountIndex, host.processes())
            .onlyIf(
                (path, top, directory, heartbeat) ->
                    !mountIndex.table().shownAt(path).device().equals(device)
                        && around.holdsFor(path, heartbeat)));
  }

  private void addSigns(Signs signs, MountInView view, WrittenPaths.Place place, BytePath layer) {
    Namespace namespace = view.namespace();
    for (List<BytePath> trees :
        List.of(
            place.trees(),
            namespace == null ? List.<BytePath>of() : paths.treesAt(place, namespace))) {
      for (BytePath tree : trees) {
        if (!mountIndex.treesOver(view.mount()).contains(tree)) {
          signs.add(tree, view.sign("has the layer " + layer, mountIndex, host.processes()));
        }
      }
    }
  }

  private boolean isLost(BytePath layer) throws SystemException {
    if (paths.place(layer).mount().row().type().equals("proc")) {
      return true;
    }
    boolean lost = !mayLeadTo(layer, null);
    // Most namespaces are copies, in which the path leads to the same directory.
    FileStatus tried = paths.status(layer, null);
    for (int next = 0; lost && next < mounts.size(); next++) {
      Namespace namespace = mounts.get(next).namespace();
      if (tried == null || !tried.isSameFile(paths.status(layer, namespace))) {
        lost = !mayLeadTo(layer, namespace);
      }
    }
    return lost;
  }

  /** After {@code mv job job.1; mkdir job}, a layer's path leads to another directory. */
  private boolean mayLeadTo(BytePath layer, @Nullable Namespace namespace) throws SystemException {
    FileStatus found = paths.status(layer, namespace);
    if (found == null) {
      return !paths.isMissing(layer, namespace);
    }
    List<MountInView> views = readableViews();
    if (layer.equals(topLayer()) && !views.isEmpty() && showsRoot(views.get(0))) {
      return LayerSearch.isAsOld(found, requireNonNull(topOf(views.get(0))));
    }
    // The kernel makes this directory anew at each mount, so no layer is younger.
    FileStatus made =
        work == null || !work.isAbsolute() ? null : paths.status(work.resolve("work"), namespace);
    Instant mounted = made == null ? null : made.born();
    Instant born = found.born();
    // Where that is out of reach, the upper layer was most likely made for this mount.
    Instant latest =
        mounted == null && upper != null && !views.isEmpty() && showsRoot(views.get(0))
            ? requireNonNull(topOf(views.get(0))).born()
            : mounted;
    if (latest != null
        && born != null
        && born.isAfter(latest)
        && (mounted != null || !layer.equals(work))) {
      return false;
    }
    return views.isEmpty()
        || layer.equals(work)
        || layers.stream().anyMatch(each -> each.isAbsolute() && mayHang(each, namespace))
        || (mounted != null
            && !paths.mayHaveChanged(layer, namespace, mounted)
            && !mayBeRemounted(layer, namespace, views.get(0)))
        || isConfirmed(layer, namespace, views.get(0));
  }

  /** Mounts leave no times. After an unmount, the overlay shows names that no layer's path has. */
  private boolean mayBeRemounted(BytePath layer, @Nullable Namespace namespace, MountInView view)
      throws SystemException {
    if (paths.mountOf(layer, namespace).target().equals(paths.place(layer).path())) {
      return true;
    }
    String name = namespace == null ? "" : namespace.name();
    if (!showsOtherNames.containsKey(name)) {
      List<BytePath> shown = layers.stream().filter(each -> !each.equals(work)).toList();
      showsOtherNames.put(
          name,
          showsRoot(view) && new ShownNames(paths, view).areMoreThan(shown, upper, namespace));
    }
    return showsOtherNames.get(name);
  }

  private boolean mayHang(BytePath layer, @Nullable Namespace namespace) {
    Mount holder = paths.mountOf(layer, namespace);
    // An overlay may be mounted on its own layer.
    return !holder.row().device().equals(mounts.get(0).mount().row().device())
        && TopLock.mayHang(holder, mountIndex.table());
  }

  private boolean isConfirmed(BytePath layer, @Nullable Namespace namespace, MountInView view)
      throws SystemException {
    FileStatus top = requireNonNull(topOf(view));
    LayerSearch search =
        new LayerSearch(
            host.files(), mountIndex.table(), top, any -> false, false, List.of(), view, true);
    return paths.search(layer, namespace, search::confirms);
  }

  private BytePath topLayer() {
    return upper == null ? layers.get(0) : upper;
  }

  /** Adds the likely meanings of the relative layers. Returns whether one is certain. */
  private boolean findBase() throws SystemException {
    Set<BytePath> likely = new LinkedHashSet<>();
    for (MountInView view : mounts) {
      Set<BytePath> bases = new LinkedHashSet<>();
      addAncestors(view.mount().target(), bases);
      for (BytePath layer : layers) {
        addAncestors(layer, bases);
      }
      FileStatus root = showsRoot(view) ? topOf(view) : null;
      boolean certain = false;
      for (BytePath base : bases) {
        if (isBase(base, root, null)
            || (view.namespace() != null && isBase(base, root, view.namespace()))) {
          addMeanings(base);
          certain = true;
        }
      }
      if (certain) {
        return true;
      }
      likely.addAll(bases);
    }
    for (BytePath base : likely) {
      addMeanings(base);
    }
    return false;
  }

  private static void addAncestors(BytePath path, Set<BytePath> bases) {
    if (path.isAbsolute()) {
      for (BytePath base = path; base.length() > 1; base = base.parent()) {
        bases.add(base.parent());
      }
    }
  }

  private void addMeanings(BytePath base) {
    for (BytePath layer : relative) {
      meanings.put(base.resolve(layer), layer);
    }
  }

  private boolean isBase(BytePath base, @Nullable FileStatus root, @Nullable Namespace namespace)
      throws SystemException {
    BytePath top = topLayer();
    if (!top.isAbsolute()) {
      FileStatus found = root == null ? null : paths.status(base.resolve(top), namespace);
      if (root == null || found == null || !LayerSearch.isTopLayer(found, root)) {
        return false;
      }
    } else if (upper == null || !isAsContainerdWritesIt(base, upper)) {
      return false;
    }
    for (BytePath layer : relative) {
      if (paths.status(base.resolve(layer), namespace) == null) {
        return false;
      }
    }
    return true;
  }

  /** The upper layer is BASE/9/fs, and the lower ones are 8/fs, 7/fs and so on. */
  private boolean isAsContainerdWritesIt(BytePath base, BytePath upperLayer) {
    return base.equals(upperLayer.parent().parent())
        && relative.stream()
            .allMatch(
                layer -> layer.components().size() == 2 && layer.name().equals(upperLayer.name()));
  }

  private static boolean showsRoot(MountInView view) {
    return view.mount().row().source().path().equals(BytePath.ROOT);
  }

  /** Returns the status of a mount's root, unless another mount hides it. */
  private @Nullable FileStatus topOf(MountInView view) throws SystemException {
    Mount mount = view.mount();
    Namespace namespace = view.namespace();
    MountTable table = namespace == null ? mountIndex.table() : namespace.table();
    return table.visibleAt(mount.target()).equals(mount)
        ? paths.status(mount.target(), namespace)
        : null;
  }

  /** Returns one mount of the overlay's root, or else one of each part that is mounted. */
  private List<MountInView> readableViews() throws SystemException {
    Map<Location, MountInView> parts = new LinkedHashMap<>();
    for (MountInView view : mounts) {
      if (topOf(view) != null) {
        if (showsRoot(view)) {
          return List.of(view);
        }
        parts.putIfAbsent(view.mount().row().source(), view);
      }
    }
    return List.copyOf(parts.values());
  }

  /** Searches every filesystem: a link, a mount or another root may have led the path anywhere. */
  private void suspectByContent(Signs signs, BytePath layer, boolean mayList)
      throws SystemException {
    boolean spansFilesystems =
        layers.stream()
                .filter(BytePath::isAbsolute)
                .map(each -> paths.place(each).mount().row().device())
                .distinct()
                .count()
            > 1;
    List<FileStatus> placed = new ArrayList<>();
    for (BytePath each : layers) {
      FileStatus found = each.isAbsolute() ? paths.status(each, null) : null;
      if (found != null) {
        placed.add(found);
      }
    }
    for (MountInView view : readableViews()) {
      boolean byAge =
          layer.equals(topLayer()) && (spansFilesystems || (upper != null && !showsRoot(view)));
      FileStatus root = requireNonNull(topOf(view));
      // Lost paths can hide that the layers span filesystems.
      Predicate<FileStatus> isLikeRoot =
          file ->
              byAge
                  ? LayerSearch.isAsOld(file, root)
                  : layer.equals(upper) && LayerSearch.isTopLayer(file, root);
      LayerSearch search =
          new LayerSearch(
              host.files(),
              mountIndex.table(),
              root,
              isLikeRoot,
              spansFilesystems,
              placed,
              view,
              mayList);
      suspect(signs, layer, search, search::surrounds);
    }
  }

  private void suspect(Signs signs, BytePath layer, SignOfLife.Condition condition, Around around) {
    addAround(
        signs,
        mounts.get(0),
        "has layers that may contain these files, such as the one given as " + layer,
        around);
    String relation = "has layers that may be among its files, such as the one given as " + layer;
    for (MountInView view : mounts) {
      signs.addForAnyTree(view.sign(relation, mountIndex, host.processes()).onlyIf(condition));
    }
  }
}
