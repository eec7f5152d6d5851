package sandboxgc.cli.internal.command;

import static java.util.Objects.requireNonNull;

import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.CgroupReading;
import sandboxgc.CgroupUsage;
import sandboxgc.Cgroups;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.output.Display;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.output.UsageText;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "usage",
    header = "Show a cgroup's resource usage.",
    description =
        "Includes processes that have exited. Never reads a hierarchy's root. Exits with 1 if there is nothing to read.",
    footer = {"", "Example:", "  sandbox-gc cgroup usage --json --pid 4242"})
final class CgroupUsageCommand implements Action {
  @Parameters(paramLabel = "DIR", arity = "0..1", description = "The cgroup's directory.")
  private @Nullable BytePath directory;

  @Option(names = "--pid", paramLabel = "N", description = "Read the cgroups of this process.")
  private @Nullable Integer pid;

  @Override
  public int run(Session session) {
    if ((directory == null) == (pid == null)) {
      throw new RefusedException("cgroup usage needs either DIR or --pid N");
    }
    Cgroups cgroups = session.open().cgroups();
    CgroupReading reading =
        directory != null
            ? cgroups.usage(session.paths().absolute(directory))
            : cgroups.usage(requireNonNull(pid));
    CgroupUsage usage = reading.usage();
    Display display = session.display();
    if (usage != null || display.json()) {
      display.show(ReportJson.reading(reading), out -> UsageText.print(out, requireNonNull(usage)));
    } else {
      String why =
          reading.state() == CgroupReading.State.GONE
              ? " is gone"
              : " has only a root cgroup, whose figures are the whole host's";
      session.console().error((directory != null ? directory : "pid " + pid) + why);
    }
    return Exit.of(usage != null);
  }
}
