package sandboxgc.linux.internal.mount;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.stream.Collectors;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.LoneHeartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountTable;
import sandboxgc.linux.internal.proc.MountTables;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;

/**
 * A thread that copies the mount namespace, takes the mounts off one place in its copy, does some
 * work and ends.
 *
 * <p>An unmount in the wrong namespace, or in a copy that is still shared, would hit the node. So
 * the thread proves from {@code /proc/thread-self} that its namespace is new before it makes that
 * private, and that no mount in it is shared before it unmounts. It never unmounts "/", whose
 * parent it cannot see.
 */
final class PrivateNamespace {
  private static final int CLONE_NEWNS = 0x20000;
  private static final int MS_REC = 1 << 14;
  private static final int MS_PRIVATE = 1 << 18;
  private static final BytePath NAME = BytePath.of("/proc/thread-self/ns/mnt");
  private static final BytePath TABLE = BytePath.of("/proc/thread-self/mountinfo");

  private final Mounts mounts;
  private final Heartbeat heartbeat;

  PrivateNamespace(Mounts mounts, Heartbeat ofCaller) {
    this.mounts = mounts;
    heartbeat = new LoneHeartbeat(ofCaller, /* namesActivities= */ true);
  }

  <R> R runWithNothingOn(Location place, Mounts.LoneWork<R> work) throws SystemException {
    List<BytePath> needed =
        List.of(BytePath.of("/proc"), classesOf(Mounts.class), classesOf(PrivateNamespace.class));
    return run(
        alone -> {
          uncoverPlace(place);
          releaseOtherFilesystems(needed);
          return work.run(alone);
        });
  }

  <R> R runUncovering(Mount hidden, Mounts.LoneWork<R> work) throws SystemException {
    return run(
        alone -> {
          while (true) {
            MountTable table = privateTable();
            Mount copy =
                table.root().subtree().stream()
                    .filter(mount -> mount.target().equals(hidden.target()))
                    .filter(mount -> mount.row().source().equals(hidden.row().source()))
                    .findFirst()
                    .orElseThrow(() -> new SystemException("find", hidden, Errno.ENOENT));
            Set<Mount> inTheWay = new LinkedHashSet<>();
            for (Mount mount : copy.children().isEmpty() ? List.of(copy) : copy.children()) {
              inTheWay.add(firstOnTheWayTo(mount, table));
            }
            if (inTheWay.contains(copy)) {
              return work.run(alone);
            }
            if (!detachStacks(inTheWay, copy)) {
              throw new SystemException("reach", hidden, Errno.EBUSY);
            }
          }
        });
  }

  /**
   * Detaches these mounts and those under them at the same path, but not the spared one or what it
   * sits on. A stack can have thousands, too many to read the table for each. Returns whether any
   * was detached.
   */
  private boolean detachStacks(Set<Mount> tops, Mount spared) throws SystemException {
    Set<Mount> kept = new HashSet<>();
    for (Mount mount = spared; mount != null; mount = mount.parent()) {
      kept.add(mount);
    }
    boolean changed = false;
    for (Mount top : tops) {
      for (Mount mount = top;
          !kept.contains(mount)
              && mount.target().equals(top.target())
              && mounts.unmount(mount, true, heartbeat);
          mount = requireNonNull(mount.parent())) {
        changed = true;
      }
    }
    return changed;
  }

  /**
   * Waits even if interrupted, since the thread uses the caller's descriptors. Its next beat ends
   * it then.
   */
  private <R> R run(Mounts.LoneWork<R> work) throws SystemException {
    CompletableFuture<R> result = new CompletableFuture<>();
    Thread thread =
        new Thread(
            () -> {
              try {
                enter();
                result.complete(work.run(heartbeat));
              } catch (SystemException | RuntimeException | Error failure) {
                result.completeExceptionally(failure);
              }
            },
            "sandbox-gc-namespace");
    thread.setDaemon(true);
    thread.start();
    try {
      return result.join();
    } catch (CompletionException wrapped) {
      if (wrapped.getCause() instanceof SystemException failure) {
        throw failure;
      }
      throw wrapped;
    }
  }

  private void enter() throws SystemException {
    BytePath shared = Descriptor.readLink(NAME);
    Call.check(Call.UNSHARE.invoke(CLONE_NEWNS), "make", "a mount namespace");
    if (Descriptor.readLink(NAME).equals(shared)) {
      throw new SystemException("make", "a mount namespace that is new", Errno.EPERM);
    }
    Call.check(
        Call.MOUNT.invoke(0, CallBuffers.get().path("/"), 0, MS_PRIVATE | MS_REC, 0),
        "make",
        "a mount namespace private");
  }

  private static MountTable privateTable() throws SystemException {
    MountTable table = MountTables.read(TABLE);
    if (table.root().id() == MountTable.UNLISTED
        || table.rows().stream().anyMatch(row -> row.peerGroup() != 0)) {
      throw new SystemException("make", "a mount namespace that shares no mount", Errno.EPERM);
    }
    return table;
  }

  /** Returns where further classes may be loaded from. */
  private static BytePath classesOf(Class<?> type) {
    CodeSource source = type.getProtectionDomain().getCodeSource();
    try {
      boolean isFile = source != null && source.getLocation().getProtocol().equals("file");
      return isFile
          ? BytePath.of(Path.of(source.getLocation().toURI()).toRealPath())
          : BytePath.ROOT;
    } catch (IOException | URISyntaxException unreachable) {
      return BytePath.ROOT;
    }
  }

  /**
   * A copy would keep a volume's device in use although the node has unmounted it. So all copies
   * that the thread does not need are unmounted, except those that hold only memory: there can be
   * thousands.
   */
  private void releaseOtherFilesystems(List<BytePath> needed) throws SystemException {
    for (boolean changed = true; changed; ) {
      changed = false;
      MountTable table = privateTable();
      Set<Mount> kept = new HashSet<>();
      for (BytePath path : needed) {
        for (Mount mount = table.visibleAt(path); mount != null; mount = mount.parent()) {
          kept.add(mount);
        }
      }
      Set<String> devices =
          kept.stream().map(mount -> mount.row().device()).collect(Collectors.toSet());
      Set<Mount> unneeded = new LinkedHashSet<>();
      for (Mount mount : table.root().subtree()) {
        if (!devices.contains(mount.row().device()) && !mount.row().type().equals("tmpfs")) {
          Mount top = mount;
          while (!kept.contains(top.parent())) {
            top = requireNonNull(top.parent());
          }
          unneeded.add(table.visibleAt(top.target()));
        }
      }
      unneeded.removeAll(kept);
      for (Mount mount : unneeded) {
        changed |= detachIfAllowed(mount, table, kept);
      }
    }
  }

  /** The way to it must lead only through mounts that are kept, since another may hang. */
  private boolean detachIfAllowed(Mount mount, MountTable table, Set<Mount> kept) {
    try {
      return kept.contains(table.holding(mount.target())) && mounts.unmount(mount, true, heartbeat);
    } catch (SystemException lockedByAUserNamespace) {
      return false;
    }
  }

  /**
   * Each pass detaches the mounts on the place that a path reaches, and those that hide the others.
   */
  private void uncoverPlace(Location place) throws SystemException {
    for (boolean clear = false; !clear; ) {
      MountTable table = privateTable();
      Set<Mount> inTheWay = new LinkedHashSet<>();
      for (Mount mount : table.root().subtree()) {
        Location covered = mount.coveredPlace();
        if (covered != null && covered.isWithin(place)) {
          inTheWay.add(firstOnTheWayTo(mount, table));
        }
      }
      boolean changed = false;
      for (Mount mount : inTheWay) {
        changed |= mounts.unmount(mount, true, heartbeat);
      }
      clear = inTheWay.isEmpty();
      if (!clear && !changed) {
        throw new SystemException("reach", inTheWay.iterator().next(), Errno.EBUSY);
      }
    }
  }

  /**
   * Returns the first mount on the path of this one that it does not sit on: itself, or one that
   * hides it.
   */
  private static Mount firstOnTheWayTo(Mount mount, MountTable table) {
    Set<Mount> below = new HashSet<>();
    for (Mount parent = mount.parent(); parent != null; parent = parent.parent()) {
      below.add(parent);
    }
    BytePath walked = BytePath.ROOT;
    for (BytePath name : mount.target().components()) {
      walked = walked.resolve(name);
      if (!below.contains(table.visibleAt(walked))) {
        return table.visibleAt(walked);
      }
    }
    return mount;
  }
}
