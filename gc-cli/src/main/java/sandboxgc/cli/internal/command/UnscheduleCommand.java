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
    header = "Cancel a path's deadline, and those above it.",
    description =
        "Exit code 0 means that the tree is there and none of these deadlines will touch it. It is 1 if the path has no deadline or is gone; during its removal, the command waits.",
    footer = {"", "Example:", "  sandbox-gc unschedule /var/lib/agent/run-42"})
final class UnscheduleCommand implements Action {
  @Parameters(paramLabel = "PATH", description = "A scheduled tree.")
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
            console ->
                cancelled.forEach(entry -> console.out().println("unscheduled " + entry.path())));
    if (!answer.reusable()) {
      session.console().error(answer.detail());
    } else if (cancelled.isEmpty()) {
      session.console().error("nothing to unschedule: " + given + " has no deadline, or is gone");
    }
    return Exit.of(!cancelled.isEmpty() && answer.reusable());
  }
}
