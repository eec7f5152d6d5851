package sandboxgc.internal.execute;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import sandboxgc.BytePath;
import sandboxgc.Options;
import sandboxgc.Unmount;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.Mounts;
import sandboxgc.internal.host.SystemException;
import sandboxgc.internal.mount.Mount;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.UnmountPlan;

/** Carries out the {@link UnmountPlan}s of one tree, and remembers what became of each mount. */
final class Unmounter {
  private static final Logger LOG = LoggerFactory.getLogger(Unmounter.class);
  // A monitoring agent's statfs(2) makes a mount busy for a moment. These waits add up to 310 ms.
  private static final int RETRIES = 5;
  private static final long FIRST_WAIT_NANOS = 10_000_000;

  private final Mounts mounts;
  private final Options options;
  private final List<Unmount> done = new ArrayList<>();
  private @Nullable Mount missed;
  private Function<Mount, Iterable<Mount>> preservers = mount -> List.of();

  Unmounter(Mounts mounts, Options options) {
    this.mounts = mounts;
    this.options = options;
  }

  synchronized List<Unmount> unmounts() {
    return List.copyOf(done);
  }

  synchronized boolean hasUnmounted() {
    return done.stream()
        .anyMatch(
            one ->
                one.status() == Unmount.Status.UNMOUNTED
                    || one.status() == Unmount.Status.DETACHED);
  }

  /**
   * Returns false, at the first mount that is not where the table said, or that has become the last
   * of a tmpfs.
   *
   * @param preservers gives the mounts because of which the files of a tmpfs were not judged
   */
  boolean follow(
      List<UnmountPlan.Step> steps,
      Function<Mount, Iterable<Mount>> preservers,
      LoopDetacher devices,
      Heartbeat heartbeat)
      throws SystemException {
    this.preservers = preservers;
    for (UnmountPlan.Step step : steps) {
      Mount mount = step.mount();
      try {
        if (!take(step, devices, heartbeat)) {
          missed = mount;
          return false;
        }
      } catch (SystemException failure) {
        record(mount, Unmount.Status.FAILED);
        throw failure;
      }
    }
    return true;
  }

  /** Settles, by a newer table, whether the mount that was not found is gone or has only moved. */
  void confirmMissed(MountIndex newer) {
    if (missed != null) {
      Mount now = newer.mount(missed.id());
      if (now == null || !now.row().source().equals(missed.row().source())) {
        record(missed, Unmount.Status.ALREADY_GONE);
      }
      missed = null;
    }
  }

  private boolean take(UnmountPlan.Step step, LoopDetacher devices, Heartbeat heartbeat)
      throws SystemException {
    Mount mount = step.mount();
    Mount parent = requireNonNull(mount.parent());
    if (parent.row().mayHang() && !mount.coversParent()) {
      heartbeat.inside("reach " + mount.target().name() + " in", mount.target().parent());
    } else {
      heartbeat.at("unmount", mount.target());
    }
    return switch (step.action()) {
      case ISOLATE -> mounts.isolate(mount, heartbeat);
      case UNMOUNT -> unmount(mount, devices, heartbeat);
      case DETACH -> detach(mount, heartbeat);
    };
  }

  private boolean unmount(Mount mount, LoopDetacher devices, Heartbeat heartbeat)
      throws SystemException {
    for (int retry = 0; ; retry++) {
      try {
        return takeOff(mount, false, heartbeat) && record(mount, Unmount.Status.UNMOUNTED);
      } catch (SystemException failure) {
        if (failure.errno() != Errno.EBUSY
            || (retry == RETRIES && !devices.keepsBusy(mount) && !mayDetach(mount, heartbeat))) {
          throw failure;
        }
      }
      if (retry == RETRIES) {
        return detach(mount, heartbeat);
      }
      // A loop device keeps the mount of its image busy.
      if (!devices.detachUnclaimed(heartbeat)) {
        heartbeat.sleep(FIRST_WAIT_NANOS << retry);
      }
      heartbeat.at("unmount", mount.target());
    }
  }

  private boolean takeOff(Mount mount, boolean detach, Heartbeat heartbeat) throws SystemException {
    Iterable<Mount> others = preservers.apply(mount);
    return !others.iterator().hasNext()
        ? mounts.unmount(mount, detach, heartbeat)
        : mounts.unmountUnlessLast(mount, others, detach, heartbeat);
  }

  /** A collector's thread that is stuck in a mount would keep it busy for ever. */
  private boolean mayDetach(Mount mount, Heartbeat heartbeat) throws SystemException {
    return options.lazy() || mounts.holdsStuckCollector(mount, heartbeat);
  }

  /** Detaching takes along whatever sits on the mount by now, so nothing of that may spread. */
  private boolean detach(Mount mount, Heartbeat heartbeat) throws SystemException {
    return mounts.isolate(mount, heartbeat)
        && takeOff(mount, true, heartbeat)
        && record(mount, Unmount.Status.DETACHED);
  }

  /** Has a loop device reported like an unmount. */
  synchronized void recordDevice(BytePath node) {
    done.add(new Unmount(0, node, Unmount.Status.DETACHED));
    LOG.info("loop device {}: detached", node);
  }

  /** Notes what became of a mount, and returns true. */
  synchronized boolean record(Mount mount, Unmount.Status status) {
    Unmount last = done.isEmpty() ? null : done.get(done.size() - 1);
    if (last != null && last.mountId() == mount.id() && last.status() == Unmount.Status.FAILED) {
      done.remove(done.size() - 1);
    }
    done.add(new Unmount(mount.id(), mount.target(), status));
    // A failure is logged once, with its tree.
    if (status != Unmount.Status.FAILED) {
      LOG.info("{}: {}", mount, status);
    }
    return true;
  }
}
