package sandboxgc.internal.host;

import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;

/** A loop device that had an image when it was listed. */
public interface LoopDevice {
  /** A file, numbered as in {@link FileStatus}. */
  record Inode(long device, long number) {}

  /** Returns its usual node, such as {@code /dev/loop3}. */
  BytePath node();

  /** Returns MAJOR:MINOR of the device and of each partition. */
  Set<String> numbers();

  /** Returns the image's path in the mount it was opened through, which may be out of our sight. */
  BytePath imageName();

  /** Returns the image, or null if the device may not be opened or does not answer. */
  @Nullable Inode image();

  /** Returns the devices that are stacked on it or on a partition, such as {@code dm-0}. */
  List<BytePath> holders();

  /**
   * Returns whether a filesystem, swap or a program now has it or a partition to itself. To find
   * out, the device is opened exclusively for a moment.
   */
  boolean isClaimed() throws SystemException;

  /**
   * Returns whether it was set to detach itself once its last user has gone, as by {@code mount -o
   * loop}.
   */
  boolean detachesItself();

  /** Returns whether it still has the image that it was listed with. */
  boolean isAttached() throws SystemException;

  /**
   * Detaches it, if it still has that image. While anybody has it open, the kernel reports success
   * and detaches it later.
   *
   * @return false if it has another image or none, or is claimed and that was not accepted
   */
  boolean detach(boolean evenIfClaimed) throws SystemException;
}
