package sandboxgc.cli.internal.command;

import picocli.CommandLine;
import picocli.CommandLine.Command;

@Command(
    name = "cgroup",
    header = "Create, read and reap a job's cgroup.",
    footer = {"", "Example:", "  sandbox-gc cgroup usage --pid 4242"})
final class CgroupCommand {
  private CgroupCommand() {}

  static CommandLine withSubcommands() {
    return new CommandLine(new CgroupCommand())
        .addSubcommand(Flags.addTo(new CgroupCreateCommand()))
        .addSubcommand(Flags.addTo(new CgroupUsageCommand()))
        .addSubcommand(Flags.addTo(new CgroupReapCommand()));
  }
}
