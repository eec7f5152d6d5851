package sandboxgc.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.stream.Stream;
import sandboxgc.BytePath;
import sandboxgc.cli.internal.output.Console;
import sandboxgc.cli.internal.startup.Arguments;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Interruption;
import sandboxgc.cli.internal.startup.WarmUp;
import sandboxgc.internal.mount.MountIndex;
import sandboxgc.internal.mount.MountInfo;
import sandboxgc.internal.mount.UnmountPlan;
import sandboxgc.linux.internal.LinuxHost;

/**
 * Runs the common commands once, so that the JVM can list the classes for its class-data archive.
 * It works in the empty directory that it is given, and removes only what it made there.
 */
final class ClassArchiveTraining {
  private ClassArchiveTraining() {}

  public static void main(String[] args) throws IOException {
    Path stage = Path.of(args[0]);
    String sandbox = stage.resolve("root/job").toString();
    String root = stage.resolve("root").toString();
    String state = stage.resolve("state").toString();
    String plan = stage.resolve("plan.json").toString();
    Path config =
        Files.writeString(
            stage.resolve("config.toml"),
            "partial-view = true\nmetrics-file = '"
                + stage.resolve("gc.prom")
                + "'\n[[root]]\npath = '"
                + root
                + "'\nolder-than = '0s'\nhigh = '100%'\nlow = 1.0\n");
    Files.setPosixFilePermissions(config, PosixFilePermissions.fromString("rw-------"));
    List<List<String>> commands =
        List.of(
            List.of("rm", "--dry-run", "--bytes", "--timeout", "30s", sandbox),
            List.of("rm", "--json", sandbox),
            List.of("schedule", sandbox, "--in", "1h"),
            List.of("pending"),
            List.of("status"),
            List.of("du"),
            List.of("du", "--json"),
            List.of("unmount", sandbox),
            List.of("unschedule", sandbox),
            List.of("schedule", sandbox, "--in", "0s"),
            List.of("prune", "--within", "0s"),
            List.of("sweep", "--json"),
            List.of("sweep", root, "--older-than", "1d", "--quiet"),
            List.of("sweep", root, "--older-than", "1d"),
            List.of("sweep", "--grace", "1h", "--save-plan", plan),
            List.of("apply", plan),
            List.of("sweep", "--grace", "1h"),
            List.of("restore", "--list"),
            List.of("restore", sandbox),
            List.of("rm", sandbox),
            List.of("rm", "--verbose", sandbox),
            List.of("cgroup", "usage", "--pid", String.valueOf(ProcessHandle.current().pid())),
            List.of("mounts"));
    Main.prepare();
    LinuxHost host = WarmUp.during(LinuxHost::create);
    Console.standard(host).flush();
    for (List<String> command : commands) {
      Files.writeString(
          Files.createDirectories(Path.of(sandbox, "logs")).resolve("stdout"), "training");
      Console nowhere = new Console(Writer.nullWriter(), Writer.nullWriter(), 0, 0, false, false);
      // Its own configuration and state, never the machine's.
      Stream<String> all =
          Stream.concat(
              command.stream(), Stream.of("--config", config.toString(), "--state-dir", state));
      Main.run(host, nowhere, Arguments.exact(all.toArray(String[]::new)));
    }
    planUnmount();
    Interruption.exit(Exit.DONE);
  }

  /** Nothing can be mounted here, so the planner gets a made-up table. */
  private static void planUnmount() {
    String table =
        "1 0 0:1 / / rw shared:1 - tmpfs a rw\n2 1 0:2 / /job/data rw shared:2 - tmpfs b rw\n3 2 0:3 / /job/data/x rw - tmpfs c rw\n";
    BytePath job = BytePath.of("/job");
    UnmountPlan.of(
        new MountIndex(MountInfo.parse(table.getBytes(UTF_8), "training"), List.of(), List.of(job)),
        job,
        false);
  }
}
