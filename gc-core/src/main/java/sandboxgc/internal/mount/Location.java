package sandboxgc.internal.mount;

import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/**
 * A place in a filesystem, which is the same through every mount and in every namespace.
 *
 * @param device the superblock, as mountinfo numbers it; for NFS, the server
 * @param path the path from the filesystem's own root
 */
public record Location(String device, BytePath path) {
  /** Returns whether this is {@code ancestor} or lies below it. */
  public boolean isWithin(Location ancestor) {
    return device.equals(ancestor.device) && path.startsWith(ancestor.path);
  }

  // Written out because linking a record's generated methods adds some 30 ms to every start.
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Location that && device.equals(that.device) && path.equals(that.path);
  }

  @Override
  public int hashCode() {
    return 31 * device.hashCode() + path.hashCode();
  }
}
