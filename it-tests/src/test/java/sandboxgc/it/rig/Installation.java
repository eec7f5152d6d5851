package sandboxgc.it.rig;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;

/** The packaged product, with its class-data archive made as an installer would. */
public final class Installation {
  public static final Path CHECKOUT =
      Path.of(System.getProperty("sandboxgc.checkout", ".")).toAbsolutePath();

  private static Path home;

  private Installation() {}

  /**
   * Returns the launcher. It lies where any user can reach it, on a tmpfs that ends with the cage.
   */
  public static synchronized Path launcher() throws IOException, InterruptedException {
    if (home == null) {
      Path copy = Stage.newDirectory("installation");
      String script =
          "cp -R \"$0/.\" \"$1\" && chmod -R a+rX \"$1\" && \"$1/lib/make-class-archive\"";
      Process install =
          new ProcessBuilder(
                  "sh",
                  "-c",
                  script,
                  CHECKOUT.resolve("gc-cli/target/dist").toString(),
                  copy.toString())
              .redirectErrorStream(true)
              .start();
      String output = new String(install.getInputStream().readAllBytes(), UTF_8);
      assertThat(install.waitFor()).as(output).isZero();
      home = copy;
    }
    return home.resolve("bin/sandbox-gc");
  }
}
