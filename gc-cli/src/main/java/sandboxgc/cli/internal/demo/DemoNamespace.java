package sandboxgc.cli.internal.demo;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;
import sandboxgc.internal.host.Host;
import sandboxgc.linux.internal.sys.Invocation;

/** Runs the demo in a private mount namespace. */
public final class DemoNamespace {
  /** Holds the namespace that the demo was started from, and must have left. */
  private static final String STARTED_FROM = "sandboxgc.demo.from";

  private DemoNamespace() {}

  /** Returns the exit code. */
  public static int run(Session session) {
    try {
      String here =
          String.valueOf(session.host().files().readLink(BytePath.of("/proc/self/ns/mnt")));
      String from = System.getProperty(STARTED_FROM, here);
      return from.equals(here)
          ? restartInNamespace(session.host(), here)
          : Exit.of(new Demo(session).run());
    } catch (IOException failure) {
      throw new UncheckedIOException(failure.getMessage(), failure);
    } catch (InterruptedException stop) {
      Thread.currentThread().interrupt();
      return Exit.FAILED;
    }
  }

  /** A JVM has threads, and so cannot move itself into a new namespace. */
  private static int restartInNamespace(Host host, String here)
      throws IOException, InterruptedException {
    List<String> command =
        new ArrayList<>(List.of("unshare", "--mount", "--propagation", "private"));
    if (!host.mayUnmount()) {
      command.add("--map-root-user");
    }
    if (new ProcessBuilder(Stream.concat(command.stream(), Stream.of("true")).toList())
            .inheritIO()
            .start()
            .waitFor()
        != 0) {
      throw new RefusedException(
          "the demo needs a private mount namespace: run it as root, or allow user namespaces");
    }
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.add("-D" + STARTED_FROM + "=" + here);
    Invocation.arguments().stream().skip(1).map(BytePath::text).forEach(command::add);
    return new ProcessBuilder(command).inheritIO().start().waitFor();
  }
}
