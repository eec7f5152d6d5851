package sandboxgc.it.rig;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Real filesystems on loop devices, which detach themselves when the last mount goes. */
public final class Disk {
  private Disk() {}

  /** Mounts a new filesystem whose image lies out of the way. */
  public static Path mount(Rig rig, String type, String target) throws Exception {
    return mount(rig, type, type + ".img", target);
  }

  public static Path mount(Rig rig, String type, String image, String target) throws Exception {
    Needs.realRoot();
    Needs.program("mkfs." + type);
    assumeTrue(Files.exists(Path.of("/dev/loop-control")), "needs loop devices");
    rig.sh("truncate -s 320M %1$s; mkfs.%2$s -q %1$s".formatted(image, type));
    Run mount =
        rig.finish(
            rig.start(List.of("mount", "-n", "-o", "loop", image, rig.dir(target).toString())));
    assumeTrue(!mount.err().contains("unknown filesystem type"), "needs a kernel with " + type);
    mount.exits(0);
    return rig.path(target);
  }

  /**
   * Attaches an image, as losetup does. After the test the device is detached, unless it is
   * somebody else's by then.
   */
  public static String attach(Rig rig, String image) throws Exception {
    Needs.realRoot();
    String device = rig.sh("losetup --find --show --partscan " + image).strip();
    String attachment = attachment(device);
    rig.afterwards(
        () -> {
          if (attachment.equals(attachment(device))) {
            rig.sh("losetup -d " + device);
          }
        });
    return device;
  }

  /** Returns a number that changes whenever the device gets or loses an image. */
  public static String attachment(String device) throws IOException {
    return Files.readString(Path.of(device.replace("/dev", "/sys/block"), "diskseq"));
  }
}
