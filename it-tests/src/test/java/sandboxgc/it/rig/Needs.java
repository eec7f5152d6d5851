package sandboxgc.it.rig;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Skips a test, with the reason, on a machine that cannot run it. */
public final class Needs {
  private Needs() {}

  /** Root in a user namespace may mount, but has no other users, devices or inode flags. */
  public static void realRoot() throws IOException {
    assumeTrue(
        Files.readString(Path.of("/proc/self/uid_map")).contains("4294967295"),
        "needs root outside a user namespace");
  }

  public static void program(String name) {
    assumeTrue(
        Stream.of("/usr/bin", "/bin", "/usr/sbin", "/sbin")
            .anyMatch(directory -> Files.isExecutable(Path.of(directory, name))),
        "needs " + name);
  }
}
