package sandboxgc.internal.cgroup;

import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.CgroupMonitor;
import sandboxgc.CgroupReading;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.SystemException;

/** The {@link CgroupMonitor}. */
final class OpenCgroups implements CgroupMonitor {
  private static final int MOST_TRIES = 5;
  private static final String DELETED = " (deleted)";

  private final List<Cgroup> cgroups = new ArrayList<>();
  private final Map<BytePath, Set<Resource>> wanted = new HashMap<>();

  /** What every reading gives while no cgroup is bound. */
  private CgroupReading otherwise = Sample.GONE;

  private OpenCgroups() {}

  static OpenCgroups on(@Nullable Cgroup cgroup) {
    OpenCgroups monitor = new OpenCgroups();
    if (cgroup != null && cgroup.isRoot()) {
      cgroup.close();
      monitor.otherwise = Sample.ROOT;
    } else if (cgroup != null) {
      monitor.cgroups.add(cgroup);
      monitor.wanted.put(cgroup.path(), EnumSet.allOf(Resource.class));
    }
    return monitor;
  }

  static OpenCgroups on(Host host, Hierarchies hierarchies, int pid) throws SystemException {
    try (Task task = Task.openLiving(host, pid)) {
      return task == null ? new OpenCgroups() : on(host, hierarchies, task);
    }
  }

  /**
   * A name can be removed and made anew between reading it and opening it, but not while the task
   * is in it.
   */
  private static OpenCgroups on(Host host, Hierarchies hierarchies, Task task)
      throws SystemException {
    List<Membership> before = task.memberships();
    for (int tries = 0; tries < MOST_TRIES && !before.isEmpty(); tries++) {
      OpenCgroups monitor = new OpenCgroups();
      boolean sound = false;
      try {
        boolean opened = monitor.bind(hierarchies, reliableLines(host, task, before));
        if (monitor.cgroups.isEmpty() && before.stream().anyMatch(OpenCgroups::looksRemoved)) {
          monitor.otherwise = Sample.GONE;
        }
        List<Membership> after = task.memberships();
        sound = opened && after.equals(before);
        before = after;
      } finally {
        if (!sound) {
          monitor.close();
        }
      }
      if (sound) {
        return monitor;
      }
    }
    return new OpenCgroups();
  }

  /**
   * A dying task shows "/" in every v1 hierarchy. Its v2 line must not stand in for them if that is
   * only where its parent lives, such as the agent's own service, or if the cgroup has been
   * removed.
   */
  private static List<Membership> reliableLines(Host host, Task task, List<Membership> memberships)
      throws SystemException {
    if (!task.isDying()) {
      return memberships;
    }
    List<Membership> own = new ArrayList<>(memberships);
    own.removeIf(OpenCgroups::looksRemoved);
    try (Task parent = memberships.size() > 1 ? Task.open(host, task.parent()) : null) {
      if (parent != null) {
        own.removeAll(parent.memberships());
      }
    }
    return own;
  }

  /**
   * The cgroup of a living task cannot have been removed, so for one that lives, a "(deleted)" at
   * the end is a part of the name.
   */
  private static boolean looksRemoved(Membership membership) {
    return membership.isUnified() && membership.path().text().endsWith(DELETED);
  }

  /** Returns false if a cgroup has vanished. */
  private boolean bind(Hierarchies hierarchies, List<Membership> memberships)
      throws SystemException {
    otherwise = Sample.ROOT;
    for (Resource resource : Resource.values()) {
      BytePath directory =
          directory(
              hierarchies,
              memberships,
              membership -> membership.controllers().contains(resource.inV1));
      directory =
          directory != null
              ? directory
              : directory(hierarchies, memberships, Membership::isUnified);
      if (directory != null) {
        wanted.computeIfAbsent(directory, any -> EnumSet.noneOf(Resource.class)).add(resource);
      }
    }
    for (BytePath directory : wanted.keySet()) {
      Cgroup cgroup = hierarchies.open(directory);
      if (cgroup == null) {
        return false;
      }
      cgroups.add(cgroup);
    }
    return true;
  }

  /** Never returns a hierarchy's root. */
  private static @Nullable BytePath directory(
      Hierarchies hierarchies, List<Membership> memberships, Predicate<Membership> filter) {
    for (Membership membership : memberships) {
      if (filter.test(membership) && !membership.path().equals(BytePath.ROOT)) {
        return hierarchies.directoryOf(membership);
      }
    }
    return null;
  }

  @Override
  public synchronized CgroupReading read() {
    try {
      return cgroups.isEmpty() ? otherwise : Sample.of(wanted, cgroups);
    } catch (SystemException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    }
  }

  @Override
  public synchronized void close() {
    cgroups.forEach(Cgroup::close);
    cgroups.clear();
    otherwise = Sample.GONE;
  }
}
