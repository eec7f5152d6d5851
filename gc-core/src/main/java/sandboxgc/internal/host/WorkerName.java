package sandboxgc.internal.host;

import sandboxgc.BytePath;
import sandboxgc.internal.mount.Mount;

/**
 * The name that a worker has while it is inside a network or FUSE filesystem. If it gets stuck
 * there, other collectors read from {@code /proc} where it is. The kernel keeps 15 bytes of a name.
 */
public final class WorkerName {
  public static final String PREFIX = "gc:";
  private static final int MINOR_BITS = 20;
  private static final int RADIX = 36;
  private static final int FOUR_DIGITS = RADIX * RADIX * RADIX * RADIX;

  private WorkerName() {}

  /** Returns the filesystem's number, followed by a hash of what is done there and to what. */
  public static String of(Mount mount, String activity, BytePath path) {
    int hash = 31 * mount.locate(path).path().hashCode() + activity.hashCode();
    return prefixIn(mount).concat(Integer.toString(Math.floorMod(hash, FOUR_DIGITS), RADIX));
  }

  /** Returns how the names of all workers in this mount's filesystem begin. */
  public static String prefixIn(Mount mount) {
    String device = mount.row().device();
    int colon = device.indexOf(':');
    long major = Long.parseLong(device, 0, colon, 10);
    long minor = Long.parseLong(device, colon + 1, device.length(), 10);
    return PREFIX + Long.toString((major << MINOR_BITS) | minor, RADIX) + ".";
  }
}
