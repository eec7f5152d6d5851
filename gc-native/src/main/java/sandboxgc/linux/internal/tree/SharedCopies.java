package sandboxgc.linux.internal.tree;

import java.util.ArrayList;
import java.util.List;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Flags;
import sandboxgc.linux.internal.sys.PrivateCopy;
import sandboxgc.linux.internal.sys.Stat;

/**
 * The {@link PrivateCopy} of a directory, shared by all who have it open at once. Making one costs
 * the kernel a step for each mount on that mount, which would be quadratic for many sandboxes.
 */
final class SharedCopies {
  /** A copy keeps its filesystem, so no other can get the same device number meanwhile. */
  private record Original(int mountId, long device, long inode) {
    // A record's own equals goes through method handles, which are slow to start.
    boolean is(Original other) {
      return mountId == other.mountId && device == other.device && inode == other.inode;
    }
  }

  private record Copy(Original of, int descriptor) {}

  private static final List<Copy> OPEN = new ArrayList<>();

  private SharedCopies() {}

  /** Returns a descriptor that must be {@link #forget forgotten} before it is closed, or -errno. */
  static long open(Descriptor directory) {
    Stat stat = CallBuffers.get().stat();
    if (stat.load(directory.number(), Flags.AT_STATX_DONT_SYNC) != 0 || !stat.knowsMount()) {
      return PrivateCopy.of(directory);
    }
    Original original = new Original(stat.mountId(), stat.device(), stat.inode());
    long copy = duplicate(original);
    copy = copy >= 0 ? copy : PrivateCopy.of(directory);
    if (copy >= 0) {
      synchronized (OPEN) {
        OPEN.add(new Copy(original, (int) copy));
      }
    }
    return copy;
  }

  private static long duplicate(Original original) {
    synchronized (OPEN) {
      for (Copy copy : OPEN) {
        if (copy.of().is(original)) {
          return Descriptor.duplicate(copy.descriptor());
        }
      }
      return -1;
    }
  }

  static void forget(Descriptor copy) {
    synchronized (OPEN) {
      OPEN.removeIf(open -> open.descriptor() == copy.number());
    }
  }
}
