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
}
