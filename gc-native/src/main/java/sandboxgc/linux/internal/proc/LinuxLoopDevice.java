package sandboxgc.linux.internal.proc;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.internal.host.Errno;
import sandboxgc.internal.host.Heartbeat;
import sandboxgc.internal.host.LoopDevice;
import sandboxgc.internal.host.SystemException;
import sandboxgc.linux.internal.sys.Buffer;
import sandboxgc.linux.internal.sys.Call;
import sandboxgc.linux.internal.sys.CallBuffers;
import sandboxgc.linux.internal.sys.Descriptor;
import sandboxgc.linux.internal.sys.Devices;
import sandboxgc.linux.internal.sys.Flags;

/** A {@link LoopDevice} through sysfs and its node in {@code /dev}. */
public final class LinuxLoopDevice implements LoopDevice {
  private static final BytePath DISKS = BytePath.of("/sys/block");
  private static final int MOST_LINE_BYTES = 8192;
  private static final int LOOP_CLR_FD = 0x4c01;
  private static final int LOOP_GET_STATUS64 = 0x4c05;
  private static final int LO_FLAGS_AUTOCLEAR = 4;
  // Offsets in a struct loop_info64.
  private static final int IMAGE_DEVICE = 0;
  private static final int IMAGE_INODE = 8;
  private static final int LOOP_NUMBER = 40;
  private static final int LOOP_FLAGS = 52;

  private final BytePath node;
  private final BytePath imageName;
  private final Set<String> numbers = new HashSet<>();
  private final List<BytePath> holders = new ArrayList<>();
  private final @Nullable Inode image;
  private boolean detachesItself;

  private LinuxLoopDevice(BytePath disk, Heartbeat heartbeat) throws SystemException {
    imageName = line(disk.resolve("loop/backing_file"));
    node = BytePath.of("/dev").resolve(disk.name());
    addPart(disk);
    for (BytePath partition : names(disk, disk.name().text() + "p")) {
      addPart(disk.resolve(partition));
    }
    heartbeat.at("ask for the image of", node);
    image = askForImage();
  }

  /** Lists the devices that have an image. */
  public static List<LoopDevice> attached(Heartbeat heartbeat) throws SystemException {
    List<LoopDevice> devices = new ArrayList<>();
    for (BytePath name : names(DISKS, "loop")) {
      try {
        devices.add(new LinuxLoopDevice(DISKS.resolve(name), heartbeat));
      } catch (SystemException failure) {
        // It has no image, or has just lost it.
        if (!failure.errno().isMissing() && failure.errno() != Errno.ENODEV) {
          throw failure;
        }
      }
    }
    return devices;
  }

  private void addPart(BytePath part) throws SystemException {
    try {
      numbers.add(line(part.resolve("dev")).text());
      holders.addAll(names(part.resolve("holders"), ""));
    } catch (SystemException failure) {
      // A partition can vanish while the device stays.
      if (ProcFiles.isShortage(failure) || failure.errno() == Errno.EIO) {
        throw failure;
      }
    }
  }

  /** Returns the empty path for an image whose path is too long to print. */
  private static BytePath line(BytePath file) throws SystemException {
    try {
      byte[] line = Descriptor.read(file, MOST_LINE_BYTES);
      return BytePath.of(line, 0, Math.max(0, line.length - 1));
    } catch (SystemException failure) {
      if (failure.errno() == Errno.ENAMETOOLONG) {
        return BytePath.of("");
      }
      throw failure;
    }
  }

  private static List<BytePath> names(BytePath directory, String prefix) throws SystemException {
    List<BytePath> names = new ArrayList<>();
    try (Descriptor open = Descriptor.open(directory, Flags.O_RDONLY | Flags.O_DIRECTORY)) {
      for (BytePath name : CallBuffers.get().dirents().list(open, (any, type) -> true, () -> {})) {
        if (name.text().startsWith(prefix)) {
          names.add(name);
        }
      }
    } catch (SystemException failure) {
      if (!failure.errno().isMissing() && !failure.errno().isDenied()) {
        throw failure;
      }
    }
    return names;
  }

  /** The kernel answers with a stat(2) of the image, which waits for the image's server. */
  private @Nullable Inode askForImage() throws SystemException {
    String subject = "the status of " + node;
    if (!StuckReads.begin(subject)) {
      return null;
    }
    try (Descriptor device = Descriptor.open(node, Flags.O_RDONLY | Flags.O_NONBLOCK)) {
      Inode found = imageOf(device);
      detachesItself =
          (CallBuffers.get().structure().bytes().getInt(LOOP_FLAGS) & LO_FLAGS_AUTOCLEAR) != 0;
      return found;
    } catch (SystemException failure) {
      if (ProcFiles.isShortage(failure)) {
        throw failure;
      }
      return null;
    } finally {
      StuckReads.end(subject);
    }
  }

  private @Nullable Inode imageOf(Descriptor device) throws SystemException {
    Buffer status = CallBuffers.get().structure();
    Call.check(
        Call.IOCTL.invoke(device.number(), LOOP_GET_STATUS64, status.address()), "ask", node);
    if (!node.name().text().equals("loop" + status.bytes().getInt(LOOP_NUMBER))) {
      return null;
    }
    return new Inode(
        Devices.decode(status.bytes().getLong(IMAGE_DEVICE)), status.bytes().getLong(IMAGE_INODE));
  }

  @Override
  public BytePath node() {
    return node;
  }

  @Override
  public Set<String> numbers() {
    return numbers;
  }

  @Override
  public BytePath imageName() {
    return imageName;
  }

  @Override
  public @Nullable Inode image() {
    return image;
  }

  @Override
  public List<BytePath> holders() {
    return holders;
  }

  @Override
  public boolean isClaimed() throws SystemException {
    try {
      Descriptor.open(node, Flags.O_RDONLY | Flags.O_NONBLOCK | Flags.O_EXCL).close();
      return false;
    } catch (SystemException failure) {
      if (ProcFiles.isShortage(failure)) {
        throw failure;
      }
      return failure.errno() == Errno.EBUSY;
    }
  }

  @Override
  public boolean detachesItself() {
    return detachesItself;
  }

  @Override
  public boolean isAttached() throws SystemException {
    try (Descriptor device = Descriptor.open(node, Flags.O_RDONLY | Flags.O_NONBLOCK)) {
      return image != null && image.equals(imageOf(device));
    } catch (SystemException failure) {
      if (hasNoImage(failure)) {
        return false;
      }
      throw failure;
    }
  }

  @Override
  public boolean detach(boolean evenIfClaimed) throws SystemException {
    // Asked first, since an exclusive open would disturb whoever has taken the free device
    // meanwhile.
    if (!isAttached()) {
      return false;
    }
    // While it is open here, the device cannot get another image.
    try (Descriptor device =
        Descriptor.open(
            node, Flags.O_RDONLY | Flags.O_NONBLOCK | (evenIfClaimed ? 0 : Flags.O_EXCL))) {
      if (!Objects.equals(image, imageOf(device))) {
        return false;
      }
      Call.check(Call.IOCTL.invoke(device.number(), LOOP_CLR_FD), "detach", node);
      return true;
    } catch (SystemException failure) {
      if (hasNoImage(failure) || failure.errno() == Errno.EBUSY) {
        return false;
      }
      throw failure;
    }
  }

  private static boolean hasNoImage(SystemException failure) {
    return failure.errno() == Errno.ENXIO || failure.errno() == Errno.ENOENT;
  }
}
