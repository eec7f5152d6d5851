package sandboxgc.cli.internal.command;

import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Json;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "create",
    header = "Create a cgroup with a unique name, and print its path.",
    description = "The name gets a random suffix, so the counters always start at zero.",
    footer = {"", "Example:", "  sandbox-gc cgroup create /sys/fs/cgroup/jobs --name slot1"})
final class CgroupCreateCommand implements Action {
  @Parameters(paramLabel = "PARENT", description = "The parent cgroup.")
  private BytePath parent;

  @Option(
      names = "--name",
      paramLabel = "NAME",
      required = true,
      description = "The start of the name.")
  private BytePath name;

  @Override
  public int run(Session session) {
    if (!name.isUtf8()) {
      throw new RefusedException("--name must be UTF-8");
    }
    if (!session.paths().absolute(parent).isUtf8() && !session.display().json()) {
      throw new RefusedException("a PARENT that is not UTF-8 needs --json, to print the result");
    }
    BytePath made = session.open().cgroups().create(session.paths().absolute(parent), name.text());
    if (session.display().json()) {
      Json.write(session.console(), json -> json.path("path", made));
    } else {
      // Scripts use this line as a path, so it is not escaped, and not silenced: nothing else tells
      // the name.
      session.console().println(made.text());
    }
    return Exit.DONE;
  }
}
