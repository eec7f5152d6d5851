package sandboxgc.cli.internal.command;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.GcService;
import sandboxgc.RefusedException;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.config.Values;
import sandboxgc.cli.internal.output.LedgerView;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "schedule",
    header = "Set a deadline at which to delete these paths.",
    description =
        "The daemon, sweep or prune deletes them, but not a new directory of the same name. Returns once the deadline is on disk. Replaces an earlier deadline and keeps its cgroup, but --kill must be given again.",
    footer = {"", "Example:", "  sandbox-gc schedule /var/lib/agent/run-42 --in 7d"})
final class ScheduleCommand implements Action {
  @Parameters(
      paramLabel = "PATH",
      arity = "1..*",
      parameterConsumer = PathRun.class,
      description = "What to delete later.")
  private List<BytePath> paths = new ArrayList<>();

  @Option(
      names = "--in",
      paramLabel = "D",
      required = true,
      description = "The delay; a negative one means now.")
  private String delay;

  @Mixin private CgroupFlags cgroup = new CgroupFlags();

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    Duration wait = parseDelay();
    GcService service = session.open();
    BytePath cgroupPath = cgroup.directoryIfGiven(session.paths());
    List<BytePath> trees = paths.stream().map(session.paths()::absolute).toList();
    List<Deadline> added = service.schedule(trees, wait, cgroupPath, cgroup.kill());
    session
        .display()
        .show(ReportJson.deadlines(added), console -> LedgerView.printScheduled(console, added));
    return Exit.DONE;
  }

  private Duration parseDelay() {
    try {
      return Values.delay(delay);
    } catch (IllegalArgumentException bad) {
      throw new RefusedException("--in: " + bad.getMessage(), bad);
    }
  }
}
