package sandboxgc.linux.internal.mount;

import java.lang.ref.WeakReference;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.Probe;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Location;
import sandboxgc.internal.mount.Mount;
import sandboxgc.linux.internal.proc.MountTables;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.Lookup;
import sandboxgc.linux.internal.sys.Stat;

/**
 * {@link Mounts} through mount(2) and umount2(2), by way of descriptors that no swapped link can
 * mislead.
 */
public final class LinuxMounts implements Mounts {
  private static final int MNT_DETACH = 2;
  private static final int UMOUNT_NOFOLLOW = 8;
  private static final int MS_REC = 1 << 14;
  private static final int MS_SLAVE = 1 << 19;
  private static final int LOCK_EXCLUSIVE_NOW = 2 | 4;
  private static final int UNLOCK = 8;
  private static final long MOST_WAIT_NANOS = 5_000_000_000L;
  private static final long SHUN_NANOS = 60_000_000_000L;
  private static final long PAUSE_NANOS = 1_000_000;

  private final Lookup lookup;
  private volatile long lockShunnedUntil = System.nanoTime();

  private volatile WeakReference<@Nullable Mount> lastReached = new WeakReference<>(null);

  // Made on first use: most runs meet no network or FUSE mount.
  private @Nullable Probes probes;

  public LinuxMounts(Lookup lookup) {
    this.lookup = lookup;
  }

  @Override
  public boolean isolate(Mount mount, Heartbeat heartbeat) throws SystemException {
    try (Descriptor parent = lookup.directory(mount.target().parent());
        Descriptor top = pinTarget(parent, mount)) {
      if (top.mountId() != mount.id()) {
        return false;
      }
      heartbeat.beat();
      long link = CallBuffers.get().path(Descriptor.magicLink(top.number()));
      Call.check(
          Call.MOUNT.invoke(0, link, 0, MS_SLAVE | MS_REC, 0),
          "stop the propagation of",
          mount.target());
      return true;
    } catch (SystemException failure) {
      // No call reaches a stale mount but umount2(2). With nothing on it, nothing can spread.
      Mount stale = failure.errno() == Errno.ESTALE ? listedOnTop(mount) : null;
      return (stale != null && stale.children().isEmpty()) || hasMoved(failure);
    }
  }

  @Override
  public boolean unmount(Mount mount, boolean detach, Heartbeat heartbeat) throws SystemException {
    try (Descriptor parent = lookup.directory(mount.target().parent())) {
      if (!isOnTop(parent, mount)) {
        return false;
      }
      // The lookup may have blocked for so long that this step has been given up.
      heartbeat.beat();
      // The parent is pinned and the last name is not followed. The mount itself must not be
      // pinned: that makes it busy.
      BytePath path =
          BytePath.of(Descriptor.magicLink(parent.number())).resolve(mount.target().name());
      long result =
          Call.UMOUNT2.invoke(
              CallBuffers.get().path(path), UMOUNT_NOFOLLOW | (detach ? MNT_DETACH : 0));
      if (Call.is(result, Errno.EINVAL)) {
        if (!isOnTop(parent, mount)) {
          return false;
        }
        throw new SystemException(
            "unmount",
            mount.target() + ", which a more privileged namespace has locked",
            Errno.EPERM);
      }
      Call.check(result, "unmount", mount.target());
      return true;
    } catch (SystemException failure) {
      return hasMoved(failure);
    }
  }

  /** The lock is on the namespace. Anybody can hold that, so nobody waits long for it. */
  @Override
  public boolean unmountUnlessLast(
      Mount mount, Iterable<Mount> others, boolean detach, Heartbeat heartbeat)
      throws SystemException {
    try (Descriptor namespace = Descriptor.open(BytePath.of("/proc/self/ns/mnt"), Flags.O_RDONLY)) {
      try {
        long from = System.nanoTime();
        while (Call.is(Call.FLOCK.invoke(namespace.number(), LOCK_EXCLUSIVE_NOW), Errno.EAGAIN)
            && from - lockShunnedUntil >= 0) {
          if (System.nanoTime() - from > MOST_WAIT_NANOS) {
            lockShunnedUntil = from + SHUN_NANOS;
          }
          heartbeat.sleep(PAUSE_NANOS);
        }
        return (isQuicklyFound(others.iterator().next()) || isAnyListed(others))
            && unmount(mount, detach, heartbeat);
      } finally {
        // A child that is being started has a copy of the descriptor.
        Call.FLOCK.invoke(namespace.number(), UNLOCK);
      }
    }
  }

  /** The answer takes a look at every sibling, so the last mount that had a yes is remembered. */
  @SuppressWarnings("ReferenceEquality")
  private boolean isReachedWithoutServer(Mount mount) {
    if (lastReached.get() == mount) {
      return true;
    }
    for (Mount above = mount.parent(); above != null; above = above.parent()) {
      if (above.row().mayHang()
          || above.children().stream()
              .anyMatch(over -> over.row().mayHang() && mount.target().startsWith(over.target()))) {
        return false;
      }
    }
    lastReached = new WeakReference<>(mount);
    return true;
  }

  private boolean isQuicklyFound(Mount mount) {
    if (!isReachedWithoutServer(mount)) {
      return false;
    }
    try (Descriptor parent = lookup.directory(mount.target().parent())) {
      return isOnTop(parent, mount);
    } catch (SystemException moved) {
      return false;
    }
  }

  private static boolean isAnyListed(Iterable<Mount> mounts) throws SystemException {
    Map<Integer, Location> sources = new HashMap<>();
    mounts.forEach(mount -> sources.put(mount.id(), mount.row().source()));
    return MountTables.read(BytePath.of("/proc/self/mountinfo")).rows().stream()
        .anyMatch(row -> row.source().equals(sources.get(row.id())));
  }

  @Override
  public <R> R whereNothingIsMountedOn(Location place, LoneWork<R> work, Heartbeat heartbeat)
      throws SystemException {
    return new PrivateNamespace(this, heartbeat).runWithNothingOn(place, work);
  }

  @Override
  public <R> R whereUncovered(Mount mount, LoneWork<R> work) throws SystemException {
    return new PrivateNamespace(this, Heartbeat.UNWATCHED).runUncovering(mount, work);
  }

  @Override
  public @Nullable Probe probe(Mount mount, Heartbeat heartbeat) {
    return probes().findOrStart(mount, heartbeat);
  }

  private synchronized Probes probes() {
    if (probes == null) {
      probes = new Probes(lookup);
    }
    return probes;
  }

  @Override
  public int endedCollectorWith(String workerName) {
    return probes().waiters().endedCollectorWith(workerName);
  }

  @Override
  public boolean holdsStuckCollector(Mount mount, Heartbeat heartbeat) throws SystemException {
    return mount.row().mayHang() && probes().waiters().anyStuckIn(mount, heartbeat);
  }

  private static boolean isOnTop(Descriptor parent, Mount mount) throws SystemException {
    CallBuffers buffers = CallBuffers.get();
    Stat stat = buffers.stat();
    // One call instead of six, where a stat of the mount cannot block.
    if (!mount.row().mayHang()
        && stat.load(
                parent.number(),
                buffers.path(mount.target().name()),
                Flags.AT_SYMLINK_NOFOLLOW | Flags.AT_STATX_DONT_SYNC)
            == 0
        && stat.knowsMount()) {
      return stat.mountId() == mount.id();
    }
    try (Descriptor top = pinTarget(parent, mount)) {
      return top.mountId() == mount.id();
    } catch (SystemException failure) {
      if (failure.errno() != Errno.ESTALE) {
        throw failure;
      }
      // NFS v3 lets nobody open a mount whose directory the server has deleted.
      return listedOnTop(mount) != null;
    }
  }

  /** Returns the mount as the table has it now, or null if its path leads to another. */
  private static @Nullable Mount listedOnTop(Mount mount) throws SystemException {
    Mount now = MountTables.read(BytePath.of("/proc/self/mountinfo")).visibleAt(mount.target());
    return now.id() == mount.id() ? now : null;
  }

  private static Descriptor pinTarget(Descriptor parent, Mount mount) throws SystemException {
    return new Descriptor(Lookup.pin(parent.number(), mount.target().name(), 0), mount.target());
  }

  /**
   * Returns false for the errors which mean that the path leads elsewhere now, and throws the
   * others.
   */
  private static boolean hasMoved(SystemException failure) throws SystemException {
    if (failure.errno().isMissing() || failure.errno() == Errno.ELOOP) {
      return false;
    }
    throw failure;
  }
}
