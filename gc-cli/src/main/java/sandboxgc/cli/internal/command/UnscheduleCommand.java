package sandboxgc.cli.internal.command;

import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;
import sandboxgc.BytePath;
import sandboxgc.Deadline;
import sandboxgc.Unscheduled;
import sandboxgc.cli.internal.config.Key;
import sandboxgc.cli.internal.config.Keys;
import sandboxgc.cli.internal.output.ReportJson;
import sandboxgc.cli.internal.startup.Exit;
import sandboxgc.cli.internal.startup.Session;

@Command(
    name = "unschedule",
    header = "Cancel the deadlines on a path and its parents.",
    description =
        "Exits with 0 if PATH exists and is now safe from these deadlines; with 1 if PATH had none or is gone. Waits if PATH is being deleted.",
    footer = {"", "Example:", "  sandbox-gc unschedule /var/lib/agent/run-42"})
final class UnscheduleCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "What was scheduled.")
  private BytePath path;

  @Override
  public List<Key<?>> keys() {
    return List.of(Keys.TIMEOUT);
  }

  @Override
  public int run(Session session) {
    BytePath given = session.paths().fromRoot(path);
    Unscheduled answer = session.open().unschedule(given);
    List<Deadline> cancelled = answer.cancelled();
    session
        .display()
        .show(
            json -> ReportJson.unscheduled(json, answer),
            console -> cancelled.forEach(entry -> console.println("unscheduled " + entry.path())));
    if (!answer.reusable()) {
      session.console().error(answer.detail());
    } else if (cancelled.isEmpty()) {
      session.console().error("nothing to unschedule: " + given + " has no deadline, or is gone");
    }
    return Exit.of(!cancelled.isEmpty() && answer.reusable());
  }
}
