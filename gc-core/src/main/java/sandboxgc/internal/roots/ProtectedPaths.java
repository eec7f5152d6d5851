package sandboxgc.internal.roots;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.HostFiles;
import sandboxgc.internal.host.PasswdFile;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;

/** The paths that are never removed, by whatever mount they are reached. */
public final class ProtectedPaths {
  private static final List<String> SYSTEM_TREES =
      List.of("/usr", "/etc", "/boot", "/bin", "/sbin", "/lib", "/lib64", "/proc", "/sys");
  private static final List<String> PARENTS_OF_PROTECTED = List.of("/", "/var", "/home");
  private static final Set<String> KERNEL_FILESYSTEMS =
      Set.of(
          "proc",
          "sysfs",
          "cgroup",
          "cgroup2",
          "devtmpfs",
          "devpts",
          "debugfs",
          "tracefs",
          "configfs",
          "securityfs",
          "efivarfs",
          "bpf",
          "pstore");

  private record Place(BytePath path, Location location, String what) {}

  private final MountTable table;
  private final List<Place> systemTrees = new ArrayList<>();
  private final List<Place> parents = new ArrayList<>();

  /** For each directory, by its path and by its location, a protected place that it contains. */
  private final Map<BytePath, Place> anchorsByPath = new HashMap<>();

  private final Map<Location, Place> anchorsByLocation = new HashMap<>();

  private final @Nullable BytePath ownHome;

  /** Resolves the protected paths. {@code more} are protected with their ancestors. */
  public ProtectedPaths(Host host, MountTable table, List<BytePath> more, Heartbeat heartbeat) {
    this.table = table;
    Resolver resolver = new Resolver(host.files());
    UnaryOperator<BytePath> resolve =
        path -> resolver.resolveLocally(resolver.absolute(path), table, heartbeat);
    for (String tree : SYSTEM_TREES) {
      systemTrees.add(place(BytePath.of(tree), "a system directory"));
    }
    for (String parent : PARENTS_OF_PROTECTED) {
      parents.add(place(resolve.apply(BytePath.of(parent)), parent));
    }
    for (BytePath home : homes(host.files())) {
      addAnchor(resolve.apply(home), "a home directory");
    }
    for (BytePath path : more) {
      for (BytePath form : List.of(resolver.absolute(path), resolve.apply(path))) {
        addAnchor(form, "a root or state directory of the collector");
      }
    }
    // Jobs often get a HOME inside their sandbox, so this one does not protect its ancestors.
    BytePath home = host.variable("HOME");
    ownHome = home != null && home.isAbsolute() ? resolve.apply(home) : null;
  }

  /**
   * The directories above a mount lie on another filesystem, so each mount point on the way counts
   * too.
   */
  private void addAnchor(BytePath path, String what) {
    index(place(path, what));
    for (Mount mount = table.visibleAt(path); mount != null; mount = mount.parent()) {
      Location covered = mount.coveredPlace();
      if (covered != null && !mount.coversParent()) {
        index(new Place(path, covered, what));
      }
    }
  }

  /** Climbs until it meets a directory that is known. "/" is its own parent. */
  private void index(Place anchor) {
    BytePath path = anchor.path();
    while (anchorsByPath.putIfAbsent(path, anchor) == null) {
      path = path.parent();
    }
    Location location = anchor.location();
    while (anchorsByLocation.putIfAbsent(location, anchor) == null) {
      location = new Location(location.device(), location.path().parent());
    }
  }

  private Place place(BytePath path, String what) {
    return new Place(path, table.shownAt(path), what);
  }

  /** /root and the children of /home are protected also where these are unknown. */
  private static Set<BytePath> homes(HostFiles files) {
    Set<BytePath> homes = new LinkedHashSet<>();
    try {
      PasswdFile.read(files).stream()
          .map(PasswdFile.User::home)
          .filter(BytePath::isAbsolute)
          .forEach(homes::add);
    } catch (SystemException unreadable) {
      throw new RefusedException(
          "cannot protect the users' homes: " + unreadable.getMessage(), unreadable);
    }
    return homes;
  }

  /** Returns why a resolved directory cannot be a root, or null. */
  public @Nullable String objectionToRoot(BytePath root) {
    // No file has this name, so it is protected only if every name there is.
    String objection = objection(root.resolve("\0"));
    return objection == null ? null : "what is in " + root + " is protected: " + objection;
  }

  /** Returns why a path must be refused for how it is written, or null. */
  public static @Nullable String objectionToSpelling(BytePath given) {
    if (given.length() == 0) {
      return "the path is empty";
    }
    if (given.text().indexOf('\0') >= 0) {
      return "a path cannot hold a NUL byte";
    }
    return Resolver.endsInDots(given) ? "it ends in '.' or '..'" : null;
  }

  /** Returns why a resolved path must not be removed, or null. */
  public @Nullable String objection(BytePath path) {
    if (path.equals(BytePath.ROOT)) {
      return "it is the root directory";
    }
    Mount holder = table.holding(path);
    Location location = holder.locate(path);
    Location above = holder.locate(path.parent());
    for (Place parent : parents) {
      if (above.equals(parent.location()) && !isMereBindOf(parent, path)) {
        return "it is a direct child of " + parent.what();
      }
    }
    for (Place tree : systemTrees) {
      if (path.startsWith(tree.path()) || location.isWithin(tree.location())) {
        return "it is in " + tree.path() + ", " + tree.what();
      }
    }
    if (KERNEL_FILESYSTEMS.contains(holder.row().type())) {
      return "it is on " + holder.row().type() + ", a filesystem of the kernel";
    }
    Place anchor = anchorsByPath.getOrDefault(path, anchorsByLocation.get(location));
    if (anchor != null) {
      return anchor.path().equals(path)
          ? "it is " + anchor.what()
          : "it holds " + anchor.path() + ", " + anchor.what();
    }
    return path.equals(ownHome) ? "it is a home directory" : null;
  }

  /** Where /var or /home is a disk of its own, its other mount points are ordinary directories. */
  private static boolean isMereBindOf(Place parent, BytePath path) {
    return !path.parent().equals(parent.path())
        && !parent.path().equals(BytePath.ROOT)
        && parent.location().path().equals(BytePath.ROOT);
  }
}
