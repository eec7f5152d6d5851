package sandboxgc.cli;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.linux.internal.LinuxHost;

/**
 * Runs the common commands once, so that the JVM can list the classes for its class-data archive.
 * It works in the empty directory that it is given, and removes only what it made there.
 */
final class Rehearsal {
  private Rehearsal() {}

  public static void main(String[] args) throws IOException {
    Path stage = Path.of(args[0]);
    String sandbox = stage.resolve("root/job").toString();
    List<List<String>> commands =
        List.of(
            List.of("rm", "--dry-run", "--bytes", "--timeout", "30s", sandbox),
            List.of("rm", "--json", sandbox),
            List.of("rm", sandbox),
            List.of("mounts"));
    Interruption interruption = Interruption.install();
    LinuxHost host = LinuxHost.create();
    Console.standard(host).flush();
    for (List<String> command : commands) {
      Files.writeString(
          Files.createDirectories(Path.of(sandbox, "logs")).resolve("stdout"), "rehearsal");
      Console nowhere = new Console(Writer.nullWriter(), Writer.nullWriter(), 0, false, false);
      Main.run(new Session(host, nowhere), Arguments.exact(command.toArray(new String[0])));
    }
    interruption.exit(Exit.DONE);
  }
}
