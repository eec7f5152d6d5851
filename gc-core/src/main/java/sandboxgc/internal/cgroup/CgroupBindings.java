package sandboxgc.internal.cgroup;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.RefusedException;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.FileStatus;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Host;
import sandboxgc.internal.host.Resolver;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.ledger.CgroupBinding;
import sandboxgc.internal.ledger.CgroupNotes.Note;

/** Ties a name to one particular cgroup, and later finds that very cgroup or none. */
record CgroupBindings(Host host, Hierarchies hierarchies) {
  private static final BytePath BOOT_ID = BytePath.of("/proc/sys/kernel/random/boot_id");
  private static final String UNBORN = "/unborn";

  CgroupBinding bind(BytePath given, boolean kill) throws SystemException {
    if (Resolver.endsInDots(given)) {
      throw new RefusedException("refusing to reap '" + given + "': it ends in '.' or '..'");
    }
    BytePath path = hierarchies.resolve(given);
    try (Cgroup cgroup = hierarchies.open(path)) {
      if (cgroup == null) {
        return new CgroupBinding(path, "", kill);
      }
      String objection =
          new CgroupReaper(host, cgroup, Options.builder().build(), Heartbeat.UNWATCHED)
              .objection();
      if (objection != null) {
        throw new RefusedException("refusing to reap '" + path + "': " + objection);
      }
      return new CgroupBinding(path, identity(cgroup), kill);
    }
  }

  /** Returns whether {@code create} made the cgroup. */
  boolean isOurs(CgroupBinding binding) throws SystemException {
    return with(binding, false, cgroup -> host.controls().isMarked(cgroup.directory()));
  }

  /** Inode numbers start afresh at each boot. */
  String identity(Cgroup cgroup) throws SystemException {
    return identity(boot(host), cgroup.directory().status());
  }

  private static String identity(String boot, @Nullable FileStatus status) {
    return status == null ? "" : boot + "/" + status.device() + "/" + status.inode();
  }

  /** Binds an unused name to the cgroup that is about to be created with it. */
  CgroupBinding reserve(BytePath path) throws SystemException {
    return new CgroupBinding(path, boot(host) + UNBORN, false);
  }

  static String boot(Host host) throws SystemException {
    return new String(host.files().read(BOOT_ID, 64), ISO_8859_1).strip();
  }

  /** Work on an open cgroup. */
  @FunctionalInterface
  interface Work<T> {
    T on(Cgroup cgroup) throws SystemException;
  }

  /**
   * Does the work on a bound cgroup. If that is gone, or a new cgroup has its name, returns {@code
   * otherwise}.
   */
  <T> T with(CgroupBinding binding, T otherwise, Work<T> work) throws SystemException {
    // After a reboot the path may lead anywhere.
    if (!binding.identity().startsWith(boot(host) + "/")) {
      return otherwise;
    }
    try (Cgroup cgroup = hierarchies.find(binding.path())) {
      return cgroup != null
              && (binding.identity().endsWith(UNBORN)
                  || identity(cgroup).equals(binding.identity()))
          ? work.on(cgroup)
          : otherwise;
    }
  }

  /**
   * Like {@link #with}, for a cgroup that is no longer at its path. On v1, it or a cgroup above it
   * may have been renamed, but never moved to another parent.
   */
  <T> T withRenamed(CgroupBinding binding, T otherwise, Work<T> work, Heartbeat heartbeat)
      throws SystemException {
    Hierarchy hierarchy = hierarchies.around(binding.path());
    String boot = boot(host);
    if (hierarchy == null
        || hierarchy.isUnified()
        || !binding.identity().startsWith(boot + "/")
        || binding.identity().endsWith(UNBORN)
        || with(binding, false, any -> true)) {
      return otherwise;
    }
    BytePath top = hierarchy.mount().target();
    List<BytePath> level = List.of(top);
    for (int left = binding.path().relativeTo(top).components().size(); left > 0; left--) {
      List<BytePath> below = new ArrayList<>();
      for (BytePath path : level) {
        try (Directory parent = host.files().open(path)) {
          for (BytePath name : parent.list(true, any -> true, heartbeat)) {
            if (left > 1 || binding.identity().equals(identity(boot, parent.status(name)))) {
              below.add(path.resolve(name));
            }
          }
        } catch (SystemException failure) {
          if (!Cgroup.hasVanished(failure) && !failure.errno().isDenied()) {
            throw failure;
          }
        }
      }
      level = below;
    }
    return level.isEmpty()
        ? otherwise
        : with(new CgroupBinding(level.get(0), binding.identity(), false), otherwise, work);
  }

  /** Returns whether the noted cgroup is known to be gone. */
  boolean isStale(Note note) {
    try {
      return with(note.binding(), true, cgroup -> false);
    } catch (SystemException unknown) {
      return false;
    }
  }
}
