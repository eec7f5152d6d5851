package sandboxgc.it.rig;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import sandboxgc.BytePath;

/**
 * Scratch space in the cage. It is a tmpfs over {@code /mnt}, so nothing is left behind, however
 * the JVM ends.
 */
public final class Stage {
  private static final AtomicInteger COUNT = new AtomicInteger();
  private static final Path TOP =
      Path.of(Installation.CHECKOUT.startsWith("/mnt") ? "/srv" : "/mnt");

  static {
    Kernel.mount(BytePath.of("stage"), TOP, "tmpfs", 0, "mode=755");
  }

  private Stage() {}

  public static Path newDirectory(String purpose) throws IOException {
    return Files.createDirectory(TOP.resolve(purpose + "-" + COUNT.incrementAndGet()));
  }
}
