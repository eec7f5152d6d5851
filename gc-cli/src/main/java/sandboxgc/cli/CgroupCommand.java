package sandboxgc.cli;

import picocli.CommandLine;
import picocli.CommandLine.Command;

@Command(
    name = "cgroup",
    header = "Create, read and reap a job's cgroup.",
    footer = {"", "Example:", "  sandbox-gc cgroup usage --pid 4242"})
final class CgroupCommand {
  private CgroupCommand() {}

  static CommandLine withSubcommands(Session session) {
    return new CommandLine(new CgroupCommand())
        .addSubcommand(Flags.addTo(new CgroupCreateCommand(session)))
        .addSubcommand(Flags.addTo(new CgroupUsageCommand(session)))
        .addSubcommand(Flags.addTo(new CgroupReapCommand(session)));
  }
}
