package sandboxgc.it.torture;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.sun.jna.Native;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import sandboxgc.BytePath;
import sandboxgc.it.rig.Kernel;
import sandboxgc.it.rig.Rig;
import sandboxgc.it.rig.Stage;

/**
 * The loop devices of one scene. They belong to the whole machine, and a number that a collector
 * has freed may be somebody else's a moment later. So each device carries a tag that no other has.
 */
final class LoopDevices implements AutoCloseable {
  /** Root in a user namespace has none. */
  static final boolean AVAILABLE = Files.isWritable(Path.of("/dev/loop-control"));

  private static final int LOOP_CLR_FD = 0x4c01;
  private static final int LOOP_GET_STATUS64 = 0x4c05;
  private static final int LOOP_CONFIGURE = 0x4c0a;
  private static final int LOOP_CTL_GET_FREE = 0x4c82;
  private static final int LO_FLAGS_AUTOCLEAR = 4;
  private static final int EBUSY = 16;

  // A struct loop_config is a descriptor, a block size, a struct loop_info64 and some padding.
  private static final int CONFIG_BYTES = 304;
  private static final int INFO_IN_CONFIG = 8;
  private static final int FLAGS_IN_INFO = 52;
  private static final int NAME_IN_INFO = 56;

  private static byte @Nullable [] filesystem;

  private record Device(Path node, String tag, boolean mustStay) {
    /** Returns its flags, or -1 if the open node is no longer this device. */
    int flags(int descriptor) {
      byte[] info = new byte[CONFIG_BYTES];
      return Calls.LIBC.ioctl(descriptor, LOOP_GET_STATUS64, info) == 0
              && tag.equals(new String(info, NAME_IN_INFO, tag.length(), ISO_8859_1))
          ? fieldsOf(info).getInt(FLAGS_IN_INFO)
          : -1;
    }

    int flags() {
      int descriptor = Calls.tryToOpen(node);
      try {
        return flags(descriptor);
      } finally {
        Kernel.LIBC.close(descriptor);
      }
    }

    /** While the node is open, nobody can put another image behind it. */
    void detach() {
      int descriptor = Calls.tryToOpen(node);
      if (flags(descriptor) >= 0) {
        Calls.LIBC.ioctl(descriptor, LOOP_CLR_FD, null);
      }
      Kernel.LIBC.close(descriptor);
    }
  }

  private final List<Device> devices = new ArrayList<>();

  /** Writes a small filesystem to a new file, and returns the node of a read-only device on it. */
  Path attach(Path image, boolean mustStay) throws Exception {
    Kernel.requireCage();
    String tag = "torture " + UUID.randomUUID();
    int file = Calls.open(Files.write(image, filesystem()));
    int control = Calls.open(Path.of("/dev/loop-control"));
    try {
      byte[] config = new byte[CONFIG_BYTES];
      fieldsOf(config).putInt(0, file).put(INFO_IN_CONFIG + NAME_IN_INFO, tag.getBytes(ISO_8859_1));
      Rig.until(() -> configure(control, config, tag, mustStay));
      return devices.get(devices.size() - 1).node();
    } finally {
      Kernel.LIBC.close(control);
      Kernel.LIBC.close(file);
    }
  }

  /** Returns false if another program was quicker to take the free device. */
  private boolean configure(int control, byte[] config, String tag, boolean mustStay) {
    Path node =
        Path.of(
            "/dev/loop"
                + Kernel.check(
                    Calls.LIBC.ioctl(control, LOOP_CTL_GET_FREE, null), "find a loop device"));
    int descriptor = Calls.tryToOpen(node);
    try {
      int result = descriptor < 0 ? -1 : Calls.LIBC.ioctl(descriptor, LOOP_CONFIGURE, config);
      if (descriptor < 0 || (result < 0 && Native.getLastError() == EBUSY)) {
        return false;
      }
      Kernel.check(result, "attach " + node);
      return devices.add(new Device(node, tag, mustStay));
    } finally {
      Kernel.LIBC.close(descriptor);
    }
  }

  static Path mount(Path node, Path point) throws IOException {
    Kernel.mount(BytePath.of(node), Files.createDirectories(point), "ext4", Kernel.RDONLY, "");
    return point;
  }

  /** Returns the devices that had to stay, and are detached or will be at their last close. */
  List<Path> lost() {
    return devices.stream()
        .filter(device -> device.mustStay() && (device.flags() & LO_FLAGS_AUTOCLEAR) != 0)
        .map(Device::node)
        .toList();
  }

  /** Returns the devices that had to go, and are still attached. */
  List<Path> leftOver() {
    return devices.stream()
        .filter(device -> !device.mustStay() && device.flags() >= 0)
        .map(Device::node)
        .toList();
  }

  private static ByteBuffer fieldsOf(byte[] struct) {
    return ByteBuffer.wrap(struct).order(ByteOrder.nativeOrder());
  }

  private static synchronized byte[] filesystem() throws Exception {
    if (filesystem == null) {
      Path image = Stage.newDirectory("image").resolve("ext4");
      Process mkfs =
          new ProcessBuilder(
                  "/sbin/mkfs.ext4", "-q", "-O", "^has_journal", image.toString(), "256k")
              .redirectOutput(ProcessBuilder.Redirect.DISCARD)
              .redirectError(ProcessBuilder.Redirect.INHERIT)
              .start();
      if (mkfs.waitFor() != 0) {
        throw new IllegalStateException("mkfs.ext4 failed");
      }
      filesystem = Files.readAllBytes(image);
    }
    return filesystem;
  }

  /** Detaches those that are still this scene's. */
  @Override
  public void close() {
    devices.forEach(Device::detach);
  }
}
