package sandboxgc.internal.cgroup;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.ControlFiles;
import sandboxgc.internal.host.Directory;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.SystemException;

/** An open cgroup. Its descriptor stays with this very cgroup, whatever becomes of the name. */
record Cgroup(ControlFiles files, Hierarchy hierarchy, Directory directory)
    implements AutoCloseable {
  /**
   * A file that vanishes gives ENOENT on open, and on read ENODEV in cgroupfs or ESRCH in procfs.
   */
  static boolean hasVanished(SystemException failure) {
    return failure.errno() == Errno.ENOENT
        || failure.errno() == Errno.ENODEV
        || failure.errno() == Errno.ESRCH;
  }

  BytePath path() {
    return directory.path();
  }

  boolean isUnified() {
    return hierarchy.isUnified();
  }

  boolean isRoot() {
    return hierarchy.namesOf(path()).isEmpty();
  }

  /** Returns null if the file is not there: its controller is off, or the cgroup is gone. */
  @Nullable String read(String file) throws SystemException {
    return read(directory, file);
  }

  @Nullable String read(Directory in, String file) throws SystemException {
    try {
      return files.read(in, file);
    } catch (SystemException failure) {
      if (hasVanished(failure) || failure.errno() == Errno.EOPNOTSUPP) {
        return null;
      }
      throw failure;
    }
  }

  /** Returns false if the cgroup does not have that file, or does not take writes to it. */
  boolean write(Directory in, String file, String value) throws SystemException {
    try {
      files.write(in, file, value);
      return true;
    } catch (SystemException failure) {
      if (hasVanished(failure) || failure.errno() == Errno.EOPNOTSUPP) {
        return false;
      }
      throw failure;
    }
  }

  /** Takes flock(2) until it is closed. Returns false if somebody else has it, or it is gone. */
  boolean tryLock() throws SystemException {
    try {
      return directory.tryLock();
    } catch (SystemException failure) {
      if (hasVanished(failure)) {
        return false;
      }
      throw failure;
    }
  }

  /** Returns the controllers that account for this cgroup, or null if it is gone. */
  @Nullable Set<String> controllers() throws SystemException {
    String file = read(isUnified() ? "cgroup.controllers" : "notify_on_release");
    if (file == null) {
      return null;
    }
    return isUnified()
        ? Set.copyOf(Arrays.asList(file.strip().split(" ", -1)))
        : hierarchy.options();
  }

  /** Work on one cgroup of a subtree. */
  @FunctionalInterface
  interface Visit {
    void at(Directory cgroup) throws SystemException;
  }

  /** Returns this cgroup and all below it, parents first, as paths relative to it. */
  List<BytePath> subtree(Heartbeat heartbeat) throws SystemException {
    List<BytePath> all = new ArrayList<>(List.of(BytePath.of("")));
    for (int next = 0; next < all.size(); next++) {
      BytePath parent = all.get(next);
      visit(
          parent,
          cgroup ->
              cgroup
                  .list(true, name -> true, heartbeat)
                  .forEach(name -> all.add(parent.resolve(name))));
    }
    return all;
  }

  /** Does the work on a descendant, unless that has vanished. */
  void visit(BytePath relative, Visit work) throws SystemException {
    try {
      directory.searchAt(
          relative.components(),
          Directory::child,
          cgroup -> {
            work.at(cgroup);
            return null;
          });
    } catch (SystemException failure) {
      if (!hasVanished(failure)) {
        throw failure;
      }
    }
  }

  @Override
  public void close() {
    directory.close();
  }
}
